"""One call to a model. Packing, budgets, retries and asking again are the caller's."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property, partial
from urllib.parse import urlsplit

import httpx
import orjson

from daybook.common.label_fields import NO_FIELDS, Fields
from daybook.common.tickets import scrub
from daybook.errors import Transient
from daybook.http import Http
from daybook.models.llm import ollama
from daybook.models.llm.answers import Answers, has_begun, is_declined, without_reasoning
from daybook.models.llm.calls import Call, Outcome, Reply, Usage
from daybook.models.llm.failures import REASONING_WORDS, SERVICE, raise_failure, reached_cap, read_failure
from daybook.models.llm.fields import most_tokens
from daybook.models.llm.prompt import answer_schema, user_message, with_fields
from daybook.models.llm.protocols import PROTOCOLS, Completion, Json
from daybook.models.llm.providers import PROVIDERS
from daybook.models.llm.settings import Llm
from daybook.models.llm.streams import read_body
from daybook.secrets import secret

_ENVELOPE_TOKENS = 64  # output around the results, and slack for a lone ticket
_REASONING_TOKENS = 4096  # when reasoning is not turned off, and the job does not say how much to allow
_REJECTED = (400, 422)
# From GPT-5.6 on, each prompt is cached up to its end at a surcharge, and no later call has the same end.
_CHARGES_FOR_CACHE = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
_NO_CACHE = {"prompt_cache_options": {"mode": "explicit"}}
_PROBLEMS: Mapping[Outcome, str] = {
    "answered": "the model gave no valid answer. Check llm.format, or try a stronger model",
    "cut": "the answer was cut short. Raise llm.output_tokens_per_ticket, or llm.reasoning_tokens if it reasons",
    "refused": "the model refused the text",
    "interrupted": "the provider broke off the model's answer",
}
_OVERFLOW = "the prompt and answer outgrew Ollama's context of {} tokens. Raise OLLAMA_CONTEXT_LENGTH"


class Model:
    """The key is read at the first `ask`, so make a new Model to pick up a replaced one."""

    def __init__(
        self,
        llm: Llm,
        system: str,
        categories: Collection[str],
        fields: Fields = NO_FIELDS,
        parents: Collection[str] = (),
    ) -> None:
        self._llm, self._system = llm, with_fields(system, fields)
        self._ticket_tokens = llm.output_tokens_per_ticket + most_tokens(fields)
        self._provider = PROVIDERS[llm.provider]
        self._protocol = PROTOCOLS[self._provider.protocol]
        self._url = _address(llm.base_url, self._provider.path, self._protocol.path)
        self._answers = Answers(categories, fields, parents)
        self._schema = cache(partial(answer_schema, categories, fields=fields))
        self._reasoning_field = next(iter(self._provider.reasoning_off))
        may_reason = self._reasoning_field in llm.extra_body
        self._reasoning_tokens = llm.reasoning_tokens or (_REASONING_TOKENS if may_reason else 0)
        self._wants_reasoning = bool(self._reasoning_tokens)
        self._writes_cache = bool(_CHARGES_FOR_CACHE.search(llm.model))  # under another name, its usage tells
        # The fields that a call can do without, and the words in which a server objects to each.
        optional = {name: rf"\b{name}\b" for name in ("store", "stream", *_NO_CACHE)}
        if not self._provider.reasoning_cap:  # there, the output cap would leave reasoning unbounded
            optional[self._reasoning_field] = f"{self._reasoning_field}|{REASONING_WORDS}"
        self._optional = {name: words for name, words in optional.items() if name not in llm.extra_body}
        self._left_out: set[str] = set()

    def prepare(self, texts: Sequence[str]) -> Call:
        count, mode = len(texts), self._llm.format or self._provider.format
        prompt = self._protocol.prompt(self._system, user_message(texts))
        if mode != "none":
            prompt |= self._protocol.format(mode, self._schema(count if self._provider.local else None))
        return self._call(prompt, _ENVELOPE_TOKENS + self._ticket_tokens * count, count)

    def prepare_text(self, system: str, user: str, max_output: int) -> Call:
        """A call whose answer is plain text, in `Reply.text`."""
        return self._call(self._protocol.prompt(system, user), max_output, 0)

    async def ask(self, http: Http, call: Call, headers: Mapping[str, str] = {}) -> Reply:
        """A call that was billed returns, whatever its text; any other raises a typed error."""
        response = await self._post_what_it_takes(http, call, headers)
        if reached_cap(self._llm.provider, response):
            return self._cut_while_reasoning(call, None)
        if not response.is_success:
            raise_failure(self._llm.provider, response)
        reply = self._reply(call, response)
        return await self._check_overflow(http, call, reply) if self._llm.provider == "ollama" else reply

    def _call(self, prompt: Json, cap: int, tickets: int) -> Call:
        provider, reasoning = self._provider, self._reasoning_tokens
        cap_name = self._llm.cap_name or provider.cap_name
        fields: Json = {
            "model": self._llm.model,
            cap_name: cap + reasoning,
            "stream": False,
            **provider.fields,
            **prompt,
        }
        if self._writes_cache and provider.takes_cache_options:
            fields |= _NO_CACHE
        if not self._wants_reasoning:
            fields |= provider.reasoning_off
        elif provider.reasoning_cap:
            fields |= {self._reasoning_field: True, provider.reasoning_cap: reasoning}
            if cap_name == "max_tokens":
                fields[cap_name] = cap
        body = orjson.dumps(_merge(fields, dict.fromkeys(self._left_out) | self._llm.extra_body))
        # No token is shorter than a byte, and the body holds all that the prompt is made of.
        return Call(body, len(body) + provider.added_tokens, cap + reasoning + provider.overshoot, tickets, reasoning)

    @cached_property
    def _headers(self) -> dict[str, str]:
        headers = {"content-type": "application/json", **self._protocol.headers}
        if self._llm.api_key_env:
            key, name = secret(self._llm.api_key_env), self._provider.key_header
            headers |= {name: key} if name else {"authorization": f"Bearer {key}"}
        return headers

    async def _post(self, http: Http, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
        sent, timeout = {**headers, **self._headers}, self._llm.timeout.total_seconds()
        return await http.request(SERVICE, "POST", self._url, headers=sent, content=body, timeout=timeout)

    async def _post_what_it_takes(self, http: Http, call: Call, headers: Mapping[str, str]) -> httpx.Response:
        """Send the call, and again without each optional field that the server objects to."""
        response = await self._post(http, call.body, headers)
        left_out: set[str] = set()
        while named := self._objected_to(call, response) - left_out:
            left_out |= named
            body = orjson.dumps(_merge(orjson.loads(call.body), dict.fromkeys(left_out)))
            response = await self._post(http, body, headers)
        # A complaint may only have echoed a ticket, so nothing is learnt unless leaving the field out has helped.
        if response.is_success or reached_cap(self._llm.provider, response):
            self._left_out |= left_out
            if self._reasoning_field in left_out:  # the model either never reasons or always does
                self._make_room_to_reason()
        return response

    def _objected_to(self, call: Call, response: httpx.Response) -> set[str]:
        if response.status_code not in _REJECTED or reached_cap(self._llm.provider, response):
            return set()
        sent, complaint = orjson.loads(call.body), read_failure(self._llm.provider, response).text
        return {name for name, words in self._optional.items() if name in sent and re.search(words, complaint)}

    def _make_room_to_reason(self) -> None:
        if not self._provider.reasoning_cap:
            self._reasoning_tokens = self._reasoning_tokens or _REASONING_TOKENS

    def _reply(self, call: Call, response: httpx.Response) -> Reply:
        body = read_body(SERVICE, response)
        reported = body.get("usage") if isinstance(body, dict) else None
        usage = self._protocol.usage(reported) if isinstance(reported, dict) else None
        if usage and not usage.input_tokens:  # zeros are how some servers say that they do not count
            usage = None
        if usage and usage.cache_write_tokens:
            self._writes_cache = True
        completion = self._protocol.read(body)
        if not completion and not usage:
            raise_failure(self._llm.provider, response)
            raise Transient(f"{SERVICE} answered {response.status_code}, but with no answer in it", unsure=True)
        outcome, text, elsewhere = completion or Completion("interrupted", "")
        if outcome in ("refused", "interrupted"):
            return Reply(usage, {}, outcome, problem=_PROBLEMS[outcome])
        if not call.tickets:
            needed_room = outcome == "cut" and self._cut_while_reasoning(call, usage).needed_room
            return Reply(usage, {}, outcome, scrub(without_reasoning(text)), needed_room=needed_room)
        if outcome == "answered" and not text.strip():
            text = elsewhere
        labels = self._answers.read(text, call.tickets, cut=outcome == "cut")
        if outcome == "cut" and not (labels or has_begun(text)):
            return self._cut_while_reasoning(call, usage)
        problem = _PROBLEMS[outcome] if len(labels) < call.tickets else ""
        if problem and outcome == "answered" and (faulty := self._answers.faulty_fields(text, call.tickets, labels)):
            names = ", ".join(faulty)
            problem = f"the model gave no valid value for {names}. Add a value that fits, or try a stronger model"
        declined = outcome == "answered" and not labels and is_declined(text)
        return Reply(usage, labels, outcome, problem=problem, declined=declined)

    def _cut_while_reasoning(self, call: Call, usage: Usage | None) -> Reply:
        self._make_room_to_reason()
        return Reply(usage, {}, "cut", problem=_PROBLEMS["cut"], needed_room=call.reasoning < self._reasoning_tokens)

    async def _check_overflow(self, http: Http, call: Call, reply: Reply) -> Reply:
        known = self._llm.context_tokens or await ollama.context_size(http, self._url, self._headers, self._llm.model)
        context = known or ollama.DEFAULT_CONTEXT
        if ollama.overflowed(call, reply.usage, context):
            return Reply(reply.usage, {}, "cut", problem=_OVERFLOW.format(context))
        return reply


def _address(base_url: str, default_path: str, endpoint: str) -> str:
    """People paste a host, a base or the whole endpoint, and Azure's older form has a query."""
    parts = urlsplit(base_url)
    base = parts.path.rstrip("/").removesuffix(endpoint) or default_path
    return parts._replace(path=(base + endpoint).replace("/v1/v1/", "/v1/")).geturl()


def _merge(fields: Json, extra: Mapping[str, object]) -> Json:
    """As a JSON merge patch: objects are merged, and null removes."""
    merged = dict(fields)
    for key, value in extra.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge(merged[key], value)
        else:
            merged[key] = value
    return merged
