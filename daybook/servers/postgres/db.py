"""Connections and transactions."""

import asyncio
import re
from collections import namedtuple
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

import asyncpg
import orjson
from pydantic import BaseModel

from daybook.common.settings import Settings
from daybook.errors import ConfigError, DatabaseDown, DaybookError
from daybook.servers.postgres.stalls import APPLICATION_NAME, StallWatchdog

REVISION = "0024"

# Ends a subquery that PostgreSQL must run as written. Statistics know nothing of a batch that is being written, so
# without it the planner may turn one index probe for each row into a scan of a large table.
PLANNER_FENCE = "offset 0"
Record = Any  # a named tuple of whatever columns the statement selects

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")
DRIVER_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
# SQLSTATE classes: connection, read-only standby, deadlock, resources, locks, shutdown, disk.
_TRANSIENT_STATES = ("08", "25", "40", "53", "55", "57", "58")
_POOL_WAIT, _ROLLBACK_WAIT = 60, 2  # seconds


class Tx:
    """A transaction. Parameters are named as `:name`; a dict or a model goes as JSON."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    async def execute(self, sql: str, /, **params: Any) -> int:
        """Returns how many rows it changed."""
        count = (await self._send(self.connection.execute, sql, params)).rpartition(" ")[2]
        return int(count) if count.isdigit() else 0

    async def all(self, sql: str, /, **params: Any) -> list[Record]:
        rows = await self._send(self.connection.fetch, sql, params)
        return list(map(_record_type(tuple(rows[0].keys()))._make, rows)) if rows else []

    async def first(self, sql: str, /, **params: Any) -> Record | None:
        return next(iter(await self.all(sql, **params)), None)

    async def one(self, sql: str, /, **params: Any) -> Record:
        [row] = await self.all(sql, **params)
        return row

    async def value(self, sql: str, /, **params: Any) -> Any:
        """The first column of the first row, or None."""
        return next(iter(await self.values(sql, **params)), None)

    async def values(self, sql: str, /, **params: Any) -> list[Any]:
        return [row[0] for row in await self._send(self.connection.fetch, sql, params)]

    async def lock(self, *names: str) -> None:
        """Hold named locks, taken in this order, until the transaction ends."""
        await self.execute(
            """select pg_advisory_xact_lock(hashtextextended('daybook ' || name, 0))
               from unnest(cast(:names as text[])) name""",
            names=names,
        )

    async def plan(self, **steps: bool) -> None:
        """Allow or forbid steps, such as `seqscan`, until the transaction ends. Statistics miss fresh batches."""
        # A forbidden step inflates the cost that starts JIT, and behind PgBouncer the session's setting may not hold.
        settings = {"jit": False} | {f"enable_{step}": allowed for step, allowed in steps.items()}
        await self.execute(
            "select " + ", ".join(f"set_config('{name}', '{on}', true)" for name, on in settings.items())
        )

    async def _send(self, method: Any, sql: str, params: dict[str, Any]) -> Any:
        statement, names = _numbered(sql)
        try:
            return await method(statement, *(_bind(params[name]) for name in names))
        except OSError as error:
            raise explain(error) from error


class Database:
    def __init__(self, url: str, connections: int = 10) -> None:
        if not url.startswith(("postgresql://", "postgres://")):
            raise ConfigError("DAYBOOK_DATABASE_URL must start with postgresql://")
        self._url, self._connections, self.watchdog = url, connections, StallWatchdog(self.connect)
        self._pool: Any = None

    @classmethod
    def of(cls, settings: Settings, connections: int = 10) -> "Database":
        if not settings.database_url:
            unknown = "No database is known. Start `daybook up`, or set DAYBOOK_DATABASE_URL"
            raise ConfigError(settings.other_project or unknown)
        return cls(settings.database_url, connections)

    @asynccontextmanager
    async def begin(self) -> AsyncIterator[Tx]:
        """Commit on leaving."""
        callers_error = None
        try:
            with self.watchdog.watch():
                async with self._borrowed() as connection:
                    await connection.execute("begin")
                    try:
                        yield Tx(connection)
                    except OSError as error:  # such as a missing file, which no wait for the database would mend
                        callers_error = error
                        raise
                    await connection.execute("commit")
        except DRIVER_ERRORS as error:
            if error is callers_error:
                raise
            raise explain(error) from error

    @asynccontextmanager
    async def _borrowed(self) -> AsyncIterator[Any]:
        """A connection of the pool. It goes back with no transaction open, or else it is dropped."""
        pool = self._pool = self._pool or await asyncpg.create_pool(
            min_size=0, max_size=self._connections, connect=self.connect, init=_use_json, reset=_keep_settings
        )
        async with asyncio.timeout(_POOL_WAIT):
            connection = await pool.acquire()
        try:
            yield connection
        except (Exception, asyncio.CancelledError):
            await _roll_back(connection)
            raise
        finally:
            await pool.release(connection)

    async def check_schema(self) -> None:
        async with self.begin() as tx:
            found = await tx.value("select version_num from daybook.alembic_version")
        if found != REVISION:
            fix = "Upgrade daybook" if found and found > REVISION else "Run `daybook migrate`"
            raise ConfigError(f"The database has schema {found}, and this daybook knows {REVISION}. {fix}")

    async def is_silent(self, seconds: float) -> bool:
        """Whether it leaves a new connection without any answer. A refusal is an answer."""
        try:
            async with asyncio.timeout(seconds):
                connection = await self.connect()
            await connection.close(timeout=seconds)
        except DRIVER_ERRORS as error:
            return isinstance(error, TimeoutError)
        return False

    async def connect(self, *_: object, **__: object) -> Any:
        """A connection outside the pool."""
        try:
            connection = await asyncpg.connect(
                self._url,
                timeout=10,
                command_timeout=600,
                # Unnamed statements pass through PgBouncer, and are planned for tables as large as they are now.
                statement_cache_size=0,
                server_settings={"application_name": APPLICATION_NAME},
            )
        except ValueError as error:  # its message can quote a piece of the password
            if isinstance(error, OSError):  # a certificate that fails is both
                raise
            raise ConfigError("DAYBOOK_DATABASE_URL is malformed. Percent-encode punctuation in its password") from None
        try:
            # Without statistics, a short query is compiled for half a second. PgBouncer refuses this at start-up.
            await connection.execute("set jit = off", timeout=10)
        except BaseException:
            connection.terminate()
            raise
        return connection

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.terminate()

    async def __aenter__(self) -> "Database":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


async def _use_json(connection: Any) -> None:
    for name in ("json", "jsonb"):
        await connection.set_type_codec(name, schema="pg_catalog", encoder=str, decoder=orjson.loads)


async def _keep_settings(connection: Any) -> None:
    """Stands in for the pool's reset, which would cost a round trip. No setting or lock outlives a transaction."""


