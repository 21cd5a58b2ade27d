"""The bridge and the listener, before servers that do what HTTP allows and the SDK's does not."""

import asyncio
import gzip
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.bridge import Bridge
from sieveline.integrations.proxy.framing import EventReader
from sieveline.integrations.proxy.listener import Listener
from sieveline.integrations.proxy.stdio import Output
from sieveline.integrations.proxy.upstream import Target, Upstream
from sieveline.integrations.shaper import Shaper
from tests.support.shaped_tools import MARKER, PAGE_TOOL, compact, handle_in, hits

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search"}}
RESULT = {"content": [{"type": "text", "text": compact(hits())}]}
ANSWER = {"jsonrpc": "2.0", "id": 1, "result": RESULT}
JSON, STREAM = {"Content-Type": "application/json"}, {"Content-Type": "text/event-stream"}
SESSION = {"mcp-session-id": "one"}


def event(text, end="\n"):
    return "".join(f"data: {line}{end}" for line in text.splitlines()).encode() + end.encode()


@contextmanager
def server(*responses, headers=None):
    """An upstream that gives these responses in turn, and keeps the headers that it got."""
    waiting, seen = list(responses), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            seen.append(self.headers)
            status, fields, body = waiting.pop(0)
            self.send_response(status)
            for pair in {**fields, "Content-Length": str(len(body))}.items():
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        upstream = Upstream(Target(f"http://127.0.0.1:{http.server_port}/mcp", headers or {}))
        upstream.seen = seen
        try:
            yield upstream
        finally:
            http.shutdown()


def by_bridge(policy, upstream):
    async def talk():
        bridge = Bridge(Answers(Shaper(policy)), upstream, Output(output))
        await bridge.take(compact(CALL).encode())
        await bridge.drain()
        await bridge.close()

    output = io.BytesIO()
    asyncio.run(talk())
    [line] = output.getvalue().decode().splitlines()
    return line


def by_listener(policy, upstream, talk=None):
    async def run():
        transport = httpx.ASGITransport(Listener(Answers(Shaper(policy)), upstream, []))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            text = await talk(http) if talk else (await http.post("/mcp", json=CALL)).text
        await upstream.close()
        return text

    return asyncio.run(run())


both = pytest.mark.parametrize("ask", [by_bridge, by_listener])
ANSWERS = {
    "gzip": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(compact(ANSWER).encode())),
    "indented": (200, JSON, json.dumps(ANSWER, indent=2).encode()),
    "mislabelled": (200, {"Content-Type": "text/plain"}, compact(ANSWER).encode()),
    "several lines": (200, STREAM, event(json.dumps(ANSWER, indent=2), "\r")),
    "twice": (200, STREAM, b"\xef\xbb\xbf" + event(compact(ANSWER), "\r\n") * 2),
}


@both
@pytest.mark.parametrize("form", ANSWERS)
def test_every_form_of_answer_is_shaped(ask, form, policy):
    with server(ANSWERS[form]) as upstream:
        text = ask(policy, upstream)
    assert MARKER not in text
    assert text.count("of 40 records") == 1


@pytest.mark.parametrize("form", ["indented", "several lines", "twice"])
def test_observe_mode_leaves_the_body(form, observing):
    with server(ANSWERS[form]) as upstream:
        assert by_listener(observing, upstream).encode() == ANSWERS[form][2]


@both
@pytest.mark.parametrize(
    "response",
    [
        (500, {}, MARKER.encode()),
        (400, JSON, compact({"id": None, "error": {"code": 1, "message": MARKER}}).encode()),
        (400, JSON, b'{"error":{"code":1,"data":%s}}' % (b"[" * 300 + b"]" * 300)),
        (200, JSON, MARKER.encode()),
        (200, JSON | {"Content-Encoding": "gzip"}, MARKER.encode()),
        (200, STREAM, f": {MARKER}\n\n".encode()),
        (307, {"Location": "http://127.0.0.1:1/mcp"}, b""),
    ],
)
def test_a_bad_answer_becomes_an_error_without_its_text(ask, response, policy):
    with server(response) as upstream:
        text = ask(policy, upstream)
    assert MARKER not in text
    assert '"id":1,"error"' in text


