"""Entries that record what was done to a log: prunes, erasures and handovers of the key."""

import getpass
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sieveline.audit.log.chain import sha256
from sieveline.audit.log.encoding import NewEntry
from sieveline.audit.log.entry import FORMAT, Document, Entry
from sieveline.audit.log.keys import Key, Keyring
from sieveline.audit.log.labels import Labels
from sieveline.audit.times import iso_time
from sieveline.errors import AuditError
from sieveline.tokens.json_text import dump

PRUNE, PRUNE_CAPTURES, ERASE, ROTATE = "prune", "prune_captures", "erase", "rotate"

# What each kind must have, so that readers need not look before they take.
_MEMBERS: dict[str, dict[str, type]] = {
    PRUNE: {"before": str, "last_seq": int, "last_hash": str},
    PRUNE_CAPTURES: {"before": str, "before_ns": int, "last_seq": int},
    ERASE: {"runs": dict, "rewritten": dict},
    ROTATE: {"from": str, "to": str, "sealed": str},
}


class Author(NamedTuple):
    """Who did something to a log, and why."""

    by: str | None = None  # None stands for the user of this process
    reason: str | None = None

    @property
    def name(self) -> str:
        try:
            return self.by or getpass.getuser()
        except (OSError, KeyError):  # a container's user need have no name
            return "unknown"


class Act(NamedTuple):
    entry: Entry
    document: Document


class Handover(NamedTuple):
    log: str
    seq: int
    signer: str
    old: str
    new: str
    sealed: str  # the old secret, which only the new one opens


def encode_act(kind: str, author: Author, **facts: Any) -> NewEntry:
    now = time.time_ns()
    heading = {"format": FORMAT, "kind": kind, "time": iso_time(now), "time_ns": now}
    body = dump({**heading, "by": author.name, "reason": author.reason, **facts})
    return NewEntry(Labels(now), body, sha256(body))


def encode_handover(old: Key, new: Key, author: Author) -> NewEntry:
    """It is written twice, signed by each key, so that either vouches for the other."""
    keys = {"from": old.public, "to": new.public, "sealed": new.seal(old)}
    return encode_act(ROTATE, author, **keys)


def is_act(document: Document) -> bool:
    """Whether it is of a known kind, and has what that kind must."""
    members = _MEMBERS.get(document["kind"])
    if members is None or not isinstance(document.get("time"), str):
        return False
    return all(type(document.get(name)) is kind for name, kind in members.items())


def read_acts(entries: Iterable[Entry], kind: str) -> Iterator[Act]:
    """It passes over any that are damaged or not properly signed, which `verify` reports."""
    for entry in entries:
        try:
            document = entry.document()
        except AuditError:
            continue
        is_old_prune = kind == PRUNE and entry.key is None
        is_wanted = document["kind"] == kind and is_act(document)
        if is_wanted and (is_old_prune or entry.has_own_signature):
            yield Act(entry, document)


def handovers_in(acts: Iterable[Act]) -> list[Handover]:
    return [
        Handover(entry.log, entry.seq, entry.key, keys["from"], keys["to"], keys["sealed"])
        for entry, keys in acts
        if entry.key is not None and entry.key in (keys["from"], keys["to"])
    ]


def with_earlier_keys(keyring: Keyring, handovers: list[Handover]) -> Keyring:
    """Adds the keys that were handed over to those at hand, so that old digests are still found."""
    while True:
        opened = (
            new.unseal(handover.sealed)
            for handover in handovers
            if handover.old not in keyring.publics and (new := keyring.key_of(handover.new))
        )
        earlier = next((key for key in opened if key and key.public not in keyring.publics), None)
        if earlier is None:
            return keyring
        keyring = keyring._replace(keys=(*keyring.keys, earlier))
