"""Requests to one node or load balancer, whose failures say whether to try again."""

import os
from typing import Any

import orjson

from sieveline.audit.fleet.address import (
    CA_FILE,
    PASSWORD,
    USER,
    Address,
    basic_credentials,
    tls_context,
)
from sieveline.errors import AuditError, missing_extra

try:
    import opensearchpy
except ImportError as error:
    raise missing_extra("An audit trail on OpenSearch", "opensearch") from error

TIMEOUT_SECONDS = 30

_LONGEST_REASON = 300
_EVERY_STATUS = range(1000)  # the client cannot read every error that a proxy sends


class Refused(AuditError):
    """The cluster did not do what was asked."""

    def __init__(self, message: str, status: int = 0, kind: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind  # OpenSearch's name for the error


class Unavailable(Refused):
    """The same request may succeed later."""


class _Connection(opensearchpy.Urllib3HttpConnection):
    """The client would write each request, and a traceback for each retry, to the user's log."""

    def log_request_success(self, *_: Any, **__: Any) -> None:
        pass

    log_request_fail = log_request_success


class Client:
    """It talks to the address alone: no other node is looked for, and no redirect followed."""

    def __init__(self, address: Address) -> None:
        self.address = address
        credentials = basic_credentials(address)
        self._secrets = [credentials, os.environ[PASSWORD].strip()] if credentials else []
        self._connection = _Connection(
            address.host,
            address.port,
            use_ssl=address.scheme == "https",
            ssl_context=tls_context(address),
            url_prefix=f"{address.prefix}/{address.name}",
            headers={"authorization": f"Basic {credentials}"} if credentials else None,
            timeout=TIMEOUT_SECONDS,
        )

    def request(self, method: str, path: str = "", body: Any = None, **params: str) -> Any:
        """The answer from `path` under the index. A body of bytes is JSON Lines."""
        headers = {"content-type": "application/x-ndjson"} if isinstance(body, bytes) else None
        data = body if headers or body is None else orjson.dumps(body)
        try:
            status, _, text = self._connection.perform_request(
                method, path, params, data, headers=headers, ignore=_EVERY_STATUS
            )
        except opensearchpy.ConnectionError as error:
            raise self._unreachable(error) from None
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
        passes = status >= 500 or status in (408, 429) or kind == "cluster_block_exception"
        message = f"{self.address} answered HTTP {status}{reason[:_LONGEST_REASON]}"
        return (Unavailable if passes else Refused)(message, status, kind)

    def unexpected(self) -> Refused:
        return Refused(f"{self.address} does not answer as OpenSearch does")

    def close(self) -> None:
        self._connection.close()

    def _unreachable(self, error: opensearchpy.ConnectionError) -> Refused:
        if "CERTIFICATE_VERIFY_FAILED" in str(error.error):
            return Refused(
                f"the certificate of {self.address} is not trusted, has expired or is for another "
                f"host; for a private authority, set {CA_FILE}"
            )
        # Not the error's text, which can quote whatever the other side sent.
        cause = getattr(getattr(error.info, "__cause__", None), "strerror", None)
        return Unavailable(
            f"{self.address} cannot be reached: {cause or type(error.info).__name__}"
        )
