import asyncio
from contextlib import nullcontext

import pytest

from daybook.errors import DatabaseDown
from daybook.servers.postgres.db import Database
from tests.worker.support import pgbouncer


@pytest.mark.parametrize(("mid_statement", "pooled"), [(False, False), (True, False), (True, True)])
async def test_a_process_that_goes_silent_with_a_lock_does_not_hold_up_the_others(
    database_url, tmp_path, mid_statement, pooled
):
    address = pgbouncer(tmp_path, database_url) if pooled else nullcontext(database_url)
    async with address as url, Database(url) as frozen, Database(url) as other:

        async def take_the_lock():
            async with other.begin() as tx:
                await tx.lock("gate")

        with pytest.raises(DatabaseDown):
            async with frozen.begin() as tx:
                await tx.lock("gate")
                if mid_statement:  # parsed and not yet executed, where none of PostgreSQL's timeouts would end it
                    await tx.connection.prepare("select 1", name="")
                waiter = asyncio.create_task(take_the_lock())
                await asyncio.wait([waiter], timeout=60)
        await waiter
