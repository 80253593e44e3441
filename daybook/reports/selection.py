"""A digest of some of the tickets: those of a route, or of a filter.

It is built from the matching tickets alone and copies next to nothing, so that what digests gain later cannot leak.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from daybook.channels.route import Route
from daybook.ledger.segments import Sql, all_of, dimensions, is_in
from daybook.ledger.ticket_topics import merged_topic_of
from daybook.ledger.told import TICKET_HASH
from daybook.notices.bodies import Category, Counts, Digest, Match, Selection, Topic, UrgentTicket
from daybook.reports.parents import summed
from daybook.reports.segments import LABELLED, count_segments, in_topics, is_among
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

MAX_LISTED = 100
_MAX_URGENT = 10
_TOPIC_SHARE = 0.25  # a topic is in the categories that have this much of it; fewer tickets are strays
_FEWEST_RISING = 5  # matching tickets for which a rising topic is named, where the route did not ask for topics

# A routed notice remembers every ticket by `TICKET_HASH`, and by this one that it was urgent.
_URGENT_HASH = "hashtextextended(t.ticket_id, 1)"
_KNOWN, _TOLD = "cast(:known as bigint[])", "cast(:told as bigint[])"
_LABEL_ID = "(a.batch_id << 32) + a.seq"
_GROUPS = f"""
    select a.batch_id, a.category, {merged_topic_of("a")} as topic_id, count(*) as tickets,
           array_agg({_LABEL_ID}) as labels, array_agg({TICKET_HASH}) as hashes,
           coalesce(array_agg({_URGENT_HASH}) filter (where a.urgency = 'high'), '{{{{}}}}') as urgent_hashes
    from {LABELLED} where {{condition}} group by 1, 2, 3
"""
_LISTED = f"""
    select * from (
        select t.ticket_id, a.category, a.urgency, a.reason, t.extra ->> 'url' as url, a.batch_id, a.seq,
               not {is_among(TICKET_HASH, _TOLD)}
               or a.urgency is not distinct from 'high' and not {is_among(_URGENT_HASH, _TOLD)} as new
        from {LABELLED} where {{condition}} {PLANNER_FENCE}) found
    where ticket_id not in (select ticket_id from daybook.forgotten where job = :job)
    order by new desc, urgency is not distinct from 'high' desc,
             array_position(cast(:batches as bigint[]), batch_id) desc, seq limit {MAX_LISTED}
"""
_TOPICS_IN = """
    select coalesce(p.merged_into, p.id) from daybook.topic_counts c join daybook.topic_list p on p.id = c.topic_id
    where c.batch_id = :batch and coalesce(p.merged_into, p.id) = any(:topics) group by 1
    having sum(c.tickets) filter (where c.category = any(:categories)) >= cast(:share as float8) * sum(c.tickets)
"""


class Selected(NamedTuple):
    digest: Digest
    """With counts alone, and so fit to be stored."""
    groups: list[Record]
    """The tickets by batch, category and topic."""
    batch_ids: list[int]

    @property
    def condition(self) -> Sql:
        """Whether the label `a` is one of them. Unlike the route's own condition, it reads no ticket."""
        labels = [one for group in self.groups for one in group.labels]
        return is_among(_LABEL_ID, "cast(:selected as bigint[])"), {"selected": labels}

    @property
    def hashes(self) -> set[int]:
        return {one for group in self.groups for one in group.hashes}

    @property
    def urgent_hashes(self) -> set[int]:
        return {one for group in self.groups for one in group.urgent_hashes}


