"""Custom fields of Freshdesk's tickets. Its tags can only be replaced as a whole, which could undo an agent's edit."""

from typing import Literal

from pydantic import Field

from daybook.common.paths import dig
from daybook.errors import ConfigError
from daybook.fields import EnvName
from daybook.outputs.base import Declined, Session, Skipped
from daybook.outputs.helpdesk import GONE, Helpdesk, TagsAndValues, edit
from daybook.services.api import Api, Reply
from daybook.services.auth import Token
from daybook.services.vendors import FreshdeskApi

_CLOSED = 5  # a status


class FreshdeskOutput(Helpdesk):
    """Fills custom fields."""

    type: Literal["freshdesk"] = "freshdesk"
    token_env: EnvName
    """The variable that holds the API key of an agent who may edit tickets."""
    fields: dict[str, str]
    """For each part of the label, the API name of a custom field, as in `{category: cf_category}`."""
    requests_per_minute: float = Field(60, gt=0, le=60_000)
    """The pace of requests. A ticket takes two."""

    def connect(self, session: Session) -> Api:
        return FreshdeskApi(session, self.base_url, Token(token_env=self.token_env, password="X"))

    async def check(self, session: Session) -> str:
        fields = (await self.get(session, "/api/v2/ticket_fields")).need(".", list)
        custom = {dig(field, "name") for field in fields if not dig(field, "default")}
        if missing := set(self.fields.values()) - custom:
            raise ConfigError(f"Freshdesk has no custom field {min(missing)}. Create it, or correct the output")
        return "signed in, and the fields exist"

    async def write(self, session: Session, ticket: str, wanted: TagsAndValues) -> Skipped | Declined | None:
        path = f"/api/v2/tickets/{ticket}"
        reply = await self.read_ticket(session, path)
        if not isinstance(reply, Reply):
            return reply
        found = TagsAndValues(values=reply.need("custom_fields", dict))
        if dig(reply.body, "deleted") or dig(reply.body, "spam"):
            return GONE
        if not (change := edit(found, wanted, session.written)):
            return None
        response = await self.send(session, "PUT", path, json={"custom_fields": change.values})
        return self.outcome(session, response, closed=dig(reply.body, "status") == _CLOSED)
