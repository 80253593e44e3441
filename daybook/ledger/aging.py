"""Dropping and rolling up what was only needed while a batch was fresh, so that old installations stay quick."""

from datetime import timedelta

from daybook.ledger import spend
from daybook.ledger.status import FINISHED
from daybook.servers.postgres.db import Tx

FRESH = timedelta(days=30)
_SWEEP_EVERY = timedelta(days=7)
_PAGES_AT_ONCE = 1000  # about 60,000 answers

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
# `is true` keeps the planner from reading all of a labeller's answers by its index.
_DROP_ANSWERS = """
    delete from daybook.answers
    where ctid >= cast(cast(:start as text) as tid) and ctid < cast(cast(:end as text) as tid)
      and answered_at < now() - cast(:age as interval)
      and (labeller_id in (select id from daybook.labellers where batch_id is null)) is true
"""
_PAGES = "select pg_relation_size('daybook.answers') / cast(current_setting('block_size') as int)"


async def drop_old(tx: Tx, job: str, age: timedelta) -> None:
    for statement in (_DROP_QUEUE, _DROP_ALERTS, _DROP_REPORTS):
        await tx.execute(statement, job=job, age=age, fresh=FRESH, finished=FINISHED)
    await spend.roll_up(tx, job, FRESH)


async def restart_sweep(tx: Tx) -> None:
    await tx.execute("update daybook.sweeps set page = 0, due_at = now()")


async def sweep_answers(tx: Tx, age: timedelta) -> bool:
    """Drop the older cached answers from the table's next pages, if a sweep is due. Returns whether more is to do.

    An index by time would cost every batch. A sweep reads each page once instead, and goes on where it was stopped.
    """
    if (start := await tx.value("select page from daybook.sweeps where due_at <= now() for update")) is None:
        return False
    end = start + _PAGES_AT_ONCE
    await tx.execute(_DROP_ANSWERS, start=f"({start},0)", end=f"({end},0)", age=age)
    if end < await tx.value(_PAGES):
        await tx.execute("update daybook.sweeps set page = :end", end=end)
        return True
    await tx.execute(
        "update daybook.sweeps set page = 0, due_at = now() + cast(:every as interval)", every=_SWEEP_EVERY
    )
    return False
