"""Compares URLs by host. Only a URL that every parser reads the same way can pass."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sieveline.errors import PolicyError
from sieveline.records.comparison import Test, compared
from sieveline.records.fields import all_are

_HOST = r"(?:[a-zA-Z0-9_-]+(?:\.[a-zA-Z0-9_-]+)*\.?|\[[0-9a-fA-F:.]+\])"
# No credentials, backslashes, percent escapes or non-ASCII text before the path, and no control
# characters after it. Some parsers end the host only at a slash, so no `@` may come before one.
# Schemes are those that name a network host: `javascript://host/` does not.
_URL = re.compile(
    rf"(?ai:https?|wss?|ftps?|sftp|ssh|git|s3|gs)://({_HOST})(?::[0-9]{{1,5}})?"
    r"(?:(?:/|[?#](?![^/]*@))[^\x00-\x1f\x7f]*)?"
)
_ENTRY = re.compile(rf"(\*\.)?({_HOST})")


def host_membership(allowed: Sequence[Any]) -> Test:
    """A test that says, for each of many values, whether it is a URL on an allowed host."""
    entries = list(map(_parse_entry, allowed))
    exact = {host for wildcard, host in entries if not wildcard}
    parents = tuple(f".{host}" for wildcard, host in entries if wildcard)

    @lru_cache(maxsize=1024)
    def is_allowed(host: str) -> bool:
        host = _canonical(host)
        return host in exact or host.endswith(parents)

    def test(values: Sequence[Any]) -> list[bool]:
        sent = values if all_are(str, values) else map(compared, values)
        urls = (_URL.fullmatch(value) if type(value) is str else None for value in sent)
        return [url is not None and len(url[1]) < 256 and is_allowed(url[1]) for url in urls]

    return test


def _parse_entry(entry: Any) -> tuple[bool, str]:
    parsed = _ENTRY.fullmatch(entry) if isinstance(entry, str) else None
    if parsed is None:
        raise PolicyError(
            f"allowlist: with match='host', {entry!r} must be a host such as 'python.org' or "
            "'*.python.org': no scheme, port or path, and international names in their xn-- form"
        )
    return bool(parsed[1]), _canonical(parsed[2])


def _canonical(host: str) -> str:
    return host.lower().removesuffix(".")
