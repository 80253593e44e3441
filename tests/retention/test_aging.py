"""Bookkeeping is bounded, and nothing that people rely on changes."""

from daybook.jobs.records import Records
from daybook.ledger import aging
from daybook.retention.pruning import prune_answers
from daybook.servers.postgres.db import Database
from daybook.servers.postgres.migrate import migrate
from tests.support.world import reply

DONE, FAILED = "2026-06-01", "2026-06-02"
AGED = {
    "queue": "finished_at",
    "backfills": "finished_at",
    "notices": "due_at",
    "reports": "rendered_at",
    "spend": "lease_until",
    "answers": "answered_at",
}


async def test_old_bookkeeping_goes_and_labels_costs_digests_and_open_failures_stay(app, world):
    world.fill(30, DONE)
    world.fill(5, FAILED)
    app.job["budget"] = {"max_items": 20}
    await app.start()
    await (await app.client.backfill(app.name, DONE, DONE)).wait()
    assert (await app.run(DONE, max_items=100)).status == "completed"
    world.fill(3, DONE)
    await app.run(DONE, reread=True)
    await app.cli("report", app.key(DONE), "-o", str(app.folder / "report.html"))
    world.page_fault = lambda offset: reply(401)
    await (await app.client.backfill(app.name, FAILED, FAILED)).wait()
    await app.run(FAILED)

    async def sizes():
        return {table: len(await app.sql(f"select 1 from daybook.{table}")) for table in AGED}

    before, batch, labels = await sizes(), await app.batch(DONE), await app.labels()
    await app.cli("prune")
    assert await sizes() == before and all(before.values()) and before["spend"] > 1

    for table, column in AGED.items():
        await app.sql(f"update daybook.{table} set {column} = {column} - interval '401 d'")
    await app.cli("prune")

    assert await sizes() | {"notices": 0} == dict.fromkeys(AGED, 0) | {"queue": 1, "spend": 1}
    kept = await app.sql("select batch_key, type from daybook.notices where type <> 'amendment'")
    assert {tuple(row) for row in kept} == {(app.key(DONE), "digest"), (app.key(FAILED), "alert")}
    assert (await app.batch(DONE), await app.labels()) == (batch, labels)
    [month] = await app.sql("select sum(tokens) as tokens from daybook.monthly_spend")
    assert month.tokens == batch.input_tokens + batch.output_tokens

    world.page_fault = lambda offset: None
    assert (await app.run(DONE, reread=True)).status == "completed"
    assert set(world.paid.values()) == {1} and len(world.sent("digest")) == 1


async def test_a_sweep_of_answers_goes_on_where_it_stopped_and_then_waits_until_it_is_due(database_url, monkeypatch):
    monkeypatch.setattr(aging, "_PAGES_AT_ONCE", 2)
    async with Database(database_url) as db:

        async def execute(statement):
            async with db.begin() as tx:
                await tx.execute(statement)

        async def left(steps=100, now=False):
            stops = iter([False] * steps + [True])
            await prune_answers(db, {"tickets": Records()}, stops.__next__, now=now)
            async with db.begin() as tx:
                return await tx.value("select count(*) from daybook.answers")

        await migrate(db)
        await execute("insert into daybook.labellers (id, kind, name, batch_id) values (1, 'llm', 'a', null)")
        await execute("insert into daybook.labellers (id, kind, name, batch_id) values (2, 'local', 'b', 7)")
        # A third are shared and old, a third are shared and new, and a third are an open batch's own.
        await execute(
            """insert into daybook.answers (labeller_id, text_hash, state, answered_at)
               select (array[1, 1, 2])[n % 3 + 1], int4send(n), 'classified',
                      now() - (array[401, 399, 401])[n % 3 + 1] * interval '24 h' from generate_series(1, 1500) n"""
        )
        assert 1500 > await left(steps=1) > await left(steps=1) > await left() == 1000

        await execute("update daybook.answers set answered_at = answered_at - interval '2 d'")
        assert await left() == 1000
        await execute("update daybook.sweeps set due_at = due_at - interval '8 d'")
        assert await left() == 500

        await execute("update daybook.labellers set batch_id = null")
        assert (await left(), await left(now=True)) == (500, 0)
