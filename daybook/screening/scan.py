"""What the finders of private data share."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import re2  # type: ignore[import-untyped]

_MAX_MEMORY = 32 << 20  # bytes for the states that RE2 has met; it starts afresh when they are used up

T = TypeVar("T")
Span = tuple[int, int, str]  # start, end, and the name of the placeholder
Find = Callable[[str], Iterable[Span]]


# For large expressions that most processes never need. Compiling them all would slow every start.
compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)


class Finder(NamedTuple):
    hint: str  # an RE2 expression found in every text in which `find` finds something
    find: Find


class Scanner(Generic[T]):
    """Says which of several RE2 expressions occur in a text, in a single pass."""

    def __init__(self, expressions: Mapping[T, str]) -> None:
        self._keys = list(expressions)
        options = re2.Options()
        options.max_mem = _MAX_MEMORY
        self._set = re2.Set.SearchSet(options)
        for expression in expressions.values():
            self._set.Add(expression)
        self._set.Compile()

    def __call__(self, text: str) -> list[T]:
        found = self._set.Match(text.encode())
        return list(map(self._keys.__getitem__, found)) if found else []


def grouped(hint: str, finders: Iterable[Finder]) -> Finder:
    """Finders with a scanner of their own, behind a simple hint.

    A scanner's states are the product of its expressions' states. With all hints in one, varied text needs more than
    RE2 can keep, and scanning takes forty times as long.
    """
    finders_for = Scanner({find: own_hint for own_hint, find in finders})
    return Finder(hint, lambda text: [span for find in finders_for(text) for span in find(text)])


def before(text: str, position: int) -> str:
    """The words that may say what the value at this position is."""
    return text[position - 64 if position > 64 else 0 : position]
