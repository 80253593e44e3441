"""Labels: each ticket's present one, and those that it had before.

The ledger keeps running counts of them, and a watermark: no ticket up to that `seq` is pending.
"""

from collections.abc import Mapping

from daybook.ledger import answers, corrections
from daybook.ledger.answers import BEST_ANSWER, RENAMED_CATEGORY
from daybook.ledger.batches import Batch
from daybook.ledger.corrections import CORRECTION
from daybook.ledger.label_fields import HAS_FIELDS, MERGED, SHOWN
from daybook.ledger.tickets import CHOSEN, UNLABELLED
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

# SQL for the label that a ticket `t` had until only its fields were to be redone, and the LLM's answer for its text.
_STANDING = f"""
    select p.*, own.category as llm_category, case when own.category = p.category then own.reason end as reason
    from (select * from daybook.past_labels where ticket_id = t.ticket_id and batch_id = :batch
          order by id desc limit 1) p
    left join lateral (select * from daybook.answers
                       where labeller_id = any(cast(:llms as bigint[])) and text_hash = t.text_hash limit 1) own on true
    where {HAS_FIELDS} and p.stands
"""
# A ticket gets its correction `c`, or else the label `p` that stands, or else the answer `a`. In a job with fields the
# first two wait for the answer too. A label that stands was never replaced, so the history keeps only changed fields.
_APPLY_ANSWERS = f"""
    with pending as materialized (
        select t.seq, coalesce(c.category, p.category, a.category) as category,
               coalesce(c.corrected_at, p.labelled_at, a.answered_at) as answered_at,
               case when c.category is null then coalesce(p.labeller_id, a.labeller_id) else :people end as labeller_id,
               case when a.state is null and {HAS_FIELDS} then null
                    when c.category is null then coalesce(p.state, a.state) else 'classified' end as state,
               case when c.category is not null then c.confidence
                    when p.stands then p.confidence else a.confidence end as confidence,
               case when c.category is not null then c.urgency
                    when p.stands then p.urgency else a.urgency end as urgency,
               case when p.stands and p.category = coalesce(c.category, p.category) then p.reason
                    when c.category is null or c.category = a.category then a.reason end as reason,
               p.id as past_id, p.fields as past_fields, p.llm_category, f.answered,
               case when {HAS_FIELDS} then {SHOWN.format("f.answered")} end as fields
        from daybook.tickets t
        left join lateral ({BEST_ANSWER}) a on true left join lateral ({CORRECTION}) c on true
        left join lateral ({_STANDING}) p
            on c.category is not null or (p.labeller_id <> :people and a.state in ('classified', 'filtered'))
        left join lateral (
            select {MERGED.format("a.fields", "p.answered_fields")} as answered
            where {HAS_FIELDS} {PLANNER_FENCE}) f on true
        where t.batch_id = :batch and t.seq > :after and t.seq <= :until and {UNLABELLED}
    ), labelled as (
        insert into daybook.labels (batch_id, seq, labeller_id, labelled_at, confidence, state, category,
                                    urgency, reason, llm_category, answered_fields, fields)
        select :batch, seq, labeller_id, answered_at, confidence, state, category, urgency, reason, llm_category,
               answered, case when state = 'classified' then fields end
        from pending where state is not null
    ), stood as (
        select past_id, coalesce(fields, '{{}}') @> coalesce(past_fields, '{{}}') as only_added
        from pending where state is not null and past_id is not null
    ), forgotten as (
        delete from daybook.past_labels where id = any(array(select past_id from stood where only_added))
    ), kept as (
        update daybook.past_labels set stands = null, cause = 'fields'
        where id = any(array(select past_id from stood where not only_added))
    ), n as (
        select count(*) filter (where state = 'classified') as classified,
               count(*) filter (where state = 'filtered') as sampled_out,
               count(*) filter (where state = 'refused') as refused, count(*) filter (where state = 'failed') as failed,
               coalesce(min(seq) filter (where state is null) - 1, :until) as new_watermark
        from pending
    )
    update daybook.ledger l
    set classified = l.classified + n.classified, sampled_out = l.sampled_out + n.sampled_out,
        refused = l.refused + n.refused, failed = l.failed + n.failed, updated_at = now(),
        watermark = case when l.watermark = :after then n.new_watermark else l.watermark end
    from n where l.id = :batch
"""


_RENAME = f"""
    with kept as (
        insert into daybook.past_labels (batch_id, ticket_id, labeller_id, labelled_at, category, urgency,
                                         fields, changed_by, cause)
        select :batch, (select ticket_id from daybook.tickets t where t.batch_id = :batch and t.seq = a.seq),
               labeller_id, labelled_at, category, urgency, fields, :actor, 'rename'
        from daybook.labels a where batch_id = :batch and category = any(:old))
    update daybook.labels
    set category = {RENAMED_CATEGORY}, llm_category = coalesce(cast(:names as jsonb) ->> llm_category, llm_category),
        labeller_id = coalesce(cast(cast(:successors as jsonb) ->> cast(labeller_id as text) as bigint), labeller_id)
    where batch_id = :batch and (category = any(:old) or llm_category = any(:old) or labeller_id = any(:labellers))
"""


async def apply_answers(tx: Tx, batch: Batch, after: int, until: int) -> None:
    """Give each pending ticket in this range of `seq` its correction, or else the best answer for its text."""
    best_answer = await answers.best_answer_params(tx, batch.job, batch.prompt, batch.id)
    await tx.execute(
        _APPLY_ANSWERS, batch=batch.id, after=after, until=until, **best_answer, **corrections.params(batch.job)
    )


async def rename(tx: Tx, batch_id: int, names: Mapping[str, str], successors: Mapping[int, int], actor: str) -> None:
    """Rename categories, and credit each labeller's labels to its successor."""
    await tx.execute(
        _RENAME,
        batch=batch_id,
        actor=actor,
        names=names,
        old=list(names),
        successors={str(old): new for old, new in successors.items()},
        labellers=list(successors),
    )


async def pending_again(tx: Tx, batch_id: int, first_seq: int | None) -> None:
    """After labels have been deleted. `first_seq` is the lowest of them, or None if there were none."""
    if first_seq is not None:
        await lower_watermark(tx, batch_id, first_seq - 1)
        await recount(tx, batch_id)


async def lower_watermark(tx: Tx, batch_id: int, seq: int) -> None:
    await tx.execute(
        "update daybook.ledger set watermark = least(watermark, :seq) where id = :batch", batch=batch_id, seq=seq
    )


async def erase_reasons(tx: Tx, batch_id: int, seqs: list[int] | None) -> None:
    """For the tickets with these `seqs`, or all. They also leave the failure queue, since no retry has their text."""
    chosen = {"batch": batch_id, "seqs": seqs}
    failures = await tx.execute(f"delete from daybook.labels where {CHOSEN} and state = 'failed'", **chosen)
    if failures:
        await recount(tx, batch_id)
    await tx.execute(
        f"update daybook.labels set reason = null where {CHOSEN} and state = 'classified' and reason is not null",
        **chosen,
    )


async def recount(tx: Tx, batch_id: int) -> None:
    """Set the ledger's running counts from the labels themselves."""
    await tx.execute("select from daybook.ledger where id = :batch for no key update", batch=batch_id)
    await tx.execute(
        """update daybook.ledger set (classified, sampled_out, refused, failed) = (
               select count(*) filter (where state = 'classified'), count(*) filter (where state = 'filtered'),
                      count(*) filter (where state = 'refused'), count(*) filter (where state = 'failed')
               from daybook.labels where batch_id = :batch)
           where id = :batch""",
        batch=batch_id,
    )
