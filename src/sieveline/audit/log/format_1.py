"""What differs in entries of format 1, which are read but no longer written."""

from typing import Any

from sieveline.audit.log.chain import sha256
from sieveline.audit.log.keys import Key, Keyring
from sieveline.engine.run import as_text

_KEYED_MARK = "-k"


def is_keyed(log: str) -> bool:
    """Whether the log began with HMACs for hashes. Its identity says so."""
    return _KEYED_MARK in log


def key_of(log: str, keyring: Keyring) -> Key | None:
    """The key that the log began with, if it is at hand."""
    random, _, check = log.partition(_KEYED_MARK)
    return next((key for key in keyring.keys if key.mac(f"log {random}")[:8] == check), None)


def is_checkable(log: str, keyring: Keyring) -> bool:
    return not is_keyed(log) or key_of(log, keyring) is not None


def entry_hash(log: str, seq: int, prev: str, body_sha256: str, keyring: Keyring) -> str:
    message = f"sieveline-audit-1 {log} {seq} {prev} {body_sha256}"
    key = key_of(log, keyring) if is_keyed(log) else None
    return key.mac(message) if key else sha256(message.encode())


def content_digest(log: str, content: bytes, keyring: Keyring) -> str:
    key = key_of(log, keyring)
    return key.content_digest(sha256(content)) if key else sha256(content)


def run_members(document: dict[str, Any]) -> dict[str, Any]:
    """The members that format 2 added, for a run of format 1."""
    bound = {name: document["bindings"].get(name) for name in ("user", "session", "agent", "call")}
    return {
        **{name: None if value is None else as_text(value) for name, value in bound.items()},
        **dict.fromkeys(("service", "host", "shadow_of", "personal")),
        "tool_error": False,
        "captured": "all" if document["digests"]["capture"] else None,
        "texts": {"positions": [], "digests": []},
    }
