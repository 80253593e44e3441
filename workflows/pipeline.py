"""Fetch, classify and upsert, overlapped. They hand tickets on through the database, never through the history."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

from temporalio import workflow

from workflows.display import Display
from workflows.problems import Failure

with workflow.unsafe.imports_passed_through():
    from activities import policies
    from activities.batch import BatchActivities
    from daybook.messages import Counts, Fetched, Run

_MAX_CONSUMERS = 4
_BACKLOG = 2000  # pending tickets from which a consumer on another worker is worth having


class Pipeline:
    def __init__(self, run: Run, display: Display, is_interrupted: Callable[[], bool]) -> None:
        self._run, self._display, self._is_interrupted = run, display, is_interrupted
        self._fetch: workflow.ActivityHandle[Fetched] | None = None
        self._consumers: list[workflow.ActivityHandle[bool]] = []
        self._window_is_empty = False

    async def execute(self) -> None:
        """Returns when the pages are read and the consumers are done, or when interrupted. Raises the first failure."""
        try:
            await self._fetch_and_classify()
        except Failure:
            await self._last_upsert()
            raise
        await self._last_upsert()

    async def _fetch_and_classify(self) -> None:
        # Not `finally`, which would also run when a stopped worker's coroutine is collected, outside its workflow.
        try:
            await self._run_activities()
        except (Exception, asyncio.CancelledError):
            await self._stop_activities()
            raise
        await self._stop_activities()

    async def _run_activities(self) -> None:
        started_at = workflow.now()
        self._start_fetch()
        self._start_consumer()
        while self._activities and not self._is_interrupted():
            # Upserts grow rarer as the run gets longer, which keeps its history short.
            interval = min(max((workflow.now() - started_at) / 10, timedelta(seconds=1)), timedelta(seconds=30))
            try:
                await workflow.wait_condition(self._has_news, timeout=interval, timeout_summary="next upsert")
            except TimeoutError:
                self._scale_consumers(await self._upsert("Store the answers so far as results"))
            self._replace_finished()

    async def _stop_activities(self) -> None:
        for activity in self._activities:
            activity.cancel()
        await asyncio.gather(*self._activities, return_exceptions=True)

    @property
    def _activities(self) -> list[workflow.ActivityHandle[Fetched] | workflow.ActivityHandle[bool]]:
        return [self._fetch, *self._consumers] if self._fetch else [*self._consumers]

    def _has_news(self) -> bool:
        return self._is_interrupted() or any(activity.done() for activity in self._activities)

    def _replace_finished(self) -> None:
        if self._fetch and self._fetch.done():
            fetch, self._fetch = self._fetch, None
            if fetch.result().done:
                self._window_is_empty = fetch.result().tickets == 0
            else:  # its worker is shutting down
                self._start_fetch()
        for consumer in [consumer for consumer in self._consumers if consumer.done()]:
            self._consumers.remove(consumer)
            if consumer.result():
                self._start_consumer()

    def _scale_consumers(self, counts: Counts) -> None:
        wanted = _MAX_CONSUMERS if counts.pending > _BACKLOG else min(counts.pending, 1)
        if len(self._consumers) < wanted:
            self._start_consumer(elsewhere=bool(self._consumers))

    async def _upsert(self, summary: str) -> Counts:
        counts = await workflow.execute_activity_method(
            BatchActivities.upsert, self._run, summary=summary, **policies.UPSERT
        )
        self._display.show_counts(counts)
        return counts

    async def _last_upsert(self) -> None:
        if self._window_is_empty:
            self._display.show_counts(Counts())
        elif workflow.patched("upsert-activity"):
            await self._upsert("Store the answers as results")
        else:
            counts = await workflow.execute_local_activity_method(BatchActivities.upsert, self._run, **policies.LEDGER)
            self._display.show_counts(counts)

    def _start_fetch(self) -> None:
        self._fetch = workflow.start_activity_method(
            BatchActivities.fetch_pages, self._run, summary="Read, screen and store pages", **policies.FETCH
        )

    def _start_consumer(self, *, elsewhere: bool = False) -> None:
        summary = "Help to label tickets, if on another worker" if elsewhere else "Label pending tickets"
        self._consumers.append(
            workflow.start_activity_method(BatchActivities.classify, self._run, summary=summary, **policies.CLASSIFY)
        )
