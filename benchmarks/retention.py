"""Rounds of adding a day, pruning an old one and vacuuming: what stops growing, and what pruning costs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

from benchmarks.figures import Figures, Options, heading, row
from benchmarks.harness import App, days_from, embedded, installed
from benchmarks.processes import cpu
from benchmarks.storage import sizes
from benchmarks.tickets import ordinary, window
from daybook.jobs.records import DEFAULT_KEEP, Records
from daybook.ledger import aging, search_index
from daybook.retention import pruning
from daybook.servers.postgres.db import Database
from tests.support.servers import sql

ROUNDS, KEPT = 24, 4  # days that are run, and those whose text and answers are kept
MEASURED = 12  # the last rounds
MONTHS, LOOKUPS = 14, 50_000  # partitions that 400 days take
_A_WEEK_OVERDUE = """
    insert into daybook.answers (labeller_id, text_hash, answered_at, state, category, urgency, reason)
    select labeller_id, uuid_send(gen_random_uuid()), now() - interval '407 d' * n / {0},
           state, category, urgency, reason
    from (select * from daybook.answers limit 1) model, generate_series({0}, 1, -1) n
"""
_LOOK_UP = f"""
    select count((select true from {{}} where labeller_id = known.id and text_hash = hash limit 1))
    from (select min(labeller_id) as id from daybook.answers) known,
         (select uuid_send(gen_random_uuid()) as hash from generate_series(1, {LOOKUPS}) offset 0) texts
"""


@contextmanager
def timed(app: App, seconds: Figures, name: str) -> Iterator[None]:
    before = cpu(app.servers.postgres.pid)
    yield
    seconds[name] = seconds.get(name, 0) + cpu(app.servers.postgres.pid) - before


async def sweep(app: App, age: timedelta) -> None:
    async with Database(app.database) as db, db.begin() as tx:
        await aging.restart_sweep(tx)
        while await aging.sweep_answers(tx, age):
            pass


async def live(app: App, size: int) -> tuple[list[Figures], Figures]:
    """The sizes after each round, and PostgreSQL's CPU seconds for each step of the measured rounds."""
    job, days = app.job(topics={}), days_from(date(2022, 1, 1), ROUNDS)
    began: list[datetime] = []
    history: list[Figures] = []
    seconds: Figures = {}
    async with app.client() as client, Database(app.database) as db:
        for number, day in enumerate(days):
            if number == ROUNDS - MEASURED:
                seconds.clear()
            began.append(datetime.now(UTC))
            app.world.fill(window(day), size, ordinary)
            with timed(app, seconds, "the batch"):
                assert (await client.run(job, day)).status == "completed"
            if (oldest := number - KEPT + 1) > 0:
                keep = Records(keep_text=datetime.now(UTC) - window(days[oldest])[0])
                with timed(app, seconds, "erasing text"):
                    assert (await pruning.prune(db, job, keep))["erased"] == size
                await sweep(app, datetime.now(UTC) - began[oldest])
                assert app.value("select count(*) from daybook.answers") == KEPT * size
            await search_index.extend(db, [job])
            with timed(app, seconds, "vacuum"):
                sql(app.database, "vacuum daybook.tickets, daybook.labels, daybook.answers")
            sql(app.database, "vacuum")
            history.append(sizes(app))
    return history, seconds


def lookups(app: App) -> Figures:
    """CPU seconds to find that new texts have no answer, in the table as it is and in a copy with partitions."""
    sql(
        app.database,
        "create table monthly (like daybook.answers, month int) partition by list (month)",
        *(f"create table month_{n} partition of monthly for values in ({n})" for n in range(MONTHS)),
        f"insert into monthly select *, ntile({MONTHS}) over (order by answered_at) - 1 from daybook.answers",
        "create index on monthly (labeller_id, text_hash)",
        "analyze",
    )
    seconds: Figures = {}
    for name, table in (("one table", "daybook.answers"), (f"{MONTHS} partitions", "monthly")):
        with timed(app, seconds, name):
            assert app.value("set jit = off", _LOOK_UP.format(table)) == 0
    return seconds


def weekly_sweep(app: App, answers: int) -> float:
    """CPU seconds for each answer that it drops."""
    count, seconds = "select count(*) from daybook.answers", dict[str, float]()
    before = app.value(_A_WEEK_OVERDUE.format(answers), "vacuum analyze daybook.answers", count)
    with timed(app, seconds, "sweep"):
        asyncio.run(sweep(app, DEFAULT_KEEP))
    return seconds["sweep"] / int(before - app.value(count))


def main(options: Options) -> None:
    size = options.size(5000)
    with embedded() as servers, installed(servers) as app:
        history, seconds = asyncio.run(live(app, size))
        sql(app.database, *(f"reindex table concurrently daybook.{table}" for table in ("tickets", "labels")))
        regained = sum(history[-1][part] - sizes(app)[part] for part in ("tickets", "labels"))
        looked_up = lookups(app)
        tickets = MEASURED * size
        seconds["a weekly sweep of answers"] = weekly_sweep(app, options.size(1_000_000)) * tickets
    heading(f"Growth in the last {MEASURED} of {ROUNDS} days of {size:,}")
    for part, last in history[-1].items():
        row(part, (last - history[-1 - MEASURED][part]) / tickets, "B/ticket")
    row("of which a reindex gives back", regained / ((ROUNDS - KEPT) * size), "B/ticket")
    heading("PostgreSQL's CPU", "to the batch")
    for step, used in seconds.items():
        row(step, used / tickets * 1e6, "µs/ticket", seconds["the batch"] / tickets * 1e6)
    heading("Looking for a new text's answer", "to one table")
    for name, used in looked_up.items():
        row(name, used / LOOKUPS * 1e6, "µs", looked_up["one table"] / LOOKUPS * 1e6)
