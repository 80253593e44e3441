"""What the helpdesks share: a label becomes tags and a field's value, and a ticket is read before it is written."""

import asyncio
import re
import time
from abc import abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, Self, get_args

import httpx
from pydantic import Field, model_validator

from daybook.common.label_fields import as_cell
from daybook.common.tickets import FieldValue, Urgency
from daybook.errors import Auth, BadRequest
from daybook.fields import Url
from daybook.http import parse
from daybook.outputs.base import Declined, Exceptions, Label, Output, Page, Session, Skipped
from daybook.services.api import Api, Reply

GONE = Skipped("deleted, archived or hidden from this account")
CLOSED = Skipped("closed")
_COLUMNS = ("category", "parent_category", "urgency")  # any other part of a label is one of the job's fields
_HELPDESKS = ("freshdesk", "github", "intercom", "jira", "zendesk")
# By address: when the next request may go, on the monotonic clock. All of a worker's jobs share it.
_next_request: dict[str, float] = {}


class TagsAndValues(NamedTuple):
    """What a ticket has, or is to have."""

    tags: frozenset[str] = frozenset()
    values: Mapping[str, Any] = {}
    """Of custom fields, by the helpdesk's name or id for each."""


class Edit(NamedTuple):
    add: list[str]
    remove: list[str]
    values: dict[str, str | bool | None]

    def __bool__(self) -> bool:
        return bool(self.add or self.remove or self.values)


def edit(found: TagsAndValues, wanted: TagsAndValues, own: Collection[str]) -> Edit:
    """Only what daybook has once written is taken away."""
    tags = {tag.lower(): tag for tag in found.tags}
    remove = sorted(tag for folded, tag in tags.items() if folded in own and folded not in wanted.tags)
    values = {}
    for field, value in wanted.values.items():
        present = found.values.get(field)
        if value is not None and value != present:
            values[field] = value
        elif value is None and present and _entry(field, present) in own:
            values[field] = False if present is True else None  # a checkbox cannot be empty
    return Edit(sorted(wanted.tags - tags.keys()), remove, values)


def _entry(field: str, value: object) -> str:
    """How a field's value is remembered. By itself, it could be taken for an agent's tag of that name."""
    return f"{field} = {value}"


def _entries(wanted: TagsAndValues) -> list[str]:
    return [
        *sorted(wanted.tags),
        *(_entry(field, value) for field, value in wanted.values.items() if value is not None),
    ]


def _part(label: Label, name: str) -> FieldValue | None:
    value: FieldValue | None = label.get(name) if name in _COLUMNS else (label.get("fields") or {}).get(name)
    return value


