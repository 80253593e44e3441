"""Moving everything that is stored under a job's name to another name.

Columns are found in the schema by what they are called, so a new table needs nothing here. What Temporal knows keeps
the old name: the ids of backfills and requests, and saved histories.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import orjson

from daybook.errors import ConfigError
from daybook.ledger import answers, audit, names, outputs, registry
from daybook.ledger.outbox import notice_id
from daybook.servers.postgres.db import Tx

if TYPE_CHECKING:
    from sqlalchemy import Table

_KEY_FIELDS = ("batch_key", "merged", "recovered", "unfinished")  # in JSON, these hold one batch key or several
_AS_WRITTEN = ("audit", "definitions")  # their JSON is people's own

_OPEN_WORK = """
    select batch_key as id, status from daybook.ledger
    where job = any(:jobs) and status in ('running', 'waiting', 'paused')
    union all select batch_key, 'starting' from daybook.queue where job = any(:jobs) and state = 'running'
    union all select backfill_id, 'running' from daybook.queue
    where job = any(:jobs) and backfill_id is not null and finished_at is null
    union all select workflow_id, 'asked for' from daybook.requests where job = any(:jobs) and state = 'pending'
    order by 1 limit 1
"""
_BRIEF_WORK = """
    select 'Its local model is being trained' from daybook.trainings where job = any(:jobs) and busy_until > now()
    union all select 'One of its notices is being sent' from daybook.deliveries d
    join daybook.notices n on n.id = d.notice_id where n.job = any(:jobs) and d.state = 'sending' and d.due_at > now()
"""


async def rename(tx: Tx, old: str, new: str, actor: str) -> int:
    """Returns how many batches moved. Queued catch-ups and undelivered notices move too, and go on afterwards."""
    await check(tx, old, new)
    await _clear(tx, new)
    await tx.execute("delete from daybook.job_files where job = :old", old=old)
    await _keep_outside_ids(tx, old, new)
    await _move_json(tx, old, new)
    await _move_definitions(tx, old, new)
    await _move_labeller(tx, old, new)
    await tx.execute(
        f"""update daybook.backfills set others = array(select {_new_key("other")} from unnest(others) other)
            where job = :old""",
        old=old,
        new=new,
    )
    await tx.execute(
        f"""update daybook.embeddings set holder = case holder when :old then :new else {_new_key("holder")} end
            where holder = :old or starts_with(holder, :old || ':')""",
        old=old,
        new=new,
    )
    for table in _tables_with("job"):
        await _move_rows(tx, table, old, new)
    await tx.execute("update daybook.jobs set name = :new, dropped_firings = 0 where name = :old", old=old, new=new)
    await names.record_rename(tx, old, new)
    await audit.record(tx, actor, "rename_job", new, was=old)
    return int(await tx.value("select count(*) from daybook.ledger where job = :new", new=new))


async def check(tx: Tx, old: str, new: str) -> None:
    """Raise unless the job can be renamed now. No work begins under either name until the transaction ends."""
    for lock in ("people", "job"):
        for name in sorted((old, new)):
            await tx.lock(f"{lock} {name}")
    await tx.lock("queue")
    await registry.known(tx, old)
    if await tx.value("select true from daybook.ledger where job = :new limit 1", new=new):
        raise ConfigError(f"There is already a job {new} with batches of its own. Choose another name")
    if work := await tx.first(_OPEN_WORK, jobs=[old, new]):
        raise ConfigError(
            f"{old} cannot be renamed while {work.id} is {work.status}. Let it finish, or run "
            f"`daybook cancel {work.id}`, which keeps what is done. Then rename again"
        )
    if brief := await tx.value(_BRIEF_WORK, jobs=[old, new]):
        raise ConfigError(f"{old} cannot be renamed now. {brief}. Try again in a minute")


async def unfinished_backfills(tx: Tx, job: str) -> list[str]:
    """Only Temporal can tell one that is writing its summary from one that was terminated."""
    return await tx.values("select id from daybook.backfills where job = :job and finished_at is null", job=job)


async def _clear(tx: Tx, new: str) -> None:
    """A worker may have recorded the new name already, and looked for its windows."""
    for table in ("queue", "notices"):
        await tx.execute(f"delete from daybook.{table} where job = :new", new=new)
    await outputs.drop(tx, await tx.values("select id from daybook.output_list where job = :new", new=new))
    await tx.execute("delete from daybook.jobs where name = :new", new=new)


async def _keep_outside_ids(tx: Tx, old: str, new: str) -> None:
    """Temporal knows a run by the key that it had, and a receiver knows a notice by the id that it had."""
    await tx.execute(
        """update daybook.runs r set former_key = l.batch_key from daybook.ledger l
           where l.id = r.batch_id and r.job = :old and former_key is null""",
        old=old,
    )
    await tx.execute(
        """with ids as (select id as was, :new || substr(id, length(:old) + 1) as becomes from daybook.notices
                        where job = :job and type <> 'backfill' and starts_with(id, :old)),
                moved as (update daybook.deliveries set notice_id = becomes from ids where notice_id = was)
           update daybook.notices set id = becomes, former_id = coalesce(former_id, was) from ids where id = was""",
        job=old,
        old=notice_id(old, ""),
        new=notice_id(new, ""),
    )


async def _move_json(tx: Tx, old: str, new: str) -> None:
    for table in _tables_with("job"):
        if table.name in _AS_WRITTEN:
            continue
        for column in (column.name for column in table.columns if str(column.type) == "JSONB"):
            rows = await tx.all(
                f"""select cast(ctid as text) as place, "{column}" as value from {table}
                    where job = :old and strpos(cast("{column}" as text), :old) > 0 for update""",
                old=old,
            )
            await tx.execute(
                f"""update {table} t set "{column}" = cast(moved.value as jsonb)
                    from unnest(cast(:places as text[]), cast(:values as text[])) moved (place, value)
                    where t.ctid = cast(moved.place as tid)""",
                places=[row.place for row in rows],
                values=[orjson.dumps(_renamed(row.value, old, new)).decode() for row in rows],
            )


def _renamed(value: Any, old: str, new: str, field: str = "") -> Any:
    """Only fields that daybook fills with a name change. A ticket's reason may well hold the same word."""
    if isinstance(value, dict):
        return {name: _renamed(item, old, new, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, old, new, field) for item in value]
    if not isinstance(value, str):
        return value
    if field == "job" or field in _KEY_FIELDS:
        return _with_name(value, old, new)
    if field == "next_command":  # daybook, the command, and then a job or a batch key
        words = value.split(" ")
        return " ".join([*words[:2], *(_with_name(word, old, new) for word in words[2:3]), *words[3:]])
    if field == "report_url":
        return value.replace(f"/batches/{quote(old)}:", f"/batches/{quote(new)}:")
    return value


