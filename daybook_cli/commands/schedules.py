"""schedules and patrol."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

import click

from daybook.batch.conditions.calendar import Ruling, ruling
from daybook.client import Client
from daybook.common.display import when
from daybook.errors import ConfigError
from daybook.jobs.files import JobFolder
from daybook.jobs.model import Job
from daybook.time.hours import local_date
from daybook.time.schedule import covered
from daybook.time.timeline import Timeline
from daybook_cli.output import print_json, say, table
from daybook_cli.progress import from_worker
from daybook_cli.running import asynchronous, json_option
from schedules.apply import Change, apply_job_files


@click.group()
def schedules() -> None:
    """Apply and preview the jobs' schedules."""


@schedules.command()
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@json_option
@asynchronous
async def apply(dry_run: bool, as_json: bool) -> int:
    """Make Temporal's schedules match the job files. A pause stays, and others' schedules are left alone."""
    async with Client() as client:
        changes = await apply_job_files(client, dry_run=dry_run)
    if as_json:
        print_json([{"job": change.job, "action": change.action, "details": change.details} for change in changes])
    else:
        print_changes(changes)
        if dry_run or not changes:
            say("Nothing was changed." if changes else "No job file has a schedule.")
    return 2 if any(change.action == "refuse" for change in changes) else 0


def print_changes(changes: list[Change]) -> None:
    for change in changes:
        say(f"{change.action:7}{change.job}")
        for line in "\n".join(change.details).splitlines():
            say(f"         {line}")


@schedules.command()
@click.argument("job", required=False)
@click.option("--count", type=click.IntRange(1, 1000), default=5, show_default=True, help="How many firings.")
@json_option
@asynchronous
async def preview(job: str | None, count: int, as_json: bool) -> None:
    """Show the next firings of JOB or of all jobs, with the windows that each covers. It needs no server."""
    async with Client() as client:
        folder = JobFolder(client.settings.jobs, secrets=False)
        jobs = [folder.get(name) for name in ([job] if job else folder.scan())]
        if job and not jobs[0].schedule:
            raise ConfigError(f'{job} has no schedule. Add one, such as schedule: {{at: "08:00"}}')
        firings = []
        for file in jobs:
            firings += _firings(file, await client.jobs.timeline_if_applied(file), count)
    if as_json:
        print_json(firings)
    elif not firings:
        say('No job has a firing to come. A schedule looks like this: schedule: {at: "08:00"}')
    else:
        table(
            ("job", "local time", "UTC", "covers", "calendar"),
            ((f["job"], f["local"], when(f["at"], "UTC"), _span(f["windows"]), f["calendar"]) for f in firings),
        )


def _firings(job: Job, timeline: Timeline, count: int) -> list[dict[str, Any]]:
    found = []
    for at in islice(job.schedule.firings(job.timezone, datetime.now(UTC)), count) if job.schedule else ():
        assert job.schedule
        windows = covered(timeline, job.schedule, at)
        days = ruling(job, windows[-1], at) if windows else Ruling()
        notes = [f"{then.replace('_', ' ')}: {why}" for then, why in days._asdict().items() if isinstance(why, str)]
        notes += filter(None, {rule.caveat(local_date(job.timezone, at)) for rule in job.calendar})
        local = f"{at.astimezone(ZoneInfo(job.timezone)):%a} {when(at, job.timezone)}"
        found.append(
            {
                "job": job.name,
                "at": at,
                "local": local,
                "windows": [w.label for w in windows],
                "calendar": "; ".join(notes),
            }
        )
    return found


def _span(labels: list[str]) -> str:
    return f"{labels[0]} to {labels[-1]} ({len(labels)})" if len(labels) > 3 else ", ".join(labels) or "nothing new"


@click.command()
@json_option
@asynchronous
async def patrol(as_json: bool) -> None:
    """Look now for missing, failed and stalled batches, as a worker does every five minutes."""
    async with Client() as client:
        found = await from_worker(client, client.patrol())
    print_json(found) if as_json else say(
        ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in found.items())
    )
