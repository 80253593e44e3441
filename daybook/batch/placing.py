"""Keeping each ticket in one regular batch of its job, also when its creation time moves.

This follows a batch's last page. Of two batches that read at once, the later to end sees all that the other stored.
"""

from collections import defaultdict

from daybook.batch.announcing import refresh_digest
from daybook.errors import Auth, DaybookError, Exhausted
from daybook.http import Http
from daybook.ledger import audit, batches, corrected_labels, moves, reads, tickets
from daybook.ledger.batches import Batch
from daybook.servers.postgres.db import Database, Record
from daybook.sources import Read
from daybook.sources.reading import listed_ids

_AT_ONCE = 5000  # twins


class Placing:
    def __init__(self, db: Database, http: Http, batch: Batch) -> None:
        self._db, self._http, self._batch = db, http, batch
        self._listed: dict[int, set[str]] = {}  # what `_still_listed` found, by batch

    async def run(self) -> None:
        batch = self._batch
        while True:
            async with self._db.begin() as tx:
                read = await reads.get(tx, batch.id)
                if read.placed:
                    return
                twins: dict[int, list[Record]] = defaultdict(list)
                for twin in await moves.twins(tx, batch.id, _AT_ONCE):
                    twins[twin.batch_id].append(twin)
                if not twins:
                    await reads.set_placed(tx, batch.id, read.last_seq)
                    continue
                others = await reads.with_windows(tx, list(twins))
            for other in others:
                if await self._ids_are_reused(read, other, twins[other.batch_id]):
                    return await self._keep_both(read, other)
            for other in others:
                await self._move(other, twins[other.batch_id])

    async def _ids_are_reused(self, read: Record, other: Record, twins: list[Record]) -> bool:
        """Whether the source gives its ids out again, as one that numbers each day's tickets from 1 does."""
        differing = sum(not twin.same_text for twin in twins)
        mostly_differ, known = differing * 2 > len(twins), read.reuses_ids or other.reuses_ids
        most_are_twins = len(twins) * 2 > min(read.fetched, other.fetched, _AT_ONCE)
        if mostly_differ and (known or other.scope not in (None, read.scope)):
            return True
        if not (differing or most_are_twins or known):
            return False
        if not (listed := await self._still_listed(other)):
            return mostly_differ
        return sum(twin.ticket_id in listed and not twin.unseen for twin in twins) * 2 >= len(twins)

    async def _still_listed(self, other: Record) -> set[str]:
        """Which of the other batch's tickets the source still has there. None are left of an export written over."""
        job = self._batch.job
        assert job.source
        if other.batch_id not in self._listed:
            read = Read(self._http, other.window_start, other.window_end, headers=self._batch.headers)
            listed: set[str] = set()
            try:
                listed = await listed_ids(job.source, read, job.retry)
            except DaybookError as error:
                if job.source.keeps_past and isinstance(error, Exhausted | Auth):  # an outage is no answer
                    raise
            async with self._db.begin() as tx:
                self._listed[other.batch_id] = listed.intersection(await tickets.ids(tx, other.batch_id))
        return self._listed[other.batch_id]

    async def _keep_both(self, read: Record, other: Record) -> None:
        batch = self._batch
        async with self._db.begin() as tx:
            for batch_id in sorted((batch.id, other.batch_id)):
                await batches.lock(tx, batch_id)
                await reads.set_reuses_ids(tx, batch_id)
            await corrected_labels.drop_borrowed_corrections(tx, batch.job.name, batch.id)
            await reads.set_placed(tx, batch.id, read.last_seq)
            await audit.record(tx, audit.DAYBOOK, "ids_reused", batch.job.name, batch.key, also_in=other.batch_key)

    async def _move(self, other: Record, twins: list[Record]) -> None:
        """A ticket stays where the source lists it. If that is not known, the newer wins, or else the one just read."""
        batch, listed = self._batch, self._listed.get(other.batch_id)
        given = {
            twin.ticket_id
            for twin in twins
            if twin.unseen or (twin.is_newer and (not listed or twin.ticket_id in listed))
        }
        taken = {twin.ticket_id for twin in twins} - given
        keys = {batch.id: batch.key, other.batch_id: other.batch_key}
        async with self._db.begin() as tx:
            for batch_id in sorted(keys):
                await batches.lock(tx, batch_id)
            for loser, keeper, ids in ((batch.id, other.batch_id, given), (other.batch_id, batch.id, taken)):
                if count := await moves.hand_over(tx, loser, keeper, sorted(ids)):
                    detail = {"tickets": count, "to": keys[keeper]}
                    await audit.record(tx, audit.DAYBOOK, "moved", batch.job.name, keys[loser], **detail)
                    await refresh_digest(tx, loser)
