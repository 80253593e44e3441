"""Fast stand-ins for a helpdesk, an OpenAI-shaped model and a webhook, on one loopback port and a thread."""

import asyncio
import gc
import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from datetime import datetime
from typing import Any, TypeVar

import orjson
import uvloop
from aiohttp import web

from benchmarks.tickets import CHINESE_TOPICS, TOPICS, Text, Ticket, Window, ordinary, spread
from tests.support.serve import serve

T = TypeVar("T")
STALL = 5  # seconds
FIELD = "churn_risk"  # the one further field that the model can answer
_TOPICS = TOPICS | CHINESE_TOPICS
_CHANNELS = ("email", "chat", "web")


class World:
    url: str

    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._windows: dict[Window, list[bytes]] = {}  # serialised ahead, so that a page costs little
        self._next_number = 10_000_000
        self.page_delay = self.model_delay = 0.0
        self.digests: dict[str, float] = {}  # batch key -> when its digest came
        self.notices: Counter[str] = Counter()  # by type
        self.reset()

    def reset(self) -> None:
        """Before each measurement."""
        self.first_page = self.last_answer = 0.0  # the second leaves out a stalled call
        self.calls = self.asked = self._in_flight = self.most_in_flight = 0
        self.stalled_call: int | None = None
        gc.freeze()  # or the stand-ins pause while what was built is scanned

    def tickets(self, window: Window, count: int, text: Text = ordinary) -> Iterator[Ticket]:
        """Tickets that were never seen before, so no stored answer fits them."""
        first = self._next_number
        self._next_number += count + -count % 100_000
        return spread(window, range(first, first + count), text)

    def fill(self, window: Window, count: int, text: Text = ordinary) -> None:
        self._windows[window] = list(map(_record, self.tickets(window, count, text)))

    def add_late(self, window: Window, count: int, text: Text = ordinary) -> None:
        late = map(_record, self.tickets(window, count, text))
        self._windows[window] = sorted([*self._windows[window], *late], key=_created)

    def cpu(self) -> float:
        async def read() -> float:
            return time.thread_time()

        return self._call(read())

    @contextmanager
    def hosting(self, service: AbstractAsyncContextManager[T]) -> Iterator[T]:
        entered = self._call(service.__aenter__())
        try:
            yield entered
        finally:
            self._call(service.__aexit__(None, None, None))

    @contextmanager
    def running(self) -> Iterator["World"]:
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        model = web.post("/v1/chat/completions", self._model)
        try:
            with self.hosting(serve(web.get("/tickets", self._page), model, web.post("/hook", self._hook))) as self.url:
                yield self
        finally:
            self._windows.clear()
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _page(self, request: web.Request) -> web.Response:
        self.first_page = self.first_page or time.time()
        await asyncio.sleep(self.page_delay)
        start, end = (datetime.fromisoformat(request.query[name]) for name in ("start", "end"))
        rows = next((rows for window, rows in self._windows.items() if window[0] <= start < window[1]), [])
        first, last = (bisect_left(rows, moment, key=_created) for moment in (start, end))
        offset = int(request.query.get("cursor") or first)
        stop = min(offset + int(request.query["limit"]), last)
        items = orjson.Fragment(b"[%b]" % b",".join(rows[offset:stop]))
        return _reply({"items": items, "nextCursor": str(stop) if stop < last else None, "total": last - first})

    async def _model(self, request: web.Request) -> web.Response:
        raw = await request.read()
        tickets = orjson.loads(orjson.loads(raw)["messages"][-1]["content"]).get("tickets", [])
        answers = list(_answers(reversed(tickets), with_field=FIELD.encode() in raw))
        content = orjson.dumps({"results": answers}).decode() if tickets else "a title"
        usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": len(content) // 4}
        usage["total_tokens"] = sum(usage.values())
        self.calls += 1
        self.asked += len(tickets)
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        stalls = self.calls == self.stalled_call
        await asyncio.sleep(STALL if stalls else self.model_delay)
        self._in_flight -= 1
        if not stalls:
            self.last_answer = time.time()
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}
        head = {"id": "c", "object": "chat.completion", "created": 0, "model": "stand-in"}
        return _reply(head | {"choices": [choice], "usage": usage})

    async def _hook(self, request: web.Request) -> web.Response:
        body = await request.json()
        kind = body.get("type", "digest")  # n8n's has no type
        self.notices[kind] += 1
        if kind == "digest":
            self.digests[body["batch_key"]] = time.time()
        return _reply({"ok": True})


def _record(ticket: Ticket) -> bytes:
    record = {"ticketId": f"T-{ticket.id}", "createdAt": ticket.created, "sourceUpdatedAt": ticket.updated}
    record |= {"channel": _CHANNELS[ticket.id // 6 % 3], "text": ticket.text}
    return bytes(memoryview(orjson.dumps(record, option=orjson.OPT_UTC_Z)))  # a copy sheds orjson's spare room


def _created(record: bytes) -> datetime:
    return datetime.fromisoformat(orjson.loads(record)["createdAt"])


def _answers(tickets: Iterable[dict[str, str]], *, with_field: bool) -> Iterator[dict[str, object]]:
    for ticket in tickets:
        opening = ticket["text"][:40]
        category = next((category for topic, category in _TOPICS.items() if topic in opening), "other")
        urgency, reason = "high" if "urgent" in opening else "low", "the customer reports a problem"
        answer: dict[str, object] = {"id": ticket["id"], "category": category, "urgency": urgency, "reason": reason}
        if with_field:
            answer[FIELD] = "leaving" in opening
        yield answer


def _reply(body: object) -> web.Response:
    return web.Response(body=orjson.dumps(body), content_type="application/json")
