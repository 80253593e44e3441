"""What people do with a week of results, through the client, the command and the board, at two sizes.

A command's time includes Python's start. CPU is that of the client or command, the board, the worker and PostgreSQL.
"""

import asyncio
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import partial
from typing import Any

import httpx

from benchmarks.figures import Figures, Options, heading, medians, row
from benchmarks.harness import App, Servers, days_from, embedded, installed
from benchmarks.processes import cpu, until
from benchmarks.tickets import mixed, window
from benchmarks.world import FIELD
from daybook.corrections.correction import Correction
from daybook_cli.embedded.server import persistent_ports
from tests.support.servers import sql

DAYS, WEEK, USUAL = days_from(date(2025, 9, 1), 7), "2025-W36", 2_000
LAST, SPAN = DAYS[-1], ("--from", DAYS[0], "--to", DAYS[-1])
_HOOK = {"type": "webhook", "url_env": "HOOK_URL"}
_ROUTES = {
    "finance": {"category": "billing", "urgency": "high"},
    "engineering": {"topic": "rising"},
    "chat": {"segments": {"channel": "chat"}},
}
_SECTIONS = {
    "topics": {},
    "segments": ["channel", "language"],
    "notify": [_HOOK, *(_HOOK | {"name": name, "only": only} for name, only in _ROUTES.items())],
}
_WITH_FIELD = {"fields": {FIELD: {"yes_no": "Does the customer threaten to leave?"}}}


class Week:
    """A job with topics, segments and three routes, the ways to reach it, and what has been measured."""

    def __init__(self, app: App, daily: int, stack: ExitStack) -> None:
        self.app, self.daily, self.job = app, daily, app.job(**_SECTIONS)
        self.key = f"{self.job}:{LAST}"
        self.times: dict[str, Figures] = {}
        self.run, self.client = stack.enter_context(asyncio.Runner()).run, app.client()
        stack.callback(lambda: self.run(self.client.__aexit__(None, None, None)))
        [port] = persistent_ports(app.folder / "board-port.json", [None])
        self._board = stack.enter_context(app.serving("The board is at", "board", "--port", str(port)))
        self._http = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300))

    def board(self, path: str, expect: str = "", **form: Any) -> None:
        """A page, or with `form` a post. A path with no slash in front is under the job's."""
        url = path if path.startswith("/") else f"/jobs/{self.job}/{path}"
        reply = self._http.post(url, data=form) if form else self._http.get(url)
        assert not reply.is_error and expect in reply.text, f"{url} answered {reply.status_code}: {reply.text[-500:]}"

    def time(self, name: str, work: Callable[[], object], tries: int = 3) -> None:
        rounds = []
        for _ in range(tries):
            used, began = self._cpu(), time.perf_counter()
            work()
            rounds.append({"ms": (time.perf_counter() - began) * 1000, "CPU": (self._cpu() - used) * 1000})
        self.times[name] = medians(rounds)

    def time_ways(self, name: str, client: Callable[[], Any], cli: Callable[[], object], board: Any = None) -> None:
        self.time(f"{name}, client", lambda: self.run(client()))
        self.time(f"{name}, command", cli, 1)
        if board:
            self.time(f"{name}, board", board)

    def _cpu(self) -> float:
        commands = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        servers = cpu(self._board, self.app.servers.postgres.pid, *self.app.workers)
        return time.process_time() - self.app.world.cpu() + commands + servers

    def tickets(self, day: date | None = None) -> Iterator[tuple[str, str]]:
        """The ids and input hashes of ordinary tickets that nobody has corrected, in no order."""
        chosen = f"urgency = 'low' and category = 'billing' and batch_key like '%{day or ''}'"
        query = f"select ticket_id, input_hash from daybook.results where {chosen} order by md5(ticket_id)"
        return map(tuple, sql(self.app.database, query))

    def announced(self, kind: str, work: Callable[[], object]) -> None:
        """Do it, and wait for the notice."""
        before = self.app.world.notices[kind]
        work()
        until(lambda: self.app.world.notices[kind] > before, 300, f"the {kind} has come")

    def settle(self) -> None:
        """So that what is left of one step is not counted for the next."""
        busy = "select count(*) from daybook.deliveries where due_at is not null"
        until(lambda: not self.app.value(busy), 300, "all notices are sent")


