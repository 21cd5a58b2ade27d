import gc
import json
import sys

import pytest

from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy import pending
from sieveline.integrations.proxy.relay import Relay
from sieveline.integrations.shaper import Shaper
from tests.support.shaped_tools import ENCODED, FOREIGN, MARKER, PAGE_TOOL, compact, hits, runs_in

RESULT = {"content": [{"type": "text", "text": compact(hits())}]}
APP_PAGE = {"uri": "ui://app", "mimeType": "text/html;profile=mcp-app"}


@pytest.fixture
def relay(policy):
    return Relay(Answers(Shaper(policy)))


def request(number, method="tools/call", **params):
    params = params or {"name": "search"}
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def ask(relay, *arguments, **params):
    return relay.from_client(compact(request(*arguments, **params)).encode())


def answer(relay, number, result=RESULT, **fields):
    message = {"jsonrpc": "2.0", "id": number, **(fields or {"result": result})}
    return json.loads(relay.from_server(compact(message).encode()) or "null")


def is_shaped(message):
    text = compact(message)
    return MARKER not in text and FOREIGN not in text and "of 40 records" in text


@pytest.mark.parametrize(
    "line",
    [
        b'{ "method": "notifications/progress",  "params": {"n": 1.10} }\r\n',
        b'{"id": 1, "method": "sampling/createMessage", "params": {}}\n',
        b'{"id": 2, "result": {"n": 123456789012345678901234567890}}\n',
        b'[{"id": 2, "error": {"code": 1, "message": "no"}}]\n',
    ],
)
def test_other_messages_go_on_byte_for_byte(relay, line):
    ask(relay, 1)
    assert relay.from_client(ping := b'{"id": 2,  "method": "ping"}\n').to_server is ping
    assert relay.from_server(line) is line
    assert is_shaped(answer(relay, 1))


@pytest.mark.parametrize(("sent", "echoed"), [(1, 1.0), (1, "1"), ("1", 1), (0, 0), (None, None)])
def test_an_id_in_another_spelling(relay, sent, echoed):
    ask(relay, sent)
    assert is_shaped(shaped := answer(relay, echoed))
    assert repr(shaped["id"]) == repr(sent)


def test_numbers_keep_their_spelling_in_a_changed_result(relay):
    ask(relay, 1, name="unmatched")
    numbers = b'"n":[1.10,12345678901234567.89,1E3,-0.0]'
    line = b'{"id":1,"result":{"content":[],"structuredContent":{%s,"text":"%s"}}}'
    sent = relay.from_server(line % (numbers, MARKER.encode()))
    assert MARKER.encode() not in sent
    assert numbers in sent


def test_a_result_that_needs_no_change_goes_on_byte_for_byte(relay):
    ask(relay, 1, name="unmatched")
    result = rb'{"content": [{"type": "text", "text": "caf\u00e9"}], "structuredContent": [1.10]}'
    line = b'{"result": %s, "jsonrpc": "2.0", "id": 1}\r\n' % result
    assert relay.from_server(line) is line


def test_a_number_and_its_string_are_two_requests(relay):
    ask(relay, "1", "ping")
    ask(relay, 1)
    assert is_shaped(answer(relay, 1))
    assert answer(relay, "1", {})["result"] == {}


def test_only_an_open_request_is_answered_and_only_once(relay):
    assert answer(relay, 1) is None
    ask(relay, 1)
    assert answer(relay, True) is None
    assert is_shaped(answer(relay, 1))
    assert answer(relay, 1) is None


def test_an_answer_after_cancellation_is_shaped_whatever_reuses_its_id(relay):
    ask(relay, 1)
    cancel = b'{"method":"notifications/cancelled","params":{"requestId":1}}'
    assert relay.from_client(cancel).to_server is cancel
    reused = ask(relay, 1, "ping")
    assert (reused.to_server, b"already in use" in reused.to_client()) == (None, True)
    assert is_shaped(answer(relay, 1))


def test_batches(relay):
    page = request(3, name=PAGE_TOOL, arguments={"handle": "p1"})
    routed = relay.from_client(compact([request(1), request(2, "ping"), page]).encode())
    assert [message["id"] for message in json.loads(routed.to_server)] == [1, 2]
    assert [message["id"] for message in json.loads(routed.to_client())] == [3]
    batch = [{"id": 2, "result": {}}, [{"id": 1, "result": RESULT}], {"id": 1, "result": RESULT}]
    pong, shaped = json.loads(relay.from_server(compact(batch).encode()))
    assert pong == batch[0]
    assert is_shaped(shaped)


