"""From a model's text to labels. Whatever is not a valid answer is left out, to be asked again."""

import json
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, get_args

import orjson

from daybook.common.label_fields import NO_FIELDS, Fields
from daybook.common.tickets import Label, Urgency, scrub
from daybook.models.llm.fields import read_fields
from daybook.models.llm.prompt import prompt_id

MAX_REASON = 300
_URGENCIES: dict[str, Urgency] = {urgency: urgency for urgency in get_args(Urgency)}
# How models mark their reasoning. Where the chat template opens it, the text has only the end.
_REASONING_START = re.compile(r"\s*(<(\w+:)?(think|thinking|thought|reasoning)>|\[THINK\]|◁think▷)")
_REASONING_END = re.compile(
    r"</(\w+:)?(think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>|assistantfinal"
)
_ENVELOPE = re.compile(r'\{\s*"results"\s*:')
_OPENS_AS_JSON = re.compile(r"\s*(?:```\w*\s*)?(?=\{|\[\s*\{)")
_GOES_ON = re.compile(r"[\s`]*+[^,{]")
_DECODER = json.JSONDecoder(strict=False)  # takes lone surrogates, and raw line breaks in a reason


def without_reasoning(text: str) -> str:
    if end := _REASONING_END.search(text):
        return text[end.end() :]
    return "" if _REASONING_START.match(text) else text


def has_begun(text: str) -> bool:
    """Whether the model got as far as its answer."""
    return bool(_ENVELOPE.search(without_reasoning(text))) and not _may_be_draft(text)


def is_declined(text: str) -> bool:
    """Whether the model did not so much as try to label a ticket, as when it apologises instead."""
    return '"category"' not in without_reasoning(text)


def _may_be_draft(cut_text: str) -> bool:
    """Where the chat template opens the reasoning, only words before or after the JSON show that it has not ended."""
    if _REASONING_END.search(cut_text):
        return False
    if not (opening := _OPENS_AS_JSON.match(cut_text)):
        return True
    try:
        _, end = _DECODER.raw_decode(cut_text, opening.end())
    except (ValueError, RecursionError):
        return False
    return bool(_GOES_ON.match(cut_text, end))


class Answers:
    def __init__(self, categories: Collection[str], fields: Fields = NO_FIELDS, parents: Collection[str] = ()) -> None:
        children = [(name.partition("/")[2], name) for name in categories if name.partition("/")[0] in parents]
        known = [(_fold(spelling), name) for spelling, name in (*zip(categories, categories, strict=True), *children)]
        spellings = Counter(spelling for spelling, _ in known)
        self._folded = {spelling: name for spelling, name in known if spellings[spelling] == 1}
        self._fields = fields
        self._exact = {name: name for name in categories}

    def read(self, text: str, count: int, *, cut: bool = False) -> dict[int, Label]:
        """The labels of a call with `count` tickets. If the text was `cut` short, its complete answers are kept."""
        labels: dict[int, Label] = {}
        conflicting = set()
        for position, label in self._given(text, count, cut):
            if len(label.fields or ()) < len(self._fields):
                continue
            first = labels.setdefault(position, label)
            if (first.category, first.urgency, first.fields) != (label.category, label.urgency, label.fields):
                conflicting.add(position)
        for position in conflicting:
            del labels[position]
        return labels

    def faulty_fields(self, text: str, count: int, labelled: Collection[int]) -> list[str]:
        """The fields that lack a valid value, if that is why each of the other tickets has no label."""
        if not self._fields:
            return []
        given = dict(self._given(text, count, cut=False))
        lacking = [
            self._fields.keys() - (given[position].fields or ()) if position in given else set()
            for position in range(count)
            if position not in labelled
        ]
        return sorted(set().union(*lacking)) if all(lacking) else []

    def _given(self, text: str, count: int, cut: bool) -> Iterator[tuple[int, Label]]:
        """Each result with a valid id, category and urgency, and those of its fields that are valid."""
        positions = {prompt_id(position): position for position in range(count)}
        for result in _results(text, cut):
            try:
                position = positions[result["id"].strip().lower()]
                category = self._exact.get(result["category"]) or self._folded[_fold(result["category"])]
                urgency = _URGENCIES[result["urgency"].strip().lower()]
            except (KeyError, TypeError, AttributeError):
                continue
            reason = result.get("reason")
            # "..." is the placeholder in the prompt's sample answer, which some models copy.
            reason = scrub(reason[:MAX_REASON]) if isinstance(reason, str) and reason != "..." else None
            fields = read_fields(self._fields, result) if self._fields else None
            yield position, Label(category, urgency, reason or None, fields=fields)


def _fold(name: str) -> str:
    return "".join(name.split()).casefold()


def _results(text: str, cut: bool) -> list[Any]:
    """The list of results, without any reasoning, code fence or remark around it."""
    if cut and _may_be_draft(text):
        return []
    # A text that is JSON from its start has no reasoning, though a reason in it may quote a closing tag.
    is_plain = text.lstrip().startswith(("{", "[{", "```")) and not _REASONING_END.search(text, text.rfind("}"))
    if is_plain and (results := _between_braces(text, cut)):
        return results
    text = without_reasoning(text)
    if (results := _between_braces(text, cut)) or cut:
        return results
    # Remarks can have braces too, and drafts come before the answer.
    for envelope in reversed(deque(_ENVELOPE.finditer(text), maxlen=3)):
        with suppress(ValueError, RecursionError):
            if isinstance(results := _DECODER.raw_decode(text, envelope.start())[0]["results"], list):
                return results
    return []


def _between_braces(text: str, cut: bool) -> list[Any]:
    text = text[text.find("{") : text.rfind("}") + 1]
    # The second form closes the list and the object that a cut left open.
    match _loads(f"[{text}]") or (cut and _loads(f"[{text}]}}]")):
        case [{"results": list(results)}] | list(results):  # some models leave the envelope out
            return results
    return []


def _loads(text: str) -> Any:
    with suppress(ValueError):
        return orjson.loads(text)
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(text)
    return None
