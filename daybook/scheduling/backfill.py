"""A backfill: a range of windows put through the queue, with one summary at the end."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from temporalio.client import Client
from temporalio.service import RPCError

from daybook.common.signals import Stop
from daybook.jobs.model import Job
from daybook.keys import BatchKey
from daybook.labelling.stale import stale_windows
from daybook.ledger import amendments, audit, batches, outbox, queue, registry, requests
from daybook.messages import BackfillRequest, BackfillResult, Request
from daybook.notices.bodies import BackfillSummary, Spend
from daybook.scheduling.firing import unfinished
from daybook.servers.postgres.db import Database, Tx
from daybook.time.timeline import Timeline
from daybook.time.windows import Window

_MAX_LISTED = 2000  # batch keys in one payload of the workflow's history
# What its batches spent while the backfill had them. If they ever had prices, nothing spent is a cost of zero.
_SPENT = """
    select coalesce(sum(model_calls * own), 0)::bigint as model_calls,
           coalesce(sum(input_tokens * own), 0)::bigint as input_tokens,
           coalesce(sum(output_tokens * own), 0)::bigint as output_tokens,
           coalesce(sum(unknown_tokens * own), 0)::bigint as unknown_tokens,
           trim_scale(sum(cost * own)) as cost, currency
    from (select c.*, (c.started_at between b.created_at and coalesce(q.finished_at, now()))::int as own
          from daybook.backfills b join daybook.queue q on q.backfill_id = b.id join daybook.costs c using (batch_key)
          where b.id = :id) spent
    group by currency
