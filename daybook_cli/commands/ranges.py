"""backfill and verify."""

from collections import Counter

import click

from daybook.client import Client
from daybook.common.display import PROOFS, money
from daybook.diagnostics.verify import Proof
from daybook.keys import BatchKey
from daybook.scheduling.preview import Preview
from daybook_cli.output import count, print_json, say
from daybook_cli.progress import backfill_exit_status, follow_backfill, print_backfill
from daybook_cli.running import asynchronous, force_option, json_option, reread_option
from daybook_cli.tables import print_dry_run_outputs
from daybook_cli.windows import job_and_window, range_options, whole_range


@click.command()
@click.argument("job")
@range_options
@reread_option
@force_option
@click.option("--dry-run", is_flag=True, help="List the windows and forecast their cost.")
@click.option("--detach", is_flag=True, help="Print the backfill's id, and do not wait.")
@json_option
@asynchronous
async def backfill(
    job: str, dry_run: bool, detach: bool, as_json: bool, reread: bool, force: bool, **which: str | None
) -> int:
    """Run JOB's unfinished windows in a range, five at a time and oldest first, with one summary at the end."""
    job, which["window"] = job_and_window(job, which["window"])
    (first, last), options = whole_range(**which), {"reread": reread, "force": force}
    async with Client() as client:
        if dry_run:
            plan = await client.queue.preview_backfill(job, first, last, **options)
            print_json(plan) if as_json else _print_preview(job, plan)
            return 0
        handle = await client.backfill(job, first, last, **options)
        if detach:
            print_json({"id": handle.id}) if as_json else say(handle.id)
            return 0
        state = await follow_backfill(client, job, handle)
    print_json(state) if as_json else print_backfill(state)
    return backfill_exit_status(state)


def _print_preview(job: str, plan: Preview) -> None:
    for label in plan.windows:
        say(BatchKey.of(job, label))
    say(f"{count(len(plan.windows), 'batch', 'es')} would run.")
    for label in plan.paused:
        say(f"{BatchKey.of(job, label)} is paused, and is left out until someone approves it.")
    if plan.skipped:
        say(f"The job's calendar skips {count(len(plan.skipped), 'window')}, unless you add --force.")
    if plan.tokens is None:
        say(f"No batch has completed to forecast from. `daybook estimate {job} --day DAY` forecasts one window.")
    else:
        cost = f", {money(plan.cost, plan.currency)}" if plan.cost is not None else ""
        basis = count(plan.basis, "batch", "es")
        say(f"About {count(plan.tickets or 0, 'ticket')} and {plan.tokens:,} tokens{cost}, going by {basis}.")
        if plan.part_done or plan.reread:
            say("That leaves out the tickets that have a label. They are paid for again only if they were edited.")
        if plan.exceeded_limit:
            say(f"The budget does not allow all of it: batches would pause at budget.{plan.exceeded_limit}.")


@click.command()
@click.argument("job")
@range_options
@click.option("--no-source", is_flag=True, help="Check windows, ledger and results, without reading the source.")
@json_option
@asynchronous
async def verify(job: str, no_source: bool, as_json: bool, **which: str | None) -> int:
    """Check that JOB's windows meet exactly, and that source, ledger and results agree.

    Exits 1 on any gap, and while an output is owed labels.
    """
    job, which["window"] = job_and_window(job, which["window"])
    first, last = whole_range(**which)
    found = []
    async with Client() as client:
        async for proof in client.coverage.verify(client.jobs.file(job), first, last, source=not no_source):
            found.append(proof)
            if not as_json:
                _print_proof(proof)
        dry_run = await client.dry_run_outputs(job)
    gaps = [proof for proof in found if proof.gaps]
    if as_json:
        print_json(found)
    else:
        skipped = sum(proof.status == "skipped" for proof in found)
        whole = f"{len(found) - len(gaps) - skipped:,} whole, {skipped:,} skipped, {len(gaps):,} with gaps"
        say(f"{count(len(found), 'window')} and {count(sum(proof.stored for proof in found), 'ticket')}: {whole}.")
        proofs = Counter(proof.proved_against for proof in found)
        if told := [f"{proofs[name]:,} against {words}" for name, words in PROOFS.items() if proofs[name]]:
            say(f"Proved when they ran: {', '.join(told)}.")
        if unproved := [proof for proof in found if proof.proved_against == "nothing"]:
            is_compared = all(proof.at_source is not None for proof in unproved)
            now = " Their tickets have now been compared with the source's." if is_compared else ""
            say(f"Not proved against a total when they ran: {len(unproved):,}.{now}")
        if gaps:
            reread = " --reread" if any(proof.status == "completed" for proof in gaps) else ""
            labels = [BatchKey(proof.batch_key).label for proof in gaps]
            say(f"Next: daybook backfill {job} --from {labels[0]} --to {labels[-1]}{reread}")
        print_dry_run_outputs(dry_run)
        _print_outputs(job, found)
    return int(bool(gaps) or any(state.owed for proof in found for state in proof.outputs))


def _print_outputs(job: str, found: list[Proof]) -> None:
    states = [state for proof in found for state in proof.outputs]
    for name in sorted({state.output for state in states}):
        own = [state for state in states if state.output == name]
        counts = [f"{sum(getattr(s, kind) for s in own):,} {kind}" for kind in ("delivered", "skipped", "owed")]
        if unasked := sum(state.state == "not_asked" for state in own):
            counts.append(f"{count(unasked, 'batch', 'es')} not asked for")
        say(f"Output {name}: {', '.join(counts)}.")
    if any(state.owed for state in states):
        say(f"Next: daybook deliver {job}")


def _print_proof(proof: Proof) -> None:
    for gap in proof.gaps:
        ids = proof.not_stored if gap == proof.gaps[-1] else []  # the source is compared last
        say(f"gap      {proof.batch_key}: {gap}{_examples(ids)}")
    for state in proof.outputs:
        if state.owed:
            say(f"owed     {proof.batch_key}: {state.owed:,} to {state.output}. {state.error or 'A worker sends them'}")
    if proof.deleted:
        say(f"deleted  {proof.batch_key}: {len(proof.deleted):,} gone from the source{_examples(proof.deleted)}")


def _examples(ids: list[str]) -> str:
    return f" ({', '.join(ids[:5])}{', …' if len(ids) > 5 else ''})" if ids else ""
