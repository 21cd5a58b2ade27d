"""A client's own OAuth, through `--listen`."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import httpx
import httpx2
import pytest
import uvicorn
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from sieveline.integrations.answers import Answers
from sieveline.integrations.mcp import Sieveline
from sieveline.integrations.proxy.listener import Listener
from sieveline.integrations.proxy.upstream import Target, Upstream
from sieveline.integrations.shaper import Shaper
from tests.support.oauth_server import build
from tests.support.proxies import environment, listening_proxy
from tests.support.servers import free_port, running, wait_until
from tests.support.shaped_tools import assert_shaped, policy_file, runs_in
from tests.support.ts_client import ts_client

CALLBACK = "http://127.0.0.1/callback"  # never opened


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("oauth")
    server = [sys.executable, "-m", "tests.support.oauth_server", port]
    proxy = [policy_file(folder), "--no-audit", "--url", f"http://127.0.0.1:{port}/mcp"]
    with running(server, [port], env=environment()), listening_proxy(*proxy) as address:
        yield address


class Memory:
    tokens = client_info = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client_info

    async def set_client_info(self, client_info):
        self.client_info = client_info


def search_signed_in(url):
    returned = {}

    async def browse(address):
        while not address.startswith(CALLBACK):
            address = httpx.get(address).headers["location"]
        returned.update(httpx.URL(address).params)

    async def callback():
        return AuthorizationCodeResult(**returned)

    async def call():
        metadata = OAuthClientMetadata(redirect_uris=[CALLBACK])
        auth = OAuthClientProvider(url, metadata, Memory(), browse, callback)
        async with (
            httpx2.AsyncClient(auth=auth) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return await client.call_tool("search", meta={"baggage": "user.id=eve"})

    return [block.text for block in asyncio.run(call()).content]


def test_the_python_client_signs_in(url):
    assert_shaped(*search_signed_in(url))


def test_a_servers_middleware_records_the_user_that_it_verified(audit):
    port = free_port()
    application = build(port, middleware=[Sieveline()]).streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(application, port=port, log_config=None))
    with ThreadPoolExecutor() as pool:
        pool.submit(server.run)
        try:
            wait_until(lambda: server.started)
            search_signed_in(f"http://127.0.0.1:{port}/mcp")
        finally:
            server.should_exit = True
    assert [run["user"] for run in runs_in(audit)] == ["ada"]


def test_the_typescript_client_signs_in(url):
    with ts_client(url, oauthCallback=CALLBACK) as client:
        assert_shaped(*(block["text"] for block in client.call_tool("search")["content"]))


SERVER, ISSUER, PROXY = "https://server.test", "https://issuer.test", "http://localhost"
WELL_KNOWN = "/.well-known/oauth-protected-resource/mcp"


class Fake:
    """A proxy whose outgoing requests all end here, in memory."""

    def __init__(self, policy):
        self.resource = {"resource": f"{SERVER}/mcp", "authorization_servers": [ISSUER]}
        self.issuer = {"issuer": ISSUER, "token_endpoint": f"{ISSUER}/token"}
        self.seen = []
        upstream = Upstream(Target(f"{SERVER}/mcp?key=secret", {"x-api-key": "secret"}))
        upstream._http = httpx.AsyncClient(transport=httpx.MockTransport(self._answer))
        self._transport = httpx.ASGITransport(Listener(Answers(Shaper(policy)), upstream, []))

    def ask(self, method, address, **options):
        http = httpx.AsyncClient(transport=self._transport, base_url=PROXY)
        return asyncio.run(http.request(method, address, **options))

    def own_issuer(self):
        return self.ask("GET", WELL_KNOWN).json()["authorization_servers"][0]

    def _answer(self, request):
        self.seen.append(request)
        return httpx.Response(
            200, json=self.resource if request.url.host == "server.test" else self.issuer
        )


def test_a_token_request_names_the_server_and_carries_no_secret_of_the_proxys(policy):
    fake = Fake(policy)
    form = {"refresh_token": "a b", "resource": f"{PROXY}/mcp"}
    fake.ask("POST", f"{fake.own_issuer()}/token", data=form, auth=("client", "its own"))
    sent = fake.seen[-1]
    assert dict(parse_qsl(sent.content.decode())) == form | {"resource": f"{SERVER}/mcp"}
    assert (sent.url, sent.headers["authorization"][:5]) == (f"{ISSUER}/token", "Basic")
    assert not any("secret" in f"{request.url} {request.headers.raw}" for request in fake.seen)


def test_a_refresh_token_does_not_follow_a_change_of_issuer(policy):
    fake = Fake(policy)
    before = fake.own_issuer()
    fake.issuer["issuer"] = fake.resource["authorization_servers"][0] = "https://other.test"
    assert fake.ask("POST", f"{before}/token", data={"refresh_token": "a"}).status_code == 404
    assert {request.method for request in fake.seen} == {"GET"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"resource": "https://other.test/mcp"}, "other than --url"),
        ({"resource": f"{SERVER}/other"}, "other than --url"),
        ({"resource": 7}, "other than --url"),
        ({"authorization_servers": ["http://issuer.test"]}, "plain HTTP"),
        ({"authorization_servers": [None]}, "plain HTTP"),
        ({"authorization_servers": ["https://other.test"]}, "another issuer"),
    ],
)
def test_metadata_that_a_client_would_refuse_is_refused(policy, change, cause):
    fake = Fake(policy)
    fake.resource |= change
    answer = fake.ask("GET", WELL_KNOWN)
    assert (answer.status_code, cause in answer.text) == (502, True)


def test_a_server_that_knows_the_proxys_address_keeps_its_metadata(policy):
    fake = Fake(policy)
    fake.resource["resource"] = f"{PROXY}/mcp"
    assert fake.ask("GET", WELL_KNOWN).json() == fake.resource


def test_an_issuer_that_names_itself_in_its_answer_is_not_stood_for(policy):
    fake = Fake(policy)
    fake.issuer["authorization_response_iss_parameter_supported"] = True
    assert fake.ask("GET", WELL_KNOWN).json() == fake.resource | {"resource": f"{PROXY}/mcp"}
