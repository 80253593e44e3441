"""Run benchmarks, each of which checks its own result. With no name: all but hours, huge and peer."""

import argparse
import os
import subprocess
import sys
import time
import traceback
from importlib import import_module

from benchmarks.figures import Options

BENCHMARKS = {
    "commands": "How long the commands, an empty day and `daybook up` take.",
    "shapes": "Days of unusual tickets, pages and labellers, against an ordinary one.",
    "sources": "A whole batch from each source, against one from HTTP.",
    "workers": "What a ticket costs each process, and what a second worker adds.",
    "ranges": "A year backfilled; backfill, verify, export and reclassify at ten times the usual size.",
    "jobs": "200 hourly jobs that fire at one moment on one worker; then its idle cost, and a patrol's.",
    "grown": "The same day on an empty database, and on one with five million results (6 GB of disk).",
    "storage": "The bytes that are stored for a ticket, with topics and the search index.",
    "retention": "Rounds of adding and pruning: which parts stop growing, and what pruning a ticket costs.",
    "upgrade": "`daybook migrate` on a database of 0.1.0 with five million results.",
    "topics": "A large day with topics against one without, and a job's thousandth day against its thirtieth.",
    "outputs": "Delivering a large day's labels to PostgreSQL, against the batch's own time.",
    "features": "Review, corrections, fields, outputs, digests and topics, in a usual week and at ten times its size.",
    "rules": "CPU time of redaction and the other rules for one ticket.",
    "files": "CPU time and memory of reading one day from a file or table of a million rows.",
    "reports": "CPU time of digests, reports and exports.",
    "segments": "CPU time of counting, filtering and routing a large day by segments and fields.",
    "board": "The board's pages with two years of batches and a million results.",
    "search": "A rare word in a million tickets, without and with the search index.",
    "prune": "Housekeeping with 200 jobs, at the usual size and at ten times it.",
    "hours": "One backfill of 20,000 hourly windows: what a batch costs in each tenth of it (about an hour).",
    "huge": "A million tickets against 100,000: rate, memory and history.",
    "peer": "Four days beside n8n, which is installed on first use into DAYBOOK_BENCH_CACHE.",
}
ON_REQUEST = ("hours", "huge", "peer")
# These time their own process, so each gets a fresh one.
PROGRAMS = ("rules", "files", "reports", "segments", "board", "search", "prune")


def run(name: str, options: Options) -> None:
    if name in PROGRAMS:
        extra_args = ["--rows", str(options.size(100_000))] if name == "files" else []
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *extra_args], check=True)
    else:
        import_module(f"benchmarks.{name}").main(options)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--list", action="store_true", help="describe each benchmark")
    parser.add_argument(
        "--runs", type=int, default=1, metavar="N", help=f"show the median of N; not for {', '.join(PROGRAMS)}"
    )
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        metavar="F",
        help="multiply sizes; not for rules, reports, board, search, prune",
    )
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if args.runs < 1 or not args.scale > 0:
        parser.error("--runs and --scale must be above zero")
    if args.list:
        print("\n".join(f"{name:10}{line}" for name, line in BENCHMARKS.items()))
        return
    caveat = "" if args.scale == 1 else " The targets are meant for scale 1."
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, scale {args.scale:g}, runs {args.runs}.{caveat}")
    failed = []
    for name in args.names or [name for name in BENCHMARKS if name not in ON_REQUEST]:
        print(f"\n== {name}: {BENCHMARKS[name]}", flush=True)
        began = time.monotonic()
        try:
            run(name, Options(args.runs, args.scale))
        except Exception:  # the others are still worth having
            traceback.print_exc()
            failed.append(name)
        print(f"({name} took {time.monotonic() - began:.0f} s)", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
