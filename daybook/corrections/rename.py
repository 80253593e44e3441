"""Renaming and merging categories, with no model call.

Each earlier definition is given the new names, and its batches, labels and answers move to the prompt that results.
Where nothing but the names has changed that is the job's present prompt, so nothing is stale afterwards.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from daybook.corrections.locking import lock_labels
from daybook.errors import ConfigError, DaybookError
from daybook.jobs.model import Classify
from daybook.labelling.stale import Present
from daybook.ledger import answers, audit, batches, corrections, labels, registry, told, topics
from daybook.models.llm.prompt import prompt_version, system_prompt
from daybook.readers.files.names import find
from daybook.reports.segments import renamed_breakdown
from daybook.servers.postgres.db import Record, Tx

Names = Mapping[str, str]  # old to new


class Renamed(BaseModel):
    names: dict[str, str]
    labels: dict[str, int]
    """How many labels had each old name."""


async def plan(tx: Tx, now: Present, pairs: Iterable[tuple[str, str]]) -> Renamed:
    """Check the names, in any spelling, and count the labels. This changes nothing."""
    name, categories = now.job.name, list(now.classify.categories)
    ever = {category for row in await _definitions(tx, name) for category in row.body["classify"]["categories"]}
    gone = sorted(ever - set(categories))
    names: dict[str, str] = {}
    for old, new in _with_children(pairs, gone, now.classify):
        if len(news := find(new, categories)) != 1:
            raise ConfigError(f"The job has no category {new}. Put it into the job file first, in place of {old}")
        if old in categories or not (olds := find(old, gone)):
            if find(old, categories):
                raise ConfigError(f"The job still has the category {old}. Take it out of the job file first")
            raise ConfigError(f"The job never had a category {old}. Its former ones: {', '.join(gone) or 'none'}")
        for place in olds:
            if names.setdefault(gone[place], categories[news[0]]) != categories[news[0]]:
                raise ConfigError(f"There are two new names for {old}. To split it, reclassify without --rename")
    await tx.plan(seqscan=False)
    counts = await tx.all(
        """select category, count(*) as labels from daybook.labels
           where batch_id = any(array(select id from daybook.ledger where job = :job)) and category = any(:old)
           group by 1""",
        job=name,
        old=list(names),
    )
    return Renamed(names=names, labels=dict.fromkeys(names, 0) | {row.category: row.labels for row in counts})


def _with_children(pairs: Iterable[tuple[str, str]], gone: list[str], now: Classify) -> Iterator[tuple[str, str]]:
    """Renaming a parent renames each category under it, but for those that are given a new name of their own."""
    pairs = list(pairs)
    named = {gone[place] for old, _ in pairs for place in find(old, gone)}
    for old, new in pairs:
        under = [name for name in gone if "/" in name and find(old, [name.partition("/")[0]])]
        if not under or find(old, gone):
            yield old, new
            continue
        is_parent = find(new, now.parents)
        yield from ((one, f"{new}/{one.partition('/')[2]}" if is_parent else new) for one in under if one not in named)


async def rename(tx: Tx, now: Present, pairs: Iterable[tuple[str, str]], actor: str) -> Renamed:
    """Doing this twice changes nothing the second time."""
    job = now.job.name
    await tx.lock(f"job {job}")  # no run opens meanwhile
    await lock_labels(tx, job)
    done = await plan(tx, now, pairs)
    names = done.names
    definitions, prompts = {}, {}
    for row in await _definitions(tx, job):
        if names.keys() & row.body["classify"]["categories"]:
            definitions[row.version], prompt = await _redefine(tx, now, row, names)
            prompts[prompt_version(row.prompt)] = prompt_version(prompt)
    locked = []
    for batch in await tx.all("select * from daybook.ledger where job = :job order by window_start, id", job=job):
        if batch.status == "running" and batch.definition not in definitions:
            continue
        locked.append(batch := await batches.lock(tx, batch.id))
        if batch.status == "running":
            raise DaybookError(f"The batch {batch.batch_key} is running with the old names. Rename when it has ended")
    await corrections.rename(tx, job, names)
    shared = await answers.move_to_prompts(tx, None, prompts, names)
    for batch in locked:
        successors = shared | await answers.move_to_prompts(tx, batch.id, prompts, names)
        await labels.rename(tx, batch.id, names, successors, actor)
        if batch.digest:
            await batches.set_digest(tx, batch.id, renamed_digest(batch.digest, names))
            await told.edit(tx, batch.batch_key, lambda body: renamed_digest(body, names))
        if batch.definition in definitions:
            await batches.set_definition(tx, batch.id, definitions[batch.definition])
    await told.edit_periods(tx, job, lambda body: renamed_digest(body, names))
    await topics.rename_categories(tx, job, names)
    await audit.record(tx, actor, "rename", job, **done.model_dump())
    return done


def renamed_digest(digest: dict[str, Any], names: Names) -> dict[str, Any]:
    """A stored digest or amendment under the new names."""
    merged: dict[str, dict[str, Any]] = {}
    for category in digest.get("categories", []):
        name = names.get(category["name"], category["name"])
        if other := merged.get(name):
            usual = [part["usual"] for part in (category, other) if part["usual"] is not None]
            # A spike in one part says nothing about the whole.
            sums = {"count": category["count"] + other["count"], "usual": sum(usual) if usual else None}
            category = category | sums | {"spike": category["spike"] and other["spike"]}
        merged[name] = category | {"name": name}
    renamed = digest | {"categories": sorted(merged.values(), key=lambda c: (-c["count"], c["name"]))}
    for listing in digest.keys() & {"urgent", "new_urgent"}:
        renamed[listing] = [one | {"category": names.get(one["category"], one["category"])} for one in digest[listing]]
    if "segments" in digest:
        renamed["segments"] = [renamed_breakdown(breakdown, names) for breakdown in digest["segments"]]
    if "previous" in digest:
        renamed["previous"] = renamed_digest(digest["previous"], names)
    return renamed


async def _definitions(tx: Tx, job: str) -> list[Record]:
    return await tx.all("select * from daybook.definitions where job = :job and prompt is not null", job=job)


async def _redefine(tx: Tx, now: Present, definition: Record, names: Names) -> tuple[str, str]:
    """Store the definition under the new names. Returns its version and its prompt."""
    classify = definition.body["classify"]
    before, instructions = classify["categories"], classify.get("instructions")
    after: dict[str, str] = {}
    for old, meaning in before.items():
        new = names.get(old, old)
        after[new] = now.classify.categories[new] if new in after else meaning  # a merge has to be described anew
    prompt = system_prompt(after, instructions)
    if _lines(system_prompt(before, instructions)) != _lines(definition.prompt):
        prompt += "\n"  # daybook's own wording has changed since, so these labels must stay stale
    elif _lines(prompt) == _lines(now.prompt):
        prompt = now.prompt
    classify = classify | {"categories": after}
    if parents := {*classify.get("parents", ()), *now.classify.parents}:
        classify["parents"] = sorted(parents & {name.partition("/")[0] for name in after if "/" in name})
    body = definition.body | {"classify": classify}
    return await registry.store_definition(tx, definition.job, body, prompt), prompt


def _lines(prompt: str) -> list[str]:
    """Prompts that list the categories in another order count as the same."""
    return sorted(prompt.split("\n"))
