"""Several people review at once, with sheets and on the board."""

import asyncio
import csv
import re
from datetime import timedelta

from aiohttp import ClientSession, CookieJar

from daybook.board.serve import serving
from daybook.corrections.plan import Correction
from daybook.corrections.review import Reviewer


async def test_reviewers_get_different_tickets_and_an_old_sheet_overwrites_no_colleague(app, world):
    world.fill(60)
    await app.start()
    await app.run()

    async def asked(name, limit=10, minutes=30):
        reviewer = Reviewer(name, timedelta(minutes=minutes))
        return {one.ticket_id for one in await app.client.labels.review(app.name, limit=limit, reviewer=reviewer)}

    assert await asked("gone", minutes=0) == await asked("Ann") == await asked("Ann")
    shares = await asyncio.gather(asked("Ann"), asked("Bo"), asked("Cy"))
    assert (await app.cli("review", app.name, "--csv", "sheet.csv", "--limit", 10)).status == 0
    path = app.folder / "sheet.csv"
    sheet = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
    shares.append({row["ticket_id"] for row in sheet})
    async with serving(app.client, port=0) as url, ClientSession(url, cookie_jar=CookieJar(unsafe=True)) as browser:
        pages = [await (await browser.get(f"/jobs/{app.name}/review")).text() for _ in range(2)]
    first, reloaded = (set(re.findall(r'class="id">(.*?)<', page)) for page in pages)
    assert first == reloaded and [len(share) for share in (*shares, first)] == [10, 10, 10, 10, 20]
    assert len(first.union(*shares)) == 60
    assert len(await asked("Di")) == 10, "with no free ticket left, those that are claimed still need a review"

    async def hand_back(*categories, **cells):
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, sheet[0])
            writer.writeheader()
            writer.writerows(row | cells | {"category": name} for row, name in zip(sheet, categories, strict=False))
        return await app.cli("correct", app.name, "--file", path)

    async def labels():
        found = dict(await app.sql("select ticket_id, category from daybook.results"))
        return [found[ticket] for ticket in ids]

    ids, colleague = [row["ticket_id"] for row in sheet[:3]], app.client.acting_as("Kim")
    await colleague.labels.correct(app.name, [Correction(ids[0], "other")])
    done = await hand_back("bug", "bug", "bug")
    assert f"this file differs: {ids[0]}." in done.out and await labels() == ["other", "bug", "bug"]
    await colleague.labels.correct(app.name, [Correction(ids[1], "other")])
    await hand_back("bug", "bug", "billing", last_correction="0.0")
    assert await labels() == ["other", "other", "billing"], "only the sheet's own label gives way"
    assert "line 2: last_correction" in (await hand_back("bug", last_correction="yes")).err
