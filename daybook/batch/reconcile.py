"""The proof that a batch needs before it may complete."""

from daybook.batch.plausibility import check_answers
from daybook.batch.volume import missed_level
from daybook.errors import Contract, Exhausted
from daybook.ledger import answers, batches, labels, moves, reads, tickets
from daybook.ledger.batches import Batch
from daybook.messages import Counts
from daybook.servers.postgres.db import Record, Tx


async def reconcile(tx: Tx, batch: Batch, row: Record) -> bool:
    """True if the batch is proved, False if it has more to do; raises if it cannot be proved.

    `row` is the batch's, from `batches.lock`.
    """
    read = await reads.get(tx, batch.id)
    await labels.recount(tx, batch.id)
    counts = batches.counts(await batches.summary(tx, batch.id))
    if counts.pending or not (read.done and read.placed):
        if row.watermark >= read.last_seq:
            # Tickets are pending below the watermark; reset it so that the next pass finds them.
            await labels.lower_watermark(tx, batch.id, 0)
        return False
    if not read.proved and not await _prove_read(tx, batch, read, counts):
        return False
    if counts.failed:
        why = await tx.value(
            "select min(reason) from daybook.labels where batch_id = :id and state = 'failed'", id=batch.id
        )
        raise Exhausted(f"{counts.failed:,} of {counts.fetched:,} tickets are in the failure queue. {why}")
    await check_answers(tx, batch, counts)
    if read.proved and read.low_volume and not await missed_level(tx, batch.job, batch.window, counts.fetched):
        await reads.set_proved(tx, batch.id, read.proof, low_volume=False)  # late tickets have filled it
    return True


async def _prove_read(tx: Tx, batch: Batch, read: Record, counts: Counts) -> bool:
    """False if the window is to be read a second time first."""
    unseen = await moves.unseen(tx, batch.id)  # stored earlier, and no longer listed: they make up for no missing one
    former = [] if read.replaces is None else unseen  # only the former source has these
    fetched, listed = counts.fetched - len(former), counts.fetched - len(unseen)
    expected = (read.source_total or 0) - read.outside - read.moved
    low_volume = bool(await missed_level(tx, batch.job, batch.window, fetched))
    # Either the total is capped, or tickets were deleted meanwhile, and those can hide missing ones.
    exceeds_total = read.source_total is not None and listed > read.source_total
    if not batch.accepted:
        if read.doubt:
            raise Contract(read.doubt)
        if (listed < expected or read.shrank or exceeds_total or low_volume) and not read.second:
            await reads.start_over(tx, batch.id, second=True)
            return False
        await _check_rows(tx, batch, read, listed, expected)
    if former:
        await answers.erase_reasons(tx, batch.id, former)
        await moves.remove(tx, batch.id, former)
    if unseen:
        await moves.clear_unseen(tx, batch.id)
    meets_total = read.source_total is not None and not exceeds_total
    proof = "total" if meets_total else "second_read" if read.second else "nothing"
    await reads.set_proved(tx, batch.id, "nothing" if batch.accepted else proof, low_volume=low_volume)
    return True


async def _check_rows(tx: Tx, batch: Batch, read: Record, listed: int, expected: int) -> None:
    if listed + read.copies < expected:
        raise Contract(f"The source counts {expected:,} tickets, but two reads brought only {listed:,}")
    if listed * 4 < (read.replaces or 0):
        raise Contract(
            f"The job's source has changed, and has {listed:,} tickets where the former one had "
            f"{read.replaces:,}. Check its address and scope"
        )
    rows = reads.Position.of(read)
    # A rejected row may have lost its id, so any stored ticket may be its former self.
    were_usable = rows.is_unusable and await tickets.any_usable(tx, batch.id, with_unseen=bool(rows.brought_rejected))
    if why := rows.misread(were_usable=were_usable):
        raise Contract(why)
