"""What happened in one call. Spans, metrics, logs and the audit are functions of a `Run`.

A *position* is a record's index in the run's input. Records that a custom stage made get
positions from `records_in` upwards.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sieveline.engine.origin import McpRequest, Origin, this_process
from sieveline.engine.roles import Role
from sieveline.errors import InputError, PolicyError
from sieveline.tokens.json_text import printable, to_json

IdField = str | tuple[str, ...] | None

OVER_BUDGET = "over_budget"
ALLOWED = "allowed"  # the action of a hit that the policy excepts, which pages nobody
FILTERED = "filtered"  # by a custom stage, which gives no reason

# In observe mode these errors do not end the call: the result goes on as it came.
_PASSED_OVER = (None, InputError.__name__, PolicyError.__name__)


class Drop(NamedTuple):
    reason: str
    positions: Sequence[int]  # ascending
    duplicate_of: Sequence[int] = ()  # for duplicates: the record that stayed, for each


class Change(NamedTuple):
    kind: str  # such as flagged, clipped, redacted, pinned
    positions: Sequence[int]


class Hit(NamedTuple):
    position: int | None  # None for text outside the records
    rule: str
    field: str
    action: str  # drop, flag or mask; ALLOWED if the policy excepts it; "replace" in older logs
    lines: tuple[int, int] | None = None  # the passage's first and last in its string, from 1
    digest: str | None = None  # the passage's SHA-256, in hexadecimal
    passage: str | None = None  # record text, which only a capture may keep


class Step(NamedTuple):
    stage: str
    start_ns: int
    end_ns: int
    records_in: int
    records_out: int
    tokens_before: int
    tokens_after: int
    drops: Sequence[Drop] = ()
    changes: Sequence[Change] = ()
    hits: Sequence[Hit] = ()
    missing_fields: Sequence[str] = ()
    # JSON facts that only some stages have: budget, overrun, emptied, pinned_lost, redactions...
    details: Mapping[str, Any] = {}
    rebuilt: Sequence[int] = ()  # records that went into a custom stage and cannot be followed
    inside: str | None = None  # the custom stage that called this one
    error: str | None = None  # the exception's type
    role: Role = Role.NONE  # the audit log does not store it

    def dropped(self) -> Sequence[int]:
        """The positions that this step dropped, in input order."""
        if len(self.drops) == 1:
            return self.drops[0].positions
        return sorted(position for drop in self.drops for position in drop.positions)


class PolicyInfo(NamedTuple):
    fingerprint: str
    description: Mapping[str, Any]  # the JSON that was hashed
    pinned: bool  # False if some part could not be hashed faithfully
    name: str | None = None
    ad_hoc: bool = False  # a stage called by itself, outside any pipeline


class Payloads(NamedTuple):
    """The call's content. Only the audit log asks for it, to digest or capture."""

    received: bytes  # all that came, as JSON
    delivered: bytes  # the text blocks that were sent, joined by a newline
    arguments: Mapping[str, Any]  # the values of the policy's `arg` placeholders
    source: Any = None  # how to read `received` again: its form, and the handle for its pages
    records: Sequence[Mapping[str, Any]] = ()  # by position, as they came
    delivered_whole: bytes = b""  # all that was sent, as JSON, if that is more than its text


class Fate(NamedTuple):
    fate: Literal["delivered", "dropped", "unknown"]
    stage: str | None = None
    reason: str | None = None
    duplicate_of: int | None = None
    changes: tuple[str, ...] = ()


