"""What every output is: a section of a job file that can take a page of labels."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeVar

import orjson
from pydantic import Field

from daybook.fields import Section

if TYPE_CHECKING:  # commands that only read the ledger should not wait for the HTTP libraries
    from daybook.http import Http

T = TypeVar("T")
Label = dict[str, Any]
"""`ticket_id` and the output's columns of the view `results`, as JSON values."""

COLUMNS = (
    "created_at",
    "channel",
    "language",
    "category",
    "parent_category",
    "urgency",
    "fields",
    "topic_id",
    "confidence",
    "labeller",
    "labelled_at",
)


@dataclass(frozen=True)
class Page:
    """The present state of some tickets of one batch."""

    id: str
    """The same when the same contents are sent again. It holds no dot."""
    version: int
    """Higher on every later page."""
    job: str
    batch_key: str
    labels: Sequence[Label]
    removed: Mapping[str, bool]
    """The ids of tickets that no longer have a label in this batch, and whether each has moved to another."""


class Skipped(NamedTuple):
    """The ticket can never take a label, as when it is closed."""

    why: str


class Declined(NamedTuple):
    """The output refuses this one ticket, which stays owed."""

    why: str


Exceptions = Mapping[str, Skipped | Declined]
"""By ticket id. Every other ticket of the page is delivered."""


class Session:
    """What lasts for a run of pages. This one, as `daybook check` uses it, remembers nothing."""

    headers: Mapping[str, str] = {}
    gate = None

    def __init__(self, http: "Http") -> None:
        self.http = http
        self.written: set[str] = set()
        """All that `remember` was ever given for this output."""
        self.notes: dict[str, str] = {}
        """For what need be looked up only once."""
        self._stack, self._opened = AsyncExitStack(), dict[object, Any]()

    async def once(self, opener: Callable[["Session"], AbstractAsyncContextManager[T]]) -> T:
        """Open something, such as a connection, on first use, and keep it until the session ends."""
        if (name := opener.__name__) not in self._opened:
            self._opened[name] = await self._stack.enter_async_context(opener(self))
        opened: T = self._opened[name]
        return opened

    async def retried(self, request: Callable[[], Awaitable[T]]) -> T:
        """One of a page's many requests, with the job's retries. A page that began again might never get further."""
        return await request()

    async def remember(self, values: Collection[str]) -> None:
        """Note tags or the like before they are written, so as to know them later from other people's."""
        self.written.update(values)

    async def start_over(self) -> None:
        """Say that the output has lost what it was sent, as when its table is gone. All of it is owed again."""

    async def __aenter__(self) -> "Session":
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._stack.__aexit__(*error)


class Output(Section):
    destination_keys: ClassVar[Collection[str]] = ()
    """The settings that say where it writes. When one of them changes, it is a new output."""
    form_keys: ClassVar[Collection[str]] = ()
    """The settings that say how a label is written. When one of them changes, every label is owed again."""

    type: str
    name: str | None = Field(None, pattern=r"^[\w-]{1,50}$")
    """What the ledger calls it; by default its type. Two outputs of one type need names."""
    history: bool = True
    """Whether it gets backfills, and the batches from before it was added, without `daybook deliver`."""
    dry_run: bool = False
    """Write nothing. `daybook deliver --dry-run` shows what it would get."""
    page_size: int = Field(500, ge=1, le=50_000)
    """The most tickets on one page."""

    @abstractmethod
    async def deliver(self, page: Page, session: Session) -> Exceptions | None:
        """Return once the output holds what the page says. Any page may come twice.

        Raise the errors of `daybook.errors`, and leave retries to daybook.
        """

    @abstractmethod
    async def check(self, session: Session) -> str:
        """Try as much as can be tried without writing, and say what was found."""

    async def rename(self, old: str, new: str, session: Session) -> None:
        """The job has a new name, and so its batches have new keys. This may come twice."""

    def check_job(self, source: Any, classify: Any) -> None:
        """Raise ValueError if it does not go with these sections of its job."""

    def possible_tags(self, classify: Any) -> Collection[str]:
        """All that it may write. It waits while another job's output has written one of them to its destination."""
        return ()

    def columns(self) -> list[str]:
        """Those of the view `results` that it gets. A label is sent again when one of them changes."""
        return list(COLUMNS)

    def describe(self, label: Label) -> str:
        """What it would write, for a dry run."""
        return ", ".join(f"{name} {label[name]}" for name in ("category", "urgency", "fields") if label.get(name))

    def destination(self) -> str:
        return _hash(self.type, self.model_dump(mode="json", include=set(self.destination_keys))).hex()[:16]

    def form(self) -> int:
        return int.from_bytes(_hash(self.columns(), self.model_dump(mode="json", include=set(self.form_keys)))[:7])


class WholeLabels(Output):
    """An output that keeps all of a label."""

    include: list[Literal["topic", "reason", "text", "extra"]] = []
    """What to add that may hold a ticket's words: its topic's title, its reason, its redacted text, its extras."""

    def columns(self) -> list[str]:
        return [*COLUMNS, *sorted(set(self.include))]


def _hash(*settings: object) -> bytes:
    return sha256(orjson.dumps(settings, option=orjson.OPT_SORT_KEYS)).digest()
