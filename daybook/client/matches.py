"""The tickets that meet a filter: a page of them, their number, or all of them.

Tickets and labels are read in chunks, and a page stops after a moment and says how far it got. What the search index
rules out is not read, nor is a batch that has stored the number.
"""

import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from daybook.client import words
from daybook.client.search import CHILDREN, IN_CATEGORY, TOPIC_PARTS, Condition, Filter, Sql, to_sql
from daybook.ledger import reading, registry, search_index
from daybook.ledger.rows import Result
from daybook.ledger.ticket_topics import merged_topic_of
from daybook.servers.postgres.db import PLANNER_FENCE, Database, Record, Tx

PAGE_SIZE = 50
SECONDS = 0.08  # after this long, neither a page nor its count reads a further chunk
_CHUNK = 5000  # tickets
_SPANS = 500  # in one page's reach


class Ticket(Result):
    """A ticket in any state. Unless it is `classified`, it may have no label."""

    state: str
    created_at: datetime | None  # type: ignore[assignment]
    category: str | None  # type: ignore[assignment]
    labeller: str | None  # type: ignore[assignment]
    labelled_by: str | None  # type: ignore[assignment]
    labelled_at: datetime | None  # type: ignore[assignment]


class Span(NamedTuple):
    """Some of a batch's tickets, by `seq`."""

    batch_id: int
    key: str
    low: int
    high: int
    cut: bool
    """Whether the filter's dates take only a part of the window."""
    ad_hoc: bool
    start: datetime


class Page(NamedTuple):
    rows: list[Ticket]
    next_span: Span | None
    """What the next page reads first."""


class Count(NamedTuple):
    matches: int
    exact: bool
    """If not, there are at least so many."""


_CUT = "coalesce(l.window_start < :since or l.window_end > :until, false)"
_LEDGER = "daybook.ledger l join daybook.reads r on r.batch_id = l.id"
_WHOLE_BATCHES = f"{_LEDGER}, lateral (select 1 as low, r.last_seq as high) span"
_BLOCKS = f"{_LEDGER}, {search_index.BLOCKS}"
_NOT_RULED_OUT = f"{search_index.BLOOM_OF_BLOCK} <> all(cast(:ruled_out as bigint[]))"
_NAMED = f"""
    unnest(cast(:named_batches as bigint[]), cast(:named_ids as text[])) named (batch_id, id),
    lateral (select batch_id, seq as low, seq as high from daybook.tickets
             where ticket_id = named.id and batch_id = coalesce(named.batch_id, batch_id) {PLANNER_FENCE}) span,
    lateral (select * from daybook.ledger where id = span.batch_id {PLANNER_FENCE}) l,
    lateral (select * from daybook.reads where batch_id = l.id {PLANNER_FENCE}) r"""
_IN_DATES = Condition(
    "t",
    "(s.cut and (coalesce(t.created_at, s.start) < :since or coalesce(t.created_at, s.start) >= :until)) is not true",
)
# An ad hoc window overlaps others. Its ticket shows only where no regular batch has it, nor a later ad hoc one.
_ONCE = Condition(
    "t",
    f"""(not s.ad_hoc or not exists (
         select from daybook.tickets twin, lateral (select * from daybook.ledger where id = twin.batch_id
                                                    {PLANNER_FENCE}) other
         where twin.ticket_id = t.ticket_id and other.job = :job and (not other.ad_hoc or other.id > s.batch_id)
           and (twin.text_hash = t.text_hash
                or coalesce(t.created_at, s.start) <@ tstzrange(other.window_start, other.window_end))
         {PLANNER_FENCE}))""",
)
_NOT_BY_ID = Condition("t", "t.ticket_id <> all(cast(:spellings as text[]))")
_IN_STATE = {
    None: "r.fetched",
    "classified": "l.classified",
    "filtered": "r.filtered + l.sampled_out",
    "rejected": "r.rejected",
    "refused": "l.refused",
    "failed": "l.failed",
    "pending": "r.fetched - r.filtered - r.rejected - l.classified - l.sampled_out - l.refused - l.failed",
}
_IN_TOPIC = f"""select coalesce(sum(tickets), 0) from daybook.topic_counts
                where batch_id = l.id and topic_id = any(array({TOPIC_PARTS}))"""
