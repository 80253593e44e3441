"""Labels as pages of JSON, following Standard Webhooks."""

import uuid
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal

import orjson

from daybook.errors import Contract
from daybook.fields import EnvName
from daybook.outputs.base import Exceptions, Page, Session, WholeLabels
from daybook.outputs.halving import in_halves
from daybook.services.webhooks import check_accepted, secret_url, signed_headers

_ABOUT_THE_BODY = (400, 409, 413, 422)


class WebhookOutput(WholeLabels):
    """Posts labels, a page at a time, to a receiver of your own."""

    destination_keys = ("url_env",)

    type: Literal["webhook"] = "webhook"
    url_env: EnvName
    """The variable that holds the webhook's address, which is a secret."""
    secret_env: EnvName
    """The variable that holds the signing secret, `whsec_` and base64; several, separated by spaces, to rotate."""

    async def deliver(self, page: Page, session: Session) -> Exceptions:
        labels = {label["ticket_id"]: label for label in page.labels}
        every = [*labels, *page.removed]

        def body(tickets: Sequence[str]) -> dict[str, Any]:
            return {
                "type": "labels",
                "job": page.job,
                "batch_key": page.batch_key,
                "version": page.version,
                "labels": [labels[ticket] for ticket in tickets if ticket in labels],
                "removed": [{"ticket_id": t, "moved": page.removed[t]} for t in tickets if t in page.removed],
            }

        async def write(tickets: Sequence[str]) -> None:
            if len(tickets) < len(every):
                part_id = sha256(orjson.dumps([page.id, sorted(tickets)])).hexdigest()[:32]
                await session.retried(lambda: self._post(session, part_id, body(tickets)))
                return
            try:
                await self._post(session, page.id, body(tickets))
            except Contract:  # many receivers answer 400 to a wrong signature too, and then refuse an empty page
                await self._post(session, uuid.uuid4().hex, body([]))
                raise

        return await in_halves(every, write, page.version)

    async def rename(self, old: str, new: str, session: Session) -> None:
        await self._post(session, uuid.uuid4().hex, {"type": "job_renamed", "job": new, "was": old})

    async def check(self, session: Session) -> str:
        await self._post(session, uuid.uuid4().hex, {"type": "test", "labels": [], "removed": []})
        return "it took a signed test page without labels"

    async def _post(self, session: Session, message_id: str, body: dict[str, Any]) -> None:
        service, content = f"the webhook at ${self.url_env}", orjson.dumps(body)
        headers = {"content-type": "application/json"} | signed_headers(message_id, content, self.secret_env)
        url = secret_url(self.url_env)
        response = await session.http.request(service, "POST", url, headers=headers, content=content)
        if response.status_code in _ABOUT_THE_BODY and (body.get("labels") or body.get("removed")):
            raise Contract(f"{service} answered {response.status_code}. See the receiver's log")
        check_accepted(service, "a webhook", response)
