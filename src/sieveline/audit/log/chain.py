"""The hash chain: a log's identity, the link between its entries, and checkpoints."""

import hashlib
import os
import re
from typing import NamedTuple, Self

from sieveline.errors import AuditError

START = "0" * 64  # what the first entry has for the hash before it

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


def new_log_id() -> str:
    return os.urandom(12).hex()


def link(log: str, seq: int, prev: str, key: str, body_sha256: str) -> bytes:
    """What an entry's hash and its signature are both taken over. `key` is the public one."""
    return f"sieveline-audit-2 {log} {seq} {prev} {key} {body_sha256}".encode()
