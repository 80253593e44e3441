import asyncio

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from daybook.servers.postgres.db import REVISION, Database
from daybook.servers.postgres.migrate import alembic_config, migrate, with_sqlalchemy
from daybook.servers.postgres.schema import SCHEMA, metadata
from tests.support.world import until
from tests.worker.support import new_namespace


def test_the_revision_that_workers_expect_is_the_only_head():
    assert ScriptDirectory.from_config(alembic_config()).get_heads() == [REVISION]


async def test_the_migrations_produce_the_schema_of_the_models(database_url):
    def other_type(context, found_column, model_column, found, model):
        return False if (str(found), getattr(model, "precision", None)) == ("REAL", 24) else None  # two names for one

    def differences(connection):
        options = {"include_schemas": True, "version_table_schema": SCHEMA, "compare_server_default": True}
        options["compare_type"] = other_type
        connection.dialect.default_schema_name = "public"  # a user called daybook has that schema for its default
        connection.exec_driver_sql("set local search_path = public")
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    async with Database(database_url) as db:
        await migrate(db)
        assert await with_sqlalchemy(db, differences) == []
        async with db.begin() as tx:
            await tx.execute("drop index daybook.ledger_open")
        assert [change[0] for change in await with_sqlalchemy(db, differences)] == ["add_index"]


async def test_two_migrations_at_once_both_succeed_on_a_new_database_and_namespace(app, temporal, monkeypatch):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", await new_namespace(temporal.address))

    async def both_wait():
        waiting = """select 1 from pg_locks where locktype = 'advisory' and not granted
                     and database = (select oid from pg_database where datname = current_database())"""
        return len(await app.sql(f"select count(*) from ({waiting}) w having count(*) = 2"))

    async with app.client.db.begin() as tx:  # holding their lock makes them start together
        await tx.lock("migrate")
        processes = [await app.spawn("migrate") for _ in range(2)]
        await until(both_wait)
    assert await asyncio.gather(*(process.wait() for process in processes)) == [0, 0]
    found = {line["check"]: line["state"] for line in (await app.cli("doctor", "--json")).json}
    assert found["schema"] == found["search attributes"] == "ok"
