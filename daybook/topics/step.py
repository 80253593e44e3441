"""The step of a batch that finds its topics. It may be repeated, and a ticket that has been grouped stays so."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from daybook.common.signals import Stop
from daybook.errors import DatabaseDown, Exhausted, Superseded, Transient
from daybook.http import Http
from daybook.ledger import ticket_topics
from daybook.ledger import topics as ledger
from daybook.ledger.batches import Batch
from daybook.servers.postgres.db import Database, Record, Tx
from daybook.topics import centres, levels, samples, titles
from daybook.topics.boilerplate import Boilerplate
from daybook.topics.grouping import NONE, Grouping, Points
from daybook.topics.learning import learn
from daybook.topics.samples import Ticket
from daybook.topics.spaces import Space
from daybook.topics.texts import without_floods
from daybook.translation.catalogue import Language

_TRIES = 4  # in one run; then the batch goes on without

_BEGIN = """
    insert into daybook.groupings as g (batch_id, attempt, tries, fencing_token) values (:batch, :attempt, 1, 1)
    on conflict (batch_id) do update
    set attempt = excluded.attempt, fencing_token = g.fencing_token + 1,
        tries = case when g.attempt = excluded.attempt then g.tries + 1 else 1 end
    where g.attempt <= excluded.attempt
    returning *
