"""Pruning what is past its time. Open batches are never touched."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import timedelta

from daybook.jobs.records import DEFAULT_KEEP, Records
from daybook.ledger import aging, answers, audit, batches, outputs, runs
from daybook.ledger.status import FINISHED
from daybook.retention import histories
from daybook.retention.erasing import erase, erase_earlier_reasons
from daybook.servers.postgres.db import Database, Tx

_EVERY = timedelta(hours=6)

_EXPIRED = """
    select id from daybook.ledger l
    where job = :job and status = any(:finished) and window_end < now() - cast(:age as interval)
      and (select (e.attempt, e.last_seq) = (l.attempt, r.last_seq) from daybook.erasures e
           join daybook.reads r using (batch_id) where e.batch_id = l.id) is not true
    order by window_end
"""
_WITH_BATCH_ANSWERS = """
    select id from daybook.ledger l
    where job = :job and status = 'completed' and completed_at < now() - cast(:age as interval)
      and coalesce((select true from daybook.retries where batch_id = l.id order by text_hash limit 1),
                   (select true from daybook.labellers w where w.batch_id = l.id and (
                        select true from daybook.answers where labeller_id = w.id order by text_hash limit 1) limit 1))
"""


async def due(tx: Tx, settings: Mapping[str, Records]) -> list[str]:
    """The jobs that were not pruned recently, or not with these settings."""
    recently = await tx.all(
        "select job, settings from daybook.prunings where at > now() - cast(:every as interval)", every=_EVERY
    )
    done = {row.job for row in recently if row.job in settings and row.settings == _stored_form(settings[row.job])}
    return [job for job in settings if job not in done]


async def prune(
    db: Database, job: str, settings: Records, *, dry_run: bool = False, should_stop: Callable[[], bool] = lambda: False
) -> Counter[str]:
    """Counts runs `hidden`, `restored` and `deleted`, and tickets `erased`. If stopped, the job stays due."""
    async with db.begin() as tx:
        counts = await _prune_runs(tx, job, settings, dry_run)
        expired = []
        if settings.keep_text:
            expired = await tx.values(_EXPIRED, job=job, finished=FINISHED, age=settings.keep_text)
        if dry_run:
            counts["erased"] = await tx.value(
                """select count(*) from daybook.tickets
                   where batch_id = any(:batches) and (text <> '' or extra is not null)""",
                batches=expired,
            )
            return +counts
        await erase_earlier_reasons(tx, expired)
        await outputs.drop_removed(tx, job)
        await aging.drop_old(tx, job, settings.keep_for)
        with_answers = await tx.values(_WITH_BATCH_ANSWERS, job=job, age=aging.FRESH)
    for step, batch_ids in ((_expire, expired), (_drop_batch_answers, with_answers)):
        for batch_id in batch_ids:
            if should_stop():
                return +counts
            async with db.begin() as tx:
                if (await batches.lock(tx, batch_id)).status in FINISHED:  # it may have been opened since
                    counts.update(await step(tx, batch_id))
    async with db.begin() as tx:
        await tx.execute(
            """insert into daybook.prunings (job, settings) values (:job, :settings)
               on conflict (job) do update set settings = excluded.settings, at = now()""",
            job=job,
            settings=_stored_form(settings),
        )
    return +counts


async def prune_answers(
    db: Database, settings: Mapping[str, Records], should_stop: Callable[[], bool], *, now: bool
) -> None:
    """Jobs share their cached answers, so these stay as long as any job keeps its records. Labels have their own copy.

    It does nothing until the next sweep is due, unless that is to be `now`.
    """
    if now:
        async with db.begin() as tx:
            await aging.restart_sweep(tx)
    age, more = max(DEFAULT_KEEP, *(records.keep_for for records in settings.values())), True
    while more and not should_stop():
        async with db.begin() as tx:
            more = await aging.sweep_answers(tx, age)


async def _prune_runs(tx: Tx, job: str, settings: Records, dry_run: bool) -> Counter[str]:
    await tx.lock(f"prune {job}")
    await tx.execute("savepoint trial")
    changed = await runs.hide_expired(tx, job, settings.keep_for, settings.keep_runs)
    if deleted := await runs.delete_hidden(tx, job, settings.grace):
        await histories.drop_unwanted(tx, list(set(deleted)))
    if dry_run:
        await tx.execute("rollback to trial")
    return Counter(hidden=changed.hidden, restored=changed.restored, deleted=len(deleted))


async def _expire(tx: Tx, batch_id: int) -> dict[str, int]:
    erased = await erase(tx, batch_id, "text expired")
    batch = await tx.one(
        """with batch as (select l.id, job, batch_key, attempt, last_seq from daybook.ledger l
                          join daybook.reads r on r.batch_id = l.id where l.id = :batch),
                noted as (insert into daybook.erasures (batch_id, attempt, last_seq)
                          select id, attempt, last_seq from batch on conflict (batch_id) do update
                          set attempt = excluded.attempt, last_seq = excluded.last_seq)
           select * from batch""",
        batch=batch_id,
    )
    if erased:
        await audit.record(tx, audit.DAYBOOK, "text_expired", batch.job, batch.batch_key, tickets=erased)
    return {"erased": erased}


async def _drop_batch_answers(tx: Tx, batch_id: int) -> dict[str, int]:
    await answers.drop_batch_answers(tx, batch_id)
    return {}


def _stored_form(settings: Records) -> dict[str, object]:
    return settings.model_dump(mode="json", exclude={"save"})