class Run(NamedTuple):
    id: str
    start_ns: int
    end_ns: int
    policy: PolicyInfo
    tool: str | None
    tokenizer: str
    bindings: Mapping[str, Any]
    records_in: int
    tokens_before: int
    tokens_after: int
    steps: Sequence[Step]
    delivered: Sequence[int]  # positions, in output order
    id_field: IdField = None
    ids: Sequence[Any] = ()  # by position, cleaned of secrets; None where a record has none
    nested_policies: Sequence[str] = ()  # fingerprints of pipelines inside this one
    enforced: bool = True  # False in observe mode: the run says what would have happened
    error: str | None = None  # the exception's type; nothing was delivered
    payloads: Payloads | None = None
    tool_error: bool = False  # the tool reported a failure, and its words were shaped
    shadow_of: str | None = None  # for a shadow policy's run, the id of the one that counted
    origin: Origin | None = None  # None stands for this process
    mcp_request: McpRequest | None = None  # the audit log does not store it

    @property
    def records_out(self) -> int:
        return len(self.delivered)

    @property
    def tenant(self) -> str | None:
        return self._bound_text("tenant")

    @property
    def user(self) -> str | None:
        return self._bound_text("user")

    @property
    def session(self) -> str | None:
        return self._bound_text("session")

    @property
    def agent(self) -> str | None:
        return self._bound_text("agent")

    @property
    def call(self) -> str | None:
        """The id of the tool call."""
        return self._bound_text("call")

    @property
    def service(self) -> str:
        return (self.origin or this_process()).service

    @property
    def host(self) -> str:
        return (self.origin or this_process()).host

    @property
    def hits(self) -> list[Hit]:
        """The hits that count. Those that the policy excepts stay on their steps."""
        return [hit for step in self.steps for hit in step.hits if hit.action != ALLOWED]

    def id_at(self, position: int | None) -> Any:
        return self.ids[position] if self.ids and position is not None else None

    def ids_at(self, positions: Sequence[int]) -> list[Any]:
        """The ids of those of these records that have one."""
        ids = self.ids
        return [found for p in positions if (found := ids[p]) is not None] if ids else []

    def fates(self) -> dict[int, Fate]:
        """What became of each record, in order of position.

        In observe mode all were delivered, and stage and reason say what would have happened.
        """
        verdicts = self.verdicts()
        if not self.enforced and self.error in _PASSED_OVER:
            return {at: Fate("delivered", *verdict[1:]) for at, verdict in verdicts.items()}
        if self.error:
            return {at: Fate("dropped", *verdict[1:]) for at, verdict in verdicts.items()}
        return verdicts

    def verdicts(self) -> dict[int, Fate]:
        """What the policy decided for each record, whether or not that was enforced."""
        failed = next((step.stage for step in reversed(self.steps) if step.error), None)
        fates = dict.fromkeys(range(self.records_in), Fate("dropped", failed, "error"))
        made_and_lost = Fate("unknown", None, "error" if self.error else "rebuilt")
        fates.update(dict.fromkeys(range(self.records_in, len(self.ids)), made_and_lost))
        fates.update(dict.fromkeys(self.delivered, Fate("delivered")))
        for step in self.steps:
            fates.update(dict.fromkeys(step.rebuilt, Fate("unknown", step.stage, "rebuilt")))
            for reason, positions, originals in step.drops:
                fates.update(dict.fromkeys(positions, Fate("dropped", step.stage, reason)))
                for position, original in zip(positions, originals, strict=False):
                    fates[position] = Fate("dropped", step.stage, reason, original)
        for step in self.steps:
            for kind, positions in step.changes:
                for position in fates.keys() & positions:
                    fate = fates[position]
                    fates[position] = Fate(*fate[:-1], (*fate.changes, kind))
        return dict(sorted(fates.items()))

    def _bound_text(self, name: str) -> str | None:
        value = self.bindings.get(name)
        return None if value is None else as_text(value)


class Receipt(NamedTuple):
    """Where a run can be found again. Ids are in hexadecimal."""

    trace_id: str
    span_id: str
    step_span_ids: Sequence[str]
    parent_span_id: str | None = None
    checkpoint: str | None = None  # the audit chain's head, with this run's entry in it
    audit_error: str | None = None  # the type of the error that kept the entry from the log


def as_text(value: Any) -> str:
    """An id or a bound value as the text by which it is shown and compared."""
    if isinstance(value, str):
        return printable(value)
    text = to_json(value)
    return text[1:-1] if text.startswith('"') else text
