"""Prometheus metrics. Those of the ledger are read at each scrape, so every worker gives the same.

No query here touches tickets, and only the queue and the deliveries are read whole.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from daybook.errors import DaybookError
from daybook.ledger import deliveries, outputs
from daybook.servers.postgres.db import Record, Tx
from daybook.time.hours import local_date
from daybook.time.schedule import Schedule
from daybook.time.timeline import Timeline
from worker import observer

JOB = "daybook_job"  # Prometheus keeps `job` for itself
_STATES = ("classified", "filtered", "rejected", "refused", "failed")
_GAPS = ("failed", "partial_failed", "paused", "missed")
_OPEN = ("queued", "waiting", "running")

_JOBS = """
    select j.name, j.timeline::text, j.schedule::text, j.schedule_zone, good.*,
           greatest(j.since, (select max(window_end) from daybook.ledger where job = j.name and not ad_hoc
                                  and status in ('completed', 'skipped', 'cancelled'))) as settled_until
    from daybook.jobs j left join lateral (
        select l.window_end, l.classified, r.filtered + l.sampled_out as filtered, r.rejected,
               l.refused, l.failed
        from (select * from daybook.ledger where job = j.name and status = 'completed' and not ad_hoc
              order by window_end desc limit 1) l
        join daybook.reads r on r.batch_id = l.id) good on true
"""
_UNFINISHED = """
    select job, status, count(*) from daybook.ledger
    where status not in ('completed', 'skipped', 'cancelled') and not ad_hoc group by 1, 2
    union all
    select job, case when queued then 'queued' else 'missed' end, count(*)
    from (select job, batch_key, bool_or(finished_at is null) as queued from daybook.queue
          where state not in ('completed', 'cancelled') group by 1, 2) q
    where (select id from daybook.ledger l where l.batch_key = q.batch_key) is null group by 1, 2
"""
_SPEND = """
    select m.job, s.* from unnest(cast(:jobs as text[]), cast(:firsts as date[])) m (job, first)
    cross join lateral (
        select currency, sum(input_tokens) as input, sum(output_tokens) as output, sum(unknown_tokens) as unknown,
               sum(cost + unknown_cost) as cost
        from daybook.costs c where c.job = m.job and c.day >= m.first group by currency) s
"""


def of_process(broken_files: int, ledger_read: bool) -> Iterator[Metric]:
    errors = CounterMetricFamily("daybook_errors", "Failed activity attempts on this worker.", labels=["kind"])
    for kind in sorted(_kinds(DaybookError)):  # from zero, or Prometheus would not see the first rise
        errors.add_metric([kind], observer.errors[kind])
    yield errors
    yield GaugeMetricFamily("daybook_broken_job_files", "Job files that this worker cannot use.", broken_files)
    yield GaugeMetricFamily("daybook_ledger_up", "Whether this scrape could read the ledger.", int(ledger_read))


def _kinds(error: type[DaybookError]) -> set[str]:
    return {error.kind}.union(*map(_kinds, error.__subclasses__()))


async def of_ledger(tx: Tx, now: datetime) -> list[Metric]:
    jobs = await tx.all(_JOBS)
    names = [job.name for job in jobs]
    firsts = [local_date(_timeline(job.timeline).zone, now).replace(day=1) for job in jobs]
    notices = _gauge("undelivered_notices", "Recent deliveries that met an error and have not arrived.")
    troubled = await deliveries.count_undelivered(tx)
    for name in names:
        notices.add_metric([name], troubled.get(name, 0))
    owed = _gauge("owed_labels", "Labels that an output has still to take.", "output")
    for job, output, labels in await outputs.count_owed(tx):
        owed.add_metric([job, output], labels)
    return [
        *_last_good(jobs, now),
        await _lateness(jobs, now),
        *_unfinished(names, await tx.all(_UNFINISHED)),
        *_spend(await tx.all(_SPEND, jobs=names, firsts=firsts)),
        notices,
        owed,
    ]


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"daybook_{name}", meaning, labels=[JOB, *labels])


def _last_good(jobs: list[Record], now: datetime) -> list[Metric]:
    age = _gauge("last_good_batch_age_seconds", "Time since the end of the latest window that has a completed batch.")
    tickets = _gauge("last_good_batch_tickets", "That batch's tickets.", "state")
    for job in jobs:
        if job.window_end:
            age.add_metric([job.name], round((now - job.window_end).total_seconds()))
            for state in _STATES:
                tickets.add_metric([job.name, state], getattr(job, state))
    return [age, tickets]


async def _lateness(jobs: list[Record], now: datetime) -> Metric:
    late = _gauge("late_seconds", "For how long the job's next batch has been due without completing.")
    for job in jobs:
        if job.schedule and job.settled_until:
            due = _due(job.timeline, job.schedule, job.schedule_zone, job.settled_until)
            late.add_metric([job.name], max(round((now - (due or now)).total_seconds()), 0))
            await asyncio.sleep(0)  # batches share this loop
    return late


_timeline = lru_cache(1024)(Timeline.model_validate_json)


@lru_cache(4096)
def _due(timeline: str, schedule: str, zone: str, settled_until: datetime) -> datetime | None:
    return Schedule.model_validate_json(schedule).due(zone, _timeline(timeline).containing(settled_until))


def _unfinished(names: list[str], rows: list[Record]) -> list[Metric]:
    counts = Counter({(job, status): count for job, status, count in rows})
    gaps = _gauge("gaps", "Windows that lack a completed batch and are not being worked on.", "status")
    under_way = _gauge("open_batches", "Batches that are under way or in line.", "status")
    for name in names:
        for status in (*_GAPS, *_OPEN):
            (gaps if status in _GAPS else under_way).add_metric([name, status], counts[name, status])
    return [gaps, under_way]


def _spend(rows: list[Record]) -> list[Metric]:
    tokens = _gauge("month_tokens", "Model tokens in this calendar month of the job's zone.", "kind")
    cost = _gauge("month_cost", "Money spent in that month, with calls of unknown outcome.", "currency")
    totals = Counter[tuple[str, str]]()
    for row in rows:
        totals.update({(row.job, kind): int(getattr(row, kind)) for kind in ("input", "output", "unknown")})
        if row.currency:
            cost.add_metric([row.job, row.currency], float(row.cost))
    for labels, count in totals.items():
        tokens.add_metric(labels, count)
    return [tokens, cost]
