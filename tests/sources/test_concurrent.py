"""A window read as several stretches at once."""

import asyncio
import random
from collections import Counter
from contextlib import aclosing
from datetime import datetime, timedelta

import pytest
from pydantic import ValidationError

from daybook.errors import RateLimited, Transient
from daybook.sources import Read
from daybook.sources.concurrent import pages
from tests.sources import test_intercom, test_jira, test_zendesk
from tests.sources.contract import END, SECOND, START, ids, samples, spread, when
from tests.sources.desks import DefaultDesk, LinkDesk, OffsetDesk, PageDesk, answer
from tests.support.world import DAY, midnight, reply

DESKS = [DefaultDesk, LinkDesk, OffsetDesk, PageDesk, test_zendesk.StandIn, test_jira.StandIn]


class Slow:
    """Delays each request of a stand-in, and notes how many were under way."""

    def __init__(self, desk):
        self.now = self.most = 0
        guarded = desk._guarded

        def slowed(handler):
            async def handle(request):
                self.now += 1
                self.most = max(self.most, self.now)
                await asyncio.sleep(0.02)
                self.now -= 1
                return await handler(request)

            return guarded(handle)

        desk._guarded = slowed


async def read_all(source, http, stop=lambda: False):
    """As a batch does: from the last cursor after each fault or stop. Returns the rows' ids and the last total."""
    found, cursor, total = Counter(), None, None
    for _ in range(500):
        try:
            async with aclosing(pages(source, Read(http, START, END, cursor=cursor))) as stream:
                async for page in stream:
                    found.update(str(row["ticketId"]) for row in page.items if START <= when(row["createdAt"]) < END)
                    cursor, total = page.cursor, page.total
                    if cursor is None:
                        return found, total
                    if stop():
                        break
        except Transient:
            continue
    raise AssertionError("the read never ended")


@pytest.mark.parametrize("kind", DESKS)
async def test_every_ticket_comes_however_they_bunch_and_wherever_the_read_stops(kind, http, monkeypatch):
    chance = random.Random(DESKS.index(kind))
    peak = chance.randrange(80_000)
    seconds = [chance.randrange(86_400) for _ in range(300)] + [peak + chance.randrange(900) for _ in range(700)]
    seconds += [peak] * 120 + list(range(0, 86_400, 1800))  # one moment, and the edges of stretches
    tickets = samples([START + SECOND * second for second in seconds] + [START - SECOND, END])
    async with kind().running(monkeypatch) as desk:
        source = desk.holding(tickets, concurrency=4)
        desk.fault = lambda request: answer({}, 503) if chance.random() < 0.03 else None

        found, total = await read_all(source, http, stop=lambda: chance.random() < 0.2)

    assert set(found) == ids(tickets[:-2])
    assert total == (None if kind in (LinkDesk, test_jira.StandIn) else len(seconds))


async def test_readers_keep_to_the_limit_and_share_out_an_hour_that_has_most_tickets(http, monkeypatch):
    slow = Slow(desk := DefaultDesk())
    tickets = samples([START + timedelta(hours=10, seconds=second) for second in range(3200)])
    async with desk.running(monkeypatch):
        found, _ = await read_all(desk.holding(tickets, concurrency=4), http)

    assert found == Counter(ids(tickets)) and slow.most == 4
    longest = max(Counter((request.query["start"], request.query["end"]) for request in desk.requests).values())
    assert longest <= 10 and len(desk.requests) <= 2 * 32


async def test_a_window_of_few_pages_takes_no_further_request(http, monkeypatch):
    async with DefaultDesk().running(monkeypatch) as desk:
        await read_all(desk.holding(spread(300), concurrency=8), http)
    assert len(desk.requests) == 3


async def test_a_rate_limit_stops_every_reader_and_the_read_goes_on_with_one(http, monkeypatch):
    async with DefaultDesk().running(monkeypatch) as desk:
        source, cursor = desk.holding(spread(4000), concurrency=4), None
        desk.fault = lambda request: desk.rate_limit(request) if len(desk.requests) > 7 else None
        with pytest.raises(RateLimited) as error:
            async for page in pages(source, Read(http, START, END)):
                cursor = page.cursor
        assert error.value.retry_after == 30 and len(desk.requests) <= 7 + 4

        desk.requests.clear()
        desk.fault = desk.rate_limit
        with pytest.raises(RateLimited):
            await anext(pages(source, Read(http, START, END, cursor=cursor)))
        assert len(desk.requests) == 1


async def test_the_messages_of_chats_are_fetched_side_by_side(http, monkeypatch):
    slow = Slow(desk := test_intercom.StandIn())
    tickets = spread(30)
    desk.changes = {ticket.id: {"source": None} for ticket in tickets}
    desk.messages = {ticket.id: [test_intercom.part("user", "<p>Where is it?</p>")] for ticket in tickets}
    async with desk.running(monkeypatch):
        found, _ = await read_all(desk.holding(tickets), http)
    assert set(found) == ids(tickets) and (len(desk.requests), slow.most) == (31, 8)


