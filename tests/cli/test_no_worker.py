"""What commands tell someone whose worker is not running."""

import asyncio
from subprocess import PIPE

from daybook_cli.workers import NO_WORKER
from tests.support.world import DAY


async def test_commands_say_that_no_worker_runs_and_stop_saying_so_once_one_does(app, world):
    world.fill(3)
    await app.start(worker=False)
    await app.cli("schedules", "apply")
    waiting = [await app.spawn(*words, stderr=PIPE) for words in (("run", app.name, "--day", DAY), ("patrol",))]

    for process in waiting:
        assert b"Waiting for a worker" in await asyncio.wait_for(process.stderr.readline(), 60)
    assert NO_WORKER in (await app.cli("status")).err
    assert NO_WORKER in (await app.cli("show", app.key())).err
    explained = await app.cli("explain", app.key())
    assert NO_WORKER in explained.err and explained.out.startswith(f"{app.key()} is starting. It is asked for")
    await app.client.backfill(app.name, "2026-09-01", "2026-09-02")
    assert "asked to backfill (2026-09-01 to 2026-09-02)" in (await app.cli("status")).out

    await app.add_worker()

    assert [await process.wait() for process in waiting] == [0, 0]
    assert not (await app.cli("status")).err
