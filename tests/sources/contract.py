"""What every source must do.

Subclass `Contract` as `TestSomething`, with a fixture `holding`: an async function that puts a list of `Sample`s
where the source will find them, and returns the source. Sources behind HTTP subclass `RemoteContract`, with a
fixture `desk` instead.
"""

from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest
from aiohttp import web

from daybook.errors import Auth, RateLimited, Transient
from daybook.sources import Read

START = datetime(2026, 3, 1, 16, tzinfo=UTC)
END = START + timedelta(days=1)
SECOND = timedelta(seconds=1)
both_windows = pytest.mark.parametrize("by", ["created", "updated"])


class Sample(NamedTuple):
    id: int
    created: datetime
    updated: datetime
    text: str


def samples(times, by="created", first=1):
    """A ticket for each time. Its other time lies far outside the window, so that mixing them up shows."""
    away = timedelta(days=40)
    return [
        Sample(number, *((at, at + away) if by == "created" else (at - away, at)), f"第 {number} 个问题: it broke")
        for number, at in enumerate(times, first)
    ]


def spread(count, by="created"):
    return samples([START + SECOND * (index * 86_400 // count) for index in range(count)], by)


def ids(tickets):
    return {str(ticket.id) for ticket in tickets}


def when(value):
    return value if isinstance(value, datetime) else datetime.fromisoformat(value)


async def doubt_of(source, http):
    """What the source doubts about a whole read of the window, if anything."""
    return [page async for page in source.pages(Read(http, START, END))][-1].doubt


class Reader:
    """Reads as a batch does: keeps the last cursor, and drops repeats and rows outside the window."""

    def __init__(self, http, by="created", start=START, end=END):
        self.http, self.by, self.start, self.end = http, by, start, end
        self.rows, self.cursors, self.cursor, self.total, self.finished = {}, [], None, None, False
        self.outside = 0

    async def read(self, source, pages=None):
        """Go on from the cursor, with a copy of the source as another worker would load it."""
        source = type(source).model_validate(source.model_dump(mode="json"))
        read = Read(self.http, self.start, self.end, self.by, self.cursor, {"x-batch-key": "tickets:2026-03-02"})
        async with aclosing(source.pages(read)) as stream:
            async for page in stream:
                assert not self.finished, "a page came after the last"
                self._keep(page)
                if pages and (pages := pages - 1) == 0:
                    return self.rows
        assert self.finished, "the pages stopped before one without a cursor"
        return self.rows

    def _keep(self, page):
        for row in page.items:
            if self.start <= when(row["createdAt" if self.by == "created" else "sourceUpdatedAt"]) < self.end:
                self.rows[str(row["ticketId"])] = row
            else:
                self.outside += 1
        self.cursor, self.finished = page.cursor, page.cursor is None
        self.total = self.total if page.total is None else page.total - self.outside
        if not self.finished:
            assert isinstance(page.cursor, str) and page.cursor not in self.cursors
            self.cursors.append(page.cursor)


class Contract:
    many = 450
    """Enough tickets for three pages or more."""

    @both_windows
    async def test_an_empty_window_ends_without_tickets(self, holding, http, by):
        reader = Reader(http, by)
        assert await reader.read(await holding(samples([START - 3600 * SECOND, END + 3600 * SECOND], by))) == {}
        assert reader.total in (None, 0)

    @both_windows
    async def test_many_pages_bring_every_ticket_with_its_text_and_times(self, holding, http, by):
        tickets, reader = spread(self.many, by), Reader(http, by)
        rows = await reader.read(await holding(tickets))
        assert set(rows) == ids(tickets)
        assert len(reader.cursors) >= 2
        assert reader.total in (None, self.many)
        for ticket in tickets:
            row = rows[str(ticket.id)]
            assert ticket.text in row["text"]
            assert (when(row["createdAt"]), when(row["sourceUpdatedAt"])) == (ticket.created, ticket.updated)

    @both_windows
    async def test_equal_times_across_page_edges_lose_nothing(self, holding, http, by):
        tickets = samples([START + 36_000 * SECOND] * self.many + [END], by)
        assert set(await Reader(http, by).read(await holding(tickets))) == ids(tickets[:-1])

    @both_windows
    async def test_a_window_holds_its_start_and_leaves_its_end_to_the_next(self, holding, http, by):
        source, reader = await holding(samples([START - SECOND, START, END - SECOND, END], by)), Reader(http, by)
        assert set(await reader.read(source)) == {"2", "3"}
        assert reader.total in (None, 2)
        assert set(await Reader(http, by, END, END + timedelta(days=1)).read(source)) == {"4"}

    @both_windows
    async def test_a_read_resumes_from_every_cursor(self, holding, http, by):
        tickets, reader = spread(self.many, by), Reader(http, by)
        source = await holding(tickets)
        while not reader.finished:
            await reader.read(source, pages=1)
        assert set(reader.rows) == ids(tickets)
        assert reader.total in (None, self.many)


class RemoteContract(Contract):
    @pytest.fixture
    def holding(self, desk):
        async def hold(tickets):
            return desk.holding(tickets)

        return hold

    @pytest.fixture
    async def begun(self, desk, http):
        """A source, and a reader that has stored its first page."""
        source, reader = desk.holding(spread(self.many)), Reader(http)
        await reader.read(source, pages=1)
        return source, reader

    async def test_a_rate_limit_names_the_wait_and_is_not_retried_here(self, desk, begun):
        source, reader = begun
        desk.fault, before = desk.rate_limit, len(desk.requests)
        with pytest.raises(RateLimited) as error:
            await reader.read(source)
        assert 0 < error.value.retry_after <= 600
        assert len(desk.requests) == before + 1
        desk.fault = None
        assert len(await reader.read(source)) == self.many

    async def test_a_refused_login_is_an_error_and_never_an_empty_day(self, desk, http):
        source = desk.holding(spread(5))
        desk.revoke()
        with pytest.raises(Auth, match="credentials") as error:
            await Reader(http).read(source)
        assert desk.first_secret not in str(error.value)

    async def test_a_read_goes_on_once_expired_credentials_are_replaced(self, desk, begun, monkeypatch):
        source, reader = begun
        desk.revoke()
        with pytest.raises(Auth):
            await reader.read(source)
        monkeypatch.setenv("DESK_SECRET", desk.secret)
        assert len(await reader.read(source)) == self.many

    @pytest.mark.parametrize(("body", "media"), [("<h1>Sign in</h1>", "text/html"), ('{"ok": 1}', "application/json")])
    async def test_a_200_without_the_list_is_a_failed_request(self, desk, begun, body, media):
        source, reader = begun
        desk.fault = lambda request: web.Response(text=body, content_type=media)
        with pytest.raises(Transient, match=f"200 with {media}"):
            await reader.read(source)
        desk.fault = None
        assert len(await reader.read(source)) == self.many

    async def test_an_edit_between_pages_hides_no_other_ticket(self, desk, http):
        tickets, reader = spread(self.many, "updated"), Reader(http, "updated")
        source = desk.holding(tickets)
        edited = int(next(iter(await reader.read(source, pages=1))))
        desk.holding([one._replace(updated=END + SECOND) if one.id == edited else one for one in tickets])
        assert set(await reader.read(source)) == ids(tickets)

    @pytest.mark.parametrize("gone", [1, 7, 90])
    async def test_deletions_between_pages_hide_no_other_ticket(self, desk, begun, gone):
        source, reader = begun
        deleted = list(reader.rows)[:gone]
        desk.holding([ticket for ticket in desk.tickets if str(ticket.id) not in deleted])
        assert len(await reader.read(source)) == self.many

    async def test_requests_name_the_batch_and_cursors_hold_no_secret(self, desk, begun):
        source, reader = begun
        await reader.read(source)
        assert {request.headers.get("x-batch-key") for request in desk.requests} == {"tickets:2026-03-02"}
        assert not any(secret in cursor for cursor in reader.cursors for secret in (desk.secret, *desk.grants))
