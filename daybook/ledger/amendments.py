"""When amendments go. While many windows are being redone, theirs wait for each other, and then go as one."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from daybook.ledger import outbox
from daybook.servers.postgres.db import Tx

if TYPE_CHECKING:  # the client imports this module, and should not wait for the job model
    from daybook.jobs.model import Job

MOST_SEPARATE = 3  # amendments that are due at once; more go as one
_BACKFILL_WAIT, _REVISION_WAIT = timedelta(hours=1), timedelta(minutes=5)

_WAIT = """
    select case when exists (select from daybook.backfills b join daybook.queue q on q.backfill_id = b.id
                             where q.batch_key = :key and b.finished_at is null) then cast(:backfill as interval)
                when (select count(*) from daybook.queue
                      where job = :job and mode = 'revision' and finished_at is null) > :most
                then cast(:revision as interval) end
"""


async def due(tx: Tx, job: Job, batch_key: str) -> datetime | None:
    """When a new amendment is to go, if not at once."""
    held = await _held_until(tx, job.name, batch_key)
    return outbox.after_quiet_hours(job, held or datetime.now(UTC)) or held


async def _held_until(tx: Tx, job: str, batch_key: str) -> datetime | None:
    wait = await tx.value(
        _WAIT, job=job, key=batch_key, most=MOST_SEPARATE, backfill=_BACKFILL_WAIT, revision=_REVISION_WAIT
    )
    until: datetime | None = wait and await tx.value(
        """select least(min(due_at), now() + cast(:wait as interval)) from daybook.notices
           where job = :job and type = 'amendment' and due_at > now()""",
        job=job,
        wait=wait,
    )
    return until


async def release(tx: Tx, job: str, at: datetime | None) -> None:
    """End the wait, at `at` or now."""
    await tx.execute(
        """with held as (update daybook.notices set due_at = coalesce(:at, now())
                         where job = :job and type = 'amendment' and due_at > now() returning id, due_at)
           update daybook.deliveries set due_at = held.due_at from held where notice_id = id and state = 'pending'""",
        job=job,
        at=at,
    )
