"""Posts to a secret URL. It avoids urllib3, which writes the URL's path to its log."""

import base64
import re
import urllib.request
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sieveline.errors import PolicyError
from sieveline.telemetry.sdk import untraced


class Failure(NamedTuple):
    cause: str  # never the error's message, which may quote the URL
    passing: bool = True
    retry_after: float = 0.0


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        try:
            parts = urlsplit(url.strip())
            self.host = (parts.hostname or "").encode("idna").decode()
            valid = self.host and parts.scheme in ("http", "https") and parts.port != 0
        except (ValueError, AttributeError):
            valid = False
        if not (valid and re.fullmatch(r"[!-~]+", url.strip())):
            raise PolicyError("Webhook: the URL must be http(s)://, in ASCII and with no spaces")
        user, _, address = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=address).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "sieveline", **headers}
        if user:
            basic = base64.b64encode(unquote(user).encode()).decode()
            self._headers.setdefault("Authorization", f"Basic {basic}")
        self._timeout = timeout
        # Built by hand so that it follows no redirect, which would turn the POST into a GET.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())

    def post(self, body: bytes) -> Failure | None:
        try:
            request = urllib.request.Request(self._url, body, self._headers)
            with untraced(), self._opener.open(request, timeout=self._timeout) as response:
                status, wait = response.status, response.headers.get("Retry-After", "")
        except Exception as error:
            return Failure(type(error).__name__)
        if 200 <= status < 300:
            return None
        passing = status >= 500 or status in (408, 429)
        return Failure(f"HTTP {status}", passing, float(wait) if wait.isdecimal() else 0.0)
