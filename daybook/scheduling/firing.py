"""Turning a schedule's firing into windows."""

from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice, takewhile
from typing import NamedTuple

from daybook.batch.conditions.environment import wrong_environment
from daybook.batch.runtime import Runtime
from daybook.errors import ConfigError
from daybook.jobs.model import Job
from daybook.keys import BatchKey
from daybook.ledger import audit, deliveries, outbox, queue, reads, registry
from daybook.messages import Firing, Request
from daybook.notices.bodies import Alert
from daybook.servers import temporal
from daybook.servers.postgres.db import Tx
from daybook.time.schedule import Schedule, covered
from daybook.time.windows import Window

ACTOR = "schedule"


class Fired(NamedTuple):
    start_now: list[Window]
    queued: list[str]
    latest: bool  # no later firing has come due


async def start(runtime: Runtime, firing: Firing, run_id: str, *, is_retry: bool) -> list[str]:
    """Returns the keys of the batches that it started or queued."""
    assert firing.nominal and firing.now
    client, settings = runtime.client, runtime.settings
    job = await _load_job(runtime, firing.job)
    schedule = await temporal.describe_schedule(client, job.name)
    async with runtime.db.begin() as tx:
        dropped = schedule.info.num_actions_skipped_overlap if schedule else None
        fired = await fire(tx, job, firing.nominal, firing.now, dropped)
        has_notices = job.name in await deliveries.jobs_with_due_notices(tx)
        looks_back = job.source and job.second_look and await reads.plan_second_looks(tx, job.name, firing.now)
    requests = [
        Request(job=job.name, window=window.label, mode="schedule", actor=ACTOR, id=run_id)
        for window in fired.start_now
    ]
    for request in requests:
        await temporal.start(client, settings.task_queue, request)
    if fired.queued or is_retry:
        await runtime.wake_queue()
    if has_notices:
        await runtime.wake_outbox(job.name)
    if (job.revision or looks_back) and fired.latest and not wrong_environment(job, settings.environment):
        await temporal.start_revision(client, settings.task_queue, job.name)
    return [*(request.batch_key for request in requests), *fired.queued[:100]]


async def _load_job(runtime: Runtime, name: str) -> Job:
    """A firing that meets a broken file says so at once. Patrol makes up its windows after the repair."""
    try:
        return runtime.jobs.get(name)
    except ConfigError as error:
        async with runtime.db.begin() as tx:
            await report_broken_file(tx, await runtime.job_or_stored(tx, name), error)
        await runtime.wake_outbox(name)
        raise


async def report_broken_file(tx: Tx, job: Job, error: ConfigError) -> None:
    """Once a day for each fault."""
    alert = Alert(job=job.name, cause=error.kind, error=str(error), next_command="daybook doctor")
    await outbox.alert(tx, job, alert, f"{datetime.now(UTC):%F}-{sha256(str(error).encode()).hexdigest()[:8]}")


async def fire(tx: Tx, job: Job, nominal: datetime, now: datetime, dropped_so_far: int | None) -> Fired:
    """The latest firing's windows start at once. Those of past firings go through the queue.

    `dropped_so_far` is Temporal's count of the schedule's firings that it skipped for overlapping.
    """
    known = await registry.register(tx, job)
    schedule, zone = known.schedule or job.schedule, known.schedule_zone
    windows = covered(known.timeline, schedule, nominal, zone) if schedule else []
    if not windows and not (schedule and schedule.fires_at(zone, nominal)):  # triggered by hand
        windows = [known.timeline.last_closed(nominal)]
    latest = not schedule or next(schedule.firings(zone, nominal), now) >= now
    if schedule and (dropped := await newly_dropped(tx, job.name, dropped_so_far)):
        if latest:
            await report_dropped(tx, job, dropped, dropped_so_far)
        else:
            windows += _following(known, schedule, nominal, now, dropped)
            await audit.record(tx, audit.DAYBOOK, "dropped_firings_run", job.name, after=nominal, firings=dropped)
    windows = await unfinished(tx, job.name, [window for window in windows if window.end <= now])
    if latest and not job.one_at_a_time:
        return Fired(windows, [], latest)
    # A firing that an outage made late still belongs to the schedule; one from before the job's time is a backfill.
    late = known.since is not None and nominal > known.since
    request = Request(job=job.name, window="", mode="schedule" if late or latest else "backfill", actor=ACTOR)
    return Fired([], await queue.add(tx, job, windows, request, "firing"), latest)


def _following(
    known: registry.JobRecord, schedule: Schedule, nominal: datetime, now: datetime, count: int
) -> list[Window]:
    """Of a backfill with the overlap policy Skip, Temporal starts the first firing and drops those right after it."""
    past = takewhile(lambda firing: firing <= now, schedule.firings(known.schedule_zone, nominal))
    return list(known.timeline.closed_between(nominal, max(islice(past, count), default=nominal)))


async def newly_dropped(tx: Tx, job: str, so_far: int | None) -> int:
    """How many dropped firings nobody has dealt with yet. The caller now has to."""
    new = await tx.value(
        """update daybook.jobs j set dropped_firings = :count from daybook.jobs was
           where j.name = :job and was.name = :job and j.dropped_firings < :count
           returning :count - was.dropped_firings""",
        job=job,
        count=so_far or 0,
    )
    return new or 0


async def report_dropped(tx: Tx, job: Job, count: int, so_far: int | None) -> None:
    alert = Alert(
        job=job.name,
        cause="dropped",
        error=f"Temporal skipped {count} of the schedule's firings, because a backfill or trigger overlapped another",
        next_command=f"daybook backfill {job.name} --from FIRST --to LAST",
    )
    await outbox.alert(tx, job, alert, so_far)


async def unfinished(
    tx: Tx, job: str, windows: list[Window], done: tuple[str, ...] = ("completed", "skipped")
) -> list[Window]:
    finished = await tx.values(
        "select batch_key from daybook.ledger where batch_key = any(:keys) and status = any(:done)",
        keys=[BatchKey.of(job, window.label) for window in windows],
        done=done,
    )
    labels = {BatchKey(key).label for key in finished}
    return [window for window in windows if window.label not in labels]
