"""Putting a completed batch back when a reread or a reclassification of it does not finish."""

from daybook.ledger import answers, batches, labels, moves, refusals, relabelling
from daybook.messages import Request
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

_SAVE = """
    update daybook.ledger l
    set rolled_back = null,
        rollback = jsonb_build_object('read', to_jsonb(r), 'classified', l.classified, 'accepted', l.accepted,
                                      'options', cast(:options as jsonb))
    from daybook.reads r where l.id = :batch and r.batch_id = l.id
"""

# The last label of each ticket that now has none. For an edited text it is outdated, and the next run redoes it.
_RESTORE_LABELS = f"""
    insert into daybook.labels (batch_id, seq, labeller_id, labelled_at, state, category, urgency, fields,
                                answered_fields, reason)
    select :batch, t.seq, case p.cause when 'revision' then :outdated else p.labeller_id end, p.labelled_at,
           'classified', p.category, p.urgency, p.fields, p.answered_fields,
           (select reason from daybook.answers where labeller_id = p.labeller_id and text_hash = t.text_hash)
    from daybook.tickets t
    cross join lateral (select * from daybook.past_labels
                        where ticket_id = t.ticket_id and batch_id = :batch and cause in ('revision', 'reclassify')
                        order by id desc limit 1 {PLANNER_FENCE}) p
    where t.batch_id = :batch and t.set_aside is null
    on conflict do nothing
"""

_DROP_NEW_UNLABELLED = """
    delete from daybook.tickets t
    where batch_id = :batch and seq > :last_seq and set_aside is null
      and (select true from daybook.labels l where l.batch_id = :batch and l.seq = t.seq) is null
"""

_READ = "cursor, done, source_total, outside, moved, doubt, proved, scope, dialect, replaces"
_RESTORE_READ = f"""
    update daybook.reads r
    set fencing_token = r.fencing_token + 1, fetched = r.fetched - :dropped,
        ({_READ}) = (select {_READ} from jsonb_populate_record(r, cast(:read as jsonb)))
    where batch_id = :batch
"""


async def save(tx: Tx, batch_id: int, request: Request) -> None:
    """As a run opens on a completed batch."""
    options = {name: True for name in request.options if name in Request.FLAGS}
    await tx.execute(_SAVE, batch=batch_id, options=options)


async def discard(tx: Tx, batch_id: int) -> None:
    await tx.execute("update daybook.ledger set rollback = null where id = :batch", batch=batch_id)


async def restore(tx: Tx, batch: Record) -> bool:
    """New labels stay; tickets that the run left without one get their former label back, or go if they are new.

    False, and nothing is changed, if the batch would still lack labels that it had. The caller holds `batches.lock`.
    """
    if not (saved := batch.rollback):
        return False
    await tx.execute("savepoint restore")
    await moves.undo_reread(tx, batch.id, saved["read"]["last_seq"])
    await relabelling.drop_failures(tx, batch.id)
    await refusals.keep_labels(tx, batch.id)
    outdated = answers.outdated(batch.id)
    await answers.add_labeller(tx, outdated)
    await tx.execute(_RESTORE_LABELS, batch=batch.id, outdated=outdated.id)
    dropped = await tx.execute(_DROP_NEW_UNLABELLED, batch=batch.id, last_seq=saved["read"]["last_seq"])
    await tx.execute(_RESTORE_READ, batch=batch.id, dropped=dropped, read=saved["read"])
    await tx.execute(
        """update daybook.ledger set accepted = :accepted, rolled_back = rollback -> 'options', rollback = null
           where id = :batch""",
        batch=batch.id,
        accepted=saved["accepted"],
    )
    await labels.recount(tx, batch.id)
    counts = batches.counts(await batches.summary(tx, batch.id))
    is_whole: bool = not counts.pending and counts.classified >= saved["classified"]
    if not is_whole:
        await tx.execute("rollback to restore")
    return is_whole
