"""Topics as a step of a batch, and all that shows or changes them."""

import csv
import io
import json
import subprocess
import sys
from collections import Counter
from datetime import timedelta

import pytest

from daybook.jobs.records import Records
from daybook.notices.bodies import Amendment, Digest
from daybook.notices.wording import compose
from daybook.retention import pruning
from tests.support.world import ZONE, midnight, reply, until
from tests.topics.desk import ORDINARY, Desk, day, text_about

TITLE = "charged 4.99 for a subscription"


def write_titles(world, title=TITLE):
    """The model answers any question that holds no tickets with this."""
    answer = {"finish_reason": "stop", "message": {"role": "assistant", "content": title}}
    world.edit_choice = lambda choice, tickets: choice if tickets else answer


async def stored_anywhere(app, word):
    """The tables in which the word stands."""
    tables = await app.sql("select tablename from pg_tables where schemaname = 'daybook'")
    search = "select 1 from daybook.{} t where strpos(lower(cast(t as text)), :word) > 0 limit 1"
    return [name for (name,) in tables if await app.sql(search.format(name), word=word)]


async def test_the_digest_leads_with_a_new_problem_and_people_can_follow_and_edit_topics(app, world, monkeypatch):
    monkeypatch.setenv("DAYBOOK_BOARD_URL", "https://board.example")
    desk = Desk(app, world)
    desk.fill(*range(8))
    incident = {row["ticketId"] for row in desk.add(6, "charge", 15)}
    desk.add(7, "charge", 15)
    await app.start()
    await desk.run(*range(6))
    before, calls = await desk.topics(), len(world.calls)
    titles = set(await app.sql("select topic_id, title from daybook.topics"))
    write_titles(world)

    await desk.run(6)

    *_, ordinary, digest = (Digest.model_validate(body) for body in world.sent("digest"))
    assert not any(topic["rising"] for body in world.sent("digest")[:-1] for topic in body["topics"])
    new, *largest = digest.topics
    assert (new.title, new.count, new.usual, new.rising, new.new) == (TITLE, 15, 0, True, True)
    assert [topic.rising for topic in largest] == [False] * 5
    assert {ticket for ticket, topic in (await desk.topics()).items() if topic == new.id} == incident
    assert len(new.examples) == 3 and {ticket.ticket_id for ticket in new.examples} < incident
    assert before.items() <= (await desk.topics()).items()
    assert {pair for pair in titles if pair[0] in {t.id for t in ordinary.topics}} <= set(
        await app.sql("select topic_id, title from daybook.topics")
    )
    assert world.calls[calls:].count([]) <= 6

    english, chinese, calm = compose(digest, "en", ZONE), compose(digest, "zh", ZONE), compose(ordinary, "en", ZONE)
    assert english.title.endswith(f"2026-08-09 · New: {TITLE} (15 tickets)") and calm.title.endswith("2026-08-08")
    assert (english.severity, calm.severity) == ("error", "ok")
    lead = english.blocks[0].lines[0]
    assert lead.words == f"New: {TITLE}. 15 tickets since 09:10, usually none"
    assert lead.link.url == f"https://board.example/batches/{app.key(day(6))}/topics/{new.id}"
    assert chinese.blocks[0].lines[0].words == f"新问题：{TITLE}。自 09:10 起 15 张工单，平时没有"
    assert TITLE not in english.counts_only().plain()
    bare = digest.model_copy(deep=True)
    for ticket in bare.topics[0].examples:
        ticket.reason = ticket.url = None
    for topic, count in zip(bare.topics[1:], (12, 3, 2, 1, 1), strict=True):
        topic.count, topic.usual = count, 10.6
    rising, large = compose(bare, "en", ZONE).blocks[:2]
    assert [line.words for line in rising.lines[1:]] == ["For example " + ", ".join(t.ticket_id for t in new.examples)]
    assert len(large.lines) == 2 and large.lines[0].words.endswith("12 (9% above the usual 11)")

    # The next day it is no longer new, and keeps its title.
    write_titles(world, "another title")
    await desk.run(7)
    assert [(t["id"], t["title"], t["new"]) for t in await desk.rising(7)] == [(new.id, TITLE, False)]
    listed = (await app.cli("topics", app.name, "--category", "billing", "--json")).json
    assert [(t["change"], t["counts"][-3:]) for t in listed if t["id"] == new.id] == [("new", [0, 15, 15])]
    assert TITLE in (await app.cli("topics", app.name)).out.splitlines()[2]
    exported = csv.DictReader(io.StringIO((await app.cli("export", app.key(day(6)), "--verbatim")).out))
    assert {row["ticket_id"] for row in exported if row["topic"] == TITLE} == incident
    for span in ((day(6),), (day(1), day(7))):
        page = (await app.client.reports.render(app.name, *span)).decode()
        assert page.count(TITLE) == 2 and "Largest topics in each category" in page

    other, counts = largest[0].id, Counter((await desk.topics()).values())
    assert (await app.cli("topic", "rename", app.name, new.id, "Surprise fee")).status == 0
    assert (await app.cli("topic", "merge", app.name, other, "--into", new.id)).status == 0
    assert Counter((await desk.topics()).values())[new.id] == counts[new.id] + counts[other]
    [merged] = await desk.rising(6)
    assert (merged["title"], merged["count"]) == ("Surprise fee", 15 + largest[0].count)
    back = await app.cli("topic", "merge", app.name, new.id, "--into", other)
    assert back.out.strip() == f"Merged into topic {new.id}, of which {other} is a part."
    assert (await app.cli("topic", "mute", app.name, other)).status == 0
    assert await desk.rising(6) == []
    assert (await app.cli("topic", "mute", app.name, new.id, "--undo")).status == 0
    assert await desk.rising(6) == [merged]
    unknown = await app.cli("topic", "rename", app.name, 99999, "x")
    assert unknown.status == 2 and "has no topic 99999" in unknown.err


