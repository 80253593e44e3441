"""What people were told is put right: once, when it matters, and without a flood."""

import asyncio
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from aiosmtpd.smtp import SMTP

from daybook.corrections.apply import Correction
from tests.channels.test_email import Inbox
from tests.support.world import DAY, ZONE, midnight, reply, until

NOON = midnight(DAY) + timedelta(hours=12)


async def recorded(app):
    return [row.id for row in await app.sql("select id from daybook.notices where type = 'amendment' order by id")]


async def correct(app, *tickets, category="other", urgency=None):
    await app.client.labels.correct(app.name, [Correction(ticket, category, urgency) for ticket in tickets])


async def test_a_day_is_amended_once_for_each_material_change_and_each_newly_urgent_ticket(app, world):
    world.fill(48)
    for number in range(12):  # more than a digest names
        world.ticket(NOON, text=f"An urgent crash of kind {'x' * number}")
    await app.start()
    await app.run()

    world.ticket(NOON, text="A late parcel")
    await app.run(reread=True)
    await correct(app, "T-0")
    assert await recorded(app) == []
    await correct(app, "T-3")  # small changes add up
    [first] = await until(lambda: world.sent("amendment"))
    assert (first["previous"]["counts"]["fetched"], first["counts"]["fetched"], first["new_urgent"]) == (60, 61, [])
    assert {category["name"]: category["count"] for category in first["categories"]}["other"] == 2
    assert first.keys() > world.sent("digest")[0].keys()
    await app.run(reread=True)
    assert await recorded(app) == [f"{app.key()}:amendment:1"]

    await correct(app, "T-59", category="bug", urgency="low")
    world.ticket(NOON, ticketId="secret", text="An urgent parcel")
    await app.run(reread=True)
    second = (await until(lambda: world.sent("amendment")[1:]))[0]
    assert (second["urgent_count"], [ticket["ticket_id"] for ticket in second["new_urgent"]]) == (12, ["secret"])
    assert (second["number"], second["previous"]["as_of"]) == (2, first["as_of"])

    await until(lambda: app.sql("select 1 from daybook.deliveries having bool_and(state = 'sent')"))
    await app.client.resend(f"{app.key()}:digest", "webhook")
    assert (await until(lambda: world.sent("digest")[1:]))[0]["counts"]["fetched"] == 62

    assert (await app.cli("forget", app.name, "secret")).status == 0
    await correct(app, "T-6")
    assert "secret" not in repr(
        await app.sql("select body from daybook.notices union select digest from daybook.ledger")
    )

    app.job["classify"]["categories"]["defect"] = app.job["classify"]["categories"].pop("bug")
    app.save()
    assert (await app.cli("reclassify", app.name, "--rename", "bug=defect", "--yes")).status == 0
    await app.run(reread=True)
    assert len(await recorded(app)) == len(world.sent("amendment")) == 2


async def test_a_digest_that_reached_nobody_is_not_amended_but_goes_with_the_present_figures(app, world):
    world.fill(5), world.fill(5, "2026-09-05")
    world.hook_fault = lambda body: reply(410)
    await app.start()
    await app.run()
    await (await app.client.backfill(app.name, "2026-09-05", "2026-09-05")).wait()
    now = datetime.now(ZoneInfo(ZONE))
    app.job["quiet_hours"] = f"{now - timedelta(hours=1):%R}-{now + timedelta(hours=2):%R}"
    app.save()
    world.hook_fault = lambda body: None
    world.fill(5, "2026-09-07")
    await app.run("2026-09-07")

    for day in ("2026-09-05", DAY, "2026-09-07"):
        world.fill(20, day)
        await app.run(day, reread=True)
    assert await recorded(app) == []
    await app.client.resend(f"{app.key()}:digest")
    assert (await until(lambda: world.sent("digest")[1:]))[0]["counts"]["fetched"] == 25

    await correct(app, "T-1", category="bug", urgency="high")
    assert len(await recorded(app)) == 1
    await correct(app, "T-1", category="bug", urgency="low")  # while quiet hours hold the amendment
    assert await recorded(app) == []


async def test_a_mail_that_one_recipient_refused_is_amended_for_the_others(app, world):
    inbox = Inbox()
    server = await asyncio.get_running_loop().create_server(lambda: SMTP(inbox, hostname="mail.test"), "127.0.0.1", 0)
    mail = {"type": "email", "host": "127.0.0.1", "port": server.sockets[0].getsockname()[1], "security": "none"}
    mail |= {"sender": "daybook@example.com", "to": ["gone@example.com", "ops@example.com"]}
    app.job |= {"notify": [mail], "report": {"attach": []}}
    world.fill(5)
    async with server:
        await app.start()
        assert "refused gone@example.com" in (await app.run()).undelivered[0]
        await correct(app, "T-1", category="bug", urgency="high")
        assert len(await recorded(app)) == 1
        await until(lambda: inbox.recipients == ["ops@example.com"] * 2)


async def test_the_amendments_of_a_backfill_go_as_one(app, world):
    days = [f"2026-09-0{day}" for day in range(1, 8)]
    for day in days:
        world.fill(2, day)
    await app.start()
    await asyncio.gather(*map(app.run, days))
    for day in days[1:]:
        world.fill(4, day)
    world.ticket(midnight(days[2]), ticketId="late", text="An urgent crash")

    await (await app.client.backfill(app.name, days[0], days[-1], reread=True)).wait()

    await until(lambda: app.sql("select 1 from daybook.deliveries having bool_and(state = 'sent')"))
    [amendment] = world.sent("amendment")
    assert (amendment["batch_key"], amendment["new_urgent"][0]["ticket_id"]) == (app.key(days[2]), "late")
    assert [(other["fetched_before"], other["fetched"]) for other in amendment["merged"]] == [(2, 6)] * 5


async def test_confirming_a_label_counts_the_day_again_only_if_that_label_was_degraded(app, world):
    world.fill(3)
    await app.start()
    await app.run()
    before = await app.client.digest(app.key())

    await correct(app, "T-0", category="billing")
    assert await app.client.digest(app.key()) == before
    assert await app.sql("select 1 from daybook.results where ticket_id = 'T-0' and labeller = 'person'")

    await app.sql("update daybook.labellers set degraded = 'excerpt' where kind = 'llm' returning id")
    await correct(app, "T-1", category="bug")
    assert (await app.client.digest(app.key()))["degraded"] == {"excerpt": 1}
