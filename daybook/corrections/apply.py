"""Recording corrections, and undoing them. Either changes the ticket's label in every batch that holds it."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Any

from pydantic import BaseModel

from daybook.batch.announcing import refresh_digest
from daybook.common.label_fields import as_cell
from daybook.corrections.locking import lock_labels
from daybook.corrections.plan import Change, copies_of, labelling_job, plan
from daybook.corrections.plan import Correction as Correction
from daybook.errors import ConfigError
from daybook.jobs.model import Job
from daybook.keys import BatchKey
from daybook.ledger import audit, batches, corrected_labels, corrections, field_corrections, queue
from daybook.ledger.status import set_status
from daybook.messages import Request
from daybook.servers.postgres.db import Record, Tx

_AUDITED = 20  # tickets that an entry of the audit log names; the label history has them all


class Corrected(BaseModel):
    corrections: int
    number: int | None = None
    """What to undo them by."""
    unedited: int = 0
    """Rows of an export that did not count."""
    unclear: list[str] = []
    """Tickets that keep a later correction, since their row is older or may be."""
    changed: int = 0
    """Labels that changed, if only in who gave them. A ticket has one in each batch that holds it."""
    confirmed: int = 0
    """Corrections that gave a ticket the label that it had."""
    batches: list[str] = []
    """Where they changed."""
    to_resume: list[str] = []
    """Those of them that had stopped, and now have nothing in their failure queue."""


class Undone(BaseModel):
    number: int
    corrections: int
    changed: int = 0
    queued: list[str] = []
    """Completed batches that run again, because a ticket has no earlier label to go back to."""


async def correct(
    tx: Tx, job_name: str, given: Iterable[Correction], actor: str, *, file: Job | None = None
) -> Corrected:
    """All or nothing: a faulty correction is a ConfigError, raised before anything is written."""
    await lock_labels(tx, job_name)
    job = await labelling_job(tx, job_name, file)
    planned = await plan(tx, job, given, actor)
    tickets = planned.preview.tickets
    done = Corrected(corrections=len(tickets), unedited=planned.preview.unedited, unclear=planned.preview.unclear)
    if not tickets:
        return done
    edited = {one.ticket_id for one in planned.preview.changes if not one.confirms}
    edited |= {one.ticket_id for one in planned.preview.field_changes if one.value != one.old_value}
    done.confirmed = len(tickets) - len(edited)
    done.number = await corrections.save(tx, job_name, planned.given, actor)
    await field_corrections.save(tx, job_name, done.number, planned.given_fields, actor)
    relabelled = 0  # unlike `changed`, without those that were only confirmed
    async for before, ticket_ids in _locked_batches(tx, job_name, tickets):
        labels = await corrected_labels.apply_corrections(tx, job, before.id, ticket_ids, actor, "correction")
        with_new_fields = await field_corrections.apply(tx, job, before.id, ticket_ids, actor)
        if labels.counts_differ or with_new_fields:
            await refresh_digest(tx, before.id)
        if changed := labels.changed | with_new_fields:
            done.changed += len(changed)
            relabelled += len(changed & edited)
            done.batches.append(before.batch_key)
            if before.status == "partial_failed" and not (await batches.summary(tx, before.id)).failed:
                done.to_resume.append(before.batch_key)
    regular = [key for key in done.batches if not BatchKey(key).is_ad_hoc] or done.batches
    key = regular[0] if len(regular) == 1 else None
    counts = done.model_dump(include={"number", "corrections"})
    counts["changed"] = relabelled
    if fields := planned.given_fields[:_AUDITED]:
        counts["fields"] = [f"{one.ticket_id}: {one.field}={as_cell(one.value)}" for one in fields]
    await audit.record(tx, actor, "correct", job_name, key, **_named(planned.preview.changes[:_AUDITED]), **counts)
    return done


def _named(changes: list[Change]) -> dict[str, Any]:
    urgencies = {
        one.ticket_id: {"old": one.old_urgency, "new": one.urgency} for one in changes if one.urgency != one.old_urgency
    }
    return {
        "tickets": {one.ticket_id: one.category for one in changes},
        "old_categories": {one.ticket_id: one.old_category for one in changes},
        "urgencies": urgencies or None,
    }


async def undo(tx: Tx, job_name: str, number: int | None, actor: str, *, file: Job | None = None) -> Undone:
    """Take back the corrections with this number, by default the actor's last. Later ones of the same tickets stay."""
    await lock_labels(tx, job_name)
    job = await labelling_job(tx, job_name, file)
    number = number or await corrections.last_number(tx, job_name, actor)
    if not number or not (undone := await corrections.undo(tx, job_name, number)):
        raise ConfigError(f"{job_name} has no such corrections to undo. `daybook audit` shows each one's number")
    done = Undone(number=number, corrections=len(undone))
    async for before, ticket_ids in _locked_batches(tx, job_name, undone):
        changed, _ = await corrected_labels.apply_corrections(tx, job, before.id, ticket_ids, actor, "undo")
        changed |= await corrected_labels.restore_uncorrected(tx, job, before.id, ticket_ids, actor)
        done.changed += len(changed | await field_corrections.apply(tx, job, before.id, ticket_ids, actor))
        if before.status == "completed" and batches.counts(await batches.summary(tx, before.id)).pending:
            await set_status(tx, before.id, "waiting", error="Tickets whose corrections were undone wait for a label")
            request = Request(job=job_name, window="", mode="revision", actor=actor)
            done.queued += await queue.add(tx, job, [batches.window_of(before)], request, "revision")
        await refresh_digest(tx, before.id)
    await audit.record(tx, actor, "undo", job_name, **done.model_dump(exclude={"queued"}))
    return done


async def _locked_batches(tx: Tx, job: str, ticket_ids: Iterable[str]) -> AsyncIterator[tuple[Record, list[str]]]:
    """Each batch that holds some of these tickets, and which. Oldest first, as a revision takes their locks."""
    held: dict[int, list[str]] = defaultdict(list)
    for ticket_id, copies in (await copies_of(tx, job, ticket_ids)).items():
        for copy in copies:
            held[copy.batch_id].append(ticket_id)
    in_order = "select id from daybook.ledger where id = any(:ids) order by window_start, id"
    for batch_id in await tx.values(in_order, ids=list(held)):
        yield await batches.lock(tx, batch_id), held[batch_id]