@pytest.mark.parametrize("limit", ["four between waits", "one at a time"])
async def test_each_attempt_gets_further_under_a_limit_that_a_page_of_chats_exceeds(limit, http, monkeypatch):
    slow = Slow(desk := test_zendesk.StandIn())
    tickets, texts, cursor = spread(24), {}, None
    desk.changes = {ticket.id: test_zendesk.CHAT | {"requester_id": ticket.id} for ticket in tickets}
    desk.messages = {ticket.id: [test_zendesk.message("user", f"question {ticket.id}")] for ticket in tickets}
    if limit == "one at a time":
        desk.fault = lambda request: desk.rate_limit(request) if slow.now else None
    else:
        desk.fault = lambda request: desk.rate_limit(request) if len(desk.requests) > 4 else None
    async with desk.running(monkeypatch):
        source, page = desk.holding(tickets), None
        while not page or page.cursor:
            before = cursor
            desk.requests.clear()
            try:
                async for page in pages(source, Read(http, START, END, cursor=cursor)):
                    texts |= {row["ticketId"]: row["text"] for row in page.items}
                    cursor = page.cursor
            except RateLimited:
                assert cursor != before
    assert texts == {ticket.id: f"question {ticket.id}" for ticket in tickets}


async def test_an_api_that_only_shares_our_names_for_the_bounds_is_asked_for_a_little_more(http, monkeypatch):
    class WithoutItsStart(LinkDesk):
        def select(self, query):
            return [ticket for ticket in super().select(query) if ticket.created > when(query["start"])]

    tickets = spread(1440)  # one on each minute, and so on each edge
    async with WithoutItsStart().running(monkeypatch) as desk:
        found, _ = await read_all(desk.holding(tickets, concurrency=4), http)
    assert set(found) == ids(tickets)


async def test_an_api_that_rounds_its_bounds_to_days_is_read_in_one_piece(app, http, monkeypatch):
    class ByDays(DefaultDesk):
        def select(self, query):
            start, end = (when(query[name]) - midnight(DAY) for name in ("start", "end"))
            return [
                ticket for ticket in self.tickets if start.days <= (ticket.created - midnight(DAY)).days <= end.days
            ]

    morning = samples([midnight(DAY) + timedelta(minutes=5 * step) for step in range(60)])
    read = Read(http, midnight(DAY), midnight(DAY) + timedelta(days=1))
    async with ByDays().running(monkeypatch) as desk:
        desk.tickets = morning
        app.job["source"] = desk.settings() | {"concurrency": 3, "page_size": 10}
        await app.start()
        assert (await app.run()).status == "completed"
        found = [page async for page in pages(desk.holding(morning, **app.job["source"]), read)]  # as `verify` does
    assert set(await app.labels()) == ids(morning) and found[-1].total == 60


async def test_tickets_deleted_during_the_read_do_not_make_up_for_a_late_one(app, monkeypatch):
    late, *tickets = samples([midnight(DAY) + timedelta(minutes=30 * step) for step in range(48)])

    def change(request):
        if request.path.endswith("/count"):
            desk.tickets = [late, *tickets[3:]]

    async with test_zendesk.StandIn().running(monkeypatch) as desk:
        desk.tickets, desk.fault = tickets, change
        app.job["source"] = desk.settings()
        await app.start()
        assert (await app.run()).status == "completed"
    assert set(await app.labels()) == ids([late, *tickets])


async def test_an_api_that_takes_only_dates_cannot_be_split(monkeypatch):
    async with PageDesk().running(monkeypatch) as desk:
        with pytest.raises(ValidationError, match="take concurrency out"):
            desk.holding([], concurrency=2, time_format="%Y-%m-%d")


async def test_a_batch_resumes_each_stretch_at_its_own_cursor_and_is_proved_by_their_totals(app, world):
    app.job["source"] |= {"concurrency": 4, "page_size": 10}
    world.fill(600)
    afternoon = midnight(DAY) + timedelta(hours=12)

    def is_broken(offset):
        return offset == 50 and datetime.fromisoformat(world.pages[-1]["query"]["start"]) == afternoon

    world.page_fault = lambda offset: reply(401) if is_broken(offset) else None
    await app.start()
    assert (await app.run()).status == "failed"

    # Meanwhile the job has gone back to one reader, and that stretch's cursor has expired.
    del app.job["source"]["concurrency"]
    app.save()
    faults = [reply(410)]
    world.page_fault = lambda offset: faults.pop() if faults and is_broken(offset) else None
    world.pages.clear()
    assert (await app.run()).status == "completed"

    assert await app.labels() == world.expected and set(world.paid.values()) == {1}
    assert ((batch := await app.batch()).source_total, batch.proved_against) == (600, "total")
    assert not faults and len(world.pages) < 60


async def test_a_ticket_that_falls_between_two_stretches_is_found_by_a_read_in_one_piece(app, world):
    app.job["source"] |= {"concurrency": 4, "page_size": 10}
    world.fill(200)
    at_noon = world.ticket(midnight(DAY) + timedelta(hours=12))

    def leave_out_the_start(page):
        if datetime.fromisoformat(world.pages[-1]["query"]["start"]).isoformat() == at_noon["createdAt"]:
            return page | {"items": [row for row in page["items"] if row != at_noon], "total": page["total"] - 1}
        return page

    world.edit_page = leave_out_the_start
    await app.start()

    assert (await app.run()).status == "completed"
    assert await app.labels() == world.expected
    assert sum(page["query"]["start"] == "2026-09-05T16:00:00Z" and not page["offset"] for page in world.pages) > 2
