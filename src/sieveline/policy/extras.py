"""What a result in several parts holds beside its data. It shares the data's run and budget."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sieveline.engine.account import Account
from sieveline.engine.stage import Stage
from sieveline.policy.guards import guard
from sieveline.records.strings import Place, replace_strings
from sieveline.stages.clipping import clipper
from sieveline.tokens.counting import Tokenizer, serialize

Block = dict[str, Any]

_SHORTEST_CLIP = 8
_PROSE = ("text", "description", "title")  # the rest of a block, such as a link, is useless if cut
_NAMES = {"text": "other text", "resource": "resources", "resource_link": "resource links"}


@dataclass
class Extras:
    """Shaping changes this in place, and the caller's layout reads `parts` from it."""

    parts: dict[int, Block] = field(default_factory=dict)  # for the model, by place in the result
    metadata: list[Block] = field(default_factory=list)  # for the client, so it is not priced
    left_out: list[str] = field(default_factory=list)  # names for the notice and the audit
    is_text: bool = False  # the records were made from plain text
    changed: bool = False
    source: Block | None = None  # all that was read, for the audit log to capture

    def guard(self, stages: Iterable[Stage], account: Account, position: int | None) -> None:
        given = [list(self.parts.values()), self.metadata]
        if not (self.parts or any(self.metadata)):
            return
        if (guarded := guard(given, stages, account, position)) != given:
            self.changed = True
            self.parts = dict(zip(self.parts, guarded[0], strict=True))
            self.metadata = guarded[1]

    def cost(self, tokenizer: Tokenizer) -> int:
        return sum(tokenizer(text_of(part)) for part in self.parts.values())

    def fit(self, allowance: int, tokenizer: Tokenizer) -> int:
        """Cuts the parts down to `allowance`, smallest first. Returns how many were shortened."""
        costs = {index: tokenizer(text_of(part)) for index, part in self.parts.items()}
        shortened = 0
        for done, index in enumerate(sorted(costs, key=costs.__getitem__)):
            if costs[index] <= allowance:
                allowance -= costs[index]
                continue
            self.changed = True
            share = max(allowance // (len(costs) - done), min(allowance, 4 * _SHORTEST_CLIP))
            if clipped := _clipped(self.parts[index], share, tokenizer):
                self.parts[index] = clipped
                allowance -= tokenizer(text_of(clipped))
                shortened += 1
            else:
                self.leave_out(self.parts.pop(index))
        return shortened

    def leave_out(self, part: Block) -> None:
        name = _NAMES.get(str(part.get("type")), "other content")
        self.changed = True
        if name not in self.left_out:
            self.left_out.append(name)


def text_of(part: Block) -> str:
    """What a model may read of a block. Some clients send any but a text block as its JSON."""
    return serialize(part["text"] if part.get("type") == "text" and "text" in part else part)


def _clipped(part: Block, allowance: int, tokenizer: Tokenizer) -> Block | None:
    if part.get("type") == "text":
        part = {**part, "text": text_of(part)}
    cap = allowance
    while cap >= _SHORTEST_CLIP:
        clip = clipper(cap, tokenizer)

        def clip_prose(text: str, place: Place) -> str:
            step = place[-1]
            return clip(text) if isinstance(step, tuple) and step[1] in _PROSE else text  # noqa: B023

        clipped: Block = replace_strings(part, clip_prose)
        excess = tokenizer(text_of(clipped)) - allowance
        if excess <= 0:
            return clipped
        cap -= min(max(excess, cap // 16), cap // 2)
    return None
