"""What an export tells its caller as it goes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from sieveline.audit.log.entry import Entry
from sieveline.audit.log.integrity import is_altered
from sieveline.audit.log.keys import Keyring
from sieveline.audit.log.verdict import MOST_FAULTS


@dataclass
class Watcher:
    note: Callable[[str], None] = lambda _: None
    advance: Callable[[], None] = lambda: None  # called for each entry read
    runs: Counter[str] = field(default_factory=Counter)  # those exported, by signal or format
    faults: set[str] = field(default_factory=set)  # the first few things that were wrong
    keyring: Keyring = field(default_factory=Keyring.load)

    def check(self, entry: Entry) -> None:
        """An altered entry goes out as it is, but not unremarked."""
        if is_altered(entry, self.keyring):
            place = f"entry {entry.seq} of log {entry.log}"
            self.fault(
                f"{place} does not match its hash or signature; run `sieveline audit verify`"
            )

    def fault(self, text: str) -> None:
        if text not in self.faults and len(self.faults) < MOST_FAULTS:
            self.faults.add(text)
            self.note(text)
