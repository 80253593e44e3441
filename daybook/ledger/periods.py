"""What the ledger and the outbox know of a job's weeks and months. A period's notices are its only state."""

from datetime import datetime, timedelta
from typing import Any

from daybook.servers.postgres.db import Tx

# Differs whenever a batch of the notice's period has changed. The digest's `seen` has it as last looked at.
_STAMP = """
    (select cast(coalesce(sum(extract(epoch from updated_at)), 0) as text) from daybook.ledger
     where job = n.job and not ad_hoc and window_end > cast(n.body ->> 'window_start' as timestamptz)
       and window_end <= cast(n.body ->> 'window_end' as timestamptz))
"""


async def began(tx: Tx, job: str) -> datetime | None:
    """Windows that end by this time are from before the job, and nobody misses them."""
    moment: datetime | None = await tx.value(
        """select least((select since from daybook.jobs where name = :job),
                        (select window_start from daybook.ledger where job = :job and not ad_hoc
                         order by window_end limit 1))""",
        job=job,
    )
    return moment


async def last_opened(tx: Tx, job: str, start: datetime, end: datetime) -> datetime | None:
    moment: datetime | None = await tx.value(
        """select max(opened_at) from daybook.ledger
           where job = :job and not ad_hoc and window_end > :start and window_end <= :end""",
        job=job,
        start=start,
        end=end,
    )
    return moment


async def is_busy(tx: Tx, job: str, start: datetime, end: datetime, patience: timedelta) -> bool:
    """Whether one of these windows is running or about to. What has been stuck for longer than `patience` is not."""
    busy: bool = await tx.value(
        """select exists (select from daybook.ledger where job = :job and window_end > :start and window_end <= :end
                          and not ad_hoc and status = 'running' and updated_at > now() - cast(:patience as interval))
               or exists (select from daybook.queue where job = :job and window_end > :start and window_end <= :end
                          and finished_at is null and due_at between now() - cast(:patience as interval) and now())""",
        job=job,
        start=start,
        end=end,
        patience=patience,
    )
    return busy


async def announced(tx: Tx, job: str) -> set[str]:
    labels = "select body ->> 'label' from daybook.notices where job = :job and type = 'period_digest'"
    return set(await tx.values(labels, job=job))


async def changed(tx: Tx, job: str) -> dict[str, str]:
    """The announced periods whose batches have changed since `set_seen`, each with the stamp to give that."""
    rows = await tx.all(
        f"""select label, stamp from (select body ->> 'label' as label, body ->> 'seen' as seen, {_STAMP} as stamp
                                     from daybook.notices n where job = :job and type = 'period_digest') marked
            where seen is distinct from stamp order by 1""",
        job=job,
    )
    return {row.label: row.stamp for row in rows}


async def set_seen(tx: Tx, notice: str, stamp: str) -> None:
    await tx.execute(
        "update daybook.notices set body = body || jsonb_build_object('seen', cast(:stamp as text)) where id = :id",
        id=notice,
        stamp=stamp,
    )


async def set_figures(tx: Tx, notice: str, figures: dict[str, Any]) -> None:
    """Unless the notice has reached somebody, who then knows the stored ones."""
    await tx.execute(
        """update daybook.notices set body = body || cast(:figures as jsonb)
           where id = :id and not exists (select from daybook.deliveries where notice_id = :id and reached)""",
        id=notice,
        figures=figures,
    )
