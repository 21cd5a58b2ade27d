"""What makes a function a built-in stage, and its plain call."""

import marshal
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sieveline.engine import listeners, params
from sieveline.engine.account import Apply
from sieveline.engine.ids import Scrubber
from sieveline.engine.stage import Stage, StageFunction
from sieveline.records.intake import Records, as_records

# Plain calls mostly repeat their parameters, so these are compiled once, as `re` does.
_plain_calls: dict[tuple["Definition", bytes], Stage] = {}
_MOST_PLAIN_CALLS = 128


@dataclass(frozen=True, eq=False)
class Definition:
    """How a stage is checked and compiled. Making one hangs it on its function."""

    function: StageFunction  # what users call, and pass to `stage`
    build: Callable[..., Apply]  # takes the checked parameters, in the function's order
    checks: Mapping[str, params.Check]  # one for each parameter, in the same order
    guards: bool = False  # the model must not choose its parameters, so `arg` is refused
    budgets: bool = False  # it fits all of its output into its `max_tokens`
    per_call: Sequence[str] = ()  # parameters that are call data, and not policy, in a plain call
    version: Callable[[], Any] | None = None  # built-in data that the fingerprint must cover
    scrubber: Callable[..., Scrubber] | None = None  # takes the same parameters as `build`
    # Takes them too, and respells those that depend on each other, for equal fingerprints.
    canonical: Callable[..., dict[str, Any]] | None = None

    def __post_init__(self) -> None:
        vars(self.function)["sieveline_definition"] = self

    def call(self, records: Iterable[Any], *values: Any) -> Records:
        """The plain call, with the function's parameters in order."""
        try:
            key = self, marshal.dumps(values, 2)  # it takes only plain data, and tells 1 from True
        except ValueError:
            return self._bind(values).call_plainly(records)
        bound = _plain_calls.get(key)
        if bound is None:
            if _holds_bytes(marshal.loads(key[1])):  # an array is marshalled as its bare memory
                return self._bind(values).call_plainly(records)
            if len(_plain_calls) >= _MOST_PLAIN_CALLS:
                _plain_calls.clear()
            bound = _plain_calls[key] = self._bind(values)
        if bound.compiled and not listeners.anyone():
            return bound.compiled[0].apply(as_records(records), None)
        return bound.call_plainly(records)

    def _bind(self, values: Sequence[Any]) -> Stage:
        return Stage(self.function, dict(zip(self.checks, values, strict=True)), plain_call=True)


def _holds_bytes(value: Any) -> bool:
    if isinstance(value, dict | list | tuple | set | frozenset):
        return any(map(_holds_bytes, value.items() if isinstance(value, dict) else value))
    return isinstance(value, bytes)
