"""Answers belong to a text and a labeller, not to a ticket, which is why the same text is paid for once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Literal, NamedTuple

import orjson

from daybook.common.label_fields import answer_keys
from daybook.common.tickets import Label
from daybook.jobs.model import Job
from daybook.ledger import label_fields
from daybook.ledger.label_fields import COMPLETE, HAS_FIELDS
from daybook.ledger.tickets import CHOSEN
from daybook.models.llm.origin import origin
from daybook.models.llm.prompt import prompt_version
from daybook.servers.postgres.bulk import columns, rows_sql
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

State = Literal["classified", "filtered", "refused", "failed"]

# SQL for a ticket `t`, given `best_answer_params`. A shared answer that lacks one of the job's fields does not count.
# This form is always one index probe a labeller, whatever the planner believes about a batch that it has not yet seen.
BEST_ANSWER = f"""
    select a.* from unnest(cast(:labellers as bigint[])) with ordinality trusted (id, place)
    cross join lateral (select * from daybook.answers
                        where labeller_id = trusted.id and text_hash = t.text_hash {PLANNER_FENCE}) a
    where not a.withdrawn and (not {HAS_FIELDS} or {COMPLETE.format("a.fields")} or a.state <> 'classified'
                               or a.labeller_id <> all(cast(:llms as bigint[])))
    order by trusted.place limit 1
"""
# SQL for a row's category after the renaming :names.
RENAMED_CATEGORY = "coalesce(cast(:names as jsonb) ->> category, category)"

_ADD_LABELLER = """
    insert into daybook.labellers (id, kind, name, prompt_version, degraded, batch_id, origins)
    values (:id, :kind, :name, :prompt_version, :degraded, :batch_id, :origins) on conflict do nothing
"""
_SAME_LLM = """
    (batch_id is null and kind = 'llm' and name = :model and prompt_version = :prompt
     and coalesce(origins && cast(:origins as text[]), true))
"""
_COLUMNS = {"text_hash": "bytea", "state": "text"} | dict.fromkeys(Label._fields, "text")
_COLUMNS |= {"confidence": "real", "fields": "jsonb"}
_SAVE = f"""
    with labeller as ({_ADD_LABELLER})
    insert into daybook.answers (labeller_id, text_hash, state, category, urgency, reason, confidence, fields)
    select :id, text_hash, state, nullif(category, ''), urgency, reason, confidence, fields
    from {rows_sql(**_COLUMNS)} a
    on conflict (labeller_id, text_hash) do update
    set (answered_at, state, category, urgency, reason, withdrawn, fields) = (
        select now(), excluded.state, excluded.category, excluded.urgency, excluded.reason, false, excluded.fields
        where answers.withdrawn
        union all
        select answers.answered_at, answers.state, answers.category, answers.urgency, answers.reason, false,
               excluded.fields || coalesce(answers.fields, '{{}}')
        where not answers.withdrawn)
    where answers.withdrawn or excluded.fields is not null
"""

_RETRY_COLUMNS = {"text_hash": "bytea", "attempts": "int", "seconds": "float8"}
_DEFER = f"""
    insert into daybook.retries (batch_id, text_hash, attempts, retry_at)
    select :batch, text_hash, attempts, now() + seconds * interval '1 s' from {rows_sql(**_RETRY_COLUMNS)} r
    on conflict (batch_id, text_hash) do update set attempts = excluded.attempts, retry_at = excluded.retry_at
"""

_COPY_RENAMED = f"""
    with own as (delete from daybook.answers where labeller_id = :id and cast(:batch_id as bigint) is not null)
    insert into daybook.answers (labeller_id, text_hash, answered_at, confidence, state, category, urgency, reason,
                                 fields)
    select :successor, text_hash, answered_at, confidence, state, {RENAMED_CATEGORY}, urgency, reason, fields
    from daybook.answers where labeller_id = :id and not withdrawn on conflict do nothing