"""
_GROUPED = "update daybook.groupings set grouped_seq = :seq, newest_topic = :newest where batch_id = :batch"
log = logging.getLogger(__name__)


async def find_topics(db: Database, http: Http, batch: Batch, stop: Stop, language: Language) -> None:
    async with db.begin() as tx:
        state = await tx.first(_BEGIN, batch=batch.id, attempt=batch.run.attempt)
        window = await samples.window(tx, batch.id)
    if not state:
        raise Superseded(f"A later run has taken over {batch.key}")
    if state.tries > _TRIES:
        raise Exhausted(f"{batch.key} goes without topics after {_TRIES} tries. A reread tries again")
    step = _Step(db, batch, stop, state, window)
    await step.group()
    try:
        await step.write_titles(http, language)
    except DatabaseDown:
        raise
    except Exception:
        log.exception("Some topics go without a title")
    await step.finish()


class _Step:
    def __init__(self, db: Database, batch: Batch, stop: Stop, state: Record, window: Record) -> None:
        self._db, self._batch, self._stop, self._state, self._window = db, batch, stop, state, window
        self._codes = centres.CategoryCodes()
        self._sample: list[Ticket] = []
        self._sampled: levels.Sampled = {}
        self._sampled_for_later: dict[int, levels.Sampled] = {}
        self._newest = state.newest_topic
        self._members: dict[int, list[Ticket]] = defaultdict(list)

    async def group(self) -> None:
        batch, window = self._batch, self._window
        if window.last_seq > self._state.grouped_seq or self._state.tries > 1:  # titles may be missing
            await self._read_and_assign()
        async with self._fenced() as tx:
            await ledger.recount(tx, batch.id)
            seq = max(window.last_seq, self._state.grouped_seq)
            await tx.execute(_GROUPED, batch=batch.id, seq=seq, newest=self._newest)
            if not batch.ad_hoc and (self._sample or not self._state.compared):
                await levels.compare(tx, batch.job, batch.id, self._sampled)

    async def finish(self) -> None:
        batch = self._batch
        async with self._fenced() as tx:
            await tx.execute("update daybook.groupings set tries = 0 where batch_id = :batch", batch=batch.id)
        if not batch.ad_hoc:
            async with self._db.begin() as tx:
                await levels.compare_later(tx, batch.job, self._window, self._sampled_for_later)

    async def write_titles(self, http: Http, language: Language) -> None:
        await titles.from_words(self._db, self._members, [ticket.text for ticket in self._sample])
        if self._batch.job.records.keep_text:
            await titles.renew(self._db, self._batch, self._members)
        if not self._batch.run.request.quiet:
            await titles.from_llm(self._db, http, self._batch, self._members, language)

    async def _read_and_assign(self) -> None:
        batch = self._batch
        assert batch.job.topics
        threadpool_limits(1, "blas")  # more threads would spin, and take the cores of other batches
        async with self._db.begin() as tx:
            earlier = await samples.windows_before(tx, batch.id, batch.job.window)
            drawn = await samples.draw(tx, self._window, earlier)
        if not (drawn and drawn[0].batch_id == batch.id):  # no ticket has text
            return
        boilerplate, self._sample = await asyncio.to_thread(samples.without_boilerplate, drawn)
        batch_ids, _, _, stripped, categories, _ = zip(*self._sample, strict=True)
        space = await asyncio.to_thread(Space, self._db, batch.job.topics.embeddings, stripped)
        keys = {window.id: window.batch_key for window in (self._window, *earlier)}
        points = Points(await space.vectors([keys[i] for i in batch_ids], stripped), self._codes.of(categories))
        grouping, topics = await self._learn(space, points)
        await self._sort_sample(grouping, points, topics)
        del points
        await self._assign(space, boilerplate, grouping, topics)

    async def _learn(self, space: Space, points: Points) -> tuple[Grouping, list[Record]]:
        """Also returns the topic of each centre. If another worker adds topics meanwhile, it starts again."""
        batch, job, sample = self._batch, self._batch.job.name, self._sample
        rows = await asyncio.to_thread(without_floods, [t.text for t in sample], [t.batch_id for t in sample])
        present, chosen = np.array([sample[row].batch_id == batch.id for row in rows]), points.take(rows)
        is_late = 2 * sum(t.batch_id == batch.id and t.seq > self._state.grouped_seq for t in sample) < present.sum()
        while True:
            async with self._db.begin() as tx:
                self._newest, stored = await centres.newest(tx, job), await centres.active(tx, job)
            known = centres.unpack(stored, space.name, self._codes, chosen, [sample[r].topic_id or 0 for r in rows])
            grouping, joins = await asyncio.to_thread(
                learn, chosen, present, known.centres, space.alike, bursts_only=is_late
            )
            if batch.ad_hoc:  # it overlaps the regular windows, and shapes no topic
                by_id = {topic.id: topic for topic in stored}
                return grouping._replace(centres=known.centres), [by_id[topic_id] for topic_id in known.ids]
            seen = set(grouping.assign(chosen.take(present))[0].tolist())
            async with self._fenced() as tx:
                await tx.lock(f"topics {job}")
                if await centres.newest(tx, job) == self._newest:
                    ids = await centres.save(tx, batch, space.name, self._codes, known.ids, grouping.centres, seen)
                    await centres.join(tx, {ids[part]: ids[whole] for part, whole in joins.items()})
                    self._newest = await centres.newest(tx, job)
                    by_id = {topic.id: topic for topic in (*stored, *await centres.active(tx, job))}
                    return grouping, [by_id[topic_id] for topic_id in ids]

    async def _sort_sample(self, grouping: Grouping, points: Points, topics: list[Record]) -> None:
        rows, fit = await asyncio.to_thread(grouping.assign, points)
        is_earlier = [ticket.batch_id != self._batch.id for ticket in self._sample]
        for place in np.lexsort((-fit, np.array(is_earlier))):
            if rows[place] != NONE:
                self._members[topics[rows[place]].root].append(self._sample[place])
        self._sampled = {i: counts for i, counts in self._tally(rows, topics).items() if i != self._batch.id}
        async with self._db.begin() as tx:
            later = [] if self._batch.ad_hoc else await levels.later(tx, self._batch.job, self._window)
        for newest in {window.newest_topic for window in later}:
            known = [row for row, topic in enumerate(topics) if topic.id <= newest]
            theirs = grouping._replace(centres=grouping.centres.take(np.array(known, int)))
            rows, _ = await asyncio.to_thread(theirs.assign, points)
            self._sampled_for_later[newest] = self._tally(rows, [topics[row] for row in known])

    def _tally(self, rows: np.ndarray, topics: list[Record]) -> levels.Sampled:
        sampled: dict[int, Counter[int | None]] = defaultdict(Counter)
        for ticket, row in zip(self._sample, rows.tolist(), strict=True):
            sampled[ticket.batch_id][None if row == NONE else topics[row].root] += 1
        return sampled

    async def _assign(self, space: Space, boilerplate: Boilerplate, grouping: Grouping, topics: list[Record]) -> None:
        """A ticket that was grouped before moves only to a topic that its batch's late tickets have now formed."""
        batch, done = self._batch, self._state.grouped_seq
        formed = {t.id for t in topics if t.first_batch_id == batch.id and t.id > self._state.newest_topic}
        async with self._fenced() as tx:
            await ticket_topics.clear_after(tx, batch.id, done)
        for after in range(0 if formed else done, self._window.last_seq if topics else 0, samples.PAGE):
            async with self._db.begin() as tx:
                tickets = await samples.page(tx, batch, after)
            if not tickets:
                continue
            seqs, texts, categories = zip(*tickets, strict=True)
            stripped = await asyncio.to_thread(list, map(boilerplate.strip, texts))
            points = Points(await space.vectors([batch.key] * len(seqs), stripped), self._codes.of(categories))
            rows, fit = await asyncio.to_thread(grouping.assign, points)
            ids = [topic.id for topic in topics]
            found = [
                (seq, ids[row], nearness)
                for seq, row, nearness in zip(seqs, rows.tolist(), fit.tolist(), strict=True)
                if row != NONE and (seq > done or ids[row] in formed)
            ]
            async with self._fenced() as tx:
                await ticket_topics.assign(tx, batch.id, found)

    @asynccontextmanager
    async def _fenced(self) -> AsyncIterator[Tx]:
        """A transaction that only the latest try may make."""
        if self._stop.is_set():
            raise Transient("The worker is stopping, and another will find the topics")
        async with self._db.begin() as tx:
            await tx.execute("select from daybook.ledger where id = :batch for no key update", batch=self._batch.id)
            token = "select fencing_token from daybook.groupings where batch_id = :batch for update"
            if await tx.value(token, batch=self._batch.id) != self._state.fencing_token:
                raise Superseded(f"A later try has taken over the topics of {self._batch.key}")
            yield tx
