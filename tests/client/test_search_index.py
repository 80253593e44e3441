"""The search index may spare reading, and must never change an answer."""

import asyncio
import random
from datetime import UTC, datetime

from daybook.client import matches
from daybook.client.search import Filter, to_sql
from daybook.common import bloom
from daybook.common.tickets import Ticket, hash_text
from daybook.ledger import batches, redactions, search_index, tickets
from daybook.retention import erasing
from tests.board.history import add_job

ALPHABETS = (
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "0123456789,.-",
    "退货发票登录快递耳机客服闪卡E1，。、",
    "ａｂｃＡＢＣ１２３abc123－",
    "ßẞſsSİıiI\u0307éÉe\u0301\u212akǅǆ",
    "ΣσςΟΔοδᾳᾼЖжЯя",
    "donNt'’ʼ´-–—%_\\™①",
    "한국어ｶﾅカナสำคัญ😀𐐀𐐨𠮷",
)


async def add_batches(db, count):
    await add_job(db, "tickets", count)
    async with db.begin() as tx:
        return await tx.values("select id from daybook.ledger order by id")


async def store(db, batch, texts, skip=0):
    """`skip` leaves a gap in the `seq`s, as a reread does, so that few tickets fill several blocks."""
    now, blank = datetime.now(UTC), dict.fromkeys(Ticket._fields)
    given = [
        Ticket(**blank | {"ticket_id": id, "text": text, "text_hash": hash_text(text), "source_updated_at": now})
        for id, text in texts.items()
    ]
    async with db.begin() as tx:
        raised = "update daybook.reads set last_seq = last_seq + :skip where batch_id = :batch returning last_seq"
        await tickets.store(tx, "tickets", batch, await tx.value(raised, batch=batch, skip=skip), given)


async def found(db, words):
    """By pages, which must agree with the count and the download."""
    wanted, ids, place = Filter.of(words=words), [], ()
    while place is not None:
        async with db.begin() as tx:
            page = await matches.page(tx, "tickets", "UTC", wanted, *place)
        ids += [row.ticket_id for row in page.rows]
        place = page.next_span and (page.next_span.batch_id, page.next_span.high)
    assert await matches.count(db, "tickets", "UTC", wanted, patient=True) == (len(ids), True)
    assert sorted([row.ticket_id async for row in matches.stream(db, "tickets", wanted)]) == sorted(ids)
    return sorted(ids)


async def scanned(db, words):
    async with db.begin() as tx:
        sql = await to_sql(tx, "tickets", "UTC", Filter.of(words=words))
        where = f"{sql.conditions[0].sql} or ticket_id = any(:spellings)"
        return sorted(await tx.values(f"select ticket_id from daybook.tickets t where {where}", **sql.params))


async def to_read(db, words):
    async with db.begin() as tx:
        return await matches._spans(tx, await to_sql(tx, "tickets", "UTC", Filter.of(words=words)))


async def share_to_read(db, words):
    async with db.begin() as tx:
        seqs = await tx.value("select sum(last_seq) from daybook.reads")
    return sum(span.high - span.low + 1 for span in await to_read(db, words)) / seqs


async def covered(db):
    async with db.begin() as tx:
        return [tuple(row) for row in await tx.all("select batch_id, low from daybook.bloom_blocks order by 1, 2")]


