"""Checking an installation. It changes nothing, and calls none of the jobs' services."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.service import RPCError, RPCStatusCode

from daybook.client import Client
from daybook.errors import ConfigError, DatabaseDown, DaybookError, TemporalDown
from daybook.fields import format_duration
from daybook.jobs.files import JobFolder
from daybook.jobs.model import Job
from daybook.ledger import deliveries, job_files
from daybook.servers import queue_owner, temporal
from daybook.servers.postgres.db import REVISION
from schedules import attributes
from schedules.apply import apply
from schedules.maintenance import MAINTENANCE_SCHEDULES
from worker.timeouts import within

SHORTEST_RETENTION = timedelta(days=7)
_MAX_PATROL_AGE = 3 * MAINTENANCE_SCHEDULES["patrol"][1]


class Finding(NamedTuple):
    check: str
    state: Literal["ok", "warning", "problem", "skipped"]
    message: str
    """What was found and, unless all is well, what to do."""


class _Warning(Exception):
    """Batches still run, but somebody should know."""


async def examine(client: Client, seconds: float) -> AsyncIterator[Finding]:
    """A finding for each check. Each has `seconds` (schedules: for every 50 jobs), and none runs on a failed one."""
    doctor, failed = _Doctor(client), dict[str, str]()
    checks: list[tuple[str, Callable[[], Awaitable[str]], tuple[str, ...]]] = [
        ("job files", doctor.job_files, ()),
        ("secrets", doctor.secrets, ()),
        ("database", doctor.database, ()),
        ("schema", doctor.schema, ("database",)),
        ("temporal", doctor.temporal, ()),
        ("search attributes", doctor.search_attributes, ("temporal",)),
        ("retention", doctor.retention, ("temporal",)),
        ("workers", doctor.workers, ("temporal",)),
        ("task queue", doctor.task_queue, ("schema", "temporal")),
        ("workers' files", doctor.workers_files, ("schema",)),
        ("schedules", doctor.schedules, ("task queue",)),
        ("maintenance", doctor.maintenance, ("temporal",)),
        ("patrol", doctor.patrol, ("maintenance", "search attributes")),
        ("heartbeat", doctor.heartbeat, ()),
        ("notices", doctor.notices, ("schema",)),
    ]
    for name, check, prerequisites in checks:
        if cause := next((failed[other] for other in prerequisites if other in failed), None):
            failed[name] = cause
            yield Finding(name, "skipped", f"Repair `{cause}` first")
            continue
        down = DatabaseDown if name in ("database", "schema", "workers' files", "notices") else TemporalDown
        limit = seconds * (1 + len(doctor.files or ()) // 50 if name == "schedules" else 1)
        try:
            yield Finding(name, "ok", await within(limit, down, check()))
        except _Warning as warning:
            yield Finding(name, "warning", str(warning))
        except DaybookError as error:
            failed[name] = name
            yield Finding(name, "problem", str(error))


class _Doctor:
    """Each check returns what it found in order, or raises."""

    def __init__(self, client: Client) -> None:
        self._client, self._settings, self._queue = client, client.settings, client.settings.task_queue
        self.files: dict[str, Job | ConfigError] | None = None

    async def job_files(self) -> str:
        self.files = JobFolder(self._settings.jobs, secrets=False).scan()
        _raise_any([str(file) for file in self.files.values() if isinstance(file, ConfigError)])
        if not self.files:
            raise _Warning(f"There are none in {self._settings.jobs}. `daybook init` writes one")
        return f"{len(self.files):,} in {self._settings.jobs}"

    async def secrets(self) -> str:
        if not (valid := [name for name, file in (self.files or {}).items() if isinstance(file, Job)]):
            return "No usable job file names any"
        files = JobFolder(self._settings.jobs).scan()
        _raise_any([str(file) for name in valid if isinstance(file := files.get(name), ConfigError)])
        return "All that the job files name are set here. `daybook check JOB` tries them"

    async def database(self) -> str:
        async with self._client.db.begin() as tx:
            row = await tx.one(
                """select split_part(current_setting('server_version'), ' ', 1) as version,
                          current_setting('transaction_read_only') = 'on' as read_only"""
            )
        if row.read_only:
            raise ConfigError("It is read-only. Point DAYBOOK_DATABASE_URL at the primary")
        return f"PostgreSQL {row.version}"

    async def schema(self) -> str:
        await self._client.db.check_schema()
        return f"Revision {REVISION}"

    async def temporal(self) -> str:
        server = await self._client.temporal()
        await temporal.live_workers(server, self._queue)  # connecting alone does not try the namespace
        return f"Namespace {server.namespace} at {server.service_client.config.target_host}"

    async def search_attributes(self) -> str:
        if names := await attributes.missing(await self._client.temporal()):
            raise ConfigError(f"Temporal lacks {', '.join(names)}. Run `daybook migrate`")
        return "Registered"

    async def retention(self) -> str:
        server = await self._client.temporal()
        try:
            found = await server.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=server.namespace)
            )
        except RPCError as error:
            if error.status != RPCStatusCode.PERMISSION_DENIED:
                raise
            raise _Warning("These credentials may not read it. Look it up in Temporal's UI") from None
        span = found.config.workflow_execution_retention_ttl.ToTimedelta()
        kept = f"Temporal keeps histories for {format_duration(span)}"
        if span < SHORTEST_RETENTION:
            raise _Warning(
                f"{kept}, so the links in notices soon lead nowhere. "
                f"Run `temporal operator namespace update --namespace {server.namespace} --retention 30d`"
            )
        return kept

    async def workers(self) -> str:
        if not (live := await temporal.live_workers(await self._client.temporal(), self._queue)):
            raise ConfigError(
                f"None polls the task queue {self._queue}. Start `daybook worker`, or check its DAYBOOK_TASK_QUEUE"
            )
        return f"{len(live):,} on the task queue {self._queue}: {_first_few(live)}"

    async def task_queue(self) -> str:
        database = await queue_owner.identify(self._client.db, self._settings)
        owner = await queue_owner.check(await self._client.temporal(), self._queue, database)
        return "It belongs to this database" if owner else "It is free, and the first worker takes it"

    async def workers_files(self) -> str:
        async with self._client.db.begin() as tx:
            places = await job_files.of_running_workers(tx)
        jobs = sorted({job for files in places.values() for job in files})
        if differing := [job for job in jobs if len({files.get(job) for files in places.values()}) > 1]:
            first, *others = sorted(places)
            other = next(
                place for place in others if places[place].get(differing[0]) != places[first].get(differing[0])
            )
            raise _Warning(
                f"Workers have different files for {_first_few(differing)}: compare {first} with {other}. "
                "Finish the deploy, so that all have the same. Until then, each runs its batches by its own file"
            )
        return "They do not differ"

    async def schedules(self) -> str:
        if self.files is None:
            raise _Warning("There are no job files to compare them with. Run this where the workers' files are")
        server = await self._client.temporal()
        changes = await apply(server, self._client.db, self._queue, self.files, self._client.actor, dry_run=True)
        faults = [c.details[0] for c in changes if c.action == "refuse" and isinstance(self.files[c.job], Job)]
        if stale := [f"{c.job} ({c.action})" for c in changes if c.action in ("create", "update", "remove")]:
            faults.append(f"These differ from the job files: {_first_few(stale)}. Run `daybook schedules apply`")
        _raise_any(faults)
        if paused := [change.job for change in changes if change.paused]:
            raise _Warning(f"Paused: {_first_few(paused)}. {_unpause(paused[0])}")
        return f"{sum(change.action == 'keep' for change in changes):,}, as in the job files"

    async def maintenance(self) -> str:
        server = await self._client.temporal()
        found = {
            name: await temporal.describe_schedule(server, f"{name}:{self._queue}") for name in MAINTENANCE_SCHEDULES
        }
        if missing := [name for name, described in found.items() if not described]:
            raise ConfigError(f"There is no schedule for {_first_few(missing)}. Run `daybook schedules apply`")
        if paused := [name for name, described in found.items() if described and described.schedule.state.paused]:
            fault = ConfigError if "patrol" in paused else _Warning
            raise fault(f"Paused: {_first_few(paused)}. {_unpause(f'{paused[0]}:{self._queue}')}")
        return f"Scheduled: {_first_few(list(found))}"

    async def patrol(self) -> str:
        server, now = await self._client.temporal(), datetime.now(UTC)
        good = await server.count_workflows(
            f"WorkflowType = 'Patrol' and {temporal.on_queue(self._queue)} and ExecutionStatus = 'Completed' "
            f"and CloseTime > '{now - _MAX_PATROL_AGE:%FT%TZ}'"
        )
        if good.count:
            return f"It has completed within the last {format_duration(_MAX_PATROL_AGE)}"
        described = await temporal.describe_schedule(server, f"patrol:{self._queue}")
        if described and described.info.created_at > now - _MAX_PATROL_AGE:
            return "Its schedule is new, and no round has completed yet"
        raise ConfigError(
            f"It has not completed for {format_duration(_MAX_PATROL_AGE)}, so missing batches go unnoticed. "
            "See that a worker runs, then try `daybook patrol` and read the worker's log"
        )

    async def heartbeat(self) -> str:
        """A call from here would tell the monitor that patrol lives."""
        if not self._settings.heartbeat_url:
            raise _Warning(
                "If everything stops, nobody is told. Set DAYBOOK_HEARTBEAT_URL, on the workers, "
                "to a monitor that expects a call every 5 minutes"
            )
        if not re.match(r"https?://[^\s/]+\S*$", self._settings.heartbeat_url):
            raise ConfigError("DAYBOOK_HEARTBEAT_URL must be a whole address that starts with https:// or http://")
        return "Set. Only patrol calls it, so see on the monitor that the calls arrive"

    async def notices(self) -> str:
        async with self._client.db.begin() as tx:
            found = await deliveries.count_undelivered(tx)
        if found:
            raise ConfigError(
                f"{sum(found.values()):,} of the last {deliveries.RECENT_DAYS} days may not have arrived, "
                f"for {_first_few(sorted(found))}. "
                "`daybook notices --undelivered` says why, and `daybook notices resend ID` sends one again"
            )
        return f"None of the last {deliveries.RECENT_DAYS} days is stuck"


def _raise_any(faults: list[str]) -> None:
    if faults:
        raise ConfigError("\n".join(faults))


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _unpause(schedule_id: str) -> str:
    return f"To go on, run `temporal schedule toggle --schedule-id {schedule_id} --unpause`"
