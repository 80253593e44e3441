"""Notices are stored in the transaction that causes them, and delivered afterwards."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from daybook.notices.bodies import Alert, AnyBody, PeriodBody, Recovery, WindowBody
from daybook.servers.postgres.db import Record, Tx
from daybook.time.hours import next_range

if TYPE_CHECKING:  # the client imports this module, and should not wait for the job model
    from daybook.jobs.model import Job

_MOST_NAMED = 100  # batches in one merged alert or recovery


def notice_id(*parts: object) -> str:
    """Fit for a header, and without the dot that Standard Webhooks forbids."""
    return quote(":".join(map(str, parts)), safe=":").replace(".", "_")


def channels_for(job: Job, body: AnyBody) -> list[str]:
    """The names of the channels that get a notice of this kind."""
    kinds = {"digest" if body.type in ("digest", "amendment", "backfill") else "alert"}
    if isinstance(body, PeriodBody):
        kinds = {"digest", body.period}
    # A route narrows what "digest" stands for. Other kinds go whole to a channel that names them.
    routed = kinds if isinstance(body, WindowBody) and body.selection else kinds - {"digest"}
    return [name for name, channel in job.channels.items() if (routed if channel.only else kinds) & set(channel.send)]


async def record(
    tx: Tx, job: Job, notice: str, body: AnyBody, due: datetime | None = None, *, only: Collection[str] | None = None
) -> None:
    """Store a notice, unless one with this id is there already. It goes to the job's channels, or `only` to these."""
    channels = channels_for(job, body)
    await tx.execute(
        """with notice as (
               insert into daybook.notices (id, job, batch_key, type, body, due_at)
               values (:id, :job, :key, :type, :body, coalesce(:due, now())) on conflict do nothing
                   returning id, due_at)
           insert into daybook.deliveries (notice_id, channel, state, due_at)
           select id, channel, 'pending', due_at from notice, unnest(cast(:channels as text[])) channel""",
        id=notice,
        job=job.name,
        key=body.batch_key,
        type=body.type,
        body=body,
        due=due,
        channels=[name for name in channels if only is None or name in only],
    )


async def read(tx: Tx, ids: list[str]) -> list[Record]:
    """Those with newly urgent tickets come first, and then the latest. `id` is the one that receivers know."""
    return await tx.all(
        """select coalesce(former_id, id) as id, id as stored_id, body from daybook.notices where id = any(:ids)
           order by body -> 'new_urgent_count' > '0' desc, batch_key desc, body ->> 'window_end' desc,
                    created_at desc""",
        ids=ids,
    )


async def set_body(tx: Tx, notice: str, body: AnyBody | dict[str, Any]) -> None:
    await tx.execute("update daybook.notices set body = :body where id = :id", id=notice, body=body)


def after_quiet_hours(job: Job, now: datetime) -> datetime | None:
    if not job.quiet_hours:
        return None
    start, end = next_range(job.quiet_hours, job.timezone, now)
    return end if start <= now else None


async def alert(tx: Tx, job: Job, body: Alert, occasion: object) -> None:
    """The first of its cause goes at once. Later ones of that cause go as one, when `alerts.merge` has passed."""
    await tx.lock(f"alerts {job.name}")
    notice = notice_id(body.batch_key or job.name, "alert", body.cause, occasion)
    if await tx.value("select true from daybook.notices where id = :id", id=notice):
        return
    last = await tx.first(
        """select id, body, due_at, due_at > now() as held from daybook.notices
           where job = :job and type = 'alert' and due_at > now() - cast(:merge as interval)
               and body ->> 'cause' = :cause
             and (due_at > now() or created_at > all (select created_at from daybook.notices
                                                      where job = :job and type = 'recovery'))
           order by due_at desc limit 1""",
        job=job.name,
        merge=job.alerts.merge,
        cause=body.cause,
    )
    if last and last.held and (held := Alert.model_validate(last.body)).batch_key and body.batch_key:
        keys = dict.fromkeys([*held.merged, body.batch_key, *body.merged])
        held.merged = [key for key in keys if key != held.batch_key][:_MOST_NAMED]
        await set_body(tx, last.id, held)
        return
    body.merged = body.merged[:_MOST_NAMED]
    due = None if not last else last.due_at if last.held else last.due_at + job.alerts.merge
    await record(tx, job, notice, body, due)


async def announce_recovery(tx: Tx, job: Job) -> None:
    """Say once that batches which had raised an alert have completed, when no other is still being made up."""
    await tx.lock(f"alerts {job.name}")
    rows = await tx.all(
        """update daybook.ledger set alerted = false
           where id in (select id from daybook.ledger where job = :job and alerted and status = 'completed'
                          and error is null for no key update skip locked)
             and not exists (select from daybook.queue where job = :job and finished_at is null and due_at <= now()
                                                         and mode in ('catch_up', 'manual'))
           returning batch_key, attempt""",
        job=job.name,
    )
    if not rows:
        return
    keys, (last, attempt) = sorted(row.batch_key for row in rows), max(map(tuple, rows))
    await tx.execute(
        """delete from daybook.notices where job = :job and type = 'alert' and due_at > now()
           and body ->> 'cause' not in ('low_volume', 'same_label', 'overrun', 'output')
           and batch_key = any(:keys)
           and body -> 'merged' <@ to_jsonb(cast(:keys as text[]))""",
        job=job.name,
        keys=keys,
    )
    body = Recovery(job=job.name, batch_key=last, recovered=keys[:_MOST_NAMED])
    await record(tx, job, notice_id(last, "recovery", attempt), body)
