"""Checking the corrections of further fields that people hand in. Nothing here writes."""

from collections.abc import Mapping, Sequence
from typing import Literal
from zoneinfo import ZoneInfo

from daybook.common.label_fields import Fields, as_cell
from daybook.common.tickets import FieldValue
from daybook.corrections.correction import Correction, Overtaken
from daybook.corrections.edits import Exported, possibly_shown
from daybook.corrections.history import PastLabel, histories
from daybook.errors import ConfigError
from daybook.jobs.model import Job
from daybook.ledger import field_corrections
from daybook.readers.files.examples import read_fields
from daybook.servers.postgres.db import Record, Tx

Verdict = Literal["counts", "unedited", "unclear"]
Wanted = tuple[Correction, dict[str, FieldValue]]


async def wanted_fields(
    tx: Tx, job: Job, corrections: Sequence[Correction], actor: str
) -> tuple[list[Wanted], set[str]]:
    """Each correction with those of its values that count; and the tickets that keep a later correction instead."""
    assert job.classify
    if not (given := [one for one in corrections if one.fields]):
        return [], set()
    known = [one for one in given if "\0" not in one.ticket_id]
    made = await field_corrections.made_to(tx, job.name, {one.ticket_id for one in known})
    past = await histories(tx, job.name, {one.ticket_id for one in known if one.exported})
    zone, wanted, unclear = ZoneInfo(job.timezone), [], set()
    for correction in given:
        history = past[correction.ticket_id] if correction.exported else []
        values = _read(correction, correction.fields, job.classify.fields, history)
        if not (values or correction.category or correction.exported):
            raise ConfigError(f"{correction.place}: no field has a value. Give one, or a category")
        written = _as_written(correction, values, job.classify.fields, history)
        counting, ticket_id, file_row = {}, correction.ticket_id, correction.file_row(actor)
        for name, value in values.items():
            earlier = made[ticket_id, name]
            if earlier and file_row and earlier[-1].file_row == file_row and earlier[-1].value != value:
                verdict: Verdict = "counts"  # people may mend their own file and hand it in again
            elif correction.exported:
                verdict = _of_export(name, value, written.get(name), correction.exported, history, earlier, zone)
            else:
                verdict = _of_review(name, value, correction, earlier)
            if verdict == "counts":
                counting[name] = value
            elif verdict == "unclear":
                unclear.add(ticket_id)
        if counting:
            wanted.append((correction, counting))
    return wanted, unclear


def _read(
    correction: Correction, given: Mapping[str, object] | None, fields: Fields, history: Sequence[PastLabel]
) -> dict[str, FieldValue]:
    """An export may show a value that the field has lost since, which is nobody's edit."""
    lost = {
        (name, form)
        for label in history
        for name, value in (label.fields or {}).items()
        if name in fields and not fields[name].allows(value)
        for form in (as_cell(value), str(value))
    }
    cells = {name: cell for name, cell in (given or {}).items() if (name, str(cell)) not in lost}
    return read_fields(cells, fields, correction.place)


def _as_written(
    correction: Correction, values: dict[str, FieldValue], fields: Fields, history: Sequence[PastLabel]
) -> dict[str, FieldValue]:
    """What an export's row held at first. A value that the ticket never had is an edit of the column `fields`."""
    written = {}
    for name, value in _read(correction, correction.as_written, fields, history).items():
        if any((label.fields or {}).get(name) == value for label in history):
            written[name] = value
        elif history and values.get(name) != value:
            raise ConfigError(f"{correction.place}: fields and {name} differ. Make your edit in the column {name}")
    return written


def _of_review(name: str, value: FieldValue, correction: Correction, made: Sequence[Record]) -> Verdict:
    if not made or correction.seen is None or made[-1].number <= correction.seen or made[-1].value == value:
        return "counts"
    if correction.file:
        return "unclear"
    raise Overtaken(
        f"{correction.place}: {made[-1].corrected_by or 'someone'} set {name} to {as_cell(made[-1].value)} after you "
        "were shown it, and that stays. To change it, find the ticket in the results"
    )


def _of_export(
    name: str,
    value: FieldValue,
    written: FieldValue | None,
    row: Exported,
    history: Sequence[PastLabel],
    made: Sequence[Record],
    zone: ZoneInfo,
) -> Verdict:
    """A label keeps its time when only its fields change. Without `written`, a row may have shown any of its values."""
    if not (shown := possibly_shown(row, history, zone)):
        return "counts"
    present = [(label.fields or {}).get(name) for label in history if not label.changed_at]
    if value in present[-1:]:
        return "unedited"
    since = [one for one in made if shown[0].labelled_at and one.corrected_at > shown[0].labelled_at]
    if written is not None:
        from_files = [one.value for one in since if one.file_row]  # this one may be a copy of such a file
        if value == written:
            return "unclear" if from_files else "unedited"
        return "unclear" if value in from_files else "counts"
    then = [label.fields[name] for label in shown if label.fields and name in label.fields]
    if then and all(one == value for one in then):
        return "unedited"
    return "unclear" if value in then or any(one.value == value for one in since) else "counts"
