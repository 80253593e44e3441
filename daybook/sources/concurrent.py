"""Reading several stretches of a window at once. To its caller that is one run of pages with one cursor."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from daybook.errors import CursorExpired, DaybookError
from daybook.services.gate import Gate
from daybook.sources import reading
from daybook.sources.base import Concurrent, Page, Read, Source
from daybook.sources.stretches import Stretch, Stretches


async def pages(
    source: Source, read: Read, pages_before: int = 0, *, with_doubts: bool = False, split: bool = True
) -> AsyncGenerator[Page, None]:
    """As `reading.pages`, for a read by creation time. Only a window of several pages is split."""
    readers = source.concurrency if isinstance(source, Concurrent) and source.splits else 1
    gate = Gate(readers, resumes=bool(read.cursor))
    if readers > 1:
        read = replace(read, gate=gate)
    if not (stretches := Stretches.unpack(read.cursor)):
        async with aclosing(reading.pages(source, read, pages_before, with_doubts=with_doubts)) as whole:
            first = await anext(whole)
            stretches = Stretches.whole(read, first.total)
            if read.cursor or readers == 1 or not (split and stretches.split(stretches.unread[0], first, readers)):
                yield first
                async for page in whole:
                    yield page
                return
        yield stretches.page([])
    async with aclosing(_Readers(source, read, stretches, gate, pages_before, with_doubts)) as running:
        while arrived := await running.next_page():
            yield arrived


class _Reader(NamedTuple):
    stretch: Stretch
    read: Read
    pages: AsyncGenerator[Page, None]


class _Readers:
    def __init__(
        self, source: Source, read: Read, stretches: Stretches, gate: Gate, pages_before: int, with_doubts: bool
    ) -> None:
        self._source, self._read, self._stretches, self._gate = source, read, stretches, gate
        self._pages_before, self._with_doubts = pages_before, with_doubts
        self._waiting: dict[asyncio.Future[Page], _Reader] = {}
        self._error: DaybookError | None = None

    async def next_page(self) -> Page | None:
        """After an error no more is asked for, and it is raised once the pages under way have been handed on."""
        while self._stretches.unread:
            self._start_readers()
            if self._error and not self._waiting:
                raise self._error
            done, _ = await asyncio.wait(self._waiting, return_when=asyncio.FIRST_COMPLETED)
            request = next(request for request in self._waiting if request in done)
            reader = self._waiting.pop(request)
            try:
                return await self._take(reader, request.result())
            except DaybookError as error:
                if isinstance(error, CursorExpired) and not reader.stretch.restarted:
                    reader.stretch.restart()
                else:
                    self._error = self._error or error
        return None

    async def aclose(self) -> None:
        for request in self._waiting:
            request.cancel()
        await asyncio.gather(*self._waiting, return_exceptions=True)
        for reader in self._waiting.values():
            await reader.pages.aclose()
        self._waiting.clear()

    def _start_readers(self) -> None:
        taken = {reader.stretch for reader in self._waiting.values()}
        for stretch in self._stretches.unread:
            if self._error or len(self._waiting) >= self._gate.allowed:
                return
            if stretch not in taken:
                start, end = stretch.bounds
                read = replace(self._read, start=start, end=end, cursor=stretch.cursor)
                with_doubts = self._with_doubts or not self._stretches.joined
                stream = reading.pages(self._source, read, self._pages_before, with_doubts=with_doubts)
                self._ask(_Reader(stretch, read, stream))

    def _ask(self, reader: _Reader) -> None:
        self._waiting[asyncio.ensure_future(anext(reader.pages))] = reader

    async def _take(self, reader: _Reader, page: Page) -> Page:
        stretches, stretch = self._stretches, reader.stretch
        if page.doubt and not stretches.joined:
            # What holds of a stretch may not hold of the window, as when the source rounds its bounds to days.
            await reader.pages.aclose()
            await self.aclose()
            self._stretches = replace(Stretches.whole(self._read, None), joined=True)
            return self._stretches.page([])
        is_split = stretch.cursor is None and stretches.split(stretch, page, self._gate.most)
        if is_split or page.cursor is None or self._error:
            await reader.pages.aclose()
        else:
            self._ask(reader)
        return stretches.page([]) if is_split else stretches.advance(stretch, page, reader.read, self._read)
