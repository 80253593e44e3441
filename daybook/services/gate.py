"""The one limit that all requests of a read share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from daybook.errors import RateLimited

_ANSWERS_PER_SLOT = 10  # enough for a page and its further requests, so that the first reader gets one through


class Gate:
    """Lets so many requests go at once, and none after the service has asked for fewer."""

    def __init__(self, concurrency: int, *, resumes: bool = False) -> None:
        """A read that `resumes` may have met a rate limit, so it begins with one request at a time."""
        self.most = concurrency
        self.allowed = 1 if resumes else concurrency
        self._slots, self._answers = asyncio.Semaphore(self.allowed), 0
        self._limited: RateLimited | None = None

    @asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        async with self._slots:
            if self._limited:
                raise self._limited
            try:
                yield
            except RateLimited as error:
                self._limited = error
                raise
            self._answers += 1
            if self._answers % _ANSWERS_PER_SLOT == 0 and self.allowed < self.most:
                self.allowed += 1
                self._slots.release()
