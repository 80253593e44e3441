"""Saved event histories. A file is listed as an orphan before it is written and after its row is deleted.

So a crash at any point leaves no row without its data, and no file that nothing will remove.
"""

import gzip
import uuid
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import orjson

from daybook.errors import Auth, ConfigError, Contract, DatabaseDown, DaybookError
from daybook.keys import BatchKey
from daybook.retention.storage import Storage, storage_at
from daybook.servers.postgres.db import PLANNER_FENCE, Database, Record, Tx

_PAGE = 200
_ADD_ORPHAN = """insert into daybook.orphans (storage, name, remove_at)
                 values (:storage, :name, now() + interval '1 hour') on conflict do nothing"""
# The lock keeps the runs from being deleted, or found unwanted, until this history can be seen beside them.
_ADD = """
    insert into daybook.histories (batch_id, temporal_run_id, storage, name, size, data)
    select :batch, :run, :storage, :name, :size, :data
    where exists (select from daybook.runs where batch_id = :batch and :run = any(temporal_run_ids)
                  and history is null for share)
    on conflict do nothing returning true
"""


def pack(batch_key: str, definitions: dict[str, Any], history: dict[str, Any]) -> bytes:
    """A file makes sense by itself, so it holds the definitions too."""
    return gzip.compress(orjson.dumps({"batch_key": batch_key, "definitions": definitions, "history": history}), 6)


async def add(db: Database, storage: Storage | None, batch: Record, run_id: str, data: bytes) -> bool:
    """False if the history has no row after this, or had one before. `batch` has a batch_id and a batch_key."""
    row = {"batch": batch.batch_id, "run": run_id, "size": len(data)}
    if storage is None:
        async with db.begin() as tx:
            return bool(await tx.value(_ADD, storage=None, name=None, data=data, **row))
    key = BatchKey(batch.batch_key)
    # Each try has a name of its own, so that removing what one left cannot hit another's file.
    file = {"storage": storage.address, "name": f"runs/{key.job}/{key.label}_{run_id}_{uuid.uuid4().hex[:8]}.json.gz"}
    async with db.begin() as tx:
        await tx.execute(_ADD_ORPHAN, **file)
    try:
        await storage.put(file["name"], data)
    except (ConfigError, Auth):  # turned away, so nothing was written, and the address may be mistyped
        await _drop_orphan(db, **file)
        raise
    async with db.begin() as tx:
        in_time = await tx.value(
            """delete from daybook.orphans where storage = :storage and name = :name and remove_at > clock_timestamp()
               returning true""",
            **file,
        )
        if in_time and await tx.value(_ADD, data=None, **row, **file):
            return True
        await tx.execute(_ADD_ORPHAN, **file)
    return False


async def read(db: Database, batch_id: int, run_id: str) -> dict[str, Any] | None:
    """The saved history, in Temporal's JSON."""
    async with db.begin() as tx:
        row = await tx.first(
            "select * from daybook.histories where batch_id = :batch and temporal_run_id = :run",
            batch=batch_id,
            run=run_id,
        )
    if not row:
        return None
    data = await storage_at(row.storage).get(row.name) if row.storage else row.data
    try:
        history: dict[str, Any] = orjson.loads(gzip.decompress(data))["history"]
    except (OSError, EOFError, zlib.error, ValueError):
        raise Contract(f"The saved history {row.name or run_id} is damaged. Restore it from a backup") from None
    return history


async def drop_unwanted(tx: Tx, batch_ids: list[int]) -> None:
    """Delete these batches' histories that no run needs any more."""
    await tx.execute(
        f"""with dropped as (
               delete from daybook.histories where ctid = any(array(
                   select h.ctid from unnest(cast(:batches as bigint[])) b,
                        lateral (select ctid, temporal_run_id from daybook.histories
                                 where batch_id = b {PLANNER_FENCE}) h
                   where (select true from daybook.runs where batch_id = b and h.temporal_run_id = any(temporal_run_ids)
                          and history is distinct from 'not_kept' limit 1) is null))
               returning storage, name)
           insert into daybook.orphans (storage, name) select * from dropped where storage is not null""",
        batches=batch_ids,
    )


async def remove_orphans(db: Database, should_stop: Callable[[], bool]) -> list[str]:
    """Returns the problems. Storage that is away keeps its orphans for a later round, and holds up no other."""
    problems: dict[str, str] = {}
    storage_for = cache(storage_at)
    while not should_stop():
        async with db.begin() as tx:
            # A locked one is becoming a history's file at the last moment.
            orphans = await tx.all(
                """select storage, name from daybook.orphans where remove_at <= now() and storage <> all(:away)
                   limit :page for update skip locked""",
                away=list(problems),
                page=_PAGE,
            )
        if not orphans:
            break
        for storage, name in orphans:
            try:
                if storage not in problems:
                    await storage_for(storage).remove(name)
                    await _drop_orphan(db, storage, name)
            except DatabaseDown:
                raise
            except DaybookError as error:
                problems[storage] = f"{await _give_up_old(db, storage)}. {error}"
    return list(problems.values())


async def _give_up_old(db: Database, storage: str) -> str:
    """Storage that was retired would be reported for ever."""
    async with db.begin() as tx:
        old = await tx.execute(
            "delete from daybook.orphans where storage = :storage and remove_at < now() - interval '30 days'",
            storage=storage,
        )
    if old:
        return f"Unneeded files left behind after 30 days of trying to remove them: {old:,}"
    return "Unneeded files wait to be removed"


async def _drop_orphan(db: Database, storage: str, name: str) -> None:
    async with db.begin() as tx:
        await tx.execute("delete from daybook.orphans where (storage, name) = (:at, :name)", at=storage, name=name)
