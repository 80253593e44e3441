"""One backfill of 20,000 hourly windows, all of whose spending falls into the present month."""

import time
from datetime import date

from benchmarks.figures import Options, heading, row
from benchmarks.harness import days_from, embedded, installed
from benchmarks.processes import memory
from benchmarks.tickets import window

FIRST, TICKETS_AN_HOUR, PARTS = date(2023, 1, 1), 5, 10
_COMPLETED = "select count(*) from daybook.ledger where status = 'completed'"


def main(options: Options) -> None:
    days = days_from(FIRST, options.size(834))
    hours = 24 * len(days)
    with embedded() as servers, installed(servers) as app:
        job = app.job(window="hour")
        app.world.fill((window(days[0])[0], window(days[-1])[1]), hours * TICKETS_AN_HOUR)
        heading(f"A backfill of {hours:,} hours, in CPU time", "to its first tenth")
        row("until it is queued", app.cli("backfill", job, "--from", days[0], "--to", days[-1], "--detach"), "s")
        done, first = 0, None
        for part in range(1, PARTS + 1):
            began, before = time.monotonic(), app.cpu()
            while (completed := app.value(_COMPLETED)) < hours * part // PARTS:
                time.sleep(2)
            batches, done = max(completed - done, 1), completed
            used = {name: seconds / batches * 1000 for name, seconds in app.cpu_since(before).items()}
            first = first or sum(used.values())
            note = ", ".join(f"{name} {milliseconds:.0f}" for name, milliseconds in used.items())
            note += f"; {batches / (time.monotonic() - began):.1f} a second; {memory(*app.workers)} MiB"
            row(f"up to {done:,}", sum(used.values()), "ms/batch", first, max_ratio=1.25, note=note)
        assert app.value("select count(*) from daybook.labels") == app.world.asked == hours * TICKETS_AN_HOUR
