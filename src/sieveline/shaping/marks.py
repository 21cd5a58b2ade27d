"""Refuses a tool call that would write back a mark that we sent in place of text."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

from sieveline.engine.account import Account
from sieveline.engine.recorder import Recorder
from sieveline.records.strings import strings_in
from sieveline.results.model import Encoded
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shape import record_step
from sieveline.stages.marks import ANY_MARK

MOST_MARKS = 100_000


class SentMarks:
    """The newest marks, each with the client that got it. Threads can share it."""

    def __init__(self) -> None:
        self._marks: OrderedDict[tuple[Hashable, str], None] = OrderedDict()
        self._lock = threading.Lock()

    def note(self, sent: Encoded, call: Call) -> None:
        texts = [*sent.blocks, sent.structured or ""]
        marks = {mark for text in texts for mark in ANY_MARK.findall(text)}
        with self._lock:
            for mark in marks:
                self._marks[call.client, mark] = None
                self._marks.move_to_end((call.client, mark))
            while len(self._marks) > MOST_MARKS:
                self._marks.popitem(last=False)

    def found_in(self, call: Call) -> list[str]:
        """The marks in the call's arguments that its client got from us."""
        if not self._marks:
            return []
        texts = strings_in(call.arguments, keys=True)
        found = [mark for text in texts for mark in ANY_MARK.findall(text)]
        return [mark for mark in found if (call.client, mark) in self._marks]


def refuse(rule: Rule, call: Call, marks: list[str]) -> str:
    """Records the refusal as a run, and gives the words for the model."""
    words = (
        f"The tool was not called. Its arguments hold {marks[0]}, a mark that stood in an "
        "earlier result for text that you were not shown, and writing it would destroy that "
        "text. Edit around the mark: change only the parts that you need to, and leave the "
        "mark out of the arguments."
    )
    with Recorder(rule.info, tool=call.tool) as recorder:
        refused = [{"marks": len(marks)}]
        recorder.admit(refused)
        account = Account()
        account.keep([False], "writes_mark")
        record_step(recorder, "refusal", account, refused)
        recorder.deliver_texts([words])
    return words
