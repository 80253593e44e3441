"""Where a consumer gets its texts, and where its answers go."""

from typing import Protocol

from daybook.ledger import answers, corrections
from daybook.ledger.answers import BEST_ANSWER, Answer, DeferredText, Text
from daybook.ledger.batches import Batch
from daybook.ledger.corrections import CORRECTION
from daybook.ledger.label_fields import HAS_FIELDS
from daybook.ledger.tickets import UNLABELLED
from daybook.servers.postgres.db import PLANNER_FENCE, Tx


class Feed(Protocol):
    offset: int | None
    """How far it has handed texts out."""
    has_more: bool
    """Whether `take` could give more at once."""
    ended: bool
    """Whether nothing more will come."""

    async def take(self, tx: Tx, count: int) -> list[Text]:
        """Of the next so many texts, those that have no answer yet."""

    async def save(self, tx: Tx, given: list[Answer], deferred: list[DeferredText]) -> None: ...


# A corrected ticket needs no answer, except for its fields.
_TAKE = f"""
    select r.done, r.last_seq, t.hashes, t.texts, t.attempts
    from daybook.reads r, (
        select array_agg(t.text_hash) as hashes, array_agg(t.text) as texts, array_agg(s.attempts) as attempts
        from daybook.tickets t
        left join lateral (select * from daybook.retries
                           where batch_id = :batch and text_hash = t.text_hash
                             and (select true from daybook.retries where batch_id = :batch limit 1)
                           {PLANNER_FENCE}) s on true
        where t.batch_id = :batch and t.seq > :after and t.seq <= :until and {UNLABELLED}
          and (select true from ({BEST_ANSWER}) a) is null
          and ({HAS_FIELDS} or (select true from ({CORRECTION}) c) is null)
          and (s.retry_at is null or s.retry_at <= now())
    ) t
    where r.batch_id = :batch
"""


class BatchFeed:
    """A batch's pending tickets, in order of arrival, from the ledger's watermark on."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.offset: int | None = None
        self.has_more, self.ended = True, False

    async def take(self, tx: Tx, count: int) -> list[Text]:
        batch, after = self._batch, self.offset
        if after is None:
            after = int(await tx.value("select watermark from daybook.ledger where id = :id", id=batch.id))
        known = await answers.best_answer_params(tx, batch.job, batch.prompt, batch.id) | corrections.params(batch.job)
        row = await tx.one(_TAKE, batch=batch.id, after=after, until=after + count, **known)
        self.offset = min(after + count, row.last_seq)
        self.has_more = self.offset < row.last_seq
        self.ended = row.done and not self.has_more
        found = zip(row.hashes or (), row.texts or (), row.attempts or (), strict=True)
        return [Text(text_hash, text, attempts or 0) for text_hash, text, attempts in found]

    async def save(self, tx: Tx, given: list[Answer], deferred: list[DeferredText]) -> None:
        await answers.save(tx, self._batch.job, given)
        await answers.defer(tx, self._batch.id, deferred)
