"""What `verify` found. What is wrong is kept apart from what could not be checked."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MOST_FAULTS = 20  # for each log; the rest are only counted

Status = Literal["intact", "altered", "unchecked", "empty"]


class Fault(NamedTuple):
    seq: int | None  # the first entry that it concerns, if it concerns any
    text: str


class Pruning(NamedTuple):
    """The record that accounts for the missing start of a log."""

    seq: int
    time: str
    before: str
    last_seq: int


@dataclass
class KeyUse:
    """The entries of a log that one key signed."""

    key: str
    first_seq: int
    last_seq: int
    entries: int = 0
    handed_over: bool = False  # an earlier key of this log named it as its successor
    trusted: bool = False


@dataclass
class LogVerdict:
    log: str
    entries: int = 0
    runs: int = 0
    unsigned: int = 0  # entries of format 1
    erased: int = 0  # runs that have lost their personal part
    first_seq: int | None = None
    head: str | None = None  # the checkpoint of the last entry
    keys: list[KeyUse] = field(default_factory=list)
    pruned: Pruning | None = None
    confirmed: int = 0  # how many of the given checkpoints hold
    faults: list[Fault] = field(default_factory=list)  # the earliest entry first
    fault_count: int = 0
    unchecked: list[str] = field(default_factory=list)  # what could not be checked, and why

    def add_fault(self, seq: int | None, text: str) -> None:
        self.fault_count += 1
        if len(self.faults) < MOST_FAULTS:
            self.faults.append(Fault(seq, text))

    @property
    def status(self) -> Status:
        if self.faults:
            return "altered"
        if self.unchecked:
            return "unchecked"
        return "intact" if self.entries else "empty"


class Verdict(NamedTuple):
    logs: list[LogVerdict]
    faults: list[str]  # those that belong to no one log
    unchecked: list[str]

    @property
    def status(self) -> Status:
        statuses = {log.status for log in self.logs}
        if self.faults or "altered" in statuses:
            return "altered"
        if self.unchecked or "unchecked" in statuses:
            return "unchecked"
        return "intact" if "intact" in statuses else "empty"

    @property
    def intact(self) -> bool:
        return self.status == "intact"

    @property
    def all_faults(self) -> list[str]:
        return [*(fault.text for log in self.logs for fault in log.faults), *self.faults]


def entries_from(first: int, last: int) -> str:
    """The subject and verb of a sentence about these entries."""
    return f"entry {first} is" if first == last else f"entries {first} to {last} are"
