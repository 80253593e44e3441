"""Labels on the issues of Jira Cloud."""

from typing import Literal

from pydantic import Field

from daybook.common.paths import dig
from daybook.errors import Auth
from daybook.fields import EnvName
from daybook.outputs.base import Declined, Session, Skipped
from daybook.outputs.helpdesk import Tagging, TagsAndValues, edit
from daybook.services.api import Api, Reply
from daybook.services.auth import Token
from daybook.services.vendors import JiraApi


class JiraOutput(Tagging):
    """Adds and removes labels. Watchers get mail for each change, unless the account administers the project."""

    type: Literal["jira"] = "jira"
    email: str
    """The account that owns the token."""
    token_env: EnvName
    """The variable that holds an API token that may edit issues."""
    requests_per_minute: float = Field(300, gt=0, le=60_000)
    """The pace of requests. An issue takes two."""

    def connect(self, session: Session) -> Api:
        return JiraApi(session, self.base_url, Token(token_env=self.token_env, user=self.email))

    async def check(self, session: Session) -> str:
        await self.get(session, "/rest/api/3/myself")
        rights = await self.get(session, "/rest/api/3/mypermissions", {"permissions": "EDIT_ISSUES"})
        if not dig(rights.body, "permissions.EDIT_ISSUES.havePermission"):
            raise Auth(f"Jira does not let {self.email} edit issues. Grant that permission")
        return "signed in, and may edit issues"

    async def write(self, session: Session, ticket: str, wanted: TagsAndValues) -> Skipped | Declined | None:
        path = f"/rest/api/3/issue/{ticket}"
        reply = await self.read_ticket(session, path, {"fields": "labels,status"})
        if not isinstance(reply, Reply):
            return reply
        fields = reply.need("fields", dict)
        found = TagsAndValues(frozenset(fields.get("labels") or ()))
        if not (change := edit(found, wanted, session.written)):
            return None
        body = {"update": {"labels": [{"add": tag} for tag in change.add] + [{"remove": tag} for tag in change.remove]}}
        response = await self.send(session, "PUT", path, {"notifyUsers": "false"}, body)
        if response.status_code == 403:  # some sites refuse to keep quiet for an account that is no administrator
            response = await self.send(session, "PUT", path, json=body)
        return self.outcome(session, response, closed=dig(fields, "status.statusCategory.key") == "done")

    def advice(self) -> str:
        return "Check that the account may edit the issue in its present status, and that its screen has Labels"