def batches(week: Week) -> None:
    for day in DAYS:
        week.app.world.fill(window(day), week.daily, partial(mixed, incident=day == LAST))
    days = iter(DAYS)
    week.time("a day's batch", lambda: week.run(week.client.run(week.job, next(days))), len(DAYS))
    week.app.check([f"{week.job}:{day}" for day in DAYS], len(DAYS) * week.daily, right=0.99)
    sql(week.app.database, "vacuum analyze")  # as autovacuum would in a week


def digests(week: Week) -> None:
    job, key, digests, cli = week.job, week.key, week.client.digests, week.app.cli
    week.time_ways(
        "weekly digest",
        lambda: digests.preview(job, WEEK),
        lambda: cli("digest", job, WEEK, expect=f"{len(DAYS) * week.daily:,}"),
        lambda: week.board(f"/batches/{job}:{WEEK}/report"),
    )
    send = partial(week.announced, "period_digest", lambda: week.run(digests.send(job, WEEK)))
    week.time("weekly digest, until it arrives", send, 1)
    week.time_ways(
        "routed digest",
        lambda: digests.preview_batch(key, segment={"channel": "chat"}),
        lambda: cli("digest", key, "--segment", "channel=chat", expect="tickets match"),
        lambda: week.board(f"results?batch={key}&segment.channel=chat", "T-"),
    )


def topics(week: Week) -> None:
    job, topics, cli = week.job, week.client.topics, week.app.cli
    week.time_ways(
        "list topics", lambda: topics.latest(job), lambda: cli("topics", job), lambda: week.board("topics", "/topics/")
    )
    largest, *others = (topic.id for topic in week.run(topics.latest(job)).topics)
    week.time("a topic's page, largest", lambda: week.board(f"topics/{largest}", "T-"))
    week.time("a topic's page, smallest", lambda: week.board(f"topics/{others[-1]}", "T-"))
    week.time_ways(
        "rename a topic",
        lambda: topics.rename(job, largest, "Mine"),
        lambda: cli("topic", "rename", job, largest, "Ours"),
        lambda: week.board(f"topics/{largest}/rename", title="Theirs"),
    )
    week.time_ways(
        "merge topics",
        lambda: topics.merge(job, [others.pop()], into=largest),
        lambda: cli("topic", "merge", job, others.pop(), "--into", largest),
        lambda: week.board(f"topics/{others.pop()}/merge", into=largest),
    )


