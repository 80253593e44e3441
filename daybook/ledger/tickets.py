"""Storing screened tickets, and erasing their text. Of two versions of a ticket, the newer wins."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from daybook.common.tickets import Ticket
from daybook.servers.postgres.bulk import columns, rows_sql
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

# SQL for rows of :batch with one of :seqs, or for all of them where :seqs is null.
CHOSEN = "batch_id = :batch and (cast(:seqs as bigint[]) is null or seq = any(:seqs))"
# SQL for a ticket `t` of :batch that is pending. Most lie past the last label, which spares them the probe.
UNLABELLED = """
    t.set_aside is null
    and (t.seq > coalesce((select seq from daybook.labels where batch_id = :batch order by seq desc limit 1), 0)
         or (select true from daybook.labels l where l.batch_id = t.batch_id and l.seq = t.seq) is null)
"""
# SQL for whether a correction `c` with a ticket `t`'s id is its own. Where a source reuses ids, only the text tells.
SAME_TICKET = "(c.text_hash = t.text_hash or not (select reuses_ids from daybook.reads where batch_id = t.batch_id))"

_NEVER = datetime.min.replace(tzinfo=UTC)

_TYPES = {"created_at": "timestamptz", "source_updated_at": "timestamptz", "text_hash": "bytea"}
_GIVEN = rows_sql(**{name: _TYPES.get(name, "text") for name in Ticket._fields})
_ARRIVALS = f"""
    select :last_seq + n.place as seq, n.ticket_id, n.created_at, n.source_updated_at, n.channel, n.language,
           n.text_hash, f.job is not null as forgotten,
           case when f.job is null then n.text else '' end as text,
           case when f.job is null then n.set_aside else 'filtered' end as set_aside,
           case when f.job is null then n.why else 'forgotten' end as why,
           case when f.job is null then cast(n.extra as jsonb) end as extra
    from {_GIVEN} n
    left join daybook.forgotten f on f.job = :job and f.ticket_id = n.ticket_id
"""

_ADD = f"""
    with added as (
        insert into daybook.tickets (batch_id, seq, ticket_id, created_at, source_updated_at, channel, language, text,
                                     text_hash, set_aside, why, extra)
        select :batch, seq, ticket_id, created_at, source_updated_at, channel, language, text, text_hash, set_aside,
               why, extra
        from ({_ARRIVALS}) n
        on conflict (ticket_id, batch_id) do nothing
        returning set_aside
    ), n as (
        select count(*) as added, count(*) filter (where set_aside = 'filtered') as filtered,
               count(*) filter (where set_aside = 'rejected') as rejected
        from added
    )
    update daybook.reads r
    set fetched = r.fetched + n.added, filtered = r.filtered + n.filtered, rejected = r.rejected + n.rejected,
        last_seq = r.last_seq + :count, placed = r.placed and n.added = 0
    from n where batch_id = :batch
    returning n.added
"""

# A ticket whose text has changed takes its new place in the order of arrival, and loses its label.
# Only a later edit takes a text away, so that a misread source erases nothing.
_REPLACE = f"""
    with newer as (
        select n.*, o.seq as old_seq, o.set_aside as old_set_aside,
               (o.text_hash, o.set_aside) is distinct from (n.text_hash, n.set_aside) as changed
        from ({_ARRIVALS}) n
        cross join lateral (select * from daybook.tickets
                            where ticket_id = n.ticket_id and batch_id = :batch {PLANNER_FENCE}) o
        where not n.forgotten and n.set_aside is distinct from 'rejected'
          and (coalesce(n.source_updated_at, '-infinity') >= coalesce(o.source_updated_at, '-infinity')
               or o.unseen and (select replaces is not null from daybook.reads where batch_id = :batch))
          and (o.text_hash, o.set_aside, o.created_at, o.source_updated_at) is distinct from
              (n.text_hash, n.set_aside, n.created_at, n.source_updated_at)
          and (n.text <> '' or o.set_aside is not null
               or not :keep_texts and n.source_updated_at > coalesce(o.source_updated_at, o.created_at))
    ), written as (
        insert into daybook.tickets as t (batch_id, seq, ticket_id, created_at, source_updated_at, channel, language,
                                          text, text_hash, set_aside, why, extra)
        select :batch, case when changed then seq else old_seq end, ticket_id, created_at, source_updated_at,
               channel, language, text, text_hash, set_aside, why, extra
        from newer
        on conflict (ticket_id, batch_id) do update
        set (seq, created_at, source_updated_at, channel, language, text_hash, set_aside, why) =
            (excluded.seq, excluded.created_at, excluded.source_updated_at, excluded.channel, excluded.language,
             excluded.text_hash, excluded.set_aside, excluded.why),
            text = case when excluded.seq = t.seq then t.text else excluded.text end,
            extra = case when excluded.seq = t.seq and t.text = '' then t.extra else excluded.extra end
    ), unlabelled as (
        delete from daybook.labels where batch_id = :batch and seq = any(array(select old_seq from newer where changed))
        returning *
    ), remembered as (
        insert into daybook.past_labels (batch_id, ticket_id, labeller_id, labelled_at, category, urgency,
                                         fields, answered_fields, changed_by, cause)
        select :batch, n.ticket_id, u.labeller_id, u.labelled_at, u.category, u.urgency, u.fields, u.answered_fields,
               'source', 'revision'
        from unlabelled u join newer n on n.old_seq = u.seq where u.state = 'classified'
    ), overtaken as (
        update daybook.past_labels set stands = null
        where ticket_id = any(array(select ticket_id from newer where changed)) and batch_id = :batch and stands
    ), recounted as (
        update daybook.ledger
        set classified = classified - (select count(*) from unlabelled where state = 'classified'),
            sampled_out = sampled_out - (select count(*) from unlabelled where state = 'filtered'),
            refused = refused - (select count(*) from unlabelled where state = 'refused'),
            failed = failed - (select count(*) from unlabelled where state = 'failed')
        where id = :batch
    )
    update daybook.reads
    set filtered = filtered + (select count(*) filter (where set_aside = 'filtered')
                                      - count(*) filter (where old_set_aside = 'filtered') from newer),
        rejected = rejected - (select count(*) from newer where old_set_aside = 'rejected')
    where batch_id = :batch
    returning (select count(*) from newer where changed)