# What a completed batch has counted already, by the filters that it answers.
_IN_DIGEST = {
    ("category",): f"""case when l.digest is not null then (
        select coalesce(sum(cast(tickets as bigint)), 0) from jsonb_path_query(
            l.digest, '$.categories[*] ? (@.name == $name || @.name starts with $children).count',
            jsonb_build_object('name', cast(:category as text), 'children', {CHILDREN})) tickets) end""",
    ("urgency",): "case when :urgency = 'high' then cast(l.digest -> 'urgent_count' as bigint) end",
    ("topic",): f"({_IN_TOPIC})",
    ("category", "topic"): f"({_IN_TOPIC} and {IN_CATEGORY})",
}
_EXTRA_KEYS = f"""
    select concat_ws('.', pair.key, inner_key) as name, count(*) as tickets
    from ({{hits}}) hit,
         lateral (select extra from daybook.tickets where batch_id = hit.batch_id and seq = hit.seq {PLANNER_FENCE}) t,
         jsonb_each(t.extra) pair
         left join jsonb_object_keys(case when jsonb_typeof(pair.value) = 'object' then pair.value end) inner_key
         on true
    where jsonb_typeof(pair.value) <> 'object' or inner_key is not null group by 1
"""
_TICKET = f"""
    lateral (select * from daybook.outcomes where batch_id = hit.batch_id and seq = hit.seq {PLANNER_FENCE}) o
    left join lateral (
        select p.topic_id, p.title as topic from daybook.topics p
        where o.state = 'classified' and p.topic_id = {merged_topic_of("hit")} {PLANNER_FENCE}
    ) p on true"""


async def page(tx: Tx, job: str, zone: str, wanted: Filter, at: int | None = None, seq: int = 0) -> Page:
    """Newest first, from the ticket `seq` of the batch `at`. Tickets whose id was searched for lead the first page."""
    started, sql = time.monotonic(), await to_sql(tx, job, zone, wanted)
    onward = """(l.window_end, l.id, span.low)
                <= (select window_end, id, cast(:seq as bigint) from daybook.ledger where id = :at)"""
    where = f"{_stored(wanted)} is distinct from 0 and {'true' if at is None else onward}"
    found = await _spans(tx, sql, where, limit=_SPANS + 1, at=at, seq=seq)
    spans = [span._replace(high=min(seq, span.high)) if span.batch_id == at else span for span in found]
    rows = await _rows(tx, sql, await _by_id(tx, sql), limit=PAGE_SIZE) if at is None else []
    for number, chunk in enumerate(_chunks(spans[:_SPANS])):
        if number and time.monotonic() - started > SECONDS:
            return Page(_tickets(rows), chunk[0])
        rows += await _rows(tx, _by_text(sql), chunk, limit=PAGE_SIZE + 1 - len(rows))
        if len(rows) > PAGE_SIZE:
            beyond = rows.pop()
            span = next(span for span in chunk if span.batch_id == beyond.batch_id)
            return Page(_tickets(rows), span._replace(high=beyond.seq))
    return Page(_tickets(rows), spans[_SPANS] if len(spans) > _SPANS else None)


