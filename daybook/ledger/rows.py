"""What the client reads from the database, as typed objects."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ConfigDict

from daybook.common.tickets import FieldValue
from daybook.messages import Counts


class Row(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True)


class OutputState(Row):
    """A row of the view `outputs`: what one output has of one batch."""

    batch_key: str
    output: str
    state: str
    """delivered; owed; changed, until a worker has compared it; or not_asked."""
    delivered: int = 0
    skipped: int = 0
    owed: int = 0
    error: str | None = None
    retry_at: datetime | None = None


class Skips(Row):
    """Tickets that can take no label at an output, by reason."""

    output: str
    reason: str
    tickets: int
    examples: list[str]


class BatchState(Row, Counts):
    """A row of the view `batches`. For a window without a batch, the status is `queued` or `missed`."""

    batch_key: str
    job: str
    status: str
    window_start: datetime | None = None
    window_end: datetime
    ad_hoc: bool = False
    attempt: int = 0
    error: str | None = None
    error_kind: str | None = None
    source_total: int | None = None
    requests: int = 0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    unknown_tokens: int = 0
    cost: Decimal | None = None
    unknown_cost: Decimal | None = None
    currency: str | None = None
    costs: dict[str, Decimal] = {}
    """The cost in each currency. Where there are several, the three fields above are None."""
    accepted: str | None = None
    proved_against: str | None = None
    """total, second_read or nothing; None until the batch has completed."""
    low_volume: bool = False
    opened_at: datetime | None = None
    completed_at: datetime | None = None
    outputs: list[OutputState] = []


class Result(Row):
    """A row of the view `results`."""

    batch_key: str
    ticket_id: str
    created_at: datetime
    channel: str | None
    language: str | None
    text: str
    extra: dict[str, Any] | None
    input_hash: str
    category: str
    urgency: str | None
    reason: str | None
    confidence: float | None
    labeller: str
    labelled_by: str
    prompt_version: str | None
    degraded: str | None
    labelled_at: datetime
    topic_id: int | None = None
    topic: str | None = None
    """The topic's title."""
    parent_category: str | None = None
    """For a category of the second level, the part before the slash."""
    fields: dict[str, FieldValue] | None = None
    """The job's further fields by name, with people's corrections."""


class TopicTrend(Row):
    """A topic over one window or several."""

    id: int
    title: str
    count: int = 0
    usual: float | None = None
    change: str | None = None
    """new, rising or fading."""
    muted: bool
    categories: dict[str, int] = {}
    """Its tickets by category, the largest first."""
    counts: list[int] = []
    """Its tickets in each completed window, oldest first."""
    before: float | None = None
    """Its tickets in an average window of the equally long span before."""


class SetAside(Row):
    """Tickets that got no label, by reason."""

    state: str
    reason: str | None
    tickets: int
    examples: list[str]


class RunState(Row):
    attempt: int
    mode: str
    status: str
    started_at: datetime
    finished_at: datetime | None
    wait_until: datetime | None
    error: str | None
    conditions: dict[str, Any] | None
    temporal_run_ids: list[str]
    former_key: str | None = None
    """The id of its workflow, if the job has been renamed since."""


class QueueEntry(Row):
    batch_key: str
    mode: str
    reason: str
    state: str
    attempts: int
    found_at: datetime
    due_at: datetime | None
    deadline: datetime | None
    finished_at: datetime | None


class AuditEntry(Row):
    at: datetime
    actor: str
    action: str
    detail: dict[str, Any]


class RequestState(Row):
    id: str
    workflow_id: str
    """The batch's key, or the backfill's id."""
    job: str
    action: str
    actor: str
    options: dict[str, Any]
    asked_at: datetime
    state: str
    error: str | None

    def __str__(self) -> str:
        options = (self.options.get("raised") or {}) | self.options
        named = [f"{options.pop('first')} to {options.pop('last')}"] if {"first", "last"} <= options.keys() else []
        named += [name if value is True else f"{name} {value}" for name, value in options.items() if name != "raised"]
        return f"{self.actor} asked to {self.action}" + (f" ({', '.join(named)})" if named else "")


class Delivery(Row):
    id: str
    type: str
    created_at: datetime
    channel: str | None
    state: str
    attempts: int | None
    due_at: datetime | None
    error: str | None


class Explanation(BaseModel):
    """Why a batch ran, waits, was skipped or does not exist."""

    batch_key: str
    status: str
    why: str
    window_start: datetime
    window_end: datetime
    timezone: str
    runs: list[RunState]
    queue: list[QueueEntry]
    audit: list[AuditEntry]
    pending_requests: list[RequestState] = []
    """What has been asked for, and waits for a worker or for the run under way."""
