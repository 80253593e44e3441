"""A ticket as daybook stores it, and a label as any labeller gives it."""

import re
from datetime import datetime
from hashlib import sha256
from typing import Literal, NamedTuple

Urgency = Literal["low", "medium", "high"]
FieldValue = str | list[str] | bool

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Ticket(NamedTuple):
    """A source's row after the rules: every text in it is redacted and fit for PostgreSQL."""

    ticket_id: str
    created_at: datetime | None  # None only if rejected
    source_updated_at: datetime | None
    channel: str | None
    language: str | None
    text: str
    text_hash: bytes
    set_aside: Literal["filtered", "rejected"] | None
    why: str | None  # the reason for setting it aside; never the row's content
    extra: str | None  # a JSON object


class BrokenRow(dict[str, object]):
    """A row that daybook's own reader could not use. Its `problem` is our own text, so it is safe to show."""


class LeftOutRow(dict[str, object]):
    """A row that daybook's own source knows to be no customer's request. Its `why` is our own text."""


class Label(NamedTuple):
    category: str
    urgency: Urgency | None = None
    reason: str | None = None
    confidence: float | None = None
    fields: dict[str, FieldValue] | None = None  # the job's further fields, by name


def hash_text(text: str) -> bytes:
    return sha256(text.encode()).digest()[:16]


def scrub(text: str) -> str:
    """Without what PostgreSQL cannot store, and without white space around it."""
    return (text if text.isprintable() else _UNSTORABLE.sub("", text)).strip()
