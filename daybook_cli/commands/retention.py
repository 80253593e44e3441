"""prune, redact and forget."""

import click

from daybook.client import Client
from daybook_cli.commands.runs import HISTORY
from daybook_cli.output import print_json, say, table
from daybook_cli.progress import from_worker
from daybook_cli.running import asynchronous, json_option

_PRUNED = {
    "hidden": "runs hidden",
    "restored": "runs brought back",
    "deleted": "runs deleted",
    "erased": "texts erased",
}


@click.command()
@click.option("--dry-run", is_flag=True, help="Count what would go, and change nothing.")
@json_option
@asynchronous
async def prune(dry_run: bool, as_json: bool) -> int:
    """Have a worker save finished runs' histories and apply every job's retention settings now."""
    async with Client() as client:
        pruned = await from_worker(client, client.retention.prune(dry_run=dry_run))
    if as_json:
        print_json(pruned)
    else:
        if pruned["jobs"]:
            table(["job", *_PRUNED.values()], ([job, *map(n.get, _PRUNED)] for job, n in pruned["jobs"].items()))
        elif not pruned["problems"]:
            say("Nothing is past its time.")
        if pruned["histories"]:
            say("Histories: " + ", ".join(f"{n:,} {HISTORY.get(s, s)}" for s, n in pruned["histories"].items()))
        if dry_run:
            say("This was a dry run: nothing has changed.")
        for problem in pruned["problems"]:
            say(problem, err=True)
    return 1 if pruned["problems"] else 0


@click.command()
@click.argument("job")
@json_option
@asynchronous
async def redact(job: str, as_json: bool) -> int:
    """Redact JOB's stored text, extra fields, reasons and digests by the rules now in its file.

    Labels and corrections stay, and no model is asked. It cannot be undone.
    """
    async with Client() as client:
        done = await client.retention.redact(job)
    if as_json:
        print_json(done._asdict())
    else:
        say(f"Batches checked: {done.batches:,}. Tickets changed: {done.tickets:,}.")
        say("Out of reach: the model's provider, messages sent, exported files, backups and local models.")
        if done.running:
            say(f"Left out while running: {', '.join(done.running)}. Repeat this when they have ended.", err=True)
    return 1 if done.running else 0


@click.command()
@click.argument("job")
@click.argument("tickets", metavar="TICKET...", nargs=-1, required=True)
@json_option
@asynchronous
async def forget(job: str, tickets: tuple[str, ...], as_json: bool) -> None:
    """Erase the text of JOB's ticket with this id, and never store it again. Its label and the counts stay."""
    async with Client() as client:
        found = {ticket: await client.retention.forget(job, ticket) for ticket in tickets}
    if as_json:
        print_json({ticket: forgotten._asdict() for ticket, forgotten in found.items()})
        return
    for ticket, forgotten in found.items():
        if forgotten.batches:
            say(f"{ticket} is erased from {', '.join(forgotten.batches)}.")
        else:
            say(f"{ticket} is in no batch of {job}; check the id. If it comes later, its text will not be stored.")
        if forgotten.in_examples:
            say(f"Its text is also in {forgotten.examples_file}, which is out of reach. Remove its row there yourself.")
        elif forgotten.examples_file:
            say(f"Its text could not be compared with {forgotten.examples_file}. Look there, and remove any row of it.")
        if forgotten.other_jobs:
            others = ", ".join(forgotten.other_jobs)
            say(f"Other jobs hold a ticket with that id: {others}. Forget it in each if it is one.")
    if names := ", ".join(sorted({name for one in found.values() for name in one.outputs})):
        say(f"Still at these outputs, until a worker has reached them: {names}. To be sure, run: daybook deliver {job}")
    if names := ", ".join(sorted({name for one in found.values() for name in one.former_outputs})):
        say(f"Still at these outputs, to which {job} no longer writes: {names}. Erase it there yourself.")
    say("Out of reach: the helpdesk, the model's provider, messages sent, exported files, backups and local models.")
