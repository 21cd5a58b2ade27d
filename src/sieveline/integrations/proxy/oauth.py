"""Lets a client's own OAuth work through `--listen`.

A client asks only for a token for the address that it talks to, which is the proxy's. A server
takes only a token for its own. So the proxy stands for the authorization server in the two
requests that name the resource, and swaps the name. It keeps no code, token or secret.
"""

import hashlib
import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from sieveline.errors import InputError
from sieveline.integrations.proxy.messages import Message, parse
from sieveline.integrations.proxy.upstream import FAILURES, LOOPBACK, Upstream, cause_of, read_all
from sieveline.integrations.shaper import warn

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_ISSUER_METADATA = "/.well-known/oauth-authorization-server"
_OPENID_METADATA = "/.well-known/openid-configuration"
_OWN_PATH = "/oauth/"
_POINTER = re.compile(r'resource_metadata=(?:"([^"]*)"|([^\s,]*))')
_NAMES_ITSELF = "authorization_response_iss_parameter_supported"
# These hold or sign the real addresses, and would take a client past the swap.
_NOT_OFFERED = ("signed_metadata", "pushed_authorization_request_endpoint", "mtls_endpoint_aliases")


class _Authority(NamedTuple):
    resource: Message  # the server's protected-resource metadata
    issuer: Message  # its authorization server's metadata

    @property
    def path(self) -> str:
        """Another issuer gets another path, so a client's secrets never follow a change."""
        digest = hashlib.sha256(ascii(self.issuer.get("issuer")).encode()).hexdigest()
        return _OWN_PATH + digest[:32]


class OAuthRoutes:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._announced: str | None = None  # where the server's last challenge put its metadata

    def serves(self, path: str) -> bool:
        return path.startswith((_RESOURCE_METADATA, _ISSUER_METADATA, _OWN_PATH))

    def challenge(self, header: str, request: Request) -> str:
        """A `WWW-Authenticate` header that points to the proxy's metadata."""
        found = _POINTER.search(header)
        if not found:
            return header
        self._announced = found[1] or found[2]
        own = _origin(request) + _RESOURCE_METADATA + request.url.path.rstrip("/")
        return f'{header[: found.start()]}resource_metadata="{own}"{header[found.end() :]}'

    async def answer(self, request: Request) -> Response:
        try:
            return await self._answer(request)
        except FAILURES as error:
            cause = str(error) if isinstance(error, InputError) else cause_of(error)
            warn("sieveline.oauth_failed", cause=cause)
            return JSONResponse({"error": "server_error", "error_description": cause}, 502)

    async def _answer(self, request: Request) -> Response:
        path, origin = request.url.path.rstrip("/"), _origin(request)
        resource = await self._resource_metadata()
        named = _url(resource.get("resource"))
        if path.startswith(_RESOURCE_METADATA) and _same_origin(named, _url(origin)):
            return JSONResponse(resource)  # the server was told its public address
        authority = await self._authority(resource)
        if authority is None:
            return JSONResponse({"error": "not_found"}, 404)
        if path.startswith(_RESOURCE_METADATA):
            return JSONResponse(_own_resource(authority, origin, path))
        if path == _ISSUER_METADATA + authority.path:
            return JSONResponse(_own_issuer(authority, origin))
        if path == f"{authority.path}/authorize":
            endpoint = self._checked(authority.issuer.get("authorization_endpoint"))
            query = [endpoint.query.decode(), _swapped(request.url.query, authority)]
            target = endpoint.copy_with(query="&".join(filter(None, query)).encode())
            return RedirectResponse(str(target), 302)
        if path == f"{authority.path}/token" and request.method == "POST":
            return await self._token(request, authority)
        return JSONResponse({"error": "not_found"}, 404)

    async def _token(self, request: Request, authority: _Authority) -> Response:
        form = _swapped((await read_all(request.stream())).decode(errors="replace"), authority)
        headers = {"content-type": "application/x-www-form-urlencoded"}
        if "authorization" in request.headers:
            headers["authorization"] = request.headers["authorization"]
        endpoint = self._checked(authority.issuer.get("token_endpoint"))
        response, body = await self._upstream.fetch("POST", endpoint, headers, form.encode())
        return Response(
            body, response.status_code, {"cache-control": "no-store"}, "application/json"
        )

    async def _resource_metadata(self) -> Message:
        url = self._upstream.url
        well_known = _root(url) + _RESOURCE_METADATA
        places = [well_known + url.path.rstrip("/"), well_known]
        if self._announced:
            places.insert(0, self._announced)
        found = await self._first_document(places)
        # Before 2025-06-18 there was no such document, and a server's host was its issuer.
        return found or {"resource": _root(url) + url.path, "authorization_servers": [_root(url)]}

    async def _authority(self, resource: Message) -> _Authority | None:
        """It makes the two checks that a client can no longer make for itself."""
        url, named = self._upstream.url, _url(resource.get("resource"))
        is_parent = f"{url.path}/".startswith(named.path.rstrip("/") + "/")
        if not (_same_origin(named, url) and is_parent):
            raise InputError("The server's OAuth metadata is for a resource other than --url")
        issuers = resource.get("authorization_servers")
        if type(issuers) is not list or not issuers:
            return None
        issuer = self._checked(issuers[0])
        tail = issuer.path.rstrip("/")
        places = [_ISSUER_METADATA + tail, _OPENID_METADATA + tail, tail + _OPENID_METADATA]
        metadata = await self._first_document([_root(issuer) + place for place in places])
        if metadata is None:
            return None
        if str(metadata.get("issuer")).rstrip("/") != issuers[0].rstrip("/"):
            raise InputError("The authorization server's metadata is for another issuer")
        return _Authority(resource, metadata)

    async def _first_document(self, places: list[str]) -> Message | None:
        for place in places:
            response, body = await self._upstream.fetch("GET", self._checked(place), {})
            document = parse(body).value
            if response.is_success and type(document) is dict:
                return document
        return None

    def _checked(self, address: Any) -> httpx.URL:
        """The server chose this address, so it must not lead to a plain HTTP service nearby."""
        url, server = _url(address), self._upstream.url
        if url.host in LOOPBACK:
            is_allowed = server.host in LOOPBACK and url.scheme in ("http", "https")
        else:
            is_allowed = url.scheme == "https"
        if not (is_allowed or _same_origin(url, server)):
            raise InputError("The server's OAuth metadata has a local or plain HTTP address")
        return url


