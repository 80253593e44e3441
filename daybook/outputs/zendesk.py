"""Zendesk Support, a hundred tickets at a time."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from daybook.common.paths import dig
from daybook.errors import Auth, Transient
from daybook.fields import EnvName
from daybook.outputs.base import Declined, Exceptions, Session, Skipped
from daybook.outputs.helpdesk import CLOSED, GONE, Edit, Tagging, TagsAndValues, edit
from daybook.services.api import Api
from daybook.services.vendors import ZendeskApi, check_zendesk_keys, zendesk_login

_UNFINISHED = ("queued", "working")
_POLLS = 120
_Ticket = dict[str, Any]


class ZendeskOutput(Tagging):
    """Tags tickets, or fills custom fields, or both."""

    type: Literal["zendesk"] = "zendesk"
    client_id: str | None = None
    """The identifier of a confidential OAuth client. daybook asks for the scopes `read` and `tickets:write`."""
    client_secret_env: EnvName | None = None
    """The variable that holds that client's secret."""
    email: str | None = None
    """The agent whom an API token signs in as."""
    token_env: EnvName | None = None
    """The variable that holds an API token."""
    fields: dict[str, PositiveInt] = {}
    """For each part of the label, the id of a custom field, as in `{category: 360001234567}`."""
    page_size: int = Field(100, ge=1, le=100)
    requests_per_minute: float = Field(90, gt=0, le=60_000)
    """The pace of requests. A page of tickets takes about four."""

    @model_validator(mode="after")
    def _signs_in(self) -> Self:
        check_zendesk_keys(self)
        return self

    def connect(self, session: Session) -> Api:
        return ZendeskApi(session, self.base_url, zendesk_login(self, "read tickets:write"))

    async def check(self, session: Session) -> str:
        role = (await self.get(session, "/api/v2/users/me")).need("user.role", str)
        if role not in ("agent", "admin"):  # a login that is not recognised gets an anonymous user
            raise Auth("Zendesk does not take these credentials for an agent's. Replace them")
        for field in self.fields.values():
            await self.get(session, f"/api/v2/ticket_fields/{field}")
        return f"signed in as an {role}" + (", and the fields exist" if self.fields else "")

    async def write_all(self, session: Session, wanted: Mapping[str, TagsAndValues]) -> Exceptions:
        """What the tickets hold afterwards decides, since a job's results do not say reliably why one failed."""
        await session.once(self._after_earlier_jobs)
        exceptions, changes = await self._compare(session, wanted)
        if not changes:
            return exceptions
        jobs: dict[str, str] = {}  # by ticket, the first that was to change it
        if updates := [_update(ticket, change) for ticket, change in changes.values() if change.add or change.values]:
            job = await self._run_job(session, {"tickets": updates})
            jobs = {str(update["id"]): job for update in updates}
        # Zendesk documents `remove_tags` only for one change to a list of ids.
        for tags in sorted({tuple(change.remove) for _, change in changes.values() if change.remove}):
            ids = [ticket_id for ticket_id, (_, change) in changes.items() if tuple(change.remove) == tags]
            job = await self._run_job(session, {"ticket": {"remove_tags": tags}}, {"ids": ",".join(ids)})
            jobs = dict.fromkeys(ids, job) | jobs
        closed, left = await self._compare(session, {ticket_id: wanted[ticket_id] for ticket_id in changes})
        # Zendesk's own words may quote the ticket, so the error only points to them.
        why = f"Zendesk did not apply the change, and may say why at /api/v2/job_statuses/{{}}. {self.advice()}"
        return exceptions | closed | {ticket_id: Declined(why.format(jobs[ticket_id])) for ticket_id in left}

    async def _compare(
        self, session: Session, wanted: Mapping[str, TagsAndValues]
    ) -> tuple[dict[str, Skipped | Declined], dict[str, tuple[_Ticket, Edit]]]:
        """The tickets that cannot be changed, and the changes that the others need."""
        reply = await self.get(session, "/api/v2/tickets/show_many", {"ids": ",".join(wanted)})
        found = {str(dig(ticket, "id")): ticket for ticket in reply.need("tickets", list)}
        skipped: dict[str, Skipped | Declined] = dict.fromkeys(wanted.keys() - found.keys(), GONE)
        changes = {}
        for ticket_id in sorted(wanted.keys() & found.keys()):
            ticket = found[ticket_id]
            values = {str(field["id"]): field["value"] for field in ticket.get("custom_fields") or ()}
            present = TagsAndValues(frozenset(ticket.get("tags") or ()), values)
            if not (change := edit(present, wanted[ticket_id], session.written)):
                continue
            if ticket.get("status") == "closed":
                skipped[ticket_id] = CLOSED
            elif ticket.get("support_type") == "ai_agent":
                skipped[ticket_id] = Skipped("handled by an AI agent alone")
            else:
                changes[ticket_id] = (ticket, change)
        return skipped, changes

    async def _run_job(self, session: Session, body: object, params: Mapping[str, str] | None = None) -> str:
        response = await self.send(session, "PUT", "/api/v2/tickets/update_many", params, body)
        job_id: str = self.reply(session, response).need("job_status.id", str)
        await self._wait_for(session, job_id)
        return job_id

    @asynccontextmanager
    async def _after_earlier_jobs(self, session: Session) -> AsyncIterator[None]:
        """A worker that died may have left a job in Zendesk's queue."""
        await self.check(session)
        for job in (await self.get(session, "/api/v2/job_statuses")).need("job_statuses", list):
            if dig(job, "status") in _UNFINISHED:
                await self._wait_for(session, job["id"])
        yield

    async def _wait_for(self, session: Session, job_id: str) -> None:
        for poll in range(_POLLS):
            response = await self.send(session, "GET", f"/api/v2/job_statuses/{job_id}")
            if response.status_code == 404:  # it has expired
                return
            if self.reply(session, response).need("job_status.status", str) not in _UNFINISHED:
                return
            await asyncio.sleep(min(0.05 * 2**poll, 5))
        raise Transient("Zendesk has not finished a bulk job after ten minutes")


def _update(ticket: _Ticket, change: Edit) -> dict[str, Any]:
    """With `safe_update`, a job that runs late changes nothing that was written since."""
    fields = [{"id": int(field), "value": value} for field, value in change.values.items()]
    parts = {"additional_tags": change.add, "custom_fields": fields}
    safely = {"id": ticket["id"], "safe_update": True, "updated_stamp": ticket["updated_at"]}
    return safely | {name: part for name, part in parts.items() if part}
