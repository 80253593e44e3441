"""Files with a header above their rows: CSV and Excel."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from daybook.errors import ConfigError
from daybook.readers.files.names import MAX_NAME, Column, Row, Wanted, could_be_names
from daybook.readers.files.text import MAX_ROW, CutOff, empty, lines, too_long
from daybook.readers.files.xlsx import MAX_COLUMNS, open_workbook

HEADER_WITHIN = 50  # lines
SEPARATORS = ",;\t|"

Cells = Iterator[tuple[int, list[str]]]

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))


class _Header(NamedTuple):
    missing: list[str]
    line: int
    cells: list[str]
    shown: list[str]
    """The cells, if they are surely no ticket."""


class _Lines:
    """A file's lines for `csv.reader`, which says neither how long a row has grown nor why it failed."""

    def __init__(self, path: Path, text: Iterable[str]) -> None:
        self._path, self._text = path, text
        self.row_length, self.last, self.ended = 0, "", False

    def __iter__(self) -> Iterator[str]:
        for line in self._text:
            self.last = line
            self.row_length += len(line)
            if self.row_length > MAX_ROW:
                raise too_long(f"A row of {self._path}", "Look for a quote that is never closed")
            yield line
        self.ended = True


def csv_rows(path: Path, wanted: Wanted, encoding: str) -> Iterator[Row]:
    rest = lines(path, encoding)
    head, cut = _head(path, rest)
    # The separator is the one under which a line holds the wanted names.
    headers = {mark: _header(_split_head(path, head, mark), wanted) for mark in SEPARATORS}
    mark, header = min(headers.items(), key=lambda pair: (len(pair[1].missing), -len(pair[1].shown)))
    if header.missing:
        more = "" if header.shown else f" If it is there, check `encoding`: it is {encoding}."
        error = wanted.lacking(path, header.missing, header.shown, more)
        raise error if head[0].endswith(("\n", "\r")) else CutOff(str(error))
    text = _Lines(path, chain(head[header.line - 1 :], rest))
    yield from _rows(_split(path, text, mark, header.line - 1, strict=True), header.cells, wanted, path, text)
    if cut:
        raise cut


def csv_heads(path: Path, encoding: str) -> Iterator[list[list[str]]]:
    """The first rows, as each separator would part them."""
    head, _ = _head(path, lines(path, encoding))
    for mark in SEPARATORS:
        yield [cells for _, cells in _split_head(path, head, mark)]


def _head(path: Path, text: Iterator[str]) -> tuple[list[str], CutOff | None]:
    """The lines among which the header lies. A cut is reported after the rows above it."""
    head: list[str] = []
    cut = None
    try:
        for line in text:
            head.append(line)
            if len(head) == HEADER_WITHIN or sum(map(len, head)) > MAX_ROW // 2:
                break
    except CutOff as error:
        cut = error
    if not any(map(str.strip, head)):
        raise cut or empty(path)
    return head, cut


def _split_head(path: Path, head: list[str], mark: str) -> Cells:
    return _split(path, _Lines(path, [line[: MAX_COLUMNS * 20] for line in head]), mark, 0, strict=False)


def excel_rows(path: Path, wanted: Wanted, sheet: str | None) -> Iterator[Row]:
    with open_workbook(path) as book:
        if sheet is not None and sheet not in book.sheets:
            raise ConfigError(f"{path} has no sheet {sheet}. Set `sheet` to one of: {', '.join(book.sheets)}")
        headers = {name: _header(book.cells(name), wanted) for name in ([sheet] if sheet else book.visible)}
        fitting = [name for name, header in headers.items() if not header.missing]
        if not fitting:
            closest = min(headers.values(), key=lambda header: (len(header.missing), -len(header.shown)))
            raise wanted.lacking(path, closest.missing, closest.shown)
        if len(fitting) > 1:
            raise ConfigError(
                f"{path} has the columns on several sheets: {', '.join(fitting)}. Keep one, or set `sheet`"
            )
        header = headers[fitting[0]]
        cells = (row for row in book.cells(fitting[0], len(header.cells)) if row[0] > header.line)
        yield from _rows(cells, header.cells, wanted, path, None)


