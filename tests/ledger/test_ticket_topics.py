"""Topics that are kept in blocks read back as one row for each ticket would."""

import random

from alembic import command

from daybook.ledger import ticket_topics
from daybook.servers.postgres.db import Database
from daybook.servers.postgres.migrate import alembic_config, migrate, with_sqlalchemy

EDGES = (0, 1, 99, 100, 101, 199, 200, 201, 350)


def some(chance):
    seqs = chance.sample(range(1, 351), chance.choice((0, 1, 30, 350)))
    return [(seq, chance.randint(1, 9), chance.randint(0, 64) / 64) for seq in seqs]


async def assert_holds(tx, batch_id, expected):
    members = await tx.all(f"select * from {ticket_topics.MEMBERS.format(':batch')} m order by seq", batch=batch_id)
    assert members == sorted(expected)
    looked_up = await tx.all(
        f"""select seq, {ticket_topics.topic_of("t")}
            from (select cast(:batch as bigint) as batch_id, generate_series(1, 500) as seq) t""",
        batch=batch_id,
    )
    assert [row for row in looked_up if row.topic_id is not None] == sorted(row[:2] for row in expected)


async def test_any_order_of_assigning_and_clearing_gives_what_a_dictionary_would(database_url):
    chance, expected = random.Random(1), {1: {}, 2: {}}
    async with Database(database_url) as db:
        await migrate(db)
        async with db.begin() as tx:
            for _ in range(100):
                held = expected[batch_id := chance.choice((1, 2))]
                if chance.random() < 0.6:
                    await ticket_topics.assign(tx, batch_id, found := some(chance))
                    held |= {row[0]: row for row in found}
                else:
                    await ticket_topics.clear_after(tx, batch_id, last := chance.choice(EDGES))
                    expected[batch_id] = {seq: row for seq, row in held.items() if seq <= last}
                await assert_holds(tx, batch_id, expected[batch_id].values())


async def test_topics_that_were_stored_as_rows_are_all_kept(database_url):
    def before_blocks(connection):
        connection.exec_driver_sql("create schema daybook")
        command.upgrade(alembic_config(connection), "0021")

    chance = random.Random(2)
    stored = {batch_id: some(chance) for batch_id in range(1, 13)}
    values = ", ".join(str((batch_id, *row)) for batch_id, rows in stored.items() for row in rows)
    async with Database(database_url) as db:
        await with_sqlalchemy(db, before_blocks)
        async with db.begin() as tx:
            await tx.execute(f"insert into daybook.ticket_topics values {values}")
        await migrate(db)
        async with db.begin() as tx:
            for batch_id, rows in stored.items():
                await assert_holds(tx, batch_id, rows)
