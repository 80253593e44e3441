"""Tickets that the model refused when their batch was reclassified."""

from collections.abc import Collection

from pydantic import BaseModel

from daybook.ledger.labels import recount
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

# The label was not replaced after all, so it leaves the history. It is still stale, and is asked about next time.
_KEEP_LABELS = f"""
    with former as materialized (
        select a.seq, t.text_hash, p.* from daybook.labels a
        cross join lateral (select * from daybook.tickets where batch_id = :batch and seq = a.seq {PLANNER_FENCE}) t
        cross join lateral (select * from daybook.past_labels where ticket_id = t.ticket_id and batch_id = :batch
                            order by id desc limit 1) p
        where a.batch_id = :batch and a.state = 'refused' and p.cause = 'reclassify' and p.category in (
            select jsonb_object_keys(d.body #> '{{classify,categories}}')
            from daybook.ledger l join daybook.definitions d on d.version = l.definition where l.id = :batch)
    ), forgotten as (delete from daybook.past_labels where id = any(array(select id from former)))
    update daybook.labels a
    set (labeller_id, labelled_at, confidence, state, category, urgency, fields, answered_fields, reason) =
        (f.labeller_id, f.labelled_at, f.confidence, 'classified', f.category, f.urgency, f.fields, f.answered_fields,
         (select reason from daybook.answers where labeller_id = f.labeller_id and text_hash = f.text_hash))
    from former f where a.batch_id = :batch and a.seq = f.seq
"""

# A reclassification begins by dropping its batch's own answers, so the refusals among them are the latest one's.
_COUNT = f"""
    select count(*) as tickets, count(*) filter (where a.state = 'classified') as kept
    from daybook.ledger l
    cross join lateral (
        select seq from daybook.tickets where batch_id = l.id and text_hash in (
            select text_hash from daybook.answers where state = 'refused' and labeller_id = any(array(
                select id from daybook.labellers where batch_id = l.id))) {PLANNER_FENCE}) t
    cross join lateral (select * from daybook.labels where batch_id = l.id and seq = t.seq {PLANNER_FENCE}) a
    where l.batch_key = any(:keys) and (select kind from daybook.labellers where id = a.labeller_id) <> 'person'
"""


class Refusals(BaseModel):
    tickets: int
    kept: int
    """Those of them that have their earlier label."""


async def keep_labels(tx: Tx, batch_id: int) -> None:
    """Give each refused ticket the label that a reclassification took from it, if its category still exists."""
    if await tx.execute(_KEEP_LABELS, batch=batch_id):
        await recount(tx, batch_id)


async def count(tx: Tx, batch_keys: Collection[str]) -> Refusals:
    return Refusals(**(await tx.one(_COUNT, keys=list(batch_keys)))._asdict())
