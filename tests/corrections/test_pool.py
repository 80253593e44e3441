"""The tickets that a review chooses among, and that the local model learns from."""

import pytest

from daybook.corrections import pool
from daybook.corrections.apply import correct
from daybook.corrections.correction import Correction
from daybook.labelling.training.dataset import collect
from daybook.ledger import registry
from daybook.ledger.draws import LOT
from daybook.models.local.settings import Local
from tests.board.history import add_job


async def test_the_sample_of_large_batches_is_exactly_their_lowest_lots(db, monkeypatch):
    monkeypatch.setattr(pool, "SIZE", 3000)
    sizes = iter([9000, 1000])
    await add_job(db, "tickets", 2, lambda window: next(sizes))
    async with db.begin() as tx:
        job = await registry.stored_job(tx, "tickets")
        by_lot = await tx.all(
            f"select * from daybook.tickets t join daybook.labels using (batch_id, seq) order by {LOT}"
        )
        whole, narrowed = [await pool.sample(tx, job, None, only, 3000) for only in (None, ["bug"])]
    assert [row.ticket_id for row in whole] == [row.ticket_id for row in by_lot[:3000]]
    assert [row.ticket_id for row in narrowed] == [row.ticket_id for row in by_lot if row.category == "bug"]


@pytest.mark.parametrize(("reuses_ids", "learned"), [(True, "The first"), (False, "A later one")])
async def test_a_correction_teaches_about_its_own_ticket_and_no_other_with_that_id(db, reuses_ids, learned):
    await add_job(db, "tickets", 2, lambda window: 1)
    async with db.begin() as tx:
        first = await tx.value("update daybook.tickets set text = 'The first' where batch_id = 1 returning ticket_id")
        await correct(tx, "tickets", [Correction(first, "refund")], "Kim")
        await tx.execute(
            """update daybook.tickets set ticket_id = :id, text = 'A later one', source_updated_at = now()
               where batch_id = 2""",
            id=first,
        )
        await tx.execute("update daybook.reads set reuses_ids = :reuses", reuses=reuses_ids)
        job = await registry.stored_job(tx, "tickets")
        assert [row.text for row in await pool.corrected(tx, job)] == [learned]
    job = job.model_copy(update={"classify": job.classify.model_copy(update={"local": Local()})})
    assert list((await collect(db, job, None)).corrected) == [learned]
