"""Creating and upgrading the schema."""

from collections.abc import Callable
from typing import TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool, exc
from sqlalchemy.ext.asyncio import create_async_engine

from daybook.errors import ConfigError
from daybook.servers.postgres.db import DRIVER_ERRORS, Database, explain

T = TypeVar("T")


async def migrate(db: Database) -> None:
    await with_sqlalchemy(db, _upgrade)


async def with_sqlalchemy(db: Database, work: Callable[[Connection], T]) -> T:
    """One transaction, on the kind of connection that Alembic needs."""
    unnamed_statements = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": str}
    engine = create_async_engine(
        "postgresql+asyncpg://", poolclass=NullPool, connect_args={"async_creator_fn": db.connect} | unnamed_statements
    )
    try:
        with db.watchdog.watch():
            async with engine.begin() as connection:
                return await connection.run_sync(work)
    except exc.DBAPIError as error:
        raise explain(error.driver_exception) from error
    except DRIVER_ERRORS as error:
        raise explain(error) from error


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "daybook.servers.postgres:migrations")
    return config


def _upgrade(connection: Connection) -> None:
    connection.exec_driver_sql("select pg_advisory_xact_lock(hashtextextended('daybook migrate', 0))")
    # Even `if not exists` needs the right to create, which the owner of a prepared schema may lack.
    if not connection.exec_driver_sql("select to_regnamespace('daybook')::text").scalar():
        connection.exec_driver_sql("create schema daybook")
    try:
        command.upgrade(alembic_config(connection), "head")
    except CommandError:
        raise ConfigError("The database's schema is from a later daybook. Upgrade daybook") from None
