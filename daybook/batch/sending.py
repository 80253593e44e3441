"""Sending one output what it is owed. It runs beside the batches, and none of them waits for it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from hashlib import sha256
from typing import TypeVar
from uuid import UUID

import orjson

from daybook.batch.conditions.environment import require_environment
from daybook.batch.runtime import Runtime
from daybook.common.signals import Stop
from daybook.errors import ConfigError, DatabaseDown, DaybookError, Exhausted, Superseded, Transient, safe
from daybook.jobs.model import Job
from daybook.ledger import outbox, outputs, owed, owed_pages, registry, senders
from daybook.notices.bodies import Alert, Recovery
from daybook.outputs import Declined, Output, Page, Session, Skipped
from daybook.servers.postgres.db import Record, Tx

T = TypeVar("T")
_TIMEOUT = 1800  # seconds for a page, or for each of its requests. It catches a plug-in that hangs
_LONGEST_WAIT = 86400
log = logging.getLogger(__name__)


async def send(runtime: Runtime, job_name: str, name: str, stop: Stop) -> int:
    """Go on until nothing is due. Returns how many tickets the output took."""
    async with runtime.db.begin() as tx:
        if not (row := (await outputs.active(tx, job_name)).get(name)):
            return 0
        job = await runtime.job_or_stored(tx, job_name)
        if not outputs.is_recorded(job.named_outputs.get(name), row):  # this worker's file is ahead or behind
            job = await registry.stored_job(tx, job_name)
        row = await senders.claim(tx, row.id)
    sender = _Sender(runtime, job, job.named_outputs[name], row, stop)
    try:
        await sender.run()
    except Superseded as error:
        log.info("%s", error)
    return sender.taken


class _Sender(Session):
    def __init__(self, runtime: Runtime, job: Job, output: Output, row: Record, stop: Stop) -> None:
        super().__init__(runtime.http)
        self._runtime, self._db, self._job, self._output, self._row = runtime, runtime.db, job, output, row
        self._target, self._version = owed.Target(row.id, row.columns, row.form), row.version
        self.written, self.taken, self._tags = set(row.written), 0, output.possible_tags(job.classify)
        self._stop, self._deadline = stop, asyncio.timeout(None)

    async def run(self) -> None:
        """An output that is down is still compared, so that the ledger says what it is owed."""
        await self._compare()
        if not self._row.is_due:
            return
        try:
            require_environment(self._job, self._runtime.settings.environment)
            async with self:
                await self._follow_rename()
                await self._send_pages()
        except (DatabaseDown, Superseded):
            raise
        except DaybookError as error:
            raise await self._failed(error) from None

    async def retried(self, request: Callable[[], Awaitable[T]]) -> T:
        failures = 0
        while True:
            self._extend_deadline()
            try:
                return await request()
            except Transient as error:
                failures += 1
                if isinstance(after := self._job.retry.after(error, failures), Exhausted):
                    raise after from None
                self._extend_deadline(wait := after.retry_after or 0)
                await self._stop.sleep(wait)
                if self._stop.is_set():
                    raise

    async def remember(self, values: Collection[str]) -> None:
        """Only one job may write a tag to a helpdesk, since each takes away the tags that it has ever written."""
        new = set(values) - self.written
        async with self._db.begin() as tx:
            for job, tag in await senders.other_writers(tx, self._row, self._tags):
                if job in self._runtime.jobs.scan():  # a job whose file is gone has given its tags up
                    raise ConfigError(
                        f"The job {job} writes the tag {tag} to the same address, so the two would remove each "
                        f"other's tags. Give the output of {self._job.name} another tag_prefix"
                    )
            if new:
                await senders.remember(tx, self._row.id, new)
        self.written |= new

    async def start_over(self) -> None:
        async with self._db.begin() as tx:
            await outputs.mark_all(tx, self._row.id, again=True)

    def _extend_deadline(self, wait: float = 0) -> None:
        self._deadline.reschedule(asyncio.get_running_loop().time() + wait + _TIMEOUT)

    async def _guarded(self, call: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(_TIMEOUT) as self._deadline:
                return await call
        except TimeoutError:
            raise Transient("the output did not answer in time") from None
        except DaybookError:
            raise
        except Exception as error:
            log.exception("An output failed")
            raise safe(error) from None

    async def _advance(self, tx: Tx) -> None:
        self._version = await senders.advance(tx, self._row, self._version)

    async def _compare(self) -> bool:
        """Returns whether any batch was marked."""
        compared = False
        while not self._stop.is_set():
            async with self._db.begin() as tx:
                if not (marked := await owed.next_marked(tx, self._row.id)):
                    break
            async with self._db.begin() as tx:
                await self._advance(tx)
                await owed.compare(tx, self._target, *marked, self._output.page_size)
            compared = True
        return compared

    async def _follow_rename(self) -> None:
        if former := [name for name in self._row.job_names if name != self._row.job]:
            for name in former:
                await self._guarded(self._output.rename(name, self._row.job, self))
            async with self._db.begin() as tx:
                await self._advance(tx)
                await senders.note_renamed(tx, self._row.id)
                recovered = await self._succeeded(tx)
            if recovered:
                await self._runtime.wake_outbox(self._job.name)

    async def _send_pages(self) -> None:
        """The next page is read while one is sent. It is read again if a batch has changed meanwhile."""
        ahead = None
        while not self._stop.is_set() and (page := ahead or await self._read_page()):
            reading = asyncio.create_task(self._read_page(but=page[0].id))
            try:
                await self._send_page(*page)
            finally:
                [read] = await asyncio.gather(reading, return_exceptions=True)
            ahead = None if await self._compare() or isinstance(read, BaseException) else read

    async def _read_page(self, but: UUID | None = None) -> tuple[Record, owed_pages.Contents] | None:
        async with self._db.begin() as tx:
            due = await owed_pages.next_due(tx, self._row.id, but)
            return due and (due, await owed_pages.read(tx, self._target, due.batch_id, due.tickets))

    async def _send_page(self, due: Record, contents: owed_pages.Contents) -> None:
        async with self._db.begin() as tx:
            await self._advance(tx)
        page_id = sha256(due.id.bytes + orjson.dumps([due.batch_key, contents.hashes, contents.removed])).hexdigest()
        page = Page(page_id[:32], self._version, self._row.job, due.batch_key, contents.labels, contents.removed)
        try:
            exceptions = await self._guarded(self._output.deliver(page, self)) if page.labels or page.removed else None
        finally:
            await self._owe_again_if_superseded(due)
        await self._settle(due, contents, dict(exceptions or {}))

    async def _owe_again_if_superseded(self, due: Record) -> None:
        try:
            async with self._db.begin() as tx:
                await self._advance(tx)
        except Superseded:
            async with self._db.begin() as tx:
                await owed_pages.owe_again(tx, due)
            raise

    async def _settle(
        self, due: Record, contents: owed_pages.Contents, exceptions: dict[str, Skipped | Declined]
    ) -> None:
        declined = {ticket: one.why for ticket, one in exceptions.items() if isinstance(one, Declined)}
        skips = {ticket: one.why for ticket, one in exceptions.items() if isinstance(one, Skipped)}
        hashes: dict[str, int | None] = dict.fromkeys(contents.undecided)
        hashes.update(zip((label["ticket_id"] for label in contents.labels), contents.hashes, strict=True))
        for ticket in declined:
            hashes.pop(ticket, None)
        async with self._db.begin() as tx:
            await self._advance(tx)
            await owed_pages.settle(tx, due, hashes, skips, declined)
            recovered = await self._succeeded(tx)
            if declined:
                await self._put_off(tx, due, declined)
        self.taken += len(contents.labels) + len(contents.removed) - len(exceptions)
        if recovered or declined:
            await self._runtime.wake_outbox(self._job.name)

    async def _put_off(self, tx: Tx, due: Record, declined: dict[str, str]) -> None:
        """The other pages go on. A batch raises one alert for an output, once such tickets have had their attempts."""
        retry, (ticket, why) = self._job.retry, min(declined.items())
        error, refusals = f"It refuses some tickets, such as {ticket}: {why}", due.refusals + 1
        late = min(max(refusals - retry.attempts, 0), 20)
        wait = retry.wait(refusals) if refusals < retry.attempts else retry.max.total_seconds() * 2**late
        retry_at = await owed_pages.put_off(tx, due.id, declined, error, min(wait, _LONGEST_WAIT))
        if refusals == retry.attempts:
            await outbox.alert(tx, self._job, self._alert(error, retry_at, due.batch_key), self._row.id)

    async def _succeeded(self, tx: Tx) -> bool:
        """Returns whether a recovery was recorded, as it is after an alert."""
        if recovered := await senders.note_success(tx, self._row.id):
            body = Recovery(job=self._job.name, output=self._row.name, recovered=[])
            await outbox.record(tx, self._job, outbox.notice_id(self._job.name, "recovery", self._version), body)
        return recovered

    async def _failed(self, error: DaybookError) -> DaybookError:
        """What to raise. Temporal retries a transient error; after any other, a worker starts again at `retry_at`."""
        retry = self._job.retry
        async with self._db.begin() as tx:
            failures, alerted = await senders.count_failure(tx, self._row.id)
            if isinstance(error, Transient):
                error = retry.after(error, failures)
                if not isinstance(error, Exhausted):
                    return error
            wait = min(max(retry.max.total_seconds(), error.retry_after or 0), _LONGEST_WAIT)
            retry_at = await senders.give_up_for_now(tx, self._row.id, str(error), wait)
            if not alerted:
                notice = outbox.notice_id(self._job.name, "alert", "output", self._version)
                await outbox.record(tx, self._job, notice, self._alert(str(error), retry_at))
        if not alerted:
            await self._runtime.wake_outbox(self._job.name)
        return error

    def _alert(self, why: str, retry_at: datetime, key: str | None = None) -> Alert:
        job, name = self._job.name, self._row.name
        return Alert(
            job=job,
            batch_key=key,
            cause="output",
            error=f"The output {name} is owed labels, which are kept for it. {why[:1].upper()}{why[1:]}",
            recovers_at=retry_at,
            next_command=f"daybook deliver {job} --output {name}",
        )
