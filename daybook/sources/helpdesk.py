"""What the vendors' sources share: records become rows, and stubs get the customer's first messages."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import Field

from daybook.common.paths import extras
from daybook.common.tickets import LeftOutRow
from daybook.fields import Url
from daybook.services.api import Api, NotFound
from daybook.services.gate import Gate
from daybook.sources.base import Concurrent, Page, Read, Source
from daybook.sources.cursors import pack, unpack
from daybook.sources.markup import paragraphs
from daybook.sources.reading import id_of
from daybook.sources.timestamps import outside

Record = dict[str, Any]
"""A ticket in the vendor's own shape."""

_LOOKUPS_PER_PAGE = 10  # at most this many are made again when a worker dies, or a stretch is split


class _Part(NamedTuple):
    rows: list[Any]
    lookups: list[tuple[Record, dict[str, Any]]]


class Linked(Source):
    extra: dict[str, str] = {}
    """Further fields to keep with each ticket: your name for one, and its dotted path in the source's record."""
    ticket_url: Url | None = None
    """A ticket's web address, with paths in braces: https://desk.example/tickets/{id}."""


class Helpdesk(Linked):
    @abstractmethod
    def connect(self, read: Read) -> Api: ...

    @abstractmethod
    def scan(self, api: Api, read: Read, cursor: str) -> AsyncGenerator[Page, None]:
        """Yield pages of records, from the start if `cursor` is empty. They may reach beyond the window."""

    @abstractmethod
    def row(self, record: Record) -> dict[str, Any]: ...

    def link(self) -> str | None:
        """The default for `ticket_url`."""
        return None

    def why_left_out(self, record: Record) -> str | None:
        """Why the ticket is no customer's request, if it is none. It is then counted as filtered."""
        return None

    def needs_lookup(self, record: Record) -> bool:
        return False

    async def look_up(self, api: Api, record: Record, row: dict[str, Any]) -> None:
        """Add to the row what takes a request of its own."""

    async def pages(self, read: Read) -> AsyncGenerator[Page, None]:
        api, link = self.connect(read), self.ticket_url or self.link()
        cursor, ids = unpack(read.cursor, "", [])
        done = set(ids)  # the tickets on the cursor's page that were yielded already
        async with aclosing(self.scan(api, read, cursor)) as scan:
            async for page in scan:
                *parts, last = self._parts(page.items, read, link, done)
                for part in (*parts, last):
                    rows, error = await self._look_up_all(api, part)
                    before = len(done)
                    done.update(found for row in rows if (found := id_of(row)))
                    if part is last and not error:
                        cursor, done = page.cursor, set()
                        yield Page(rows, cursor and pack(cursor, []), page.total, page.doubt)
                    elif len(done) > before:  # even before an error, so that each attempt gets further
                        yield Page(rows, pack(cursor, sorted(done)))
                    if error:
                        raise error

    def _parts(self, records: list[Any], read: Read, link: str | None, done: set[str]) -> list[_Part]:
        """A page's rows that are still wanted, in parts that each take few further requests."""
        parts, seen = [_Part([], [])], set(done)
        for record in records:
            if not isinstance(record, dict):
                parts[-1].rows.append(record)
                continue
            row = self.row(record)
            if outside(row, read) or (found := id_of(row)) in seen:
                continue
            if len(parts[-1].lookups) == _LOOKUPS_PER_PAGE:
                parts.append(_Part([], []))
            row["extra"] = row.get("extra", {}) | extras(record, self.extra, link)
            if why := self.why_left_out(record):
                row = LeftOutRow(row, why=why)
            if found and isinstance(row["ticketId"], str | int):
                seen.add(found)
                if not why and self.needs_lookup(record):
                    parts[-1].lookups.append((record, row))
            parts[-1].rows.append(row)
        return parts

    async def _look_up_all(self, api: Api, part: _Part) -> tuple[list[Any], BaseException | None]:
        """The rows that are whole, and the error that kept any others from it."""
        outcomes = await asyncio.gather(*(self.look_up(api, *one) for one in part.lookups), return_exceptions=True)
        errors = {id(row): error for (_, row), error in zip(part.lookups, outcomes, strict=True) if error}
        return [row for row in part.rows if id(row) not in errors], next(iter(errors.values()), None)


class Message(NamedTuple):
    text: str
    author: object = None
    """The customer's name, if the vendor gives it."""


class ChatHelpdesk(Helpdesk, Concurrent):
    chat_chars: int = Field(2000, ge=1, le=100_000)
    """Where a chat's body is a stub, the customer's messages are fetched until they have this many characters."""
    first_messages: int | None = Field(None, ge=0, le=50)
    """The most messages to take from such a chat; 0 takes none, and saves a request for each."""

    @abstractmethod
    def is_stub(self, record: Record) -> bool: ...

    @abstractmethod
    def opening(self, record: Record) -> str:
        """What the customer wrote in the stub itself."""

    @abstractmethod
    def messages(self, api: Api, record: Record) -> AsyncGenerator[Message, None]:
        """The customer's messages, oldest first."""

    def pages(self, read: Read) -> AsyncGenerator[Page, None]:
        return super().pages(replace(read, gate=read.gate or Gate(self.concurrency, resumes=bool(read.cursor))))

    def needs_lookup(self, record: Record) -> bool:
        return self.first_messages != 0 and self.is_stub(record)

    async def look_up(self, api: Api, record: Record, row: dict[str, Any]) -> None:
        with suppress(NotFound):  # deleted since it was listed
            if messages := await self._first_messages(api, record):
                row["text"] = paragraphs(self.opening(record), *(message.text for message in messages))
                row["requesterName"] = requester_names(*row["requesterName"], *(message.author for message in messages))

    async def _first_messages(self, api: Api, record: Record) -> list[Message]:
        """Whole messages, since a cut through a private value would hide it from redaction."""
        taken: list[Message] = []
        length = 0
        async with aclosing(self.messages(api, record)) as messages:
            async for message in messages:
                if message.text:
                    taken.append(message)
                    length += len(message.text)
                if length >= self.chat_chars or len(taken) == self.first_messages:
                    break
        return taken


def requester_names(*found: object) -> list[str]:
    """A row's `requesterName`: each name that was found, once."""
    return list(dict.fromkeys(name for name in found if isinstance(name, str) and name))
