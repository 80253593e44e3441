"""One window: its batch if it has one, what can be done with it, and its report."""

from datetime import datetime
from functools import partial
from urllib.parse import quote

from aiohttp import web
from pydantic import BaseModel

from daybook.board import actions, guard
from daybook.board.context import client_of, parsed, require_job, root
from daybook.board.rendering import page, redirect, render
from daybook.client import Client
from daybook.client.actions import IN_PROGRESS
from daybook.client.search import Filter
from daybook.jobs.report import Format
from daybook.keys import BatchKey
from daybook.notices.bodies import Digest
from daybook.notices.phrases import say
from daybook.servers.addresses import batch_path, run_url
from daybook.translation.catalogue import Language


class _Report(BaseModel):
    language: Language | None = None


class _Resend(BaseModel):
    notice: str
    channel: str


async def batch(request: web.Request) -> web.Response:
    client, key = client_of(request), await actions.key_of(request)
    record = await require_job(client, key.job)
    condition = await client.health.condition()
    explanation = await client.actions.explain(key, ask_temporal=condition.temporal_answers)
    state = await client.state(key)
    digest, notices = await client.digest(key), await client.deliveries(key=key)
    some_set_aside = state and state.classified + state.pending < state.fetched
    aside = await client.set_aside(key) if some_set_aside else []
    limit = await client.actions.needed_limit(key) if state and state.status == "paused" else None
    adjacent = (explanation.window_start - datetime.resolution, explanation.window_end)
    return page(
        request,
        "batch",
        job=key.job,
        label=key.label,
        record=record,
        condition=condition,
        explanation=explanation,
        batch=state,
        digest=digest and Digest.model_validate(digest),
        aside=aside,
        notices=notices,
        limit=limit,
        live=explanation.status in IN_PROGRESS or any(n.state in ("pending", "sending") for n in notices),
        neighbours=None if key.is_ad_hoc else [record.timeline.containing(moment).label for moment in adjacent],
        temporal=partial(run_url, client.settings),
    )


async def report(request: web.Request) -> web.Response:
    from daybook.reports import render as reports  # only those who ask for a report pay for its libraries

    client, key = client_of(request), await actions.key_of(request)
    kind: Format = "pdf" if request.path.endswith(".pdf") else "html"
    language = parsed(_Report, request.query).language or await client.reports.language(key.job)
    wanted = Filter.from_query(request.query.items())
    file = await client.reports.render(key.job, key.label, format=kind, language=language, **wanted.narrowing())
    headers = {"Content-Type": reports.MEDIA_TYPES[kind], "Content-Security-Policy": guard.REPORT_POLICY}
    if kind == "pdf":
        name = quote(reports.file_name(key.job, key.label, format=kind))
        headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{name}"
    else:  # the stored page is also sent by mail, where these links would lead nowhere
        links = await _report_links(client, key, language, wanted)
        file = file.replace(b"<body>", b"<body>" + links.encode(), 1)
    return web.Response(body=file, headers=headers)


async def _report_links(client: Client, key: BatchKey, language: Language, wanted: Filter) -> str:
    url = root(client) + batch_path(key)
    back = url if await client.state(key) else f"{root(client)}/jobs/{quote(key.job)}"  # a week has no page of its own
    return render("report_links", language, url=url, back=back, say=say, query=wanted.query())


async def act(request: web.Request) -> web.Response:
    key, action = await actions.key_of(request), request.match_info["action"]
    took_effect = await actions.act(client_of(request), key, action, await request.post())
    pending = "cancel" if action == "cancel" else "asked"
    raise redirect(request, batch_path(key), None if took_effect else pending)


async def resend(request: web.Request) -> web.Response:
    client, key, form = client_of(request), await actions.key_of(request), parsed(_Resend, await request.post())
    at_once = await client.resend(form.notice, form.channel)
    raise redirect(request, batch_path(key), "resend" if at_once else "resend_later")


ROUTES = [
    web.get("/batches/{key}", batch),
    web.get("/batches/{key}/report", report),
    web.get("/batches/{key}/report.pdf", report),
    web.post(f"/batches/{{key}}/{actions.ACTIONS}", act),
    web.post("/batches/{key}/resend", resend),
]