def _own_resource(authority: _Authority, origin: str, path: str) -> Message:
    metadata = _offered(authority.resource)
    metadata["resource"] = origin + path.removeprefix(_RESOURCE_METADATA)
    if authority.issuer.get(_NAMES_ITSELF):
        # Its answer goes straight to the client, which would refuse it as another issuer's.
        advice = f"The server and its issuer must accept {metadata['resource']} as the resource"
        warn("sieveline.oauth_resource_not_swapped", advice=advice)
    else:
        metadata["authorization_servers"] = [origin + authority.path]
    return metadata


def _own_issuer(authority: _Authority, origin: str) -> Message:
    issuer = origin + authority.path
    endpoints = {
        "authorization_endpoint": f"{issuer}/authorize",
        "token_endpoint": f"{issuer}/token",
    }
    return _offered(authority.issuer) | {"issuer": issuer} | endpoints


def _offered(metadata: Message) -> Message:
    return {name: value for name, value in metadata.items() if name not in _NOT_OFFERED}


def _swapped(form: str, authority: _Authority) -> str:
    pairs = parse_qsl(form, keep_blank_values=True)
    resource = authority.resource["resource"]
    return urlencode([(name, resource if name == "resource" else value) for name, value in pairs])


def _same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


def _url(address: Any) -> httpx.URL:
    try:
        return httpx.URL(address)
    except (httpx.InvalidURL, TypeError):
        return httpx.URL()


def _root(url: httpx.URL) -> str:
    """Without the parts of `--url` that may be secrets."""
    return f"{url.scheme}://{url.netloc.decode()}"


def _origin(request: Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc}"