"""

_MARK_SEEN = f"""
    update daybook.tickets set unseen = null
    where batch_id = :batch and seq = any(array(
        select o.seq from unnest(cast(:ids as text[])) n (ticket_id)
        cross join lateral (select seq, unseen from daybook.tickets
                            where ticket_id = n.ticket_id and batch_id = :batch {PLANNER_FENCE}) o
        where o.unseen))
"""

# A ticket without a label cannot get one without its text, so it is set aside.
_SET_ASIDE_UNLABELLED = f"""
    with aside as (
        update daybook.tickets t set set_aside = 'filtered', why = :why
        where {CHOSEN} and {UNLABELLED} returning seq)
    update daybook.reads set filtered = filtered + (select count(*) from aside) where batch_id = :batch
"""

_ERASE_EMBEDDINGS = """
    with batch as (select batch_key from daybook.ledger where id = :batch)
    delete from daybook.embeddings where holder = (table batch) and text_hash = any(array(
        select text_hash from daybook.embeddings where holder = (table batch)
        except select text_hash from daybook.tickets where batch_id = :batch and text <> ''))
"""


class Stored(NamedTuple):
    added: int
    changed: int
    """Those added, and those that have a new text."""


async def store(
    tx: Tx, job: str, batch_id: int, last_seq: int, tickets: Iterable[Ticket], *, keep_texts: bool = False
) -> Stored:
    """The caller holds the lock on the batch's row in `reads`. With `keep_texts`, no edit empties a text."""
    newest: dict[str, Ticket] = {}
    for ticket in tickets:
        if (other := newest.get(ticket.ticket_id)) is None or recency(ticket) >= recency(other):
            newest[ticket.ticket_id] = ticket
    if not newest:
        return Stored(0, 0)
    params = columns(Ticket._fields, newest.values())
    added = await tx.value(_ADD, count=len(newest), job=job, batch=batch_id, last_seq=last_seq, **params)
    if added == len(newest):
        return Stored(added, added)
    # Keeps `upsert` from labelling a version that is being replaced.
    await tx.execute("select from daybook.ledger where id = :batch for no key update", batch=batch_id)
    replaced = await tx.value(_REPLACE, keep_texts=keep_texts, job=job, batch=batch_id, last_seq=last_seq, **params)
    await tx.execute(_MARK_SEEN, batch=batch_id, ids=list(newest))
    return Stored(added, added + replaced)


async def any_usable(tx: Tx, batch_id: int, *, with_unseen: bool) -> bool:
    return bool(
        await tx.value(
            """select exists (select from daybook.tickets
                              where batch_id = :id and set_aside is null and (:with_unseen or unseen is not true))""",
            id=batch_id,
            with_unseen=with_unseen,
        )
    )


async def ids(tx: Tx, batch_id: int) -> list[str]:
    return await tx.values("select ticket_id from daybook.tickets where batch_id = :id", id=batch_id)


async def erase_text(tx: Tx, batch_id: int, seqs: list[int] | None, why: str) -> int:
    """For the tickets with these `seqs`, or all. Returns how many still had text."""
    erased = await tx.execute(
        f"update daybook.tickets set text = '', extra = null where {CHOSEN} and (text <> '' or extra is not null)",
        batch=batch_id,
        seqs=seqs,
    )
    await tx.execute(_SET_ASIDE_UNLABELLED, batch=batch_id, seqs=seqs, why=why)
    return erased


async def erase_embeddings(tx: Tx, batch_id: int) -> None:
    """All but those of texts that the batch still has, so those from before an edit go too."""
    await tx.execute(_ERASE_EMBEDDINGS, batch=batch_id)


def recency(ticket: Ticket) -> tuple[bool, datetime]:
    return ticket.set_aside != "rejected", ticket.source_updated_at or _NEVER
