"""Who is sending to an output, and what one sender leaves for the next: the tags written, and the failures."""

from collections.abc import Collection
from datetime import datetime

from daybook.errors import Superseded
from daybook.servers.postgres.db import Record, Tx

# The time, so that versions also rise across a restored database.
_NEXT_VERSION = "greatest(version + 1, cast(extract(epoch from clock_timestamp()) * 1e6 as bigint))"


async def claim(tx: Tx, output_id: int) -> Record:
    """Become the one who delivers to the output. Whoever did before is fenced off."""
    return await tx.one(
        f"""update daybook.output_list
            set version = {_NEXT_VERSION},
                job_names = case when job = any(job_names) then job_names else job_names || job end
            where id = :id returning *, coalesce(retry_at <= now(), true) as is_due""",
        id=output_id,
    )


async def advance(tx: Tx, output: Record, version: int) -> int:
    """Begin each transaction with this. Returns the next version."""
    later: int | None = await tx.value(
        f"""update daybook.output_list set version = {_NEXT_VERSION}
            where id = :id and version = :version and (job, form) = (:job, :form) and removed_at is null
            returning version""",
        id=output.id,
        version=version,
        job=output.job,
        form=output.form,
    )
    if later is None:
        raise Superseded("The output has changed, or another worker has taken it over")
    return later


async def other_writers(tx: Tx, output: Record, tags: Collection[str]) -> list[Record]:
    """Each other `job` that has written one of these tags to the output's destination, and such a `tag`.

    No other sender to that destination remembers a tag until the transaction ends.
    """
    await tx.lock(f"destination {output.destination}")
    return await tx.all(
        """select job, min(tag) as tag from daybook.output_list, unnest(written) tag
           where destination = :destination and job <> :job and removed_at is null and tag = any(:tags)
           group by 1 order by 1""",
        destination=output.destination,
        job=output.job,
        tags=list(tags),
    )


async def remember(tx: Tx, output_id: int, values: Collection[str]) -> None:
    await tx.execute(
        "update daybook.output_list set written = written || cast(:values as text[]) where id = :id",
        id=output_id,
        values=list(values),
    )


async def note_renamed(tx: Tx, output_id: int) -> None:
    await tx.execute("update daybook.output_list set job_names = array[job] where id = :id", id=output_id)


async def note_success(tx: Tx, output_id: int) -> bool:
    """Returns whether an alert had been raised for the failures that this ends."""
    return bool(
        await tx.value(
            """update daybook.output_list o set failures = 0, error = null, retry_at = null, alerted = false
               from daybook.output_list was where o.id = :id and was.id = :id and was.failures > 0
               returning was.alerted""",
            id=output_id,
        )
    )


async def count_failure(tx: Tx, output_id: int) -> Record:
    return await tx.one(
        "update daybook.output_list set failures = failures + 1 where id = :id returning failures, alerted",
        id=output_id,
    )


async def give_up_for_now(tx: Tx, output_id: int, error: str, wait: float) -> datetime:
    """Returns when the output is tried again."""
    due: datetime = await tx.value(
        """update daybook.output_list set error = :error, alerted = true, retry_at = now() + :wait * interval '1 s'
           where id = :id returning retry_at""",
        id=output_id,
        error=error,
        wait=wait,
    )
    return due
