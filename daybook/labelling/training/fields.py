"""People's corrections of fields, for the local model to learn from."""

from daybook.common.tickets import Label
from daybook.jobs.model import Job
from daybook.labelling.embeddings import Held
from daybook.ledger import label_fields
from daybook.ledger.corrections import ITS_TICKET
from daybook.models.local.ngrams import MAX_CHARS
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

_CORRECTED = f"""
    select left(t.text, {2 * MAX_CHARS}) as text, t.text_hash, a.category, f.fields,
           (select batch_key from daybook.ledger where id = t.batch_id)
    from (select distinct on (ticket_id) * from daybook.field_corrections where job = :job and not undone
          order by ticket_id, number desc) c
    cross join lateral ({ITS_TICKET}) t
    cross join lateral (select * from daybook.labels where batch_id = t.batch_id and seq = t.seq {PLANNER_FENCE}) a
    cross join lateral ({label_fields.CORRECTED.format("null")}) f (fields)
    where a.category = any(:categories) and f.fields is not null order by t.ticket_id
"""


async def corrected_fields(tx: Tx, job: Job) -> list[tuple[Held, Label]]:
    """Each ticket's present category, with only those fields that people gave."""
    assert job.classify
    if not job.classify.fields:
        return []
    params = label_fields.params(job.classify.fields)
    rows = await tx.all(_CORRECTED, job=job.name, categories=list(job.classify.categories), **params)
    return [(Held(row.batch_key, row.text_hash, row.text), Label(row.category, fields=row.fields)) for row in rows]
