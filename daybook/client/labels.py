"""Finding, reviewing and correcting tickets' labels."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

from daybook.client import matches
from daybook.client.files import Destination, writing
from daybook.client.group import Group
from daybook.client.names import check_names
from daybook.client.search import Filter
from daybook.common.label_fields import Fields
from daybook.corrections.apply import Corrected, Correction, Undone, correct, undo
from daybook.corrections.flagged import flagged
from daybook.corrections.history import Change, PastLabel, change, history
from daybook.corrections.plan import Preview, labelling_job, plan
from daybook.corrections.review import Reviewer, ToReview, review
from daybook.corrections.sheet import write_sheet
from daybook.errors import ConfigError, DaybookError
from daybook.jobs.model import Job
from daybook.labelling.training.models import local_of
from daybook.ledger import reading, registry
from daybook.ledger.corrections import latest_number
from daybook.reports.accuracy import DAYS, AccuracyReport, accuracy_report
from daybook.servers import temporal

_PATIENCE = 3  # seconds
_SHEET_NEEDS = timedelta(days=1)


class Labels(Group):
    async def search(self, job: str, zone: str, wanted: Filter, at: int | None = None, seq: int = 0) -> matches.Page:
        """One page of the job's tickets, newest first. The filter's dates are in `zone`."""
        await check_names(self._db, job, wanted)
        wanted = await self._with_key(wanted)
        async with self._db.begin() as tx:
            return await matches.page(tx, job, zone, wanted, at, seq)

    async def count(self, job: str, zone: str, wanted: Filter, *, patient: bool = True) -> matches.Count:
        """How many tickets match. Unless `patient`, it stops after a moment and says so."""
        return await matches.count(self._db, job, zone, await self._with_key(wanted), patient=patient)

    async def erased_windows(self, job: str, zone: str, wanted: Filter) -> int:
        """For a filter by extra fields: in how many of its windows retention has erased those."""
        async with self._db.begin() as tx:
            return await matches.erased_windows(tx, job, zone, wanted)

    async def review(
        self,
        job: str,
        *,
        key: str | None = None,
        category: str | None = None,
        limit: int = 50,
        file: Job | None = None,
        reviewer: Reviewer | None = None,
    ) -> list[ToReview]:
        """Refused, failed and edited tickets, then those whose labels would teach most. Every fifth of those is random.

        It takes some seconds at 10,000 tickets, so ask for many at once. With `reviewer`, the tickets are claimed, and
        those that others have claimed are left out.
        """
        key = key and await self._client.key(key)
        async with self._db.begin() as tx:
            definition = file or await registry.stored_job(tx, job)
        return await review(self._db, definition, key=key, category=category, limit=limit, reviewer=reviewer)

    async def sheet(self, job: str, to: Destination, **which: Any) -> list[ToReview]:
        """Write what `review` gives as CSV to fill in. Its tickets are claimed, so another sheet gets others."""
        if isinstance(to, str | PathLike):
            _check_sheet(Path(to))  # before any ticket is claimed for it
        seen, fields = await self.latest_number(job), await self.fields(job)
        tickets = await self.review(job, reviewer=Reviewer(uuid4().hex, _SHEET_NEEDS), **which)
        with writing(to) as file:
            file.write(write_sheet(tickets, seen, fields))
        return tickets

    async def flagged(self, job: str, *, key: str | None = None, limit: int = 50) -> list[ToReview]:
        """Uncertain, refused and failed tickets that nobody has corrected, and those edited since; newest first."""
        key = key and await self._client.key(key)
        async with self._db.begin() as tx:
            return await flagged(tx, job, batch_key=key, limit=limit)

    async def accuracy(self, job: str, *, days: int = DAYS) -> AccuracyReport:
        """How right the labels were before people looked at them, over the days up to the job's latest batch."""
        async with self._db.begin() as tx:
            return await accuracy_report(tx, job, (await registry.known(tx, job)).timeline.zone, days)

    async def fields(self, job: str, *, file: Job | None = None) -> Fields:
        """The job's further fields by name: those of its `file`, or else those that the workers last recorded."""
        if file:
            return file.classify.fields if file.classify else {}
        async with self._db.begin() as tx:
            return await registry.stored_fields(tx, job)

    async def latest_number(self, job: str) -> int:
        """Of the job's corrections. Ask before you read the labels, and give it as a correction's `seen`."""
        async with self._db.begin() as tx:
            return await latest_number(tx, job)

    async def history(self, job: str, ticket_id: str) -> list[PastLabel]:
        """Every label that the ticket has had."""
        async with self._db.begin() as tx:
            return await history(tx, job, ticket_id)

    async def change(self, job: str, number: int) -> Change | None:
        """What the correction with this number did."""
        async with self._db.begin() as tx:
            return await change(tx, job, number)

    async def correct(self, job: str, corrections: Iterable[Correction], *, file: Job | None = None) -> Corrected:
        """Record all of the corrections, or none. `file` is the job's file, where one is at hand."""
        async with self._db.begin() as tx:
            done = await correct(tx, job, corrections, self._client.actor, file=file)
        if done.corrections:
            await self._refit_soon(job, file)
        return done

    async def preview(self, job: str, corrections: Iterable[Correction], *, file: Job | None = None) -> Preview:
        """What `correct` would record. It raises the same errors, and changes nothing."""
        async with self._db.begin() as tx:
            return (await plan(tx, await labelling_job(tx, job, file), corrections, self._client.actor)).preview

    async def undo(self, job: str, number: int | None = None, *, file: Job | None = None) -> Undone:
        """Take back the corrections that were recorded under this number, by default your last."""
        async with self._db.begin() as tx:
            done = await undo(tx, job, number, self._client.actor, file=file)
        await self._refit_soon(job, file)
        if done.queued:
            with temporal.explained():
                await temporal.wake_queue(await self._client.temporal(), self._client.settings.task_queue)
        return done

    async def _with_key(self, wanted: Filter) -> Filter:
        """A key that names several windows becomes their span of time."""
        if not wanted.batch:
            return wanted
        key = await self._client.key(wanted.batch)
        async with self._db.begin() as tx:
            windows = await reading.range_of(tx, key)
        if not windows:
            return wanted.but(batch=key)
        start, end = windows[0].start, windows[-1].end
        return wanted.but(batch=None, since=max(start, wanted.since or start), until=min(end, wanted.until or end))

    async def _refit_soon(self, name: str, file: Job | None) -> None:
        """The corrections are safe without it, and the hourly round refits the model too."""
        with suppress(DaybookError, TimeoutError):
            async with self._db.begin() as tx:
                job = file or await registry.stored_job(tx, name)
            if local_of(job):
                with temporal.explained():
                    async with asyncio.timeout(_PATIENCE):
                        await temporal.retrain_soon(await self._client.own_temporal(), self._client.settings.task_queue)


def _check_sheet(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise ConfigError("A sheet's name must end in .csv")
    if path.exists():
        raise ConfigError(f"Cannot write {path}: it exists, and may hold somebody's work. Give another name")
    if not path.parent.is_dir():
        raise ConfigError(f"Cannot write {path}: there is no such folder. Give another name")
