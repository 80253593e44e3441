"""Saying which job a name stands for, and which database a task queue belongs to."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from temporalio.client import Client as Temporal
from temporalio.service import RPCError

from daybook.client.group import Group
from daybook.errors import ConfigError, TemporalDown
from daybook.jobs.model import check_name
from daybook.ledger import audit, deliveries, names, renaming
from daybook.search_attributes import JOB
from daybook.servers import job_schedules, queue_owner, temporal

_CLOSING_TIME = 3  # seconds that a workflow may outlive its batch's last entry in the ledger


class TakenOver(NamedTuple):
    previous: str | None
    """The address of the other database that had the queue."""
    ended: list[str]
    """Its batches and backfills that were open."""


class Identity(Group):
    async def rename_job(self, old: str, new: str) -> int:
        """Move a job's history, corrections, erasures and schedule to a new name. Returns how many batches moved.

        Change the name in the job's file before or after. It is refused while work is open, and is safe to repeat.
        """
        _check(new)
        if old == new:
            raise ConfigError(f"The job is called {new} already. Give its old name first, and then the new one")
        server, queue = await self._client.own_temporal(), self._client.settings.task_queue
        with temporal.explained():
            taken = await job_schedules.find(server, new)
            if taken and not job_schedules.is_ours(taken, queue):
                raise ConfigError(f"The schedule {new} belongs to something else. Choose another name")
            async with self._db.begin() as tx:
                if not (is_repeat := await names.renamed_to(tx, old) == new):
                    await renaming.check(tx, old, new)
            moved = 0 if is_repeat else await self._rename(server, old, new, has_schedule=bool(taken))
        try:
            await job_schedules.move(server, queue, old, new)
            async with self._db.begin() as tx:
                has_notices = new in await deliveries.jobs_with_due_notices(tx)
            if has_notices:
                await temporal.wake_outbox(server, queue, new)
        except RPCError as error:
            raise TemporalDown(
                f"The job is renamed, but perhaps not its schedule. {temporal.explain(error)}. Repeat the command"
            ) from None
        return moved

    async def _rename(self, server: Temporal, old: str, new: str, *, has_schedule: bool) -> int:
        queue = self._client.settings.task_queue
        async with self._db.begin() as tx:
            backfills = await renaming.unfinished_backfills(tx, old)
        batches = await _running(server, queue, f"{JOB.name} = '{old}'")
        for workflow_id in [*batches, *backfills, f"revise:{queue}:{old}"]:
            if not await _ends_soon(server, workflow_id):
                raise ConfigError(
                    f"{old} cannot be renamed while the workflow {workflow_id} is open. "
                    "See that a worker runs, let it finish, and rename again"
                )
        async with self._db.begin() as tx:
            moved = await renaming.rename(tx, old, new, self._client.actor)
            if has_schedule:  # it was applied for the row that has just been replaced
                await server.get_schedule_handle(new).delete()
        return moved

    async def adopt_job(self, name: str) -> None:
        """Let a job run as a new one, although it looks like a renamed job or has a former job's name."""
        _check(name)
        async with self._db.begin() as tx:
            await tx.lock(f"job {name}")
            await names.adopt(tx, name)
            await audit.record(tx, self._client.actor, "adopt_job", name)

    async def adopt_queue(self) -> TakenOver:
        """Give the task queue to this database. The other's open work ends, since its ids mean nothing here."""
        server, settings = await self._client.temporal(), self._client.settings
        database = await queue_owner.identify(self._db, settings)
        with temporal.explained():
            if not (previous := await queue_owner.take_over(server, settings.task_queue, database)):
                return TakenOver(None, [])
            ended = await _running(server, settings.task_queue, "WorkflowType in ('DailyBatch', 'Backfill')")
            for workflow_id in ended:
                if await temporal.is_running(server, workflow_id):
                    await server.get_workflow_handle(workflow_id).terminate(reason="Another database took the queue")
        async with self._db.begin() as tx:
            await audit.record(tx, self._client.actor, "adopt_queue", "", previous=previous.address, ended=ended)
        return TakenOver(previous.address, ended)


def _check(name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise ConfigError(f"That is no name for a job: {error}") from None


async def _running(server: Temporal, task_queue: str, which: str) -> list[str]:
    query = f"{which} and {temporal.on_queue(task_queue)} and ExecutionStatus = 'Running'"
    return [workflow.id async for workflow in server.list_workflows(query)]


async def _ends_soon(server: Temporal, workflow_id: str) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_CLOSING_TIME):
            while await temporal.is_running(server, workflow_id):
                await asyncio.sleep(0.1)
            return True
    return False
