"""The tickets that a review chooses among."""

from daybook.corrections import pool
from daybook.ledger import registry
from daybook.ledger.draws import LOT
from tests.board.history import add_job


async def test_the_sample_of_large_batches_is_exactly_their_lowest_lots(db, monkeypatch):
    monkeypatch.setattr(pool, "SIZE", 3000)
    sizes = iter([9000, 1000])
    await add_job(db, "tickets", 2, lambda window: next(sizes))
    async with db.begin() as tx:
        job = await registry.stored_job(tx, "tickets")
        by_lot = await tx.all(
            f"select ticket_id, category from daybook.tickets t join daybook.labels using (batch_id, seq) order by {LOT}"
        )
        whole, narrowed = [await pool.sample(tx, job, None, only, 3000) for only in (None, ["bug"])]
    assert [row.ticket_id for row in whole] == [row.ticket_id for row in by_lot[:3000]]
    assert [row.ticket_id for row in narrowed] == [row.ticket_id for row in by_lot if row.category == "bug"]
