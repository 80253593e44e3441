"""When a week's or a month's digest is sent, and when it is amended.

Both are decided from what is stored, after each batch and in each round of patrol. So the order of batches does not
matter, and what a crash leaves undone is done in the next round. The notice's id makes it once.
"""

from datetime import UTC, datetime, timedelta
from typing import TypeVar

from daybook.common.settings import Settings
from daybook.errors import ConfigError
from daybook.jobs.model import Job
from daybook.keys import BatchKey
from daybook.ledger import deliveries, outbox, periods, registry, told
from daybook.ledger.registry import JobRecord
from daybook.notices.bodies import Body, PeriodAmendment, PeriodBody, PeriodDigest
from daybook.notices.changes import is_material
from daybook.reports.periods import period_digest
from daybook.reports.ranges import entries_of
from daybook.servers.addresses import report_url
from daybook.servers.postgres.db import Tx
from daybook.time.periods import PeriodSize, named_period, period_at, period_before, windows_in
from daybook.time.windows import Window

AnyPeriod = TypeVar("AnyPeriod", bound=PeriodBody)

_MOST_MADE_UP = 3  # weeks or months, after an outage
_LEAST_PATIENCE = timedelta(hours=1)  # with a window that is running or about to
_FIGURES = PeriodBody.model_fields.keys() - Body.model_fields.keys() - {"report_url"}
_FINAL = ("skipped", "cancelled")


async def announce_periods(tx: Tx, job: Job, settings: Settings, now: datetime) -> bool:
    """Record the digests that are due. Returns whether there were any."""
    if not job.report.periods:
        return False
    await tx.lock(f"periods {job.name}")
    known, announced = await registry.known(tx, job.name), await periods.announced(tx, job.name)
    recorded = False
    for period in dict.fromkeys(job.report.periods):
        for extent in _owed(known, period, announced, now):
            if await _is_ready(tx, job, known, period, extent, now):
                await _record(tx, job, extent.label, settings, outbox.after_quiet_hours(job, now))
                recorded = True
    return recorded


async def amend_periods(tx: Tx, job: Job, settings: Settings, now: datetime) -> None:
    """Only patrol does this, so that a sitting of corrections brings one amendment."""
    if not job.classify:
        return
    await tx.lock(f"periods {job.name}")
    if not (changed := await periods.changed(tx, job.name)):
        return
    timeline = (await registry.known(tx, job.name)).timeline
    extents = [named_period(timeline, label)[1] for label in changed]
    # While a range is being redone its periods wait for each other, and then go as one message.
    start, end = min(one.start for one in extents), max(one.end for one in extents)
    if await _is_busy(tx, job, start, end):
        return
    for label, stamp in changed.items():
        await _replace_or_amend(tx, job, label, settings, now)
        await periods.set_seen(tx, digest_id(job.name, label), stamp)


async def send_now(tx: Tx, job: Job, label: str, settings: Settings) -> str:
    """For a person who asks: with no wait, and again on every channel if it went before. Returns the notice's id."""
    await tx.lock(f"periods {job.name}")
    _, extent = named_period((await registry.known(tx, job.name)).timeline, label)
    if extent.end > datetime.now(UTC):
        raise ConfigError(f"{extent.label} has not ended. It can be previewed now, and sent when it has")
    notice, body = digest_id(job.name, extent.label), await _record(tx, job, extent.label, settings, None)
    if not (channels := outbox.channels_for(job, body)):
        raise ConfigError(f"No channel of {job.name} takes this digest. Add one under notify")
    await deliveries.send_everywhere(tx, notice, channels)
    return notice


async def with_present_figures(tx: Tx, job: Job, notice: str, body: AnyPeriod) -> AnyPeriod:
    """For a notice that is about to go. The next amendment must start from what it says, so that is stored."""
    if not job.classify:
        return body
    present = await period_digest(tx, job, body.label)
    await periods.set_figures(tx, notice, _without_words(present).model_dump(mode="json", include=_FIGURES))
    return body.model_copy(update={name: getattr(present, name) for name in _FIGURES})


def digest_id(job: str, label: str) -> str:
    return outbox.notice_id(job, label, "period_digest")


def _owed(known: JobRecord, period: PeriodSize, announced: set[str], now: datetime) -> list[Window]:
    """The period that ended last, and the few that an outage has left out since one was announced. Never history."""
    latest, extent = [], period_at(known.timeline, period, now)
    for _ in range(_MOST_MADE_UP + 1):
        latest.append(extent := period_before(known.timeline, period, extent))
    sent = [place for place, one in enumerate(latest) if one.label in announced]
    return [one for one in reversed(latest[: max(sent, default=1)]) if one.label not in announced]


async def _is_ready(tx: Tx, job: Job, known: JobRecord, period: PeriodSize, extent: Window, now: datetime) -> bool:
    windows, wait = windows_in(known.timeline, extent), job.report.period_wait
    opened = await periods.last_opened(tx, job.name, extent.start, extent.end)
    if not opened or len(windows) < 2:
        return False
    since = period_before(known.timeline, period, extent).start  # a backfill may be bringing what to compare with
    if await _is_busy(tx, job, since, extent.end):
        return False
    entries = await entries_of(tx, job.name, windows)
    if not any(entry.digest for entry in entries):
        return False
    # Only a schedule says where a job begins. Someone who runs days by hand may yet run earlier ones.
    starts = known.since
    if starts and any(entry.batch_id and entry.window.end <= starts for entry in entries):
        starts = None
    awaited = [e for e in entries if not (e.digest or e.status in _FINAL or (starts and e.window.end <= starts))]
    return not awaited or now >= max(known.due(windows[-1]), opened) + wait


async def _is_busy(tx: Tx, job: Job, start: datetime, end: datetime) -> bool:
    return await periods.is_busy(tx, job.name, start, end, max(job.report.period_wait, _LEAST_PATIENCE))


async def _record(tx: Tx, job: Job, label: str, settings: Settings, due: datetime | None) -> PeriodDigest:
    body = await _to_store(tx, job, label, settings)
    await outbox.record(tx, job, digest_id(job.name, label), body, due)
    return body


async def _replace_or_amend(tx: Tx, job: Job, label: str, settings: Settings, now: datetime) -> None:
    """A window that was missing and has arrived is always news."""
    last = await told.withdraw_unsent(tx, await told.hold(tx, told.of_period(job.name, label)))
    body = await _to_store(tx, job, label, settings)
    if not last:
        await told.rewrite(tx, digest_id(job.name, label), body)
        return
    had = {window["label"] for window in last.body["windows"] if window["status"] == "completed"}
    arrived = [window.label for window in body.windows if window.status == "completed" and window.label not in had]
    if arrived or is_material(last.figures, body):
        number = last.number + 1
        amendment = PeriodAmendment(
            **body.model_dump(exclude={"type"}), number=number, previous=last.figures, arrived=arrived
        )
        notice = outbox.notice_id(job.name, label, "period_amendment", number)
        await outbox.record(tx, job, notice, amendment, outbox.after_quiet_hours(job, now), only=last.channels)


async def _to_store(tx: Tx, job: Job, label: str, settings: Settings) -> PeriodDigest:
    body = await period_digest(tx, job, label)
    body.report_url = report_url(settings, BatchKey.of(job.name, label))
    return _without_words(body)


def _without_words(body: PeriodDigest) -> PeriodDigest:
    """With no word from a ticket, there is nothing to erase. Delivery reads the whole of it anew."""
    return body.model_copy(update={"topics": [], "segments": [], "comparison": None})
