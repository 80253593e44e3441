"""The steps of DailyBatch."""

import logging

from temporalio import activity

from activities.guard import report_progress, stop
from daybook.batch import closing
from daybook.batch.conditions.verdict import decide
from daybook.batch.fetch import Fetch
from daybook.batch.opening import open_batch
from daybook.batch.refusals import refuse_to_open
from daybook.batch.runtime import Runtime
from daybook.batch.upsert import upsert
from daybook.errors import ConfigError
from daybook.jobs.model import Job
from daybook.labelling.caller import Assignment
from daybook.labelling.consumer import Consumer
from daybook.labelling.feed import BatchFeed
from daybook.labelling.judging import overrule
from daybook.labelling.meter import Meter
from daybook.labelling.training.models import cascade
from daybook.ledger import batches, deliveries
from daybook.messages import Closed, Closing, Counts, Fetched, Opened, Opening, Run, Verdict
from daybook.retention.redacting import redact_batch
from daybook.servers import temporal

log = logging.getLogger(__name__)


class BatchActivities(Runtime):
    @activity.defn(name="open")
    async def open(self, opening: Opening) -> Opened:
        try:
            job = self._job_to_open(opening)
            async with self.db.begin() as tx:
                opened = await open_batch(tx, job, opening, self.settings.environment)
        except ConfigError as error:
            await refuse_to_open(self, opening.request, str(error))
            raise
        if opened.run:
            log.info("run %d, %s", opened.run.attempt, opening.request.mode)
        return opened

    def _job_to_open(self, opening: Opening) -> Job:
        """Whoever asks for a run should hear of a mistake in the file. Work that is already on its way goes on."""
        request = opening.request
        return self.jobs.get(request.job, or_last_good=request.queued or opening.again)

    @activity.defn
    async def check_conditions(self, run: Run) -> Verdict:
        return await decide(self.db, self.http, await self.batch(run), self.settings)

    @activity.defn
    async def fetch_pages(self, run: Run) -> Fetched:
        batch = await self.batch(run)
        await redact_batch(self.db, batch.job, batch.id)
        fetch = await Fetch.resume(self.db, self.http, batch, self.arrivals)
        report_progress(fetch.progress)
        return await fetch.run(stop.get())

    @activity.defn
    async def classify(self, run: Run) -> bool:
        """One consumer. Returns whether another should follow at once."""
        if self.arrivals.has_listener(run.batch_id):  # a second consumer in this process would add nothing
            return False
        with self.arrivals.listen(run.batch_id) as wake:
            batch = await self.batch(run)
            await redact_batch(self.db, batch.job, batch.id)  # before a stored text can be sent
            meter = Meter(batch.job, batch.key, background=batch.ad_hoc or run.request.mode == "backfill")
            local = await cascade(self.db, batch.job, batch.prompt, batch.id)
            assignment = Assignment(batch.job, batch.prompt, batch.id, batch.headers, accepted=bool(batch.accepted))
            consumer = Consumer(self.db, self.http, assignment, BatchFeed(batch), meter, local)
            report_progress(consumer.progress)
            return await consumer.run(stop.get(), wake)

    @activity.defn(name="upsert")
    async def upsert(self, run: Run) -> Counts:
        batch = await self.batch(run)
        await upsert(self.db, batch)
        async with self.db.begin() as tx:
            counts = batches.counts(await batches.summary(tx, run.batch_id))
        if counts.classified and not counts.pending:
            await overrule(self.db, batch)
        return counts

    @activity.defn
    async def reconcile(self, run: Run) -> Closed | None:
        """Completes the batch if it is proved."""
        async with self.db.begin() as tx:
            batch = await batches.load(tx, await self.job_or_stored(tx, run.request.job), run)
            return await closing.complete(tx, batch, self.settings)

    @activity.defn
    async def close(self, how: Closing) -> Closed:
        async with self.db.begin() as tx:
            batch = await batches.load(tx, await self.job_or_stored(tx, how.run.request.job), how.run)
            closed = await closing.close(tx, batch, how, self.settings)
        if closed.outcome.status in ("failed", "partial_failed") and batch.job.catch_up.tier != "none":
            await self.wake_queue()
        return closed

    @activity.defn
    async def notify(self, run: Run) -> list[str] | None:
        """The first attempt to deliver. Returns what it could not, which Deliver takes over."""
        async with self.db.begin() as tx:
            job = await self.job_or_stored(tx, run.request.job)
        for output in job.named_outputs:
            await temporal.wake_output(self.client, self.settings.task_queue, job.name, output)
        if not job.notify:
            return []
        await self.deliver(job, run.request.batch_key)
        await self.announce_periods(job)
        async with self.db.begin() as tx:
            return await deliveries.undelivered(tx, run.request.batch_key)
