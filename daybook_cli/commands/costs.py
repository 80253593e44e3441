"""estimate and costs."""

from decimal import Decimal

import click

from daybook.client import Client
from daybook.common.display import money, money_by_currency
from daybook.diagnostics.costs import Costs
from daybook.diagnostics.estimate import Limit
from daybook.jobs.budget import Amount
from daybook.keys import BatchKey, day_label
from daybook.time.relative import is_relative, label_in
from daybook_cli.output import count, print_json, say, stderr, table
from daybook_cli.running import asynchronous, json_option


@click.command()
@click.argument("job")
@click.option("--day", "--window", "label", metavar="LABEL", default="last", help="By default the last closed window.")
@json_option
@asynchronous
async def estimate(job: str, label: str, as_json: bool) -> None:
    """Read a window of JOB and forecast what labelling it would cost. No model is called, and nothing is stored."""
    async with Client() as client:
        file = client.jobs.file(job)
        label = label_in(await client.jobs.timeline_if_applied(file), label) if is_relative(label) else day_label(label)
        key = BatchKey.of(job, label)
        with stderr.status(f"Reading {key}"):
            found = await client.costs.estimate(file, label)
    if as_json:
        return print_json(found)
    free = {"set aside": found.set_aside, "repeats": found.repeats, "answered before": found.cached}
    free["for the local model"] = found.local
    parts = [f"{number:,} {what}" for what, number in free.items() if number]
    say(f"{key} has {count(found.tickets, 'ticket')}: {', '.join([*parts, f'{found.llm:,} for the LLM'])}.")
    say(f"Likely: {_amount(found.likely, found.currency)}, in {count(found.calls, 'call')}.")
    say(f"At most, without retries: {_amount(found.upper, found.currency)}.")
    if found.llm and not client.settings.database_url:
        say("No database is running, so stored answers, the local model and the month's spending are not counted.")
    say()
    rows = [
        [f"budget.{limit.name}", *map(_rounded, (limit.limit, limit.likely, limit.upper)), _verdict(limit)]
        for limit in found.limits
    ]
    table(["", "limit", "likely", "at most", ""], rows)


@click.command()
@click.argument("job", required=False)
@click.option(
    "--month", "--window", "label", metavar="PERIOD", help="2026-12, or a week: 2026-W52. By default this month."
)
@json_option
@asynchronous
async def costs(job: str | None, label: str | None, as_json: bool) -> None:
    """Report a month's or a week's spending by job, day and model, and what the cache and the local model saved."""
    async with Client() as client:
        reports = await (client.costs.of_period(job, label) if label else client.costs.of_month(job))
    if as_json:
        return print_json(reports)
    if not reports:
        say("No worker has loaded a job that labels tickets.")
    for place, report in enumerate(reports):
        if place:
            say()
        _print_costs(report)
    if label and reports and not any(report.days for report in reports):
        say("Spending counts on the day of the call, whichever window it was for. `daybook status` has each batch's.")


def _print_costs(report: Costs) -> None:
    spent, limit = report.spent, report.limit
    line = f"{report.job}, {report.month}: "
    if "W" in report.month:  # a week has no limit of its own
        line += _amount(spent, report.currency)
    else:
        line += f"{spent.tokens:,} of {limit.tokens:,} tokens ({spent.tokens / limit.tokens:.0%})"
        if report.currency:
            line += f", {money(spent.cost, report.currency)}"
            line += f" of {money(limit.cost, report.currency)} ({spent.cost / limit.cost:.0%})" if limit.cost else ""
    say(line)
    if report.other_costs:
        say(f"In other currencies, which no limit in money counts: {money_by_currency(report.other_costs)}.")
    rows = [
        [
            *(day.day, day.model, day.model_calls, day.input_tokens, day.output_tokens),
            money(day.cost, day.currency) if day.currency else None,
            _amount(Amount(day.unknown_tokens, day.unknown_cost), day.currency) if day.unknown_tokens else None,
        ]
        for day in report.days
    ]
    if rows:
        table(["day", "model", "calls", "tokens in", "tokens out", "cost", "unknown"], rows)
    for who, saving in (("The cache", report.cache), ("The local model", report.local)):
        if saving.tickets:
            worth = f", which saved about {_amount(saving.worth, report.currency)}" if saving.worth else ""
            say(f"{who} labelled {count(saving.tickets, 'ticket')}{worth}.")


def _amount(amount: Amount, currency: str | None) -> str:
    return f"{amount.tokens:,} tokens" + (f" ({money(amount.cost, currency)})" if currency else "")


def _rounded(value: int | Decimal) -> int | Decimal:
    return value if isinstance(value, int) else round(value, 4)


def _verdict(limit: Limit) -> str:
    effect = "degrade" if limit.name.startswith("soft") else "pause"
    if limit.likely > limit.limit:
        return f"expect it to {effect}"
    return f"could {effect}" if limit.upper > limit.limit else "fits"
