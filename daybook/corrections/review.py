"""What to ask people: the tickets that lack a label, those that would teach most, and some drawn at random."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from daybook.corrections import pool
from daybook.corrections.flagged import ToReview as ToReview
from daybook.corrections.flagged import flagged
from daybook.errors import ConfigError, Transient
from daybook.jobs.model import Job
from daybook.labelling.training.models import local_of
from daybook.ledger import draws, review_claims
from daybook.ledger.draws import Draw
from daybook.ledger.review_claims import Reviewer as Reviewer
from daybook.servers.postgres.db import Database, Record
from daybook.servers.postgres.review_index import UNCERTAIN

if TYPE_CHECKING:
    from daybook.models.local.beliefs import Beliefs
    from daybook.models.local.ngrams import Array

RANDOM_EVERY = 5  # of so many questions, the last is drawn at random
_LIKELIEST = 5  # categories
_OF_CATEGORY = 2000  # tickets that a review of one category adds to its pool
log = logging.getLogger(__name__)


async def review(
    db: Database,
    job: Job,
    *,
    key: str | None = None,
    category: str | None = None,
    limit: int = 50,
    reviewer: Reviewer | None = None,
) -> list[ToReview]:
    """Any beginning of the list is a good shorter review. The random draws are recorded.

    A `reviewer` claims the tickets, and gets those of another only when no free one is left.
    """
    if not job.classify:
        return []
    categories = (
        [one for one in job.classify.categories if category in (one, job.classify.parent_of(one))] if category else None
    )
    if category and not categories:
        raise ConfigError(f"{job.name} has no such category. It has: {', '.join(sorted(job.classify.categories))}")
    while reviewer:  # choosing takes seconds, so it holds no lock, and begins again if a colleague was faster
        async with db.begin() as tx:
            claimed = await review_claims.of_others(tx, job.name, reviewer)
        if not (found := await _choose(db, job, key, categories, limit, claimed)):
            break
        async with db.begin() as tx:
            if await review_claims.claim(tx, job.name, reviewer, {ticket.ticket_id for ticket in found}):
                return found
    return await _choose(db, job, key, categories, limit, ())


async def _choose(
    db: Database, job: Job, key: str | None, categories: list[str] | None, limit: int, claimed: Collection[str]
) -> list[ToReview]:
    async with db.begin() as tx:
        most = limit + len(claimed)
        first = await flagged(tx, job.name, batch_key=key, categories=categories, limit=most, uncertain=False)
        first = [ticket for ticket in first if ticket.ticket_id not in claimed][:limit]
        if not (room := limit - len(first)):
            return first
        around = await pool.sample(tx, job, key, None, max(pool.SIZE, most))
        offered = await pool.sample(tx, job, key, categories, max(_OF_CATEGORY, most)) if categories else around
        corrected = await pool.corrected(tx, job)
        unasked = [row for row in offered if not row.correction and row.ticket_id not in claimed]
        room = min(room, len(unasked))
        drawn = _draw(offered, unasked[: room // RANDOM_EVERY])
        recorded = [Draw(row.batch_id, row.ticket_id, row.answer, row.answered_by) for row in drawn if row.answer]
        await draws.record(tx, job.name, recorded, narrowed=bool(categories))
    if not unasked:
        return first
    # A correction leaves this order as it is, so the next round finds the texts already compared.
    rows = list({(row.batch_id, row.ticket_id): row for row in (*around, *offered, *corrected)}.values())
    embeddings = await _embeddings(db, job, rows)
    return first + await asyncio.to_thread(_ask, job, rows, embeddings, unasked, room, claimed)


def _draw(offered: Sequence[Record], asked: Sequence[Record]) -> Sequence[Record]:
    """Up to the last that is asked. To pass over those that people have labelled or claimed would bias the rest."""
    return offered[: offered.index(asked[-1]) + 1] if asked else []


async def _embeddings(db: Database, job: Job, rows: Sequence[Record]) -> "Array | None":
    from daybook.labelling.embeddings import Held, embed_held  # heavy

    if not ((settings := local_of(job)) and settings.embeddings):
        return None
    try:
        return await embed_held(db, settings.embeddings, [Held(row.batch_key, row.text_hash, row.text) for row in rows])
    except (ConfigError, Transient) as error:  # a reviewer's machine need not have what the workers have
        log.warning("The review goes by wording alone: %s", error)
        return None


def _ask(
    job: Job,
    rows: Sequence[Record],
    embeddings: "Array | None",
    unasked: Sequence[Record],
    count: int,
    claimed: Collection[str],
) -> list[ToReview]:
    from daybook.models.local.beliefs import Beliefs, Case  # heavy
    from daybook.models.local.questions import choose

    beliefs = Beliefs([Case(row.text, row.answer, row.correction) for row in rows], embeddings)
    places = {(row.batch_id, row.ticket_id): place for place, row in enumerate(rows)}
    cases = [places[row.batch_id, row.ticket_id] for row in unasked]
    random, others = cases[: count // RANDOM_EVERY], cases[count // RANDOM_EVERY :]
    elsewhere = [case for case, row in enumerate(rows) if row.ticket_id in claimed and not row.correction]
    chosen = choose(
        beliefs, others, count - len(random), asked=random + elsewhere, unsure=[_doubt(row) for row in rows]
    )
    for number, case in enumerate(random, 1):
        chosen.insert(number * RANDOM_EVERY - 1, case)
    drawn = set(random)
    return [_question(job, rows[case], beliefs, case, drawn=case in drawn) for case in chosen]


def _is_overruled(row: Record) -> bool:
    return row.llm_category not in (None, row.category)


def _doubt(row: Record) -> float:
    if row.correction:
        return 0
    return max(0.5 * _is_overruled(row), 0 if row.confidence is None else 1 - row.confidence)


def _question(job: Job, row: Record, beliefs: "Beliefs", case: int, *, drawn: bool) -> ToReview:
    assert job.classify
    ranked = dict.fromkeys((*beliefs.ranked(case), *job.classify.categories))
    likeliest = [name for name in ranked if name in job.classify.categories][:_LIKELIEST]
    if drawn:
        state = "random"
    elif row.confidence is not None and row.confidence < UNCERTAIN:
        state = "uncertain"
    else:
        state = "disputed" if _is_overruled(row) or likeliest[0] != row.category else "typical"
    facts = {"state": state, "input_hash": row.text_hash.hex(), "likeliest": likeliest}
    return ToReview.model_validate(row._asdict() | facts)