async def test_a_backfill_in_any_order_a_reread_and_a_move_keep_topics_right(app, world):
    desk = Desk(app, world, "zh")
    desk.fill(*range(8))
    incident = desk.add(7, "charge", 15)
    await app.start()

    await desk.run(7, 3, 5, 0, 6, 1, 4, 2)

    [found] = await desk.rising(7)
    assert (found["count"], found["new"]) == (15, True) and "会员费" in found["title"]
    assert [await desk.rising(number) for number in range(7)] == [[]] * 7
    before = await desk.topics()
    assert len({(topic, desk.problems[ticket]) for ticket, topic in before.items() if topic}) == len(
        set(before.values()) - {None}
    ), "a topic mixes problems"

    # Late tickets make an earlier day an incident, which is worth an amendment.
    desk.add(6, "photo", 45)
    await desk.run(6, 7, reread=True)
    assert before.items() <= (await desk.topics()).items()
    [amendment] = await until(lambda: [a for a in world.sent("amendment") if a["batch_key"] == app.key(day(6))])
    assert "激增：" in compose(Amendment.model_validate(amendment), "zh", ZONE).title

    for row in incident[:12]:
        row |= {"createdAt": midnight(day(8)).isoformat(), "sourceUpdatedAt": midnight(day(8)).isoformat()}
    world.rows = [(midnight(day(8)) if row in incident[:12] else at, row) for at, row in world.rows]
    desk.fill(8)
    await desk.run(8)
    assert await desk.rising(7) == []
    assert [(topic["id"], topic["count"]) for topic in await desk.rising(8)] == [(found["id"], 12)]
    by_results = "select batch_key, topic_id, count(*) from daybook.results where topic_id > 0 group by 1, 2"
    by_totals = "select batch_key, topic_id, tickets from daybook.topic_totals where tickets > 0"
    assert set(await app.sql(by_results)) == set(await app.sql(by_totals))


async def test_days_that_ran_before_their_history_get_true_levels_and_no_topic_that_they_lacked_fades(app, world):
    desk = Desk(app, world)
    for number in range(9):
        for problem in ORDINARY[:3]:
            desk.add(number, problem, 8)
        desk.add(number, "broken", 8 if number < 7 else 4)  # too few to be found on the last days alone
    desk.add(7, "charge", 15), desk.add(8, "charge", 15)
    await app.start()

    await desk.run(8, 7, *range(7))

    [first], [second] = await desk.rising(7), await desk.rising(8)
    assert [(topic["count"], topic["usual"], topic["new"]) for topic in (first, second)] == [
        (15, 0, True),
        (15, 0, False),
    ]
    trends = (await app.client.topics.between(app.name, day(7), day(8))).topics
    assert [(topic.id, topic.change) for topic in trends if topic.change] == [(first["id"], "new")]

    # A title is written again at once when a ticket that it came from is forgotten.
    for ticket in (await app.sql("select source_tickets from daybook.topic_list where id = :id", id=first["id"]))[0][0]:
        await app.client.retention.forget(app.name, ticket)
    assert "subscription" in (await desk.rising(7))[0]["title"]


