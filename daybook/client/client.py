"""The Python client. The CLI and the board are built on it."""

import asyncio
import getpass
import os
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, date, datetime
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack

from pydantic import ValidationError
from temporalio.client import Client as Temporal
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from daybook.client.handles import BackfillHandle, BatchHandle, is_pending, new_backfill_id, raise_config_error
from daybook.client.options import Options
from daybook.client.tasks import Tasks
from daybook.common.faults import explained
from daybook.common.settings import Settings
from daybook.errors import ConfigError, DatabaseDown, DaybookError, TemporalDown
from daybook.keys import BatchKey, ad_hoc_label
from daybook.ledger import audit, batches, deliveries, reading, registry, requests
from daybook.messages import BackfillRequest, Outcome, RaisedLimits, Request
from daybook.servers import queue_owner, temporal

if TYPE_CHECKING:
    from daybook.client.actions import Actions
    from daybook.client.audit import AuditLog
    from daybook.client.categories import Categories
    from daybook.client.costs import Spending
    from daybook.client.coverage import Coverage
    from daybook.client.digests import Digests
    from daybook.client.health import Health
    from daybook.client.identity import Identity
    from daybook.client.jobs import Jobs
    from daybook.client.labels import Labels
    from daybook.client.outputs import Outputs
    from daybook.client.queue import Queue
    from daybook.client.reclassification import Reclassification
    from daybook.client.reports import Reports
    from daybook.client.retention import Retention
    from daybook.client.runs import Runs
    from daybook.client.sessions import Sessions
    from daybook.client.topics import Topics
    from daybook.client.trials import Trials

_ANSWER_TIMEOUT = 4  # seconds
G = TypeVar("G")
When = date | str | tuple[datetime, datetime]
"""A day; a window's label, such as "2026-W36"; "yesterday" or "last"; or the aware bounds of an ad hoc window."""


