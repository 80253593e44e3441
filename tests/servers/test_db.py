import asyncio

import pytest

from daybook.errors import DatabaseDown, DaybookError
from daybook.servers.postgres.db import Database
from tests.support.relay import Relay
from tests.support.world import until


@pytest.fixture
async def db(database_url):
    async with Database(database_url, connections=1) as database:
        async with database.begin() as tx:
            await tx.execute("create table numbers (n int)")
        yield database


async def numbers(db):
    async with db.begin() as tx:
        return await tx.values("select n from numbers order by n")


async def test_parameters_go_by_name_and_rows_come_as_named_tuples(db):
    async with db.begin() as tx:
        row = await tx.one(
            "select cast(:a as int) + cast(:ab as int) + :a as count, ':'::text as colon, cast(:doc as jsonb) as doc",
            ab=10,
            a=1,
            doc={"text": "$1 :a"},
            unused=None,
        )
        assert (row.count, row.colon, row.doc) == row == (12, ":", {"text": "$1 :a"})
        assert await tx.execute("insert into numbers select generate_series(1, :last)", last=3) == 3


async def test_a_refused_statement_undoes_its_transaction_and_quotes_no_value(db):
    with pytest.raises(DaybookError, match="22P02") as refused:
        async with db.begin() as tx:
            await tx.execute("insert into numbers values (1)")
            await tx.execute("select cast(cast(:text as text) as int)", text="private")
    assert "private" not in str(refused.value)
    assert await numbers(db) == []


async def test_a_cancelled_statement_is_undone_and_its_connection_serves_again(db, database_url):
    async def slow():
        async with db.begin() as tx:
            await tx.execute("insert into numbers values (1)")
            await tx.execute("select pg_sleep(600)")

    async def sleepers():
        async with other.begin() as tx:
            return await tx.value(
                "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
            )

    async with Database(database_url) as other:
        task = asyncio.create_task(slow())
        await until(sleepers)
        task.cancel()
        await asyncio.wait([task])
        assert await numbers(db) == []


async def test_a_connection_that_breaks_is_replaced(db):
    with pytest.raises(DatabaseDown):
        async with db.begin() as tx:
            await tx.execute("insert into numbers values (1)")
            await tx.execute("select pg_terminate_backend(pg_backend_pid())")
    assert await numbers(db) == []


async def test_a_commit_whose_answer_is_lost_is_an_outage_and_may_have_happened(db, database_url):
    async with Relay(database_url).running() as relay, Database(relay.url, connections=1) as relayed:
        relay.armed = 1
        with pytest.raises(DatabaseDown):
            async with relayed.begin() as tx:
                await tx.execute("insert into numbers values (1)")
        assert await numbers(relayed) == [1]


async def test_cancelling_does_not_wait_for_a_frozen_server_and_leaves_no_transaction(db, database_url):
    async def write():
        async with relayed.begin() as tx:
            await tx.lock("gate")
            await tx.execute("insert into numbers values (1)")
            relay.flowing.clear()
            await tx.execute("insert into numbers values (2)")

    async with Relay(database_url).running() as relay, Database(relay.url, connections=1) as relayed:
        task = asyncio.create_task(write())
        await until(lambda: not relay.flowing.is_set())
        task.cancel()
        await until(task.cancelled)
        relay.flowing.set()
        async with relayed.begin() as tx:
            await tx.lock("gate")
        assert await numbers(relayed) == []
