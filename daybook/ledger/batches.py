"""A batch's row in the ledger. Its status is set in `status`, and its counts in `labels`."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from daybook.common.label_fields import fields_of
from daybook.errors import DaybookError
from daybook.keys import BatchKey
from daybook.ledger import outputs
from daybook.messages import Counts, Outcome, RaisedLimits, Request, Run
from daybook.notices.bodies import Breakdown, Digest
from daybook.servers.postgres.db import Record, Tx
from daybook.time.windows import Window

if TYPE_CHECKING:  # the client imports this module, and should not wait for the job model
    from daybook.jobs.model import Job

_ERASED_DIGEST = """
    case when cast(:ticket as text) is null then {0} - 'tables' #- '{{previous,tables}}' else {0} end
    || jsonb_build_object('summary', null) || (
        select coalesce(jsonb_object_agg(key, (
            select coalesce(jsonb_agg(entry), '[]') from jsonb_array_elements(value) entry
            where entry ->> 'ticket_id' <> cast(:ticket as text))), '{{}}')
        from jsonb_each({0}) where key in ('urgent', 'new_urgent'))
"""


@dataclass(frozen=True)
class Batch:
    """A batch as its steps see it."""

    id: int
    key: BatchKey
    window: Window
    ad_hoc: bool
    job: Job
    """The present job file, but with the categories and fields that the batch opened with, and its raised limits."""
    prompt: str
    local_model_id: int | None
    accepted: str | None
    run: Run
    started_at: datetime

    @property
    def headers(self) -> dict[str, str]:
        """For requests to the source and the model."""
        headers = {"x-daybook-batch": self.key.encode("ascii", "backslashreplace").decode()}
        if self.run.request.mode == "catch_up":
            headers |= {"x-daybook-is-retry": "true", "x-daybook-retried-at": self.started_at.isoformat()}
            headers |= {"x-daybook-original-run": original} if (original := self.run.request.original_run) else {}
        return headers


async def load(tx: Tx, job: Job, run: Run) -> Batch:
    row = await tx.first(
        """select l.*, d.body -> 'classify' as classify, d.prompt, r.started_at
           from daybook.ledger l
           join daybook.definitions d on d.version = l.definition
           join daybook.runs r on r.batch_id = l.id and r.attempt = l.attempt
           where l.id = :id and l.batch_key = :key and l.attempt = :attempt""",
        id=run.batch_id,
        key=run.request.batch_key,  # a restored database gives its ids out again
        attempt=run.attempt,
    )
    if not row:
        raise DaybookError(
            f"This run of {run.request.batch_key} has been replaced by a later one, or the database was restored. "
            "Run the batch again if it is unfinished"
        )
    classify = job.classify
    if classify and row.classify:
        kept = {"categories": row.classify["categories"], "instructions": row.classify.get("instructions")}
        kept["parents"] = row.classify.get("parents", [])
        kept["fields"] = fields_of(row.classify)
        classify = classify.model_copy(update=kept)
    job = job.model_copy(
        update={"classify": classify, "budget": job.budget.with_raised_limits(RaisedLimits(**row.raised), job.window)}
    )
    window = Window(run.request.window, row.window_start, row.window_end)
    return Batch(
        row.id,
        BatchKey(row.batch_key),
        window,
        row.ad_hoc,
        job,
        row.prompt or "",
        row.local_model_id,
        row.accepted,
        run,
        row.started_at,
    )


async def find_id(tx: Tx, key: str) -> int | None:
    batch_id: int | None = await tx.value("select id from daybook.ledger where batch_key = :key", key=key)
    return batch_id


async def summary(tx: Tx, batch_id: int) -> Record:
    """The batch's row in the view `batches`."""
    return await tx.one("select * from daybook.batches where batch_id = :id", id=batch_id)


async def find_summary(tx: Tx, key: str) -> Record | None:
    return await tx.first("select * from daybook.batches where batch_key = :key", key=key)


def counts(row: Record) -> Counts:
    return Counts.model_validate(row, from_attributes=True)


def outcome(row: Record) -> Outcome:
    return Outcome(
        batch_key=row.batch_key, status=row.status, counts=counts(row), error=row.error, error_kind=row.error_kind
    )


async def lock(tx: Tx, batch_id: int) -> Record:
    """The ledger's row. Take this to change a batch, and its outputs will follow the change."""
    row = await wait_for_writers(tx, batch_id)
    await outputs.mark(tx, batch_id)
    return row


async def wait_for_writers(tx: Tx, batch_id: int) -> Record:
    """Lock the batch's rows in `reads` and the ledger. Always take them in this order, or writers deadlock."""
    return await tx.one(
        """select l.* from (select batch_id from daybook.reads where batch_id = :id for no key update) r
           join daybook.ledger l on l.id = r.batch_id for no key update of l""",
        id=batch_id,
    )


async def stopped_windows(tx: Tx, job: str) -> list[Window]:
    """Oldest first. Paused batches count too: the provider's account may be paid up, or the job's limits raised."""
    rows = await tx.all(
        """select batch_key, window_start, window_end from daybook.ledger
           where job = :job and status in ('failed', 'partial_failed', 'paused') order by window_end""",
        job=job,
    )
    return [window_of(row) for row in rows]