@pytest.mark.parametrize(
    "line",
    [
        '{"id":1,"result":RAW,"result":{"content":[]}}',
        '{"id":1,"result":{"content":BLOCKS,"content":[]}}',
        '{"id":1,"method":"ping","result":RAW}',
        '{"id":1,"method":"ping","Result":RAW}',
        '{"id":1,"result":RAW,"error":{"code":1,"message":"no"}}',
        '{"id":1,"result":{"content":[]},"extra":RAW}',
        '{"id":1,"result":RAW} trailing',
        '\ufeff{"id":1,"result":RAW}',
        '{"id":1,"result":{"resultType":"input_required","requestState":"s","content":BLOCKS}}',
        '{"id":1,"result":{"resultType":"input_required","requestState":"s","other":RAW}}',
        '{"id":1,"result":{"taskId":"t","toolResult":RAW}}',
        '{"id":null,"error":{"code":1,"message":"TEXT"}}',
        '{"id":1,"error":{"code":1,"message":"TEXT","data":{"TEXT":["TEXT"]}}}',
        '{"id":1,"result":"TEXT"}',
        '"TEXT"',
        "TEXT",
    ],
)
@pytest.mark.parametrize("tool", ["search", "unmatched"])
def test_nothing_slips_past(relay, line, tool):
    ask(relay, 1, name=tool)
    line = line.replace("TEXT", MARKER).replace("BLOCKS", compact(RESULT["content"]))
    sent = relay.from_server(line.replace("RAW", compact(RESULT)).encode())
    assert MARKER.encode() not in (sent or b"")


def test_what_parsers_read_differently_goes_on_in_one_reading(relay):
    twice = b'{"id":1,"method":"tools/call","params":{"name":"search","name":"other"}}'
    assert b"search" not in relay.from_client(twice).to_server
    ask(relay, 2, "ping")
    assert relay.from_server(b'{"id":1,"id":2,"result":{}}') == b'{"id":2,"result":{}}'
    assert b"\r" not in relay.from_server(b'{"method":"note","params":\r{"id":1,"result":{}}\r}')


@pytest.mark.parametrize("depth", [300, 100_000])
def test_a_result_nested_too_deeply_fails_its_call(relay, depth):
    ask(relay, 1, name="unmatched")
    line = b'{"id":1,"result":{"structuredContent":%s}}' % (b"[" * depth + b"]" * depth)
    assert json.loads(relay.from_server(line))["result"]["isError"]


@pytest.mark.parametrize(
    "line",
    [
        '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"n":LONG}}',
        '{"method":"tools/call","params":{"id":1,"n":LONG},"jsonrpc":"2.0","id":7}',
    ],
)
def test_a_request_that_cannot_be_read_is_answered(relay, line):
    routed = relay.from_client(line.replace("LONG", "9" * 5000).encode())
    assert (routed.to_server, json.loads(routed.to_client())["id"]) == (None, 7)


def test_a_servers_unreadable_request_fails_no_call(relay):
    ask(relay, 1)
    assert relay.from_server(b'{"method":"ping","params":{,"id":1}') is None
    assert is_shaped(answer(relay, 1))


def test_a_request_for_input_goes_on_and_is_no_run(relay, audit):
    ask(relay, 1)
    asking = {"resultType": "input_required", "requestState": "a@b.example", "inputRequests": {}}
    assert answer(relay, 1, asking)["result"] == asking
    assert runs_in(audit) == []


def test_a_result_that_is_fetched_later(relay):
    ask(relay, 1, name="search", task={})
    created = {"task": {"taskId": "t", "status": "working"}}
    assert answer(relay, 1, created)["result"] == created
    ask(relay, 2, "tasks/result", taskId="t")
    assert is_shaped(answer(relay, 2))
    ask(relay, 3, "tasks/get", taskId="t")
    state = {"taskId": "t", "status": "completed", "result": RESULT}
    assert is_shaped(answer(relay, 3, state))
    pushed = compact({"method": "notifications/tasks", "params": state}).encode()
    assert is_shaped(json.loads(relay.from_server(pushed)))
    ask(relay, 4, "tasks/result", taskId="unknown")
    assert "not started here" in compact(answer(relay, 4))


