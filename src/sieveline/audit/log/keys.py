"""The key that a secret stands for, the keys that a reader has, and public keys as PEM.

cryptography is imported on first use, so that naming `AuditLog` does not load it.
"""

import base64
import hashlib
import hmac
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from sieveline.engine.secret import (
    audit_secret,
    given_secret,
    kept_secret,
    read_secret,
    secret_file,
)
from sieveline.errors import InputError

if TYPE_CHECKING:
    from cryptography.fernet import Fernet
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----.*?-----END PUBLIC KEY-----", re.DOTALL)
_SHORT_DIGITS = 16


class Key:
    """Signs entries, and makes the digests that cannot be guessed without it."""

    def __init__(self, secret: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        self.secret = secret
        self._signer = Ed25519PrivateKey.from_private_bytes(self._derived("signing"))
        self._text_hash = hashlib.blake2s(key=self._derived("text"), digest_size=12)
        self.public = self._signer.public_key().public_bytes_raw().hex()

    def sign(self, message: bytes) -> str:
        return self._signer.sign(message).hex()

    def mac(self, message: str) -> str:
        return hmac.digest(self.secret, message.encode(), "sha256").hex()

    def content_digest(self, content_sha256: str) -> str:
        return self.mac(f"content {content_sha256}")

    def text_digest(self, text_sha256: bytes) -> str:
        """For a record's text. A run has many, and BLAKE2 takes a third of the time of HMAC."""
        keyed = self._text_hash.copy()
        keyed.update(text_sha256)
        return keyed.hexdigest()

    def run_key(self, run_id: str) -> str:
        """Lets whoever is given it test texts against one run, and against no other."""
        return self.mac(f"run {run_id}")

    def seal(self, other: "Key") -> str:
        return self._fernet.encrypt(other.secret).decode()

    def unseal(self, sealed: str) -> "Key | None":
        from cryptography.fernet import InvalidToken

        try:
            return Key(self._fernet.decrypt(sealed))
        except (InvalidToken, TypeError, ValueError):
            return None

    @cached_property
    def _fernet(self) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(base64.urlsafe_b64encode(self._derived("sealing")))

    def _derived(self, purpose: str) -> bytes:
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        return HKDF(SHA256(), 32, None, f"sieveline audit {purpose}".encode()).derive(self.secret)


class Keyring(NamedTuple):
    """All the keys that are at hand."""

    keys: tuple[Key, ...] = ()
    is_given: bool = False  # the first is from SIEVELINE_AUDIT_KEY

    @classmethod
    def load(cls) -> Self:
        """It makes no key, so it can be empty."""
        given = given_secret()
        own = [Key(secret) for secret in (given, kept_secret()) if secret]
        return cls((*own, *retired_keys()), given is not None)

    @property
    def secrets(self) -> list[bytes]:
        return [key.secret for key in self.keys]

    @property
    def publics(self) -> frozenset[str]:
        return frozenset(key.public for key in self.keys)

    def key_of(self, public: object) -> Key | None:
        return next((key for key in self.keys if key.public == public), None)


def writing_key() -> Key:
    return Key(audit_secret())


def retired_file(key: Key) -> Path:
    return secret_file().with_name(f"retired-{short(key.public)}.key")


def retired_keys() -> list[Key]:
    """Those that `rotate` has replaced in this user's key folder."""
    with suppress(OSError, RuntimeError):
        return [Key(read_secret(path)) for path in secret_file().parent.glob("retired-*.key")]
    return []


def is_signed(public: object, signature: object, message: bytes) -> bool:
    from cryptography.exceptions import InvalidSignature

    if not isinstance(public, str) or not isinstance(signature, str):
        return False
    try:
        _public_key(public).verify(bytes.fromhex(signature), message)
    except (InvalidSignature, ValueError):
        return False
    return True


def short(public: object) -> str:
    return str(public)[:_SHORT_DIGITS]


def as_pem(public: str) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return (
        _public_key(public).public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    )


def read_public_keys(paths: Iterable[Path]) -> frozenset[str]:
    return frozenset(public for path in paths for public in _public_keys_in(path))


def _public_keys_in(path: Path) -> list[str]:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        keys = list(map(load_pem_public_key, _PEM.findall(path.read_bytes())))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, UnsupportedAlgorithm):
        keys = []
    publics = [key.public_bytes_raw().hex() for key in keys if isinstance(key, Ed25519PublicKey)]
    if not publics or len(publics) < len(keys):
        raise InputError(f"{path} is not an Ed25519 public key, as `sieveline audit key` prints it")
    return publics


@lru_cache(maxsize=256)
def _public_key(public: str) -> "Ed25519PublicKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    return Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
