"""What an output is owed: the tickets whose present label is not the one on their receipt."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from daybook.ledger import batches
from daybook.ledger.outputs import SETTLED
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

OF_BATCH = "output_id = :output and batch_id = :batch"
TICKET = f"select * from daybook.outcomes where batch_id = :batch and ticket_id = {{0}} {PLANNER_FENCE}"
# A label that is being redone is neither owed nor withdrawn.
UNDECIDED = "state in ('pending', 'failed')"


class Target(NamedTuple):
    """An output, as far as comparing needs it."""

    id: int | None
    """None for one that is not recorded, and so has nothing."""
    columns: Sequence[str]
    form: int

    @property
    def hash(self) -> str:
        """SQL for a row `r` of the view `results`."""
        return f"hash_record_extended(row({', '.join(f'r.{name}' for name in self.columns)}), {self.form})"


def _differing(target: Target) -> str:
    """SQL for the batch's tickets that are owed, on a page already or not.

    Labels and receipts are each read once and then paired, since a join would look up one for each of the other.
    """
    return f"""
        select ticket_id from (
            select ticket_id, max(present) as present, max(receipt) as receipt
            from (select r.*, null as receipt from daybook.labels a
                  cross join lateral (select ticket_id, {target.hash} as present from daybook.results r
                                      where batch_id = :batch and seq = a.seq {PLANNER_FENCE}) r
                  where a.batch_id = :batch
                  union all
                  select ticket_id, null, hash from daybook.receipts where {OF_BATCH}) halves
            group by ticket_id) k
        where case when present is not null then receipt is distinct from present
                   else not exists (select from ({TICKET.format("k.ticket_id")}) t where {UNDECIDED}) end
        union
        select unnest(tickets) from daybook.owed_pages where {OF_BATCH}
    """


# While an output has nothing of a batch, no label needs to be read.
_ALL = f"""
    select ticket_id from daybook.tickets t
    where batch_id = :batch
      and (select state = 'classified' from daybook.labels where batch_id = :batch and seq = t.seq {PLANNER_FENCE})
"""


async def _owed_sql(tx: Tx, target: Target, batch_id: int) -> str:
    await tx.plan(seqscan=False, memoize=False)
    has_some = await tx.value(
        f"""select exists (select from daybook.receipts where {OF_BATCH})
                or exists (select from daybook.owed_pages where {OF_BATCH})""",
        output=target.id,
        batch=batch_id,
    )
    return _differing(target) if has_some else _ALL


async def tickets(tx: Tx, target: Target, batch_id: int) -> list[str]:
    """The tickets that are owed at this moment, whatever the marks say. It changes nothing."""
    owed = await _owed_sql(tx, target, batch_id)
    return await tx.values(f"select ticket_id from ({owed}) o order by 1", output=target.id, batch=batch_id)


async def count_receipts(tx: Tx, output_id: int, batch_id: int, without: Collection[str] = ()) -> Record:
    return await tx.one(
        f"""select count(*) filter (where skipped is null) as delivered, count(skipped) as skipped
            from daybook.receipts
            where {OF_BATCH} and hash is not null and ticket_id not in (select unnest(cast(:without as text[])))""",
        output=output_id,
        batch=batch_id,
        without=list(without),
    )


async def next_marked(tx: Tx, output_id: int) -> tuple[int, list[int]] | None:
    """A batch to compare, with its marks. It waits for whoever is changing the batch, and may have left none."""
    row = await tx.first(
        f"""select batch_id, array(select id from daybook.output_marks
                                   where output_id = :output and batch_id = m.batch_id) as marks
            from daybook.output_marks m where output_id = :output and {SETTLED.format("m")}
            order by batch_id desc limit 1""",
        output=output_id,
    )
    if row:
        await batches.wait_for_writers(tx, row.batch_id)
    return row and (row.batch_id, row.marks)


async def compare(tx: Tx, target: Target, batch_id: int, marks: list[int], page_size: int) -> None:
    """Put what is owed of the batch on pages. The marks were read first, so any later change leaves one behind."""
    assert target.id
    params = {"output": target.id, "batch": batch_id}
    await tx.execute(
        f"""with owed as materialized ({await _owed_sql(tx, target, batch_id)}),
                 old_pages as (delete from daybook.owed_pages where {OF_BATCH}),
                 marks as (delete from daybook.output_marks where id = any(:marks))
            insert into daybook.owed_pages (output_id, batch_id, tickets, size)
            select :output, :batch, array_agg(ticket_id), count(*)
            from (select ticket_id, (row_number() over (order by ticket_id collate "C") - 1) / :size as page
                  from owed) numbered
            group by page""",
        marks=marks,
        size=page_size,
        **params,
    )
    await tx.execute(
        f"""delete from daybook.receipts
            where {OF_BATCH} and exists (select from daybook.receipts where {OF_BATCH})
              and ticket_id = any(array(select unnest(tickets) from daybook.owed_pages where {OF_BATCH}))""",
        **params,
    )
    await tx.execute(
        f"""update daybook.output_batches set (delivered, skipped, compared_at) = (:delivered, :skipped, now())
            where {OF_BATCH}""",
        **(await count_receipts(tx, target.id, batch_id))._asdict(),
        **params,
    )
