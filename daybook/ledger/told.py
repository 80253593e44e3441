"""What people were last told: the latest of a digest and its amendments that may have reached them.

When figures change, the caller takes `hold` of these notices and calls `withdraw_unsent`. If nobody has been told
anything, it rewrites the digest. Otherwise it records the next amendment, if the difference matters.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from daybook.ledger import outbox
from daybook.notices.bodies import Told, WindowBody
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

# SQL for a ticket `t`, as a notice remembers it. A hash, so that `forget` has no id to look for.
TICKET_HASH = "hashtextextended(t.ticket_id, 0)"

_OF_BATCH = "n.batch_key = :key and n.type in ('digest', 'amendment')"
_OF_PERIODS = "n.job = :job and n.type in ('period_digest', 'period_amendment')"
_NOTICES = """
    select n.id, n.body, n.created_at, coalesce((n.body -> 'number')::int, 0) as number,
           coalesce(n.urgent, '{{}}') as hashes, d.*
    from daybook.notices n cross join lateral (
        select count(*) = 0 as silent, coalesce(bool_or(reached or state = 'sending'), false) as reached,
               array_agg(channel) filter (where reached or due_at is not null) as channels
        from daybook.deliveries where notice_id = n.id) d
    where {} order by number
"""
_NOTE_URGENT = f"""
    update daybook.notices set urgent = array(
        select {TICKET_HASH} from daybook.labels a
        cross join lateral (select ticket_id from daybook.tickets
                            where batch_id = a.batch_id and seq = a.seq {PLANNER_FENCE}) t
        where a.batch_id = :batch and a.state = 'classified' and a.urgency = 'high')
    where id = :notice and exists (select from daybook.deliveries where notice_id = :notice)
"""

Change = Callable[[dict[str, Any]], dict[str, Any]]


class Series(NamedTuple):
    """A digest and its amendments, as a condition on the notices `n`."""

    where: str
    params: dict[str, Any]


class LastTold(NamedTuple):
    body: dict[str, Any]
    figures: Told
    number: int
    """The amendment's, or 0 for the digest."""
    hashes: list[int]
    """Of the tickets that were urgent then. For a route, of all its tickets too."""
    channels: set[str]
    """Those that have had the digest, or will."""


def of_batch(batch_key: str, routed_to: str | None = None) -> Series:
    """A channel with a route has a series of its own, which holds counts and no text."""
    where = f"{_OF_BATCH} and n.body #>> '{{selection,channel}}' is not distinct from :channel"
    return Series(where, {"key": batch_key, "channel": routed_to})


def of_period(job: str, label: str) -> Series:
    return Series(f"{_OF_PERIODS} and n.body ->> 'label' = :label", {"job": job, "label": label})


async def notices(tx: Tx, series: Series) -> list[Record]:
    """The digest, then its amendments. One is `silent` if it is to go to no channel."""
    return await tx.all(_NOTICES.format(series.where), **series.params)


async def hold(tx: Tx, series: Series) -> list[Record]:
    """As `notices`, and no delivery of them begins until the transaction ends."""
    await tx.execute(
        f"""select from daybook.notices n join daybook.deliveries d on d.notice_id = n.id
            where {series.where} order by n.id, d.channel for no key update of d""",
        **series.params,
    )
    return await notices(tx, series)


async def withdraw_unsent(tx: Tx, held: Sequence[Record]) -> LastTold | None:
    """Delete the amendments after the last notice that may have reached somebody. Returns that one, if there is one."""
    last = next((notice for notice in reversed(held) if notice.reached), None)
    if unsent := [notice.id for notice in held if notice.number > (last.number if last else 0)]:
        await tx.execute("delete from daybook.notices where id = any(:ids)", ids=unsent)
    if not last:
        return None
    figures = Told.model_validate(last.body | {"as_of": last.body.get("as_of") or last.created_at})
    channels = {channel for notice in held for channel in notice.channels or ()}
    return LastTold(last.body, figures, last.number, last.hashes, channels)


async def rewrite(tx: Tx, notice: str, body: WindowBody, hashes: Collection[int] = ()) -> None:
    """For a notice that has reached nobody. `hashes` are as in `LastTold`."""
    await tx.execute(
        "update daybook.notices set body = :body, urgent = :hashes where id = :id",
        id=notice,
        body=body,
        hashes=list(hashes) or None,
    )


async def note_urgent(tx: Tx, notice: str, batch_id: int) -> None:
    """A notice names only ten urgent tickets, so all are noted, to tell later which are new."""
    await tx.execute(_NOTE_URGENT, notice=notice, batch=batch_id)


async def edit(tx: Tx, batch_key: str, change: Change) -> None:
    """Change the stored bodies of the batch's digests and amendments, and tell nobody."""
    await _edit(tx, _OF_BATCH, change, key=batch_key)


async def edit_periods(tx: Tx, job: str, change: Change) -> None:
    await _edit(tx, _OF_PERIODS, change, job=job)


async def _edit(tx: Tx, where: str, change: Change, **params: str) -> None:
    for notice in await tx.all(f"select id, body from daybook.notices n where {where}", **params):
        await outbox.set_body(tx, notice.id, change(notice.body))
