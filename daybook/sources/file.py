"""Tickets from CSV, Excel, JSON and JSON Lines files."""

import asyncio
import codecs
import hashlib
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from daybook.errors import CursorExpired
from daybook.fields import JobPath, Url, Zone
from daybook.readers.files.columns import ID_PREFIX, ColumnMap, Columns
from daybook.readers.files.months import is_language
from daybook.readers.files.names import Row
from daybook.readers.files.rows import explained, scan
from daybook.readers.files.times import Clock, DateOrder
from daybook.sources.base import Page, Read, Source
from daybook.sources.exports.listing import File, digest, find_files, settled_files

if TYPE_CHECKING:  # commands that only load a job file should not wait for numpy
    from daybook.sources.exports.survey import Survey

PAGE_ROWS = 2000
PAGE_CHARS = 2 << 20
SCAN_ROWS = 25_000  # a page at least this often, so that progress shows
QUIET = 1.0  # seconds without a change, before a file is read

Item = dict[str, Any]


class FileSource(Source):
    in_time_order: ClassVar[bool] = False  # a file that has changed may have new rows anywhere
    keeps_past: ClassVar[bool] = False

    type: Literal["file"] = "file"
    path: JobPath
    """A .csv, .xlsx, .json or .jsonl file, or a glob such as exports/*.csv."""
    columns: Columns = Columns()
    """Which column holds what."""
    timezone: Zone | None = None
    """The zone of times that are written without one."""
    date_order: DateOrder | None = None
    """How to read a date such as 01/02/2026."""
    encoding: str = "utf-8-sig"
    """The encoding of text files, such as gb18030, cp1252 or utf-16."""
    sheet: str | None = None
    """The Excel sheet to read; by default the one that has the columns."""
    items: str | None = None
    """The key, or dotted path, of the list of rows in a JSON file that is one object."""
    language: str | None = None
    """The language of month names, such as de or pt-BR; by default some thirty are tried."""
    id_prefix: Annotated[str, Field(min_length=1)] | None = None
    """`file`, `folder` or a column such as `brand`, where each numbers its tickets by itself. It precedes the id."""
    ticket_url: Url | None = None
    """A ticket's web address, with `id` or columns in braces: https://desk.example/tickets/{id}."""

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            "".encode(codecs.lookup(encoding).name)
        except LookupError:
            raise ValueError("name an encoding, such as utf-8-sig, gb18030, cp1252 or utf-16") from None
        return encoding

    @field_validator("language")
    @classmethod
    def _has_months(cls, language: str | None) -> str | None:
        if language and not is_language(language):
            raise ValueError("name a language by its code, such as de, pt-BR or zh")
        return language

    def column_map(self) -> ColumnMap:
        column = None if self.id_prefix in ("file", "folder") else self.id_prefix
        return ColumnMap(self.columns, self.ticket_url, column)

    def clock(self) -> Clock:
        return Clock(self.timezone, self.date_order, self.language)

    def rows(self, path: Path) -> Iterator[Row]:
        return scan(path, self.column_map().wanted, encoding=self.encoding, sheet=self.sheet, items=self.items)

    def prefix(self, file: File, values: Sequence[Any]) -> str:
        match self.id_prefix:
            case None:
                return ""
            case "file":
                scope = file.name
            case "folder":
                scope = file.name.rpartition("/")[0]
            case _:
                scope = "" if values[ID_PREFIX] is None else str(values[ID_PREFIX]).strip()
        return scope and f"{scope[-100:]}/"

    def options(self) -> str:
        return self.model_dump_json(exclude={"path", "max_pages"})

    def surveys(self, files: list[File]) -> tuple["Survey", ...]:
        from daybook.sources.exports.survey import survey

        return tuple(survey(file, self) for file in files)

    async def pages(self, read: Read) -> AsyncGenerator[Page, None]:
        """A cursor is a hash of the files and of how they are read, and the number of a page."""
        if read.cursor or read.forced:
            files = await asyncio.to_thread(find_files, self.path)
        else:
            files = await settled_files(self.path, QUIET)
        fingerprint = await asyncio.to_thread(self._fingerprint, files, read)
        stored_fingerprint, _, page = (read.cursor or f"{fingerprint}:0").partition(":")
        if stored_fingerprint != fingerprint or not page.isdecimal():
            raise CursorExpired(f"{self.path} has changed since the last page was read")
        number, key = int(page), (fingerprint, *files)
        reader = _paused.pop(key, None) or _Reader(partial(self._pages, files, read))
        last = False
        try:
            while not last:
                items, last = await asyncio.to_thread(reader.page, number)
                number += 1
                yield Page(items, None if last else f"{fingerprint}:{number}")
        except (GeneratorExit, asyncio.CancelledError):
            if not last:
                _pause(key, reader)
            raise

    def _fingerprint(self, files: list[File], read: Read) -> str:
        with explained(self.path, self.encoding):
            contents = [(file.name, digest(file)) for file in files]
        window = read.start.timestamp(), read.end.timestamp(), read.by, read.forced
        paging = PAGE_ROWS, PAGE_CHARS, SCAN_ROWS
        return hashlib.sha256(repr((contents, self.options(), window, paging)).encode()).hexdigest()[:24]

    def _pages(self, files: list[File], read: Read) -> Iterator[tuple[list[Item], bool]]:
        from daybook.sources.exports.window import window_items

        items: list[Item] = []
        chars = scanned = 0
        for item in window_items(self.surveys(files), self, read):
            scanned += 1
            if item:
                items.append(item)
                chars += len(str(item["text"])) + (len(str(item["extra"])) if "extra" in item else 0)
            if len(items) == PAGE_ROWS or chars >= PAGE_CHARS or scanned == SCAN_ROWS:
                yield items, False
                items, chars, scanned = [], 0, 0
        yield items, True


class _Reader:
    """One pass over the files. It remembers its last pages, which the caller may have fetched and not stored."""

    def __init__(self, begin: Callable[[], Iterator[tuple[list[Item], bool]]]) -> None:
        self._begin = begin
        self._lock = Lock()  # the thread of a cancelled caller may still be reading
        self._rewind()

    def _rewind(self) -> None:
        self._pages, self._count = self._begin(), 0
        self._recent = deque[tuple[list[Item], bool]](maxlen=8)

    def page(self, number: int) -> tuple[list[Item], bool]:
        with self._lock:
            if number < self._count - len(self._recent):
                self._rewind()
            try:
                for page in islice(self._pages, max(0, number + 1 - self._count)):
                    self._recent.append(page)
                    self._count += 1
            except Exception:
                self._rewind()  # so that the next caller meets the error too
                raise
            if number >= self._count:
                raise CursorExpired("the cursor leads past the end of the files")
            return self._recent[number - self._count]


# A batch reads in chunks, and a workbook or a JSON list cannot be read from the middle. So an unfinished reader waits
# here for the next chunk; without it, the pages before the cursor would be read again and dropped.
_paused: dict[object, _Reader] = {}


def _pause(key: object, reader: _Reader) -> None:
    _paused[key] = reader
    if len(_paused) > 8:
        del _paused[next(iter(_paused))]
    asyncio.get_running_loop().call_later(600, _paused.pop, key, None)  # it holds a file open
