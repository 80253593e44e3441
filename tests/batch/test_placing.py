"""A ticket is in one regular batch of its job."""

import asyncio
from datetime import timedelta

import pytest

from tests.support.world import DAY, midnight, reply, until

NEXT, THIRD = "2026-09-07", "2026-09-08"


def move(world, index, day, **changes):
    at, row = midnight(day) + timedelta(hours=1), world.rows[index][1]
    world.rows[index] = (at, row | {"createdAt": at.isoformat()} | changes)


async def counts(app, *days):
    return [((batch := await app.batch(day)).fetched, batch.classified) for day in days]


async def verify(app):
    return await app.cli("verify", app.name, "--from", DAY, "--to", NEXT)


async def test_a_ticket_whose_time_moves_takes_its_history_to_its_new_day(app, world):
    world.fill(6)
    await app.start()
    await app.run()
    await app.client.run(app.name, "20260905T160000Z..20260906T160000Z")
    move(world, 0, NEXT)
    move(world, 1, NEXT, text="It is a parcel after all")
    await app.run(NEXT)
    assert await counts(app, DAY, NEXT, "20260905T160000Z..20260906T160000Z") == [(4, 4), (2, 2), (6, 6)]
    assert (await app.client.digest(app.key()))["counts"]["fetched"] == 4
    history = "select batch_key, category, cause from daybook.label_history where ticket_id = 'T-1'"
    assert set(await app.sql(f"{history} and batch_key not like '%..%'")) == {
        (app.key(NEXT), "bug", "revision"),
        (app.key(NEXT), "shipping", None),
    }
    assert ((await verify(app)).status, set(world.paid.values())) == (0, {1})

    move(world, 0, DAY)
    await app.run(reread=True)
    assert (await counts(app, DAY, NEXT), (await verify(app)).status) == ([(5, 5), (1, 1)], 0)


@pytest.mark.parametrize("status", [503, 401])
async def test_an_outage_while_the_other_day_is_asked_for_does_not_make_two_tickets_of_one(app, world, status):
    world.fill(6)
    await app.start()
    await app.run()
    move(world, 1, NEXT, text="It is a parcel after all")
    world.page_fault = lambda _: reply(status) if world.pages[-1]["query"]["start"].startswith("2026-09-05") else None
    assert (await app.run(NEXT)).status in ("failed", "partial_failed")

    world.page_fault = lambda _: None
    assert (await app.run(NEXT)).status == "completed"
    assert await counts(app, DAY, NEXT) == [(5, 5), (1, 1)]


async def test_two_days_that_read_one_ticket_at_once_keep_the_newer(app, world):
    first, second = world.fill(4), world.fill(4, NEXT)
    newer = first[0] | {"createdAt": second[1]["createdAt"], "sourceUpdatedAt": second[1]["createdAt"]}

    async def in_step(offset):
        items = first if world.pages[-1]["query"]["start"].startswith("2026-09-05") else [*second, newer]
        await until(lambda: len(world.pages) >= 2)
        return reply(200, {"items": items, "nextCursor": None, "total": len(items)})

    world.page_fault = in_step
    await app.start()
    assert [outcome.status for outcome in await asyncio.gather(app.run(), app.run(NEXT))] == ["completed"] * 2
    assert (await counts(app, DAY, NEXT), (await verify(app)).status) == ([(3, 3), (5, 5)], 0)


async def test_tickets_that_were_stored_twice_are_found_and_a_reread_of_either_day_mends_them(app, world):
    world.fill(6)
    world.fill(6, NEXT)
    await app.start()
    await app.run()
    await app.run(NEXT)
    # As 0.1.0 left them: T-0 has since moved to the second day, and T-7 to the first.
    await app.sql("update daybook.tickets set ticket_id = 'T-0' where ticket_id = 'T-6'")
    await app.sql("update daybook.tickets set ticket_id = 'T-7' where ticket_id = 'T-1'")
    await app.sql("update daybook.tickets set text_hash = 'same', source_updated_at = null")
    world.rows[6][1]["ticketId"], world.rows[1][1]["ticketId"] = "T-0", "T-7"
    world.rows[6][1]["text"], world.rows[1][1]["text"] = "An invoice", "A crash"
    del world.rows[7], world.rows[0]
    found = await verify(app)
    assert found.status == 1 and f"also in {app.key(NEXT)}: 2" in found.out and "--reread" in found.out

    await app.run(reread=True)
    assert (await counts(app, DAY, NEXT), (await verify(app)).status) == ([(5, 5), (5, 5)], 0)


async def test_a_source_that_numbers_each_day_afresh_loses_no_ticket_and_shares_no_correction(app, world):
    await app.start()
    for day, count in ((DAY, 5), (NEXT, 1), (THIRD, 8)):
        if day == THIRD:
            world.rows.clear()  # as when an export is written over
        for number in range(count):
            world.ticket(midnight(day), ticketId=str(number), text=f"An invoice of {day}" if number else "Daily report")
        await app.run(day)
        if day == DAY:
            assert (await app.cli("correct", app.name, "3", "bug")).status == 0
    assert await counts(app, DAY, NEXT, THIRD) == [(5, 5), (1, 1), (8, 8)]
    assert await app.sql("select batch_key from daybook.results where category = 'bug'") == [(app.key(),)]
    assert (await app.cli("verify", app.name, "--from", DAY, "--to", THIRD)).status == 0
