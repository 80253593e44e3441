"""/healthz, /readyz and /metrics."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, Metric, generate_latest

from daybook.batch.runtime import Runtime
from daybook.common.settings import Settings
from daybook.errors import ConfigError, DatabaseDown, DaybookError, TemporalDown, safe
from daybook.servers import temporal
from daybook.servers.postgres.db import Database
from worker import metrics
from worker.state import State
from worker.timeouts import within

_PROBE, _SCRAPE = 3, 8  # seconds; Prometheus gives up after 10


@asynccontextmanager
async def serving(settings: Settings, state: State, host: str, port: int) -> AsyncIterator[None]:
    # Connections of its own: a busy worker is still ready, and no scrape holds up a batch.
    async with Database.of(settings, connections=2) as db:
        endpoints, app = _Endpoints(db, state), web.Application()
        app.router.add_get("/healthz", endpoints.health)
        app.router.add_get("/readyz", endpoints.readiness)
        app.router.add_get("/metrics", endpoints.metrics)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await _listen(runner, host, port)
            yield
        finally:
            await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {why}. Check --host, and give each worker a --port of its own"
        ) from None


@dataclass
class _Scrape:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


@dataclass
class _Endpoints:
    db: Database
    state: State

    async def health(self, request: web.Request) -> web.Response:
        """It asks no server: restarting a worker cures no outage."""
        return web.Response(text="ok\n")

    async def readiness(self, request: web.Request) -> web.Response:
        faults = await self._faults()
        return web.Response(text="\n".join(faults or ["ready"]) + "\n", status=503 if faults else 200)

    async def _faults(self) -> list[str]:
        if self.state.stop.is_set():
            return ["draining"]
        if not (runtime := self.state.runtime):
            return ["starting"]
        answers = await asyncio.gather(
            within(_PROBE, DatabaseDown, self.db.check_schema()),
            within(_PROBE, TemporalDown, temporal.live_workers(runtime.client, runtime.settings.task_queue)),
            return_exceptions=True,
        )
        return [str(safe(answer)) for answer in answers if isinstance(answer, BaseException)]

    async def metrics(self, request: web.Request) -> web.Response:
        ledger: list[Metric] = []
        with suppress(DaybookError):  # daybook_ledger_up tells of it
            ledger = await within(_SCRAPE, DatabaseDown, self._ledger())
        own = metrics.of_process(_broken_files(self.state.runtime), ledger_read=bool(ledger))
        body = generate_latest(_Scrape([*ledger, *own, *PROCESS_COLLECTOR.collect()]))
        return web.Response(body=body, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})

    async def _ledger(self) -> list[Metric]:
        async with self.db.begin() as tx:
            return await metrics.of_ledger(tx, datetime.now(UTC))


def _broken_files(runtime: Runtime | None) -> int:
    try:
        return sum(isinstance(file, ConfigError) for file in runtime.jobs.scan().values()) if runtime else 0
    except ConfigError:  # the folder is gone
        return 1
