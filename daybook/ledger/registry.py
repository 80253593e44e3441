"""What the database remembers of each job: its definitions, and its timeline with every cutover."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from daybook.common.label_fields import Fields, fields_of
from daybook.errors import ConfigError
from daybook.ledger import audit, job_files, names, outputs
from daybook.models.llm.prompt import system_prompt
from daybook.servers.postgres.db import Record, Tx
from daybook.time.schedule import Schedule
from daybook.time.timeline import Timeline
from daybook.time.windows import Window

if TYPE_CHECKING:  # the client imports this module, and should not wait for the job model
    from daybook.jobs.budget import Budget
    from daybook.jobs.conditions import CalendarRule
    from daybook.jobs.model import Job

GRACE = timedelta(minutes=5)  # for a firing to become a batch


class JobRecord(NamedTuple):
    timeline: Timeline
    definition: str
    schedule: Schedule | None  # as applied, which may lag behind the file
    schedule_zone: str
    since: datetime | None
    patrolled_until: datetime | None
    source: str | None

    def due(self, window: Window) -> datetime:
        """When the window's scheduled run is, or was, to start."""
        return (self.schedule and self.schedule.due(self.schedule_zone, window)) or window.end


async def find(tx: Tx, name: str) -> JobRecord | None:
    row = await tx.first("select * from daybook.jobs where name = :name", name=name)
    return _from_row(row) if row else None


async def job_names(tx: Tx) -> list[str]:
    return await tx.values("select name from daybook.jobs order by name")


async def every(tx: Tx) -> dict[str, JobRecord]:
    return {row.name: _from_row(row) for row in await tx.all("select * from daybook.jobs order by name")}


def _from_row(row: Record) -> JobRecord:
    schedule = Schedule.model_validate(row.schedule) if row.schedule else None
    timeline = Timeline.model_validate(row.timeline)
    since = row.since if schedule else None
    zone = row.schedule_zone or timeline.zone
    return JobRecord(timeline, row.definition, schedule, zone, since, row.patrolled_until, row.source)


async def known(tx: Tx, name: str) -> JobRecord:
    if found := await find(tx, name):
        return found
    if new := await names.renamed_to(tx, name):
        raise ConfigError(f"The job {name} was renamed to {new}. Use that name")
    raise ConfigError(f"The database knows no job {name}. `daybook status` lists those that a worker has loaded")


async def definition_part(tx: Tx, version: str, *path: str) -> Any:
    """The JSON of a stored definition under these keys, or all of it. None if it has no such key."""
    return await tx.value(
        "select body #> cast(:path as text[]) from daybook.definitions where version = :version",
        path=list(path),
        version=version,
    )


async def stored_job(tx: Tx, name: str) -> Job:
    """The job's latest definition, for those who have no job files. Queries in its addresses are gone."""
    from daybook.jobs.model import Job

    version = (await known(tx, name)).definition
    return Job.model_validate(await definition_part(tx, version))


async def stored_budget(tx: Tx, record: JobRecord) -> Budget:
    """Read by itself, since loading the whole job would need the workers' plug-ins."""
    from daybook.jobs.budget import Budget

    stated = await definition_part(tx, record.definition, "budget")
    return Budget.model_validate(stated or {})


async def stored_calendar(tx: Tx, record: JobRecord) -> list[CalendarRule]:
    """Read by itself, as the budget is."""
    from daybook.jobs.conditions import CalendarRule

    rules = await tx.value("select body -> 'calendar' from daybook.definitions where version = :v", v=record.definition)
    return [CalendarRule.model_validate(rule) for rule in rules or ()]


async def stored_fields(tx: Tx, name: str) -> Fields:
    """Those of the latest definition. Unlike `stored_job`, this needs none of the workers' plug-ins."""
    version = (await known(tx, name)).definition
    return fields_of(await definition_part(tx, version, "classify"))


async def dry_run_outputs(tx: Tx, name: str) -> list[str]:
    """The names of the latest definition's outputs that write nothing. The ledger has no other record of them."""
    stated = await definition_part(tx, (await known(tx, name)).definition, "outputs")
    return [output.get("name") or output["type"] for output in stated or () if output.get("dry_run")]


