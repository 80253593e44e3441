"""Grouping a batch's tickets into topics."""

import asyncio
from collections import defaultdict
from functools import cached_property
from importlib import import_module

from temporalio import activity

from activities.guard import stop
from daybook.batch.runtime import Runtime
from daybook.batch.turns import wait_for_earlier_windows
from daybook.messages import Run
from daybook.reports.render import language_of


class TopicActivities(Runtime):
    @activity.defn
    async def find_topics(self, run: Run) -> None:
        """Give each ticket its topic, and each topic its usual level and a title."""
        batch = await self.batch(run)
        if not batch.job.topics:
            return
        step = await asyncio.to_thread(import_module, "daybook.topics.step")  # only jobs with topics pay for numpy
        await wait_for_earlier_windows(self.db, batch, stop.get())
        async with self._turns[batch.job.name]:
            await step.find_topics(self.db, self.http, batch, stop.get(), language_of(batch.job))

    @cached_property
    def _turns(self) -> dict[str, asyncio.Lock]:
        """A backfill's batches take turns, which bounds memory and lets each build on the last one's topics."""
        return defaultdict(asyncio.Lock)