async def _roll_back(connection: Any) -> None:
    with suppress(*DRIVER_ERRORS):  # the pool has taken back a connection that broke
        try:
            async with asyncio.timeout(_ROLLBACK_WAIT):
                await connection.execute("rollback")
        except BaseException:
            connection.terminate()
            raise


@lru_cache(1024)
def _numbered(sql: str) -> tuple[str, list[str]]:
    """The statement with $1, $2 and so on, and the names that they stand for."""
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", sql), names


@lru_cache(1024)
def _record_type(columns: tuple[str, ...]) -> Any:
    return namedtuple("Record", columns, rename=True)


def _bind(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump_json()
    return orjson.dumps(value, default=str).decode() if isinstance(value, dict) else value


def explain(error: BaseException) -> DaybookError:
    """PostgreSQL's own messages can quote rows, so this gives only the error's name and code."""
    code, name = getattr(error, "sqlstate", None) or "", type(error).__name__
    if code in ("42P01", "3F000"):
        return ConfigError("The database lacks daybook's tables. Run `daybook migrate`")
    if code.startswith(("28", "3D")) or code == "42501":
        return ConfigError(
            f"The database turned daybook away ({name}). Check DAYBOOK_DATABASE_URL and its user's rights"
        )
    if not code or code.startswith(_TRANSIENT_STATES):
        return DatabaseDown(f"The database is not available ({name}). Check that it runs, and DAYBOOK_DATABASE_URL")
    return DaybookError(f"The database refused a statement ({name}, {code}). This is a fault in daybook")