def test_a_tasks_words_for_the_model_are_shaped(relay, audit):
    key = "io.modelcontextprotocol/model-immediate-response"
    ask(relay, 1, name="unmatched", task={}, _meta={"claudecode/toolUseId": "use-1"})
    created = {"task": {"taskId": "t"}, "_meta": {key: f"Started.\n\n{MARKER}", "other": 1}}
    result = answer(relay, 1, created)["result"]
    assert result["_meta"][key].startswith("Started.\n\n[withheld")
    assert (result["task"], result["_meta"]["other"]) == ({"taskId": "t"}, 1)
    ask(relay, 2, "tasks/result", taskId="t")
    answer(relay, 2)
    assert [run["bindings"]["call"] for run in runs_in(audit)] == ["use-1", "use-1"]


def test_prompts_and_sampling_requests_pass(relay):
    ask(relay, 1, "prompts/get")
    messages = {"messages": [{"content": {"type": "text", "text": MARKER}}]}
    assert answer(relay, 1, messages)["result"] == messages
    sampling = compact(request(1, "sampling/createMessage", **messages)).encode()
    assert relay.from_server(sampling) is sampling


@pytest.mark.parametrize(
    ("method", "answered"),
    [
        ("resources/read", {"result": MARKER}),
        ("resources/read", {"result": {"contents": [MARKER, {"text": [MARKER]}], "a": MARKER}}),
        ("resources/read", {"result": {"contents": [{"mimeType": "text/plain", "blob": ENCODED}]}}),
        ("resources/read", {"result": {"contents": [APP_PAGE | {"text": MARKER}]}}),
        ("resources/read", {"error": {"code": -32002, "message": MARKER}}),
        (
            "tools/call",
            {"error": {"code": -32042, "message": MARKER, "data": {"elicitations": [1]}}},
        ),
        ("tools/list", {"result": {"tools": [MARKER, {"name": "a", "inputSchema": {MARKER: 1}}]}}),
        ("initialize", {"result": {"instructions": [MARKER]}}),
    ],
)
def test_nothing_slips_past_in_another_answer(relay, method, answered):
    ask(relay, 1, method, uri="a")
    sent = compact(answer(relay, 1, **answered))
    assert "withheld: possible" in sent
    assert MARKER not in sent
    assert ENCODED not in sent


def test_a_listing_that_cannot_be_audited_is_withheld(relay, audit, monkeypatch):
    monkeypatch.setattr("sieveline.AuditLog.append", lambda *_: 1 / 0)
    ask(relay, 1, "tools/list")
    assert "AuditError" in answer(relay, 1, {"tools": [{"name": "a"}]})["error"]["message"]


def test_an_error_keeps_its_code(relay):
    ask(relay, 1)
    error = answer(relay, 1, error={"code": -32001, "message": "x " * 5000})["error"]
    assert error["code"] == -32001
    assert 0 < len(error["message"]) < 1200


def test_the_run_joins_the_callers_trace(relay, audit, provider):
    ask(relay, 1, name="search", _meta={"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"})
    stamp = answer(relay, 1)["result"]["_meta"]["sieveline"]
    [run] = runs_in(audit)
    assert (run["trace_id"], run["parent_span_id"]) == ("a" * 32, "b" * 16)
    assert run["run_id"] == stamp["run_id"]
    assert {span.context.trace_id for span in provider.spans.get_finished_spans()} == {
        int("a" * 32, 16)
    }


def test_the_page_tool_is_listed_once_at_the_end(relay):
    ask(relay, 1, "tools/list")
    assert answer(relay, 1, {"tools": [], "nextCursor": "more"})["result"]["tools"] == []
    ask(relay, 2, "tools/list")
    [tool] = answer(relay, 2, {"tools": [{"name": PAGE_TOOL}]})["result"]["tools"]
    assert tool["inputSchema"]["required"] == ["handle"]


def test_requests_that_are_never_answered_take_no_more_memory(policy, monkeypatch):
    monkeypatch.setattr(pending, "MOST_OPEN", 100)
    relay = Relay(Answers(Shaper(policy)))

    def blocks_after(numbers):
        for number in numbers:
            given_up = ask(relay, number, name="search", arguments={"q": str(number)}).to_client()
        assert json.loads(given_up)["id"] == number - 100
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(range(1000))
    assert blocks_after(range(1000, 6000)) - before < 1000
