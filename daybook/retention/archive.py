"""The audit log: listing it, and moving whole months out to files and back."""

import gzip
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from daybook.errors import ConfigError, Contract
from daybook.ledger import audit
from daybook.ledger.rows import AuditEntry, Row
from daybook.retention.storage import Storage, storage_at
from daybook.servers.postgres.db import Database, Tx

_NO_JOB = ""


class Entry(AuditEntry):
    id: int
    job: str
    batch_key: str | None


class Archive(Row):
    month: str
    entries: int
    storage: str
    name: str
    sha256: str


def month_bounds(month: str) -> tuple[datetime, datetime]:
    """In UTC, since the log belongs to no one job."""
    if not (parts := re.fullmatch(r"(2[0-9]{3})[-/.年](0?[1-9]|1[0-2])月?", month.strip())):
        raise ConfigError("Write a month as 2026-09")
    start = datetime(int(parts[1]), int(parts[2]), 1, tzinfo=UTC)
    return start, (start + timedelta(days=31)).replace(day=1)


async def archives(tx: Tx, month: str | None = None) -> list[Archive]:
    rows = await tx.all(
        "select * from daybook.audit_archives where month = coalesce(:month, month) order by month, archived_at",
        month=month and f"{month_bounds(month)[0]:%Y-%m}",
    )
    return [Archive.model_validate(row) for row in rows]


async def archive(db: Database, storage: Storage, month: str, actor: str) -> Archive | None:
    """Rows are deleted only once their file has been read back. None if the month has no entries."""
    start, end = month_bounds(month)
    month = f"{start:%Y-%m}"
    if end > datetime.now(UTC):
        raise ConfigError(f"{month} is not over in UTC. Archive it after that")
    async with db.begin() as tx:
        rows = await tx.all(
            """select id, cast(to_jsonb(a) as text) as line from daybook.audit a
               where at >= :start and at < :end order by id""",
            start=start,
            end=end,
        )
    if not rows:
        return None
    # The name comes from the content, so a second try after a crash writes the same file.
    data = gzip.compress("".join(f"{row.line}\n" for row in rows).encode(), mtime=0)
    digest = sha256(data).hexdigest()
    name = f"audit/{month}_{digest[:12]}.jsonl.gz"
    made = Archive(month=month, entries=len(rows), storage=storage.address, name=name, sha256=digest)
    await storage.put(name, data)
    await _verified(storage, made)
    async with db.begin() as tx:
        await tx.execute("delete from daybook.audit where id = any(:ids)", ids=[row.id for row in rows])
        await tx.execute(
            """insert into daybook.audit_archives (month, sha256, storage, name, entries)
               values (:month, :sha256, :storage, :name, :entries)
               on conflict (month, sha256) do update set storage = excluded.storage, archived_at = now()""",
            **made.model_dump(),
        )
        await audit.record(tx, actor, "audit_archive", _NO_JOB, **made.model_dump())
    return made


async def restore(db: Database, month: str, actor: str, moved_to: Storage | None = None) -> int:
    """Returns how many entries were missing from the log. The files stay."""
    async with db.begin() as tx:
        if not (found := await archives(tx, month)):
            raise ConfigError(f"{month} has no archive. `daybook audit list --archives` gives those there are")
    contents = [await _verified(moved_to or storage_at(made.storage), made) for made in found]
    async with db.begin() as tx:
        added = await tx.execute(
            """insert into daybook.audit
               select entry.* from unnest(cast(:lines as text[])) line,
                    jsonb_populate_record(cast(null as daybook.audit), cast(line as jsonb)) entry
               on conflict do nothing""",
            lines=[line.decode() for data in contents for line in gzip.decompress(data).splitlines()],
        )
        await audit.record(tx, actor, "audit_restore", _NO_JOB, month=found[0].month, entries=added)
    return added


async def _verified(storage: Storage, made: Archive) -> bytes:
    data = await storage.get(made.name)
    if sha256(data).hexdigest() != made.sha256:
        raise Contract(f"{made.name} in {storage.address} is not as it was written. The audit log is unchanged")
    return data