def corrections(week: Week) -> None:
    job, labels, cli, tickets = week.job, week.client.labels, week.app.cli, week.tickets(LAST)
    week.time("review, client", lambda: week.run(labels.review(job)), 1)
    week.time("review, command", lambda: cli("review", job, expect="T-"), 1)
    week.time("review, board", lambda: week.board("review", "T-"), 1)

    def on_board(category: str = "bug") -> None:
        ticket, input_hash = next(tickets)
        week.board("correct", ticket=ticket, input_hash=input_hash, category=category)

    week.time_ways(
        "correct a ticket",
        lambda: labels.correct(job, [Correction(next(tickets)[0], "bug")]),
        lambda: cli("correct", job, next(tickets)[0], "bug", expect="1 label changed"),
        on_board,
    )
    week.time("confirm a label, board", partial(on_board, "billing"))
    week.time("undo a correction, client", lambda: week.run(labels.undo(job)))
    week.settle()

    def make_urgent() -> None:
        week.run(labels.correct(job, [Correction(next(tickets)[0], urgency="high")]))

    week.time("correct, until the amendment arrives", partial(week.announced, "amendment", make_urgent), 1)
    rows = [f"{ticket},account\n" for ticket, _ in week.tickets(DAYS[0])][: week.daily // 10]
    (sheet := week.app.folder / "sheet.csv").write_text("".join(["ticket_id,category\n", *rows]))
    week.time("correct a tenth of a day, command", lambda: cli("correct", job, "--file", sheet, expect="recorded"), 1)
    week.settle()
    week.time_ways(
        "accuracy", lambda: labels.accuracy(job), lambda: cli("accuracy", job), lambda: week.board("accuracy")
    )


def rereads(week: Week) -> None:
    """Each finds a tenth more tickets in its day, and is timed until the amendment arrives."""
    job, (first, second, third) = week.job, DAYS[-3:]
    for day, way, reread in (
        (first, "client", lambda: week.run(week.client.run(job, first, reread=True))),
        (second, "command", lambda: week.app.cli("run", job, "--day", second, "--reread")),
        (third, "board", lambda: week.board(f"/batches/{job}:{third}/run", reread=True)),
    ):
        week.app.world.add_late(window(day), week.daily // 10, mixed)
        week.time(f"reread a day, {way}", partial(week.announced, "amendment", reread), 1)
        week.settle()


def fields(week: Week) -> None:
    job, cli = week.app.job(week.job, classify=_WITH_FIELD, **_SECTIONS), week.app.cli
    week.time("new field: estimate, command", lambda: cli("reclassify", job, "--dry-run"), 1)
    week.time("new field: fill in the week, command", lambda: cli("reclassify", job, "--yes"), 1)
    assert not week.app.value(f"select count(*) from daybook.results where fields -> '{FIELD}' is null")
    week.time("filter by the field, board", lambda: week.board(f"results?field.{FIELD}=yes", "T-"))
    tickets = week.tickets(LAST)

    def correct() -> None:
        week.run(week.client.labels.correct(job, [Correction(next(tickets)[0], fields={FIELD: True})]))

    week.time("correct a field, client", correct)


def outputs(week: Week) -> None:
    app, client, tickets = week.app, week.client, week.tickets(LAST)
    output = {"type": "sql", "url_env": "LABELS_URL", "history": False}
    job = app.job(week.job, classify=_WITH_FIELD, outputs=[output], **_SECTIONS)
    week.run(client.outputs.wait_for_workers(client.jobs.file(job)))
    week.time("deliver the week: dry run, command", lambda: app.cli("deliver", job, *SPAN, "--dry-run"), 1)
    week.time("deliver the week, command", lambda: app.cli("deliver", job, *SPAN), 1)
    delivered = sql(app.env["LABELS_URL"], "select count(category) from daybook_labels")[0][0]
    assert delivered == app.value("select count(*) from daybook.results"), f"{delivered} labels were delivered"
    week.time("deliver it with nothing owed, command", lambda: app.cli("deliver", job, *SPAN), 1)

    async def correct_and_deliver() -> None:
        await client.labels.correct(job, [Correction(next(tickets)[0], "other")])
        await client.outputs.deliver(job)
        await client.outputs.wait(job)

    week.time("correct and deliver a ticket, client", lambda: week.run(correct_and_deliver()))
    assert sql(app.env["LABELS_URL"], "select from daybook_labels where category = 'other'")
    week.time("a delivered batch's page, board", lambda: week.board(f"/batches/{week.key}"))


@contextmanager
def new_week(servers: Servers, daily: int) -> Iterator[Week]:
    with installed(servers, workers=0) as app, servers.database(f"{app.name}_labels") as labels, ExitStack() as stack:
        app.env["LABELS_URL"] = labels
        app.workers = [stack.enter_context(app.serving("Working on", "worker"))]
        yield Week(app, daily, stack)


def measure(servers: Servers, daily: int) -> dict[str, Figures]:
    with new_week(servers, daily) as week:
        for step in (batches, digests, topics, corrections, rereads, fields, outputs):
            step(week)
            week.settle()
        return week.times


def main(options: Options) -> None:
    daily = options.size(USUAL)
    with embedded() as servers:
        usual, tenfold = ([measure(servers, size) for _ in range(options.runs)] for size in (daily, 10 * daily))
    heading(f"A week of {10 * daily:,} tickets a day", f"to {daily:,} a day")
    for name in usual[0]:
        small, large = (medians(run[name] for run in runs) for runs in (usual, tenfold))
        note = f"usual {small['ms']:,.0f} ms; CPU {small['CPU']:,.0f}, then {large['CPU']:,.0f} ms"
        row(name, round(large["ms"]), "ms", small["ms"], max_ratio=10, note=note)
