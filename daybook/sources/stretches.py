"""A window as stretches of time, each with its own cursor and total. They are stored together, as one cursor."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from math import ceil
from typing import Self

import orjson

from daybook.sources.base import Page, Read
from daybook.sources.timestamps import created, outside

_PREFIX = "stretches "
_FEWEST_PAGES = 2  # in a part, on average
_UNEVEN = 1.25  # times a reader's share of the window, above which a stretch is split further


@dataclass(eq=False)
class Stretch:
    start: float  # seconds since 1970
    end: float
    cursor: str | None = None
    total: int | None = None
    strays: int = 0
    """Rows that the source listed for it, and that lie elsewhere."""
    dropped: int = 0
    """Those of them that lie outside the window too."""
    restarted: bool = False
    size: float = 0
    """A guess at how many tickets it has."""

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        return datetime.fromtimestamp(self.start, UTC), datetime.fromtimestamp(self.end, UTC)

    def restart(self) -> None:
        self.cursor, self.strays, self.dropped, self.restarted = None, 0, 0, True


@dataclass
class Stretches:
    unread: list[Stretch] = field(default_factory=list)
    total: int | None = None
    """The source's count of the whole window, with each change that a stretch has shown since."""
    counted: int | None = 0
    """The sum of the finished stretches' totals; None if one had none."""
    size: float = 0
    """The sum of the guesses, for a source that does not count."""
    joined: bool = False
    """A stretch was in doubt, so the window is being read again as one."""

    @classmethod
    def whole(cls, read: Read, total: int | None) -> Self:
        return cls([Stretch(read.start.timestamp(), read.end.timestamp())], total)

    @classmethod
    def unpack(cls, cursor: str | None) -> Self | None:
        """None for a source's own cursor."""
        if not (cursor and cursor.startswith(_PREFIX)):
            return None
        stored = orjson.loads(cursor.removeprefix(_PREFIX))
        return cls(**stored | {"unread": [Stretch(**stretch) for stretch in stored["unread"]]})

    def page(self, rows: list[object], doubt: str | None = None) -> Page:
        """These rows as a page of the whole window."""
        if self.unread:
            return Page(rows, _PREFIX + orjson.dumps(self).decode(), self.total, doubt)
        # The larger count is the proof: a ticket may have come since the first, or may fall between two stretches.
        return Page(rows, None, max((n for n in (self.total, self.counted) if n is not None), default=None), doubt)

    def split(self, stretch: Stretch, first: Page, readers: int) -> bool:
        """Replace a stretch by its parts, if its first page shows that one reader would take long over it."""
        is_whole, size = not self.size, len(first.items) if first.cursor is None else _size(stretch, first)
        if size is None:  # its rows are in no order, and uncounted
            size = _FEWEST_PAGES * readers * max(len(first.items), 1) if is_whole else stretch.size
        self.size, stretch.size = self.size + size - stretch.size, size
        if first.cursor is None or first.doubt or self.joined:
            return False
        shares = size * readers / max(self.total or self.size, 1)
        count = min(readers, ceil(2 * shares), int(size / max(len(first.items), 1) / _FEWEST_PAGES))
        edges = _edges(stretch, count) if shares > _UNEVEN else []
        if len(edges) < 3:
            return False
        place = self.unread.index(stretch)
        self.unread[place : place + 1] = [Stretch(*span, size=size / (len(edges) - 1)) for span in pairwise(edges)]
        return True

    def advance(self, stretch: Stretch, page: Page, own: Read, window: Read) -> Page:
        """Take in a stretch's page. A row of another stretch is passed on, in case that one lacks it."""
        strays = [row for row in page.items if outside(row, own)]
        rows = [row for row in page.items if not outside(row, window)] if strays else page.items
        stretch.cursor = page.cursor
        stretch.strays += len(strays)
        stretch.dropped += len(page.items) - len(rows)
        if page.total is not None:
            if self.total is not None and stretch.total is not None:
                self.total += page.total - stretch.total
            stretch.total = page.total
        if page.cursor is None:
            self._finish(stretch)
        return self.page(rows, page.doubt)

    def _finish(self, stretch: Stretch) -> None:
        self.unread.remove(stretch)
        if self.total is not None:
            self.total = max(self.total - stretch.dropped, 0)
        if self.counted is not None:
            self.counted = None if stretch.total is None else self.counted + max(stretch.total - stretch.strays, 0)


def _size(stretch: Stretch, first: Page) -> float | None:
    """From the source's total, or else from how much of the stretch the first page spans."""
    times = [at.timestamp() for row in first.items if (at := created(row))]
    if 2 * sum(stretch.start <= at < stretch.end for at in times) < len(times):
        return None  # the source pays little heed to the bounds, so shorter ones would not help
    if first.total:
        return first.total
    if len(times) > 1 and times in (sorted(times), sorted(times, reverse=True)):
        rest = stretch.end - times[-1] if times[0] <= times[-1] else times[-1] - stretch.start
        return len(times) * (1 + max(rest, 0) / max(abs(times[-1] - times[0]), 1))
    return None


def _edges(stretch: Stretch, count: int) -> list[float]:
    """The inner ones are whole minutes, which every API can tell apart."""
    length = stretch.end - stretch.start
    inner = {(stretch.start + length * part / count) // 60 * 60 for part in range(1, count)}
    return [stretch.start, *sorted(edge for edge in inner if edge > stretch.start), stretch.end]
