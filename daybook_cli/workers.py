"""Telling people when no worker runs, since nothing that they ask for happens until one does."""

from daybook.client.ledger import LedgerClient
from daybook_cli.output import say

START_ONE = "`daybook up` or `daybook worker` starts one"
NO_WORKER = f"No worker is running, so schedules and whatever has been asked for are waiting. {START_ONE}."


async def worker_is_missing(client: LedgerClient) -> bool:
    """Temporal is slow to load, and is asked only when the database has heard from no worker."""
    if await client.worker_has_reported():
        return False
    from daybook.client import Client

    async with Client(client.settings) as full:
        return not (await full.health.condition()).worker_runs


async def warn_if_no_worker(client: LedgerClient) -> None:
    if await worker_is_missing(client):
        say(NO_WORKER, err=True)
