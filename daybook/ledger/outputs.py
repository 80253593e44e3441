"""A job's outputs, the batches that each is to have, and the marks that say which of those may have changed.

Whoever changes a batch holds `batches.lock`, and that leaves a mark. `owed` turns marks into owed pages.
"""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from daybook.ledger.rows import OutputState, Skips
from daybook.messages import Mode
from daybook.servers.postgres.db import Record, Tx

if TYPE_CHECKING:  # the client imports this module, and should not wait for the job model
    from daybook.jobs.model import Job
    from daybook.outputs import Output

_KEEP_REMOVED = timedelta(days=30)  # an output that comes back sooner goes on where it was

# SQL for a row `{0}` with a `batch_id`. A run leaves labels half done, and marks its batch again as it closes.
SETTLED = "(select completed_at is not null and status <> 'running' from daybook.ledger where id = {0}.batch_id)"

_RECORD = """
    insert into daybook.output_list as o (job, name, destination, form, columns, history, job_names)
    values (:job, :name, :destination, :form, :columns, :history, array[:job])
    on conflict (job, name, destination) do update
    set (form, columns, history, removed_at, retry_at) = (excluded.form, excluded.columns, excluded.history, null, null)
    returning id
"""
_DUE = f"""
    select job, name from daybook.output_list o
    where removed_at is null and (
        exists (select from daybook.output_marks m where output_id = o.id and {SETTLED.format("m")})
        or coalesce(retry_at <= now(), true) and (job_names <> array[job] or exists (
            select from daybook.owed_pages p where output_id = o.id and due_at <= now() and {SETTLED.format("p")})))
"""


async def record(tx: Tx, job: Job, *, changes_results: bool) -> None:
    """Make the job's outputs those of its definition. The caller holds the job's lock, so no batch opens meanwhile."""
    before = await tx.all("select * from daybook.output_list where job = :job and removed_at is null", job=job.name)
    forms, kept = {row.id: row.form for row in before}, []
    for name, output in job.named_outputs.items():
        if output.dry_run:
            continue
        settings = {"destination": output.destination(), "form": output.form(), "columns": output.columns()}
        output_id = await tx.value(_RECORD, job=job.name, name=name, history=output.history, **settings)
        kept.append(output_id)
        if changes_results or forms.get(output_id) != settings["form"]:
            await mark_all(tx, output_id)
        if output.history:
            await ask(tx, output_id)
    if removed := list(forms.keys() - kept):
        await tx.execute("update daybook.output_list set removed_at = now() where id = any(:ids)", ids=removed)


def is_recorded(output: Output | None, row: Record | None) -> bool:
    """Whether a job file's output writes the same, and to the same place, as the recorded one."""
    return bool(output and row and (output.destination(), output.form()) == (row.destination, row.form))


async def add_batch(tx: Tx, batch_id: int, mode: Mode) -> None:
    """As a batch is made. An ad hoc one goes to no output: its tickets are those of regular batches."""
    await tx.execute(
        """insert into daybook.output_batches (batch_id, output_id)
           select l.id, o.id from daybook.ledger l join daybook.output_list o using (job)
           where l.id = :batch and not l.ad_hoc and o.removed_at is null
             and (o.history or :mode = 'manual' or :mode = 'schedule'
                  or :mode = 'catch_up' and l.window_end > o.added_at)""",
        batch=batch_id,
        mode=mode,
    )


async def ask(tx: Tx, output_id: int, batch_ids: Collection[int] | None = None) -> None:
    """Have these regular batches of its job delivered to the output, or all."""
    await tx.execute(
        """with added as (
               insert into daybook.output_batches (batch_id, output_id)
               select l.id, o.id from daybook.ledger l join daybook.output_list o using (job)
               where o.id = :output and not l.ad_hoc and coalesce(l.id = any(cast(:batches as bigint[])), true)
               on conflict do nothing returning batch_id)
           insert into daybook.output_marks (output_id, batch_id) select :output, batch_id from added""",
        output=output_id,
        batches=None if batch_ids is None else list(batch_ids),
    )


async def mark(tx: Tx, batch_id: int) -> None:
    await tx.execute(
        """insert into daybook.output_marks (output_id, batch_id)
           select output_id, batch_id from daybook.output_batches b
           where batch_id = :batch and (select removed_at is null from daybook.output_list where id = b.output_id)""",
        batch=batch_id,
    )


