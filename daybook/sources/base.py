"""What every source is: a section of a job file that can page through a window."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import orjson
from pydantic import Field

from daybook.fields import Section
from daybook.services.gate import Gate

if TYPE_CHECKING:  # commands that only read the ledger should not wait for the HTTP libraries
    from daybook.http import Http

# Settings that change neither which tickets a source has, nor how they are understood. Nor does one that ends in _env.
_NEUTRAL = {"auth", "oauth", "email", "client_id", "page_size", "max_pages", "concurrency", "timeout"}
_NEUTRAL |= {"extra", "ticket_url", "first_messages", "chat_chars"}
_DIALECT = {"method", "paging", "first_page", "params", "reply", "fields", "columns"}
_DIALECT |= {"time_format", "timezone", "date_order", "encoding"}


@dataclass(frozen=True)
class Read:
    """One pass over the tickets created, or last updated, in `start <= t < end` (UTC)."""

    http: "Http"
    start: datetime
    end: datetime
    by: Literal["created", "updated"] = "created"
    cursor: str | None = None
    """Where to go on: the cursor of the last page that was stored, perhaps by another worker."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """To send with each request: they name the batch, and mark a catch-up."""
    forced: bool = False
    """Someone has asked for what is there, although it may not be whole."""
    gate: Gate | None = None
    """What its requests pass through, where several may be under way."""


@dataclass(frozen=True)
class Page:
    items: list[Any]
    """Rows shaped `{ticketId, createdAt, text, channel?, sourceUpdatedAt?, extra?}`; times carry their zone.

    Pass a broken row on as it is: daybook sets it aside and counts it. It also drops repeats, and rows outside
    the window.
    """
    cursor: str | None
    """What leads to the next page; None on the last."""
    total: int | None = None
    """How many rows the whole read yields, if the source knows exactly."""
    doubt: str | None = None
    """A sign that the read is cut short or misread, and what to check. The batch then completes only if accepted."""


class Fingerprint(NamedTuple):
    """Hashes of a source's settings."""

    scope: str
    """Of those that say which tickets it has."""
    dialect: str
    """Of those that say how to read them."""


class Source(Section):
    in_time_order: ClassVar[bool] = True
    """Whether rows that have so far come in order of creation will go on so. It shortens a restart."""
    keeps_past: ClassVar[bool] = True
    """Whether an earlier window that cannot be read means an outage. Otherwise it may have been cleared away."""

    type: str
    max_pages: int = Field(100_000, ge=1)
    """A read that needs more pages fails, so that a source that never ends is noticed."""

    @abstractmethod
    def pages(self, read: Read) -> AsyncGenerator[Page, None]:
        """Yield pages up to and including the one whose cursor is None, in an order that edits cannot change.

        Raise the errors of `daybook.errors` and do not retry: daybook does, from the last stored cursor.
        """

    def scope_settings(self) -> dict[str, Any]:
        """What decides which tickets the source has. When it changes, a batch starts again and drops the others."""
        stated = self.model_dump(exclude_defaults=True)
        scope = {key: value for key, value in stated.items() if key not in _NEUTRAL | _DIALECT and key[-4:] != "_env"}
        names = stated.get("fields", stated.get("columns"))
        return scope | {"type": self.type, "id": names.get("id") if isinstance(names, dict) else None}

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(
            _hash(self.scope_settings()), _hash(self.model_dump(include=_DIALECT, exclude_defaults=True))
        )


class Concurrent(Source):
    splits: ClassVar[bool] = True
    """Whether a stretch of a window takes only its share of the window's requests."""

    concurrency: int = Field(1, ge=1, le=64)
    """How many requests one batch may have under way."""


def _hash(settings: dict[str, Any]) -> str:
    def plain(value: object) -> object:
        if isinstance(value, Path):
            return value.name  # workers keep the same files in different folders
        return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)

    return sha256(orjson.dumps(settings, plain, orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS)).hexdigest()[:16]
