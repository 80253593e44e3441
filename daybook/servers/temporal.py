"""Reaching Temporal, and starting daybook's workflows by name."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import (
    Client,
    ScheduleDescription,
    WithStartWorkflowOperation,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import SearchAttributePair, TypedSearchAttributes, WorkflowIDConflictPolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from daybook.common.settings import Settings
from daybook.errors import ConfigError, DaybookError, TemporalDown
from daybook.messages import Outcome, OutputOf, Request
from daybook.search_attributes import JOB, MODE
from daybook.servers.addresses import temporal_config

_MAX_POLL_AGE = timedelta(seconds=90)  # an idle worker asks again every minute
_MAX_TASK_WAIT = timedelta(seconds=3)  # for a running worker to ask for a task that waits
_TRANSIENT_CODES = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.ABORTED,
)


async def connect(settings: Settings) -> Client:
    if settings.other_project:
        raise ConfigError(settings.other_project)
    config = temporal_config(settings)
    if not config.get("target_host") and not settings.database_url:
        raise ConfigError("Nothing is running. Start `daybook up`, or set TEMPORAL_ADDRESS and DAYBOOK_DATABASE_URL")
    config.setdefault("target_host", "localhost:7233")
    try:
        return await Client.connect(**config, data_converter=pydantic_data_converter)
    except ValueError:
        fix = "TEMPORAL_ADDRESS is host:port, an API key is one line, and a client certificate needs its key"
        raise ConfigError(f"A setting for Temporal is malformed. {fix}") from None
    except RuntimeError:
        fix = "Start it, or check TEMPORAL_ADDRESS and the API key or TLS settings"
        raise TemporalDown(f"Temporal does not answer at {config['target_host']}. {fix}") from None


def explain(error: RPCError) -> DaybookError:
    if error.status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
        return ConfigError("Temporal refused the credentials. Check TEMPORAL_API_KEY, or the TLS settings")
    if "search attribute" in error.message.lower():
        return ConfigError("Temporal lacks daybook's search attributes. Run `daybook migrate`")
    if error.status == RPCStatusCode.NOT_FOUND and "namespace" in error.message.lower():
        return ConfigError(f"Temporal: {error.message} Create it, or check TEMPORAL_NAMESPACE")
    return TemporalDown(f"Temporal answered {error.status.name}: {error.message[:200]}")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise explain(error) from None


@asynccontextmanager
async def answering(seconds: float) -> AsyncIterator[None]:
    """As `explained`, for a caller that cannot wait out the SDK's retries."""
    try:
        async with asyncio.timeout(seconds):
            with explained():
                yield
    except TimeoutError:
        raise TemporalDown("Temporal does not answer. Check that it runs") from None


def _start_options(request: Request, task_queue: str) -> dict[str, Any]:
    attributes = [SearchAttributePair(JOB, request.job), SearchAttributePair(MODE, request.mode)]
    return {
        "id": request.batch_key,
        "task_queue": task_queue,
        "id_conflict_policy": WorkflowIDConflictPolicy.USE_EXISTING,
        "search_attributes": TypedSearchAttributes(attributes),
        "static_summary": f"`{request.batch_key}`, {request.mode.replace('_', '-')}",
    }


def addressed(request: Request, task_queue: str) -> Request:
    return request.model_copy(update={"id": request.id or uuid.uuid4().hex, "task_queue": task_queue})


async def start(client: Client, task_queue: str, request: Request) -> None:
    """Start the batch, or wake it if it is paused or waiting."""
    request = addressed(request, task_queue)
    options = _start_options(request, task_queue)
    await client.start_workflow("DailyBatch", request, start_signal="ask", start_signal_args=[request], **options)


async def ask_and_wait(client: Client, task_queue: str | None, request: Request) -> Outcome | None:
    """Start, attach to or resume the batch, and wait until it settles; without a task queue, only attach.

    None means that its workflow is gone and left no outcome: it was cancelled, terminated or never started.
    """
    request = addressed(request, task_queue) if task_queue else request
    while True:
        try:
            if outcome := await _send_update(client, task_queue, request):
                return outcome
            task_queue = None  # the workflow continues as new
        except WorkflowUpdateFailedError as error:
            if isinstance(error.cause, ApplicationError) and error.cause.type == ConfigError.kind:
                raise ConfigError(error.cause.message) from None
            return None
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND and "namespace" not in error.message.lower():
                return await _last_outcome(client, request.batch_key)
            if error.status not in _TRANSIENT_CODES:
                raise explain(error) from None
        await asyncio.sleep(0.5)


