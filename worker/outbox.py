"""Waking the workflows that deliver notices and labels, for what has come due outside a run, as after a correction."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio.client import Client
from temporalio.service import RPCError

from daybook.errors import DaybookError
from daybook.ledger import deliveries, outputs
from daybook.servers import temporal
from daybook.servers.postgres.db import Database

_POLL_INTERVAL = 2  # seconds. PostgreSQL's own notifications do not pass through PgBouncer
log = logging.getLogger(__name__)


@asynccontextmanager
async def watching_outbox(db: Database, client: Client, task_queue: str) -> AsyncIterator[None]:
    task = asyncio.create_task(_watch(db, client, task_queue))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _watch(db: Database, client: Client, task_queue: str) -> None:
    while True:
        await asyncio.sleep(_POLL_INTERVAL)
        try:
            async with db.begin() as tx:
                jobs = await deliveries.jobs_with_due_amendments(tx)
                owed = await outputs.due(tx)
            for job, name in owed:
                await temporal.wake_output(client, task_queue, job, name)
            for job in jobs:
                await temporal.wake_outbox(client, task_queue, job)
        except (DaybookError, RPCError) as error:
            log.debug("The outbox is looked at again shortly: %s", error)