async def test_a_topic_that_was_found_late_is_not_said_to_have_grown_from_nothing(app, world):
    desk = Desk(app, world)
    for number in (0, 7):
        desk.add(number, "copy", 8), desk.add(number, "start", 8), desk.add(number, "broken", 2 + number)
    await app.start()
    await desk.run(0, 7)
    topics = await desk.topics()
    [late] = {topic for ticket, topic in topics.items() if desk.problems[ticket] == "broken"} - {None}

    digest = await app.client.digests.get(app.name, "2026-W33")

    assert {change.topic_id for change in digest.comparison.topics} == set(topics.values()) - {late, None}


async def test_floods_empty_days_and_ad_hoc_windows_disturb_no_topic(app, world):
    desk = Desk(app, world)
    desk.fill(0, 1, 2, 3, 4, 7)
    for number in range(400):
        name = "".join(desk.chance.choices("aeiklmnorst", k=6))
        world.ticket(midnight(day(5)), text=f"Automatic reply: {name} is away until the {number % 28}th of the month")
    await app.start()
    await (await app.client.backfill(app.name, day(0), day(4))).wait()

    await desk.run(5, 6, 7)
    known = await app.sql("select topic_id from daybook.topics order by 1")
    ad_hoc = await app.run((midnight(day(3)), midnight(day(5))))

    assert [(topic["count"] > 390, topic["new"]) for topic in await desk.rising(5)] == [(True, True)]
    assert await desk.rising(6) == await desk.rising(7) == []
    assert [digest["grouped"] for digest in world.sent("digest")] == [True] * 4
    assert {topic["usual"] for topic in (await app.client.digest(ad_hoc.batch_key))["topics"]} == {None}
    assert await app.sql("select topic_id from daybook.topics order by 1") == known and len(known) <= 15


async def test_erased_text_lives_on_in_no_title_and_topics_outlast_it(app, world):
    desk = Desk(app, world)
    desk.fill(*range(7))
    theirs = [world.ticket(midnight(day(0)), text=f"Zanzibar quokka {word}") for word in ("a", "b", "c", "d", "e") * 2]
    desk.add(6, "charge", 15)
    app.job["report"] = {"summary": True}
    await app.start()
    await desk.run(0)
    await app.client.reports.render(app.name, day(0))
    assert await app.sql("select 1 from daybook.topics where title like '%quokka%'")

    for row in theirs:
        await app.client.retention.forget(app.name, row["ticketId"])
    assert await stored_anywhere(app, "quokka") == []
    assert await app.sql("select 1 from daybook.reports") == []

    first = await desk.topics()
    for number in range(1, 7):
        await pruning.prune(app.client.db, app.name, Records(keep_text="1d"))
        assert not {"topic_list", "ledger", "notices"} & {*await stored_anywhere(app, "photo")}
        await desk.run(number)
    topics = await desk.topics()
    assert sum(topic in first.values() for topic in topics.values() if topic) > 0.7 * len(topics)
    assert [(topic["count"], "subscription" in topic["title"]) for topic in await desk.rising(6)] == [(15, True)]
    assert await desk.rising(5) == []


async def test_a_title_passes_to_newer_tickets_before_its_own_expire(app, world):
    desk = Desk(app, world)
    desk.add(0, "charge", 8), desk.add(1, "charge", 8)
    app.job["records"] = {"keep_text": "3000d"}
    write_titles(world)
    await app.start()
    await desk.run(0, 1)

    for ticket in list(desk.problems)[:8]:
        await app.client.retention.forget(app.name, ticket)

    assert TITLE in {topic.title for topic in (await app.client.topics.between(app.name, day(1))).topics}


async def test_a_batch_completes_when_its_topics_or_their_titles_fail(app, world):
    desk = Desk(app, world)
    desk.fill(0)
    app.job["topics"] = {"embeddings": "./jobs"}
    (app.folder / "jobs" / "jobs").mkdir()  # a folder that holds no model
    await app.start()

    await desk.run(0)

    [digest] = world.sent("digest")
    assert (digest["topics"], digest["grouped"], digest["counts"]["classified"]) == ([], False, len(world.rows))
    assert "Topics could not be found" in compose(Digest.model_validate(digest), "en", ZONE).plain()

    app.job["topics"] = {}
    app.save()
    world.model_fault = lambda tickets: None if tickets else reply(500)
    await until(lambda: _regrouped(desk))
    digest = await app.client.digest(app.key(day(0)))
    assert len(digest["topics"]) == 5 and all(", " in topic["title"] for topic in digest["topics"])
    assert world.calls.count([]) == 1


