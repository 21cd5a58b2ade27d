"""Checks of one entry by itself, and of the parts that it holds a digest of."""

from collections import defaultdict

from sieveline.audit.log import format_1
from sieveline.audit.log.acts import ERASE, PRUNE_CAPTURES
from sieveline.audit.log.chain import sha256
from sieveline.audit.log.entry import Document, Entry, parse_json, reading
from sieveline.audit.log.keys import Keyring, is_signed
from sieveline.audit.log.store import Store
from sieveline.errors import AuditError

_WRONG_HASH = "it was changed, moved or inserted: its hash does not match"


class Removals:
    """What a store's erasures and prunes of captures account for."""

    def __init__(self, store: Store) -> None:
        self._erased: defaultdict[str, set[int]] = defaultdict(set)
        self._rewritten: set[tuple[str, str]] = set()
        for entry, erasure in store.acts(ERASE):
            with reading(entry):
                for log, numbers in erasure["runs"].items():
                    self._erased[log].update(numbers)
                self._rewritten.update(erasure["rewritten"].items())
        self._capture_prunes = store.acts(PRUNE_CAPTURES)

    def was_erased(self, entry: Entry) -> bool:
        return entry.seq in self._erased[entry.log]

    def was_rewritten(self, entry: Entry) -> bool:
        """Whether an erasure gave this entry of format 1 the very body that it has."""
        return (entry.checkpoint, sha256(entry.body)) in self._rewritten

    def took_capture(self, entry: Entry, document: Document) -> bool:
        return self.was_erased(entry) or any(
            act.entry.log == entry.log
            and entry.seq <= act.document["last_seq"]
            and document["time_ns"] < act.document["before_ns"]
            for act in self._capture_prunes
        )


class PartsCheck:
    """For `verify`: what a run refers to must be there, unless an entry records its removal.

    An export holds no such entries. Its own signature answers for what it lacks.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._removals = Removals(store)
        self._policies: set[tuple[str, str]] = set()  # those checked, for each log

    def fault_in_link(self, entry: Entry) -> str | None:
        is_rewritten = entry.key is None and _original_sha256(entry) is not None
        is_excused = is_rewritten and (
            self._store.is_excerpt or self._removals.was_rewritten(entry)
        )
        return _fault_in_link(entry, self._store.keyring, is_rewritten=is_excused)

    def fault_in_run(self, entry: Entry, document: Document) -> str | None:
        is_excused = self._store.is_excerpt or self._removals.was_erased(entry)
        if document["erased"] and not is_excused:
            return "its personal part was removed, and no erasure accounts for that"
        return self._fault_in_policy(entry, document) or self._fault_in_capture(entry, document)

    def _fault_in_policy(self, entry: Entry, document: Document) -> str | None:
        digest, fingerprint = document["policy"]["sha256"], document["policy"]["fingerprint"]
        if (entry.log, digest) in self._policies:
            return None
        self._policies.add((entry.log, digest))
        body = self._store.policy(digest)
        if body is None:
            return f"its policy {fingerprint} was removed"
        return None if sha256(body) == digest else f"its policy {fingerprint} was changed"

    def _fault_in_capture(self, entry: Entry, document: Document) -> str | None:
        store = self._store
        if not store.has_captures or not document["digests"]["capture"]:
            return None
        if entry.key is None and not format_1.is_checkable(entry.log, store.keyring):
            return None
        if intact_capture(store, entry, document):
            return None
        if store.capture(entry) is None and self._removals.took_capture(entry, document):
            return None
        return "its captured input was changed or removed"


def _fault_in_link(entry: Entry, keyring: Keyring, *, is_rewritten: bool) -> str | None:
    """What is wrong with its hash or signature. A keyed hash of format 1 passes without its key."""
    if entry.key is not None:
        message = entry.link
        if entry.hash != sha256(message):
            return _WRONG_HASH
        if not is_signed(entry.key, entry.signature, message):
            return "it was changed or forged: its signature does not match"
        return None
    if not format_1.is_checkable(entry.log, keyring):
        return None
    body_sha256 = _original_sha256(entry) if is_rewritten else sha256(entry.body)
    right = format_1.entry_hash(entry.log, entry.seq, entry.prev, str(body_sha256), keyring)
    return None if entry.hash == right else _WRONG_HASH


def has_own_personal_part(entry: Entry) -> bool:
    """The digest is a body's last member, so this needs no parsing."""
    if entry.personal is None:
        return True
    return entry.body.endswith(b',"personal":"%s"}' % sha256(entry.personal).encode())


def is_altered(entry: Entry, keyring: Keyring) -> bool | None:
    """Whether the entry fails its own checks. None if it passes only those that need no key."""
    is_rewritten = entry.key is None and _original_sha256(entry) is not None
    if _fault_in_link(entry, keyring, is_rewritten=is_rewritten) or not has_own_personal_part(
        entry
    ):
        return True
    if entry.key is not None:
        return False if entry.key in keyring.publics else None
    is_checked = format_1.is_checkable(entry.log, keyring) and not is_rewritten
    return False if is_checked else None


def intact_capture(store: Store, entry: Entry, document: Document) -> bytes | None:
    """The run's capture, if it is there and is what the entry says."""
    body = store.capture(entry)
    if not body:
        return None
    if entry.key is None:
        digest = format_1.content_digest(entry.log, body, store.keyring)
    else:
        digest = sha256(body)
    return body if digest == document["digests"]["capture"] else None


def _original_sha256(entry: Entry) -> object:
    if b'"original_sha256"' not in entry.body:
        return None
    try:
        with reading(entry):
            return parse_json(entry.body).get("original_sha256")
    except AuditError:
        return None
