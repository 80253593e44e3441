"""What the database stores for a ticket, with topics and the search index."""

import asyncio

from benchmarks.figures import Figures, Options, heading, row
from benchmarks.harness import App, Servers, embedded, installed
from daybook.ledger import search_index
from daybook.servers.postgres.db import Database
from tests.support.servers import sql

TARGET = 840  # bytes a ticket; version 0.1.0 stored as much, with neither topics nor search
PARTS = {
    "tickets": "tickets",
    "cached answers": "answers",
    "labels": "labels",
    "search index": "blooms bloom_blocks",
    "tickets' topics": "topic_blocks",
}


def sizes(app: App) -> Figures:
    """The bytes of the whole database, and of its large parts with their indexes."""
    tables = "select relname, pg_total_relation_size(relid) from pg_stat_user_tables"
    found = dict(map(tuple, sql(app.database, tables)))
    parts = {part: sum(found[table] for table in names.split()) for part, names in PARTS.items()}
    whole = app.value("select pg_database_size(current_database())")
    return parts | {"all else": whole - sum(parts.values()), "in all": whole}


async def index_for_search(app: App, job: str) -> None:
    async with Database(app.database) as db:
        await search_index.extend(db, [job])


def stored(servers: Servers, size: int, **sections: object) -> Figures:
    with installed(servers) as app:
        job = app.warm(app.job(**sections))
        before = sizes(app)
        app.day(job, size)
        asyncio.run(index_for_search(app, job))
        grown = {part: (now - before[part]) / size for part, now in sizes(app).items()}
        return grown | {"grouped": app.value("select count(topic_id)::float8 / count(*) from daybook.results")}


def main(options: Options) -> None:
    size = options.size(100_000)
    with embedded() as servers:
        grown = options.median(lambda: stored(servers, size, topics={}))
    heading(f"A day of {size:,} tickets, {grown.pop('grouped'):.0%} in a topic")
    for part, figure in grown.items():
        row(part, figure, "B/ticket", under=TARGET if part == "in all" else None)
