"""A batch's topics for its digest, and how topics have changed over a span of windows."""

from collections import defaultdict
from datetime import datetime
from math import inf

from daybook.common.chance import clearly_above
from daybook.ledger.rows import TopicTrend
from daybook.ledger.ticket_topics import MEMBERS
from daybook.ledger.topics import leading
from daybook.notices.bodies import Digest, Example
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

_EXAMPLES = 3
# Over a span, a topic has changed if it is this many times above or below its usual level, and beyond chance.
RATIO = 1.5

# The tickets that fit a topic best, the time of its first, and how many have its commonest text.
_EXAMPLES_OF = f"""
    with members as (
        select coalesce(p.merged_into, p.id) as topic_id, t.ticket_id, t.text <> '' as has_text,
               t.extra ->> 'url' as url, a.reason, min(t.created_at) over topic as since,
               count(*) filter (where t.text <> '')
                   over (partition by coalesce(p.merged_into, p.id), t.text_hash) as alike,
               row_number() over (topic order by t.text = '', m.fit desc, m.seq) as place
        from (select * from {MEMBERS.format(":batch")} m
              where topic_id = any(array(
                  select id from daybook.topic_list where job = :job and coalesce(merged_into, id) = any(:topics)))
              {PLANNER_FENCE}) m,
             lateral (select * from daybook.topic_list where id = m.topic_id {PLANNER_FENCE}) p,
             lateral (select * from daybook.tickets where batch_id = :batch and seq = m.seq {PLANNER_FENCE}) t,
             lateral (select * from daybook.labels where batch_id = :batch and seq = m.seq {PLANNER_FENCE}) a
        window topic as (partition by coalesce(p.merged_into, p.id)))
    select * from (select *, max(alike) over (partition by topic_id) as copies,
                          count(*) over (partition by topic_id) as tickets from members) ranked
    where place <= {_EXAMPLES} order by place
"""
_TRENDS = """
    select topic_id, title, muted, sum(tickets) filter (where inside) as tickets,
           sum(usual) filter (where inside) as usual, sum(tickets) filter (where inside and usual >= 0) as compared,
           sum(tickets) filter (where not inside) as before, bool_or(rising and not inside) as rose_before,
           bool_or(rising and inside) as rose, bool_or(new and inside) as new,
           array_agg(batch_id) filter (where inside) as batches, array_agg(tickets) filter (where inside) as counts
    from (select *, batch_id = any(:batches) as inside from daybook.topic_totals
          where batch_id = any(cast(:batches as bigint[]) || cast(:before as bigint[]))) totals
    group by 1, 2, 3
"""
_CATEGORIES = """
    select coalesce(p.merged_into, p.id) as topic_id, c.category, cast(sum(c.tickets) as bigint) as tickets
    from (select topic_id, category, sum(tickets) as tickets from daybook.topic_counts
          where batch_id = any(:batches) group by 1, 2) c
    join daybook.topic_list p on p.id = c.topic_id group by 1, 2 order by 3 desc, 2
"""


async def add_topics(tx: Tx, body: Digest, batch_id: int) -> None:
    """As the digest is stored, with no word from a ticket: what is not copied need not be erased."""
    if state := await tx.first("select * from daybook.groupings where batch_id = :batch", batch=batch_id):
        body.grouped, body.topics = not state.tries, await leading(tx, batch_id) if state.grouped_seq else []


async def describe_topics(tx: Tx, body: Digest, batch_id: int) -> None:
    """Fill in titles, examples and links, for a digest that is about to be read."""
    topics = {topic.id: topic for topic in body.topics}
    for row in await tx.all("select topic_id, title from daybook.topics where topic_id = any(:ids)", ids=list(topics)):
        topics[row.topic_id].title = row.title
        if body.report_url:
            topics[row.topic_id].url = f"{body.report_url.removesuffix('/report')}/topics/{row.topic_id}"
    if rising := [topic.id for topic in body.topics if topic.rising]:
        for row in await tx.all(_EXAMPLES_OF, job=body.job, batch=batch_id, topics=rising):
            topics[row.topic_id].since = row.since
            topics[row.topic_id].copies = row.copies if row.copies > max(1, row.tickets / 2) else 0
            if row.has_text:
                topics[row.topic_id].examples.append(Example(ticket_id=row.ticket_id, reason=row.reason, url=row.url))


async def completed_between(tx: Tx, job: str, start: datetime, end: datetime) -> list[Record]:
    """The regular batches that end within the span, oldest first."""
    return await tx.all(
        """select id, batch_key from daybook.ledger
           where job = :job and window_end > :start and window_end <= :end and status = 'completed' and not ad_hoc
           order by window_end""",
        job=job,
        start=start,
        end=end,
    )


async def newest_known(tx: Tx, batch_ids: list[int]) -> float:
    """The newest topic that all of these batches could give a ticket. For a later one, a count of 0 says nothing."""
    newest: int | None = await tx.value(
        "select min(newest_topic) from daybook.groupings where batch_id = any(:ids) and grouped_seq > 0", ids=batch_ids
    )
    return inf if newest is None else newest


async def trends(tx: Tx, job: str, batch_ids: list[int]) -> list[TopicTrend]:
    """The topics of these batches, which are in order of time. The largest comes first."""
    before = []
    if len(batch_ids) > 1:  # one window says what is rising, but not what is fading
        span = "select min(window_start), max(window_end) from daybook.ledger where id = any(:batches)"
        start, end = await tx.one(span, batches=batch_ids)
        before = [row.id for row in await completed_between(tx, job, start - (end - start), start)]
    categories: dict[int, dict[str, int]] = defaultdict(dict)
    for row in await tx.all(_CATEGORIES, batches=batch_ids):
        categories[row.topic_id][row.category] = row.tickets
    found, newest = [], await newest_known(tx, [*before, *batch_ids])
    for row in await tx.all(_TRENDS, batches=batch_ids, before=before):
        change = _change(row, len(batch_ids))
        if row.tickets or change:
            counts = dict(zip(row.batches or [], row.counts or [], strict=True))
            is_comparable = row.rose or row.topic_id <= newest
            trend = TopicTrend(
                id=row.topic_id,
                title=row.title,
                count=row.tickets or 0,
                usual=round(row.usual, 1) if row.usual is not None and row.compared == row.tickets else None,
                change=change,
                muted=row.muted,
                categories=categories[row.topic_id],
                counts=[counts.get(batch_id, 0) for batch_id in batch_ids],
                before=float(row.before or 0) / len(before) if before and is_comparable else None,
            )
            found.append(trend)
    return sorted(found, key=lambda topic: (-topic.count, topic.id))


def _change(row: Record, windows: int) -> str | None:
    if row.rose:
        return "new" if row.new else "rising"
    if row.muted or windows == 1:
        return None
    count, usual = float(row.compared or 0), row.usual or 0
    if _is_far_above(count, usual):
        return "rising"
    has_passed = row.rose_before and _is_far_above(float(row.before), float(row.tickets or 0))
    # Among a hundred small topics, a few have no ticket by chance.
    return "fading" if has_passed or _is_far_above(usual, count + 1) else None


def _is_far_above(high: float, low: float) -> bool:
    return high >= RATIO * low and clearly_above(high, low)
