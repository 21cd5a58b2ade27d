"""Finds the password in a URL, and the credential in an `Authorization` header."""

from sieveline.stages.redaction import labels
from sieveline.stages.redaction.extents import judged
from sieveline.stages.redaction.findings import SecretSpan

URL_PASSWORD = (
    r"://[^\s:/?#\"<>\[\\]*:("
    # After an `@`, a `?` starts a query only if an `=` follows, as in `@host?to=ann@example.com`.
    r"[^\s/\"@\\]+(?:@[^\s/?\"'@\\,;]*(?:\?[^\s/=\"'@\\,;]*)?)*"
    # With a slash that should have been escaped. It cannot be a port and a path.
    r"|\d*[A-Za-z][^\s\"@\\:,]*)@[\w\[$%{</]"
)
AUTHORIZATION = (
    r"(?i:authorization)(?:\\*[\"']\]?)?[ \t]*[:=][ \t]*(?:\\*[\"'])?(?i:bearer|basic|token) "
    r"([\w+/=.~-]{8,})"
)


def confirm_url(text: bytes, start: int, end: int) -> SecretSpan | None:
    if labels.is_placeholder(judged(text, start, end)):
        return None
    return SecretSpan(start, end)


def confirm_authorization(text: bytes, start: int, end: int) -> SecretSpan | None:
    value = judged(text, start, end)
    is_secret = value.endswith("=") or labels.is_secret(value, "secret", labels.Setting.DATA)
    return SecretSpan(start, end) if is_secret else None
