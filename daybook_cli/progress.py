"""Waiting for a batch or a backfill, with progress on the terminal."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from daybook.client import BackfillHandle, Client
from daybook.common.display import when
from daybook.errors import DaybookError
from daybook.keys import BatchKey
from daybook.messages import BackfillState, Outcome
from daybook_cli.output import say, stderr
from daybook_cli.workers import START_ONE

T = TypeVar("T")
_POLL_INTERVAL = 0.5  # seconds
_WORKER_CHECK_EVERY = 4  # seconds


@contextmanager
def _bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task = progress.add_task(label, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


async def _follow(
    client: Client,
    job: str,
    label: str,
    work: Awaitable[T],
    read_progress: Callable[[], Awaitable[tuple[int, int | None]]],
) -> T:
    task = asyncio.ensure_future(from_worker(client, work, job))
    try:
        with _bar(label) as show:
            while True:
                await asyncio.wait([task], timeout=_POLL_INTERVAL)
                if task.done():
                    return task.result()
                if stderr.is_terminal:
                    with suppress(DaybookError):  # progress is a courtesy
                        show(*await read_progress())
    except asyncio.CancelledError:
        say(f"{label} goes on without this terminal. To stop it: daybook cancel {label}", err=True)
        raise
    finally:
        task.cancel()


async def from_worker(client: Client, work: Awaitable[T], job: str | None = None) -> T:
    """Wait for work that a worker does, and say so once if there is none, or if the last one goes meanwhile."""
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=_WORKER_CHECK_EVERY))[0]:
            if await _lacks_worker(client) and not task.done():
                if job:
                    client.jobs.find_file(job)  # raises for a broken file, which may be why no worker has started
                stderr.print(f"Waiting for a worker on the task queue {client.settings.task_queue}. {START_ONE}.")
                break
        return await task
    finally:
        task.cancel()


async def _lacks_worker(client: Client) -> bool:
    with suppress(DaybookError):  # the wait itself outlasts an outage
        if not await client.worker_has_reported():
            condition = await client.health.condition()
            return condition.temporal_answers and not condition.worker_runs
    return False


async def follow_batch(client: Client, key: str, work: Awaitable[Outcome]) -> Outcome:
    async def read_progress() -> tuple[int, int | None]:
        state = await client.state(key)
        return (state.fetched - state.pending, state.source_total or state.fetched or None) if state else (0, None)

    return await _follow(client, BatchKey(key).job, key, work, read_progress)


async def follow_backfill(client: Client, job: str, handle: BackfillHandle) -> BackfillState:
    async def read_progress() -> tuple[int, int | None]:
        states = (await handle.state()).states
        total = sum(states.values())
        return total - states.get("queued", 0) - states.get("running", 0), total or None

    return await _follow(client, job, handle.id, handle.wait(), read_progress)


async def print_outcome(client: Client, outcome: Outcome) -> None:
    counts = ", ".join(f"{count:,} {name}" for name, count in outcome.counts if count)
    already = "was already " if outcome.repeat else ""
    say(f"{outcome.batch_key} {already}{outcome.status}" + (f": {counts}" if counts else ""))
    if outcome.error:
        say(outcome.error)
    for what, moment in (("It is checked again", outcome.wait_until), ("Catch-up tries again", outcome.recovers_at)):
        if moment:
            timeline = await client.timeline(BatchKey(outcome.batch_key).job)
            say(f"{what} at {when(moment, timeline.zone)}.")
    if outcome.next_command:
        say(f"Next: {outcome.next_command}")


def print_backfill(state: BackfillState) -> None:
    say(", ".join(f"{count:,} {name}" for name, count in sorted(state.states.items())) or "Nothing needed a run.")
    if backfill_exit_status(state):
        say("`daybook status` lists the batches that did not finish, and `daybook show KEY` says why.", err=True)


def backfill_exit_status(state: BackfillState) -> int:
    unfinished = set(state.states) - {"completed", "skipped"}
    if not unfinished:
        return 0
    return 3 if unfinished <= {"paused", "waiting"} else 1
