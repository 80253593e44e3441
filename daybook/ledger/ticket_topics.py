"""Each ticket's topic and fit. A row of `topic_blocks` holds them for a block of `seq`s, in arrays.

A row for each ticket would take nine times the space, nearly all of it headers and index.
"""

from collections.abc import Sequence

from daybook.servers.postgres.bulk import columns, rows_sql
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

_BLOCK = 100  # `seq`s; the view `results` has this number too. A much larger row would be compressed, and slow to read

# SQL for the `seq`, `topic_id` and `fit` of each ticket of the batch {} that has a topic.
MEMBERS = """(
    select * from (select low + generate_subscripts(topic_ids, 1) - 1 as seq,
                          cast(unnest(topic_ids) as bigint) as topic_id, unnest(fits) as fit
                   from daybook.topic_blocks where batch_id = {}) places
    where topic_id is not null)"""

_ASSIGN = f"""
    with given as (select * from {rows_sql(seq="bigint", topic_id="int", fit="real")} n),
    stored as (
        select low, b.topic_ids, b.fits from (select distinct seq - (seq - 1) % {_BLOCK} as low from given) touched
        left join lateral (select topic_ids, fits from daybook.topic_blocks
                           where batch_id = :batch and low = touched.low {PLANNER_FENCE}) b on true)
    insert into daybook.topic_blocks (batch_id, low, topic_ids, fits)
    select :batch, low, array_agg(coalesce(n.topic_id, topic_ids[i]) order by i),
           array_agg(coalesce(n.fit, fits[i]) order by i)
    from stored cross join generate_series(1, {_BLOCK}) i left join given n on n.seq = low + i - 1
    group by low order by low
    on conflict (batch_id, low) do update set topic_ids = excluded.topic_ids, fits = excluded.fits
"""
_CLEAR_AFTER = f"""
    with whole as (delete from daybook.topic_blocks where batch_id = :batch and low > :seq)
    update daybook.topic_blocks set topic_ids = topic_ids[1 : :seq - low + 1], fits = fits[1 : :seq - low + 1]
    where batch_id = :batch and low <= :seq and :seq < low + {_BLOCK - 1}
"""


def topic_of(row: str) -> str:
    """SQL for the topic that was given to the ticket with this row's `batch_id` and `seq`."""
    return f"""(select cast(m.topic_ids[{row}.seq - m.low + 1] as bigint) as topic_id from daybook.topic_blocks m
                where m.batch_id = {row}.batch_id and m.low = {row}.seq - ({row}.seq - 1) % {_BLOCK} {PLANNER_FENCE})"""


def merged_topic_of(row: str) -> str:
    """The same, or the topic that it has been merged into."""
    return f"""(select (select coalesce(merged_into, id) from daybook.topic_list where id = m.topic_id)
                from {topic_of(row)} m)"""


async def assign(tx: Tx, batch_id: int, found: Sequence[tuple[int, int, float]]) -> None:
    """Give each `seq` its topic and fit, in place of any that it had. The caller holds the batch's lock."""
    if found:
        await tx.execute(_ASSIGN, batch=batch_id, **columns(["seq", "topic_id", "fit"], found))


async def clear_after(tx: Tx, batch_id: int, seq: int) -> None:
    await tx.execute(_CLEAR_AFTER, batch=batch_id, seq=seq)
