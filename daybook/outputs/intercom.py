"""Intercom conversations. It has no bulk call for them."""

from typing import Literal

import httpx
from pydantic import Field

from daybook.common.paths import dig
from daybook.fields import EnvName, Url
from daybook.outputs.base import Declined, Session, Skipped
from daybook.outputs.helpdesk import Tagging, TagsAndValues, edit
from daybook.services.api import Api, Reply
from daybook.services.auth import Token
from daybook.services.vendors import IntercomApi


class IntercomOutput(Tagging):
    """Tags conversations, or fills attributes, or both."""

    type: Literal["intercom"] = "intercom"
    base_url: Url = "https://api.intercom.io"
    """The region's API: this one, https://api.eu.intercom.io or https://api.au.intercom.io."""
    token_env: EnvName
    """The variable that holds an access token that may read and write conversations and tags."""
    fields: dict[str, str] = {}
    """For each part of the label, the name of a conversation attribute, as in `{category: Category}`."""
    page_size: int = Field(50, ge=1, le=100)
    requests_per_minute: float = Field(1000, gt=0, le=60_000)
    """The pace of requests. A conversation takes one, and one more for each tag that changes."""

    def connect(self, session: Session) -> Api:
        return IntercomApi(session, self.base_url, Token(token_env=self.token_env))

    async def check(self, session: Session) -> str:
        return f"signed in as the admin {await self._admin(session)}"

    async def write(self, session: Session, ticket: str, wanted: TagsAndValues) -> Skipped | Declined | None:
        path = f"/conversations/{ticket}"
        reply = await self.read_ticket(session, path)
        if not isinstance(reply, Reply):
            return reply
        tag_ids = {tag["name"]: tag["id"] for tag in reply.need("tags.tags", list)}
        values = dig(reply.body, "custom_attributes") or {}
        change = edit(TagsAndValues(frozenset(tag_ids), values), wanted, session.written)
        author = {"admin_id": await self._admin(session)}
        responses: list[httpx.Response] = []
        for tag in change.add:
            body = author | {"id": await self._tag_id(session, tag)}
            responses.append(await self._write(session, "POST", f"{path}/tags", body))
        for tag in change.remove:
            responses.append(await self._write(session, "DELETE", f"{path}/tags/{tag_ids[tag]}", author))
        if change.values:
            responses.append(await self._write(session, "PUT", path, {"custom_attributes": change.values}))
        # The conversation is there, so a 404 is about a tag.
        if refused := [response.status_code for response in responses if not response.is_success]:
            return Declined(f"Intercom answered {refused[0]}. {self.advice()}")
        return None

    async def _write(self, session: Session, method: str, path: str, body: object) -> httpx.Response:
        self.outcome(session, response := await self.send(session, method, path, json=body))
        return response

    async def _admin(self, session: Session) -> str:
        if "admin" not in session.notes:
            session.notes["admin"] = (await self.get(session, "/me")).need("id", str)
        return session.notes["admin"]

    async def _tag_id(self, session: Session, name: str) -> str:
        """Intercom makes the tag, or answers with the one that it has."""
        if (key := f"tag {name}") not in session.notes:
            response = await self.send(session, "POST", "/tags", json={"name": name})
            session.notes[key] = self.reply(session, response).need("id", str)
        return session.notes[key]
