"""The worker as an operator meets it: a process."""

import asyncio
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from daybook.ledger import registry
from tests.support.world import Hold, reply, until
from tests.worker.support import Process, free_port, relay, with_port
from worker.process import work_until


async def test_sigterm_lets_calls_in_flight_finish_and_the_next_worker_repeats_nothing(app, world):
    world.fill(600)
    world.model_fault = hold = Hold(lambda tickets: len(world.calls) > 3)
    await app.start(worker=False)
    first = await Process.start(app)
    run = asyncio.create_task(app.run())
    await until(lambda: len(world.calls) > 5)

    first.process.terminate()
    assert await first.says("draining") == 503
    assert (await first.get("/healthz"))[0] == 200
    world.model_delay = 3  # longer than it takes an activity to hear of the stop
    hold.release()
    assert await first.process.wait() == 0
    assert 0 < len(world.paid) < 600

    world.model_delay = 0
    await app.add_worker()
    assert (await run).status == "completed"
    assert await app.labels() == world.expected
    batch = await app.batch()
    assert (set(world.paid.values()), batch.attempt, batch.unknown_tokens) == ({1}, 1, 0)
    assert batch.input_tokens + batch.output_tokens == world.tokens
    assert [page["offset"] for page in world.pages[:6]] == [0, 100, 200, 300, 400, 500]
    assert len(world.notices) == 1
    assert [line["message"] for line in first.log[-2:]] == ["Draining", "Stopped"]


async def test_a_worker_waits_for_its_servers_tells_how_it_fares_and_stops_at_a_later_schema(app, world, temporal):
    world.fill(40)
    world.page_fault = lambda offset: reply(503, {"error": "zqbody"}) if len(world.pages) == 1 else None
    (app.folder / "jobs" / "broken.yaml").write_text("name: [")
    await app.start(worker=False)
    url, database, address = app.settings.database_url, free_port(), free_port()
    worker = await Process.start(
        app, ready=False, DAYBOOK_DATABASE_URL=with_port(url, database), TEMPORAL_ADDRESS=f"127.0.0.1:{address}"
    )
    assert await worker.says("starting") == 503

    async with AsyncExitStack() as ways:
        await until(lambda: "The database is not available" in worker.file.read_text())
        async with relay(urlsplit(url).port, database):
            await until(lambda: "Temporal does not answer" in worker.file.read_text())
            await ways.enter_async_context(relay(int(temporal.address.partition(":")[2]), address))
            assert await worker.says("ready") == 200
            assert (await app.run()).status == "completed"
            figures = await worker.metrics()
        assert figures[f"daybook_last_good_batch_tickets {app.name} classified"] == 40
        assert figures["daybook_errors_total transient"] == figures["daybook_broken_job_files"] == 1
        assert figures["daybook_errors_total auth"] == 0

        assert await worker.says("The database is not available") == 503
        assert (await worker.metrics())["daybook_ledger_up"] == 0
        await ways.enter_async_context(relay(urlsplit(url).port, database))
        await worker.says("ready")

        await app.sql("update daybook.alembic_version set version_num = '9999'")
        assert await worker.process.wait() == 2
    assert worker.log[-1]["message"].endswith("Upgrade daybook")
    of_batch = [line for line in worker.log if line["logger"].startswith(("activities", "daybook.batch"))]
    assert app.key() in {line["batch_key"] for line in of_batch}
    assert [line["batch_key"] for line in of_batch if line.get("error_kind") == "transient"] == [app.key()]
    assert "zq" not in worker.file.read_text()


async def test_a_worker_whose_database_goes_away_in_the_middle_of_its_start_tries_again(app):
    await app.start(worker=False)
    cut_off = """select pg_terminate_backend(pid) from pg_stat_activity
                 where wait_event_type = 'Lock' and datname = current_database()"""
    async with app.client.db.begin() as tx:
        await tx.execute("lock table daybook.alembic_version")
        worker = asyncio.create_task(work_until(app.settings, stop := asyncio.Event(), wait=120))
        await until(lambda: app.sql(cut_off))
    assert (await app.run()).status == "completed"
    stop.set()
    await worker


async def test_a_worker_gives_up_on_a_server_that_stays_away_and_stops_at_once_while_it_waits(app):
    nowhere = with_port(app.settings.database_url, free_port())
    brief = await Process.start(app, "--wait", "1", ready=False, DAYBOOK_DATABASE_URL=nowhere)
    patient = await Process.start(app, "--wait", "9999", ready=False, DAYBOOK_DATABASE_URL=nowhere)
    await patient.says("starting")
    assert (await brief.process.wait(), await patient.stop()) == (1, 0)
    assert brief.log[-1]["error_kind"] == "store"


async def test_new_and_edited_job_files_reach_the_database_without_a_run_and_spoil_no_batch(app, world):
    async def stored(name):
        async with app.client.db.begin() as tx:
            return await registry.find(tx, name) and await registry.stored_job(tx, name)

    world.fill(100)
    world.model_fault = hold = Hold()
    await app.start()
    run = asyncio.create_task(app.run())
    await until(lambda: world.calls)

    (app.folder / "jobs" / f"{app.name}.yaml").write_text("name: [")
    app.save(app.job | {"name": "a-nul", "classify": app.job["classify"] | {"instructions": "\0"}})
    app.save(app.job | {"name": "added"})
    await until(lambda: stored("added"))
    hold.release()
    assert (await run).status == "completed"
    assert (await app.labels(), set(world.paid.values())) == (world.expected, {1})

    async def edited():
        return (await stored(app.name)).budget.max_items == 77

    app.save(app.job | {"budget": {"max_items": 77}})
    await until(edited)
