"""How right a job's labels were before people looked at them, as their reviews show."""

from collections import defaultdict
from collections.abc import Container, Sequence
from datetime import date, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field

from daybook.ledger.corrections import LATEST_OF_TICKET
from daybook.ledger.draws import IS_BEGUN, LOT
from daybook.ledger.tickets import SAME_TICKET
from daybook.notices.bodies import Accuracy, Estimate
from daybook.reports.estimates import Draw, estimate, reached
from daybook.reports.field_accuracy import FieldAccuracy, by_field
from daybook.servers.postgres.db import PLANNER_FENCE, Record, Tx
from daybook.time.hours import local_date
from daybook.time.periods import PeriodSize
from daybook.time.windows import first_day

DAYS = 90
_MOST_WEEKS = 16  # a longer span is shown by month
_CONFUSIONS, _EXAMPLES = 10, 3

_LATEST = "select max(window_end) from daybook.ledger where job = :job and not ad_hoc and classified > 0"
_BATCHES = """
    select l.id, l.window_start, l.classified, d.body #>> '{classify,llm}' is not null as has_llm,
           least(l.classified, (select coalesce(sum(answered), 0) from daybook.spend where batch_key = l.batch_key))
               as sent
    from daybook.ledger l join daybook.definitions d on d.version = l.definition
    where l.job = :job and not l.ad_hoc and l.classified > 0 and l.window_end <= :until
      and l.window_end > cast(:until as timestamptz) - make_interval(days => :days)
    order by l.window_start
"""
_CATEGORY_SIZES = """
    select l.id, c.name, c.count as tickets
    from daybook.ledger l, jsonb_to_recordset(l.digest -> 'categories') c (name text, count bigint)
    where l.id = any(:batches)
"""
# SQL for the rows of a table, each with its ticket's `text_hash`.
_WITH_HASH = """
    select *, (select text_hash from daybook.tickets where ticket_id = r.ticket_id and batch_id = r.batch_id) from {0} r
"""
# `moves` are the runs of `reclassify --learned`. The label history has them too, but a row for each ticket.
_DRAWS = f"""
    with moves as materialized (
        select l.id as batch_id, a.at, cast(a.detail ->> 'changed' as float) / l.classified as share
        from daybook.ledger l join daybook.audit a using (batch_key)
        where l.id = any(:batches) and a.action = 'reclassify' and a.detail ->> 'model' is not null)
    select t.batch_id, t.drawn_at, t.category as given, t.category = c.category as is_right, t.narrowed,
           (c.corrected_at < t.drawn_at) is true as known, t.ticket_id,
           (select coalesce(sum(share), 0) from moves
            where batch_id = t.batch_id and at > least(t.drawn_at, c.corrected_at)) as moved
    from ({_WITH_HASH.format("daybook.draws")}) t left join lateral ({LATEST_OF_TICKET}) c on true
    where t.job = :job and t.batch_id = any(:batches) and {IS_BEGUN} order by {LOT}
"""
# The history keeps a category's name as it was, so the person's is taken from before any renaming too.
_REVIEWED = f"""
    reviewed as (
        select distinct on (t.ticket_id, t.batch_id) t.ticket_id, t.batch_id, c.corrected_at, t.category as given,
               coalesce((select category from daybook.past_labels
                         where ticket_id = t.ticket_id and batch_id = t.batch_id and changed_at > c.corrected_at
                           and cause = 'rename' order by id limit 1), c.category) as chosen
        from daybook.corrections c
        cross join lateral ({_WITH_HASH.format("daybook.past_labels")} where ticket_id = c.ticket_id {PLANNER_FENCE}) t
        where c.job = :job and not c.undone and c.corrected_at >= :since and t.batch_id = any(:batches)
          and t.cause = 'correction' and t.state = 'classified' and {SAME_TICKET}
          and (select kind from daybook.labellers where id = t.labeller_id) <> 'person'
        order by t.ticket_id, t.batch_id, c.number desc, t.id desc
    )"""
_CONFUSED = f"""
    with {_REVIEWED}, wrong as materialized (select * from reviewed where given <> chosen)
    select given, chosen as right, tickets, (
        select coalesce(jsonb_agg(e), '[]') from (
            select t.ticket_id, t.text from wrong w
            cross join lateral (select ticket_id, text from daybook.tickets
                                where ticket_id = w.ticket_id and batch_id = w.batch_id {PLANNER_FENCE}) t
            where (w.given, w.chosen) = (g.given, g.chosen) and t.text <> ''
            order by w.corrected_at desc, t.ticket_id limit {_EXAMPLES}) e) as examples
    from (select given, chosen, count(*) as tickets from wrong group by 1, 2 order by 3 desc, 1, 2
          limit {_CONFUSIONS}) g
    order by tickets desc, given, chosen
"""


class Period(Estimate):
    start: date
    tickets: int
    spared: float | None


class CategoryAccuracy(Estimate):
    """Of the tickets that were given this category."""

    category: str


