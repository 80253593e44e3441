"""Pages and PDFs, read back as a viewer would."""

import asyncio
import base64
import io
import re
import subprocess
import sys

import pytest
from fontTools.ttLib import TTFont
from pypdf import PdfReader

from daybook.corrections.apply import Correction, correct
from daybook.errors import ConfigError
from daybook.ledger import labels
from daybook.notices.bodies import Alert, Digest
from daybook.reports import render
from daybook.reports.attachments import attachments
from daybook.reports.render import report
from tests.reports import seed
from tests.reports.reading import printed, words

DAY, KEY = "2026-09-07", "tickets:2026-09-07"


async def execute(db, statement):
    async with db.begin() as tx:
        return await tx.all(statement)


async def test_page_and_pdf_show_every_category_and_keep_hostile_text_as_text_in_their_own_font(db):
    names = ["退款与账单", "Zażółć", *(f"topic_{number}_x" for number in range(75))]
    batch = await seed.opened(db, seed.job(names), DAY)
    await seed.add(db, batch, dict.fromkeys(names, 2))
    await seed.add(db, batch, {names[0]: 11}, urgency="high", reason="客户被重复扣款")
    await seed.add(db, batch, {names[0]: 1}, urgency="high", reason=seed.HOSTILE, url="javascript:alert(3)")
    await seed.add(db, batch, {"": 3}, reason="not in the sample", degraded="sample")
    await seed.complete(db, batch)

    page, pdf = [await report(db, "tickets", KEY, format=format, language="zh") for format in ("html", "pdf")]

    for text in (words(page), printed(pdf)):
        for part in (
            *names,
            "tickets 日报：2026-09-07（周一）",
            "紧急工单 12 张",
            "T-166",
            "not in the sample",
            "3 张按抽样处理",
        ):
            assert part in text
        assert seed.HOSTILE.replace("\u202e", "").replace(" ", "") in text.replace(" ", "")
    assert not re.search(rb"<script|<img|javascript:|url\((?!data:)", page)
    links = [f"https://desk.example/t/{number}" for number in range(155, 166)]
    assert re.findall(r'href="(.*?)"', page.decode()) == links
    pages = PdfReader(io.BytesIO(pdf)).pages
    assert [note["/A"]["/URI"] for sheet in pages for note in sheet.annotations or ()] == links
    assert all("/FontFile2" in font["/FontDescriptor"] for font in pages[0]["/Resources"]["/Font"].values())
    font = TTFont(io.BytesIO(base64.b64decode(re.search(rb"base64,(.*?)\)", page)[1])))
    drawn = {chr(code) for code, name in font.getBestCmap().items() if font["glyf"][name].numberOfContours}
    assert set(words(page)) - drawn == {" "}
    assert len(page) < 200_000 > len(pdf)


async def test_pdfs_made_at_once_each_get_their_own_characters(db):
    days = {"2026-09-01": "甲", "2026-09-02": "乙", "2026-09-03": "丙"}
    for label, name in days.items():
        await seed.day(db, seed.job([name, "other"]), label, {name: 1})
    files = await asyncio.gather(*(report(db, "tickets", label, format="pdf") for label in days))
    assert [name in printed(file) for name, file in zip(days.values(), files, strict=True)] == [True] * 3


async def test_a_report_is_kept_until_it_is_deleted_or_would_show_something_else(db):
    await seed.day(db, seed.job(), DAY, {"bug": 11}, urgency="high", reason="Alice is locked out")
    assert (await execute(db, "select 1 from daybook.reports")) == []
    await report(db, "tickets", KEY)
    await execute(db, "update daybook.reports set content = 'kept'")
    assert await report(db, "tickets", "2026/9/7") == b"kept"

    await execute(db, "update daybook.labels set reason = null")
    assert "Alice" not in words(await report(db, "tickets", KEY))
    await execute(db, "truncate daybook.reports, daybook.tickets, daybook.labels")
    assert "bug 11 100.0%" in words(await report(db, "tickets", KEY))


