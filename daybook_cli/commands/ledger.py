"""status, show and explain."""

from contextlib import suppress

import click

from daybook.client.ledger import LedgerClient
from daybook.common.display import PROOFS, money, money_by_currency, when
from daybook.errors import DaybookError
from daybook.keys import BatchKey
from daybook.ledger.rows import BatchState, Explanation, RequestState, RunState
from daybook.messages import Counts
from daybook.servers.addresses import run_url
from daybook_cli.output import count, print_json, say, table
from daybook_cli.running import asynchronous, json_option
from daybook_cli.tables import batch_table, delivery_table, output_table, print_dry_run_outputs
from daybook_cli.workers import NO_WORKER, warn_if_no_worker, worker_is_missing


@click.command()
@click.argument("job", required=False)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="How many batches.")
@json_option
@asynchronous
async def status(job: str | None, limit: int, as_json: bool) -> None:
    """List the latest batches of JOB or of all jobs, and older windows that failed, wait or were missed."""
    async with LedgerClient() as client:
        batches, pending = await client.status(job, limit), await client.pending_requests(job)
        if as_json:
            print_json(batches)
        elif batches:
            batch_table(batches)
        else:
            say(f"No batch has run yet. Try: daybook run {job or 'JOB'} --day yesterday")
        _print_pending(pending, err=as_json)
        await warn_if_no_worker(client)


def _print_pending(requests: list[RequestState], zone: str | None = None, *, err: bool = False) -> None:
    for request in requests:
        say(f"Pending for {request.workflow_id} since {when(request.asked_at, zone)}: {request}.", err=err)


@click.command()
@click.argument("key")
@json_option
@asynchronous
async def show(key: str, as_json: bool) -> None:
    """Give the counts, failures, cost and notices of the batch KEY."""
    async with LedgerClient() as client:
        key = await client.key(key)
        if not (batch := await client.state(key)) or batch.status in ("running", "waiting"):
            await warn_if_no_worker(client)
        aside, notices = await client.set_aside(key), await client.deliveries(key=key)
        explanation, digest = await client.explain(key), await client.digest(key)
        skipped, dry_run = await client.skipped(key), await client.dry_run_outputs(BatchKey(key).job)
    assert batch
    categories = [category for category in (digest or {}).get("categories") or () if category["count"]]
    last = explanation.runs[-1] if explanation.runs else None
    link = run_url(client.settings, (last and last.former_key) or key, last.temporal_run_ids[-1] if last else None)
    if as_json:
        more = {"categories": categories, "set_aside": aside, "skipped": skipped, "notices": notices, "run_url": link}
        more |= {"pending_requests": explanation.pending_requests, "dry_run_outputs": dry_run}
        print_json(batch.model_dump() | more)
        return
    total = "" if batch.source_total is None else f", of {batch.source_total:,} at the source"
    tokens = f"{count(batch.model_calls, 'call')}, {batch.input_tokens:,} tokens in, {batch.output_tokens:,} out"
    unknown = f"{batch.unknown_tokens:,} tokens {money(batch.unknown_cost, batch.currency)}, outcome unknown"
    facts = {
        "window": f"{when(batch.window_start, explanation.timezone)} to {when(batch.window_end, explanation.timezone)}",
        "fetched": f"{batch.fetched:,} in {count(batch.requests, 'page request')}{total}",
        "of these": ", ".join(f"{number:,} {name}" for name, number in list(Counts(**batch.model_dump()))[1:]),
        "model": tokens if batch.model_calls else None,
        "cost": money_by_currency(batch.costs),
        "charged": unknown if batch.unknown_tokens else None,
        "error": batch.error,
        "proved": _proof(batch),
        "volume": "far below the usual" if batch.low_volume else None,
        "accepted": batch.accepted,
        "Temporal": link,
    }
    say(f"{key} {batch.status}, run {batch.attempt}")
    for name, fact in facts.items():
        if fact:
            say(f"  {name:9}{fact}")
    _print_pending(explanation.pending_requests, explanation.timezone)
    if batch.error_kind == "contract":
        say(f'  Repair the source and `daybook resume {key}`, or complete it as it is with --accept "REASON".')
    if categories:
        say()
        table(("category", "tickets"), ((category["name"], category["count"]) for category in categories[:20]))
    if aside:
        say()
        table(
            ("state", "tickets", "reason", "such as"),
            ((a.state, a.tickets, a.reason, ", ".join(a.examples)) for a in aside),
        )
    if batch.outputs or dry_run:
        say()
    if batch.outputs:
        output_table(batch.outputs, explanation.timezone)
    print_dry_run_outputs(dry_run)
    for skips in skipped:
        say(f"Skipped at {skips.output}: {skips.tickets:,} {skips.reason}, such as {', '.join(skips.examples)}.")
    if notices:
        say()
        delivery_table(notices, explanation.timezone)


def _proof(batch: BatchState) -> str | None:
    if batch.proved_against in PROOFS:
        return f"against {PROOFS[batch.proved_against]}"
    if batch.proved_against and not batch.accepted:
        return "only that it was read to the end; the source gives no total to check against"
    return None


@click.command()
@click.argument("key")
@json_option
@asynchronous
async def explain(key: str, as_json: bool) -> None:
    """Say why the batch KEY ran, waits, was skipped or does not exist, and what has happened to it."""
    async with LedgerClient() as client:
        key = await client.key(key)
        explanation = await client.explain(key)
        if explanation.status not in ("completed", "skipped") and await worker_is_missing(client):
            say(NO_WORKER, err=True)
            explanation = await _with_unopened_run(client, key) or explanation
    if as_json:
        print_json(explanation)
        return
    zone = explanation.timezone
    say(f"{key} is {explanation.status}. {explanation.why}.")
    say(f"Its window is {when(explanation.window_start, zone)} to {when(explanation.window_end, zone)}.")
    _print_pending(explanation.pending_requests, explanation.timezone)
    for run in explanation.runs:
        _print_run(run, zone)
    if explanation.queue:
        say()
        rows = (
            (
                e.mode,
                e.reason,
                e.state,
                e.attempts,
                when(e.found_at, zone),
                when(e.due_at, zone),
                when(e.deadline, zone),
            )
            for e in explanation.queue
        )
        table(("queued as", "reason", "state", "attempts", "found", "due", "deadline"), rows)
    if explanation.audit:
        say()
        details = [", ".join(f"{name} {value}" for name, value in entry.detail.items()) for entry in explanation.audit]
        table(
            ("at", "who", "what", "detail"),
            ((when(e.at, zone), e.actor, e.action, d) for e, d in zip(explanation.audit, details, strict=True)),
        )


async def _with_unopened_run(client: LedgerClient, key: BatchKey) -> Explanation | None:
    """Only Temporal knows of a plain `daybook run` that no worker has opened."""
    from daybook.client import Client

    with suppress(DaybookError):
        async with Client(client.settings) as full:
            return await full.actions.explain(key)
    return None


def _print_run(run: RunState, zone: str) -> None:
    until = f" until {when(run.wait_until, zone)}" if run.wait_until else ""
    say(f"\nRun {run.attempt}, {run.mode}, {when(run.started_at, zone)}: {run.status}{until}")
    findings = run.conditions["findings"] if run.conditions else []
    for finding in findings:
        say(f"  {'met  ' if finding['holds'] else 'unmet'}  {finding['condition']}: {finding['observed']}")
    if run.conditions and run.conditions["forced"]:
        say("  It was forced.")
    if run.error and run.status not in ("waiting", "skipped"):
        say(f"  {run.error}")
