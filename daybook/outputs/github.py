"""Labels on a repository's issues."""

from typing import Literal
from urllib.parse import quote

from pydantic import Field

from daybook.common.paths import dig
from daybook.errors import Auth
from daybook.fields import EnvName, Url
from daybook.outputs.base import Declined, Session, Skipped
from daybook.outputs.helpdesk import Tagging, TagsAndValues, edit
from daybook.services.api import Api, Reply
from daybook.services.auth import Token
from daybook.services.vendors import GitHubApi


class GitHubOutput(Tagging):
    """Adds and removes labels. GitHub creates a label that the repository lacks."""

    longest_tag = 50

    type: Literal["github"] = "github"
    base_url: Url = "https://api.github.com"
    """The API's address; for GitHub Enterprise Server, https://HOST/api/v3."""
    repository: str = Field(pattern=r"^[\w-]+/[\w.-]+$")
    """The repository, as owner/name."""
    token_env: EnvName
    """The variable that holds a token that may write issues."""
    page_size: int = Field(5, ge=1, le=100)
    requests_per_minute: float = Field(8, gt=0, le=60_000)
    """The pace of writes, of which GitHub may allow only 500 an hour. Five reads count as one."""

    def connect(self, session: Session) -> Api:
        return GitHubApi(session, self.base_url, Token(token_env=self.token_env))

    def cost(self, method: str) -> float:
        return 0.2 if method == "GET" else 1

    async def check(self, session: Session) -> str:
        repository = (await self.get(session, f"/repos/{self.repository}")).body
        if dig(repository, "archived"):
            raise Auth(f"The repository {self.repository} is archived, and so read-only. Remove the output")
        return "signed in, and the repository is there"

    async def write(self, session: Session, ticket: str, wanted: TagsAndValues) -> Skipped | Declined | None:
        issue = f"/repos/{self.repository}/issues/{ticket}"
        reply = await self.read_ticket(session, issue)
        if not isinstance(reply, Reply):
            return reply
        found = TagsAndValues(frozenset(dig(reply.need("labels", list), "name")))
        change = edit(found, wanted, session.written)
        if change.add:
            response = await self.send(session, "POST", f"{issue}/labels", json={"labels": change.add})
            if response.status_code == 404:  # the issue can be read, so this is how GitHub refuses the write
                raise Auth(f"GitHub does not let the token in {self.token_env} write issues. Widen its rights")
            if exception := self.outcome(session, response):
                return exception
        for tag in change.remove:
            response = await self.send(session, "DELETE", f"{issue}/labels/{quote(tag, safe='')}")
            if self.outcome(session, response):
                return Declined(f"GitHub answered {response.status_code} when a label was removed")
        return None

    def advice(self) -> str:
        return "Check that the issue can take one more label"