def window_of(row: Record) -> Window:
    return Window(BatchKey(row.batch_key).label, row.window_start, row.window_end)


async def create(tx: Tx, key: BatchKey, start: datetime, end: datetime, definition: str) -> int:
    batch_id: int = await tx.value(
        """with batch as (
               insert into daybook.ledger (batch_key, job, window_start, window_end, ad_hoc, status, definition)
               values (:key, :job, :start, :end, :ad_hoc, 'running', :definition) returning id)
           insert into daybook.reads (batch_id) select id from batch returning batch_id""",
        key=key,
        job=key.job,
        start=start,
        end=end,
        ad_hoc=key.is_ad_hoc,
        definition=definition,
    )
    return batch_id


async def record_request(tx: Tx, batch: Record, attempt: int, request: Request) -> None:
    """Keep what the run was asked for. Limits only rise, and a reread needs its own acceptance."""
    higher = {
        name: limit for name, limit in request.raised if limit and float(limit) > float(batch.raised.get(name, 0))
    }
    await tx.execute(
        """update daybook.ledger
           set attempt = :attempt, waiting_since = case when attempt = :attempt then waiting_since end,
               raised = raised || cast(:raised as jsonb),
               accepted = coalesce(:accept, case when not :reread then accepted end),
               alerted = alerted or :reported_missing
           where id = :id""",
        id=batch.id,
        attempt=attempt,
        raised=higher,
        accept=request.accept,
        reread=request.reread,
        reported_missing=request.mode == "catch_up" and not request.quiet and not batch.attempt,
    )


async def record_conditions(tx: Tx, run: Run, conditions: dict[str, Any], *, silent: bool) -> bool:
    """Keep what a check of the conditions found. False if the batch no longer waits for this run's check."""
    waiting = await tx.value(
        """with run as (update daybook.runs set conditions = :conditions where batch_id = :id and attempt = :attempt)
           update daybook.ledger set conditions = :conditions, silent = :silent
           where id = :id and attempt = :attempt and status = 'waiting' returning true""",
        id=run.batch_id,
        attempt=run.attempt,
        conditions=conditions,
        silent=silent,
    )
    return bool(waiting)


async def start_waiting(tx: Tx, batch_id: int, now: datetime) -> datetime:
    """Returns when this run began to wait."""
    since: datetime = await tx.value(
        """update daybook.ledger set waiting_since = coalesce(waiting_since, :now) where id = :id
           returning waiting_since""",
        id=batch_id,
        now=now,
    )
    return since


async def set_definition(tx: Tx, batch_id: int, version: str) -> str:
    """Move the batch to another definition, which may need another local model. Returns its prompt."""
    prompt: str = await tx.value(
        """update daybook.ledger set definition = :version, local_model_id = null where id = :batch
           returning (select prompt from daybook.definitions where version = :version)""",
        batch=batch_id,
        version=version,
    )
    return prompt


async def pin_local_model(tx: Tx, batch_id: int, model_id: int, *, instead_of: int | None) -> None:
    """Of two consumers that try at once, the first wins."""
    await tx.execute(
        """update daybook.ledger set local_model_id = :model
           where id = :batch and local_model_id is not distinct from cast(:pinned as bigint)""",
        batch=batch_id,
        model=model_id,
        pinned=instead_of,
    )


async def set_digest(tx: Tx, batch_id: int, digest: Digest | dict[str, Any]) -> None:
    await tx.execute(
        "update daybook.ledger set digest = :digest, updated_at = now() where id = :id", id=batch_id, digest=digest
    )


async def segments(tx: Tx, batch_id: int) -> list[Breakdown]:
    stored = await tx.value("select digest -> 'segments' from daybook.ledger where id = :id", id=batch_id)
    return [Breakdown.model_validate(breakdown) for breakdown in stored or ()]


async def set_segments(tx: Tx, batch_id: int, breakdowns: list[Breakdown]) -> None:
    await tx.execute(
        "update daybook.ledger set digest = digest || cast(:part as jsonb) where id = :id",
        id=batch_id,
        part={"segments": [breakdown.model_dump() for breakdown in breakdowns]},
    )


async def erase_from_digest(tx: Tx, batch_id: int, ticket_id: str | None) -> None:
    """Remove one urgent ticket or all, in the ledger and in the notices. The summary may draw on any, so it goes.

    With all tickets go the leading rows of report queries.
    """
    await tx.execute(
        f"""with batch as (update daybook.ledger set digest = {_ERASED_DIGEST.format("digest")} where id = :batch
                           returning batch_key)
            update daybook.notices set body = {_ERASED_DIGEST.format("body")}
            where batch_key = (select batch_key from batch) and type in ('digest', 'amendment')""",
        batch=batch_id,
        ticket=ticket_id,
    )


async def mark_alerted(tx: Tx, batch_id: int) -> None:
    """Note that the batch has raised an alert, so that its recovery is announced."""
    await tx.execute("update daybook.ledger set alerted = true where id = :id", id=batch_id)