def _split(path: Path, text: _Lines, mark: str, above: int, *, strict: bool) -> Cells:
    reader = csv.reader(text, delimiter=mark, skipinitialspace=True, strict=strict)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line, text.row_length = above + reader.line_num + 1, 0
    except csv.Error:  # going on would swallow the rows below into one cell
        raise (CutOff if text.ended else ConfigError)(
            f"{path} line {line}: a cell that opens with a quote does not end with one. "
            + ("If the file is cut off, export it again. Otherwise close" if text.ended else "Close")
            + ' the cell, and write any quote inside it as ""'
        ) from None


def _header(cells: Cells, wanted: Wanted) -> _Header:
    """The first row that has every wanted name, or else the row that comes closest."""
    tried: list[_Header] = []
    for line, row in cells:
        missing = wanted.missing([cell for cell in row if cell])
        if not missing:
            return _Header([], line, row, row)
        tried.append(_Header(missing, line, [cell[:MAX_NAME] for cell in row if cell][:500], []))
        if len(tried) == HEADER_WITHIN:
            break
    nothing = _Header(wanted.missing([]), 0, [], [])
    best = min(
        tried, key=lambda one: (len(one.missing), not could_be_names(one.cells), -len(one.cells)), default=nothing
    )
    if best.missing == nothing.missing:  # with no name to go by, a header is the first full row, and unlike the others
        usual = sorted(len(one.cells) for one in tried or [nothing])[len(tried) // 2]
        best = next((one for one in tried if len(one.cells) >= usual), nothing)
        below = [one.cells for one in tried if one.line > best.line and one.cells != best.cells]
        if all(map(could_be_names, below)) and not _are_short_and_unique(best.cells, below):
            return best
    return best._replace(shown=best.cells) if could_be_names(best.cells) else best


def _are_short_and_unique(cells: list[str], below: list[list[str]]) -> bool:
    short = all(len(cell) <= 20 and len(cell.split()) <= 2 for cell in cells)
    return short and len(below) > 1 and set(cells).isdisjoint(chain.from_iterable(below))


def _rows(cells: Cells, header: list[str], wanted: Wanted, path: Path, text: _Lines | None) -> Iterator[Row]:
    """Without `text` the cells are a workbook's, whose rows end at their last value."""
    wanted.on_header(header)
    width = length_above = len(header)
    found = [column.places(header) for column in wanted.columns]
    places = [each[0] if each else None for each in found]
    repeated = [(index, each) for index, each in enumerate(found) if len(each) > 1]
    needed = max(each[0] for column, each in zip(wanted.columns, found, strict=True) if column.required)
    for line, row in cells:
        if row == header or not any(map(str.strip, row)):
            continue
        problem, length = None, len(row)
        if length != width:
            if text:
                is_cut = wanted.exported and length < min(length_above, width) and not text.last.endswith(("\n", "\r"))
                if length <= needed or is_cut:
                    problem = "the row has fewer cells than the header"
                elif any(map(str.strip, row[width:])):
                    problem = "the row has more cells than the header; text that holds the separator needs quotes"
            row += [""] * (width - length)
        values: list[Any] = ["" if place is None else row[place].strip() for place in places]
        for index, each in repeated:
            values[index] = _gather([row[place].strip() for place in each], wanted.columns[index], problem, path)
        length_above = length
        yield line, values, problem


def _gather(cells: list[str], column: Column, problem: str | None, path: Path) -> str | list[str]:
    filled = [cell for cell in cells if cell]
    if column.repeats:
        return filled or ""
    if len(set(filled)) > 1 and not problem:
        raise ConfigError(f"{path} has {len(cells)} columns called {column}, and they differ. Rename all but one")
    return filled[0] if filled else ""
