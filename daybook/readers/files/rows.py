"""Any supported file as rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from daybook.errors import ConfigError
from daybook.readers.files.grids import csv_rows, excel_rows
from daybook.readers.files.names import Column, Row, Wanted
from daybook.readers.files.objects import json_rows
from daybook.readers.files.text import empty, undecodable

CSV_ENDINGS = (".csv", ".tsv", ".txt")
_EXCEL_ENDINGS = (".xlsx", ".xlsm")
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")


def scan(
    path: Path, wanted: Wanted, *, encoding: str, sheet: str | None = None, items: str | None = None
) -> Iterator[Row]:
    """Stream the rows below the header, broken ones included and empty ones left out."""
    with explained(path, encoding):
        if path.stat().st_size == 0:
            raise empty(path)
        match path.suffix.lower():
            case ending if ending in CSV_ENDINGS:
                yield from csv_rows(path, wanted, encoding)
            case ending if ending in _EXCEL_ENDINGS:
                yield from excel_rows(path, wanted, sheet)
            case ending if ending in _JSON_ENDINGS:
                yield from json_rows(path, wanted, encoding, items)
            case _:
                raise unknown_kind(path)


def unknown_kind(path: Path) -> ConfigError:
    return ConfigError(f"{path} is not a kind of file that daybook reads. Save it as .csv, .xlsx, .json or .jsonl")


@contextmanager
def explained(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:  # UTF-16 without its byte order mark
        raise undecodable(path, 1, encoding) from None


def is_grid(path: Path) -> bool:
    return path.suffix.lower() not in _JSON_ENDINGS


def is_text(path: Path) -> bool:
    return path.suffix.lower() not in _EXCEL_ENDINGS


def place(path: Path, number: int) -> str:
    """What the file's own editor calls it."""
    return f"{'row' if path.suffix.lower() in ('.json', *_EXCEL_ENDINGS) else 'line'} {number}"


def read_rows(
    path: Path,
    required: Collection[str],
    optional: Collection[str] = (),
    *,
    encoding: str = "utf-8-sig",
    as_json: Collection[str] = (),
    on_header: Callable[[Sequence[str]], None] = lambda names: None,
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row's line number and its cells as text, under the names asked for; an absent cell is "".

    A broken row is a ConfigError. The columns `as_json` may hold a list or an object instead.
    """
    names = (*required, *optional)
    columns = tuple(Column((name,), required=name in required) for name in names)
    wanted = Wanted(columns, hint=f"Its header must name {', '.join(required)}.", on_header=on_header)
    for number, values, problem in scan(path, wanted, encoding=encoding):
        row = dict(zip(names, values, strict=True))
        nested = {name: value for name, value in row.items() if isinstance(value, dict | list)}
        if problem or any(name not in as_json for name in nested):
            raise ConfigError(f"{path} {place(path, number)}: {problem or 'a value is a list or an object, not text'}")
        yield number, {name: "" if value is None else str(value).strip() for name, value in row.items()} | nested