def _with_name(name_or_key: str, old: str, new: str) -> str:
    name, colon, label = name_or_key.partition(":")
    return new + colon + label if name == old else name_or_key


async def _move_definitions(tx: Tx, old: str, new: str) -> None:
    """A version is a hash that covers the name. The old ones are given up, for a later job of that name."""
    was = await tx.values("select version from daybook.definitions where job = :old", old=old)
    versions = {version: sha256(f"{version} {new}".encode()).hexdigest()[:12] for version in was}
    await tx.execute(
        """insert into daybook.definitions (version, job, body, prompt, created_at)
           select cast(:versions as jsonb) ->> version, :new, body || jsonb_build_object('name', cast(:new as text)),
                  prompt, created_at
           from daybook.definitions where job = :old on conflict do nothing""",
        versions=versions,
        old=old,
        new=new,
    )
    for table in _tables_with("definition"):
        await tx.execute(
            f"update {table} set definition = cast(:versions as jsonb) ->> definition where definition = any(:was)",
            versions=versions,
            was=was,
        )
    await tx.execute("delete from daybook.definitions where job = :old", old=old)


async def _move_labeller(tx: Tx, old: str, new: str) -> None:
    """The id of a job's people is a hash of its name too."""
    ids = {"was": answers.people(old).id, "id": answers.people(new).id}
    if await tx.value("update daybook.labellers set id = :id, name = :new where id = :was returning 1", new=new, **ids):
        for table in _tables_with("labeller_id"):
            await tx.execute(f"update {table} set labeller_id = :id where labeller_id = :was", **ids)


async def _move_rows(tx: Tx, table: "Table", old: str, new: str) -> None:
    if table.columns["job"].primary_key:  # where both names have a row, the old one's stands
        key = [column.name for column in table.primary_key if column.name != "job"]
        same = "".join(f' and o."{name}" = n."{name}"' for name in key)
        await tx.execute(
            f"delete from {table} n using {table} o where n.job = :new and o.job = :old{same}", old=old, new=new
        )
    batch_key = f", batch_key = {_new_key('batch_key')}" if "batch_key" in table.columns else ""
    await tx.execute(f"update {table} set job = :new{batch_key} where job = :old", old=old, new=new)


def _new_key(column: str) -> str:
    """SQL for a batch key of the job :old under the name :new."""
    renamed = f":new || substr({column}, length(:old) + 1)"
    return f"case when starts_with({column}, :old || ':') then {renamed} else {column} end"


def _tables_with(column: str) -> Iterator["Table"]:
    from daybook.servers.postgres.schema import metadata  # SQLAlchemy would slow the start of every client

    return (table for table in metadata.sorted_tables if column in table.columns)
