"""The tickets that a review chooses among: a random sample of the latest batches, and what people have labelled."""

from datetime import timedelta

from daybook.jobs.model import Job
from daybook.ledger.corrections import CORRECTION, ITS_TICKET, LATEST, params
from daybook.ledger.draws import LOT
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

SIZE = 10_000
_SPAN = timedelta(days=90)  # before the job's newest batch
_MOST_CORRECTIONS = 5000

_OFFERED = "daybook.ledger where job = :job and classified > 0 and coalesce(batch_key = :key, not ad_hoc)"
_BATCHES = f"""
    select id, batch_key, classified from (
        select *, sum(classified) over (order by window_end desc, id) - classified as newer_tickets
        from {_OFFERED} and window_end > (select max(window_end) from {_OFFERED}) - cast(:span as interval)) l
    where newer_tickets < :size
"""


def _described(tickets: str, labels: str = "true") -> str:
    """SQL for the tickets `t` of batches `l`. They are sorted first, so that only those within the limit are looked up.

    `answer` and `answered_by` are a model's, also where a person has replaced its label.
    """
    return f"""
    select t.batch_id, chosen.batch_key, t.ticket_id, t.created_at, t.text,
           t.text_hash, a.category, a.urgency, a.confidence, a.reason, a.llm_category, a.fields,
           c.category as correction,
           (select name from daybook.labellers where id = a.labeller_id) as labelled_by,
           case when a.labeller_id = :people then p.category else a.category end as answer,
           case when a.labeller_id = :people then p.labeller_id else a.labeller_id end as answered_by
    from (select l.batch_key, t.batch_id, t.seq, {LOT} as lot from {tickets} order by lot {PLANNER_FENCE}) chosen
    cross join lateral (select * from daybook.labels
                        where batch_id = chosen.batch_id and seq = chosen.seq and {labels} {PLANNER_FENCE}) a
    cross join lateral (select * from daybook.tickets where batch_id = a.batch_id and seq = a.seq {PLANNER_FENCE}) t
    left join lateral ({CORRECTION}) c on true
    left join lateral (select * from daybook.past_labels
                       where a.labeller_id = :people and ticket_id = t.ticket_id and batch_id = t.batch_id
                         and labeller_id <> :people order by id desc limit 1) p on true
    order by chosen.lot limit :most
"""


# Lots are spread evenly from -2^63 to 2^63, so most of a large batch need not be sorted. A tenth more is to spare.
_IS_LOW = f"{LOT} < (cast(1.1 as float) * cast(:size as int) / l.classified * 2 - 1) * 2 ^ 63"
_SAMPLE = _described(
    tickets=f"""({_BATCHES}) l,
                lateral (select * from daybook.tickets t where batch_id = l.id and text <> ''
                         and (cast(:only as text[]) is not null or {_IS_LOW}) {PLANNER_FENCE}) t""",
    labels="""state = 'classified'
              and (cast(:only as text[]) is null or category = any(:only) or labeller_id = :people)""",
)
_CORRECTED = _described(
    tickets=f"""(select * from ({LATEST.format(":job")}) latest order by corrected_at desc limit :most) c,
                lateral ({ITS_TICKET}) t,
                lateral (select batch_key from daybook.ledger where id = t.batch_id {PLANNER_FENCE}) l""",
)


async def sample(tx: Tx, job: Job, key: str | None, categories: list[str] | None, most: int) -> list[Record]:
    """Labelled tickets that have their text, the lowest lot first. `categories` go by what a model gave."""
    await tx.plan(seqscan=False, memoize=False)
    rows = await tx.all(_SAMPLE, key=key, only=categories, most=most, size=max(most, SIZE), span=_SPAN, **params(job))
    return [row for row in rows if (row.answer or row.correction) and (not categories or row.answer in categories)]


async def corrected(tx: Tx, job: Job) -> list[Record]:
    """The latest, of any batch."""
    await tx.plan(seqscan=False, memoize=False)
    return [row for row in await tx.all(_CORRECTED, most=_MOST_CORRECTIONS, **params(job)) if row.correction]
