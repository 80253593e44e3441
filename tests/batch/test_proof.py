"""A day that is short, misread or mixed does not pass for a whole one."""

import random
from datetime import date, timedelta

from daybook.notices.bodies import Digest
from daybook.notices.wording import compose
from daybook.reports.usual import MAX_WINDOWS, missed_level
from tests.support.world import DAY, ZONE, World, midnight, reply, until

NEXT = "2026-09-07"


def without_total(page):
    return page | {"total": None}


async def test_a_misread_api_completes_nothing_until_that_is_accepted(app, world):
    today, latest = world.fill(40), world.fill(40, NEXT)
    bodies = {
        "ignore the window": {"items": latest, "nextCursor": None, "total": 40},
        "next_cursor": {"items": today[:5], "next_cursor": "5"},
        "fields.text": {"items": [{"body" if k == "text" else k: v for k, v in row.items()} for row in today]},
        "not valid tickets": {"items": [row | {"ticketId": None} for row in today], "nextCursor": None},
        "have no text": {"items": [row | {"text": None} for row in world.fill(200)], "nextCursor": None},
    }
    await app.start()
    for sign, body in bodies.items():
        world.page_fault = lambda offset, body=body: reply(200, body)
        outcome, checked = await app.run(), await app.cli("check", app.name, "--day", DAY)
        assert (outcome.status, outcome.error_kind, checked.status) == ("failed", "contract", 1)
        assert sign in outcome.error and sign in " ".join(checked.out.split())
    assert not world.sent("digest")

    assert (await app.cli("resume", app.key(), "--accept", "they were phone calls")).status == 0
    assert (world.sent("digest")[0]["accepted"], (await app.batch()).proved_against) == (
        "they were phone calls",
        "nothing",
    )


async def test_a_reread_that_finds_no_texts_erases_none(app, world):
    world.fill(20)
    await app.start()
    await app.run()
    world.edit_page = lambda page: page | {"items": [row | {"text": ""} for row in page["items"]]}
    await app.run(reread=True)
    assert await app.labels() == world.expected


async def test_a_deletion_and_an_arrival_that_cancel_out_hide_no_ticket(app, world):
    def swap(offset):
        if len(world.pages) == 3:
            world.ticket(midnight(DAY) + timedelta(hours=23))
            world.rows.pop(150)

    world.fill(350)
    world.page_fault = swap
    await app.start()
    assert (await app.run()).status == "completed"
    assert await app.labels() == world.expected


async def test_a_long_read_that_meets_its_total_is_only_spot_checked(app, world):
    world.fill(110)
    app.job["source"]["page_size"] = 10
    await app.start()
    await app.run()
    assert (len(world.pages), world.sent("digest")[0]["proved_against"]) == (11 + 2, "total")
    assert "against the source's total" in (await app.cli("show", app.key())).out
    assert "1 against the source's total" in (await app.cli("verify", app.name, "--from", DAY, "--to", DAY)).out


async def test_a_capped_total_proves_nothing(app, world):
    world.fill(250)
    world.edit_page = lambda page: page | {"total": 200}
    await app.start()
    assert (await app.run()).counts.fetched == 250
    assert world.sent("digest")[0]["proved_against"] == "second_read"


async def test_the_same_tickets_under_fresh_cursors_are_stopped_early(app, world):
    rows = world.fill(50)
    world.page_fault = lambda offset: reply(200, {"items": random.sample(rows, 25), "nextCursor": str(offset + 1)})
    await app.start()
    assert "same tickets again" in (await app.run()).error
    assert len(world.pages) < 60


async def test_a_suspiciously_quiet_day_is_read_again_and_its_digest_is_not_green(app, world):
    days = [str(date(2026, 9, 1) + timedelta(days=number)) for number in range(8)]
    for day in days[:7]:
        world.fill(25, day)
    world.edit_page = without_total
    await app.start()
    for day in days[:6]:
        await app.run(day)
    world.page_fault = lambda offset: reply(200, {"items": []}) if len(world.pages) == 7 else None
    assert (await app.run(days[6])).counts.fetched == 25
    await app.run(days[7])
    digests = [Digest.model_validate(body) for body in world.sent("digest")][5:]
    assert [(d.proved_against, compose(d, "en", ZONE).severity) for d in digests] == [
        ("nothing", "ok"),
        ("second_read", "ok"),
        ("second_read", "warning"),
    ]
    assert [(alert["batch_key"], alert["cause"]) for alert in world.sent("alert")] == [(app.key(days[7]), "low_volume")]


async def test_a_public_holiday_of_the_jobs_zone_may_be_quiet(app, world):
    await app.start()
    for day in ("2026-09-10", "2026-09-17", "2026-09-24"):
        world.fill(25, day)
        await app.run(day)
    await app.run("2026-10-01")
    assert not world.sent("alert")
    await app.run("2026-10-15")
    assert len(world.sent("alert")) == 1


