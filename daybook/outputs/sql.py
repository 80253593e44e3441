"""Labels in a table of the user's PostgreSQL, MySQL or SQLite."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, Literal, NamedTuple

import orjson
from pydantic import Field
from sqlalchemy import Connection, Executable, bindparam, inspect, text
from sqlalchemy.ext.asyncio import AsyncConnection

from daybook.errors import ConfigError
from daybook.fields import Duration, EnvName
from daybook.outputs.base import Exceptions, Page, Session, WholeLabels
from daybook.outputs.halving import in_halves
from daybook.outputs.upserts import KEY, KINDS, OF_THE_PAGE, Statements
from daybook.readers.databases import open_connection
from daybook.readers.databases.drivers import sqlite_file
from daybook.readers.databases.failures import typed
from daybook.secrets import secret


class _Table(NamedTuple):
    connection: AsyncConnection
    statements: Statements
    columns: list[str]


class SqlOutput(WholeLabels):
    """Keeps one row for each labelled ticket, by upsert."""

    destination_keys = ("url_env", "table")

    type: Literal["sql"] = "sql"
    url_env: EnvName
    """The variable that holds the URL: postgresql://…, mysql://… or sqlite:///…."""
    table: str = Field("daybook_labels", pattern=r"^(\w{1,63}\.)?\w{1,63}$")
    """The table, as `name` or `schema.name`. daybook creates it if it is missing."""
    page_size: int = Field(5000, ge=1, le=20_000)
    """Rows to write in one transaction."""
    timeout: Duration = timedelta(minutes=1)
    """How long one page may take."""

    async def deliver(self, page: Page, session: Session) -> Exceptions:
        table = await session.once(self._open)
        if page.removed:
            delete = text(table.statements.delete()).bindparams(bindparam("ids", expanding=True))
            await self._commit(table, delete, ids=list(page.removed), batch_key=page.batch_key, version=page.version)
        labels = {label["ticket_id"]: label for label in page.labels}
        upsert = text(table.statements.upsert(table.columns))
        of_the_page = {name: getattr(page, name) for name in OF_THE_PAGE}

        async def write(tickets: Sequence[str]) -> None:
            rows = orjson.dumps([labels[ticket] for ticket in tickets]).decode()
            await self._commit(table, upsert, rows=rows, **of_the_page)

        return await in_halves(list(labels), write, page.version) if labels else {}

    async def rename(self, old: str, new: str, session: Session) -> None:
        table = await session.once(self._open)
        await self._commit(table, text(table.statements.rename()), old=old, new=new, rest=len(old) + 1)

    async def check(self, session: Session) -> str:
        url = secret(self.url_env)
        if (file := sqlite_file(url)) and not file.exists() and file.parent.is_dir():
            return f"the file and the table {self.table} will be created"
        async with open_connection(url, self.timeout.total_seconds()) as connection:
            with typed(writing=True):
                if not (columns := await connection.run_sync(self._columns)):
                    return f"the login works, and the table {self.table} will be created"
                if connection.dialect.name != "sqlite":  # a plan needs the same rights as the write
                    explain = text(f"explain {Statements(connection.dialect, self.table).upsert(columns)}")
                    await connection.execute(explain, {"rows": "[]", "job": "", "batch_key": "", "version": 0})
        return f"the table {self.table} has the key and {len(columns)} of the {len(KINDS)} columns"

    @asynccontextmanager
    async def _open(self, session: Session) -> AsyncIterator[_Table]:
        async with open_connection(secret(self.url_env), self.timeout.total_seconds(), writable=True) as connection:
            table = _Table(connection, Statements(connection.dialect, self.table), list(KINDS))
            with typed(writing=True):
                async with asyncio.timeout(self.timeout.total_seconds()), connection.begin():
                    columns = await connection.run_sync(self._columns)
            if not columns:
                await session.start_over()
                await self._commit(table, text(table.statements.create()))
            yield table._replace(columns=columns or table.columns)

    async def _commit(self, table: _Table, statement: Executable, /, **params: Any) -> None:
        with typed(writing=True):
            async with asyncio.timeout(self.timeout.total_seconds()), table.connection.begin():
                await table.connection.execute(statement, params)

    def _columns(self, connection: Connection) -> list[str]:
        """Those of daybook's that the table has; none if there is no table."""
        schema, _, name = self.table.rpartition(".")
        inspector, where = inspect(connection), (name, schema or None)
        if not inspector.has_table(*where):
            return []
        found = {column["name"].lower() for column in inspector.get_columns(*where)}
        fix = "Add that, or name a table that daybook may create"
        if missing := [name for name in (*OF_THE_PAGE, "ticket_id", "category", *self.include) if name not in found]:
            raise ConfigError(f"The table {self.table} lacks a column: {', '.join(missing)}. {fix}")
        keys = [set[str | None](inspector.get_pk_constraint(*where)["constrained_columns"])]
        keys += [set(unique["column_names"]) for unique in inspector.get_unique_constraints(*where)]
        keys += [set(index["column_names"]) for index in inspector.get_indexes(*where) if index["unique"]]
        if set(KEY) not in keys:
            raise ConfigError(f"The table {self.table} lacks a unique key on (ticket_id, batch_key). {fix}")
        return [name for name in KINDS if name in found]