async def mark_all(tx: Tx, output_id: int, batch_ids: Collection[int] | None = None, *, again: bool = False) -> None:
    """These batches of the output, or all. With `again`, whatever it has taken of them is owed once more."""
    chosen = "output_id = :output and coalesce(batch_id = any(cast(:batches as bigint[])), true)"
    params = {"output": output_id, "batches": None if batch_ids is None else list(batch_ids)}
    if again:
        await tx.execute(f"update daybook.receipts set hash = null where {chosen}", **params)
        chosen += " and delivered + skipped > 0"
    await tx.execute(
        f"""insert into daybook.output_marks (output_id, batch_id)
            select output_id, batch_id from daybook.output_batches where {chosen}""",
        **params,
    )


async def active(tx: Tx, job: str) -> dict[str, Record]:
    rows = await tx.all(
        "select * from daybook.output_list where job = :job and removed_at is null order by id", job=job
    )
    return {row.name: row for row in rows}


async def with_words(tx: Tx, batch_keys: Collection[str]) -> list[Record]:
    """The outputs that get more than labels of these batches: the `name` of each, and whether it still `writes`."""
    return await tx.all(
        """select distinct o.name, o.removed_at is null as writes
           from daybook.ledger l join daybook.output_batches b on b.batch_id = l.id
           join daybook.output_list o on o.id = b.output_id
           where l.batch_key = any(:keys) and o.columns && array['topic', 'reason', 'text', 'extra'] order by 1""",
        keys=list(batch_keys),
    )


async def due(tx: Tx) -> list[Record]:
    """The `job` and `name` of each output that has something to compare or to send."""
    return await tx.all(_DUE)


async def count_owed(tx: Tx) -> list[Record]:
    """The `job` and `name` of each output, and the tickets on its owed pages."""
    return await tx.all(
        """select job, name, (select cast(coalesce(sum(size), 0) as bigint) from daybook.owed_pages
                              where output_id = o.id)
           from daybook.output_list o where removed_at is null"""
    )


async def retry_now(tx: Tx, output_id: int) -> None:
    await tx.execute("update daybook.output_list set retry_at = null, error = null where id = :id", id=output_id)
    await tx.execute(
        "update daybook.owed_pages set due_at = now(), error = null where output_id = :id and error is not null",
        id=output_id,
    )


async def regular_batches(tx: Tx, job: str, start: datetime | None, end: datetime | None) -> list[Record]:
    return await tx.all(
        """select id, batch_key, completed_at from daybook.ledger
           where job = :job and not ad_hoc and coalesce(window_end > :start and window_end <= :end, true)
           order by window_end""",
        job=job,
        start=start,
        end=end,
    )


async def states(tx: Tx, batch_keys: Collection[str]) -> list[OutputState]:
    rows = await tx.all(
        "select * from daybook.outputs where batch_key = any(:keys) order by window_start, output",
        keys=list(batch_keys),
    )
    return [OutputState.model_validate(row) for row in rows]


async def skipped(tx: Tx, batch_id: int) -> list[Skips]:
    rows = await tx.all(
        """select o.name as output, k.* from daybook.output_list o cross join lateral (
               select skipped as reason, count(*) as tickets, (array_agg(ticket_id))[1:3] as examples
               from daybook.receipts where output_id = o.id and batch_id = :batch and skipped is not null group by 1) k
           where o.job = (select job from daybook.ledger where id = :batch) and o.removed_at is null
             and (select skipped > 0 from daybook.output_batches where output_id = o.id and batch_id = :batch)
           order by 1, 3 desc""",
        batch=batch_id,
    )
    return [Skips.model_validate(row) for row in rows]


async def drop_removed(tx: Tx, job: str) -> None:
    """Forget the outputs that the job has long been without."""
    await drop(
        tx,
        await tx.values(
            """select id from daybook.output_list
               where job = :job and removed_at < now() - cast(:age as interval) for update""",
            job=job,
            age=_KEEP_REMOVED,
        ),
    )


async def drop(tx: Tx, output_ids: list[int]) -> None:
    if output_ids:
        for table in ("receipts", "output_marks", "output_batches"):
            await tx.execute(f"delete from daybook.{table} where output_id = any(:ids)", ids=output_ids)
        await tx.execute("delete from daybook.output_list where id = any(:ids)", ids=output_ids)
