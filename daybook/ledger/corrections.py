"""Corrections. Each belongs to one ticket of a job, whatever its text and batch, and outranks any model's answer."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from daybook.jobs.model import Job
from daybook.ledger.answers import RENAMED_CATEGORY, add_labeller, people
from daybook.ledger.tickets import SAME_TICKET
from daybook.servers.postgres.bulk import columns, rows_sql
from daybook.servers.postgres.db import Record, Tx

# SQL for the latest correction of a ticket `t` of :job. A job without any pays nothing for each ticket.
LATEST_OF_TICKET = f"""
    select * from daybook.corrections c
    where job = :job and ticket_id = t.ticket_id and not undone
      and (select true from daybook.corrections where job = :job limit 1) and {SAME_TICKET}
    order by number desc limit 1
"""
# SQL for the correction that holds for a ticket `t`, given `params`. One lapses with its category. Where the source
# has edited the text since, a confidence of 0 sends it back to review.
CORRECTION = f"""
    select category, urgency, corrected_at,
           case when text_hash <> t.text_hash and (t.source_updated_at <= source_updated_at) is not true
                then cast(0 as real) end as confidence
    from ({LATEST_OF_TICKET}) c
    where category = any(cast(:categories as text[])) or category in (
        select jsonb_object_keys(d.body #> '{{classify,categories}}')
        from daybook.jobs j join daybook.definitions d on d.version = j.definition where j.name = :job)
"""
# SQL for the latest correction of each ticket of the job {0}.
LATEST = """
    select distinct on (ticket_id) * from daybook.corrections where job = {0} and not undone
    order by ticket_id desc, number desc
"""
# SQL for the ticket that a correction `c` of :job is about: its newest version that still has a text.
ITS_TICKET = f"""
    select * from daybook.tickets t
    where ticket_id = c.ticket_id and text <> '' and (select job from daybook.ledger where id = t.batch_id) = :job
      and {SAME_TICKET}
    order by source_updated_at desc nulls last limit 1
"""

_COLUMNS = {
    "ticket_id": "text",
    "category": "text",
    "urgency": "text",
    "text_hash": "bytea",
    "source_updated_at": "timestamptz",
    "file_row": "text",
    "file_category": "text",
    "file_urgency": "text",
}
_SAVE = f"""
    insert into daybook.corrections (job, number, corrected_by, {", ".join(_COLUMNS)})
    select :job, :number, :actor, {", ".join(_COLUMNS)} from {rows_sql(**_COLUMNS)} c
"""
_HIGHEST = """
    select greatest((select max(number) from daybook.corrections where job = :job and {0}),
                    (select max(number) from daybook.field_corrections where job = :job and {0}))
"""


class Given(NamedTuple):
    """A person's label, and the version of the ticket that it was given for."""

    ticket_id: str
    category: str
    urgency: str | None
    text_hash: bytes
    source_updated_at: datetime | None
    file_row: str | None = None
    """Names the row of a sheet or an export that it came from. The other two are what an export's row said."""
    file_category: str | None = None
    file_urgency: str | None = None


def params(job: Job) -> dict[str, object]:
    assert job.classify
    return {"job": job.name, "people": people(job.name).id, "categories": list(job.classify.categories)}


async def save(tx: Tx, job: str, given: Collection[Given], actor: str) -> int:
    """Returns the number that they share. The caller holds the lock on the job's labels."""
    number = await latest_number(tx, job) + 1
    if given:
        await add_labeller(tx, people(job))
        await tx.execute(_SAVE, job=job, number=number, actor=actor, **columns(Given._fields, given))
    return number


async def latest_number(tx: Tx, job: str) -> int:
    return await tx.value(_HIGHEST.format("true"), job=job) or 0


async def made_to(tx: Tx, job: str, ticket_ids: Collection[str]) -> defaultdict[str, list[Record]]:
    """Each ticket's corrections that are not undone, oldest first, also those that later ones have replaced."""
    rows = await tx.all(
        "select * from daybook.corrections where job = :job and ticket_id = any(:ids) and not undone order by number",
        job=job,
        ids=list(ticket_ids),
    )
    found = defaultdict(list)
    for row in rows:
        found[row.ticket_id].append(row)
    return found


async def last_number(tx: Tx, job: str, actor: str) -> int | None:
    """Of this person's corrections that are not undone."""
    number: int | None = await tx.value(_HIGHEST.format("corrected_by = :actor and not undone"), job=job, actor=actor)
    return number


async def undo(tx: Tx, job: str, number: int) -> list[str]:
    """Returns the ids of their tickets."""
    undoing = "set undone = true where job = :job and number = :number and not undone returning ticket_id"
    return await tx.values(
        f"""with labels as (update daybook.corrections {undoing}),
                 fields as (update daybook.field_corrections {undoing})
            table labels union table fields""",
        job=job,
        number=number,
    )


async def rename(tx: Tx, job: str, names: Mapping[str, str]) -> None:
    """In the draws too, which are compared with them."""
    for table in ("corrections", "draws"):
        await tx.execute(
            f"update daybook.{table} set category = {RENAMED_CATEGORY} where job = :job and category = any(:old)",
            job=job,
            names=names,
            old=list(names),
        )