def test_weekends_and_small_desks_raise_next_to_no_false_alarm():
    chance, alarms, days = random.Random(1), 0, 0
    for level in (1, 5, 20, 50, 200, 2000):
        for weekend in (0, 0.2, 1):
            for first in range(7):
                counts = []
                for day in range(first, first + 140):
                    mean = level * (weekend if day % 7 > 4 else 1) * chance.lognormvariate(0, 0.15)
                    count = max(0, round(chance.gauss(mean, mean**0.5)))
                    alarms += bool(missed_level(count, counts[-7::-7][:MAX_WINDOWS], counts[-6:], 0.5))
                    counts.append(count)
                days += len(counts)
    assert alarms / days < 1 / 2000
    assert missed_level(0, [], [100] * 6, 0.5) == missed_level(30, [100] * 3, [100] * 6, 0.5) == 100


async def test_the_next_firing_takes_in_what_came_late_and_leaves_other_days_alone(app, world):
    async def fire(day):
        nominal = midnight(day) + timedelta(days=1, hours=8)
        temporal = await app.client.temporal()
        firing = {"job": app.name, "nominal": nominal.isoformat()}
        await temporal.execute_workflow("Fire", firing, id=f"{app.name}-{day}", task_queue=app.name)
        await until(lambda: any(digest["batch_key"] == app.key(day) for digest in world.sent("digest")))
        await until(lambda: app.sql("select 1 from daybook.reads having max(coalesce(looks_left, 0)) = 0"))

    world.fill(5)
    world.fill(5, NEXT)
    world.edit_page = without_total
    await app.start()
    await fire(DAY)
    world.fill(10)
    await fire(NEXT)
    await until(lambda: world.sent("amendment"))
    before = await app.batch(NEXT)
    assert "only that it was read to the end" in (await app.cli("show", app.key(NEXT))).out
    verified = await app.cli("verify", app.key(NEXT))
    assert "Not proved against a total when they ran: 1. Their tickets have now been compared" in verified.out
    world.pages.pop()  # that of `verify`
    await fire("2026-09-08")
    assert await app.labels() == world.expected
    assert (set(world.paid.values()), len(world.pages)) == ({1}, 5)
    assert await app.batch(NEXT) == before.model_copy(update={"proved_against": "second_read"})


async def test_a_resume_or_a_reread_takes_only_the_present_source(app, world):
    world.fill(250)
    world.page_fault = lambda offset: reply(401) if offset == 200 else None
    await app.start()
    assert (await app.run()).status == "failed"
    app.job["source"]["page_size"] = 200
    app.save()
    assert ((await app.run()).status, [page["offset"] for page in world.pages]) == ("failed", [0, 100, 200, 200])

    async with World().running() as other:
        for number in range(30):
            other.ticket(midnight(DAY), ticketId=f"T-{number * 20}", text=f"Another parcel {'x' * number}")
        app.job["source"]["url"] = f"{other.url}/tickets"
        app.save()
        assert ((await app.run()).status, await app.labels()) == ("completed", other.expected)

        kept = dict(other.expected)
        other.rows.clear()
        other.ticket(midnight(DAY), ticketId="only one")
        app.job["source"]["query"] = {"brand": "mistaken"}
        app.save()
        assert "source has changed" in (await app.run(reread=True)).error
        assert ((await app.batch()).status, await app.labels()) == ("completed", kept)

    world.page_fault = lambda offset: None
    app.job["source"]["url"] = f"{world.url}/tickets"
    app.save()
    del world.rows[100:]
    assert (await app.run(reread=True)).counts.fetched == 100
    assert await app.labels() == {row["ticketId"]: world.expected[row["ticketId"]] for _, row in world.rows}


async def test_a_reread_is_judged_by_what_it_brought_and_not_by_what_was_stored(app, world):
    async def verified():
        result = await app.cli("verify", app.name, "--from", DAY, "--to", DAY)
        return result.status, " ".join(result.out.split())

    for row in world.fill(40):
        del row["sourceUpdatedAt"]
    await app.start()
    await app.run()
    del world.rows[:10]
    later = f"{NEXT}T12:00:00Z"
    for sign, total, edit in (
        ("counts 35 tickets", 35, {}),
        ("not valid tickets", 30, {"createdAt": f"{DAY}T12:00:00"}),
        ("have no text", 30, {"text": "", "sourceUpdatedAt": later}),
    ):
        body = {"items": [row | edit for _, row in world.rows], "total": total}
        world.edit_page = lambda page, body=body: page | body
        assert sign in (await app.run(reread=True)).error
        assert ((await app.batch()).status, await app.labels()) == ("completed", world.expected)
        status, said = await verified()
        assert status == 1 and sign in said

    world.edit_page = lambda page: page
    world.rows[0][1].update(text="", sourceUpdatedAt=later)
    outcome = await app.run(reread=True)
    assert (outcome.error, outcome.counts.fetched, outcome.counts.filtered) == (None, 40, 1)


async def test_different_tickets_under_one_id_are_rejected_and_copies_that_the_total_counts_pass(app, world):
    rows = world.fill(30)
    world.edit_page = lambda page: page | {"items": [row | {"ticketId": f"T-{n % 3}"} for n, row in enumerate(rows)]}
    await app.start()
    outcome = await app.run()
    assert (outcome.status, outcome.counts.rejected) == ("failed", 27)
    assert "same id" in outcome.error

    world.edit_page = lambda page: page | {"items": rows + rows[:3], "total": 33}
    assert ((await app.run()).status, await app.labels()) == ("completed", world.expected)