class Example(BaseModel):
    ticket_id: str
    text: str


class Confusion(BaseModel):
    given: str
    right: str
    tickets: int
    examples: list[Example]


class AccuracyReport(Accuracy):
    step: PeriodSize = "week"
    periods: list[Period] = []
    categories: list[CategoryAccuracy] = []
    """Those with a random review, the one with most first."""
    confusions: list[Confusion] = []
    """From all reviews, and not only the random ones."""
    fields: list[FieldAccuracy] = []
    """Those with a random review."""


class Reviews(BaseModel, extra="forbid"):
    """The tickets behind one of a report's figures."""

    outcome: Literal["answered", "wrong", "skipped", "confused"]
    days: int = Field(DAYS, ge=1, le=3660)
    given: str | None = None
    """The category that they had. Of a confusion, `right` is the one that people chose."""
    right: str | None = None


async def reviewed_tickets(tx: Tx, job: str, which: Reviews) -> list[tuple[int, str]]:
    """Each one's batch and id."""
    batches, draws = await _gather(tx, job, await tx.value(_LATEST, job=job), which.days)
    if which.outcome == "confused" and batches:
        rows = await tx.all(
            f"with {_REVIEWED} select batch_id, ticket_id from reviewed where given = :given and chosen = :right",
            job=job,
            batches=[one.id for one in batches],
            since=batches[0].window_start,
            **which.model_dump(include={"given", "right"}),
        )
        return [(row.batch_id, row.ticket_id) for row in rows]
    outcomes: Container[bool | None] = {"wrong": (False,), "skipped": (None,)}.get(which.outcome, (True, False))
    own = (draw for draw in draws if (draw.given == which.given if which.given else not draw.narrowed))
    return [(draw.batch_id, draw.ticket_id) for draw in own if draw.is_right in outcomes]


async def recent_accuracy(tx: Tx, job: str, until: datetime) -> Accuracy | None:
    """For a digest. None while nobody answers random draws, so that a job without reviews is not nagged."""
    if not await tx.value("select true from daybook.draws where job = :job limit 1", job=job):
        return None
    found = Accuracy(days=DAYS, **_figures(*await _gather(tx, job, until, DAYS)))
    return found if found.reviews else None


async def accuracy_report(tx: Tx, job: str, zone: str, days: int) -> AccuracyReport:
    """For the days up to the job's latest labels."""
    batches, draws = await _gather(tx, job, await tx.value(_LATEST, job=job), days)
    report = AccuracyReport(days=days, **_figures(batches, draws))
    if not batches:
        return report
    if batches[-1].window_start - batches[0].window_start > timedelta(weeks=_MOST_WEEKS):
        report.step = "month"
    periods = defaultdict(list)
    for batch in batches:
        day = local_date(zone, batch.window_start)
        periods[first_day(day, report.step)].append(batch)
    report.periods = [Period(start=start, **_figures(own, draws)) for start, own in periods.items()]
    report.categories = await _by_category(tx, batches, draws)
    report.fields = await by_field(tx, job, {batch.id: batch.classified for batch in batches})
    confused = await tx.all(_CONFUSED, job=job, batches=[one.id for one in batches], since=batches[0].window_start)
    report.confusions = [Confusion(**row._asdict()) for row in confused]
    return report


async def _gather(tx: Tx, job: str, until: datetime | None, days: int) -> tuple[list[Record], list[Draw]]:
    batches = await tx.all(_BATCHES, job=job, until=until, days=days)
    draws = await tx.all(_DRAWS, job=job, batches=[batch.id for batch in batches])
    return batches, reached(Draw(*row) for row in draws)


def _figures(batches: Sequence[Record], draws: Sequence[Draw]) -> dict[str, Any]:
    """For all labels of these batches."""
    sizes = {batch.id: batch.classified for batch in batches}
    found = estimate(sizes, (draw for draw in draws if not draw.narrowed))
    with_llm = [batch for batch in batches if batch.has_llm]
    sent, labels = sum(batch.sent for batch in with_llm), sum(batch.classified for batch in with_llm)
    return found.model_dump() | {"tickets": sum(sizes.values()), "spared": 1 - sent / labels if labels else None}


async def _by_category(tx: Tx, batches: Sequence[Record], draws: Sequence[Draw]) -> list[CategoryAccuracy]:
    """Here narrowed draws count too. Moves do not: their share of a batch says nothing about one category."""
    counts = await tx.all(_CATEGORY_SIZES, batches=[batch.id for batch in batches])
    sizes = {(row.id, row.name): row.tickets for row in counts}
    found = []
    for name in {draw.given for draw in draws if draw.is_right is not None}:
        of_category = {batch.id: sizes.get((batch.id, name), 0) for batch in batches}
        own = estimate(of_category, (draw._replace(moved=0) for draw in draws if draw.given == name))
        found.append(CategoryAccuracy(category=name, **own.model_dump()))
    return sorted(found, key=lambda one: (-one.reviews, one.category))
