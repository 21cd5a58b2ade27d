"""The hash chain: a log's identity, the link between its entries, and checkpoints."""

import hashlib
import hmac
import os
import re
from typing import NamedTuple, Self

from sieveline.engine.ids import KEY_VARIABLE
from sieveline.errors import AuditError

START = "0" * 64  # what the first entry has for the hash before it

_KEYED_MARK = "-k"
_CHECKPOINT = re.compile(r"([0-9a-f]{24}(?:-k[0-9a-f]{8})?):([0-9]{1,18}):([0-9a-f]{64})")


class Checkpoint(NamedTuple):
    """One entry's place and hash, which stand for the whole log up to it."""

    log: str
    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.log}:{self.seq}:{self.hash}"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _CHECKPOINT.fullmatch(text.strip().lower())
        if found is None:
            raise AuditError(
                f"{text[:120]!r} is not a checkpoint, or a file of them; one reads "
                "LOG:NUMBER:HASH, as `sieveline audit checkpoint` prints it"
            )
        return cls(found[1], int(found[2]), found[3])


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def new_log_id(key: bytes | None) -> str:
    """A keyed log says so in its identity, which every hash and checkpoint repeats."""
    return _log_id(os.urandom(12).hex(), key)


def is_keyed(log: str) -> bool:
    return _KEYED_MARK in log


def key_fault(log: str, key: bytes | None) -> str | None:
    """Why `key` is not the one for this log; None if it is."""
    if not is_keyed(log):
        return f"{KEY_VARIABLE} is set, but the log is not keyed" if key else None
    if key is None:
        return f"the log is keyed, and {KEY_VARIABLE} is not set"
    if log != _log_id(log.partition(_KEYED_MARK)[0], key):
        return f"{KEY_VARIABLE} is not the key of this log"
    return None


def link(log: str, seq: int, prev: str, body_sha256: str, key: bytes | None) -> str:
    """The hash of an entry."""
    message = f"sieveline-audit-1 {log} {seq} {prev} {body_sha256}"
    return _mac(key, message) if key else sha256(message.encode())


def content_digest(content: bytes, key: bytes | None) -> str:
    """With a key, a reader of the log cannot test guesses at the content."""
    return _mac(key, f"content {sha256(content)}") if key else sha256(content)


def _log_id(random: str, key: bytes | None) -> str:
    return random + _KEYED_MARK + _mac(key, f"log {random}")[:8] if key else random


def _mac(key: bytes, message: str) -> str:
    return hmac.digest(key, message.encode(), "sha256").hex()