"""

_WITHDRAW = f"""
    update daybook.answers set withdrawn = true where ctid = any(array(
        select a.ctid from daybook.tickets t, lateral (
            select ctid, answered_at from daybook.answers
            where labeller_id = any(cast(:labellers as bigint[])) and text_hash = t.text_hash {PLANNER_FENCE}) a
        where t.batch_id = :batch and t.text <> '' and a.answered_at < coalesce((
            select b.created_at from daybook.ledger l join daybook.queue q using (batch_key)
            join daybook.backfills b on b.id = q.backfill_id where l.id = :batch and q.finished_at is null), now())))
"""

_ERASE_REASONS = f"""
    update daybook.answers set reason = null where ctid = any(array(
        select a.ctid from daybook.tickets t, lateral (
            select ctid from daybook.answers
            where labeller_id = any(cast(:labellers as bigint[])) and text_hash = t.text_hash
              and state = 'classified' and reason is not null {PLANNER_FENCE}) a
        where {CHOSEN}))
"""


class Labeller(NamedTuple):
    kind: Literal["person", "llm", "local", "rule"]
    name: str
    prompt_version: str | None = None
    degraded: str | None = None
    batch_id: int | None = None  # set where its answers must not serve any other batch
    origins: tuple[str, ...] | None = None  # an LLM has one; one from 0.1.0 has each that had its name, or None for any

    @property
    def id(self) -> int:
        fields = tuple(self) if self.origins else self[:-1]  # stored ids stay the same
        return int.from_bytes(sha256(orjson.dumps(fields)).digest()[:8], signed=True)


@dataclass(slots=True)
class Text:
    """A text that needs an answer."""

    hash: bytes
    text: str
    attempts: int = 0


class Answer(NamedTuple):
    labeller: Labeller
    text_hash: bytes
    state: State
    label: Label


class DeferredText(NamedTuple):
    """A text whose call failed, and that will be tried again."""

    text: Text
    seconds: float


def without_label(labeller: Labeller, text: Text, state: State, why: str) -> Answer:
    return Answer(labeller, text.hash, state, Label("", reason=why))


def people(job: str) -> Labeller:
    """The labeller of the job's corrected tickets. It has no answers."""
    return Labeller("person", job)


def llm(job: Job, prompt: str) -> Labeller | None:
    settings = job.classify.llm if job.classify else None
    return Labeller("llm", settings.model, prompt_version(prompt), origins=(origin(settings),)) if settings else None


async def llm_ids(tx: Tx, job: Job, prompt: str) -> list[int]:
    """The labellers whose shared answers count as those of the job's LLM."""
    return await tx.values(
        f"select id from daybook.labellers where {_SAME_LLM} order by id", **_llm_params(job, prompt)
    )


def _llm_params(job: Job, prompt: str) -> dict[str, object]:
    own = llm(job, prompt)
    return {"model": own and own.name, "prompt": own and own.prompt_version, "origins": own and own.origins}


def failures(batch_id: int | None) -> Labeller:
    """The labeller whose answers are the batch's failure queue."""
    return Labeller("rule", "failure", batch_id=batch_id)


def outdated(batch_id: int) -> Labeller:
    """The labeller of labels that were given to a ticket's earlier text. They stay until the batch's next run."""
    return Labeller("rule", "earlier text", batch_id=batch_id)


async def add_labeller(tx: Tx, labeller: Labeller) -> None:
    await tx.execute(_ADD_LABELLER, id=labeller.id, **labeller._asdict())


async def best_answer_params(tx: Tx, job: Job, prompt: str, batch_id: int | None) -> dict[str, object]:
    """The parameters of BEST_ANSWER. `labellers` are those whose answers count for the batch, most trusted first."""
    assert job.classify
    rows = await tx.all(
        f"""select id, batch_id from daybook.labellers where {_SAME_LLM} or batch_id = :batch
            order by batch_id nulls first, kind, name, degraded nulls first, id""",
        batch=batch_id,
        **_llm_params(job, prompt),
    )
    llms = [row.id for row in rows if row.batch_id is None]
    return {"labellers": [row.id for row in rows], "llms": llms, **label_fields.params(job.classify.fields)}


