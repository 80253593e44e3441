"""A batch's results counted by segment and field, as its digest stores them, and the sums of such counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from daybook.common.segments import Dimension
from daybook.ledger.segments import Sql, raw, values_in
from daybook.ledger.ticket_topics import MEMBERS
from daybook.notices.bodies import Breakdown, Segment
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

MAX_VALUES = 30  # named in one breakdown
_FEWEST_OF_MANY = 3  # where there are more values than that, a rarer one may well be one customer's, and is not named

LABELLED = f"""
    unnest(cast(:batches as bigint[])) batch (id),
    lateral (select * from daybook.labels where batch_id = batch.id and state = 'classified' {PLANNER_FENCE}) a,
    lateral (select * from daybook.tickets where batch_id = batch.id and seq = a.seq {PLANNER_FENCE}) t"""
# Tickets are grouped by what they hold before that is taken apart, so a large day has few groups to take apart.
# A value is spelt as most of its tickets spell it.
_COUNT = f"""
    with groups as materialized (
        select s.place, s.json, a.category, count(*) as tickets, count(*) filter (where a.urgency = 'high') as urgent
        from {LABELLED}, lateral (values {{columns}}) s (place, json) where {{condition}} group by 1, 2, 3
    ), spelt as materialized (
        select place, v.key, v.value, category, tickets, urgent
        from groups g
        left join lateral (select lower(value) as key, min(value) as value from ({{values}}) found group by 1) v on true
    ), cells as (
        select place, key, category, min(value) as first_spelling, max(value) as last_spelling,
               sum(tickets) as tickets, sum(urgent) as urgent
        from spelt group by 1, 2, 3
    ), segments as (
        select place, key, min(first_spelling) as first_spelling, max(last_spelling) as last_spelling,
               cast(sum(tickets) as bigint) as count,
               cast(sum(urgent) as bigint) as urgent_count, jsonb_object_agg(category, tickets) as categories
        from cells group by 1, 2)
    select *, case when first_spelling = last_spelling then first_spelling else (
                  select value from spelt where place = ranked.place and key = ranked.key
                  group by 1 order by sum(tickets) desc, 1 limit 1) end as value
    from (
        select *, count(key) over named as distinct_values, cast(sum(count) over named as bigint) as total,
               row_number() over (named order by count desc, key) as rank
        from segments window named as (partition by place, key is null)) ranked
    where rank <= {MAX_VALUES} or place = any(cast(:fields as int[])) order by place, rank
"""


def is_among(value: str, array: str) -> str:
    """SQL that looks a value up in a hash of the array. A planner that knew how long that is might scan it instead."""
    return f"(({value} in (select unnest((select {array})))) is true)"


def in_topics(batch_id: int, topic_ids: Sequence[int]) -> Sql:
    """Whether the label `a`, of this batch, is in one of these topics."""
    members = f"""array(
        select seq from {MEMBERS.format(":of_topics")} m where topic_id = any(array(
            select id from daybook.topic_list where coalesce(merged_into, id) = any(cast(:topics as bigint[])))))"""
    return is_among("a.seq", members), {"of_topics": batch_id, "topics": list(topic_ids)}


async def count_segments(
    tx: Tx, batch_ids: Sequence[int], dimensions: Sequence[Dimension], among: Sql = ("true", {})
) -> list[Breakdown]:
    """`among` is a condition on the label `a` and the ticket `t`. A field has all of its values named."""
    if not dimensions:
        return []
    columns, params = [], dict(among[1])
    for place, by in enumerate(dimensions):
        json, some = raw(by, f"name_{place}")
        columns.append(f"({place}, {json})")
        params |= some
    query = _COUNT.format(columns=", ".join(columns), condition=among[0], values=values_in("g.json"))
    found = [Breakdown(name=by.name, field=by.field) for by in dimensions]
    fields = [place for place, by in enumerate(dimensions) if by.field]
    await tx.plan(sort=False)  # with no statistics on a new batch, the planner expects few rows and sorts
    rows = await tx.all(query, batches=list(batch_ids), fields=fields, **params)
    await tx.plan(sort=True)
    for row in rows:
        breakdown, tickets = found[row.place], row.count
        if row.key is None:
            breakdown.missing = tickets
            continue
        if breakdown.field or row.distinct_values <= MAX_VALUES or tickets >= _FEWEST_OF_MANY:
            breakdown.values.append(Segment.model_validate(row._asdict()))
        breakdown.other = row.total - sum(segment.count for segment in breakdown.values)
    return found


def keep_erased(stored: Iterable[Breakdown], counted: Iterable[Breakdown]) -> list[Breakdown]:
    """Counting again would find no values where retention has erased them, unless the window was read again."""
    erased = {breakdown.by: breakdown for breakdown in stored if breakdown.erased}
    return [old if (old := erased.get(new.by)) and old.missing < new.missing else new for new in counted]


def renamed_breakdown(stored: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """With the categories under their new `names`."""
    breakdown = Breakdown.model_validate(stored)
    for segment in breakdown.values:
        parts = (Counter({names.get(name, name): count}) for name, count in segment.categories.items())
        segment.categories = sum(parts, Counter[str]())
    return breakdown.model_dump()


def add_up(windows: Iterable[Sequence[Breakdown]]) -> list[Breakdown]:
    """The sum of several digests' `segments`. A value that a window did not name is in `other` for that window."""
    sums: dict[Dimension, Breakdown] = {}
    parts: dict[Dimension, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    for breakdown in (breakdown for window in windows for breakdown in window):
        total = sums.setdefault(breakdown.by, Breakdown(name=breakdown.name, field=breakdown.field))
        total.missing += breakdown.missing
        total.other += breakdown.other
        for segment in breakdown.values:
            parts[breakdown.by][segment.value.lower()].append(segment)
    for by, total in sums.items():
        values = sorted(map(_sum, parts[by].values()), key=lambda segment: (-segment.count, segment.value))
        total.values = values if by.field else values[:MAX_VALUES]
        total.other += sum(segment.count for segment in values[len(total.values) :])
    return list(sums.values())


def _sum(parts: list[Segment]) -> Segment:
    return Segment(
        value=max(parts, key=lambda part: part.count).value,
        count=sum(part.count for part in parts),
        urgent_count=sum(part.urgent_count for part in parts),
        categories=sum((Counter(part.categories) for part in parts), Counter[str]()),
    )
