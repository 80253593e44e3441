"""What every channel is: a section of a job file that can deliver a notice."""

import operator
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, model_validator

from daybook.channels.route import Route
from daybook.errors import BadRequest
from daybook.fields import Section
from daybook.notices.bodies import AnyBody

if TYPE_CHECKING:  # commands that only read the ledger should not wait for the HTTP libraries
    from daybook.http import Http


class PartlyDelivered(BadRequest):
    """Some recipients have the notice, and others were refused. Another attempt would reach the first ones twice."""


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Notice:
    id: str
    """The same on every attempt. It holds no dot."""
    body: AnyBody
    timezone: str
    """The job's zone, in which people read times."""
    attachments: Sequence[Attachment] = ()


class Channel(Section):
    deduplicates: ClassVar[bool] = False
    """Whether the receiver drops a second notice with the same id, which makes resending safe."""
    takes_files: ClassVar[bool] = False

    type: str
    name: str | None = None
    """Tells two channels of one type apart in `daybook notices`."""
    send: list[Literal["digest", "alert", "week", "month"]] = ["digest", "alert"]
    """What this channel gets. Recoveries go with alerts, and amendments and backfill summaries with digests.
    `digest` includes weekly and monthly digests; `week` and `month` take only those."""
    language: Literal["en", "zh"] = "en"
    """The language of messages for people."""
    only: Route | None = Field(None, exclude_if=operator.not_)
    """Tell this channel only of these tickets, and nothing if there are none. It gets alerts only if `send` asks."""

    @model_validator(mode="before")
    @classmethod
    def _route_is_for_digests(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and "only" in given):
            return given
        if given["only"] is None:  # its lines are commented out, which must not open the channel to everything
            given = given | {"only": {}}
        if isinstance(send := given.get("send"), list) and "digest" not in send:
            raise ValueError("only chooses among a digest's tickets, so add digest to send")
        return {"send": ["digest"]} | given

    @abstractmethod
    async def deliver(self, notice: Notice, http: "Http") -> None:
        """Return once the receiver has taken the notice. Raise the errors of `daybook.errors`, and do not retry.

        `Transient(unsure=True)` says that the notice may have arrived.
        """
