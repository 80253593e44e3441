"""Each notice on each of its channels: what is due, who is sending it, and what became of it."""

from collections.abc import Sequence
from datetime import datetime

from daybook.errors import ConfigError
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx

RECENT_DAYS = 7

_DUE = """
    select d.channel, array_agg(d.notice_id order by n.created_at) as notices
    from daybook.deliveries d join daybook.notices n on n.id = d.notice_id
    where d.due_at <= now() and n.job = :job
      and (cast(:key as text) is null or n.batch_key = :key or n.type = 'amendment')
    group by d.channel, case when n.type in ('amendment', 'period_amendment') then n.type else n.id end
    order by min(n.created_at), min(n.type) limit 200
"""
_CLAIM = """
    update daybook.deliveries d
    set state = 'sending', attempts = d.attempts + 1, due_at = now() + :seconds * interval '1 s',
        reached = d.reached or was.state = 'sending'
    from (select notice_id, state from daybook.deliveries
          where notice_id = any(:notices) and channel = :channel and due_at <= now()
          order by notice_id for no key update) was
    where d.notice_id = was.notice_id and d.channel = :channel
    returning d.notice_id, d.attempts, was.state = 'sending' as interrupted
"""
_SETTLE = """
    update daybook.deliveries d
    set state = :state, error = :error, due_at = now() + cast(:wait as float8) * interval '1 s',
        sent_at = case when :state = 'sent' then now() end, reached = reached or :reached
    from unnest(cast(:notices as text[]), cast(:attempts as bigint[])) claim (notice_id, attempts)
    where d.notice_id = claim.notice_id and channel = :channel and (d.attempts = claim.attempts or :state = 'sent')
"""


async def due(tx: Tx, job: str, batch_key: str | None) -> list[Record]:
    """Rows of a `channel` and its `notices`, the oldest first. Only amendments share a row."""
    return await tx.all(_DUE, job=job, key=batch_key)


async def next_due(tx: Tx, job: str) -> datetime | None:
    moment: datetime | None = await tx.value(
        """select min(d.due_at) from daybook.deliveries d join daybook.notices n on n.id = d.notice_id
           where d.due_at is not null and n.job = :job""",
        job=job,
    )
    return moment


async def claim(tx: Tx, notices: list[str], channel: str, seconds: int) -> list[Record]:
    """Those that are still due. One is `interrupted` if an earlier claim ran out unsettled."""
    return await tx.all(_CLAIM, notices=notices, channel=channel, seconds=seconds)


async def settle(
    tx: Tx, claims: Sequence[Record], channel: str, state: str, *, error: str | None, wait: float | None, reached: bool
) -> None:
    """Without a `wait`, there is no further attempt. A claim that another worker has taken over counts only if sent."""
    notices, attempts = [one.notice_id for one in claims], [one.attempts for one in claims]
    await tx.execute(
        _SETTLE,
        notices=notices,
        attempts=attempts,
        channel=channel,
        state=state,
        error=error,
        wait=wait,
        reached=reached,
    )


async def postpone(tx: Tx, notices: list[str], channel: str, wait: float) -> None:
    await tx.execute(
        """update daybook.deliveries set due_at = now() + :wait * interval '1 s'
           where channel = :channel and notice_id = any(:notices) and state = 'pending'""",
        channel=channel,
        notices=notices,
        wait=wait,
    )


async def silence(tx: Tx, notice: str, channel: str) -> bool:
    """Call off a delivery, unless it has arrived before. Returns whether it did."""
    return bool(
        await tx.value(
            """delete from daybook.deliveries where notice_id = :id and channel = :channel and not reached
               returning true""",
            id=notice,
            channel=channel,
        )
    )


async def jobs_with_due_notices(tx: Tx) -> list[str]:
    """Those with a delivery still to be tried, now or later."""
    return await tx.values(
        """select distinct n.job from daybook.deliveries d join daybook.notices n on n.id = d.notice_id
           where d.due_at is not null"""
    )


async def jobs_with_due_amendments(tx: Tx) -> list[str]:
    """Those with one that is due, and that nobody has tried to deliver."""
    return await tx.values(
        """select distinct n.job from daybook.deliveries d join daybook.notices n on n.id = d.notice_id
           where d.due_at <= now() and d.attempts = 0 and n.type = 'amendment'"""
    )


async def resend(tx: Tx, notice: str, channel: str | None = None) -> str:
    """Queue a notice again wherever it is not known to have arrived, or for the channel named. Returns its job."""
    job: str | None = await tx.value(
        """with again as (
               update daybook.deliveries set state = 'pending', attempts = 0, due_at = now()
               where notice_id = :notice and state <> 'sending'
                 and coalesce(channel = cast(:channel as text), state <> 'sent') returning notice_id)
           select job from daybook.notices where id in (select notice_id from again)""",
        notice=notice,
        channel=channel,
    )
    if job is None:
        raise ConfigError(f"{notice} has no delivery to repeat. See `daybook notices`; --channel repeats a sent one")
    return job


async def send_everywhere(tx: Tx, notice: str, channels: list[str]) -> None:
    """Queue a notice for each of these channels now, whether or not it was meant for it or has arrived."""
    await tx.execute(
        """insert into daybook.deliveries as d (notice_id, channel, state, due_at)
           select :notice, channel, 'pending', now() from unnest(cast(:channels as text[])) channel
           on conflict (notice_id, channel) do update set state = 'pending', attempts = 0, due_at = now()
           where d.state <> 'sending'""",
        notice=notice,
        channels=channels,
    )


async def undelivered(tx: Tx, batch_key: str) -> list[str]:
    """For each channel on which the batch's digest or an amendment is due and has not arrived: its name, and why."""
    rows = await tx.all(
        """select distinct on (d.channel) d.channel, d.due_at is not null as will_retry,
                  coalesce(d.error, 'it waits behind an earlier notice') as error
           from daybook.notices n join daybook.deliveries d on d.notice_id = n.id
           where n.batch_key = :key and n.type in ('digest', 'amendment') and d.state <> 'sent'
             and (d.error is not null or n.type = 'digest' and d.state = 'pending' and n.due_at <= now())
           order by d.channel, n.created_at desc""",
        key=batch_key,
    )
    return [f"{row.channel}: {row.error}" + (". It will be tried again" if row.will_retry else "") for row in rows]


async def count_undelivered(tx: Tx) -> dict[str, int]:
    """By job, the recent deliveries that met an error and are not known to have arrived."""
    rows = await tx.all(
        f"""select n.job, count(*) from daybook.deliveries d
           cross join lateral (select job, created_at from daybook.notices where id = d.notice_id {PLANNER_FENCE}) n
           where d.state <> 'sent' and d.error is not null and n.created_at > now() - :days * interval '1 day'
           group by 1""",
        days=RECENT_DAYS,
    )
    return {row.job: row[1] for row in rows}
