"""Finding the cells that people edited in an export, however old it is.

A row says who gave its label and when. The label history has that label, and so what the row held at first.
Once an edit has been taken from a row, its correction keeps what the row said, and later edits are found from that.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from daybook.corrections.history import PastLabel
from daybook.readers.files.names import fold
from daybook.servers.postgres.db import Record

_PRECISIONS = (timedelta(milliseconds=1), timedelta(seconds=1), timedelta(minutes=1))  # spreadsheets round times


class Exported(NamedTuple):
    """The cells of an export's row that tell which label it showed. Any may be empty."""

    labeller: str = ""
    labelled_by: str = ""
    labelled_at: str = ""
    prompt_version: str = ""
    batch_key: str = ""
    parent_category: str = ""


class Edit(NamedTuple):
    cells: dict[str, str]
    """Of a row's category and urgency, those that were edited."""
    unclear: bool = False
    """The row may be an old copy, or may have been set back on purpose."""


def find_edit(
    cells: dict[str, str],
    row: Exported,
    file_row: str | None,
    history: Sequence[PastLabel],
    made: Sequence[Record],
    zone: ZoneInfo,
) -> Edit:
    """`history` is the ticket's labels and `made` its corrections, both oldest first."""
    if not (shown := possibly_shown(row, history, zone)):
        return Edit(cells)
    closest = min(reversed(shown), key=lambda label: len(_differing(cells, label)))
    since = [one for one in made if closest.labelled_at and one.corrected_at > closest.labelled_at]
    if own := [one for one in since if file_row and one.file_row == file_row]:
        last_said = {"category": own[-1].file_category, "urgency": own[-1].file_urgency or closest.urgency}
        return Edit(_differing(cells, closest.model_copy(update=last_said)))
    if not (edited := _differing(cells, closest)):
        return Edit({}, unclear=any(one.file_category for one in since) and bool(_differing(cells, since[-1])))
    # A copy of the file may have been handed in before. What it said then must not undo what was corrected since.
    if any(not _differing(edited, one) for one in since):
        return Edit({}, unclear=bool(_differing(edited, since[-1])))
    return Edit(edited)


def edits_parent(row: Exported, history: Sequence[PastLabel]) -> bool:
    had = {fold(label.category.partition("/")[0]) for label in history if label.category}
    return bool(row.parent_category and had) and fold(row.parent_category) not in had


def _differing(cells: dict[str, str], label: PastLabel | Record) -> dict[str, str]:
    return {name: cell for name, cell in cells.items() if cell and fold(cell) != fold(getattr(label, name) or "")}


def possibly_shown(row: Exported, history: Sequence[PastLabel], zone: ZoneInfo) -> list[PastLabel]:
    """A cell that fits no label has been changed or dropped, and is passed over."""

    def fitting(fits: Callable[[PastLabel], object]) -> list[PastLabel]:
        return [label for label in labels if fits(label)]

    labels = [label for label in history if label.category]
    labels = fitting(lambda label: label.labeller == row.labeller) or labels
    labels = fitting(lambda label: label.labelled_by == row.labelled_by) or labels
    if len(labels) > 1 and (moment := _moment(row.labelled_at, zone)):
        gaps = [abs(label.labelled_at - moment) if label.labelled_at else timedelta.max for label in labels]
        within = next((precision for precision in _PRECISIONS if min(gaps) <= precision), timedelta.max)
        labels = [label for label, gap in zip(labels, gaps, strict=True) if gap <= within]
    labels = fitting(lambda label: label.prompt_version == row.prompt_version) or labels
    return fitting(lambda label: label.batch_key == row.batch_key) or labels


def _moment(cell: str, zone: ZoneInfo) -> datetime | None:
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