async def _send_update(client: Client, task_queue: str | None, request: Request) -> Outcome | None:
    if task_queue:
        operation = WithStartWorkflowOperation[Any, Any]("DailyBatch", request, **_start_options(request, task_queue))
        try:
            outcome = await client.execute_update_with_start_workflow(
                "attend", request, start_workflow_operation=operation, id=request.id
            )
        except BaseException:
            # The SDK keeps the error in the operation too, and asyncio logs a traceback unless it is fetched there.
            with suppress(Exception, asyncio.CancelledError):
                async with asyncio.timeout(0):
                    await operation.workflow_handle()
            raise
    else:
        outcome = await client.get_workflow_handle(request.batch_key).execute_update("attend", request)
    return Outcome.model_validate(outcome) if outcome else None


async def _last_outcome(client: Client, batch_key: str) -> Outcome | None:
    try:
        return Outcome.model_validate(await client.get_workflow_handle(batch_key).result())
    except WorkflowFailureError as error:
        details = error.cause.details if isinstance(error.cause, ApplicationError) else ()
        return Outcome.model_validate(details[0]) if details else None
    except RPCError:
        return None


async def describe_running(client: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    try:
        workflow = await client.get_workflow_handle(workflow_id).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None
    return workflow if workflow.status == WorkflowExecutionStatus.RUNNING else None


async def is_running(client: Client, workflow_id: str) -> bool:
    return await describe_running(client, workflow_id) is not None


async def wait_if_cancelling(client: Client, workflow_id: str, seconds: float) -> bool:
    """False if the workflow has been asked to cancel, and still runs after so many seconds."""
    deadline = time.monotonic() + seconds
    while workflow := await describe_running(client, workflow_id):
        if not workflow.raw_description.workflow_extended_info.cancel_requested:
            break
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.1)
    return True


async def describe_schedule(client: Client, schedule_id: str) -> ScheduleDescription | None:
    try:
        return await client.get_schedule_handle(schedule_id).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


async def live_workers(client: Client, task_queue: str) -> list[str]:
    """Those that have polled within the last minute or so. Temporal lists one for some minutes after it has gone."""
    request = DescribeTaskQueueRequest(namespace=client.namespace, task_queue=TaskQueue(name=task_queue))
    found, since = await client.workflow_service.describe_task_queue(request), datetime.now(UTC) - _MAX_POLL_AGE
    return sorted({poller.identity for poller in found.pollers if poller.last_access_time.ToDatetime(UTC) > since})


async def is_served(client: Client, task_queue: str) -> bool:
    """Whether a worker runs now. One that has just gone is still listed, but does not ask for a task that waits."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace, task_queue=TaskQueue(name=task_queue), report_stats=True
    )
    found = await client.workflow_service.describe_task_queue(request)
    waited = found.stats.approximate_backlog_age.ToTimedelta()
    since = datetime.now(UTC) - (waited if _MAX_TASK_WAIT < waited < _MAX_POLL_AGE else _MAX_POLL_AGE)
    return any(poller.last_access_time.ToDatetime(UTC) > since for poller in found.pollers)


def on_queue(task_queue: str) -> str:
    """A clause for a search of workflows."""
    escaped = task_queue.replace("\\", "\\\\").replace("'", "\\'")
    return f"TaskQueue = '{escaped}'"


async def wake_queue(client: Client, task_queue: str) -> None:
    """Have the queue of catch-ups and backfills looked at now."""
    await client.start_workflow("CatchUp", id=f"catch-up:{task_queue}", task_queue=task_queue, start_signal="wake")


async def list_started(client: Client, task_queue: str, batch_keys: list[str]) -> None:
    """Put the batches that the queue has started into CatchUp's history."""
    await client.get_workflow_handle(f"catch-up:{task_queue}").signal("started", batch_keys)


async def start_revision(client: Client, task_queue: str, job: str) -> None:
    await client.start_workflow(
        "Revise",
        job,
        id=f"revise:{task_queue}:{job}",
        task_queue=task_queue,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )


async def retrain_soon(client: Client, task_queue: str) -> None:
    """Have the local models refitted once this minute is over, so that a run of corrections causes one fit a minute."""
    minute, second = divmod(time.time(), 60)
    await client.start_workflow(
        "Retrain",
        id=f"retrain:{task_queue}:{minute:.0f}",
        task_queue=task_queue,
        start_delay=timedelta(seconds=62 - second),
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )


async def wake_outbox(client: Client, task_queue: str, job: str) -> None:
    """Have a job's notices delivered as they come due."""
    await client.start_workflow(
        "Deliver", job, id=f"deliver:{task_queue}:{job}", task_queue=task_queue, start_signal="wake"
    )


async def wake_output(client: Client, task_queue: str, job: str, name: str) -> None:
    """Have an output sent what it is owed, unless that is under way."""
    await client.start_workflow(
        "DeliverLabels",
        OutputOf(job=job, name=name),
        id=f"output:{task_queue}:{job}:{name}",
        task_queue=task_queue,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )
