import os
import socket
import subprocess
import time
from datetime import timedelta
from types import SimpleNamespace

import pytest

from daybook.common.settings import Settings
from daybook.servers.postgres.db import Database
from daybook.servers.postgres.migrate import migrate
from daybook_cli.embedded.programs import locate

KEY, SECRET = "test-key-id", "test-secret-key"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """A real S3 server, which checks signatures. Each folder under `root` is a bucket."""
    root = tmp_path_factory.mktemp("s3")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (root / "records").mkdir()
    command = [locate("rclone", "rclone=1"), "serve", "s3", root, "--config", os.devnull, "--quiet"]
    with subprocess.Popen([*command, "--addr", f"127.0.0.1:{port}", "--auth-key", f"{KEY},{SECRET}"]) as server:
        try:
            while True:
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert server.poll() is None
                time.sleep(0.1)
            yield SimpleNamespace(root=root, endpoint=f"http://127.0.0.1:{port}")
        finally:
            server.kill()


@pytest.fixture
def s3(s3_server, monkeypatch, tmp_path):
    """An address of the test's own on that server, and the folder in which its files land."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    address = f"s3://records/{tmp_path.name}?endpoint={s3_server.endpoint}"
    return SimpleNamespace(address=address, folder=s3_server.root / "records" / tmp_path.name)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


class Books:
    """A database with made-up batches of the job `j`, for tests that need no worker."""

    def __init__(self, db):
        self.db = db

    async def sql(self, statement, **params):
        async with self.db.begin() as tx:
            return [tuple(row) for row in await tx.all(statement, **params)]

    async def batch(self, label, days=0, status="completed", runs=("a",), history="saved"):
        """Each of `runs` is a run's Temporal id. They all ended `days` ago."""
        [(batch_id,)] = await self.sql(
            """with batch as (
                   insert into daybook.ledger (batch_key, job, window_start, window_end, status, definition, attempt)
                   values (:key, 'j', now() - cast(:age as interval) - interval '1 h',
                           now() - cast(:age as interval), :status, 'v',
                           cardinality(cast(:runs as text[]))) returning id, window_end
               ), made as (
                   insert into daybook.runs (batch_id, attempt, job, token, mode, status, definition, temporal_run_ids,
                                             started_at, finished_at, history)
                   select id, n, 'j', '', 'schedule', :status, 'v', array[run], window_end + n * interval '1 ms',
                          window_end, :history from batch, unnest(cast(:runs as text[])) with ordinality r (run, n))
               insert into daybook.reads (batch_id) select id from batch returning batch_id""",
            key=f"j:{label}",
            age=timedelta(days=days),
            status=status,
            runs=list(runs),
            history=history,
        )
        return SimpleNamespace(batch_id=batch_id, batch_key=f"j:{label}")


@pytest.fixture
async def books(database_url, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAYBOOK_DATABASE_URL", database_url)
    async with Database.of(Settings.load()) as db:
        await migrate(db)
        books = Books(db)
        await books.sql("insert into daybook.definitions (version, job, body) values ('v', 'j', '{}')")
        yield books