class _LazyGroup(Generic[G]):
    """A group of calls whose module is imported on first use, so that a command loads only what it needs."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, client: "Client", owner: type) -> G:
        group: G = resolve_name(f"daybook.client.{self._name}")(client)
        return group


class Client(Tasks):
    """Finds its installation as the CLI does, and connects to each server when it first needs it.

    async with Client() as daybook:
        outcome = await daybook.run("tickets", date(2026, 9, 6))
    """

    actions: "_LazyGroup[Actions]" = _LazyGroup("actions:Actions")
    audit: "_LazyGroup[AuditLog]" = _LazyGroup("audit:AuditLog")
    categories: "_LazyGroup[Categories]" = _LazyGroup("categories:Categories")
    costs: "_LazyGroup[Spending]" = _LazyGroup("costs:Spending")
    coverage: "_LazyGroup[Coverage]" = _LazyGroup("coverage:Coverage")
    health: "_LazyGroup[Health]" = _LazyGroup("health:Health")
    identity: "_LazyGroup[Identity]" = _LazyGroup("identity:Identity")
    jobs: "_LazyGroup[Jobs]" = _LazyGroup("jobs:Jobs")
    labels: "_LazyGroup[Labels]" = _LazyGroup("labels:Labels")
    digests: "_LazyGroup[Digests]" = _LazyGroup("digests:Digests")
    outputs: "_LazyGroup[Outputs]" = _LazyGroup("outputs:Outputs")
    queue: "_LazyGroup[Queue]" = _LazyGroup("queue:Queue")
    reclassification: "_LazyGroup[Reclassification]" = _LazyGroup("reclassification:Reclassification")
    reports: "_LazyGroup[Reports]" = _LazyGroup("reports:Reports")
    retention: "_LazyGroup[Retention]" = _LazyGroup("retention:Retention")
    runs: "_LazyGroup[Runs]" = _LazyGroup("runs:Runs")
    sessions: "_LazyGroup[Sessions]" = _LazyGroup("sessions:Sessions")
    topics: "_LazyGroup[Topics]" = _LazyGroup("topics:Topics")
    trials: "_LazyGroup[Trials]" = _LazyGroup("trials:Trials")

    def __init__(self, settings: Settings | None = None, *, actor: str | None = None) -> None:
        """`actor` is whom the audit log names; by default the user of this process."""
        super().__init__(settings)
        self.actor = actor or _user()
        self._temporal: Temporal | None = None
        self._check_owner_at = 0.0

    def acting_as(self, actor: str) -> "Client":
        """A client that shares this one's connections, under another name in the audit log."""
        return _SharedClient(self, actor)

    async def temporal(self) -> Temporal:
        self._temporal = self._temporal or await temporal.connect(self.settings)
        return self._temporal

    async def own_temporal(self) -> Temporal:
        """For asking work of it. It raises if the task queue belongs to another database, whose workers would do it."""
        server = await self.temporal()
        if self.settings.database_url and time.monotonic() >= self._check_owner_at:
            with suppress(DatabaseDown, RPCError):  # a run outlasts an outage
                database = await queue_owner.identify(self.db, self.settings)
                await queue_owner.check(server, self.settings.task_queue, database)
                self._check_owner_at = time.monotonic() + queue_owner.CHECK_EVERY
        return server

    async def has_worker(self) -> bool:
        """Whether a worker has polled lately. Temporal remembers one for some minutes after it has gone."""
        with temporal.explained():
            return bool(await temporal.live_workers(await self.temporal(), self.settings.task_queue))

    async def run(self, job: str, window: When, **options: Unpack[Options]) -> Outcome:
        """Start, attach to or resume a batch, and wait until it settles. A completed batch is left as it is."""
        request = await self._request(job, window, options)
        if request.changes_something:
            return await (await self._send(request)).wait()
        # A plain run asks for nothing that a later one could lose, so it is spared the record.
        request.asked_at = datetime.now(UTC)
        outcome = await temporal.ask_and_wait(await self.own_temporal(), self.settings.task_queue, request)
        return raise_config_error(outcome) if outcome else await self.batch(request.batch_key).wait()

    async def start(self, job: str, window: When, **options: Unpack[Options]) -> BatchHandle:
        """As `run`, without the waiting."""
        return await self._send(await self._request(job, window, options))

    async def resume(self, key: str, **options: Unpack[Options]) -> Outcome:
        """Go on with a batch that exists, perhaps with higher limits, which then stay raised.

        For a completed batch whose reread or reclassification stopped short, it asks for that again.
        """
        key = await self.key(key)
        async with self.db.begin() as tx:
            batch_id = await reading.batch_id(tx, key)
            unfinished = await tx.value("select rolled_back from daybook.ledger where id = :id", id=batch_id)
        request = await self._request(key.job, key.label, options)
        await self.actions.check_approval(key, options)
        return await (await self._send(request.model_copy(update=unfinished))).wait()

    def batch(self, key: str) -> BatchHandle:
        """A handle on a batch that may have been started elsewhere."""
        return BatchHandle(self, BatchKey.parse(key))

    async def backfill(
        self,
        job: str,
        first: date | str,
        last: date | str,
        *,
        reread: bool = False,
        reclassify: bool = False,
        fresh: bool = False,
        force: bool = False,
    ) -> BackfillHandle:
        """Run the unfinished windows from `first` to `last`, inclusive; with `reread`, the completed ones too."""
        span = {"first": await self.label(job, first), "last": await self.label(job, last)}
        return await self._backfill(
            job=job, reread=reread, reclassify=reclassify or fresh, fresh=fresh, force=force, **span
        )

    async def resume_all(self, job: str) -> BackfillHandle | None:
        """Go on with every failed batch of a job, as one backfill. None if there is none."""
        async with self.db.begin() as tx:
            await registry.known(tx, job)
            failed = await batches.stopped_windows(tx, job)
        if not failed:
            return None
        return await self._backfill(job=job, first=failed[0].label, last=failed[-1].label, failed_only=True)

    def backfill_handle(self, backfill_id: str) -> BackfillHandle:
        return BackfillHandle(self, backfill_id)

    async def patrol(self) -> dict[str, int]:
        """Have a worker look now for missing, failed and stalled batches. Returns how many it found of each kind."""
        queue = self.settings.task_queue
        with temporal.explained():
            counts: dict[str, int] = await (await self.own_temporal()).execute_workflow(
                "Patrol", id=f"patrol:{queue}-{uuid.uuid4().hex[:8]}", task_queue=queue
            )
        return counts

    async def resend(self, notice_id: str, channel: str | None = None) -> bool:
        """Deliver a notice again wherever it is not known to have arrived, or on the one channel named.

        False means that Temporal is away. The delivery is recorded all the same, and patrol finds it afterwards.
        """
        with suppress(TemporalDown):  # a wrong setting is refused before anything is recorded
            async with temporal.answering(_ANSWER_TIMEOUT):
                await self.own_temporal()
        async with self.db.begin() as tx:
            job = await deliveries.resend(tx, notice_id, channel)
            await audit.record(tx, self.actor, "resend", job, notice=notice_id, channel=channel)
        try:
            async with temporal.answering(_ANSWER_TIMEOUT):
                await temporal.wake_outbox(await self.temporal(), self.settings.task_queue, job)
        except TemporalDown:
            return False
        return True

    async def _request(self, job: str, window: When, options: Options) -> Request:
        label = ad_hoc_label(*window) if isinstance(window, tuple) else await self.label(job, window)
        key = BatchKey.parse(BatchKey.of(job, label))
        limits = {name: value for name, value in options.items() if name in RaisedLimits.model_fields}
        flags = {name: value for name, value in options.items() if name not in limits}
        if unknown := flags.keys() - Options.__annotations__:
            raise TypeError(f"unknown option {min(unknown)}")
        if (options.get("accept") or "").isspace():
            raise ConfigError("Give a reason for accepting the batch. It is recorded in the audit log")
        try:
            request = Request.of(key, actor=self.actor, raised=limits, id=uuid.uuid4().hex, **flags)
        except ValidationError as error:
            raise explained(error, step=-1) from None
        return request

    async def _send(self, request: Request) -> BatchHandle:
        server = await self.own_temporal()
        # A workflow that is being cancelled starts no further run, so it would drop the request.
        with temporal.explained():
            if not await temporal.wait_if_cancelling(server, request.batch_key, _ANSWER_TIMEOUT):
                raise ConfigError(f"{request.batch_key} is being cancelled. Ask again when it has stopped")
        async with self.db.begin() as tx:
            await requests.add(tx, request)
        async with self._refusing_on_error(request.id):
            await temporal.start(server, self.settings.task_queue, request)
        return BatchHandle(self, request.batch_key, request.id)

    async def _backfill(self, **fields: Any) -> BackfillHandle:
        request = BackfillRequest(actor=self.actor, id=new_backfill_id(fields["job"]), **fields)
        server, summary = await self.own_temporal(), f"`{request.job}` from `{request.first}` to `{request.last}`"[:200]
        async with self.db.begin() as tx:
            request.id = await requests.add_backfill(tx, request)
        async with self._refusing_on_error(request.id):
            with suppress(WorkflowAlreadyStartedError):  # it was asked for twice
                await server.start_workflow(
                    "Backfill",
                    request,
                    id=request.id,
                    task_queue=self.settings.task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    static_summary=summary,
                )
        if await self.has_worker():
            await self._wait_for_answer(request.id)
        return BackfillHandle(self, request.id)

    @asynccontextmanager
    async def _refusing_on_error(self, request_id: str) -> AsyncIterator[None]:
        try:
            with temporal.explained():
                yield
        except DaybookError as error:
            async with self.db.begin() as tx:
                await requests.refuse(tx, [request_id], str(error))
            raise

    async def _wait_for_answer(self, request_id: str) -> None:
        """Raises if a worker refuses the request at once. A later refusal raises an alert."""
        deadline = time.monotonic() + _ANSWER_TIMEOUT
        while await is_pending(self, request_id) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)


class _SharedClient(Client):
    def __init__(self, owner: Client, actor: str) -> None:
        super().__init__(owner.settings, actor=actor)
        self._owner, self.db = owner, owner.db

    async def temporal(self) -> Temporal:
        return await self._owner.temporal()

    async def own_temporal(self) -> Temporal:
        return await self._owner.own_temporal()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}" if hasattr(os, "getuid") else "unknown"
