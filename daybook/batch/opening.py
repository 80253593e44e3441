"""Opening a run: a new batch, or the next attempt at an old one."""

from daybook.batch.conditions.environment import require_environment
from daybook.batch.conditions.verdict import has_any_condition
from daybook.batch.plausibility import doubts_refusals
from daybook.errors import ConfigError, Contract
from daybook.jobs.model import Job
from daybook.labelling.stale import staleness
from daybook.ledger import (
    answers,
    audit,
    batches,
    deliveries,
    outputs,
    reads,
    registry,
    relabelling,
    requests,
    rollback,
    runs,
)
from daybook.ledger.status import set_status
from daybook.messages import Opened, Opening, Request, Run
from daybook.servers.postgres.db import Record, Tx


async def open_batch(tx: Tx, job: Job, opening: Opening, environment: str | None) -> Opened:
    """Doing this twice with the same token gives the same run."""
    # Temporal still delivers a request that was cancelled while it waited for a worker.
    if refused := await requests.refused_among(tx, [part.id for part in opening.request.parts]):
        opening = opening.model_copy(update={"request": opening.request.without(refused)})
    request = opening.request
    known = await registry.register(tx, job)
    batch_id = await batches.find_id(tx, request.batch_key)
    row = await batches.lock(tx, batch_id or await _create(tx, known, opening))
    is_new_request = await _apply_requests(tx, opening)
    if _is_repeat(row, request):
        outcome = batches.outcome(await batches.summary(tx, row.id))
        outcome.repeat, outcome.undelivered = True, await deliveries.undelivered(tx, request.batch_key)
        return Opened(outcome=outcome)

    if row.completed_at:  # a batch that has completed once is not held to its other conditions again
        require_environment(job, environment)
    has_conditions = has_any_condition(job) and not row.completed_at
    attempt = await runs.open_run(tx, row, known.definition, opening)
    is_new_run = attempt != row.attempt
    if row.status == "completed":
        await rollback.save(tx, row.id, request)
    await batches.record_request(tx, row, attempt, request)
    await set_status(tx, row.id, "waiting" if has_conditions else "running")
    if is_new_run:
        await _reset_failures(tx, row, request)
    if is_new_run or is_new_request:  # a waiting run takes a request without becoming a new one
        await _redo(tx, job, row.id, known.definition, request)
    is_plain = request.mode == "manual" and not request.changes_something
    if is_new_run and is_plain and not await requests.find(tx, request.id):  # or it was logged when it was made
        action = "resume" if row.attempt else "run"
        await audit.record(tx, request.actor, action, job.name, request.batch_key, asked_at=request.asked_at)

    has_examples = bool(job.classify and job.classify.local and job.classify.local.examples)
    run = Run(
        request=request.model_copy(update={"merged": []}),
        batch_id=row.id,
        attempt=attempt,
        temporal_run_id=opening.temporal_run_id,
        has_conditions=has_conditions,
        has_tickets=job.source is not None,
        trains=has_examples and (request.reclassify or not row.local_model_id),
        prepares_report=job.report.needs_preparing,
        finds_topics=job.topics is not None,
    )
    return Opened(run=run)


def _is_repeat(row: Record, request: Request) -> bool:
    if row.status == "completed":
        return not (request.reread or request.reclassify)
    return row.status == "skipped" and not request.force


async def _create(tx: Tx, known: registry.JobRecord, opening: Opening) -> int:
    key = opening.request.batch_key
    window = known.timeline.window(key.label)
    if window.end > opening.now:
        raise ConfigError(f"{key} does not close until {window.end:%Y-%m-%d %H:%M} UTC. Run it after that")
    batch_id = await batches.create(tx, key, window.start, window.end, known.definition)
    await outputs.add_batch(tx, batch_id, opening.request.mode)
    return batch_id


async def _apply_requests(tx: Tx, opening: Opening) -> bool:
    """Returns whether any of them asks for more than a run, and is here for the first time."""
    await requests.apply_plain(tx, opening.request.batch_key)
    is_new = False
    for request in opening.request.parts:
        if request.changes_something and (request.id or not opening.again):  # one from the Web UI has no id
            is_new |= await requests.apply(tx, request.model_copy(update={"id": request.id or opening.token}))
    return is_new


async def _reset_failures(tx: Tx, row: Record, request: Request) -> None:
    """Give what failed last time a fresh start."""
    if row.attempt:
        await relabelling.drop_failures(tx, row.id)
        await reads.reset_failures(tx, row.id)
    if doubts_refusals(row) and not request.accept:
        await relabelling.drop_refusals(tx, row.id)
    # After a failed proof the source may have been repaired; to accept it as it is needs no new read.
    if row.error_kind == Contract.kind and not (request.accept or request.reread):
        await reads.start_over(tx, row.id, second=False)


async def _redo(tx: Tx, job: Job, batch_id: int, definition: str, request: Request) -> None:
    """Undo what the request wants done again."""
    if request.reread:
        await reads.start_over(tx, batch_id, second=False)
    if request.reclassify and job.classify:
        prompt = await batches.set_definition(tx, batch_id, definition)
        await relabelling.drop_stale(tx, batch_id, await staleness(tx, job, prompt, fresh=request.fresh), request.actor)
        if request.fresh:
            await answers.withdraw(tx, job, prompt, batch_id)