async def count(db: Database, job: str, zone: str, wanted: Filter, *, patient: bool = True) -> Count:
    """Unless `patient`, it stops after a moment."""
    started, stored, reach = time.monotonic(), _stored(wanted), None if patient else 4 * _SPANS
    async with db.begin() as tx:
        sql = await to_sql(tx, job, zone, wanted)
        known = f"select coalesce(sum({stored}), 0) from {_LEDGER} where {sql.batches}"
        matches = int(await tx.value(known, **sql.params)) + await _count(tx, sql, await _by_id(tx, sql))
        spans = await _spans(tx, sql, f"{stored} is null", limit=reach)
    for number, chunk in enumerate(_chunks(spans)):
        if number and not patient and time.monotonic() - started > SECONDS:
            return Count(matches, False)
        async with db.begin() as tx:
            matches += await _count(tx, _by_text(sql), chunk)
    return Count(matches, len(spans) != reach)


async def stream(db: Database, job: str, wanted: Filter) -> AsyncIterator[Ticket]:
    """Oldest first, and a chunk at a time, so that memory stays flat and no transaction waits on the caller."""
    async with db.begin() as tx:
        if wanted.batch:
            await reading.batch_id(tx, wanted.batch)
        sql = await to_sql(tx, job, (await registry.known(tx, job)).timeline.zone, wanted)
        spans = await _spans(tx, sql)
    for chunk in reversed(list(_chunks(spans))):
        async with db.begin() as tx:
            rows = await _rows(tx, sql, chunk)
        for ticket in _tickets(reversed(rows)):
            yield ticket


async def extra_keys(db: Database, job: str, wanted: Filter) -> Counter[str]:
    """How many of the matches have each key of `extra`. The keys of an object in it follow a dot."""
    async with db.begin() as tx:
        sql = await to_sql(tx, job, (await registry.known(tx, job)).timeline.zone, wanted)
        spans = await _spans(tx, sql)
    found = Counter[str]()
    for chunk in _chunks(spans):
        hits, params = _hits(sql, chunk)
        async with db.begin() as tx:
            found.update({row.name: row.tickets for row in await tx.all(_EXTRA_KEYS.format(hits=hits), **params)})
    return found


async def erased_windows(tx: Tx, job: str, zone: str, wanted: Filter) -> int:
    """In how many windows the filter finds nothing only because their extra fields are erased."""
    if not any(by.is_extra for by, _ in wanted.chosen()):
        return 0
    sql = await to_sql(tx, job, zone, wanted)
    erased = f"select count(*) from daybook.ledger l join daybook.erasures e on e.batch_id = l.id where {sql.batches}"
    return int(await tx.value(erased, **sql.params))


def _stored(wanted: Filter) -> str:
    """SQL for how many tickets of the batch `l` match, or null where only reading them can tell."""
    given, in_state = wanted.narrowing(), _IN_STATE[wanted.state]
    if given.keys() <= {"state"}:
        number = in_state
    else:
        counted = _IN_DIGEST.get(tuple(sorted(given)), "cast(null as bigint)")
        number = f"case when {in_state} = 0 then 0 when l.status = 'completed' then {counted} end"
    return f"(case when not ({_CUT} or l.ad_hoc and cast(:batch as text) is null) then {number} end)"


async def _spans(tx: Tx, sql: Sql, where: str = "true", *, limit: int | None = None, **params: Any) -> list[Span]:
    """Where matches can be, newest first: the tickets that are named, blocks that may hold the words, or batches."""
    tables, order = _WHOLE_BATCHES, ""
    if sql.named is not None:
        tables, order = _NAMED, ", span.low desc"
    elif ruled_out := await _ruled_out(tx, sql):
        tables, order, where = _BLOCKS, ", span.low desc", f"{where} and {_NOT_RULED_OUT}"
        params["ruled_out"] = ruled_out
    batch_ids, ids = zip(*sql.named, strict=True) if sql.named else ((), ())
    rows = await tx.all(
        f"""select l.id, l.batch_key, span.low, span.high, {_CUT}, l.ad_hoc, l.window_start
            from {tables} where {sql.batches} and {where}
            order by l.window_end desc, l.id desc{order} limit :limit""",
        **sql.params | params | {"limit": limit, "named_batches": batch_ids, "named_ids": ids},
    )
    return [Span(*row) for row in rows]


