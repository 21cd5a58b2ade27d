"""Reads record ids, and takes secrets out of them before they are recorded anywhere."""

import hashlib
import hmac
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

from sieveline.engine.run import as_text
from sieveline.engine.secret import audit_secret
from sieveline.records.fields import all_are, column, is_absent
from sieveline.records.intake import Records
from sieveline.tokens.json_text import class_mark, plain, printable

# Takes texts, and returns them with whatever a policy redacts removed.
Scrubber = Callable[[list[str]], list[str]]

LONGEST_ID = 1024
DIGEST_MARK, KEYED_DIGEST_MARK = " sha256:", " hmac:"
SECRET_NAME = re.compile(
    r"token|secret|passw|pwd|credential|signature|session|auth(?!or(?!i[sz]))|jwt|bearer"
    r"|saml|hmac|assertion|(?:access|login|reset|invite|verification)code"
    r"|(?:api|access|private|account|app|subscription)[-_]?key|(?:^|[-_.])"
    r"(?:key|sig|code|sid|pass|otp)$",
    re.IGNORECASE,
)

# The second form is a password with an unescaped slash or the like, which no port could be.
_CREDENTIALS = re.compile(r"(?<=//)(?:[^/?#\s]*@|[^/?#\s:\[]*:(?!\d*[/?#])[^\s@]{1,256}@)")
_QUERY_VALUE = re.compile(r"(?<=[?&#;])([^?&#;=\s]*)=([^&#]+)")


def read_ids(records: Records, id_field: str | tuple[str, ...]) -> list[Any]:
    """Each record's raw id. Several fields give a list; a record that has none gives None."""
    if isinstance(id_field, str):
        return column(records, id_field)
    rows = zip(*(column(records, field) for field in id_field), strict=True)
    return [None if all(map(is_absent, row)) else list(row) for row in rows]


def safe_ids(raw: list[Any], scrubbers: Sequence[Scrubber]) -> list[Any]:
    """Ids as JSON values. One that lost anything ends with a digest of the original."""
    if all_are(str, raw):
        ids = texts = raw
    elif all_are(int, raw) and not scrubbers and max(map(abs, raw)) < 1 << 256:
        return raw
    else:
        ids = list(map(_as_json, raw))
        texts = [found if type(found) is str else as_text(found) for found in ids]
    cleaned = without_url_secrets(texts)
    for scrub in scrubbers:
        cleaned = scrub(cleaned)
    if cleaned == texts and max(map(len, texts), default=0) <= LONGEST_ID:
        return ids
    secret = audit_secret()
    return [
        found
        if clean == text and len(text) <= LONGEST_ID
        else clean[:LONGEST_ID] + id_digest(text, secret)
        for found, text, clean in zip(ids, texts, cleaned, strict=True)
    ]


def id_digest(original: str, secret: bytes | None) -> str:
    """The ending of a cleaned id, by which the original finds it.

    The secret keeps whoever reads a span or the log from testing guesses at what the id lost.
    Only logs of format 1 have endings that were made without one.
    """
    data = original.encode(errors="surrogatepass")
    if secret:
        return KEYED_DIGEST_MARK + hmac.digest(secret, b"id " + data, "sha256").hex()[:24]
    return DIGEST_MARK + hashlib.sha256(data).hexdigest()[:24]


def without_url_secrets(texts: list[str]) -> list[str]:
    joined = "\n".join(texts)
    if printable(joined) != joined:
        texts = list(map(printable, texts))
    if "@" in joined:
        texts = [_CREDENTIALS.sub("", text) if "@" in text else text for text in texts]
    if "=" in joined:
        texts = [_QUERY_VALUE.sub(_hide_secret, text) if "=" in text else text for text in texts]
    return texts


def _as_json(value: Any) -> Any:
    try:
        if is_absent(value):
            return None
        converted = plain(value)
        return str(value) if converted is None else converted
    except Exception:  # ids are telemetry, which must not fail the call
        return class_mark(value)


def _hide_secret(pair: re.Match[str]) -> str:
    name, value = pair[1], unquote(unquote(pair[2]))
    # A value can be a whole URL, with secrets of its own.
    holds_secret = ("=" in value and SECRET_NAME.search(value)) or _CREDENTIALS.search(value)
    is_secret = SECRET_NAME.search(unquote(name).replace("[", ".").rstrip(".]"))
    return f"{name}=[redacted]" if holds_secret or is_secret else pair[0]
