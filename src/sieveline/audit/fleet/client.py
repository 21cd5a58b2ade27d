"""Requests to one node or load balancer, whose failures say whether to try again."""

import os
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson

from sieveline.audit.fleet.address import (
    CA_FILE,
    PASSWORD,
    USER,
    Address,
    basic_credentials,
    tls_context,
)
from sieveline.errors import AuditError
from sieveline.outbound.http import HttpClient, Unanswered, Untrusted
from sieveline.outbound.retry import is_passing

TIMEOUT_SECONDS = 30

_LONGEST_REASON = 300


class Refused(AuditError):
    """The cluster did not do what was asked."""

    def __init__(self, message: str, status: int = 0, kind: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind  # OpenSearch's name for the error


class Unavailable(Refused):
    """The same request may succeed later."""


class Client:
    """It talks to the address alone: no other node is looked for, and no redirect followed."""

    def __init__(self, address: Address) -> None:
        self.address = address
        credentials = basic_credentials(address)
        self._secrets: list[str] = []
        headers = {}
        if credentials:
            self._secrets = [credentials, os.environ[PASSWORD].strip()]
            headers["Authorization"] = f"Basic {credentials}"
        url = urlsplit(str(address))
        self._http = HttpClient(url, headers, TIMEOUT_SECONDS, tls_context(address), direct=True)

    def request(self, method: str, path: str = "", body: Any = None, **params: str) -> Any:
        """The answer from `path` under the index. A body of bytes is JSON Lines."""
        kind = "application/json"
        if isinstance(body, bytes):
            kind = "application/x-ndjson"
        elif body is not None:
            body = orjson.dumps(body)
        if params:
            path += f"?{urlencode(params)}"
        try:
            status, text, _, _ = self._http.request(method, body, kind, path, limit=None)
        except Untrusted as error:
            advice = f"for a private authority, set {CA_FILE}"
            raise Refused(f"{self.address} cannot be used: {error}; {advice}") from None
        except Unanswered as error:
            raise Unavailable(f"{self.address} cannot be reached: {error}") from None
        try:
            answer = orjson.loads(text)
        except ValueError:
            answer = None
        if status >= 300:
            raise self.refusal(status, answer.get("error") if isinstance(answer, dict) else None)
        if not isinstance(answer, dict):
            raise self.unexpected()
        return answer

    def refusal(self, status: int, cause: Any) -> Refused:
        """The error for a request, or for one item of it, that failed."""
        cause = cause if isinstance(cause, dict) else {}
        kind = str(cause.get("type", ""))
        if kind == "index_not_found_exception":
            return Refused(f"there is no index at {self.address}", status, kind)
        if status in (401, 403) and kind != "cluster_block_exception":
            # The cluster's own words would name the user.
            text = f"refused access (HTTP {status}); check {USER}, {PASSWORD} and the user's role"
            return Refused(f"{self.address} {text}", status, kind)
        reason = f": {kind}: {cause.get('reason')}" if kind else ""
        for secret in filter(None, self._secrets):
            reason = reason.replace(secret, "[redacted]")
        message = f"{self.address} answered HTTP {status}{reason[:_LONGEST_REASON]}"
        if is_passing(status) or kind == "cluster_block_exception":
            return Unavailable(message, status, kind)
        return Refused(message, status, kind)

    def unexpected(self) -> Refused:
        return Refused(f"{self.address} does not answer as OpenSearch does")

    def close(self) -> None:
        self._http.close()