async def test_topics_keep_their_ids_when_the_job_turns_to_embeddings(app, world):
    async def has_embeddings():
        await desk.run(next(numbers))
        return await app.sql("select count(*) from daybook.embeddings having count(*) > 0")

    desk, numbers = Desk(app, world), iter(range(1, 6))
    desk.fill(*range(6))
    await app.start()
    await desk.run(0)
    first = await desk.topics()
    app.job["topics"] = {"embeddings": "Xenova/all-MiniLM-L6-v2"}
    app.save()

    await until(has_embeddings)

    later = {ticket: topic for ticket, topic in (await desk.topics()).items() if ticket not in first}
    known = {(desk.problems[ticket], topic) for ticket, topic in first.items() if topic}
    again = {(desk.problems[ticket], topic) for ticket, topic in later.items() if topic in first.values()}
    assert len(again) >= 4 and again == known
    assert len(await app.sql("select distinct space from daybook.topic_list")) == 1, "a topic was left behind"


async def _regrouped(desk):
    await desk.run(0, reread=True)
    return any((await desk.topics()).values())


def test_a_worker_imports_nothing_for_topics_until_a_job_has_them():
    code = "import sys, json, worker.process; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert [name for name in modules if name.startswith(("daybook.topics", "numpy", "scipy"))] == []


@pytest.mark.parametrize("size", ["hour", "week"])
async def test_hours_and_weeks_have_topics_too_on_two_workers(app, world, size):
    desk, step = Desk(app, world), timedelta(**{f"{size}s": 1})
    starts = [midnight(day(0)) + step * number for number in range(7)]
    for start in starts:
        for problem in [*ORDINARY * 6, *["charge"] * 15 * (start == starts[-1])]:
            world.ticket(start + step / 2, text=text_about(problem, desk.chance))
    app.job["window"] = size
    await app.start()
    await app.add_worker()
    timeline = await app.client.timeline(app.name)
    labels = [timeline.containing(start).label for start in starts]

    await (await app.client.backfill(app.name, labels[0], labels[-2])).wait()
    await app.run(labels[-1])

    [digest] = world.sent("digest")
    assert [(topic["count"], topic["new"]) for topic in digest["topics"] if topic["rising"]] == [(15, True)]
    assert len(await app.sql("select topic_id from daybook.topics")) <= 15


async def test_the_digest_says_when_a_new_topic_is_copies_of_one_message(app, world):
    desk = Desk(app, world)
    desk.fill(*range(7))
    first, *others = desk.add(6, "charge", 12)
    for row in others:
        row["text"] = first["text"]
    await app.start()
    await desk.run(*range(7))

    digest = Digest.model_validate(world.sent("digest")[-1])
    english, chinese = (compose(digest, language, ZONE) for language in ("en", "zh"))
    assert english.title.endswith("(12 copies of one message)")
    assert english.blocks[0].lines[0].words.endswith("12 copies of one message since 09:10, usually none")
    assert chinese.blocks[0].lines[0].words.endswith("自 09:10 起 12 张内容完全相同的工单，平时没有")
    digest.topics[0].count = 15
    assert "15 tickets since 09:10, usually none. 12 of them are copies of one" in compose(digest, "en", ZONE).plain()


async def test_a_backfill_finds_topics_in_order_of_time_whichever_day_is_labelled_first(app, world):
    desk = Desk(app, world)
    # No two days share a text, or a later one could wait for an answer that the first is holding.
    for number, problem in enumerate(ORDINARY[:3]):
        for known in [*ORDINARY[: number + 1], problem]:
            desk.add(number, known, 8, more=f" day{number}")
    desk.add(0, ORDINARY[3], 8, more=" day0")

    async def later_days_are_labelled():
        labelled = "select count(*) from daybook.batches where classified > 0 and pending = 0"
        return (await app.sql(labelled))[0][0] >= 2

    async def hold_the_first_day(tickets):
        if any("day0" in ticket["text"] for ticket in tickets):
            await until(later_days_are_labelled)

    world.model_fault = hold_the_first_day
    await app.start()

    await (await app.client.backfill(app.name, day(0), day(2))).wait()

    found_in = "select batch_key from daybook.topic_list p join daybook.ledger l on l.id = first_batch_id order by p.id"
    keys = [key for (key,) in await app.sql(found_in)]
    assert keys == sorted(keys) and set(keys) == {app.key(day(number)) for number in range(3)}
