"""The HTTP client. It follows no redirect, and keeps its URL and headers out of errors and logs."""

import codecs
import logging
import os
import re
import ssl
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from opentelemetry import context

# An application's HTTP instrumentation skips a request that is made under this key.
_UNTRACED = getattr(context, "_SUPPRESS_INSTRUMENTATION_KEY", "suppress_instrumentation")

codecs.lookup("idna")  # else a worker imports it, and a fork just then hangs the child
for _name in ("connectionpool", "connection", "util.retry"):  # these would log the URL's path
    logging.getLogger(f"urllib3.{_name}").addFilter(
        lambda _: not context.get_value("sieveline_request")
    )


class Response(NamedTuple):
    status: int
    body: bytes
    content_type: str
    pause: float  # the seconds that its `Retry-After` asks for


class Unanswered(Exception):
    """Its text is never the library's, which may quote the URL or a header."""

    def __init__(self, cause: str, is_passing: bool = True) -> None:
        super().__init__(cause)
        self.is_passing = is_passing


class Untrusted(Unanswered):
    """The certificate did not pass."""


def parse_url(text: str) -> SplitResult | None:
    """None unless it is an http(s) URL, in ASCII and with no spaces."""
    try:
        url = urlsplit(text.strip())
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except (ValueError, AttributeError):
        return None
    return url if is_valid and re.fullmatch(r"[!-~]+", text.strip()) else None


class HttpClient:
    """Credentials in `url` become a header. The usual proxy variables apply unless `direct`."""

    def __init__(
        self,
        url: SplitResult,
        headers: Mapping[str, str],
        timeout: float,
        tls: ssl.SSLContext | None = None,
        direct: bool = False,
    ) -> None:
        address = url.netloc.rpartition("@")[2]
        self._url = url._replace(netloc=address).geturl()
        self._headers = urllib3.HTTPHeaderDict({"User-Agent": "sieveline"})
        self._headers.update(_basic("Authorization", url))
        self._headers.update(headers)
        self._options: dict[str, Any] = {"timeout": timeout, "retries": False, "ssl_context": tls}
        proxies = {} if direct or proxy_bypass(address) else getproxies()
        self._proxy = proxies.get(url.scheme) or proxies.get("all")
        self._pools: dict[int, urllib3.PoolManager] = {}  # a forked child must not share sockets

    def request(
        self,
        method: str,
        body: bytes | None,
        content_type: str,
        path: str = "",
        limit: int | None = 1 << 16,  # of the answer's bytes
    ) -> Response:
        headers = {"Content-Type": content_type, **self._headers}
        marked = context.set_value("sieveline_request", True, context.set_value(_UNTRACED, True))
        token = context.attach(marked)
        try:
            with self._pool().request(
                method, self._url + path, body, None, headers, redirect=False, preload_content=False
            ) as answer:
                kind = answer.headers.get("Content-Type", "")
                return Response(answer.status, answer.read(limit), kind, _asked_pause(answer))
        except ValueError:
            raise Unanswered("the URL, the proxy or a header is not valid", False) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                text = "its certificate is not trusted, has expired or is for another host"
                raise Untrusted(text) from None
            cause = getattr(error.__cause__, "strerror", None) or type(error).__name__
            raise Unanswered(cause) from None
        finally:
            context.detach(token)

    def close(self) -> None:
        self._pools.clear()

    def _pool(self) -> urllib3.PoolManager:
        pid = os.getpid()
        if pid not in self._pools and self._proxy:
            proxy = urlsplit(self._proxy if "://" in self._proxy else f"http://{self._proxy}")
            login = _basic("Proxy-Authorization", proxy)
            self._pools[pid] = urllib3.ProxyManager(proxy.geturl(), 1, None, login, **self._options)
        elif pid not in self._pools:
            self._pools[pid] = urllib3.PoolManager(**self._options)
        return self._pools[pid]


def _asked_pause(answer: urllib3.BaseHTTPResponse) -> float:
    try:
        return urllib3.Retry().get_retry_after(answer) or 0.0
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0.0


def _basic(header: str, url: SplitResult) -> dict[str, str]:
    login = unquote(url.netloc.rpartition("@")[0])
    return {header: f"Basic {b64encode(login.encode()).decode()}"} if login else {}
