"""Putting people's corrections into a batch's labels, and taking them out again."""

from collections.abc import Collection
from typing import NamedTuple

from daybook.jobs.model import Job
from daybook.ledger import answers, corrections, label_fields
from daybook.ledger.corrections import CORRECTION
from daybook.ledger.label_fields import HAS_FIELDS
from daybook.ledger.labels import lower_watermark, pending_again, recount
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

# SQL for the tickets `t` of :batch with these :ids, their labels `o` and their corrections `c`.
_NAMED = f"""
    from unnest(cast(:ids as text[])) i (id)
    cross join lateral (select * from daybook.tickets
                        where ticket_id = i.id and batch_id = :batch and set_aside is null {PLANNER_FENCE}) t
    left join lateral (select * from daybook.labels where batch_id = :batch and seq = t.seq {PLANNER_FENCE}) o on true
    left join lateral ({CORRECTION}) c on true
"""

_REPLACING = """
    on conflict (batch_id, seq) do update
    set (labeller_id, labelled_at, confidence, state, category, urgency, reason) =
        (excluded.labeller_id, excluded.labelled_at, excluded.confidence, excluded.state, excluded.category,
         excluded.urgency, excluded.reason)
"""

# In a job with fields, a pending ticket waits for the model's answer to them.
_APPLY_CORRECTIONS = f"""
    with changed as materialized (
        select t.seq, t.ticket_id, c.*, case when c.category = o.category then o.reason end as reason,
               o.labeller_id as old_labeller, o.labelled_at as old_at, o.category as old_category,
               o.urgency as old_urgency, o.state as old_state, o.confidence as old_confidence,
               o.fields as old_fields,
               coalesce(o.llm_category, (select o.category from daybook.labellers
                                         where id = o.labeller_id and kind = 'llm')) as llm_category
        {_NAMED}
        where c.category is not null and (o.seq is not null or not {HAS_FIELDS})
          and (o.labeller_id, o.category, o.urgency, o.confidence)
              is distinct from (cast(:people as bigint), c.category, c.urgency, c.confidence)
    ), kept as (
        insert into daybook.past_labels (batch_id, ticket_id, labeller_id, labelled_at, category, urgency, state,
                                         confidence, fields, changed_by, cause)
        select :batch, ticket_id, old_labeller, old_at, old_category, old_urgency, old_state, old_confidence,
               old_fields, :actor, :cause
        from changed
    ), written as (
        insert into daybook.labels (batch_id, seq, labeller_id, labelled_at, confidence, state, category, urgency,
                                    reason, llm_category)
        select :batch, seq, :people, corrected_at, confidence, 'classified', category, urgency, reason, llm_category
        from changed
        {_REPLACING}, llm_category = excluded.llm_category)
    select ticket_id, (old_state, old_category, old_urgency) is distinct from ('classified', category, urgency)
                      or (select degraded is not null from daybook.labellers where id = old_labeller) as counts_differ
    from changed
"""

# The label that people replaced comes back, unless the text has been edited or the category has gone since.
_RESTORE = f"""
    with uncorrected as materialized (
        select t.seq, t.ticket_id, t.text_hash, t.text <> '' as has_text, o.labelled_at as old_at,
               o.category as old_category, o.urgency as old_urgency, o.reason as old_reason, o.fields as old_fields,
               p.labeller_id, p.labelled_at, p.confidence, p.state, p.category, p.urgency
        {_NAMED}
        left join lateral (select * from daybook.past_labels
                           where ticket_id = t.ticket_id and batch_id = :batch and cause <> 'fields'
                             and (labeller_id is distinct from :people or cause in ('revision', 'reclassify'))
                           order by id desc limit 1) p
            on p.cause = 'correction' and p.state <> 'failed'
               and (p.state <> 'classified' or p.category = any(cast(:categories as text[])))
        where c.category is null and o.labeller_id = :people and (p.state is not null or t.text <> '')
    ), kept as (
        insert into daybook.past_labels (batch_id, ticket_id, labeller_id, labelled_at, category, urgency,
                                         fields, changed_by, cause)
        select :batch, ticket_id, :people, old_at, old_category, old_urgency, old_fields, :actor, 'undo'
        from uncorrected
    ), restored as (
        insert into daybook.labels (batch_id, seq, labeller_id, labelled_at, confidence, state, category, urgency,
                                    reason)
        select :batch, seq, labeller_id, labelled_at, confidence, state, category, urgency,
               coalesce(case when category = old_category then old_reason end,
                        (select reason from daybook.answers a
                         where a.labeller_id = u.labeller_id and a.text_hash = u.text_hash and u.has_text))
        from uncorrected u where state is not null
        {_REPLACING}
    ), dropped as (
        delete from daybook.labels
        where batch_id = :batch and seq = any(array(select seq from uncorrected where state is null)))
    select array_agg(ticket_id) as changed, min(seq) filter (where state is null) as first_pending from uncorrected
"""


class Applied(NamedTuple):
    changed: set[str]
    """The tickets whose labels changed, if only in who gave them."""
    counts_differ: bool
    """Whether a digest would tell the difference. It would not where people only confirmed labels."""


async def apply_corrections(tx: Tx, job: Job, batch_id: int, ids: Collection[str], actor: str, cause: str) -> Applied:
    """Give the tickets with these ids their corrections."""
    assert job.classify
    params = corrections.params(job) | label_fields.params(job.classify.fields)
    rows = await tx.all(_APPLY_CORRECTIONS, batch=batch_id, ids=list(ids), actor=actor, cause=cause, **params)
    applied = Applied({row.ticket_id for row in rows}, any(row.counts_differ for row in rows))
    if applied.counts_differ:
        await recount(tx, batch_id)
    return applied


async def restore_uncorrected(tx: Tx, job: Job, batch_id: int, ids: Collection[str], actor: str) -> set[str]:
    """Those of these tickets that have no correction left get their earlier label, or are pending. Returns them."""
    row = await tx.one(_RESTORE, batch=batch_id, ids=list(ids), actor=actor, **corrections.params(job))
    if row.first_pending is not None:
        await lower_watermark(tx, batch_id, row.first_pending - 1)
    await recount(tx, batch_id)
    return set(row.changed or ())


async def drop_borrowed_corrections(tx: Tx, job: str, batch_id: int) -> None:
    """Make the tickets pending that got the correction of another ticket with the same id."""
    first_seq = await tx.value(
        """with dropped as (
               delete from daybook.labels a using daybook.tickets t
               where a.batch_id = :batch and a.labeller_id = :people and t.batch_id = :batch and t.seq = a.seq
                 and t.text <> '' and not exists (select from daybook.corrections where job = :job
                                                  and ticket_id = t.ticket_id and text_hash = t.text_hash)
               returning a.seq)
           select min(seq) from dropped""",
        batch=batch_id,
        job=job,
        people=answers.people(job).id,
    )
    await pending_again(tx, batch_id, first_seq)
