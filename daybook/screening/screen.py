"""A source's row becomes a ticket: checked, tidied, redacted and, where the rules say so, set aside."""

from collections.abc import Mapping, Sequence
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from functools import lru_cache
from typing import Any, Literal

from daybook.common.tickets import BrokenRow, LeftOutRow, Ticket, hash_text, scrub
from daybook.screening.extra import extra_json
from daybook.screening.language import DETECTABLE, language
from daybook.screening.markup import is_html, without_markup
from daybook.screening.names.known import known_names
from daybook.screening.quotes import trim_quotes
from daybook.screening.redact import IN_TEXT, READ_AHEAD, Redactor
from daybook.screening.settings import Rules
from daybook.screening.tidy import tidy

MAX_NAME = 200  # characters in an id or a channel
SYNTHETIC_ID_PREFIX = "?"  # begins the id that a row without one is given
EMPTY_TEXT = "empty text"


class Screen:
    """One job's rules, ready to apply."""

    def __init__(self, rules: Rules) -> None:
        self._max_chars, self._trim_quotes, self._languages = rules.max_chars, rules.trim_quotes, rules.languages
        self._redact = Redactor(IN_TEXT, rules.patterns, rules.keep)
        self._channels = {source_name.casefold(): job_name for source_name, job_name in rules.channels.items()}
        self._skipped = {channel.casefold() for channel in rules.skip_channels}
        self._channel = lru_cache(256)(self._read_channel)

    def text(self, text: str, names: Sequence[str] = ()) -> str:
        """Tidy, trim quotes, redact and cut. `names` are those of people whom the text may mention."""
        text = tidy(text)
        if text.startswith(("<", "&")) and is_html(text):
            text = tidy(without_markup(text))
        if self._trim_quotes:
            text = trim_quotes(text)
        return self._redact(text, self._max_chars, "", names).rstrip()

    def ticket(self, row: Any) -> Ticket:
        """Never raises: a row that breaks the contract comes back rejected, with the reason."""
        if not isinstance(row, (dict, Mapping)):
            return _rejected(_synthetic_id(row), "the row is not an object")
        created, updated = _parse_time(row.get("createdAt")), _parse_time(row.get("sourceUpdatedAt"))
        ticket_id = _name(row.get("ticketId"))
        if not 0 < len(ticket_id) <= MAX_NAME:
            why = f"ticketId is not a string or an integer of 1 to {MAX_NAME} characters"
            return _rejected(_synthetic_id(row), why, created, updated)
        if created is None:
            why = str(row["problem"]) if isinstance(row, BrokenRow) else "createdAt is not an ISO 8601 time with a zone"
            return _rejected(ticket_id, why, None, updated)
        raw_text = row.get("text")
        if raw_text is not None and not isinstance(raw_text, str):
            return _rejected(ticket_id, "text is not a string", created, updated)

        names = known_names(requester) if (requester := row.get("requesterName")) else ()
        text = self.text(raw_text or "", names)
        channel, skipped = self._channel(_name(row.get("channel"))[:READ_AHEAD])
        code = language(text)
        reason = None
        if isinstance(row, LeftOutRow):
            reason = str(row["why"])
        elif not text:
            reason = EMPTY_TEXT
        elif skipped:
            reason = "skipped channel"
        elif self._skips(code):
            code = language(text, thorough=True)  # the opening alone may be a pasted error or a greeting
            if self._skips(code):
                reason = "skipped language"
        extra = None if (fields := row.get("extra")) is None else extra_json(fields, self._redact, ticket_id, names)
        set_aside: Literal["filtered"] | None = "filtered" if reason else None
        return Ticket(ticket_id, created, updated, channel, code, text, hash_text(text), set_aside, reason, extra)

    def _skips(self, code: str | None) -> bool:
        if not self._languages or code is None or code in self._languages:
            return False
        return DETECTABLE.issuperset(self._languages)  # a language that the model lacks is often taken for another

    def _read_channel(self, source_name: str) -> tuple[str | None, bool]:
        job_name = self._channels.get(source_name.casefold()) or self._redact(tidy(source_name), MAX_NAME)
        return job_name or None, not self._skipped.isdisjoint((source_name.casefold(), job_name.casefold()))


def _name(value: object) -> str:
    if isinstance(value, str):
        return scrub(value)
    if isinstance(value, int) and not isinstance(value, bool) and abs(value) < 10**MAX_NAME:
        return str(value)
    return ""


def _parse_time(value: object) -> datetime | None:
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value.strip().upper())
        if not isinstance(value, datetime) or (value.tzinfo is not UTC and value.utcoffset() is None):
            return None
        moment = value.astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    # The first and last years are placeholders for "never", and overflow in other zones.
    return moment if MINYEAR < moment.year < MAXYEAR else None


def _synthetic_id(row: object) -> str:
    """An id made from the row's content: the same each time it is read, so that it is counted once."""
    try:
        shown = ascii(row)
    except (RecursionError, ValueError):
        shown = ""
    return SYNTHETIC_ID_PREFIX + hash_text(shown).hex()


def _rejected(ticket_id: str, why: str, created: datetime | None = None, updated: datetime | None = None) -> Ticket:
    return Ticket(ticket_id, created, updated, None, None, "", hash_text(""), "rejected", why, None)