async def store_definition(tx: Tx, job: str, body: dict[str, Any], prompt: str | None) -> str:
    """Returns its version."""
    version = _version(body, prompt)
    await tx.execute(
        """insert into daybook.definitions (version, job, body, prompt) values (:version, :job, :body, :prompt)
           on conflict do nothing""",
        version=version,
        job=job,
        body=body,
        prompt=prompt,
    )
    return version


def _version(body: dict[str, Any], prompt: str | None) -> str:
    return sha256(orjson.dumps([body, prompt])).hexdigest()[:12]


async def register(tx: Tx, job: Job, *, by_command: bool = False) -> JobRecord:
    """Record the job as it is now, and hold its lock until the transaction ends, so that its windows cannot shift.

    A worker whose file is behind another's records nothing. It gets the recorded timeline, with its own definition.
    `by_command` is for a file that a person applies, which is never behind.
    """
    await tx.lock(f"job {job.name}")
    prompt = system_prompt(job.classify.categories, job.classify.instructions) if job.classify else None
    body = _body(job)
    await names.check(tx, job, body)
    version, source = _version(body, prompt), names.source_fingerprint(job)
    before = await find(tx, job.name)
    if not before or before.definition != version:
        await store_definition(tx, job.name, body, prompt)
    if not await job_files.announce(tx, job, version, by_command=by_command) and before:
        return before._replace(definition=version)
    timeline = await timeline_for(tx, job, before)
    if before and before.timeline != timeline:
        rule = timeline.rules[-1]
        await audit.record(tx, audit.DAYBOOK, "cutover", job.name, at=rule.since, timezone=rule.zone, window=rule.size)
    if before and (before.timeline, before.definition, before.source) == (timeline, version, source):
        return before
    await tx.execute(
        """insert into daybook.jobs (name, timeline, definition, source) values (:name, :timeline, :version, :source)
           on conflict (name) do update
           set timeline = excluded.timeline, definition = excluded.definition, source = excluded.source""",
        name=job.name,
        version=version,
        timeline=timeline,
        source=source,
    )
    has_new_parents = await tx.value(
        """update daybook.jobs
           set parent_categories = array(select distinct unnest(parent_categories || cast(:parents as text[])))
           where name = :name and not coalesce(parent_categories, '{}') @> cast(:parents as text[]) returning true""",
        name=job.name,
        parents=job.classify.parents if job.classify else [],
    )
    await outputs.record(tx, job, changes_results=bool(has_new_parents))
    return await known(tx, job.name)


async def name_problem(tx: Tx, job: Job) -> ConfigError | None:
    """What `register` would raise because the job looks renamed, or has been."""
    try:
        await names.check(tx, job, _body(job))
    except ConfigError as error:
        return error
    return None


async def timeline_for(tx: Tx, job: Job, before: JobRecord | None) -> Timeline:
    """A new zone or size holds from the end of the last window that has a batch, or is about to."""
    timeline = before.timeline if before else Timeline.first(job.timezone, job.window)
    if (timeline.zone, timeline.size) == (job.timezone, job.window):
        return timeline
    last_end = await tx.value(
        """select greatest((select max(window_end) from daybook.ledger where job = :job and not ad_hoc),
                           (select max(window_end) from daybook.queue where job = :job
                               and batch_key not like '%..%'))""",
        job=job.name,
    )
    if last_end is None:
        return Timeline.first(job.timezone, job.window)
    at = max(last_end, timeline.rules[-1].since or last_end)
    return timeline.cut_over(job.timezone, job.window, at)


def _body(job: Job) -> dict[str, Any]:
    return dict(_without_secrets(job.model_dump(mode="json", by_alias=True, exclude_unset=True)))


def _without_secrets(value: Any, key: str = "") -> Any:
    """Secrets belong in variables, but people do put them into queries and headers."""
    if key == "classify" and value and "fields" in value:  # a field may well be called query
        return _without_secrets(value) | {"fields": value["fields"]}
    if isinstance(value, dict):
        hidden = key == "headers" or key == "query"
        return {name: "hidden" if hidden else _without_secrets(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, key) for item in value]
    return re.sub(r"\?.*", "", value) if key in ("url", "base_url") and isinstance(value, str) else value
