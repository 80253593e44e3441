"""Delivering stored notices, each channel by itself."""

import asyncio
import logging
from collections import defaultdict
from datetime import datetime
from itertools import chain

from pydantic import TypeAdapter

from daybook.batch import routing
from daybook.batch.periods import with_present_figures
from daybook.channels.base import Channel, Notice, PartlyDelivered
from daybook.errors import ConfigError, DaybookError, Transient, safe
from daybook.http import Http
from daybook.jobs.model import Job
from daybook.ledger import deliveries, outbox
from daybook.ledger.amendments import MOST_SEPARATE
from daybook.notices.bodies import AmendedBatch, Amendment, AnyBody, Body, PeriodAmendment, PeriodBody, WindowBody
from daybook.reports.attachments import attachments
from daybook.reports.comparison import present_digest
from daybook.servers.postgres.db import Database, Tx

ATTEMPTS = 12
_TIMEOUT = 60  # seconds for one attempt; a claim lasts a little longer
_LONGEST_WAIT = 3600
_MOST_MERGED = 400  # batches that one amendment names
_body = TypeAdapter[AnyBody](AnyBody)
log = logging.getLogger(__name__)


async def deliver(db: Database, http: Http, job: Job, batch_key: str | None = None) -> datetime | None:
    """Try once what is due, for one batch or the whole job. Returns when the job's next delivery is due."""
    by_channel: dict[str, list[list[str]]] = defaultdict(list)  # each message, as the notices that it stands for
    async with db.begin() as tx:
        for row in await deliveries.due(tx, job.name, batch_key):
            as_one = len(row.notices) > MOST_SEPARATE
            by_channel[row.channel] += [row.notices] if as_one else [[notice] for notice in row.notices]

    async def drain(name: str, messages: list[list[str]]) -> None:
        for place, notices in enumerate(messages):
            if wait := await _attempt(db, http, job, notices, name):
                async with db.begin() as tx:  # the rest would meet the same fault, and should keep their order
                    await deliveries.postpone(tx, list(chain(*messages[place + 1 :])), name, wait)
                return

    for result in await asyncio.gather(*(drain(*item) for item in by_channel.items()), return_exceptions=True):
        if result:
            raise result
    async with db.begin() as tx:
        return await deliveries.next_due(tx, job.name)


async def _attempt(db: Database, http: Http, job: Job, notices: list[str], name: str) -> float | None:
    """Send one message. Returns the seconds until it is tried again, if it will be."""
    async with db.begin() as tx:
        if not (claims := await deliveries.claim(tx, notices, name, _TIMEOUT + 10)):
            return None
        notice = await _notice(tx, job, [claim.notice_id for claim in claims], name)
        is_new = len(claims) == 1 and not claims[0].interrupted
        is_empty = is_new and routing.is_empty(job, name, notice.body)
        if is_empty and await deliveries.silence(tx, claims[0].notice_id, name):
            return None
    channel = job.channels.get(name)
    may_repeat = notice.body.type == "alert" or bool(channel and channel.deduplicates)
    error: DaybookError | None
    if not channel:
        error = ConfigError("The job file no longer has this channel")
    elif all(claim.interrupted for claim in claims) and not may_repeat:
        error = Transient("A worker stopped while it was sending", unsure=True)
    else:
        error = await _send(db, http, job, channel, notice)
    state, wait = _state_and_wait(job, min(claim.attempts for claim in claims), error, may_repeat)
    if error:
        log.warning("Notice %s to %s: %s", notice.id, name, error)
    reached = error is None or isinstance(error, PartlyDelivered) or (isinstance(error, Transient) and error.unsure)
    async with db.begin() as tx:
        await deliveries.settle(
            tx, claims, name, state, error=str(error) if error else None, wait=wait, reached=reached
        )
    return wait


async def _notice(tx: Tx, job: Job, ids: list[str], channel: str) -> Notice:
    """One notice, or several amendments as one. However late it goes, it has its batch's present figures."""
    first, *others = await outbox.read(tx, ids)
    body = _body.validate_python(first.body)
    if isinstance(body, PeriodBody):
        body = await with_present_figures(tx, job, first.stored_id, body)
        if others and isinstance(body, PeriodAmendment):
            body.merged = [other.body["label"] for other in others]
            return Notice(f"{first.id}:and-{len(others)}", body, job.timezone)
    elif isinstance(body, WindowBody) and (present := await present_digest(tx, body.batch_key or "")):
        if route := routing.route_of(job, channel, body):
            body = await routing.narrow(tx, channel, route, body, present)
            others = [other for other in others if other.body.get("selection")]
        else:
            figures = WindowBody.model_fields.keys() - Body.model_fields.keys()
            body = body.model_copy(update={name: getattr(present, name) for name in figures})
    if not (others and isinstance(body, Amendment)):
        return Notice(first.id, body, job.timezone)
    body.merged_count = len(others)
    body.merged = [_amended(Amendment.model_validate(other.body)) for other in others[:_MOST_MERGED]]
    return Notice(f"{first.id}:and-{len(others)}", body, job.timezone)


def _amended(body: Amendment) -> AmendedBatch:
    before, after = (counts.fetched if counts else None for counts in (body.previous.counts, body.counts))
    return AmendedBatch(
        batch_key=body.batch_key or "", fetched_before=before, fetched=after, new_urgent_count=body.new_urgent_count
    )


async def _send(db: Database, http: Http, job: Job, channel: Channel, notice: Notice) -> DaybookError | None:
    try:
        async with asyncio.timeout(_TIMEOUT):
            if channel.takes_files:
                notice = Notice(notice.id, notice.body, notice.timezone, await attachments(db, job, notice.body))
            await channel.deliver(notice, http)
    except TimeoutError:
        return Transient(f"The channel took more than {_TIMEOUT} s", unsure=True)
    except DaybookError as error:
        return Transient(str(error)) if error.kind == "store" else error
    except Exception as error:
        log.exception("A channel failed")
        return safe(error)
    return None


def _state_and_wait(job: Job, attempts: int, error: DaybookError | None, may_repeat: bool) -> tuple[str, float | None]:
    if error is None:
        return "sent", None
    if not isinstance(error, Transient):
        return "failed", None
    if error.unsure and not may_repeat:
        return "unknown", None
    if attempts >= ATTEMPTS:
        return "unknown" if error.unsure else "failed", None
    # Steeper than other retries: with the default of 1 s, the attempts span five hours.
    backoff = min(max(job.retry.wait(1), 0.1) * 3 ** (attempts - 1), _LONGEST_WAIT)
    return "pending", max(backoff, min(error.retry_after or 0, _LONGEST_WAIT))
