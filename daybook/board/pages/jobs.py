"""The overview of all jobs, and one job's calendar and trends."""

from collections import Counter
from datetime import UTC, date, datetime
from typing import Any, Literal, NamedTuple

from aiohttp import web
from pydantic import BaseModel, Field

from daybook.board import calendars, charts
from daybook.board.context import client_of, parsed, require_job
from daybook.board.language import language_of
from daybook.board.rendering import page, redirect
from daybook.board.wording import Wording
from daybook.client import trends
from daybook.client.coverage import WindowState
from daybook.client.jobs import JobRecord
from daybook.client.search import Filter
from daybook.keys import BatchKey
from daybook.servers.addresses import batch_path
from daybook.time.hours import local_date, local_moment
from daybook.time.relative import label_in

_JOBS_PER_PAGE = 40


class _Overview(BaseModel):
    q: str = ""
    skip: int = Field(0, ge=0)


class _Calendar(BaseModel):
    until: date | None = Field(None, ge=date(1970, 1, 1), le=date(2900, 1, 1))
    window: str | None = None


class _Trends(BaseModel):
    span: Literal["month", "quarter", "year", "two years"] | None = None
    by: str | None = None


class JobLine(NamedTuple):
    name: str
    record: JobRecord
    cells: list[WindowState]
    problems: Counter[str]
    paused: bool

    @property
    def needs_attention(self) -> bool:
        return self.paused or bool(self.problems)


async def overview(request: web.Request) -> web.Response:
    query, now = parsed(_Overview, request.query), datetime.now(UTC)
    client = client_of(request)
    jobs = await client.jobs.all()
    problems = await client.coverage.problems()
    condition = await client.health.condition(schedules=True)
    lines = [
        JobLine(name, record, [], Counter(problems.get(name, {}).values()), name in condition.paused_jobs)
        for name, record in jobs.items()
    ]
    shown = [line for line in lines if query.q.strip().lower() in line.name.lower()]
    shown.sort(key=lambda line: not line.needs_attention)
    on_page = shown[query.skip : query.skip + _JOBS_PER_PAGE]
    strips = {line.name: (line.record, calendars.latest(line.record.timeline, now)) for line in on_page}
    cells = await client.coverage.states(strips)
    return page(
        request,
        "overview",
        condition=condition,
        query=query,
        jobs=len(jobs),
        with_problems=sum(line.needs_attention for line in lines),
        queued=await client.queue.size(),
        lines=[line._replace(cells=cells[line.name]) for line in on_page],
        matching=len(shown),
        size=_JOBS_PER_PAGE,
        strip=calendars.STRIP,
    )


async def calendar(request: web.Request) -> web.Response:
    job, query, now = request.match_info["job"], parsed(_Calendar, request.query), datetime.now(UTC)
    client = client_of(request)
    record = await require_job(client, job)
    timeline = record.timeline
    if query.window:
        key = BatchKey.of(job, timeline.named(label_in(timeline, query.window)).label)
        raise redirect(request, batch_path(key))
    oldest, last = await client.coverage.earliest_start(job), calendars.latest(timeline, now)[-1]
    first = min(moment for moment in (oldest, record.since, last.start) if moment)
    until = min(max(local_moment(timeline.zone, query.until), first), now) if query.until else now
    windows = calendars.page_of(timeline, until, now, first)
    cells = (await client.coverage.states({job: (record, windows)}))[job]
    problems = (await client.coverage.problems(job)).get(job, {})
    regular = [label for label in problems if not BatchKey.of(job, label).is_ad_hoc]
    return page(
        request,
        "calendar",
        job=job,
        record=record,
        panels=calendars.panels(windows, cells, Wording(language_of(request))),
        counts=Counter(cell.status for cell in cells),
        problems=sorted(problems.items(), reverse=True),
        ad_hoc=await client.coverage.latest_ad_hoc(job),
        condition=await client.health.condition(schedules=True),
        oldest_problem=min(regular, default=None),
        last=last.label,
        next_firing=record.schedule and next(record.schedule.firings(record.schedule_zone, now), None),
        earlier=windows[0].start > first and local_date(timeline.zone, windows[0].start - datetime.resolution),
        until=query.until,
    )


async def job_trends(request: web.Request) -> web.Response:
    job, query = request.match_info["job"], parsed(_Trends, request.query)
    client = client_of(request)
    record = await require_job(client, job)
    span = query.span or {"week": "year", "month": "two years"}.get(record.timeline.size, "quarter")
    today = local_date(record.timeline.zone, datetime.now(UTC))
    only, dimensions = Filter.from_query(request.query.items()), await client.jobs.dimensions(job)
    by = query.by or next((one.name for one in dimensions), None)
    found = await client.jobs.trends(job, record.timeline, today, trends.SPANS[span], by=by, **dict(only))
    axis = charts.axis(found.periods, found.step, record.timeline.zone)
    shown: dict[str, Any] = {"found": found, "axis": axis, "only_these": only, "dimensions": dimensions}
    return page(request, "trends", job=job, record=record, span=span, limits=trends, **shown)


ROUTES = [web.get("/", overview), web.get("/jobs/{job}", calendar), web.get("/jobs/{job}/trends", job_trends)]
