"""What a job's local model learns from: examples, the LLM's answers, and people's corrections."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from daybook.common.label_fields import answer_keys
from daybook.common.retry import with_retries
from daybook.common.tickets import Label, hash_text
from daybook.jobs.model import Job
from daybook.labelling.cascade import spot_checked
from daybook.labelling.embeddings import Held, embedded, keep_examples
from daybook.labelling.training.fields import corrected_fields
from daybook.ledger import answers
from daybook.ledger.corrections import ITS_TICKET, LATEST
from daybook.ledger.label_fields import by_name
from daybook.models.llm.prompt import system_prompt
from daybook.models.local.beliefs import Beliefs, Case
from daybook.models.local.fit import MAX_CHARACTERS, MAX_EXAMPLES, Mended, fit, sampled
from daybook.models.local.model import Embedded, LocalModel
from daybook.models.local.ngrams import MAX_CHARS, normalise
from daybook.readers.files import read_examples
from daybook.screening.screen import Screen
from daybook.servers.postgres.db import PLANNER_FENCE, Database

# Where a local model answered, the LLM saw mostly the hard tickets, which are not a fair sample. One that only
# changed labels afterwards has a labeller too, but each of its labels has the LLM's answer beside it.
_BATCHES = """
    select id, batch_key, array(select id from daybook.labellers where batch_id = l.id and kind = 'local') as locals
    from daybook.ledger l where job = :job order by window_end desc
"""
_LOCAL_ANSWERED = """
    select true from daybook.labels
    where batch_id = :batch and labeller_id = any(:locals) and llm_category is null limit 1
"""
# Where the local model or a person has replaced the LLM's label, its answer is looked up.
_ANSWERS = f"""
    select t.text_hash, left(t.text, {2 * MAX_CHARS}) as text, given.*,
           (select fields from daybook.answers
            where :has_fields and labeller_id = given.labeller_id and text_hash = t.text_hash) as fields
    from daybook.labels a
    cross join lateral (select * from daybook.tickets where batch_id = a.batch_id and seq = a.seq {PLANNER_FENCE}) t
    cross join lateral (
        select a.category, a.urgency, a.labeller_id, a.labelled_at where a.labeller_id = any(:llms)
        union all
        (select category, urgency, labeller_id, answered_at from daybook.answers
         where a.labeller_id <> all(:llms) and labeller_id = any(:llms) and text_hash = t.text_hash
           and category = coalesce(a.llm_category, category) order by answered_at desc limit 1)) given
    where a.batch_id = :batch and a.state = 'classified' and given.category = any(:categories) and t.text <> ''
      and (a.labeller_id = any(:llms) or a.labeller_id = :people or a.llm_category is not null)
      and given.labelled_at > coalesce(cast(:since as timestamptz), '-infinity')
    order by a.seq desc limit {MAX_EXAMPLES}
"""
_CORRECTED = f"""
    select left(t.text, {2 * MAX_CHARS}) as text, t.text_hash, c.category, c.urgency,
           (select batch_key from daybook.ledger where id = t.batch_id)
    from ({LATEST.format(":job")}) c cross join lateral ({ITS_TICKET}) t
    where c.category = any(:categories) order by c.corrected_at, c.ticket_id
"""


@dataclass
class Dataset:
    labels: dict[str, Label] = field(default_factory=dict)
    """Each text's label. The most trusted come last, since a later label overrides an earlier one in the fit."""
    typical: set[str] = field(default_factory=set)
    """The texts that are a fair sample of today's tickets, with today's labels."""
    answered: dict[str, str] = field(default_factory=dict)
    """The LLM's category for each text that is no example."""
    corrected: set[str] = field(default_factory=set)
    held: dict[str, Held] = field(default_factory=dict)
    examples: int = 0
    answers: int = 0
    corrections: int = 0
    mended: int = 0
    """Answers that nobody has corrected, and that corrections of other texts show to be wrong."""

    def add(self, held: Held, label: Label, *, typical: bool) -> None:
        earlier = self.labels.pop(held.text, label)
        fields = (earlier.fields or {}) | (label.fields or {})
        self.labels[held.text] = label._replace(urgency=label.urgency or earlier.urgency, fields=fields or None)
        self.held[held.text] = held
        if typical:
            self.typical.add(held.text)


