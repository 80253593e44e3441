"""Which of a job's tickets someone wants: in a program, in a link, and in SQL.

A new filter is a field of `Filter` and a line in `_CONDITIONS`. Links, downloads and `daybook export` then have it.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from difflib import get_close_matches
from typing import Annotated, Any, Literal, NamedTuple, Self, get_origin
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from daybook.client import words
from daybook.common.faults import explained
from daybook.common.segments import Chosen, Dimension
from daybook.errors import ConfigError
from daybook.ledger.segments import has_any
from daybook.ledger.ticket_topics import topic_of
from daybook.reports.accuracy import Reviews, reviewed_tickets
from daybook.servers.postgres.db import Tx
from daybook.time.hours import local_date, local_moment

State = Literal["classified", "filtered", "rejected", "refused", "failed", "pending"]
_Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2999, 1, 1))]
_Moment = Annotated[AwareDatetime, Field(ge=datetime(1900, 1, 1, tzinfo=UTC), le=datetime(2999, 1, 1, tzinfo=UTC))]


class Filter(BaseModel):
    """A ticket must meet all that is given. In a link, a tuple is `id=1&id=2`, and a dict is `name.key=value`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", populate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )

    first: _Day | None = Field(None, alias="from")
    """The first day on which it may have been created, in the job's zone."""
    last: _Day | None = Field(None, alias="to")
    """The last such day."""
    since: _Moment | None = None
    """The first moment at which it may have been created."""
    until: _Moment | None = None
    """The moment before which it was created."""
    batch: str | None = None
    """Its batch's key."""
    completed: bool = False
    """Only what counts in totals: the tickets of regular batches that have completed."""

    words: str = Field("", max_length=200, alias="q")
    """Words that the text must all hold, or a ticket's id."""
    ids: tuple[str, ...] = Field((), alias="id")
    """A ticket's exact id."""
    state: State | None = None
    """The ticket's state."""
    reason: str | None = None
    """The exact reason for its label, or for setting it aside."""
    category: str | None = None
    """The label's category, or its parent."""
    topic: int | None = Field(None, ge=0, lt=2**62)
    """A topic's number."""
    urgency: Literal["low", "medium", "high"] | None = None
    """The label's urgency."""
    labeller: Literal["llm", "local", "rule", "person"] | None = None
    """Who gave the label."""
    segment: Chosen = {}
    """The channel, the language or a key of extra, such as plan=pro. A name that is repeated takes either value."""
    field: Chosen = {}
    """A further field of the label, such as sentiment=negative. A name that is repeated takes either value."""
    review: dict[str, str] = {}
    """The tickets behind a figure of accuracy, such as outcome=wrong."""

    @classmethod
    def from_query(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """From a URL's query. Blank values are passed over, and so are names that are nothing like a filter's.

        Pages have parameters of their own, and chat programs add theirs to a link.
        """
        kinds = {field.alias or name: get_origin(field.annotation) for name, field in cls.model_fields.items()}
        given: dict[str, Any] = {}
        for whole, value in pairs:
            name, _, key = whole.partition(".")
            if "\0" in whole + value:
                raise ConfigError("A filter holds a NUL character. Take it out")
            if value and name not in kinds:
                _refuse_misspelling(name, kinds)
            if not value or name not in kinds:
                continue
            if name in _CHOSEN:
                given.setdefault(name, {}).setdefault(key, []).append(value)
            elif kinds[name] is dict:
                given.setdefault(name, {})[key] = value
            else:
                given[name] = (*given.get(name, ()), value) if kinds[name] is tuple else value
        return cls.of(**given)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """As the constructor, with an error that names the filter but not its value."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise explained(error) from None

    def pairs(self) -> list[tuple[str, str]]:
        """What `from_query` reads."""
        found = []
        for name, given in self.model_dump(mode="json", by_alias=True, exclude_defaults=True).items():
            named = {f"{name}.{key}": one for key, one in given.items()} if isinstance(given, dict) else {name: given}
            for whole, value in named.items():
                found += [(whole, one) for one in (value if isinstance(value, list) else [value])]
        return [(name, str(value).lower() if isinstance(value, bool) else str(value)) for name, value in found]

    def query(self) -> str:
        return urlencode(self.pairs(), safe=":")

    def but(self, **changes: Any) -> Self:
        """A copy with some filters replaced or, for None, left out."""
        return self.of(**{name: value for name, value in (dict(self) | changes).items() if value is not None})

    def between(self, start: datetime, end: datetime, zone: str) -> Self:
        """Narrowed to a span of time, in days where those say it exactly."""
        first, after = local_date(zone, start), local_date(zone, end)
        if (local_moment(zone, first), local_moment(zone, after)) == (start, end):
            return self.but(first=first, last=after - timedelta(days=1), since=None, until=None)
        local = ZoneInfo(zone)
        return self.but(first=None, last=None, since=start.astimezone(local), until=end.astimezone(local))

    def chosen(self) -> list[tuple[Dimension, list[str]]]:
        """The segments and fields that it names, with their values."""
        return list(
            zip(Dimension.listed(self.segment, self.field), [*self.segment.values(), *self.field.values()], strict=True)
        )

    def narrowing(self) -> dict[str, Any]:
        """The filters that are given, but for those that choose batches."""
        return self.model_dump(exclude_defaults=True, exclude=set(SCOPE))


class Condition(NamedTuple):
    table: Literal["t", "a", "both"]
    """What it reads: the ticket `t`, the label `a` which must then exist, or both."""
    sql: str
    """The filter's value is the parameter of its name; a dict goes as JSON."""


_CHOSEN = ("segment", "field")
# If the category is a parent, what the names of its own begin with.
CHILDREN = """(select cast(:category as text) || '/' from daybook.jobs
               where name = :job and cast(:category as text) = any(parent_categories))"""
IN_CATEGORY = f"(category = :category or starts_with(category, {CHILDREN}))"
NARROWING = {"category": "category", "urgency": "urgency", "segment": "segments", "field": "fields"}
"""The filters that a digest and a report take, each with its key in a route."""
SCOPE = ("first", "last", "since", "until", "batch", "completed")
TOPIC_PARTS = """select id from daybook.topic_list where job = :job and coalesce(merged_into, id) = (
                 select coalesce(merged_into, id) from daybook.topic_list where id = :topic)"""
_CONDITIONS = {
    "state": Condition("both", "coalesce(t.set_aside, a.state, 'pending') = :state"),
    "reason": Condition("both", "coalesce(t.why, a.reason) = :reason"),
    "category": Condition("a", IN_CATEGORY),
    "urgency": Condition("a", "a.urgency = :urgency"),
    "labeller": Condition("a", "a.labeller_id in (select id from daybook.labellers where kind = :labeller)"),
    "topic": Condition("a", f"a.state = 'classified' and {topic_of('a')} in ({TOPIC_PARTS})"),
}
_LABEL_STATE = Condition("a", "a.state = :state")  # for the states that only a label has, it spares reading tickets


class Sql(NamedTuple):
    batches: str
    """A condition on the ledger `l`."""
    conditions: list[Condition]
    params: dict[str, Any]
    named: list[tuple[int | None, str]] | None
    """The only tickets that can match, by batch and id. A batch of None is any."""


async def to_sql(tx: Tx, job: str, zone: str, wanted: Filter) -> Sql:
    given = wanted.narrowing()
    starts = (wanted.since, wanted.first and local_moment(zone, wanted.first))
    ends = (wanted.until, wanted.last and local_moment(zone, wanted.last + timedelta(days=1)))
    since, until = max(filter(None, starts), default=None), min(filter(None, ends), default=None)
    scope = {
        "l.job = :job": True,
        "l.batch_key = :batch": wanted.batch,
        "l.window_end > :since": since,
        "l.window_start < :until": until,
        "l.completed_at is not null and not l.ad_hoc": wanted.completed,
    }
    known = _CONDITIONS | ({"state": _LABEL_STATE} if wanted.state in ("classified", "refused", "failed") else {})
    conditions = [known[name] for name in given if name not in ("words", "ids", "review", *_CHOSEN)]
    params = given | {"job": job, "batch": wanted.batch, "since": since, "until": until}
    for by, values in wanted.chosen():
        sql, some = has_any(by, values, f"chosen_{len(conditions)}")
        conditions.append(Condition("a" if by.field else "t", sql))
        params |= some
    if wanted.words.strip():
        sql, patterns = words.to_sql(wanted.words)
        conditions.append(Condition("t", sql))
        params |= patterns
    batches = " and ".join(sql for sql, applies in scope.items() if applies)
    return Sql(batches, conditions, params, await _named(tx, job, wanted))


async def _named(tx: Tx, job: str, wanted: Filter) -> list[tuple[int | None, str]] | None:
    if not wanted.review:
        return [(None, ticket_id) for ticket_id in set(wanted.ids)] or None
    try:
        reviewed = await reviewed_tickets(tx, job, Reviews.model_validate(wanted.review))
    except ValidationError as error:
        raise explained(error) from None
    return [(batch, ticket_id) for batch, ticket_id in reviewed if ticket_id in wanted.ids or not wanted.ids]


def _refuse_misspelling(name: str, filters: Iterable[str]) -> None:
    """Passed over, it would give every ticket. Very short names are all alike."""
    if len(name) > 3 and (alike := get_close_matches(name.lower(), list(filters), cutoff=0.72)):
        raise ConfigError(f"There is no filter {name}. Write {alike[0]}")