async def _ruled_out(tx: Tx, sql: Sql) -> list[int]:
    if not (terms := words.terms(sql.params.get("words", ""))):
        return []
    return await search_index.ruled_out(tx, terms, sql.params["spellings"], sql.batches, sql.params)


def _tickets(rows: Iterable[Record]) -> list[Ticket]:
    return [Ticket.model_validate(row._asdict()) for row in rows]


def _chunks(spans: list[Span]) -> Iterator[list[Span]]:
    chunk, room = [], _CHUNK
    for span in spans:
        while span.high >= span.low:
            size = min(room, span.high - span.low + 1)
            chunk.append(span._replace(low=span.high - size + 1))
            span, room = span._replace(high=span.high - size), room - size
            if not room:
                yield chunk
                chunk, room = [], _CHUNK
    if chunk:
        yield chunk


async def _by_id(tx: Tx, sql: Sql) -> list[Span]:
    """The tickets whose id is what was searched for. Ids do have an index, so these are found however old they are."""
    if not _asks_for_id(sql):
        return []
    return await _spans(tx, sql._replace(named=[(None, spelling) for spelling in sql.params["spellings"]]))


def _by_text(sql: Sql) -> Sql:
    """The matches that `_by_id` leaves."""
    return sql._replace(conditions=[*sql.conditions, _NOT_BY_ID]) if _asks_for_id(sql) else sql


def _asks_for_id(sql: Sql) -> bool:
    return "spellings" in sql.params and sql.named is None


async def _rows(tx: Tx, sql: Sql, spans: list[Span], limit: int | None = None) -> list[Record]:
    if not spans:
        return []
    hits, params = _hits(sql, spans)
    return await tx.all(
        f"""select o.*, p.* from ({hits} order by 1, 3 desc limit :limit) hit, {_TICKET}
            order by hit.place, hit.seq desc""",
        limit=limit,
        **params,
    )


async def _count(tx: Tx, sql: Sql, spans: list[Span]) -> int:
    if not spans:
        return 0
    hits, params = _hits(sql, spans)
    return int(await tx.value(f"select count(*) from ({hits}) hit", **params))


def _hits(sql: Sql, spans: list[Span]) -> tuple[str, dict[str, Any]]:
    """A query for the matches in these spans. It reads the second table only if a condition needs it."""
    ids, _, lows, highs, cuts, ad_hocs, starts = zip(*spans, strict=True)
    conditions = [*sql.conditions, *[_IN_DATES] * any(cuts), *[_ONCE] * (any(ad_hocs) and not sql.params["batch"])]
    tables = {"a": "daybook.labels a", "t": "daybook.tickets t"}
    lead, other = ("a", "t") if any(condition.table == "a" for condition in conditions) else ("t", "a")
    early = [condition.sql for condition in conditions if condition.table == lead]
    late = [condition.sql for condition in conditions if condition.table != lead]
    join = f"""left join lateral (select * from {tables[other]} where batch_id = s.batch_id and seq = {lead}.seq
                                  {PLANNER_FENCE}) {other} on true where {" and ".join(late)}"""
    query = f"""
        select s.place, s.batch_id, {lead}.seq
        from unnest(cast(:batch_ids as bigint[]), cast(:lows as bigint[]), cast(:highs as bigint[]),
                    cast(:cuts as boolean[]), cast(:ad_hocs as boolean[]), cast(:starts as timestamptz[]))
             with ordinality as s (batch_id, low, high, cut, ad_hoc, start, place)
        cross join lateral (select * from {tables[lead]} where batch_id = s.batch_id and seq between s.low and s.high
                            and {" and ".join(early) or "true"} {PLANNER_FENCE}) {lead}
        {join if late else ""}"""
    spans_as_arrays = {"batch_ids": ids, "lows": lows, "highs": highs, "cuts": cuts, "ad_hocs": ad_hocs}
    return query, sql.params | spans_as_arrays | {"starts": starts}
