"""report and export."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from daybook.client import Client
from daybook.client.files import Destination, format_of
from daybook.errors import ConfigError
from daybook.jobs.report import Format
from daybook.keys import BatchKey
from daybook.reports import render
from daybook.reports.export import ExportFormat
from daybook.translation.catalogue import Language
from daybook_cli.filters import filter_options, narrowing_options, take_filters
from daybook_cli.output import count, say
from daybook_cli.running import asynchronous

F = TypeVar("F", bound=Callable[..., Any])


def _range_and_output_options(formats: Sequence[str], default_output: str) -> Callable[[F], F]:
    options = [
        click.argument("what", metavar="KEY|JOB"),
        click.option(
            "--day", "--window", "day", metavar="DAY", help="One day, window, week or month; or yesterday, or last."
        ),
        click.option("--from", "first", metavar="DAY", help="The first day or window of a range."),
        click.option("--to", "last", metavar="DAY", help="The last, inclusive; by default the last that has closed."),
        click.option(
            "--format", type=click.Choice(formats, False), help=f"By default the file's ending, or {formats[0]}."
        ),
        click.option(
            "-o",
            "--output",
            type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
            help=f"The file to write, or - for standard output. By default {default_output}.",
        ),
    ]

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@click.command()
@_range_and_output_options(get_args(Format), "a file named after the batch")
@click.option("--language", type=click.Choice(get_args(Language), False), help="By default the job's.")
@narrowing_options
@asynchronous
async def report(format: Format | None, output: Path | None, language: Language | None, **which: Any) -> None:
    """Make the report of the batch KEY, or of JOB's windows in a range, and print where it is."""
    format = format_of(output, format, get_args(Format))
    filters = take_filters(which)
    what, first, last = _asked(**which)
    async with Client() as client:
        output = output or Path(render.file_name(*await client.span(what, first, last), format=format))
        to = _destination(output, format)
        await client.report(what, to, first=first, last=last, format=format, language=language, **filters)
    if output.name != "-":
        say(str(output))


@click.command()
@_range_and_output_options(get_args(ExportFormat), "standard output")
@click.option("--verbatim", is_flag=True, help="CSV for a program: no ' before what a spreadsheet would misread.")
@filter_options
@asynchronous
async def export(format: ExportFormat | None, output: Path | None, verbatim: bool, **which: Any) -> None:
    """Write the results of the batch KEY, or of JOB's windows in a range. A range leaves out ad hoc batches."""
    format = format_of(output, format, get_args(ExportFormat))
    filters = take_filters(which)
    (what, first, last), to = _asked(**which), _destination(output, format)
    async with Client() as client:
        done = await client.export(what, to, first=first, last=last, format=format, verbatim=verbatim, **filters)
    say(f"Wrote {count(done.results, 'result')}{f' to {output}' if output and output.name != '-' else ''}.", err=True)
    if gaps := done.incomplete_windows:
        span = f"{what} --from {first} --to {last or 'last'}" if first else what
        advice = f"`daybook verify {span} --no-source` lists them"
        say(f"Not completed: {gaps:,} of {count(done.windows, 'window')}. {advice}.", err=True)


def _asked(what: str, day: str | None, first: str | None, last: str | None) -> tuple[str, str | None, str | None]:
    job, label = BatchKey(what).job, BatchKey(what).label
    if sum(map(bool, (label, day, first))) != 1 or (last and not first):
        raise ConfigError(f"Give a batch key such as {job}:2026-09-06, or the job with --day, or with --from and --to")
    return BatchKey.of(job, day) if day else what, first, last


def _destination(output: Path | None, format: str) -> Destination:
    if output and output.name != "-":
        return output
    if format in ("pdf", "xlsx") and sys.stdout.isatty():
        raise ConfigError(f"A terminal cannot show {format}. Name a file with -o")
    return sys.stdout.buffer