async def save(tx: Tx, job: Job, answers: Iterable[Answer]) -> None:
    """The first answer of a labeller for a text stands, unless it is withdrawn. A later one adds missing fields."""
    assert job.classify
    keys = answer_keys(job.classify.fields)
    groups: dict[Labeller, dict[bytes, Answer]] = defaultdict(dict)
    for answer in answers:
        groups[answer.labeller].setdefault(answer.text_hash, answer)
    for labeller, group in groups.items():
        rows = (
            (one.text_hash, one.state, *one.label[:-1], label_fields.by_key(keys, one.label.fields))
            for one in group.values()
        )
        await tx.execute(_SAVE, id=labeller.id, **labeller._asdict(), **columns(list(_COLUMNS), rows))


async def defer(tx: Tx, batch_id: int, deferred: Iterable[DeferredText]) -> None:
    """Record each text's attempts so far, and when it may be tried again."""
    rows = {text.hash: (text.hash, text.attempts, seconds) for text, seconds in deferred}
    if rows:
        await tx.execute(_DEFER, batch=batch_id, **columns(list(_RETRY_COLUMNS), rows.values()))


async def move_to_prompts(
    tx: Tx, batch_id: int | None, prompts: Mapping[str, str], names: Mapping[str, str]
) -> dict[int, int]:
    """Give answers their new category names and prompt versions. Returns each labeller's successor, by id.

    It does so for one batch's own labellers, or for the shared ones, whose old answers stay for other jobs.
    """
    whose = "batch_id is null" if batch_id is None else "batch_id = :batch"
    rows = await tx.all(
        f"select * from daybook.labellers where {whose} and prompt_version = any(:prompts)",
        batch=batch_id,
        prompts=list(prompts),
    )
    successors = {}
    for row in rows:
        origins = row.origins and tuple(row.origins)
        successor = Labeller(row.kind, row.name, prompts[row.prompt_version], row.degraded, row.batch_id, origins)
        await add_labeller(tx, successor)
        await tx.execute(_COPY_RENAMED, id=row.id, successor=successor.id, names=names, batch_id=row.batch_id)
        successors[row.id] = successor.id
    return successors


async def withdraw(tx: Tx, job: Job, prompt: str, batch_id: int) -> None:
    """Have the batch's texts answered afresh. What its backfill has already paid for, in other batches, stays."""
    await tx.execute(_WITHDRAW, labellers=await llm_ids(tx, job, prompt), batch=batch_id)
    await drop_batch_answers(tx, batch_id)


async def drop_batch_answers(tx: Tx, batch_id: int) -> None:
    """Those that only this batch could use, and its retries."""
    await tx.execute(
        """with retries as (delete from daybook.retries where batch_id = :batch)
           delete from daybook.answers
           where labeller_id = any(array(select id from daybook.labellers where batch_id = :batch))""",
        batch=batch_id,
    )


async def erase_reasons(tx: Tx, batch_id: int, seqs: list[int] | None) -> None:
    """Those given for the texts of the tickets with these `seqs`, or of all."""
    labellers = await tx.values(
        "select id from daybook.labellers where batch_id is null or batch_id = :batch", batch=batch_id
    )
    await tx.execute(_ERASE_REASONS, labellers=labellers, batch=batch_id, seqs=seqs)


async def erase_reasons_given_at(tx: Tx, times: list[datetime]) -> None:
    """This reads every answer."""
    await tx.execute(
        """update daybook.answers set reason = null
           where answered_at = any(:times) and state = 'classified' and reason is not null""",
        times=times,
    )