async def collect(db: Database, job: Job, drifted_at: datetime | None) -> Dataset:
    """The examples file is used instead of the LLM's answers, unless it lacks a field or drift shows it out of date.

    Even then, once there are corrections, the answers show when to overrule the LLM.
    """
    assert job.classify and job.classify.local
    settings = job.classify.local
    dataset = Dataset()
    async with db.begin() as tx:
        await tx.plan(seqscan=False)
        corrections = await tx.all(_CORRECTED, job=job.name, categories=list(job.classify.categories))
        of_fields = await corrected_fields(tx, job)
    fields, examples = job.classify.fields, []
    if settings.examples:
        examples = read_examples(settings.examples, job.classify.categories, encoding=settings.encoding, fields=fields)
    lacks_fields = any(len(label.fields or ()) < len(fields) for _, label in examples)
    answers_teach = bool(drifted_at or not settings.examples or (lacks_fields and job.classify.llm))
    if answers_teach or (corrections and job.classify.llm):
        for held, label, typical in reversed(await _answers(db, job, drifted_at)):
            dataset.answered[held.text], dataset.held[held.text] = label.category, held
            if answers_teach:
                dataset.add(held, label, typical=typical)
        dataset.answers = len(dataset.labels)
    if settings.examples:
        screen = Screen(job.rules)
        for example, label in examples:
            text = screen.text(example)
            dataset.add(Held(job.name, hash_text(text), text), label, typical=not drifted_at)
            dataset.answered.pop(text, None)
            dataset.examples += 1
    for row in corrections:  # none is typical for being corrected: people correct the hard tickets
        dataset.add(Held(row.batch_key, row.text_hash, row.text), Label(row.category, row.urgency), typical=False)
        dataset.corrected.add(row.text)
    for held, label in of_fields:
        category = dataset.labels.get(held.text, label).category
        dataset.add(held, label._replace(category=category), typical=False)
    dataset.corrections = len(corrections) + sum(held.text not in dataset.corrected for held, _ in of_fields)
    return dataset


async def fit_model(db: Database, job: Job, dataset: Dataset) -> LocalModel | None:
    """Mends the dataset's labels first. Returns None while the LLM's answers cover fewer than two categories."""
    assert job.classify and job.classify.local
    settings = job.classify.local
    if not settings.examples and not _has_two_categories(dataset):
        return None
    used = sampled(list(dataset.labels.items()))
    texts = [
        text
        for text in dataset.held
        if text in dataset.answered or text in dataset.corrected or normalise(text) in used
    ]
    vectors = None
    if name := settings.embeddings:
        held = [dataset.held[text] for text in texts]
        vectors = await with_retries(job.retry, lambda: embedded(db, name, held))
        await keep_examples(db, job.name, [one.text_hash for one in held if one.holder == job.name])
    mended = {}
    if dataset.corrected and dataset.answered:
        mended = await asyncio.to_thread(_mend, dataset, texts, vectors)
        if not settings.examples and not _has_two_categories(dataset):
            return None
    return await asyncio.to_thread(
        fit,
        list(dataset.labels.items()),
        settings,
        calibrate=job.classify.llm is not None,
        atypical=dataset.labels.keys() - dataset.typical,
        mended=mended,
        embedded=vectors,
        fields=job.classify.fields,
    )


def _has_two_categories(dataset: Dataset) -> bool:
    return len({label.category for label in dataset.labels.values()}) >= 2


def _mend(dataset: Dataset, texts: list[str], vectors: Embedded | None) -> dict[str, Mended]:
    """Give the LLM's texts the categories that corrections suggest. Examples are evidence too, but never change."""

    def case(text: str) -> Case:
        if text in dataset.corrected:
            return Case(text, dataset.answered.get(text), dataset.labels[text].category)
        return Case(text, dataset.answered.get(text) or dataset.labels[text].category)

    embeddings = np.array([vectors[normalise(text)] for text in texts]) if vectors else None
    believed = zip(texts, Beliefs([case(text) for text in texts], embeddings).mended(), strict=True)
    mended = {text: Mended(dataset.answered[text], category) for text, category in believed if text in dataset.answered}
    for text, (answer, category) in mended.items():
        if category != answer and text not in dataset.corrected:
            dataset.mended += 1
            if text in dataset.labels:
                dataset.labels[text] = dataset.labels[text]._replace(category=category)
    return mended


async def _answers(db: Database, job: Job, drifted_at: datetime | None) -> list[tuple[Held, Label, bool]]:
    """The LLM's newest answers, up to the number and size that a fit can take, and whether each is typical."""
    assert job.classify and job.classify.local
    settings = job.classify.local
    async with db.begin() as tx:
        batches = await tx.all(_BATCHES, job=job.name)
        teachers = await answers.llm_ids(tx, job, system_prompt(job.classify.categories, job.classify.instructions))
        llms = await tx.values("select id from daybook.labellers where kind = 'llm' and degraded is null")
    wanted = {"categories": list(job.classify.categories), "llms": llms, "people": answers.people(job.name).id}
    keys = answer_keys(job.classify.fields)
    found: dict[str, tuple[Held, Label]] = {}
    typical: set[str] = set()
    since = drifted_at if settings.examples else None
    characters = 0
    for batch in batches:
        async with db.begin() as tx:
            rows = await tx.all(_ANSWERS, batch=batch.id, since=since, has_fields=bool(keys), **wanted)
            local_answered = batch.locals and await tx.value(_LOCAL_ANSWERED, batch=batch.id, locals=batch.locals)
        for row in rows:
            if row.text not in found:
                characters += min(len(row.text), MAX_CHARS)
                label = Label(row.category, row.urgency, fields=by_name(keys, row.fields))
                found[row.text] = Held(batch.batch_key, row.text_hash, row.text), label
            current = row.labeller_id in teachers and not (drifted_at and row.labelled_at < drifted_at)
            if current and (not local_answered or spot_checked(row.text_hash, settings)):
                typical.add(row.text)
        if len(found) >= MAX_EXAMPLES or characters >= MAX_CHARACTERS:
            break
    return [(held, label, text in typical) for text, (held, label) in found.items()]
