"""Starting a worker, and draining it."""

import asyncio
import inspect
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from temporalio.service import RPCError
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.batch import BatchActivities
from activities.guard import Guard
from activities.notices import NoticeActivities
from activities.outputs import OutputActivities
from activities.queue import QueueActivities
from activities.reports import ReportActivities
from activities.retention import RetentionActivities
from activities.schedule import ScheduleActivities
from activities.topics import TopicActivities
from activities.training import TrainingActivities
from daybook.batch.runtime import Runtime
from daybook.common.garbage import tune_gc
from daybook.common.settings import Settings
from daybook.errors import ConfigError, DatabaseDown
from daybook.http import Http
from daybook.jobs.files import JobFolder
from daybook.jobs.model import Job
from daybook.servers import queue_owner, temporal
from daybook.servers.postgres.db import Database
from schedules import attributes
from schedules.maintenance import ensure_maintenance_schedules
from worker.observer import Observer
from worker.outbox import watching_outbox
from worker.state import State
from worker.timeouts import retry_until, wait_for_servers
from worker.watcher import Watcher
from workflows.backfill import Backfill
from workflows.daily_batch import DailyBatch
from workflows.drainers import CatchUp, Deliver
from workflows.housekeeping import Housekeep
from workflows.outputs import DeliverLabels
from workflows.scheduled import Fire, Patrol, Revise
from workflows.training import Retrain

WORKFLOWS = [DailyBatch, Fire, Patrol, Revise, CatchUp, Deliver, DeliverLabels, Backfill, Housekeep, Retrain]
ACTIVITIES = [
    BatchActivities,
    TrainingActivities,
    NoticeActivities,
    OutputActivities,
    QueueActivities,
    RetentionActivities,
    ReportActivities,
    TopicActivities,
    ScheduleActivities,
]
# Importing the workflows afresh for each run costs CPU, and breaks when an upgrade replaces files under a live worker.
# The replay test holds them to the full sandbox.
SANDBOX = SandboxedWorkflowRunner(
    restrictions=SandboxRestrictions.default.with_passthrough_modules(
        "workflows", "activities", "daybook", "pydantic", "pydantic_core"
    )
)
_SCHEMA_CHECK_INTERVAL = 5  # seconds
log = logging.getLogger(__name__)


@asynccontextmanager
async def working(settings: Settings) -> AsyncIterator[Runtime]:
    """Run a worker for the length of the block. Leaving it lets calls in flight finish and be saved."""
    jobs = JobFolder(settings.jobs)
    files = jobs.scan()
    valid = [job for job in files.values() if isinstance(job, Job)]
    if files and not valid:
        raise ConfigError(f"No job file in {settings.jobs} can be used. Repair one of those named above")
    async with Database.of(settings) as db, Http() as http:
        client = await temporal.connect(settings)
        await db.check_schema()
        with temporal.explained():
            if await attributes.missing(client):
                raise ConfigError("Temporal lacks daybook's search attributes. Run `daybook migrate`")
            await queue_owner.claim(client, settings.task_queue, await queue_owner.identify(db, settings))
            await ensure_maintenance_schedules(client, settings.task_queue)
        runtime = Runtime(settings, client, db, http, jobs)
        async with Watcher(jobs, db).watching(), watching_outbox(db, client, settings.task_queue), _worker(runtime):
            log.info("Working on the task queue %s. Jobs in %s: %d", settings.task_queue, settings.jobs, len(valid))
            yield runtime


def _worker(runtime: Runtime) -> Worker:
    methods = [
        getattr(instance, name)
        for instance in (group(**vars(runtime)) for group in ACTIVITIES)
        for name, member in vars(type(instance)).items()
        if inspect.iscoroutinefunction(member) and not name.startswith("_")
    ]
    return Worker(
        runtime.client,
        task_queue=runtime.settings.task_queue,
        workflows=WORKFLOWS,
        activities=methods,
        interceptors=[Observer(), Guard()],
        workflow_runner=SANDBOX,
        max_cached_workflows=300,
        max_concurrent_activities=1000,  # they wait on services; the job's own limits bound the work
        # Cancellation reaches an activity with a heartbeat's answer.
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=4),
        graceful_shutdown_timeout=timedelta(minutes=10),
    )


async def work_until(
    settings: Settings, stop: asyncio.Event, *, wait: float = 0, listen: tuple[str, int] | None = None
) -> None:
    """A worker's whole life. `wait` is the seconds that the servers have to come up; `listen` is for the endpoints."""
    state = State(stop)
    async with AsyncExitStack() as stack:
        if listen:
            from worker.endpoints import serving  # a worker without a port is spared its memory

            await stack.enter_async_context(serving(settings, state, *listen))
        deadline = time.monotonic() + wait

        async def start() -> None:
            await _unless_stopped(stop, wait_for_servers(settings, deadline - time.monotonic()))
            if not stop.is_set():
                state.runtime = await stack.enter_async_context(working(settings))

        await retry_until(deadline, start)  # a server may go away again in the middle of it
        if not state.runtime:
            return
        tune_gc()
        try:
            await _unless_stopped(stop, _while_schema_is_known(state.runtime.db), _while_queue_is_ours(state.runtime))
        finally:
            stop.set()
            log.info("Draining")
    log.info("Stopped")


async def _unless_stopped(stop: asyncio.Event, *work: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(coroutine) for coroutine in (*work, stop.wait())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    for task in done:
        task.result()


async def _while_schema_is_known(db: Database) -> None:
    """A worker that was left running through an upgrade must not go on writing as it used to."""
    while True:
        await asyncio.sleep(_SCHEMA_CHECK_INTERVAL)
        with suppress(DatabaseDown):
            await db.check_schema()


async def _while_queue_is_ours(runtime: Runtime) -> None:
    """Another database may take it over."""
    database = None
    while True:
        with suppress(DatabaseDown, RPCError):
            database = database or await queue_owner.identify(runtime.db, runtime.settings)
            await queue_owner.check(runtime.client, runtime.settings.task_queue, database)
        await asyncio.sleep(queue_owner.CHECK_EVERY)
