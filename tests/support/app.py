"""An installation of daybook for one test, on the real servers: a pytest plugin."""

import asyncio
import io
import json
import os
import sys
import uuid
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML
from temporalio.service import RPCError

from daybook.client import Client
from daybook.common.settings import Settings
from daybook_cli.commands.servers import migrate_all
from daybook_cli.main import main
from schedules.maintenance import MAINTENANCE_SCHEDULES, ensure_maintenance_schedules
from tests.support.world import CATEGORIES, DAY, ZONE, World
from worker.process import working

COMMAND = Path(sys.executable).with_name("daybook")
API_KEY, HOOK_SECRET = "sk-test-key-of-the-model", "secret-path-of-the-hook"


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class App:
    """One job with a database and a task queue of its own. Edit `job`, then `await start()`."""

    def __init__(self, name, folder, world):
        self.name, self.folder, self.world = name, folder, world
        (folder / "jobs").mkdir()
        self.settings = Settings.load()
        self.client = Client(self.settings, actor="tester")
        self.processes = []
        self.workers = AsyncExitStack()
        self.job = {
            "name": name,
            "timezone": ZONE,
            "source": {"type": "http", "url": f"{world.url}/tickets", "page_size": 100},
            "classify": {
                "categories": dict(CATEGORIES),
                "llm": {"base_url": f"{world.url}/v1", "model": "stand-in", "api_key_env": "LLM_API_KEY"},
            },
            "retry": {"attempts": 3, "initial": "50ms", "max": "5s"},
            "catch_up": {"tier": "none"},
            "notify": [{"type": "webhook", "url_env": "HOOK_URL"}],
        }

    def key(self, label=DAY):
        return f"{self.name}:{label}"

    def save(self, job=None):
        """Write the job file, or another job's. Workers notice by themselves."""
        job, text = job or self.job, io.StringIO()
        YAML(typ="safe").dump(job, text)
        (draft := self.folder / "draft").write_text(text.getvalue(), encoding="utf-8")
        draft.replace(self.folder / "jobs" / f"{job['name']}.yaml")

    async def start(self, *, worker=True):
        """Migrate, and run a worker in this process. Chores are paused, so that only the test starts them."""
        self.save()
        await migrate_all(self.settings)
        temporal = await self.client.temporal()
        await ensure_maintenance_schedules(temporal, self.name)
        for chore in MAINTENANCE_SCHEDULES:
            await temporal.get_schedule_handle(f"{chore}:{self.name}").pause()
        if worker:
            await self.add_worker()

    async def add_worker(self):
        return await self.workers.enter_async_context(working(Settings.load()))

    async def spawn(self, *words, **options):
        """The real command as a process, for tests that signal or kill it."""
        process = await asyncio.create_subprocess_exec(COMMAND, *words, **options)
        self.processes.append(process)
        return process

    async def cli(self, *words):
        """The command, in a thread of this process. One at a time."""
        result = await asyncio.to_thread(CliRunner().invoke, main, list(map(str, words)), catch_exceptions=False)
        return Finished(result.exit_code, result.stdout, result.stderr)

    async def run(self, label=DAY, **options):
        return await self.client.run(self.name, label, **options)

    async def sql(self, statement, **params):
        async with self.client.db.begin() as tx:
            return await tx.all(statement, **params)

    async def batch(self, label=DAY):
        return await self.client.state(self.key(label))

    async def statuses(self):
        rows = await self.sql("select batch_key, status from daybook.batches where job = :job", job=self.name)
        return {row.batch_key.partition(":")[2]: row.status for row in rows}

    async def labels(self):
        rows = await self.sql("select ticket_id, category from daybook.results")
        assert len(dict(rows)) == len(rows), "a ticket is stored twice"
        return dict(rows)

    async def close(self):
        for process in self.processes:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        await self.workers.aclose()
        temporal = await self.client.temporal()
        for path in (self.folder / "jobs").iterdir():
            with suppress(RPCError):
                await temporal.get_schedule_handle(path.stem).delete()
        await self.client.__aexit__()


def variables(name, folder, database_url, temporal, world):
    return {
        "DAYBOOK_HOME": str(folder / "home"),
        "DAYBOOK_JOBS": str(folder / "jobs"),
        "DAYBOOK_DATABASE_URL": database_url,
        "DAYBOOK_TASK_QUEUE": name,
        "DAYBOOK_TEMPORAL_UI": "http://temporal.example",
        "TEMPORAL_ADDRESS": temporal.address,
        "LLM_API_KEY": API_KEY,
        "HOOK_URL": f"{world.url}/hook/{HOOK_SECRET}",
    }


@pytest.fixture
async def world():
    async with World().running() as running:
        yield running


@pytest.fixture
async def app(temporal, database_url, world, tmp_path, monkeypatch):
    name = f"job{uuid.uuid4().hex[:8]}"
    monkeypatch.chdir(tmp_path)
    for inherited in [variable for variable in os.environ if variable.startswith(("DAYBOOK_", "TEMPORAL_"))]:
        monkeypatch.delenv(inherited)
    for variable, value in variables(name, tmp_path, database_url, temporal, world).items():
        monkeypatch.setenv(variable, value)
    installation = App(name, tmp_path, world)
    yield installation
    await installation.close()
