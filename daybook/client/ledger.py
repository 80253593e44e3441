"""The part of the client that needs only the database. It starts without Temporal's client and the job model."""

from collections.abc import AsyncIterator
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from daybook.common.settings import Settings
from daybook.errors import ConfigError
from daybook.keys import BatchKey, day_label
from daybook.ledger import job_files, outputs, reading, registry, requests
from daybook.ledger.rows import BatchState, Delivery, Explanation, RequestState, Result, SetAside, Skips
from daybook.reports.comparison import present_digest
from daybook.servers.postgres.db import Database
from daybook.time.relative import is_relative, label_in
from daybook.time.timeline import Timeline

if TYPE_CHECKING:
    from daybook.client.matches import Ticket
    from daybook.client.search import Filter


class Span(NamedTuple):
    """A job's windows from the label `first` to `last`. Without `last`, it is what `first` names."""

    job: str
    first: str
    last: str | None


class LedgerClient:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.load()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        if "db" in vars(self):
            await self.db.close()

    @cached_property
    def db(self) -> Database:
        return Database.of(self.settings)

    def check_database_url(self) -> None:
        """Raise unless the settings name a database. It does not connect."""
        Database.of(self.settings)

    async def migrate(self) -> None:
        """Create or upgrade the schema."""
        from daybook.servers.postgres.migrate import migrate  # nothing else has a use for alembic

        await migrate(self.db)

    async def label(self, job: str, window: date | str) -> str:
        """A window's label as batch keys spell it. "yesterday" is in the job's zone; "last" closed last."""
        if isinstance(window, str) and is_relative(window):
            return label_in(await self.timeline(job), window)
        return day_label(window)

    async def key(self, text: str) -> BatchKey:
        """The key as the ledger spells it. Every call that takes a key asks here, so all take `JOB:yesterday`."""
        key = BatchKey.parse(text)
        return BatchKey.of(key.job, await self.label(key.job, key.label))

    async def span(self, what: str, first: date | str | None = None, last: date | str | None = None) -> Span:
        """`what` is a key, which may name a week or a month; or a job, whose `last` is by default the last closed."""
        job, label = BatchKey(what).job, BatchKey(what).label
        if bool(label) == bool(first) or (last and not first):
            raise ConfigError(f"Give either a key, such as {job}:yesterday or {job}:2026-W52, or the job and a range")
        return Span(
            job, await self.label(job, first or label), await self.label(job, last or "last") if first else None
        )

    async def timeline(self, job: str) -> Timeline:
        """The job's windows as the workers have recorded them; before any has, as the job file here states them."""
        async with self.db.begin() as tx:
            if record := await registry.find(tx, job):
                return record.timeline
        from daybook.jobs.files import JobFolder

        file = JobFolder(self.settings.jobs, secrets=False).get(job)
        return Timeline.first(file.timezone, file.window)

    async def state(self, key: str) -> BatchState | None:
        """The batch's row in the ledger, if it has one."""
        key = await self.key(key)
        async with self.db.begin() as tx:
            return await reading.find_batch(tx, key)

    async def status(self, job: str | None = None, limit: int = 20) -> list[BatchState]:
        """The latest batches, and older windows that still need something."""
        async with self.db.begin() as tx:
            return await reading.status(tx, job, limit)

    async def pending_requests(self, job: str | None = None) -> list[RequestState]:
        """What has been asked for, and waits for a worker or for a run under way."""
        async with self.db.begin() as tx:
            return await requests.pending(tx, job=job)

    async def worker_has_reported(self) -> bool:
        """Whether a worker has told the database of its job files in the last few seconds, as a running one does."""
        async with self.db.begin() as tx:
            return bool(await job_files.of_running_workers(tx))

    async def explain(self, key: str) -> Explanation:
        key = await self.key(key)
        async with self.db.begin() as tx:
            return await reading.explain(tx, key)

    async def results(self, what: str, **filters: Any) -> AsyncIterator[Result]:
        """The classified tickets of a job, a batch, or a week or month, streamed.

        The filters are the fields of `search.Filter`. `first` and `last` may also be named as windows are.
        """
        if BatchKey(what).label and not filters:
            for key in await self._keys(what):
                async for result in reading.results(self.db, key):
                    yield result
        else:
            async for ticket in self.tickets(what, **filters, state="classified"):
                yield ticket

    async def tickets(self, what: str, **filters: Any) -> AsyncIterator["Ticket"]:
        """As `results`, with the tickets that have no label too. Each has its `state`."""
        from daybook.client.matches import stream
        from daybook.client.names import check_names

        job = BatchKey(what).job
        wanted = await self._filter(job, filters)
        await check_names(self.db, job, wanted)
        named = what if BatchKey(what).label else wanted.batch
        for part in [wanted.but(batch=key) for key in await self._keys(named)] if named else [wanted]:
            async for ticket in stream(self.db, job, part):
                yield ticket

    async def set_aside(self, key: str) -> list[SetAside]:
        """The batch's tickets that got no label, by reason."""
        key = await self.key(key)
        async with self.db.begin() as tx:
            return await reading.set_aside(tx, key)

    async def skipped(self, key: str) -> list[Skips]:
        """The batch's tickets that can take no label at an output, by reason."""
        key = await self.key(key)
        async with self.db.begin() as tx:
            return await outputs.skipped(tx, await reading.batch_id(tx, key))

    async def dry_run_outputs(self, job: str) -> list[str]:
        """The job's outputs that have `dry_run`, and so get no labels."""
        async with self.db.begin() as tx:
            return await registry.dry_run_outputs(tx, job)

    async def digest(self, key: str, **filters: Any) -> dict[str, Any] | None:
        """A completed batch's, as JSON. The filters `category`, `urgency`, `segment` and `field` narrow it."""
        key = await self.key(key)
        async with self.db.begin() as tx:
            if not (body := await present_digest(tx, key)):
                await reading.refuse_range(tx, key)
            elif filters:
                from daybook.client.narrowing import route_for
                from daybook.reports.narrowing import narrow_digest

                if route := await route_for(tx, body.job, filters):
                    body = await narrow_digest(tx, body, route)
        return body.model_dump(mode="json") if body else None

    async def deliveries(
        self, *, job: str | None = None, key: str | None = None, undelivered: bool = False, limit: int = 50
    ) -> list[Delivery]:
        """The latest notices, with their state on each channel."""
        key = key and await self.key(key)
        async with self.db.begin() as tx:
            return await reading.deliveries(tx, job=job, key=key, undelivered=undelivered, limit=limit)

    async def _keys(self, text: str) -> list[str]:
        """The batch's key, or the keys of the batches in the week, month or day that it names."""
        key = await self.key(text)
        async with self.db.begin() as tx:
            if await reading.find_batch(tx, key) or not await registry.find(tx, key.job):
                return [key]
            from daybook.reports.export import batches_of
            from daybook.reports.gather import windows_of

            windows = await windows_of(tx, key.job, key.label, None)
            return [row.batch_key for row in await batches_of(tx, key.job, windows)] if windows[1:] else [key]

    async def _filter(self, job: str, given: dict[str, Any]) -> "Filter":
        from daybook.client.search import Filter

        named = {end: text for end in ("first", "last") if isinstance(text := given.get(end), str)}
        wanted = Filter.of(**{name: value for name, value in given.items() if name not in named})
        for end, text in named.items():
            timeline = await self.timeline(job)
            extent = timeline.extent(label_in(timeline, text))
            if end == "first":
                wanted = wanted.but(since=max(extent.start, wanted.since or extent.start))
            else:
                wanted = wanted.but(until=min(extent.end, wanted.until or extent.end))
        return wanted
