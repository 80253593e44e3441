"""The tickets whose own state calls for a person's look."""

from datetime import datetime
from typing import Literal

from daybook.common.tickets import FieldValue
from daybook.ledger.answers import people
from daybook.ledger.rows import Row
from daybook.servers.postgres.db import PLANNER_FENCE, Tx
from daybook.servers.postgres.review_index import TO_REVIEW


class ToReview(Row):
    batch_key: str
    ticket_id: str
    created_at: datetime
    state: Literal["uncertain", "refused", "failed", "edited", "disputed", "typical", "random"]
    """Why it is asked about."""
    text: str
    """Empty once it has been erased."""
    input_hash: str
    category: str | None
    urgency: str | None
    confidence: float | None
    reason: str | None
    labelled_by: str
    likeliest: list[str] = []
    """Up to five categories, the likeliest first. Empty for a refused, failed or edited ticket."""
    fields: dict[str, FieldValue] | None = None


# The limits come before the joins, so that only the rows returned are looked up.
_FLAGGED = f"""
    select a.batch_key, t.ticket_id, t.created_at, t.text,
           case when a.state <> 'classified' then a.state when w.kind = 'person' then 'edited' else 'uncertain' end
               as state,
           encode(t.text_hash, 'hex') as input_hash, a.category, a.urgency, a.reason, a.fields,
           case when w.kind <> 'person' then a.confidence end as confidence, w.name as labelled_by
    from (
        select l.batch_key, l.window_end, a.*
        from (select id, batch_key, window_end from daybook.ledger
              where job = :job and batch_key = coalesce(:batch_key, batch_key)
              order by window_end desc, id {PLANNER_FENCE}) l
        cross join lateral (select * from daybook.labels where batch_id = l.id and ({TO_REVIEW})
                              and (:uncertain or state <> 'classified' or labeller_id = :people)
                              and (cast(:only as text[]) is null or category = any(:only))
                            order by confidence nulls first, seq limit :limit) a
        limit :limit
    ) a
    cross join lateral (select * from daybook.tickets where batch_id = a.batch_id and seq = a.seq {PLANNER_FENCE}) t
    join daybook.labellers w on w.id = a.labeller_id
    order by a.window_end desc, a.batch_id, a.confidence nulls first, a.seq
"""


async def flagged(
    tx: Tx, job: str, *, batch_key: str | None, limit: int, categories: list[str] | None = None, uncertain: bool = True
) -> list[ToReview]:
    """The newest batch first; within it the refused and failed tickets, the edited ones, then the least sure."""
    await tx.plan(seqscan=False)
    rows = await tx.all(
        _FLAGGED,
        job=job,
        batch_key=batch_key,
        only=categories,
        uncertain=uncertain,
        people=people(job).id,
        limit=limit,
    )
    return [ToReview.model_validate(row) for row in rows]
