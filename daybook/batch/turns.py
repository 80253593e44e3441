"""Batches that the queue runs side by side find their topics in order of time, so that a backfill is repeatable."""

import time

from daybook.common.signals import Stop
from daybook.ledger.batches import Batch
from daybook.servers.postgres.db import Database

_PATIENCE = 60  # seconds; a window that is slow or retrying must not hold up the others for long
_POLL_INTERVAL = 0.05  # seconds

# An entry that has only just been started has no batch yet, or one with the status of its last run.
_EARLIER_UNDER_WAY = """
    select true from daybook.queue own
    join daybook.queue other on other.job = own.job and other.window_end < own.window_end and other.state = 'running'
    left join daybook.ledger l on l.batch_key = other.batch_key
    where own.batch_key = :key and own.state = 'running' and l.status is distinct from 'waiting'
      and not exists (select from daybook.groupings g
                      where g.batch_id = l.id and l.status = 'running' and g.attempt = l.attempt and g.tries = 0)
    limit 1
"""


async def wait_for_earlier_windows(db: Database, batch: Batch, stop: Stop) -> None:
    """A batch that does not come from the queue, such as the latest firing's, waits for none."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline and not stop.is_set():
        async with db.begin() as tx:
            if not await tx.value(_EARLIER_UNDER_WAY, key=batch.key):
                return
        await stop.sleep(_POLL_INTERVAL)
