"""Any JSON API. By default `GET url?start=&end=&limit=&cursor=` answers `{items, nextCursor, total}`."""

import math
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, JsonValue, model_validator

from daybook.common.paths import ABSENT, dig, extras
from daybook.errors import BadRequest, ConfigError, Contract
from daybook.fields import Url, Zone
from daybook.services.api import Api
from daybook.services.auth import OAuth, Token
from daybook.sources.base import Concurrent, Page, Read
from daybook.sources.cursors import pack, unpack
from daybook.sources.doubts import Strays, has_other_text, missing_field
from daybook.sources.helpdesk import Linked, requester_names
from daybook.sources.markup import html_text, paragraphs
from daybook.sources.paging import Listing, split_url
from daybook.sources.protocol import Envelope, Fields, Params
from daybook.sources.reading import Repeats
from daybook.sources.timestamps import iso, moment, outside

_SECOND, _MINUTE, _HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)
_RESOLUTIONS = {"%S": _SECOND, "%T": _SECOND, "%M": _MINUTE, "%H": _HOUR}


class HttpSource(Linked, Concurrent):
    type: Literal["http"] = "http"
    url: Url
    """The address that lists tickets."""
    method: Literal["GET", "POST"] = "GET"
    """With POST, the parameters go in a JSON body."""
    auth: Token | None = None
    """How to sign in with a fixed secret."""
    oauth: OAuth | None = None
    """How to sign in with OAuth client credentials."""
    headers: dict[str, str] = {}
    """Headers to send with each request. They are stored with the batch, so secrets go in `auth`."""
    query: dict[str, JsonValue] = {}
    """Parameters to send with each request, such as a filter or the sort order."""
    paging: Literal["cursor", "link", "page", "offset"] = "cursor"
    """How the API leads from one page to the next."""
    page_size: int = Field(100, ge=1)
    """Tickets to ask for in one request."""
    first_page: Literal[0, 1] | None = None
    """The number of the first page, with `paging: page`."""
    time_format: str = Field("iso", pattern=r"^(iso|seconds|milliseconds|.*%.*)$")
    """How the API takes times: iso, seconds or milliseconds since 1970, or a pattern such as `%Y-%m-%d %H:%M:%S`."""
    timezone: Zone | None = None
    """The zone of the API's times that carry no offset."""
    params: Params = Params()
    """The names of the request's parameters."""
    reply: Envelope = Envelope()
    """Where the reply holds the list, the way on and the total."""
    fields: Fields = Fields()
    """Where a ticket holds its fields."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.auth and self.oauth:
            raise ValueError("set either auth or oauth")
        if "authorization" in map(str.lower, self.headers):
            raise ValueError("headers are stored with each batch: name the secret in auth.token_env instead")
        if self.paging == "page" and self.first_page is None:
            raise ValueError("set first_page to 0 or 1: a wrong guess would lose a page")
        if self.paging == "offset" and self.page_size < 2:
            raise ValueError("set page_size to 2 or more: pages by offset overlap by one ticket")
        if "%" in self.time_format and not self.timezone:
            raise ValueError("set timezone to the zone in which the API reads time_format")
        if self.concurrency > 1 and not (self.params.start and self.params.end and self._resolution() <= _MINUTE):
            raise ValueError("take concurrency out: it needs an API that takes a start and an end to the minute")
        return self

    async def pages(self, read: Read) -> AsyncGenerator[Page, None]:
        dialect = (self.params.start, self.params.end, self.time_format, self.fields.created)
        exact = dialect == ("start", "end", "iso", "createdAt")
        already_shaped = self.fields == Fields() and not (self.extra or self.ticket_url or self.timezone)
        cursor, dropped = (read.cursor, 0) if exact else unpack(read.cursor, "", 0)
        strays = Strays(read, self.params, margin=2 * self._resolution() + _MINUTE)
        repeats, is_first = Repeats(), not cursor
        async with aclosing(self._records(read, cursor, exact)) as pages:
            async for page in pages:
                rows = list(map(_as_sent, page.items)) if exact and already_shaped else list(map(self._row, page.items))
                strays.add(rows)
                doubt = page.doubt or (None if page.cursor else strays.doubt() or await self._shift(strays, exact))
                if is_first and not page.cursor:  # on more pages, the rejected rows are enough to tell
                    doubt = doubt or missing_field(page.items, self.fields)
                is_first = False
                if exact:
                    yield Page(rows, page.cursor, page.total, doubt)
                    continue
                repeats.add(rows)
                inside = [row for row in rows if not outside(row, read)]
                dropped += len(rows) - len(inside)
                if page.cursor:
                    yield Page(inside, pack(page.cursor, dropped))
                else:  # only now is it known how much of the API's total lies outside the window
                    yield Page(inside, None, page.total and max(page.total - dropped, 0), doubt)

    async def _shift(self, strays: Strays, exact: bool) -> str | None:
        if not (neighbour := strays.neighbour()):
            return None
        repeats = Repeats()
        with suppress(BadRequest, Contract):  # it may refuse a window that has not closed
            async with aclosing(self._records(neighbour, None, exact)) as pages:
                async for page in pages:
                    rows = list(map(self._row, page.items))
                    if doubt := strays.shift(rows):
                        return doubt
                    repeats.add(rows)
        return None

    def _resolution(self) -> timedelta:
        if "%" not in self.time_format:
            return _SECOND
        return next((span for code, span in _RESOLUTIONS.items() if code in self.time_format), timedelta(days=1))

    def _records(self, read: Read, cursor: str | None, exact: bool) -> AsyncGenerator[Page, None]:
        names = (self.params.start, self.params.end)
        if read.by == "updated":
            names = (self.params.updated_start, self.params.updated_end)
            if self.params.start != "start" and names[0] == "updatedStart":
                raise ConfigError("to read by update time, set the source's params.updated_start and updated_end")
        # Only daybook's own protocol promises start <= t < end. Any other is asked for a little more.
        shape = (self.paging, self.reply.items, self.fields.id)
        is_own = exact and shape == ("cursor", "items", "ticketId")
        bounds = (iso(read.start), iso(read.end)) if is_own else self._widened_bounds(read.start - _SECOND, read.end)
        asked = zip((*names, self.params.limit), (*bounds, self.page_size), strict=True)
        origin, path = split_url(self.url)
        api = Api(read, origin, self.auth or self.oauth)
        api.headers = self.headers
        listing = Listing(
            api=api,
            path=path,
            post=self.method == "POST",
            links=self.paging == "link",
            query=self.query | {name: value for name, value in asked if name},
            params=self.params,
            envelope=self.reply,
            page_size=self.page_size,
            first_page=self.first_page or 0,
            version=lambda record: (dig(record, self.fields.id), dig(record, self.fields.updated)),
        )
        if self.paging in ("cursor", "link"):
            return listing.by_marker(cursor)
        return listing.by_position(cursor, self.paging)

    def _widened_bounds(self, start: datetime, end: datetime) -> tuple[str | int, str | int]:
        """Bounds in the API's format that hold the window, whether it takes them as inclusive or as exclusive."""
        if "%" not in self.time_format:
            first, last = math.floor(start.timestamp()), math.ceil(end.timestamp())
            if self.time_format == "iso":
                return iso(datetime.fromtimestamp(first, UTC)), iso(datetime.fromtimestamp(last, UTC))
            scale = 1000 if self.time_format == "milliseconds" else 1
            return first * scale, last * scale
        zone, resolution = ZoneInfo(self.timezone or "UTC"), self._resolution()
        # Sums in a zone go by the wall clock, so the later of these two covers an hour that happens twice.
        end = max(end.astimezone(zone), (end - _HOUR).astimezone(zone) + _HOUR) + resolution
        return (start.astimezone(zone) - resolution + _SECOND).strftime(self.time_format), end.strftime(
            self.time_format
        )

    def _row(self, record: Any) -> Any:
        if not isinstance(record, dict):
            return record
        fields = self.fields
        zone = ZoneInfo(self.timezone) if self.timezone else None
        pattern = self.time_format if "%" in self.time_format else None
        return {
            "ticketId": dig(record, fields.id),
            "createdAt": moment(dig(record, fields.created), zone, pattern),
            "sourceUpdatedAt": moment(dig(record, fields.updated), zone, pattern),
            "channel": dig(record, fields.channel),
            "text": self._text(record),
            "requesterName": self._requester(record),
            "extra": extras(record, self.extra, self.ticket_url),
        }

    def _requester(self, record: dict[str, Any]) -> list[str]:
        paths = [self.fields.requester] if isinstance(self.fields.requester, str) else self.fields.requester
        found = [dig(record, path) for path in paths]
        return requester_names(*(name for value in found for name in (value if isinstance(value, list) else [value])))

    def _text(self, record: dict[str, Any]) -> object:
        """Anything but a string gets the row rejected, so that a misspelt path is not taken for a day without text."""
        paths = [self.fields.text] if isinstance(self.fields.text, str) else self.fields.text
        found = [value for path in paths if (value := dig(record, path, ABSENT)) is not ABSENT]
        texts = [text for value in found for text in (value if isinstance(value, list) else [value])]
        if not found or not all(isinstance(text, str | None) for text in texts):
            return texts
        return paragraphs(*(map(html_text, texts) if self.fields.html else texts))


def _as_sent(row: Any) -> Any:
    """A row of daybook's own protocol, which needs next to no work."""
    if not isinstance(row, dict):
        return row
    if "text" not in row and has_other_text(row):  # to be rejected, and not taken for an empty ticket
        row = row | {"text": []}
    for key in ("createdAt", "sourceUpdatedAt"):
        value = row.get(key)
        if value and (not isinstance(value, str) or value.isdecimal()):  # epoch time
            row = row | {key: moment(value) or value}
    return row
