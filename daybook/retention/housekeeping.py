"""One round of Housekeep."""

import logging
import time
from collections.abc import Callable, Mapping

from pydantic import BaseModel
from temporalio.client import Client

from daybook.errors import ConfigError
from daybook.jobs.files import JobFolder
from daybook.jobs.model import Job
from daybook.jobs.records import Records
from daybook.ledger import audit, registry, search_index
from daybook.retention import erasing, histories, pruning, segments
from daybook.retention.saving import Saver
from daybook.servers.postgres.db import Database, Tx

_STAGE = 300  # seconds for each stage of a scheduled round, so that a backlog in one cannot starve another
_MOST_PROBLEMS = 20
log = logging.getLogger(__name__)


class Asked(BaseModel):
    """`daybook prune`: every job is pruned now, and to the end."""

    actor: str = "unknown"
    dry_run: bool = False


class Done(BaseModel):
    histories: dict[str, int] = {}
    """Runs whose history was saved, was gone, or is not kept."""
    jobs: dict[str, dict[str, int]] = {}
    """For each job in which something changed: runs hidden, restored and deleted, and tickets erased."""
    problems: list[str] = []


async def housekeep(
    db: Database,
    client: Client,
    folder: JobFolder,
    asked: Asked | None,
    stopped: Callable[[], bool],
    records_url: str | None = None,
) -> Done:
    def stage() -> Callable[[], bool]:
        end = time.monotonic() + _STAGE
        return lambda: stopped() or (not asked and time.monotonic() > end)

    done, dry_run = Done(), bool(asked and asked.dry_run)
    async with db.begin() as tx:
        settings, broken = await _settings(tx, folder)
        jobs = list(settings) if asked else await pruning.due(tx, settings)
    done.problems += [f"{job} is not pruned while its job file cannot be used. See `daybook doctor`" for job in broken]
    if not dry_run:
        saver = Saver(db, client, settings, records_url)
        await saver.run(stage())
        done.histories = dict(+saver.counts)
        done.problems += saver.problems
        await erasing.recheck(db)
        await segments.count_earlier(db, settings, stage())
    should_stop = stage()
    for job in jobs:
        if not should_stop() and (
            counts := await pruning.prune(db, job, settings[job], dry_run=dry_run, should_stop=should_stop)
        ):
            done.jobs[job] = dict(counts)
            if asked and not dry_run:
                async with db.begin() as tx:
                    await audit.record(tx, asked.actor, "prune", job, None, asked_at=None, **counts)
    if settings and not (dry_run or broken):
        await pruning.prune_answers(db, settings, stage(), now=bool(asked))
    if not dry_run:
        done.problems += await histories.remove_orphans(db, stage())
    if not asked:
        await search_index.extend(db, [*settings, *broken], stage())
    if asked and stopped():
        done.problems.insert(0, "The worker stopped before it had finished. Run `daybook prune` again")
    del done.problems[_MOST_PROBLEMS:]
    for problem in done.problems:
        log.warning("%s", problem)
    return done


async def _settings(tx: Tx, folder: JobFolder) -> tuple[dict[str, Records], list[str]]:
    """From each job's file, or its last definition if the file is gone. A broken file may be raising the limits."""
    names = await registry.job_names(tx)
    files: Mapping[str, Job | ConfigError]
    try:
        files = folder.scan()
    except ConfigError as error:
        files = dict.fromkeys(names, error)
    stored = await tx.all(
        """select name, (select coalesce(body -> 'records', '{}') from daybook.definitions where version = definition)
           from daybook.jobs where name = any(:gone)""",
        gone=[name for name in names if name not in files],
    )
    settings = {name: job.records for name in names if isinstance(job := files.get(name), Job)}
    settings |= {name: Records.model_validate(section) for name, section in stored}
    return settings, [name for name in names if name not in settings]