class Helpdesk(Output):
    destination_keys = ("base_url", "repository")
    form_keys = ("tags", "tag_prefix", "fields")
    longest_tag: ClassVar[int] = 80

    base_url: Url
    """The account's address."""
    history: bool = False
    page_size: int = Field(10, ge=1, le=100)
    requests_per_minute: float = Field(gt=0, le=60_000)
    """The pace of requests. The default leaves room under the vendor's lowest limit."""

    @abstractmethod
    def connect(self, session: Session) -> Api: ...

    @model_validator(mode="after")
    def _writes_something(self) -> Self:
        if not self.parts():
            raise ValueError("this output would write nothing. Name a part of the label, such as category")
        if len(set(self.custom_fields.values())) < len(self.custom_fields):
            raise ValueError("two parts of the label go to the same custom field. Give each its own")
        return self

    @property
    def custom_fields(self) -> dict[str, str]:
        """The setting `fields`, of the helpdesks that have it."""
        return {part: str(field) for part, field in getattr(self, "fields", {}).items()}

    def parts(self) -> list[str]:
        """The parts of a label that it writes."""
        return list(self.custom_fields)

    def check_job(self, source: Any, classify: Any) -> None:
        known = [*_COLUMNS, *classify.fields]
        if unknown := [name for name in self.parts() if name not in known]:
            raise ValueError(f"an output's tags and fields take {', '.join(known)}; not {unknown[0]}")
        if source.type in _HELPDESKS and not self._is_account_of(source):
            raise ValueError(
                f"the {self.type} output does not write where the source reads, so it would label other tickets that "
                "have the same ids. Give it the source's type, base_url and repository"
            )

    def _is_account_of(self, source: Any) -> bool:
        """A host in another domain is taken for a gateway, as Jira's scoped tokens need one."""
        ours, theirs = (httpx.URL(each.base_url).host.partition(".") for each in (self, source))
        repositories = {getattr(each, "repository", "").lower() for each in (self, source)}
        return source.type == self.type and len(repositories) == 1 and (ours == theirs or ours[2] != theirs[2])

    def destination(self) -> str:
        """The same however the address is spelt."""
        plain = {key: value.lower().rstrip("/") for key, value in self if key in self.destination_keys}
        return Output.destination(self.model_copy(update=plain))

    def columns(self) -> list[str]:
        return sorted({name if name in _COLUMNS else "fields" for name in self.parts()})

    def wanted(self, label: Label) -> TagsAndValues:
        values = {field: _part(label, name) for name, field in self.custom_fields.items()}
        return TagsAndValues(
            values={f: as_cell(value) if isinstance(value, list) else value for f, value in values.items()}
        )

    def describe(self, label: Label) -> str:
        return ", ".join(_entries(self.wanted(label))) or "nothing"

    async def deliver(self, page: Page, session: Session) -> Exceptions:
        """A ticket that has moved to another batch gets its label from there."""
        wanted = {ticket: self.wanted({}) for ticket, moved in page.removed.items() if not moved}
        wanted |= {label["ticket_id"]: self.wanted(label) for label in page.labels}
        await session.remember({entry for each in wanted.values() for entry in _entries(each)})
        # Any other id would become part of a path, or of a list of ids.
        usable = {ticket: each for ticket, each in wanted.items() if re.fullmatch(r"[0-9]{1,19}", ticket)}
        foreign = dict.fromkeys(wanted.keys() - usable.keys(), Declined("its id is not one of this helpdesk's"))
        return foreign | dict(await self.write_all(session, usable) if usable else {})

    async def write_all(self, session: Session, wanted: Mapping[str, TagsAndValues]) -> Exceptions:
        outcomes = {ticket: await self.write(session, ticket, each) for ticket, each in wanted.items()}
        exceptions = {ticket: outcome for ticket, outcome in outcomes.items() if outcome}
        if GONE in exceptions.values():
            await self.check(session)  # a wrong address or login hides every ticket too
        return exceptions

    async def write(self, session: Session, ticket: str, wanted: TagsAndValues) -> Skipped | Declined | None:
        """For helpdesks without a bulk call."""
        raise NotImplementedError

    async def send(
        self, session: Session, method: str, path: str, params: Mapping[str, Any] | None = None, json: Any = None
    ) -> httpx.Response:
        """At the output's pace. Transient faults are retried, and any other status is the caller's to judge."""
        api = self.connect(session)

        async def request() -> httpx.Response:
            now = time.monotonic()
            turn = max(_next_request.get(self.base_url, now), now)
            _next_request[self.base_url] = turn + self.cost(method) * 60 / self.requests_per_minute
            await asyncio.sleep(turn - now)
            response = await api.send(method, path, params, json=json)
            with suppress(Auth, BadRequest):
                api.check(response)
            return response

        return await session.retried(request)

    def cost(self, method: str) -> float:
        """How many requests one counts as."""
        return 1

    def reply(self, session: Session, response: httpx.Response) -> Reply:
        api = self.connect(session)
        api.check(response)
        return Reply(api.service, response, parse(api.service, response) if response.content else None)

    async def get(self, session: Session, path: str, params: Mapping[str, Any] | None = None) -> Reply:
        return self.reply(session, await self.send(session, "GET", path, params))

    async def read_ticket(
        self, session: Session, path: str, params: Mapping[str, Any] | None = None
    ) -> Reply | Skipped | Declined:
        return self._judge(session, await self.send(session, "GET", path, params))

    def outcome(self, session: Session, response: httpx.Response, *, closed: bool = False) -> Skipped | Declined | None:
        """Of a write: None if it was made."""
        judged = self._judge(session, response, closed=closed)
        return None if isinstance(judged, Reply) else judged

    def _judge(self, session: Session, response: httpx.Response, *, closed: bool = False) -> Reply | Skipped | Declined:
        """What a response about one ticket means for it. A fault that concerns all tickets is raised."""
        if response.status_code in (404, 410):
            return GONE
        if response.status_code in (400, 405, 409, 422):
            if closed:
                return CLOSED
            return Declined(f"{self.connect(session).service} answered {response.status_code}. {self.advice()}")
        return self.reply(session, response)

    def advice(self) -> str:
        return "Check that the ticket can be edited, and that each custom field takes every value"


class Tagging(Helpdesk):
    tags: list[str] = ["category"]
    """What becomes a tag: `category`, `parent_category`, `urgency`, or the name of one of the job's fields."""
    tag_prefix: str = Field("daybook_", pattern=r"^[a-z0-9][a-z0-9_:/-]{0,19}$")
    """Begins each tag. Give jobs that share a helpdesk different ones."""

    def check_job(self, source: Any, classify: Any) -> None:
        super().check_job(source, classify)
        selects = str(source.model_dump(include={"scope", "labels"})).lower()
        if self.tags and source.type == self.type and re.search(rf"\b{re.escape(self.tag_prefix)}", selects):
            raise ValueError(
                f"the source selects tickets by tags that begin with {self.tag_prefix}, which its output writes, so a "
                "window would change with each delivery. Take them out of the source, or choose another tag_prefix"
            )
        meanings: dict[str, str] = {}
        for tag, meaning in self._meanings(classify):  # a tag drops signs and is cut to length
            if meanings.setdefault(tag, meaning) != meaning:
                raise ValueError(f"{meanings[tag]} and {meaning} would both be the tag {tag}. Rename one")

    def possible_tags(self, classify: Any) -> Collection[str]:
        return {tag for tag, _ in self._meanings(classify)}

    def _meanings(self, classify: Any) -> list[tuple[str, str]]:
        """Each value that becomes a tag: that tag, and the value in words."""
        values = {"category": classify.categories, "parent_category": classify.parents, "urgency": get_args(Urgency)}
        values |= {name: [True] if field.yes_no else field.values for name, field in classify.fields.items()}
        return [(self._tag(name, value), f"{name} {as_cell(value)!r}") for name in self.tags for value in values[name]]

    def parts(self) -> list[str]:
        return [*self.tags, *super().parts()]

    def wanted(self, label: Label) -> TagsAndValues:
        tags = set()
        for name in self.tags:
            value = _part(label, name)
            tags |= {self._tag(name, each) for each in (value if isinstance(value, list) else [value]) if each}
        return super().wanted(label)._replace(tags=frozenset(tags))

    def _tag(self, name: str, value: str | bool) -> str:
        """A yes is the field's name alone, and a category needs no name."""
        words = name if value is True else str(value) if name in ("category", "parent_category") else f"{name}_{value}"
        return (self.tag_prefix + re.sub(r"[^\w-]+", "_", words.lower()))[: self.longest_tag]
