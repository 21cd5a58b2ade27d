"""The one secret: SIEVELINE_AUDIT_KEY, or else one that is made once and kept for this user."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

KEY_VARIABLE = "SIEVELINE_AUDIT_KEY"


def audit_secret() -> bytes:
    """The secret to write with. Where none can be kept, it lasts as long as this process."""
    try:
        return given_secret() or kept_secret() or create_secret(secret_file())
    except (OSError, RuntimeError):  # a home folder that is read-only, or none at all
        return _passing_secret()


def given_secret() -> bytes | None:
    return os.fsencode(os.environ.get(KEY_VARIABLE, "")) or None


def kept_secret() -> bytes | None:
    try:
        return read_secret(secret_file())
    except (OSError, RuntimeError):
        return None


def secret_file() -> Path:
    import platformdirs

    # Under a name of its own, since on some systems the default log's folder is the data folder.
    return platformdirs.user_data_path("sieveline-keys") / "audit.key"


def read_secret(path: Path) -> bytes:
    return path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip()


def new_secret() -> bytes:
    return os.urandom(32).hex().encode()


def create_secret(path: Path) -> bytes:
    """A new secret at `path`, or the one that another process put there first."""
    with suppress(FileExistsError):
        save_secret(path, new_secret())
    secret = read_secret(path)
    if not secret:
        raise OSError(f"{path} is empty")
    return secret


def save_secret(path: Path, secret: bytes, *, replace: bool = False) -> None:
    """Writes a private file, which no reader sees half written."""
    import tempfile

    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".sieveline-")
    try:
        with open(handle, "wb") as file:
            file.write(secret + b"\n")
            file.flush()
            os.fsync(handle)
        if replace:
            os.replace(draft, path)
        else:
            os.link(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


@cache
def _passing_secret() -> bytes:
    return new_secret()
