"""Hands a log over to a new key."""

from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from sieveline.audit.log.acts import Author
from sieveline.audit.log.keys import Key, retired_file, short, writing_key
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.signing import Signer, hand_over, handovers
from sieveline.engine.secret import (
    KEY_VARIABLE,
    create_secret,
    given_secret,
    new_secret,
    read_secret,
    save_secret,
    secret_file,
)
from sieveline.errors import AuditError, InputError


class Rotated(NamedTuple):
    old: str  # the public keys
    new: str
    checkpoint: str


def rotate(store: LocalStore, author: Author, new_secret_file: Path | None = None) -> Rotated:
    """The new secret is the one in `new_secret_file`, which is made if it is not there.

    Without that file, the key that is kept for this user is replaced.
    """
    if new_secret_file is None and given_secret():
        raise InputError(
            f"the key comes from {KEY_VARIABLE}, which this command cannot change; give "
            "--new-secret FILE, and then set the variable to what that file holds"
        )
    old = writing_key()
    new = Key(_secret_in(new_secret_file) if new_secret_file else new_secret())

    def write(connection: Connection) -> Rotated:
        log = store.database.log
        Signer().extend(connection, log, [])  # it makes any handover that an earlier rotation left
        _refuse_retired(connection, log, old, new)
        checkpoint = hand_over(connection, log, old, new, author)
        if new_secret_file is None:
            # Before the commit: if that fails, the next writer makes the handover.
            with suppress(FileExistsError):
                save_secret(retired_file(old), old.secret)
            save_secret(secret_file(), new.secret, replace=True)
        return Rotated(old.public, new.public, str(checkpoint))

    return store.database.write(write)


def _secret_in(path: Path) -> bytes:
    try:
        secret = read_secret(path) if path.exists() else create_secret(path)
    except OSError as error:
        raise InputError(f"cannot use {path}: {error.strerror}") from None
    if not secret:
        raise InputError(f"{path} is empty; name a file with a secret, or one to be made")
    return secret


def _refuse_retired(connection: Connection, log: str, old: Key, new: Key) -> None:
    if new.public == old.public:
        raise AuditError("the new secret is the one that is in use")
    for handover in handovers(connection, log):
        if handover.old in (old.public, new.public):
            raise AuditError(f"the key {short(handover.old)} was retired at entry {handover.seq}")
