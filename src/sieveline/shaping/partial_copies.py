"""Recognises a call that would write a file back with only the part that we sent of it.

JSON that is cut stays valid JSON, so it has no mark to look for; and a model may drop a mark.
"""

import re
from collections.abc import Hashable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from sieveline.recent import Recent
from sieveline.records.parsing import json_in, json_lines_in
from sieveline.results.model import NOTICE_KEY
from sieveline.shaping.rule import Call
from sieveline.shaping.shape import Outcome
from sieveline.tokens.json_text import to_json

_MOST_REMEMBERED = 200
_LONGEST_NAME = 4096
_HEAD, _TAIL = 1 << 16, 200  # characters that are compared
_OPENING = re.compile(r"[\s\ufeff]*([\[{])")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")


class PartialCopy(NamedTuple):
    client: Hashable
    names: set[str]  # by which the call that read it may have named a file
    opening: str | None  # if it is JSON
    sent: str
    whole_size: int
    tail: str | None  # of the whole, if the model can page to it

    def is_in(self, text: str) -> bool:
        if 4 * len(text) < len(self.sent):
            return False
        if self.opening and _json_opening(text) != self.opening:
            return False
        written, sent = _phrases(text), _phrases(self.sent)
        has_the_end = self.tail is not None and _phrases(self.tail) <= written
        if has_the_end and _size(text, self.opening) >= self.whole_size:
            return False
        return 2 * len(sent & written) > len(sent)


class PartialCopies:
    """The newest of them. Threads can share it."""

    def __init__(self) -> None:
        self._by_call: Recent[PartialCopy] = Recent(_MOST_REMEMBERED)

    def note(self, outcome: Outcome, call: Call) -> None:
        copy = _copy_in(outcome, call)
        if copy is None and not self._by_call:
            return
        key = call.client, call.tool, repr(short_arguments(call.arguments))
        if copy:
            self._by_call.put(key, copy)
        else:
            self._by_call.pop(key)

    def found_in(self, call: Call) -> bool:
        """To pass a part on is harmless, so the call must also name what the reading one did."""
        copies = [copy for _, copy in self._by_call.items() if copy.client == call.client]
        texts = [value for value in call.arguments.values() if type(value) is str]
        names = _names(call)
        named = [copy for copy in copies if copy.names & names or not copy.names]
        return any(copy.is_in(text) for copy in named for text in texts)


def short_arguments(arguments: Mapping[str, Any]) -> dict[str, str | int]:
    return {
        name: value
        for name, value in arguments.items()
        if type(value) is int or (type(value) is str and len(value) <= _LONGEST_NAME)
    }


def _copy_in(outcome: Outcome, call: Call) -> PartialCopy | None:
    if not outcome.sent.notice or len(outcome.received_texts) != 1:
        return None
    [whole], sent = outcome.received_texts, outcome.sent.blocks[0]
    sent = sent.removesuffix(outcome.sent.notice)
    sent = sent.replace(f',"{NOTICE_KEY}":{to_json(outcome.sent.notice)}', "")
    opening, names = _json_opening(sent), _names(call)
    is_for_any_result = outcome.rule is not None and outcome.rule.takes_any_result
    if not names and not (opening and is_for_any_result):
        return None
    whole_size = _size(whole, opening)
    lost = whole_size - _size(sent, opening)
    if lost <= (0 if opening else _TAIL):
        return None
    tail = ""
    if opening:
        tail = whole[-_TAIL:].partition(",")[2]
    else:
        whole_size -= min(lost // 2, whole_size // 10)  # an edit may shorten it
    reachable_tail = tail if outcome.leftovers else None
    return PartialCopy(call.client, names, opening, sent[:_HEAD], whole_size, reachable_tail)


def _names(call: Call) -> set[str]:
    texts = [value for value in short_arguments(call.arguments).values() if isinstance(value, str)]
    return {re.split(r"[/\\]", text)[-1] for text in texts}


def _json_opening(text: str) -> str | None:
    """The first bracket of JSON or JSON Lines."""
    found = _OPENING.match(text)
    return found[1] if found and (json_in(text) or json_lines_in(text)) else None


def _size(text: str, opening: str | None) -> int:
    """That of JSON is the same in any layout."""
    return text.count(",") + text.count(":") if opening else len(text)


def _phrases(text: str) -> set[tuple[str, str]]:
    """Pairs of neighbouring words, which outlast another layout and a few edits."""
    unescaped = _ESCAPE.sub(lambda escape: chr(int(escape[1] or "20", 16)), text)
    return set(pairwise(re.findall(r"\w+", unescaped)))
