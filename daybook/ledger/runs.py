"""Runs: one row for each attempt at a batch. A run lasts through its waits and through continue-as-new."""

from datetime import datetime, timedelta

from daybook.errors import Superseded
from daybook.ledger.status import FINISHED
from daybook.messages import Opening, Run
from daybook.servers.postgres.db import Record, Tx

# One statement hides and restores, so a run is hidden exactly while it is past a limit and its batch is finished.
_HIDE = """
    with changed as (
        update daybook.runs r set deleted_at = case when deleted_at is null then now() end
        where job = :job and (deleted_at is not null) <> (
            finished_at is not null
            and (finished_at < now() - cast(:age as interval) or started_at < coalesce((
                select started_at from daybook.runs where job = :job order by started_at desc offset :count - 1 limit 1
            ), '-infinity'))
            and (select status = any(:finished) from daybook.ledger where id = r.batch_id))
        returning deleted_at)
    select count(deleted_at) as hidden, count(*) - count(deleted_at) as restored from changed
"""

# Progress is a page, a label, a call or a trainer's lease; and for a run that waits for slots, any call of its job.
_MEASURE_STALLS = """
    with present as (
        select l.id, l.batch_key, l.attempt, concat_ws(
            ' ', d.requests, d.last_seq, l.classified, l.sampled_out, l.refused, l.failed,
            (select sum(calls) from daybook.spend where batch_key = l.batch_key),
            (select max(busy_until) from daybook.trainings where job = :job),
            (select sum(calls) from daybook.spend where job = :job and exists (
                select from daybook.spend where batch_key = l.batch_key and wants_slots and lease_until > now()))
        ) as progress
        from daybook.ledger l join daybook.reads d on d.batch_id = l.id
        where l.job = :job and l.status in ('running', 'waiting'))
    update daybook.runs r
    set progress = present.progress, progress_checked_at = now(),
        stalled_for = case when r.progress = present.progress and r.status = 'running'
                           then r.stalled_for + least(now() - r.progress_checked_at, cast(:max_step as interval))
                           else interval '0' end
    from present where (r.batch_id, r.attempt) = (present.id, present.attempt) and r.finished_at is null
    returning present.batch_key, r.attempt, r.stalled_for
"""


async def open_run(tx: Tx, batch: Record, definition: str, opening: Opening) -> int:
    """Go on with the batch's open run, or begin the next. Returns its attempt number."""
    if batch.attempt > 1 and await _is_superseded(tx, batch, opening):
        raise Superseded(f"Another worker has opened a later run of {batch.batch_key}")
    if batch.attempt and await _continue(tx, batch, opening):
        return int(batch.attempt)
    await tx.execute(
        """insert into daybook.runs (batch_id, attempt, job, token, mode, status, definition, temporal_run_ids)
           values (:id, :attempt, :job, :token, :mode, 'running', :definition, :runs)""",
        id=batch.id,
        attempt=batch.attempt + 1,
        job=batch.job,
        token=opening.token,
        mode=opening.request.mode,
        definition=definition,
        runs=[opening.temporal_run_id],
    )
    return int(batch.attempt + 1)


async def _is_superseded(tx: Tx, batch: Record, opening: Opening) -> bool:
    """A worker that wakes up late may open a run whose workflow has long gone on to the next."""
    last = await tx.value(
        """select max(attempt) from daybook.runs
           where batch_id = :id and token = :token and :run = any(temporal_run_ids)""",
        id=batch.id,
        token=opening.token,
        run=opening.temporal_run_id,
    )
    return last is not None and last < batch.attempt


async def _continue(tx: Tx, batch: Record, opening: Opening) -> bool:
    """An open run goes on if it was waiting, or has this token. Any other has lost its workflow, and has crashed."""
    goes_on = await tx.value(
        """update daybook.runs
           set status = case when token = :token or status = 'waiting' then 'running' else 'crashed' end,
               finished_at = case when token <> :token and status <> 'waiting' then now() end,
               temporal_run_ids = case when token = :token or status = 'waiting'
                   then array_remove(temporal_run_ids, :run) || cast(:run as text) else temporal_run_ids end,
               token = case when status = 'waiting' then :token else token end, wait_until = null, progress = null
           where batch_id = :id and attempt = :attempt and finished_at is null returning finished_at is null""",
        id=batch.id,
        attempt=batch.attempt,
        token=opening.token,
        run=opening.temporal_run_id,
    )
    return bool(goes_on)


async def close_run(tx: Tx, run: Run, status: str, error: str | None, wait_until: datetime | None) -> bool:
    """False if it was closed before. A waiting run stays open, and a paused one can still be cancelled."""
    closed = await tx.value(
        """update daybook.runs
           set status = :status, error = :error, wait_until = :until,
               finished_at = case when :status <> 'waiting' then now() end
           where batch_id = :id and attempt = :attempt
             and (finished_at is null or (status, :status) = ('paused', 'cancelled')) returning true""",
        id=run.batch_id,
        attempt=run.attempt,
        status=status,
        error=error,
        until=wait_until,
    )
    return bool(closed)


async def cancel_open(tx: Tx, batch_id: int) -> None:
    await tx.execute(
        """update daybook.runs set status = 'cancelled', finished_at = now(), wait_until = null
           where batch_id = :batch and finished_at is null""",
        batch=batch_id,
    )


async def measure_stalls(tx: Tx, job: str, max_step: timedelta) -> list[Record]:
    """Compare each running run's progress with the last time. Returns for how long each has been `stalled_for`."""
    return await tx.all(_MEASURE_STALLS, job=job, max_step=max_step)


async def set_history_state(tx: Tx, run: Record, state: str) -> bool:
    """Record what became of the run's Temporal history. False if that was recorded before."""
    updated = await tx.value(
        """update daybook.runs set history = :state
           where batch_id = :batch and attempt = :attempt and history is null returning true""",
        state=state,
        batch=run.batch_id,
        attempt=run.attempt,
    )
    return bool(updated)


async def hide_expired(tx: Tx, job: str, age: timedelta | None, count: int | None) -> Record:
    """Returns how many runs were `hidden`, and how many `restored` because a limit was raised."""
    return await tx.one(_HIDE, job=job, age=age, count=count, finished=FINISHED)


async def delete_hidden(tx: Tx, job: str, grace: timedelta) -> list[int]:
    """Returns each deleted run's batch. Until its history is dealt with, a run's workflow may still need the row."""
    return await tx.values(
        """delete from daybook.runs
           where job = :job and deleted_at <= now() - cast(:grace as interval) and history is not null
           returning batch_id""",
        job=job,
        grace=grace,
    )