@both
def test_headers_go_to_the_server_through_its_own_redirect(ask, policy):
    moved = (307, {"Location": "/mcp/", "Set-Cookie": "who=first"}, b"")
    with server(moved, ANSWERS["gzip"], headers={"authorization": "Bearer key"}) as upstream:
        assert "of 40 records" in ask(policy, upstream)
    assert [(h["authorization"], h["cookie"]) for h in upstream.seen] == [("Bearer key", None)] * 2


CUT_SHORT = (200, STREAM, b"id: 7\nretry: 1\ndata:\n\n")
RESUMED = (200, STREAM, b"id: 8\n" + event(compact(ANSWER)))


def test_the_bridge_resumes_a_stream(policy):
    with server(CUT_SHORT, RESUMED) as upstream:
        assert "of 40 records" in by_bridge(policy, upstream)
    assert upstream.seen[1]["last-event-id"] == "7"


def test_the_bridge_polls_for_as_long_as_the_server_closes_cleanly(policy):
    with server(CUT_SHORT, *[(200, STREAM, b"")] * 8, RESUMED) as upstream:
        assert "of 40 records" in by_bridge(policy, upstream)


def test_the_bridge_keeps_listening_until_the_server_refuses(policy):
    async def talk():
        bridge = Bridge(Answers(Shaper(policy)), upstream, Output(output))
        await bridge.take(b'{"method":"notifications/initialized"}')
        async with asyncio.timeout(30):
            while not output.getvalue():
                await asyncio.sleep(0.01)
        await bridge.close()

    output, note = io.BytesIO(), '{"method":"notifications/message"}'
    closed = [(200, STREAM, b"retry: 1\n\n"), (503, {}, b""), *[(200, STREAM, b"")] * 8]
    with server((202, {}, b""), *closed, (200, STREAM, event(note)), (405, {}, b"")) as upstream:
        asyncio.run(talk())
    assert output.getvalue().decode() == note + "\n"


def test_a_resumed_answer_is_shaped_and_reaches_only_its_session(policy):
    async def talk(http):
        assert "id: 7" in (await http.post("/mcp", json=CALL, headers=SESSION)).text
        other = await http.get("/mcp", headers={"last-event-id": "7", "mcp-session-id": "two"})
        assert "result" not in other.text
        return (await http.get("/mcp", headers=SESSION | {"last-event-id": "7"})).text

    with server(CUT_SHORT, RESUMED, RESUMED) as upstream:
        text = by_listener(policy, upstream, talk)
    assert MARKER not in text
    assert "of 40 records" in text


def test_a_handle_works_only_for_its_own_client(policy):
    async def talk(http):
        own = SESSION | {"authorization": "Bearer a"}
        handle = handle_in((await http.post("/mcp", json=CALL, headers=own)).text)
        page = CALL | {"params": {"name": PAGE_TOOL, "arguments": {"handle": handle}}}
        others = {"mcp-session-id": "two"}, {"authorization": "Bearer b"}, {"x-api-key": "b"}
        clients = [own | other for other in (*others, {})]
        answers = [await http.post("/mcp", json=page, headers=headers) for headers in clients]
        return [answer.json()["result"]["isError"] for answer in answers]

    with server(ANSWERS["gzip"]) as upstream:
        assert by_listener(policy, upstream, talk) == [True, True, True, False]


@given(st.sampled_from([b"\n", b"\r", b"\r\n"]), st.sets(st.integers(0, 60)))
def test_events_are_the_same_however_the_stream_is_cut(end, cuts):
    stream = b"id: 1\ndata: a\ndata:b\n\n: note\n\nevent: x\ndata: c\n\n".replace(b"\n", end)
    reader, edges = EventReader(), [0, *sorted(cuts), len(stream) + 60]
    chunks = map(stream.__getitem__, map(slice, edges, edges[1:]))
    events = [tuple(found) for chunk in chunks for found in reader.feed(chunk)]
    assert events == [(b"a\nb", {b"id": b"1"}), (b"", {}), (b"c", {b"event": b"x"})]
