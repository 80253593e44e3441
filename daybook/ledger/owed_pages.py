"""Reading an output's owed pages, and settling them.

A ticket is put on an owed page before anything is sent for it, and leaves it only for a receipt. So whatever a crash
interrupts is sent again, as it is by then. Labels are read when they are sent, and are never queued.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from daybook.ledger.outputs import SETTLED
from daybook.ledger.owed import OF_BATCH, TICKET, UNDECIDED, Target
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx


class Contents(NamedTuple):
    """The present state of a page's tickets."""

    labels: list[dict[str, Any]]
    hashes: list[int]
    removed: dict[str, bool]
    """The tickets without a label, and whether another batch has taken each."""
    undecided: list[str]


async def next_due(tx: Tx, output_id: int, but: UUID | None) -> Record | None:
    """Of the newest batch, so that today's labels do not wait behind last year's."""
    return await tx.first(
        f"""select *, (select batch_key from daybook.ledger where id = p.batch_id) from daybook.owed_pages p
            where output_id = :output and id is distinct from :but and due_at <= now() and {SETTLED.format("p")}
            order by batch_id desc limit 1""",
        output=output_id,
        but=but,
    )


async def read(tx: Tx, target: Target, batch_id: int, ids: Sequence[str]) -> Contents:
    await tx.plan(seqscan=False)
    await tx.execute("set local time zone 'UTC'")
    names = ", ".join(f"r.{name}" for name in ("ticket_id", *target.columns))
    row = await tx.one(
        f"""with given as materialized (
                select i.id, r.* from unnest(cast(:ids as text[])) i (id)
                left join lateral (select row_to_json(label) as label, {target.hash} as hash
                                   from (select {names} from daybook.results r
                                         where batch_id = :batch and ticket_id = i.id {PLANNER_FENCE}) r,
                                        lateral (select r.*) label) r on true
            ), unlabelled as (
                select id, exists (select from ({TICKET.format("g.id")}) t where {UNDECIDED}) as undecided,
                       exists (select from daybook.tickets t join daybook.ledger l on l.id = t.batch_id
                               where t.ticket_id = g.id and t.batch_id <> :batch and t.set_aside is null
                                 and not l.ad_hoc and l.job = (select job from daybook.ledger where id = :batch)
                                 and not (select reuses_ids from daybook.reads where batch_id = l.id)) as moved
                from given g where hash is null)
            select json_agg(label) as labels, array_agg(hash) as hashes,
                   (select json_object_agg(id, moved) from unlabelled where not undecided) as removed,
                   array(select id from unlabelled where undecided) as undecided
            from given where hash is not null""",
        batch=batch_id,
        ids=list(ids),
    )
    return Contents(row.labels or [], row.hashes or [], row.removed or {}, row.undecided)


async def settle(
    tx: Tx, page: Record, hashes: Mapping[str, int | None], skips: Mapping[str, str], declined: Collection[str]
) -> None:
    """Give receipts with these hashes. Of the page, only the tickets that were declined stay."""
    await tx.execute(
        f"""with added as (
                insert into daybook.receipts (output_id, batch_id, ticket_id, hash, skipped)
                select :output, :batch, id, hash, cast(:skips as jsonb) ->> id
                from unnest(cast(:ids as text[]), cast(:hashes as bigint[])) given (id, hash)
                on conflict do nothing returning hash, skipped)
            update daybook.output_batches
            set (delivered, skipped) = (select delivered + count(hash) - count(a.skipped),
                                               output_batches.skipped + count(a.skipped) from added a)
            where {OF_BATCH}""",
        output=page.output_id,
        batch=page.batch_id,
        ids=list(hashes),
        hashes=list(hashes.values()),
        skips=dict(skips),
    )
    if not declined:
        await tx.execute("delete from daybook.owed_pages where id = :id", id=page.id)


async def put_off(tx: Tx, page_id: UUID, declined: Collection[str], error: str, wait: float) -> datetime:
    """Returns when the declined tickets are tried again."""
    due: datetime = await tx.value(
        """update daybook.owed_pages
           set tickets = :tickets, size = :size, refusals = refusals + 1, error = :error,
               due_at = now() + :wait * interval '1 s'
           where id = :id returning due_at""",
        id=page_id,
        tickets=list(declined),
        size=len(declined),
        error=error,
        wait=wait,
    )
    return due


async def owe_again(tx: Tx, page: Record) -> None:
    """For a worker that was fenced off while it sent the page: it may have written over newer labels."""
    await tx.execute(
        """with page as (insert into daybook.owed_pages (output_id, batch_id, tickets, size)
                         values (:output, :batch, :tickets, :size))
           insert into daybook.output_marks (output_id, batch_id) values (:output, :batch)""",
        output=page.output_id,
        batch=page.batch_id,
        tickets=page.tickets,
        size=page.size,
    )
