"""Comparing the windows that should exist with the ledger."""

import logging
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from temporalio.service import RPCError

from daybook.batch.closing import close_abandoned
from daybook.batch.periods import amend_periods
from daybook.batch.refusals import refuse
from daybook.batch.runtime import Runtime
from daybook.errors import ConfigError, DatabaseDown, DaybookError, safe
from daybook.http import Http, check
from daybook.jobs.catch_up import RECOVERABLE_KINDS
from daybook.jobs.model import Job
from daybook.keys import BatchKey
from daybook.ledger import audit, batches, deliveries, outbox, queue, registry, requests
from daybook.messages import Request
from daybook.notices.bodies import Alert
from daybook.scheduling import firing
from daybook.scheduling.firing import ACTOR
from daybook.scheduling.stalls import stop_stalled
from daybook.servers import temporal
from daybook.servers.postgres.db import Record, Tx
from daybook.time.windows import Window

_MAX_WINDOWS = 10_000  # of one job in one round
_SEND_TIMEOUT = timedelta(minutes=1)  # for a recorded request to reach Temporal
log = logging.getLogger(__name__)


async def patrol(runtime: Runtime) -> dict[str, int]:
    """One round over all jobs. Returns how many batches it found in each kind of trouble."""
    async with runtime.db.begin() as tx:
        names = await registry.job_names(tx)
    files = runtime.jobs.scan()
    found = dict.fromkeys(("missing", "failed", "crashed", "stalled", "overdue", "unchecked_jobs"), 0)
    checked_all = True
    for name in names:
        try:
            for kind, keys in (await _patrol_job(runtime, name, files.get(name))).items():
                found[kind] += len(keys)
        except (DatabaseDown, RPCError):
            raise  # no other job would fare better, and Temporal tries the round again
        except Exception as error:
            log.error("%s: %s", name, safe(error), exc_info=not isinstance(error, DaybookError))
            checked_all = False
            found["unchecked_jobs"] += 1
    found["lost_requests"] = await _refuse_lost_requests(runtime)
    async with runtime.db.begin() as tx:
        await requests.prune(tx)
        with_notices, queued = await deliveries.jobs_with_due_notices(tx), await queue.next_due(tx)
    for name in with_notices:
        await runtime.wake_outbox(name)
    if queued:
        await runtime.wake_queue()
    if checked_all and runtime.settings.heartbeat_url:
        await _ping_monitor(runtime.http, runtime.settings.heartbeat_url)
    return found


async def _patrol_job(runtime: Runtime, name: str, file: Job | ConfigError | None) -> dict[str, list[str]]:
    async with runtime.db.begin() as tx:
        scheduled = await tx.value("select schedule is not null from daybook.jobs where name = :name", name=name)
        runs = await open_runs(tx, name)
    if not (file or scheduled or runs):
        return {}
    schedule = await temporal.describe_schedule(runtime.client, name) if scheduled else None
    crashed = [run for run in runs if not await temporal.is_running(runtime.client, run.batch_key)]
    async with runtime.db.begin() as tx:
        job = await runtime.job_or_stored(tx, name)
        await tx.lock(f"job {name}")
        for run in crashed:
            await close_abandoned(tx, job, run.batch_key, run.attempt, runtime.settings)
        found = {"crashed": [run.batch_key for run in crashed], "overdue": await escalate_overdue(tx, job)}
        if not isinstance(file, Job):
            # Its missing windows are left for the round after the file is repaired.
            error = file or ConfigError("The job has a schedule, but its file is gone")
            await firing.report_broken_file(tx, job, error)
        elif not (schedule and schedule.schedule.state.paused):
            found["missing"] = await find_missing(tx, job, datetime.now(UTC))
            found["failed"] = await find_failed(tx, job)
        # While a firing is under way, it is the one to deal with those dropped beside it.
        if schedule and not schedule.info.running_actions:
            so_far = schedule.info.num_actions_skipped_overlap
            if dropped := await firing.newly_dropped(tx, name, so_far):
                await firing.report_dropped(tx, job, dropped, so_far)
    await runtime.announce_periods(job)
    async with runtime.db.begin() as tx:
        await amend_periods(tx, job, runtime.settings, datetime.now(UTC))
    return found | {"stalled": await stop_stalled(runtime, name) if runs else []}


async def _refuse_lost_requests(runtime: Runtime) -> int:
    """A pending request whose workflow has ended was never sent, or was dropped when that was cancelled."""
    async with runtime.db.begin() as tx:
        pending = await requests.pending(tx)
    lost = [
        request.id
        for request in pending
        if request.asked_at < datetime.now(UTC) - _SEND_TIMEOUT
        and not await temporal.is_running(runtime.client, request.workflow_id)
    ]
    return await refuse(runtime, lost, "It did not reach a running workflow. Ask again") if lost else 0