async def test_a_search_finds_what_a_scan_finds_whatever_happens_to_the_text(db, monkeypatch):
    monkeypatch.setattr(matches, "PAGE_SIZE", 3)
    monkeypatch.setattr(bloom, "_BYTES_PER_TEXT", 1000)  # so few texts share no n-grams, and would fill a filter
    chance, batch_ids, homes, written = random.Random(7), await add_batches(db, 5), {}, []

    def text():
        words = ("".join(chance.choices(chance.choice(ALPHABETS), k=chance.randint(2, 9))) for _ in range(4))
        written.append(chance.choice((" ", "\n", "", "\u3000")).join(words))
        return written[-1]

    def typed(text):
        start = chance.randrange(len(text) // 2)
        part = text[start : start + chance.randint(2, 9)].strip() or text
        wide = "".join(chr(ord(char) + 0xFEE0) if "!" <= char <= "~" else char for char in part)
        return chance.choice((part, part, part.upper(), part.lower(), f'"{part}"', wide, part.replace("’", "'")))

    async def add():
        batch = chance.choice(batch_ids)
        new = [chance.choice(("T-{}", "t{}", "Case{}Xy", "Ä{}ä")).format(len(homes) + n) for n in range(4)]
        homes.update(dict.fromkeys(new, batch))
        await store(db, batch, {id: text() for id in new}, skip=chance.choice((0, 300, 1020)))

    async def revise():
        id = chance.choice(list(homes))
        await store(db, homes[id], {id: text()})

    async def redact():
        id, new = chance.choice(list(homes)), text()
        async with db.begin() as tx:
            seq = await tx.value("select seq from daybook.tickets where ticket_id = :id", id=id)
            redacted = redactions.Redacted(seq, id, b"", hash_text(new), new, None, None, None)
            await redactions.replace(tx, "tickets", homes[id], [redacted])

    async def forget():
        await erasing.forget(db, "tickets", chance.choice(list(homes)), "tester")

    for _ in range(15):
        await add()
    hits = spared = 0
    for change in (add, revise, redact, forget) * 4:
        await search_index.extend(db, ["tickets"])
        await change()
        id = chance.choice(list(homes))
        some = [typed(text) for text in (written[-1], *chance.sample(written, 4))]
        for words in (*some, chance.choice((id, id.lower(), f"#{id.upper()}"))):
            expected = await scanned(db, words)
            assert await found(db, words) == expected, words
            hits += bool(expected)
        spared += await share_to_read(db, "nowhere") < 0.7
    assert hits > 60
    assert spared > 12


async def test_characters_that_postgresql_takes_for_each_other_have_the_same_ngrams(db):
    async with db.begin() as tx:
        icu = await tx.values("select collname from pg_collation where collname in ('und-x-icu', 'tr-x-icu')")
        for collation in ("default", *icu):
            pairs = await tx.all(
                f"""select c, other from generate_series(1, 125300) code, lateral (
                        select chr(code) collate "{collation}" where code not between 55296 and 57343 offset 0) one (c),
                        unnest(array[lower(c), upper(c)]) other
                    where other <> c and (other = lower(c) or length(other) = 1)"""
            )
            assert len(pairs) > 2000
            assert [pair for pair in pairs if len({"".join(map(bloom._fold, form)) for form in pair}) > 1] == []


async def test_erased_text_takes_its_filter_along_and_no_other(db):
    first, second = await add_batches(db, 2)
    await store(db, first, {"a": "My zeppelin is late"})
    await store(db, first, {"b": "我的飞艇还没到"}, skip=2040)
    await store(db, second, {"c": "A parcel"}, skip=1000)
    await search_index.extend(db, ["tickets"])
    everything = [(first, 1), (first, 1025), (second, 1)]
    assert await covered(db) == everything
    assert [len(await to_read(db, words)) for words in ("EPPEL", "飞艇", "艇", "airship", "is")] == [1, 1, 1, 0, 2]

    await erasing.forget(db, "tickets", "a", "tester")
    assert await covered(db) == everything[1:]
    async with db.begin() as tx:
        await batches.lock(tx, first)
        await erasing.erase(tx, first, "text expired")
        await asyncio.wait_for(search_index.extend(db, ["tickets"]), 30)  # it leaves a batch that is being changed
    assert await covered(db) == everything[2:]
    await search_index.extend(db, ["tickets"])
    assert await covered(db) == everything
    assert [len(await to_read(db, words)) for words in ("zeppelin", "飞艇", "parcel")] == [0, 0, 1]

    async with db.begin() as tx:
        await tx.execute("delete from daybook.tickets where ticket_id = 'c'")
        assert await tx.value("select count(*) from daybook.blooms") == 2


async def test_housekeep_indexes_finished_batches(app, world):
    world.fill(1000)
    await app.start()
    await app.run()
    assert await covered(app.client.db) == []
    temporal = await app.client.temporal()
    await temporal.execute_workflow("Housekeep", id=f"index {app.name}", task_queue=app.client.settings.task_queue)
    assert len(await covered(app.client.db)) == 1
