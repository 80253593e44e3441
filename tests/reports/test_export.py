"""The report and export commands."""

import asyncio
import csv
import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from daybook.reports.export import write_xlsx
from daybook_cli.main import main
from tests.reports import seed

MISREAD = ["=1+1", "+86 21", "-2", "@SUM(A1)", " =1", "1234567890123456789", "00123", "12E5", "3-4"]
PLAIN = ["123456", '退款, "now";=1\nplease', "<r><t>x</t></r>", "{=A1}", "https://desk.example", "_x0041_"]


async def cli(*words):
    return await asyncio.to_thread(CliRunner().invoke, main, words, catch_exceptions=False)


async def test_text_stays_text_in_every_format(db):
    batch = await seed.opened(db, seed.job(), "2026-09-07")
    for text in MISREAD + PLAIN:
        await seed.add(db, batch, {"bug": 1}, ticket_id=text, text=text)
    await seed.complete(db, batch)
    texts = [(text, text) for text in MISREAD + PLAIN]

    for name in ("out.jsonl", "out.CSV", "out.xlsx"):
        assert (await cli("export", batch.key, "-o", name)).stderr == f"Wrote {len(texts)} results to {name}.\n"
    verbatim = await cli("export", batch.key, "--verbatim")

    rows = [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()]
    assert [(row["ticket_id"], row["text"]) for row in rows] == texts
    assert (rows[0]["created_at"], rows[0]["extra"]) == (
        "2026-09-07T00:00:00+08:00",
        {"url": "https://desk.example/t/1"},
    )
    assert [(row["ticket_id"], row["text"]) for row in csv.DictReader(io.StringIO(verbatim.stdout))] == texts
    guarded = Path("out.CSV").read_bytes().decode()
    assert guarded.startswith('\ufeff"batch_key"')
    marked = [f"'{text}" for text in MISREAD] + [text.replace(";=", ";'=") for text in PLAIN]
    assert [row["ticket_id"] for row in csv.DictReader(io.StringIO(guarded[1:]))] == marked
    header, *lines = openpyxl.load_workbook("out.xlsx").active.rows
    cells = [dict(zip((name.value for name in header), line, strict=True)) for line in lines]
    # openpyxl leaves the escape of the last text as it is, where Excel undoes it.
    assert [(row["ticket_id"].value, row["text"].value) for row in cells][:-1] == texts[:-1]
    assert {(row["text"].data_type, row["text"].hyperlink) for row in cells} == {("s", None)}
    assert cells[0]["created_at"].value == datetime.fromisoformat("2026-09-07")


async def test_a_full_sheet_is_followed_by_another_with_its_header():
    async def rows():
        for number in range(5):
            yield {"batch_key": str(number)}

    await write_xlsx(rows(), file := io.BytesIO(), sheet_rows=2)
    sheets = {sheet.title: [row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(file)}
    assert sheets == {
        "Results": ["batch_key", "0", "1"],
        "Results 2": ["batch_key", "2", "3"],
        "Results 3": ["batch_key", "4"],
    }


async def test_a_range_leaves_out_ad_hoc_batches_and_tells_of_gaps(db):
    ad_hoc = "20260901T000000Z..20260901T040000Z"
    for label, count in (("2026-09-03", 1), (ad_hoc, 4), ("2026-09-01", 2)):
        await seed.day(db, seed.job(), label, {"bug": count})

    done = await cli("export", "tickets", "--from", "2026/9/1", "--to", "2026-09-03", "--format", "jsonl")

    assert [json.loads(line)["batch_key"][-2:] for line in done.stdout.splitlines()] == ["01", "01", "03"]
    assert "Not completed: 1 of 3 windows. `daybook verify tickets --from 2026/9/1 --to 2026-09-03 " in done.stderr
    assert (await cli("export", f"tickets:{ad_hoc}")).stderr == "Wrote 4 results.\n"
    assert (await cli("export", "tickets:2026-09-03")).stderr == "Wrote 1 result.\n"
    made = await cli("report", "tickets", "--from", "2026-09-01", "--to", "2026-09-03", "--format", "pdf")
    assert made.stdout == "tickets-2026-09-01-to-2026-09-03.pdf\n"
    assert Path(made.stdout.strip()).read_bytes().startswith(b"%PDF")
    assert "分类统计" in (await cli("report", "tickets", "--day", "2026-09-01", "--language", "zh", "-o", "-")).stdout


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("export tickets", "Give a batch key"),
        ("report tickets:2026-09-01 --from 2026-09-01", "Give a batch key"),
        ("export tickets:2026-09-02 -o out.csv", "no batch"),
        ("report other:2026-09-01", "knows no job other"),
        ("export tickets:2026-09-01 -o out.xls", ".csv or .jsonl or .xlsx"),
        ("report tickets:2026-09-01 -o nowhere/out.html", "Cannot write"),
    ],
)
async def test_a_mistake_is_named_and_leaves_no_file(db, words, error):
    await seed.day(db, seed.job(), "2026-09-01", {"bug": 1})
    done = await cli(*words.split())
    assert (done.exit_code, error in done.stderr, list(Path().iterdir())) == (2, True, [])