async def _ping_monitor(http: Http, url: str) -> None:
    try:
        check("the heartbeat's monitor", await http.request("the heartbeat's monitor", "GET", url, timeout=10))
    except DaybookError as error:
        log.warning("%s", error)


async def unknown_windows(tx: Tx, job: str, windows: list[Window]) -> list[Window]:
    """Those that neither the ledger nor the queue has heard of."""
    by_key = {BatchKey.of(job, window.label): window for window in windows}
    unknown = await tx.values(
        """select key from unnest(cast(:keys as text[])) with ordinality as given (key, place)
           where not exists (select from daybook.ledger where batch_key = key)
             and not exists (select from daybook.queue where batch_key = key and state <> 'cancelled')
           order by place""",
        keys=list(by_key),
    )
    return [by_key[key] for key in unknown]


async def find_missing(tx: Tx, job: Job, now: datetime) -> list[str]:
    """Hand to catch-up the windows whose firing has passed without a batch. Each window is looked for once."""
    await tx.lock(f"job {job.name}")
    known = await registry.known(tx, job.name)
    if not (known.schedule and known.since):
        return []
    closed = known.timeline.closed_between(known.patrolled_until or known.since, now)
    overdue = takewhile(lambda window: known.due(window) <= now - registry.GRACE, closed)
    due = list(islice(overdue, _MAX_WINDOWS))
    if not due:
        return []
    await tx.execute("update daybook.jobs set patrolled_until = :end where name = :job", job=job.name, end=due[-1].end)
    unknown = await unknown_windows(tx, job.name, due)
    # The old rule's next firing would have covered these. No run was missed, so they run whatever the tier.
    inherited = [window for window in unknown if known.timeline.inherits(window)]
    await queue.add(tx, job, inherited, Request(job=job.name, window="", mode="schedule", actor=ACTOR), "cutover")
    if not (missing := [window for window in unknown if not known.timeline.inherits(window)]):
        return []
    keys: list[str] = [BatchKey.of(job.name, window.label) for window in missing]
    alert = Alert(
        job=job.name,
        batch_key=keys[0],
        merged=keys[1:],
        cause="missing",
        error=f"No run was made for {len(keys):,} of the job's windows",
        recovers_at=await queue.catch_up(tx, job, missing, "missing"),
        next_command=f"daybook backfill {job.name} --from {missing[0].label} --to {missing[-1].label}",
    )
    await outbox.alert(tx, job, alert, 0)
    return keys


async def find_failed(tx: Tx, job: Job) -> list[str]:
    """Failed batches go to catch-up as they close. This finds those that failed while the job's tier was `none`."""
    if job.catch_up.tier == "none":
        return []
    rows = await tx.all(
        """select batch_key, window_start, window_end, error_kind from daybook.ledger l
           where job = :job and status in ('failed', 'partial_failed') and error_kind = any(:kinds)
             and not exists (select from daybook.queue q where q.batch_key = l.batch_key
                             and state not in ('missed', 'cancelled')
                             and coalesce(finished_at, 'infinity') >= l.updated_at)""",
        job=job.name,
        kinds=RECOVERABLE_KINDS,
    )
    for row in rows:
        window = batches.window_of(row)
        await queue.catch_up(tx, job, [window], row.error_kind)
    return [row.batch_key for row in rows]


async def escalate_overdue(tx: Tx, job: Job) -> list[str]:
    """Call a person for catch-ups that are still not done at their deadline. They get their attempt all the same."""
    rows = await tx.all(
        """update daybook.queue set escalated_at = now()
           where job = :job and finished_at is null and escalated_at is null and deadline < now()
           returning id, batch_key, deadline""",
        job=job.name,
    )
    for row in rows:
        await audit.record(tx, audit.DAYBOOK, "catch_up_overdue", job.name, row.batch_key, deadline=row.deadline)
    if not rows:
        return []
    first, *rest = keys = sorted(row.batch_key for row in rows)
    error = "The catch-up is not done by its deadline. It is still queued or running"
    alert = Alert(
        job=job.name,
        batch_key=first,
        merged=rest,
        cause="overdue",
        error=error,
        next_command=f"daybook explain {first}",
    )
    await outbox.alert(tx, job, alert, f"queued-{rows[0].id}")
    return keys


async def open_runs(tx: Tx, job: str) -> list[Record]:
    """The runs that ought to have a workflow."""
    return await tx.all(
        """select l.batch_key, l.attempt from daybook.ledger l
           join daybook.runs r on r.batch_id = l.id and r.attempt = l.attempt
           where l.job = :job and l.status in ('running', 'waiting') and r.finished_at is null""",
        job=job,
    )
