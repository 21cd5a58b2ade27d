"""Refuses a tool call that would write back a mark that we sent in place of text."""

import html
import re
from urllib.parse import unquote

from sieveline.engine.account import Account
from sieveline.engine.recorder import Recorder
from sieveline.recent import Recent
from sieveline.records.strings import strings_in
from sieveline.results.model import Encoded
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shape import record_step
from sieveline.stages.marks import ANY_MARK

MOST_MARKS = 100_000

HOLDS_MARK = (
    "The tool was not called. Its arguments hold {}, a mark that stood in an earlier result for "
    "text that you were not shown, and writing it would destroy that text. Edit around the mark: "
    "replace only the passages that you need to change, and do not write the whole text back."
)
HOLDS_PART = (
    "The tool was not called. Its arguments hold text of which you were shown only a part, and "
    "writing it would destroy the rest. Edit in place: replace only the passages that change."
)

_BACKSLASH_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))?")


class SentMarks:
    """The newest marks, each with the client that got it. Threads can share it."""

    def __init__(self) -> None:
        self._marks: Recent[bool] = Recent(MOST_MARKS)

    def note(self, sent: Encoded, call: Call) -> None:
        texts = [*sent.blocks, sent.structured or ""]
        marks = {mark for text in texts for mark in ANY_MARK.findall(text)}
        for mark in marks:
            self._marks.put((call.client, mark), True)

    def found_in(self, call: Call) -> list[str]:
        """The marks in the call's arguments that its client got from us."""
        if not self._marks:
            return []
        texts = strings_in(call.arguments, keys=True)
        found = [mark for text in texts for mark in _marks_however_escaped(text)]
        return [mark for mark in found if self._marks.get((call.client, mark))]


def _marks_however_escaped(text: str) -> list[str]:
    """A model escapes what it writes, as for JSON, Markdown, a shell, HTML or a URL."""

    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2]
        return chr(int(digits, 16)) if digits else ""

    if not any(word in text for word in ("redacted", "withheld", "omitted")):
        return []
    unescaped = html.unescape(unquote(_BACKSLASH_ESCAPE.sub(character, text)))
    return ANY_MARK.findall(text) + ANY_MARK.findall(unescaped)


def record_refusal(rule: Rule, call: Call, words: str) -> None:
    with Recorder(rule.info, tool=call.tool) as recorder:
        refused = [{"call": call.tool}]
        recorder.admit(refused)
        account = Account()
        account.keep([False], "writes_mark")
        record_step(recorder, "refusal", account, refused)
        recorder.deliver_texts([words])
