"""What a channel with a route is told of a batch: a digest of the tickets that concern it, and amendments to that.

Its digest is recorded when the batch completes, even if it is not to be sent. So a batch without one, such as a
backfill's, tells the channel nothing later either.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from urllib.parse import quote, urlencode

from daybook.channels.route import Route
from daybook.jobs.model import Job
from daybook.ledger import amendments, deliveries, outbox, reading, told
from daybook.notices.bodies import Amendment, AnyBody, Counts, Digest, Told, WindowBody
from daybook.notices.changes import is_material
from daybook.notices.routed import MAX_SHOWN
from daybook.reports.selection import Selected, describe, select
from daybook.servers.postgres.db import Record, Tx


async def announce(tx: Tx, job: Job, batch_id: int, whole: Digest, due: datetime | None) -> None:
    for name, route in job.routes.items():
        now = await _select(tx, batch_id, whole, name, route)
        now.digest.is_retry, now.digest.retried_at = whole.is_retry, whole.retried_at
        notice = outbox.notice_id(whole.batch_key, "digest", name)
        await outbox.record(tx, job, notice, now.digest, due, only=[name] if now.groups else [])
        await told.rewrite(tx, notice, now.digest, now.hashes | now.urgent_hashes)


async def refresh(tx: Tx, job: Job, batch_id: int, whole: Digest) -> None:
    assert whole.batch_key
    for name, route in job.routes.items():
        if notices := await told.hold(tx, told.of_batch(whole.batch_key, name)):
            await _replace_or_amend(tx, job, name, notices, await _select(tx, batch_id, whole, name, route, notices))


async def _select(
    tx: Tx, batch_id: int, whole: Digest, name: str, route: Route, notices: Sequence[Record] = ()
) -> Selected:
    selected = await select(tx, [batch_id], whole, route, {one for notice in notices for one in notice.hashes})
    assert selected.digest.selection
    selected.digest.selection.channel = name
    return selected


async def _replace_or_amend(tx: Tx, job: Job, name: str, notices: Sequence[Record], now: Selected) -> None:
    """A notice that has not reached the channel is replaced. Silence told it that nothing matched."""
    body, hashes, first = now.digest, now.hashes | now.urgent_hashes, notices[0]
    last = await told.withdraw_unsent(tx, notices)
    if not last and not first.silent:
        await told.rewrite(tx, first.id, body, hashes)
        if not now.groups:
            await deliveries.silence(tx, first.id, name)
        return
    number = last.number if last else 0
    previous = last.figures if last else Told(as_of=first.body["as_of"], counts=Counts())
    known = set(last.hashes if last else ())
    if not _is_news(previous, known, now):
        return
    assert body.batch_key
    amendment = Amendment(
        **body.model_dump(exclude={"type"}),
        number=number + 1,
        previous=previous,
        new_urgent_count=len(now.urgent_hashes - known),
    )
    notice = outbox.notice_id(body.batch_key, "amendment", number + 1, name)
    due = await amendments.due(tx, job, body.batch_key)
    await outbox.record(tx, job, notice, amendment, due, only=[name])
    await told.rewrite(tx, notice, amendment, hashes)


def _is_news(previous: Told, known: set[int], now: Selected) -> bool:
    """Where a message lists every ticket, people work through it, so one more is news."""
    hashes = now.hashes
    if now.urgent_hashes - known or (hashes - known and len(hashes) <= MAX_SHOWN):
        return True
    return bool(known and not hashes) or is_material(previous, now.digest)


def route_of(job: Job, name: str, body: WindowBody) -> Route | None:
    """The job file may have changed since the notice was recorded, and the present route comes first."""
    return job.routes.get(name) or (Route.model_validate(body.selection.only) if body.selection else None)


def is_empty(job: Job, name: str, body: AnyBody) -> bool:
    """Whether a notice that is about to go has nothing for a channel with a route."""
    if not (isinstance(body, WindowBody) and body.selection):
        return name in job.routes and name not in outbox.channels_for(job, body)
    if isinstance(body, Amendment) and (body.merged or body.previous.counts != Counts()):
        return False
    return body.counts == Counts()


async def narrow(tx: Tx, name: str, route: Route, body: WindowBody, whole: Digest) -> Digest | Amendment:
    """A stored notice as it goes to the channel: with the tickets that match its route now."""
    assert body.batch_key
    batch_id, number = await reading.batch_id(tx, body.batch_key), body.number if isinstance(body, Amendment) else 0
    notices = await told.notices(tx, told.of_batch(body.batch_key, name))
    before = next((set(n.hashes) for n in reversed(notices) if n.reached and n.number < number), set())
    now = await _select(tx, batch_id, whole, name, route, notices)
    if body.selection:  # later changes are held against what the channel really gets
        [notice] = [notice.id for notice in notices if notice.number == number]
        figures = {part: getattr(now.digest, part) for part in (*Told.model_fields, "selection")}
        await told.rewrite(tx, notice, body.model_copy(update=figures), now.hashes | now.urgent_hashes)
    narrowed = await describe(tx, whole, now, before)
    selection = narrowed.selection
    assert selection
    selection.new_count, selection.url = len(now.hashes - before), _results_url(whole, route, now)
    if not (isinstance(body, Amendment) and body.selection):  # else it was recorded before the channel had a route
        return narrowed.model_copy(update=body.model_dump(include={"is_retry", "retried_at"}))
    new = {ticket.ticket_id for ticket in selection.tickets if ticket.new}
    return Amendment(
        **narrowed.model_dump(exclude={"type"}),
        number=number,
        previous=body.previous,
        new_urgent_count=len(now.urgent_hashes - before),
        new_urgent=[ticket for ticket in narrowed.urgent if ticket.ticket_id in new],
    )


def _results_url(whole: Digest, route: Route, now: Selected) -> str | None:
    """The matching tickets on the board. An address names one category, urgency and topic, so it may find more."""
    if not (whole.report_url and now.groups):
        return None
    found = now.digest.categories
    one_of: dict[str, Collection[object]] = {
        "category": [c.name for c in found] if len(found) == 1 else route.category or (),
        "urgency": route.urgency or (),
        "topic": {group.topic_id for group in now.groups} if route.topic else (),
    }
    query = {"batch": [whole.batch_key], "state": ["classified"]} | {k: v for k, v in one_of.items() if len(v) == 1}
    for kind, chosen in (("segment", route.segments), ("field", route.fields)):
        query |= {f"{kind}.{name}": values for name, values in chosen.items()}
    board = whole.report_url.rpartition("/batches/")[0]
    return f"{board}/jobs/{quote(whole.job)}/results?{urlencode(query, doseq=True, safe=':')}"
