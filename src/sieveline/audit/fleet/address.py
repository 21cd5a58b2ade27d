"""The URL of an index, and the credentials and certificates that the environment gives for it."""

import base64
import ipaddress
import os
import re
import ssl
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from sieveline.errors import AuditError

USER = "SIEVELINE_OPENSEARCH_USER"
PASSWORD = "SIEVELINE_OPENSEARCH_PASSWORD"
CA_FILE = "SIEVELINE_OPENSEARCH_CA_FILE"

_PORTS = {"http": 80, "https": 443}
_PATH = re.compile(r"((?:/[\w.~-]+)*)/([a-z0-9][a-z0-9._-]{0,254})/?", re.ASCII)


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    prefix: str  # the path at which a proxy serves the cluster, if any
    name: str  # of the index

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.prefix}/{self.name}"

    @classmethod
    def parse(cls, url: str) -> Self:
        """A URL that is refused is not repeated, since it may hold a secret."""
        url = str(url).strip()
        if re.search(r"[@?#]", url):
            raise AuditError(
                f"an index's URL may not hold credentials or a query; set {USER} and {PASSWORD}"
            )
        try:
            parts = urlsplit(url)
            port = _PORTS.get(parts.scheme) if parts.port is None else parts.port
            path = _PATH.fullmatch(parts.path)
            host = (parts.hostname or "").encode("idna").decode()
            if parts.scheme in _PORTS and re.fullmatch(r"[\w.:-]+", host) and port and path:
                return cls(parts.scheme, host, port, path[1], path[2])
        except ValueError:
            pass
        raise AuditError(
            "an index's URL reads http(s)://HOST:PORT/INDEX, where INDEX is one name of "
            "lower-case letters, digits, '.', '_' and '-'"
        )

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def basic_credentials(address: Address) -> str | None:
    user, password = os.environ.get(USER), os.environ.get(PASSWORD)
    if not user and not password:
        return None
    if not user or not password:
        raise AuditError(f"set both {USER} and {PASSWORD}, or neither")
    if address.scheme != "https" and not address.is_loopback:
        raise AuditError(f"{address} is not https, so {PASSWORD} would travel in the clear")
    # A secret that was read from a file often ends with that file's newline.
    pair = ":".join(part.rstrip("\r\n") for part in (user, password))
    return base64.b64encode(os.fsencode(pair)).decode()


def tls_context(address: Address) -> ssl.SSLContext | None:
    if address.scheme != "https":
        return None
    try:
        return ssl.create_default_context(cafile=os.environ.get(CA_FILE) or None)
    except OSError as error:
        raise AuditError(f"{CA_FILE} is not a file of PEM certificates: {error.strerror}") from None
