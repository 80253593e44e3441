"""One spelling for white space, and no characters that cannot be seen or stored."""

import re
import unicodedata

MAX_READ = 400_000  # characters of a text; four times the most that a job may keep
MAX_ACCENTS = 30  # on one letter, as in Unicode's stream-safe format

_INVISIBLE = re.compile(
    "[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff"
    "\ufdd0-\ufdef\ufeff\ufffe\uffff]"
)
_JOINERS = re.compile("(?<=[!-~])[\u200c\u200d]+")  # elsewhere they are part of a word or an emoji
_SIGNS = re.compile(rf"[^\w\0-\x7f]{{{MAX_ACCENTS + 1},}}")  # accents are among them
_BLANK_LINES = re.compile("\n\n\n+")

_FOLDED = (
    {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F) if chr(wide) not in "，；！？"}
    | {zero + digit: ord("0") + digit for zero in (0x660, 0x6F0, 0x966) for digit in range(10)}
    | dict.fromkeys(map(ord, "‐‑‒–—―−﹣"), ord("-"))
    | {ord("﹫"): ord("@"), ord("×"): ord("x"), ord("Ⅹ"): ord("X")}
)
_FOLDABLE = re.compile("[{0}][{0}]*".format("".join(map(chr, _FOLDED))))  # `re` skips ahead faster than with `+`


def tidy(text: str) -> str:
    if len(text) > MAX_READ:
        text = text.lstrip()[:MAX_READ]
    if len(text) > 500 and not text.isascii():  # normalising sorts a letter's accents, in quadratic time
        text = _SIGNS.sub(_with_fewer_accents, text)
    text = unicodedata.normalize("NFC", text)
    if text.isprintable() and "  " not in text:
        return text.strip()
    lines = (_tidy_line(line) for line in text.splitlines())
    return _BLANK_LINES.sub("\n\n", "\n".join(lines)).strip()


def _with_fewer_accents(signs: re.Match[str]) -> str:
    rest = (sign for sign in signs[0][MAX_ACCENTS:] if not unicodedata.category(sign).startswith("M"))
    return signs[0][:MAX_ACCENTS] + "".join(rest)


def _tidy_line(line: str) -> str:
    if not line.isprintable():
        line = _INVISIBLE.sub("", line)
        if "\u200c" in line or "\u200d" in line:
            line = _JOINERS.sub("", line)
    elif "  " not in line:
        return line.strip()
    return " ".join(line.split())


def fold(text: str) -> str:
    """The text with ASCII for full-width digits, letters and signs. Every character keeps its position."""
    return text if text.isascii() else _FOLDABLE.sub(lambda found: found[0].translate(_FOLDED), text)
