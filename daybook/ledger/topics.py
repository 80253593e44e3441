"""A batch's counts by topic, and what must happen to topics when its tickets change or are erased."""

from collections.abc import Mapping

from daybook.ledger import batches
from daybook.ledger.ticket_topics import MEMBERS
from daybook.notices.bodies import Topic
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

LARGEST = 5  # topics in a digest, besides those that are rising

# One pass over both tables: the planner knows nothing of a new batch, and would probe for each row.
_COUNT = f"""
    insert into daybook.topic_counts (batch_id, topic_id, category, tickets)
    select :batch, topic_id, category, count(*)
    from (select max(topic_id) as topic_id, max(category) as category
          from (select seq, topic_id, null as category from {MEMBERS.format(":batch")} m
                union all
                select seq, null, category from daybook.labels where batch_id = :batch and state = 'classified') halves
          group by seq having count(*) = 2) whole
    group by topic_id, category
"""
_UNTITLED = """
    select t.batch_id, p.id, whole.id as root
    from daybook.topic_totals t join daybook.topic_list whole on whole.id = t.topic_id
    join daybook.topic_list p on p.job = whole.job and coalesce(p.merged_into, p.id) = whole.id
    where t.batch_key = :key and t.tickets > 0 and whole.title is null
"""
_ERASE_TITLES = """
    update daybook.topic_list
    set (title, shown, source_batches, source_tickets, borrowed) = (null, false, null, null, null)
    where job = (select job from daybook.ledger where id = :batch)
      and coalesce(source_tickets && cast(:tickets as text[]), :batch = any(source_batches))
    returning coalesce(merged_into, id)
"""
_ERASE_REPORTS = f"""
    with showing as (
        select l.id, l.digest ->> 'summary' is not null as has_summary
        from daybook.ledger l
        where job = (select job from daybook.ledger where id = :batch)
          and exists (select from daybook.topic_counts where batch_id = l.id and topic_id = any(array(
              select id from daybook.topic_list where coalesce(merged_into, id) = any(:topics))) {PLANNER_FENCE})
    ), rendered as (
        delete from daybook.reports where batch_id in (select id from showing)
    ), prepared as (
        update daybook.preparations set summary = null where batch_id in (select id from showing) and summary <> '')
    select id from showing where has_summary order by id
"""


async def leading(tx: Tx, batch_id: int) -> list[Topic]:
    """Every rising topic, the most unusual first, and then the largest. They have no titles or examples yet."""
    rows = await tx.all(
        """select topic_id as id, tickets as count, usual, rising, new from daybook.topic_totals
           where batch_id = :batch and tickets > 0 and not muted
           order by rising desc, tickets - case when rising then usual else 0 end desc, topic_id""",
        batch=batch_id,
    )
    topics = [Topic(**row._asdict()) for row in rows[: sum(row.rising for row in rows) + LARGEST]]
    for topic in topics:
        topic.usual = topic.usual and round(topic.usual, 1)
    return topics


async def untitled(tx: Tx, batch_key: str) -> list[Record]:
    """The batch's topics that have no title of daybook's: a row for each part, with its `id` and `root`."""
    return await tx.all(_UNTITLED, key=batch_key)


async def recount(tx: Tx, batch_id: int) -> None:
    """The caller holds the batch's lock."""
    await tx.execute("delete from daybook.topic_counts where batch_id = :batch", batch=batch_id)
    await tx.execute(_COUNT, batch=batch_id)


async def rename_categories(tx: Tx, job: str, names: Mapping[str, str]) -> None:
    """After the labels have been renamed."""
    params = {"job": job, "old": list(names)}
    await tx.execute(
        """update daybook.topic_list set category = cast(:names as jsonb) ->> category
           where job = :job and category = any(:old)""",
        names=dict(names),
        **params,
    )
    for batch_id in await tx.values(
        """select distinct batch_id from daybook.topic_counts
           where category = any(:old) and batch_id = any(array(select id from daybook.ledger where job = :job))""",
        **params,
    ):
        await recount(tx, batch_id)


async def erase_titles(tx: Tx, batch_id: int, ticket_ids: list[str] | None) -> None:
    """Those written from these tickets, or from any of the batch, with the reports and summaries that may quote them.

    Stored digests hold no title, and the next batch writes new ones.
    """
    if topics := await tx.values(_ERASE_TITLES, batch=batch_id, tickets=ticket_ids):
        for other in await tx.values(_ERASE_REPORTS, batch=batch_id, topics=topics):
            await batches.erase_from_digest(tx, other, "")  # no ticket has this id, so only the summary goes