"""


async def plan(tx: Tx, timeline: Timeline, asked: BackfillRequest) -> list[Window]:
    """The windows of the range that have closed and are not finished."""
    if asked.failed_only:
        return await batches.stopped_windows(tx, asked.job)
    now, span = datetime.now(UTC), timeline.span(asked.first, asked.last)
    if asked.reclassify:
        return await stale_windows(tx, asked.job, span[0].start, span[-1].end, fresh=asked.fresh)
    windows = [window for window in span if window.end <= now]
    done = (*(() if asked.reread else ("completed",)), *(() if asked.force else ("skipped",)))
    return await unfinished(tx, asked.job, windows, done)


async def without_paused(tx: Tx, asked: BackfillRequest, windows: list[Window]) -> list[Window]:
    """A range leaves a paused batch to its approval."""
    return windows if asked.failed_only else await unfinished(tx, asked.job, windows, ("paused",))


async def begin(tx: Tx, job: Job, asked: BackfillRequest) -> list[str]:
    """Returns the batches that it queued."""
    known = await registry.register(tx, job)
    windows = await plan(tx, known.timeline, asked)
    if await tx.value("select true from daybook.backfills where id = :id", id=asked.id):
        return await _keys(tx, asked.id)
    options = asked.model_dump(include={"job", "actor", "reread", "reclassify", "fresh", "force"})
    request = Request(
        window="", mode="manual" if asked.failed_only else "backfill", quiet=not asked.failed_only, **options
    )
    if not await requests.find(tx, asked.id):  # it came straight through Temporal
        await requests.add_backfill(tx, asked)
    await requests.apply_plain(tx, asked.id)
    # Temporal starts the workflow even of a backfill that was cancelled while it waited for a worker.
    is_cancelled = bool((recorded := await requests.find(tx, asked.id)) and recorded.error)
    to_run, state = await without_paused(tx, asked, windows), "cancelled" if is_cancelled else "queued"
    keys = await queue.add(tx, job, to_run, request, "backfill", backfill_id=asked.id, state=state)
    others = sorted({BatchKey.of(job.name, window.label) for window in windows}.difference(keys))
    await tx.execute(
        "insert into daybook.backfills (id, job, first, last, others) values (:id, :job, :first, :last, :others)",
        others=others,
        **asked.model_dump(include={"id", "job", "first", "last"}),
    )
    if is_cancelled:
        return []
    await queue.add_options(tx, others, request)
    await audit.record(tx, audit.DAYBOOK, "backfill_queued", job.name, id=asked.id, batches=len(keys))
    return keys[:_MAX_LISTED]


async def _keys(tx: Tx, backfill_id: str, state: str | None = None) -> list[str]:
    return await tx.values(
        """select batch_key from daybook.queue where backfill_id = :id and state = coalesce(:state, state)
           order by window_end limit :limit""",
        id=backfill_id,
        state=state,
        limit=_MAX_LISTED,
    )


async def wait(db: Database, backfill_id: str, stop: Stop, running: list[str]) -> bool:
    """Returns whether all its batches have settled. Meanwhile it keeps the keys of those under way in `running`."""
    pause = 0.1
    while not stop.is_set():
        async with db.begin() as tx:
            if not await _is_busy(tx, backfill_id):
                return True
            running[:] = await _keys(tx, backfill_id, "running")
        pause = min(pause * 1.1, 2)
        await stop.sleep(pause)
    return False


async def _is_busy(tx: Tx, backfill_id: str) -> bool:
    """It also waits for the batches of its range that another backfill has, or that are running."""
    busy: bool = await tx.value(
        """select exists (select from daybook.queue where backfill_id = :id and finished_at is null)
               or exists (select from daybook.backfills b, unnest(b.others) key
                          join daybook.queue q on q.batch_key = key and q.finished_at is null
                          where b.id = :id and (q.state = 'running' or q.backfill_id is not null))""",
        id=backfill_id,
    )
    return busy


async def cancel(db: Database, client: Client, backfill_id: str) -> None:
    """It asks again until all have stopped: a batch may be between the queue and its workflow."""
    while True:
        async with db.begin() as tx:
            keys = await drop_queued(tx, backfill_id)
        if not keys:
            return
        for key in keys:
            with suppress(RPCError):
                await client.get_workflow_handle(key).cancel()
        await asyncio.sleep(1)


async def drop_queued(tx: Tx, backfill_id: str) -> list[str]:
    """Drop what has not started. Returns the batches to cancel: not those whose run somebody else had begun."""
    return await tx.values(
        """with dropped as (
               update daybook.queue set state = 'cancelled', finished_at = now()
               where backfill_id = :id and state = 'queued' returning batch_key, job, mode
           ), rewound as (  -- patrol passed over these windows while they were queued
               update daybook.jobs set patrolled_until = null where name in (select job from dropped)
           ), begun as (
               select batch_key, mode from daybook.queue where backfill_id = :id and state = 'running'
               union select batch_key, mode from dropped join daybook.ledger using (batch_key) where status = 'waiting')
           select batch_key from begun b
           where not exists (select from daybook.ledger l join daybook.runs r on r.batch_id = l.id
                             where l.batch_key = b.batch_key and r.finished_at is null and r.mode <> b.mode)""",
        id=backfill_id,
    )


async def finish(tx: Tx, job: Job, asked: BackfillRequest) -> BackfillResult:
    await tx.execute(
        "update daybook.backfills set finished_at = coalesce(finished_at, now()) where id = :id", id=asked.id
    )
    started = await tx.all(
        """select batch_key, state from daybook.queue where backfill_id = :id and attempts > 0
           order by window_end limit :limit""",
        id=asked.id,
        limit=_MAX_LISTED,
    )
    state = await queue.backfill_state(tx, asked.id)
    ended = BackfillResult(**dict(state), started={row.batch_key: row.state for row in started})
    if not await tx.value("select true from daybook.queue where backfill_id = :id limit 1", id=asked.id):
        return ended
    totals = await tx.one(
        """select coalesce(sum(b.fetched), 0)::bigint as tickets,
                  (array_agg(q.batch_key order by q.window_end)
                   filter (where q.state not in ('completed', 'skipped')))[1:20] as unfinished
           from daybook.queue q left join daybook.batches b using (batch_key) where q.backfill_id = :id""",
        id=asked.id,
    )
    spent = await tx.all(_SPENT, id=asked.id)
    body = BackfillSummary(
        job=job.name,
        first=asked.first,
        last=asked.last,
        statuses=ended.states,
        unfinished=totals.unfinished or [],
        tickets=totals.tickets,
        spend=Spend.total([part for part in spent if part.model_calls] or spent),
    )
    due = outbox.after_quiet_hours(job, datetime.now(UTC))
    await outbox.record(tx, job, outbox.notice_id(asked.id), body, due)
    await amendments.release(tx, job.name, due)
    return ended
