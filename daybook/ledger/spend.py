"""The table `spend`. Each consumer has one row there, with what it has spent and claimed, and that row is its lease.

`monthly_spend` has the same amounts summed by month, so that checking a month's limit reads one row a currency.
"""

from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from pydantic import BaseModel

from daybook.jobs.budget import Amount
from daybook.servers.postgres.db import Record, Tx

LEASE = 15  # seconds without a checkpoint after which a consumer counts as dead
_HASH_BYTES = 16


class Owner(NamedTuple):
    """The columns that say whose row it is."""

    consumer: str
    job: str
    key: str
    day: date
    model: str | None
    currency: str | None
    """The limits count no other."""
    rank: int
    """The lowest gets spare slots first."""


class Progress(NamedTuple):
    """The columns that each checkpoint writes."""

    calls: int
    answered: int
    input_tokens: int
    output_tokens: int
    cost: Decimal
    unknown_tokens: int
    unknown_cost: Decimal
    reserved_tokens: int
    reserved_cost: Decimal
    in_flight: int
    wants_slots: bool
    claims: bytes | None
    """The hashes of its texts, joined."""
    claimed_seq: int | None


_TOKENS = "input_tokens + output_tokens + unknown_tokens + reserved_tokens"
_COST = "cost + unknown_cost + reserved_cost"
_MONTH = """
    select coalesce(sum(tokens), 0)::bigint as tokens,
           coalesce(sum(cost) filter (where currency = :currency), 0) as cost
    from daybook.monthly_spend where job = :job and month >= :month
"""
_OTHERS = f"""
    with own as (select {_TOKENS} as tokens, {_COST} as cost from daybook.spend where consumer = :consumer),
         month as ({_MONTH})
    select coalesce(json_agg(json_build_array(rank, consumer)) filter (where live and wants_slots), '[]') as rivals,
           coalesce(sum(in_flight) filter (where live), 0)::int as in_flight,
           bool_or(live and here and in_flight > 0) as in_flight_here,
           string_agg(claims, '') filter (where live) as claims,
           (select string_agg(claims, '') from daybook.spend
            where open and labeller_id = :labeller and job <> :job
              and lease_until > clock_timestamp()) as claims_of_other_jobs,
           coalesce(sum(tokens) filter (where here), 0)::bigint as batch_tokens,
           coalesce(sum(money) filter (where here), 0) as batch_cost,
           coalesce(sum(reserved_tokens) filter (where live and here), 0)::bigint as open_tokens,
           coalesce(sum(reserved_cost) filter (where live and here and currency = :currency), 0) as open_cost,
           (select month.tokens - coalesce((select tokens from own), 0) from month) as month_tokens,
           (select month.cost - coalesce((select cost from own), 0) from month) as month_cost,
           extract(epoch from clock_timestamp())::float8 as now,
           (select state from daybook.rate_limiters where job = :job) as limiter
    from (select *, lease_until > clock_timestamp() as live, batch_key = :key as here, {_TOKENS} as tokens,
                 case when currency = :currency then {_COST} end as money
          from daybook.spend where (open and job = :job or batch_key = :key) and consumer <> :consumer) s
"""
# The month gains the difference between the row as it was and as it is, so writing it twice does no harm.
_WRITE = f"""
    with before as (select {_TOKENS} as tokens, {_COST} as cost from daybook.spend where consumer = :consumer),
    written as (
        insert into daybook.spend (consumer, job, batch_key, day, model, currency, rank, labeller_id, open, lease_until,
                                   {", ".join(Progress._fields)})
        values (:consumer, :job, :key, :day, :model, :currency, :rank, :labeller, not :last,
                case when :last then now() else clock_timestamp() + interval '{LEASE} s' end,
                {", ".join(f":{name}" for name in Progress._fields)})
        on conflict (consumer) do update
        set {", ".join(f"{name} = excluded.{name}" for name in (*Progress._fields, "open", "lease_until"))}
        returning job, day, currency, {_TOKENS} as tokens, {_COST} as cost)
    insert into daybook.monthly_spend as m (job, month, currency, tokens, cost)
    select w.job, date_trunc('month', w.day), coalesce(w.currency, ''), w.tokens - coalesce(before.tokens, 0),
           w.cost - coalesce(before.cost, 0)
    from written w left join before on true
    on conflict (job, month, currency) do update set tokens = m.tokens + excluded.tokens, cost = m.cost + excluded.cost
"""
_TOTALS = [name for name in Progress._fields if name not in ("in_flight", "wants_slots", "claims", "claimed_seq")]
_ROLL_UP = f"""
    with parts as (
        delete from daybook.spend where consumer in (
            select unnest(array_agg(consumer)) from daybook.spend
            where job = :job and lease_until < now() - cast(:age as interval)
            group by batch_key, day, model, currency having count(*) > 1 or bool_or(open))
        returning *)
    insert into daybook.spend (consumer, job, batch_key, day, model, currency, lease_until, started_at,
                               {", ".join(_TOTALS)})
    select gen_random_uuid(), job, batch_key, day, model, currency, max(lease_until), min(started_at),
           {", ".join(f"sum({name})" for name in _TOTALS)}
    from parts group by job, batch_key, day, model, currency
"""


async def lock(tx: Tx, job: str, labeller_id: int | None) -> None:
    """Jobs with the same labeller share their answers, so they share a lock and their claims too."""
    await tx.lock(f"spend {job}", *([] if labeller_id is None else [f"claims {labeller_id}"]))


async def of_others(tx: Tx, owner: Owner, labeller_id: int | None) -> Record:
    """What the other consumers have spent, reserved and claimed, with the job's rate limiter and the time."""
    return await tx.one(_OTHERS, month=owner.day.replace(day=1), labeller=labeller_id, **owner._asdict())


def claimed_hashes(others: Record) -> set[bytes]:
    claims = (others.claims or b"") + (others.claims_of_other_jobs or b"")
    return {claims[start : start + _HASH_BYTES] for start in range(0, len(claims), _HASH_BYTES)}


async def of_month(tx: Tx, job: str, currency: str | None, day: date) -> Amount:
    """From the first of this day's month on, with what is reserved."""
    return Amount(*await tx.one(_MONTH, job=job, currency=currency, month=day.replace(day=1)))


async def write(tx: Tx, owner: Owner, labeller_id: int | None, progress: Progress, *, last: bool) -> None:
    """Renew the lease, or end it with the `last` checkpoint. A consumer that made no call leaves no row."""
    await tx.execute(_WRITE, labeller=labeller_id, last=last, **owner._asdict(), **progress._asdict())
    if last and not progress.calls:
        await tx.execute("delete from daybook.spend where consumer = :consumer", consumer=owner.consumer)


async def roll_up(tx: Tx, job: str, age: timedelta) -> None:
    """Add up a batch's older rows to one for each day and model. No total changes."""
    await tx.execute(_ROLL_UP, job=job, age=age)


async def save_rate_limiter(tx: Tx, job: str, state: BaseModel) -> None:
    await tx.execute(
        """insert into daybook.rate_limiters values (:job, :state)
           on conflict (job) do update set state = excluded.state""",
        job=job,
        state=state,
    )