async def test_a_range_sums_completed_batches_and_names_what_it_leaves_out(db):
    job = seed.job()
    await seed.day(db, job, "2026-09-01", {"bug": 5, "billing": 1}, urgency="high")
    await seed.day(db, job, "2026-09-04", {"bug": 4000})
    await seed.day(db, job, "20260901T000000Z..20260901T040000Z", {"other": 77})
    await seed.add(db, await seed.opened(db, job, "2026-09-02"), {"other": 300})

    text = words(await report(db, "tickets", "2026-09-01", "2026-09-04"))

    for part in ("Tickets 4,006 in 2 batches", "bug 4,005 >99.9%", "6 urgent tickets", "2 windows are not completed"):
        assert part in text
    assert "2026-09-02 running 2026-09-03 never ran" in text
    assert "Tickets 77 " in words(await report(db, "tickets", "tickets:20260901T000000Z..20260901T040000Z"))
    unfinished = words(await report(db, "tickets", "2026-09-02"))
    assert "not completed (running)" in unfinished and "other 300" in unfinished
    for asked, error in [
        (["2026-09-03"], "no batch"),
        (["2026-01-01", "2026-01-05"], "no batch"),
        (["soon"], "not a date"),
    ]:
        with pytest.raises(ConfigError, match=error):
            await report(db, "tickets", *asked)


async def test_a_date_gives_the_report_of_all_its_hours_and_an_empty_window_has_one_too(db):
    job = seed.job(window="hour")
    await seed.day(db, job, f"{DAY}T09", {"bug": 2})
    await seed.day(db, job, f"{DAY}T10", {})
    assert "Tickets 2 in 2 batches" in words(await report(db, "tickets", DAY))
    assert "Tickets 0" in printed(await report(db, "tickets", f"{DAY}T10", format="pdf"))


async def test_a_digest_takes_its_pdf_along_in_the_channels_language_or_goes_without(db, monkeypatch):
    job = seed.job(notify=[{"type": "wecom", "url_env": "HOOK_URL", "language": "zh"}])
    digest = Digest.model_validate(await seed.day(db, job, DAY, {"bug": 2}))
    [file] = await attachments(db, job, digest)
    assert (file.name, file.media_type) == ("tickets-2026-09-07.pdf", "application/pdf")
    assert "分类统计" in printed(file.content)
    assert await attachments(db, job, Alert(job="tickets", batch_key=KEY, cause="auth", error="No")) == []

    await execute(db, "delete from daybook.reports")
    monkeypatch.setattr(render, "_write", lambda *_: 1 / 0)
    assert await attachments(db, job, digest) == []


def test_a_worker_loads_no_rendering_library_until_it_renders():
    code = "import sys, worker.process; print({'reportlab', 'fontTools', 'uharfbuzz', 'xlsxwriter'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_reports_and_usual_levels_follow_corrections_and_say_when_they_hold(db):
    job, mondays = seed.job(), ["2026-08-17", "2026-08-24", "2026-08-31"]
    for monday in mondays:
        await seed.day(db, job, monday, {"bug": 1}, ticket_id=monday)
    batch = await seed.opened(db, job, DAY)
    await seed.add(db, batch, {"bug": 3})
    await execute(db, "update daybook.labels set state = 'refused', category = null where seq > 1")
    async with db.begin() as tx:
        await labels.recount(tx, batch.id)
    await seed.complete(db, batch)
    assert "Refused by the model the customer says so 2" in words(await report(db, "tickets", KEY))

    async with db.begin() as tx:
        await correct(tx, "tickets", [Correction(ticket, "billing") for ticket in ("T-2", *mondays)], "mei")

    page, pdf, weeks = [
        words(await report(db, "tickets", KEY)),
        printed(await report(db, "tickets", KEY, format="pdf")),
        words(await report(db, "tickets", mondays[0], DAY)),
    ]
    for text in (page, pdf):
        assert "Refused by the model the customer says so 1" in text and "2 refused" not in text
        assert "billing 1 50.0% 1" in text and "bug 1 50.0% 0" in text
    assert "billing 4 80.0%" in weeks and "1 refused by the model" in weeks
    assert all(re.search(r"As of \d{4}-\d\d-\d\d \d\d:\d\d", text) for text in (page, pdf, weeks))
