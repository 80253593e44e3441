"""Dropping and rolling up what was only needed while a batch was fresh, so that old installations stay quick."""

from datetime import timedelta

from daybook.ledger.status import FINISHED
from daybook.servers.postgres.db import Tx

FRESH = timedelta(days=30)
_ANSWERS_AT_ONCE = 50_000

_IS_FINISHED = "(select status from daybook.ledger where batch_key = {}.batch_key) = any(:finished)"

# An entry without a finished batch stays: it is what says that a window was missed, or that a person was called.
_DROP_QUEUE = f"""
    with ended as (delete from daybook.backfills where job = :job and finished_at < now() - cast(:age as interval))
    delete from daybook.queue q
    where job = :job and finished_at < now() - cast(:age as interval) and {_IS_FINISHED.format("q")}
      and not exists (select from daybook.backfills
                      where id = q.backfill_id and coalesce(finished_at, now()) >= now() - cast(:age as interval))
"""
# Digests and amendments stay: they say what people were told, and that it must not be sent again.
_DROP_ALERTS = f"""
    delete from daybook.notices n
    where job = :job and type in ('alert', 'recovery', 'backfill') and due_at < now() - cast(:age as interval)
      and {_IS_FINISHED.format("n")} is not false
      and not exists (select from daybook.deliveries where notice_id = n.id and due_at is not null)
"""
_DROP_REPORTS = """
    delete from daybook.reports r
    where rendered_at < now() - cast(:fresh as interval)
      and (select job from daybook.ledger where id = r.batch_id) = :job
"""
_SUMS = (
    *("calls", "answered", "input_tokens", "output_tokens", "cost"),
    *("unknown_tokens", "unknown_cost", "reserved_tokens", "reserved_cost"),
)
_ROLL_UP_SPEND = f"""
    with parts as (
        delete from daybook.spend where consumer in (
            select unnest(array_agg(consumer)) from daybook.spend
            where job = :job and lease_until < now() - cast(:fresh as interval)
            group by batch_key, day, model, currency having count(*) > 1 or bool_or(open))
        returning *)
    insert into daybook.spend (consumer, job, batch_key, day, model, currency, lease_until, started_at,
                               {", ".join(_SUMS)})
    select gen_random_uuid(), job, batch_key, day, model, currency, max(lease_until), min(started_at),
           {", ".join(f"sum({name})" for name in _SUMS)}
    from parts group by job, batch_key, day, model, currency
"""
_DROP_ANSWERS = f"""
    delete from daybook.answers where ctid = any(array(
        select ctid from daybook.answers
        where answered_at < now() - cast(:age as interval)
          and labeller_id in (select id from daybook.labellers where batch_id is null)
        limit {_ANSWERS_AT_ONCE}))
"""


async def drop_old(tx: Tx, job: str, age: timedelta) -> None:
    for statement in (_DROP_QUEUE, _DROP_ALERTS, _DROP_REPORTS, _ROLL_UP_SPEND):
        await tx.execute(statement, job=job, age=age, fresh=FRESH, finished=FINISHED)


async def drop_answers(tx: Tx, age: timedelta) -> bool:
    """Some of the cached answers that are older. Labels have their own copy. Returns whether more may be left."""
    return await tx.execute(_DROP_ANSWERS, age=age) == _ANSWERS_AT_ONCE
