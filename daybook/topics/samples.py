"""Reading a batch's tickets, and a sample of them and of earlier windows whose size has a bound."""

from collections.abc import Sequence
from math import ceil
from statistics import median_low
from typing import NamedTuple

import numpy as np

from daybook.ledger.batches import Batch
from daybook.ledger.ticket_topics import topic_of
from daybook.servers.postgres.bulk import columns, rows_sql
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx
from daybook.time.windows import Size
from daybook.topics.boilerplate import Boilerplate

PAGE = 2000  # tickets
_PRESENT, _EARLIER = 2000, 4000  # tickets in a sample
WINDOWS: dict[Size, int] = {"hour": 168, "day": 28, "week": 13, "month": 12}  # earlier ones that count
_GOLDEN = 0.6180339887498949  # its multiples fall evenly, and in step with no pattern of arrival

_WINDOW = """
    l.id, l.batch_key, l.window_end, l.classified as volume,
    (select coalesce(max(seq), 0) from daybook.labels where batch_id = l.id) as last_seq,
    (select newest_topic from daybook.groupings where batch_id = l.id and tries = 0) as newest_topic
"""
# With a join in place of the subqueries, all of the job's windows would be read and sorted.
_BEFORE = f"""
    select {_WINDOW} from daybook.ledger l
    where l.job = (select job from daybook.ledger where id = :batch)
      and l.window_end <= (select window_start from daybook.ledger where id = :batch)
      and not l.ad_hoc and l.classified > 0
      and (l.completed_at is not null or (select tries = 0 from daybook.groupings where batch_id = l.id))
    order by l.window_end desc limit :limit
"""
_TICKETS = f"""
    select n.batch_id, n.seq, t.ticket_id, t.text, a.category, {topic_of("n")}
    from {rows_sql(batch_id="bigint", seq="bigint")} n,
         lateral (select ticket_id, text from daybook.tickets
                  where batch_id = n.batch_id and seq = n.seq and text <> '' {PLANNER_FENCE}) t,
         lateral (select category from daybook.labels
                  where batch_id = n.batch_id and seq = n.seq and state = 'classified' {PLANNER_FENCE}) a
    order by n.place
"""


class Ticket(NamedTuple):
    batch_id: int
    seq: int
    ticket_id: str
    text: str
    category: str
    topic_id: int | None


async def window(tx: Tx, batch_id: int) -> Record:
    return await tx.one(f"select {_WINDOW} from daybook.ledger l where id = :batch", batch=batch_id)


async def windows_before(tx: Tx, batch_id: int, size: Size) -> list[Record]:
    """Those with tickets, the latest first."""
    return await tx.all(_BEFORE, batch=batch_id, limit=WINDOWS[size])


async def draw(tx: Tx, present: Record, earlier: Sequence[Record]) -> list[Ticket]:
    """Classified tickets that still have their text, the present window's first."""
    places = [(present.id, seq) for seq in _seqs(present, _PRESENT)]
    if earlier:  # a flood gets little more room than an ordinary window
        most = min(_EARLIER // len(earlier), 2 * median_low(other.volume for other in earlier) + 20)
        places += [(other.id, seq) for other in earlier for seq in _seqs(other, most)]
    await tx.plan(seqscan=False)
    return [Ticket(*row) for row in await tx.all(_TICKETS, **columns(["batch_id", "seq"], places))] if places else []


def without_boilerplate(sample: Sequence[Ticket]) -> tuple[Boilerplate, list[Ticket]]:
    """This takes a while, so call it in a thread."""
    found = Boilerplate([t.text for t in sample], [t.category for t in sample], [t.batch_id for t in sample])
    return found, [ticket._replace(text=found.strip(ticket.text)) for ticket in sample]


async def page(tx: Tx, batch: Batch, after: int) -> list[tuple[int, str, str]]:
    """The seq, text and category of the next tickets. Joined here, since the planner knows nothing of a new batch."""
    await tx.plan(seqscan=False)
    span = "where batch_id = :batch and seq > :after and seq <= :until"
    params = {"batch": batch.id, "after": after, "until": after + PAGE}
    labels = await tx.all(f"select seq, category from daybook.labels {span} and state = 'classified'", **params)
    categories = {seq: category for seq, category in labels}  # noqa: C416
    texts = await tx.all(f"select seq, text from daybook.tickets {span} and text <> ''", **params)
    return [(seq, text, categories[seq]) for seq, text in texts if seq in categories]


def _seqs(window: Record, wanted: int) -> list[int]:
    """Rereads and filters leave gaps, so more places are tried than tickets are wanted."""
    tries = ceil(wanted * window.last_seq / max(window.volume, 1))
    if tries >= window.last_seq:
        return list(range(1, min(window.last_seq, 50 * wanted) + 1))
    places = np.arange(min(tries, 50 * wanted)) * _GOLDEN % 1 * window.last_seq
    seqs: list[int] = np.unique(places.astype(int) + 1).tolist()
    return seqs
