"""The notices that a run causes as it closes, and the amendments to them when a completed batch changes."""

from datetime import UTC, datetime
from typing import Any

from daybook.batch import routing
from daybook.batch.volume import check_volume
from daybook.common.settings import Settings
from daybook.jobs.model import Job
from daybook.ledger import amendments, batches, outbox, queue, registry, told, topics
from daybook.ledger.batches import Batch
from daybook.messages import Outcome, Problem
from daybook.notices.bodies import Alert, Amendment, Body, Digest
from daybook.notices.changes import is_material
from daybook.reports.digest import count_new_urgent, digest, measure, urgent_tickets
from daybook.reports.segments import keep_erased
from daybook.servers.addresses import run_url
from daybook.servers.postgres.db import Record, Tx


def _run_fields(batch: Batch, settings: Settings) -> dict[str, Any]:
    """What every notice of a run says about that run."""
    fields: dict[str, Any] = {"run_url": run_url(settings, batch.key, batch.run.temporal_run_id)}
    if batch.run.request.mode == "catch_up":
        fields |= {"is_retry": True, "original_run": batch.run.request.original_run, "retried_at": batch.started_at}
    return fields


async def announce_completed(tx: Tx, batch: Batch, before: Record, row: Record, settings: Settings) -> None:
    job, quiet = batch.job, batch.run.request.quiet
    if job.topics:
        await topics.recount(tx, batch.id)
    body = (await digest(tx, batch, row, settings)).model_copy(update=_run_fields(batch, settings))
    if before.digest:
        body.segments = keep_erased(Digest.model_validate(before.digest).segments, body.segments)
    await batches.set_digest(tx, batch.id, body)
    body.segments = []  # a notice gets the ledger's as it goes, so that values are stored in one place
    due, only = outbox.after_quiet_hours(job, datetime.now(UTC)), () if quiet or before.silent else None
    await outbox.record(tx, job, outbox.notice_id(batch.key, "digest"), body, due, only=only)
    await _replace_or_amend(tx, job, batch.id, body)
    if before.completed_at:
        await routing.refresh(tx, job, batch.id, body)
    elif not (quiet or before.silent):
        await routing.announce(tx, job, batch.id, body, due)
        await check_volume(tx, job, body)


async def refresh_digest(tx: Tx, batch_id: int) -> None:
    """Call this in any transaction that changes a batch's tickets or labels outside its own run, after the counts.

    It brings a completed batch's digest up to date, and records an amendment if one is due. A worker delivers that
    within seconds. Any other batch is left alone, since it gets its digest when it completes.
    """
    row = await batches.lock(tx, batch_id)
    if row.status != "completed" or not row.digest:
        return
    job, stored = await registry.stored_job(tx, row.job), Digest.model_validate(row.digest)
    if not (job.classify and stored.counts):
        return
    names = await registry.definition_part(tx, row.definition, "classify", "categories")
    classify = job.classify.model_copy(update={"categories": names or {}})
    as_opened = job.model_copy(update={"classify": classify, "timezone": stored.timezone})
    if stored.grouped is not None:
        await topics.recount(tx, batch_id)
    now = await measure(tx, as_opened, await batches.summary(tx, batch_id))
    body = stored.model_copy(update={name: getattr(now, name) for name in now.model_fields_set})
    body.segments = keep_erased(stored.segments, body.segments)
    if _tally(body) != _tally(stored):
        body.summary = None  # it was written about other counts
    await batches.set_digest(tx, batch_id, body)
    body.segments = []
    await _replace_or_amend(tx, job, batch_id, body, by_run=False)
    await routing.refresh(tx, job, batch_id, body)


def _tally(body: Digest) -> tuple[int, dict[str, int]]:
    return body.urgent_count, {category.name: category.count for category in body.categories if category.count}


async def _replace_or_amend(tx: Tx, job: Job, batch_id: int, body: Digest, *, by_run: bool = True) -> None:
    """A ticket that has become urgent is always news."""
    assert body.batch_key
    if not (last := await told.withdraw_unsent(tx, await told.hold(tx, told.of_batch(body.batch_key)))):
        notice = outbox.notice_id(body.batch_key, "digest")
        await told.rewrite(tx, notice, body)
    else:
        notice = outbox.notice_id(body.batch_key, "amendment", last.number + 1)
        new_urgent = await count_new_urgent(tx, batch_id, last.hashes) if body.urgent_count else 0
        if not (new_urgent or is_material(last.figures, body)):
            return
        of_the_run = () if by_run else Body.model_fields.keys() - {"job", "batch_key"}
        amendment = Amendment(
            **body.model_dump(exclude={"type", *of_the_run}),
            number=last.number + 1,
            previous=last.figures,
            new_urgent_count=new_urgent,
            new_urgent=await urgent_tickets(tx, batch_id, known=last.hashes) if new_urgent else [],
        )
        due = await amendments.due(tx, job, body.batch_key)
        await outbox.record(tx, job, notice, amendment, due, only=last.channels)
    if body.urgent_count:
        await told.note_urgent(tx, notice, batch_id)


async def announce_problem(
    tx: Tx, batch: Batch, outcome: Outcome, problem: Problem, plan: queue.CatchUpPlan, settings: Settings
) -> None:
    alert = Alert(
        job=batch.job.name,
        batch_key=batch.key,
        cause="overdue" if plan.overdue else problem.kind,
        error=problem.message,
        status=outcome.status,
        attempt=batch.run.attempt,
        counts=outcome.counts if batch.job.source else None,
        recovers_at=plan.recovers_at,
        next_command=outcome.next_command,
        **_run_fields(batch, settings),
    )
    await batches.mark_alerted(tx, batch.id)
    await outbox.alert(tx, batch.job, alert, batch.run.attempt)
