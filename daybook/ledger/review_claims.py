"""Tickets that are kept for one reviewer for a while, so that no two people label the same."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from daybook.servers.postgres.db import Tx

_OF_OTHERS = "select ticket_id from daybook.review_claims where job = :job and reviewer <> :name and until > now()"


class Reviewer(NamedTuple):
    name: str
    """It must differ from every other reviewer's. Asking again under it gives up the earlier tickets."""
    needs: timedelta = timedelta(minutes=30)
    """How long the tickets are claimed."""


async def of_others(tx: Tx, job: str, reviewer: Reviewer) -> set[str]:
    return set(await tx.values(_OF_OTHERS, job=job, name=reviewer.name))


async def claim(tx: Tx, job: str, reviewer: Reviewer, ticket_ids: Collection[str]) -> bool:
    """All of them, or none if somebody else has one."""
    await tx.lock(f"review claims {job}")
    if not (await of_others(tx, job, reviewer)).isdisjoint(ticket_ids):
        return False
    own = {"job": job, "name": reviewer.name}
    await tx.execute(
        "delete from daybook.review_claims where job = :job and (reviewer = :name or until <= now())", **own
    )
    await tx.execute(
        """insert into daybook.review_claims (job, ticket_id, reviewer, until)
           select :job, unnest(cast(:ids as text[])), :name, now() + cast(:needs as interval)""",
        ids=list(ticket_ids),
        needs=reviewer.needs,
        **own,
    )
    return True
