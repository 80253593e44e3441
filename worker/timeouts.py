"""Bounded waits for the servers."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from daybook.common.settings import Settings
from daybook.errors import DatabaseDown, TemporalDown
from daybook.servers import temporal
from daybook.servers.postgres.db import Database

T = TypeVar("T")
_ATTEMPT_TIMEOUT = 10  # seconds
log = logging.getLogger(__name__)


async def within(seconds: float, down: type[DatabaseDown | TemporalDown], work: Awaitable[T]) -> T:
    """A server that is silent counts as down. Tidying up may hang on it too, so that is not waited for."""
    task = asyncio.ensure_future(work)
    try:
        done, _ = await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
    if not done:
        name, variable = (
            ("The database", "DAYBOOK_DATABASE_URL") if down is DatabaseDown else ("Temporal", "TEMPORAL_ADDRESS")
        )
        raise down(f"{name} did not answer within {seconds:g} s. Check that it runs, and {variable}")
    with temporal.explained():
        return task.result()


async def wait_for_servers(settings: Settings, seconds: float) -> None:
    """Wait for servers that may be starting. A wrong setting is not waited out."""
    deadline = time.monotonic() + seconds

    async def ping_database() -> None:
        async with Database.of(settings) as db, db.begin() as tx:
            await tx.execute("select")

    async def ping_temporal() -> None:
        await temporal.live_workers(await temporal.connect(settings), settings.task_queue)

    await retry_until(deadline, lambda: within(_ATTEMPT_TIMEOUT, DatabaseDown, ping_database()))
    await retry_until(deadline, lambda: within(_ATTEMPT_TIMEOUT, TemporalDown, ping_temporal()))


async def retry_until(deadline: float, attempt: Callable[[], Awaitable[None]]) -> None:
    """Try again while a server is down. `deadline` is by `time.monotonic`."""
    warned = False
    while True:
        try:
            return await attempt()
        except (DatabaseDown, TemporalDown) as error:
            if (left := deadline - time.monotonic()) <= 0:
                raise
            if not warned:
                log.warning("%s. Trying for another %.0f s", error, left, extra={"error_kind": error.kind})
                warned = True
        await asyncio.sleep(0.5)
