"""Asking for labels to be delivered, and seeing what would be."""

import asyncio
from datetime import date

from pydantic import BaseModel

from daybook.client.group import Group
from daybook.errors import ConfigError
from daybook.jobs.model import Job
from daybook.ledger import audit, outputs, owed, owed_pages, registry
from daybook.ledger.rows import OutputState
from daybook.outputs import Output
from daybook.servers import temporal
from daybook.servers.postgres.db import Record, Tx

_EXAMPLES = 5
_LOOKS = 80  # a quarter of a second apart
Day = date | str | None


class Preview(BaseModel):
    """What one output would get of one batch."""

    batch_key: str
    output: str
    tickets: int
    examples: dict[str, str]
    """By ticket id, what would be written."""


class Outputs(Group):
    async def states(self, job: str, first: Day = None, last: Day = None) -> list[OutputState]:
        """What each output has of each completed batch in the range, or of all."""
        span = await self._span(job, first, last)
        async with self._db.begin() as tx:
            return await outputs.states(tx, [batch.batch_key for batch in await _batches(tx, job, span)])

    async def deliver(
        self, job: str, first: Day = None, last: Day = None, *, output: str | None = None, again: bool = False
    ) -> None:
        """Try now to deliver what is owed. With a range, its batches are delivered even where nobody had asked.

        With `again`, so is what was delivered or skipped before.
        """
        span = await self._span(job, first, last)
        async with self._db.begin() as tx:
            await tx.lock(f"job {job}")
            await registry.known(tx, job)
            active = await outputs.active(tx, job)
            names = _chosen(job, list(active), output)
            batch_ids = [batch.id for batch in await _batches(tx, job, span)] if span else None
            for name in names:
                await outputs.retry_now(tx, active[name].id)
                if span:
                    await outputs.ask(tx, active[name].id, batch_ids)
                    await outputs.mark_all(tx, active[name].id, batch_ids)
                if again:
                    await outputs.mark_all(tx, active[name].id, batch_ids, again=True)
            await audit.record(tx, self._client.actor, "deliver", job, outputs=names, windows=span, again=again)
            due = await _due(tx, job, output)
        with temporal.explained():
            for name in due:
                await temporal.wake_output(
                    await self._client.own_temporal(), self._client.settings.task_queue, job, name
                )

    async def wait_for_workers(self, file: Job, *, output: str | None = None) -> None:
        """Until workers have this job file's outputs. They take some seconds to notice an edit."""
        for _ in range(_LOOKS):
            async with self._db.begin() as tx:
                active = await outputs.active(tx, file.name)
            differing = [
                name
                for name, one in file.named_outputs.items()
                if output in (None, name)
                and (name in active if one.dry_run else not outputs.is_recorded(one, active.get(name)))
            ]
            if not differing:
                return
            await asyncio.sleep(0.25)
        raise ConfigError(
            f"No worker has the output {differing[0]} as the job file here states it. Start a worker with this file, "
            "and check that the file's variables are set there"
        )

    async def wait(
        self, job: str, first: Day = None, last: Day = None, *, output: str | None = None
    ) -> list[OutputState]:
        """Until each output has all that can be sent now, or has failed. It needs a worker."""
        pause = 0.1
        while True:
            async with self._db.begin() as tx:
                busy = await _due(tx, job, output)
            if not busy:
                return [state for state in await self.states(job, first, last) if output in (None, state.output)]
            await asyncio.sleep(pause := min(pause * 1.2, 2))

    async def preview(
        self, job: Job, first: Day = None, last: Day = None, *, output: str | None = None, again: bool = False
    ) -> list[Preview]:
        """What `deliver` would send under this job file, to outputs with `dry_run` too. It contacts none of them."""
        span, found = await self._span(job.name, first, last), []
        async with self._db.begin() as tx:
            active, batches = await outputs.active(tx, job.name), await _batches(tx, job.name, span)
            states = await outputs.states(tx, [batch.batch_key for batch in batches])
        asked = {(state.batch_key, state.output) for state in states if state.state != "not_asked"}
        for name in _chosen(job.name, list(job.named_outputs), output):
            chosen, row = job.named_outputs[name], active.get(name)
            known = row.id if row and row.destination == chosen.destination() and not again else None
            for batch in batches:
                if span or chosen.history or (batch.batch_key, name) in asked:
                    async with self._db.begin() as tx:
                        found.append(await _preview(tx, name, chosen, known, batch))
        return [preview for preview in found if preview.tickets]

    async def _span(self, job: str, first: Day, last: Day) -> tuple[str, str] | None:
        if first is None:
            return None
        return await self._client.label(job, first), await self._client.label(job, last or first)


async def _due(tx: Tx, job: str, output: str | None) -> list[str]:
    return [row.name for row in await outputs.due(tx) if row.job == job and output in (None, row.name)]


async def _batches(tx: Tx, job: str, span: tuple[str, str] | None) -> list[Record]:
    timeline = (await registry.known(tx, job)).timeline
    windows = timeline.span(*span) if span else None
    return await outputs.regular_batches(tx, job, *((windows[0].start, windows[-1].end) if windows else (None, None)))


async def _preview(tx: Tx, name: str, output: Output, output_id: int | None, batch: Record) -> Preview:
    target = owed.Target(output_id, output.columns(), output.form())
    tickets = await owed.tickets(tx, target, batch.id) if batch.completed_at else []
    contents = await owed_pages.read(tx, target, batch.id, tickets[:_EXAMPLES])
    examples = {label["ticket_id"]: output.describe(label) for label in contents.labels}
    examples |= {ticket: "moved" if moved else "removed" for ticket, moved in contents.removed.items()}
    return Preview(batch_key=batch.batch_key, output=name, tickets=len(tickets), examples=examples)


def _chosen(job: str, names: list[str], name: str | None) -> list[str]:
    if not names:
        raise ConfigError(
            f"{job} has no output that writes. Add one under `outputs`, without dry_run, and start a worker"
        )
    if name and name not in names:
        raise ConfigError(f"{job} has no output {name} that writes. It has: {', '.join(names)}")
    return [name] if name else names
