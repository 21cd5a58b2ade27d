"""Whose signatures count. Anyone can sign an entry, so a right signature alone proves nothing."""

from collections.abc import Iterable

from sieveline.audit.log import format_1
from sieveline.audit.log.acts import ROTATE, Handover, handovers_in
from sieveline.audit.log.keys import short
from sieveline.audit.log.store import Store
from sieveline.audit.log.verdict import KeyUse, LogVerdict, entries_from

_GIVE_IT = "give its public key with --public-key"


class Trust:
    """The public keys that were given, or else the reader's own, and those they vouch for.

    It is strict if the keys were given, or SIEVELINE_AUDIT_KEY was. Without any set-up, a writer
    that lost its key cannot be told from a stranger, so a change of key is shown and not failed.
    """

    def __init__(self, store: Store, public_keys: frozenset[str]) -> None:
        self._store = store
        self._are_given = bool(public_keys)
        self._is_strict = self._are_given or store.keyring.is_given
        self._handovers = handovers_in(store.acts(ROTATE))
        self.keys = _vouched_for(public_keys or store.keyring.publics, self._handovers)

    def retirements(self, log: str) -> dict[str, int]:
        """For each key that was handed over in this log, the last entry that it may sign."""
        latest_first = reversed(self._handovers)
        return {h.old: h.seq for h in latest_first if h.log == log and h.signer in self.keys}

    def judge(self, found: LogVerdict, confirmed_seq: int) -> None:
        """Adds what is wrong with a log's signers. A checkpoint holds up to `confirmed_seq`."""
        trusted = self.keys
        if not self._is_strict:
            pinned = {use.key for use in found.keys if use.first_seq <= confirmed_seq}
            trusted = _vouched_for({*trusted, *pinned}, self._handovers)
        successors = {h.new for h in self._handovers if h.log == found.log and h.signer == h.old}
        for use in found.keys:
            use.trusted, use.handed_over = use.key in trusted, use.key in successors
        if self._is_strict:
            self._judge_strictly(found)
        elif found.keys:
            last = max(found.keys, key=lambda use: use.last_seq)
            if not last.trusted:
                found.unchecked.append(f"{_signed(last)}, which is not this machine's; {_GIVE_IT}")

    def judge_export(self, signer: str, logs: list[LogVerdict]) -> tuple[list[str], list[str]]:
        """What is wrong with the key that signed an export as a whole, and what is unchecked."""
        text = f"the export is signed with the key {short(signer)}"
        if any(signer in self.retirements(log.log) for log in logs):
            return [f"{text}, which had been retired"], []
        if signer in self.keys:
            return [], []
        if any(use.trusted for log in logs for use in log.keys):
            return [f"{text}, which is not among those given"], []
        return [], [f"{text}; {_GIVE_IT}"]

    def _judge_strictly(self, found: LogVerdict) -> None:
        trusted_from = min((use.first_seq for use in found.keys if use.trusted), default=None)
        has_old_key = found.unsigned and format_1.key_of(found.log, self._store.keyring)
        if has_old_key and not self._are_given:
            trusted_from = 0
        for use in found.keys:
            if use.trusted:
                continue
            if trusted_from is not None and use.last_seq > trusted_from:
                text = f"{_signed(use)}, which was not given and to which no key was handed over"
                found.add_fault(use.first_seq, text)
            else:
                found.unchecked.append(f"{_signed(use)}, which was not given; {_GIVE_IT}")
        is_vouched_for = trusted_from is not None or self._store.export_key is not None
        if found.unsigned and not (found.keys or found.unchecked or is_vouched_for):
            found.unchecked.append(
                "its entries are of format 1 and none is signed; if they should be, the log was "
                "rewritten without the key"
            )


def _vouched_for(roots: Iterable[str], handovers: list[Handover]) -> set[str]:
    trusted, count = set(roots), 0
    while len(trusted) > count:
        count = len(trusted)
        for handover in handovers:
            if handover.signer in trusted:
                trusted |= {handover.old, handover.new}
    return trusted


def _signed(use: KeyUse) -> str:
    subject = entries_from(use.first_seq, use.last_seq)
    if use.entries <= use.last_seq - use.first_seq:
        subject = f"some of {subject}"
    return f"{subject} signed with the key {short(use.key)}"