async def select(tx: Tx, batch_ids: list[int], whole: Digest, route: Route, known: Collection[int] = ()) -> Selected:
    """`known` are the hashes of tickets that matched before. Having been erased does not take them out of a segment."""
    sql, params = await _condition(tx, batch_ids, whole, route, known)
    groups = await tx.all(_GROUPS.format(condition=sql), batches=batch_ids, **params)
    by_category, by_topic = Counter[str](), Counter[int]()
    for group in groups:
        by_category[group.category] += group.tickets
        by_topic[group.topic_id] += group.tickets
    total, fewest = by_category.total(), 1 if route.topic else _FEWEST_RISING
    digest = Digest(
        **whole.model_dump(include={"job", "batch_key", "window_start", "window_end", "timezone", "as_of"}),
        selection=Selection(only=route.given),
        counts=Counts(fetched=total, classified=total),
        urgent_count=sum(len(group.urgent_hashes) for group in groups),
        categories=[
            Category(name=name, count=count)
            for name, count in sorted(by_category.items(), key=lambda item: (-item[1], item[0]))
        ],
        topics=[
            Topic(id=topic.id, count=by_topic[topic.id], rising=True, new=topic.new)
            for topic in whole.topics
            if topic.rising and by_topic[topic.id] >= fewest
        ],
    )
    digest.parents = summed(digest.categories, [parent.name for parent in whole.parents])
    if route.given.keys() <= {"category", "spike"}:  # what is usual is known of whole categories only
        for ours, theirs in _in_full(digest, whole):
            ours.usual, ours.spike = theirs.usual, theirs.spike
    return Selected(digest, groups, batch_ids)


async def describe(tx: Tx, whole: Digest, selected: Selected, told: Collection[int] = ()) -> Digest:
    """With tickets, titles and segments. Tickets whose hashes are not in `told` are new, and come first."""
    body, (sql, params) = selected.digest.model_copy(deep=True), selected.condition
    assert body.selection
    topics = {topic.id: topic for topic in whole.topics}
    for topic in body.topics:
        topic.title = topics[topic.id].title
        if topic.count == topics[topic.id].count:
            topic.concentration, topic.copies = topics[topic.id].concentration, topics[topic.id].copies
        elif topics[topic.id].copies == topics[topic.id].count and topic.count > 1:
            topic.copies = topic.count
    for ours, theirs in _in_full(body, whole):
        ours.concentration = theirs.concentration if ours.spike else None
    batch_ids = selected.batch_ids
    rows = await tx.all(_LISTED.format(condition=sql), batches=batch_ids, job=whole.job, told=list(told), **params)
    body.selection.tickets = [Match.model_validate(row._asdict()) for row in rows]
    body.urgent = [UrgentTicket.model_validate(row._asdict()) for row in rows if row.urgency == "high"][:_MAX_URGENT]
    body.segments = await count_segments(tx, batch_ids, await dimensions(tx, whole.job), selected.condition)
    for breakdown in body.segments:
        for segment in breakdown.values:
            segment.value = whole.spelling(breakdown.by, segment.value)
    return body


def _in_full(body: Digest, whole: Digest) -> Iterator[tuple[Category, Category]]:
    """The categories and parents of which every ticket is selected, each with the whole digest's."""
    for ours, theirs in ((body.categories, whole.categories), (body.parents, whole.parents)):
        known = {(category.name, category.count): category for category in theirs}
        yield from ((one, known[one.name, one.count]) for one in ours if (one.name, one.count) in known)


async def _condition(tx: Tx, batch_ids: list[int], whole: Digest, route: Route, known: Collection[int]) -> Sql:
    def under(names: Iterable[str]) -> set[str]:
        return {category.name for name in names for category in whole.under(name)}

    categories = under(route.category) if route.category else {category.name for category in whole.categories}
    if route.spike:
        categories &= under(spike.name for spike in whole.spikes)
    taken = {"categories": sorted(categories)}
    parts: list[Sql] = [("a.category = any(cast(:categories as text[]))", taken), is_in(route.fields, field=True)]
    if route.urgency:
        parts.append(("a.urgency = any(:urgencies)", {"urgencies": route.urgency}))
    if route.segments:
        sql, params = is_in(route.segments)
        parts.append((f"({sql} or t.text = '' and {is_among(TICKET_HASH, _KNOWN)})", params | {"known": list(known)}))
    if route.topic:
        [batch_id] = batch_ids  # a topic rises in one window
        rising = [topic.id for topic in whole.topics if topic.rising]
        inside = await tx.values(_TOPICS_IN, batch=batch_id, topics=rising, share=_TOPIC_SHARE, **taken)
        parts.append(in_topics(batch_id, inside))
    return all_of(parts)
