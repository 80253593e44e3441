"""How long the board's pages take with two years of batches and a million results: python -m benchmarks.board

The daily job holds the results, 100,000 of them in its latest batch. Beside it are an hourly job, also two years old,
and 198 more of a month each. The audit log has 500,000 entries. Each figure is the median of five requests over HTTP,
after one that is shown apart.
"""

import asyncio
import html
import re
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from daybook.board.serve import serving
from daybook.client import Client
from daybook.common.garbage import tune_gc
from daybook.common.settings import Settings
from daybook.ledger import reading, search_index
from daybook.servers.postgres.migrate import migrate
from daybook.time.windows import Window
from daybook_cli.embedded.postgres import Postgres
from daybook_cli.embedded.temporal import Temporal
from tests.board.history import add_job, enqueue
from tests.support.servers import started

LIMIT = 300  # ms
_AUDIT = """insert into daybook.audit (at, actor, action, job, detail)
            select now() - n * interval '2 minutes', 'person-' || n % 40 || ' (board)',
                   (array['correct', 'run', 'approve'])[n % 3 + 1], 'job-' || n % 198, '{}'
            from generate_series(500000, 1, -1) n"""


async def fill(client: Client) -> list[Window]:
    await migrate(client.db)
    sizes = iter([*[1235] * 728, 100_000])
    days = await add_job(client.db, "tickets", 730, lambda window: next(sizes), without=(40,))
    hours = await add_job(client.db, "chat", 730 * 24, lambda window: 6, size="hour", without=range(200, 500))
    for window in hours[200:500]:
        await enqueue(client.db, "chat", window)
    zones = ("UTC", "Asia/Shanghai", "Europe/Berlin", "America/New_York")
    for number in range(198):
        await add_job(client.db, f"job-{number}", 30, zone=zones[number % 4], without=range(number % 10 and 30, 7))
    async with client.db.begin() as tx:  # some of the big day is set aside, or its page would not look for any
        await tx.execute(
            """with batch as (update daybook.ledger set classified = classified - 100, refused = 100
                              where batch_key = :key returning id)
               update daybook.labels set state = 'refused' where batch_id = (select id from batch) and seq <= 100""",
            key=f"tickets:{days[0].label}",
        )
        await tx.execute(_AUDIT)
        print(f"{await tx.value('select count(*) from daybook.ledger'):,} batches, ", end="")
        print(f"{await tx.value('select sum(classified) from daybook.ledger'):,} results")
    await search_index.extend(client.db, ["tickets", "chat"])
    return days


async def timed(name: str, work: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        await work()
        times.append((time.perf_counter() - start) * 1000)
    print(f"{name:64}{times[0]:7.0f}{statistics.median(times[1:]):7.0f}{min(times):7.0f}", flush=True)
    return statistics.median(times[1:])


async def measure(client: Client, days: list[Window]) -> bool:
    big, usual, gap = (f"tickets:{days[back].label}" for back in (0, 400, 40))
    searches = ("", "q=invoice", "q=nowhere", "q=退货", "q=T-1-1", "category=other&urgency=high", "labeller=person")
    paths = [
        *("/", "/queue", "/audit", "/audit?actor=nobody", "/audit?actor=person-7&job=job-7", f"/api/batches/{big}"),
        *(f"/jobs/{job}{tab}" for job in ("tickets", "chat") for tab in ("", "/review", "/trends?span=two+years")),
        *(f"/batches/{key}" for key in (usual, big, gap, f"{usual}/report", f"{big}/report", f"{big}/report.pdf")),
        *(f"/jobs/tickets/results?{query}" for query in searches),
        *("/jobs/chat/results?q=nowhere", "/jobs/chat/results?category=bug", "/jobs/tickets/results?category=bug"),
        *(
            "/jobs/tickets/trends",
            "/jobs/chat/trends",
            "/jobs/chat/topics?span=quarter",
            "/jobs/tickets/ticket?id=T-1-1",
        ),
        f"/jobs/tickets/backfill?from={days[-1].label}&to={days[0].label}",
    ]

    async def show() -> None:
        async with client.db.begin() as tx:
            for query in (reading.set_aside, reading.find_batch, reading.explain):
                await query(tx, big)
            await reading.deliveries(tx, key=big)

    async with serving(client, port=0) as url, aiohttp.ClientSession(url, raise_for_status=True) as http:

        async def get(path: str) -> bytes:
            return await (await http.get(path)).read()

        tune_gc()  # as `daybook board` does
        print(f"{'ms':64}{'first':>7}{'median':>7}{'best':>7}")
        medians = [await timed(path, partial(get, path)) for path in paths]
        medians += [await timed("daybook status", client.status), await timed("daybook show", show)]
        start, query, pages = time.perf_counter(), "?q=nowhere", 1
        while onward := re.search(
            r'href="([^"]*)">Search older', (await get(f"/jobs/tickets/results{query}")).decode()
        ):
            query, pages = html.unescape(onward[1]), pages + 1
        print(f"Searching every ticket for a word that none has: {pages} pages, {time.perf_counter() - start:.1f} s")
    print(f"The slowest median is {max(medians) / LIMIT:.2f} of the {LIMIT} ms allowed")
    return max(medians) <= LIMIT


async def run(settings: Settings) -> bool:
    async with Client(settings) as client:
        return await measure(client, await fill(client))


if __name__ == "__main__":
    with (
        TemporaryDirectory(prefix="daybook-board-") as one,
        TemporaryDirectory(prefix="daybook-board-") as other,
        started(Postgres(Path(one))) as postgres,
        started(Temporal(Path(other), ui=False)) as temporal,
    ):
        home, address = Path(one), {"TEMPORAL_ADDRESS": temporal.address}
        within = asyncio.run(run(Settings(home, home, "board", postgres.url, address, None, None, None, None)))
    sys.exit(not within)
