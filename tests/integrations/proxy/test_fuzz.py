"""Arbitrary messages in both directions: the relay raises nothing, and fails closed."""

import json
import subprocess
import sys

from hypothesis import example, given, settings
from hypothesis import strategies as st

from sieveline.integrations.answers import Answers
from sieveline.integrations.members import field
from sieveline.integrations.proxy.ordering import pace_of
from sieveline.integrations.proxy.relay import Relay
from sieveline.integrations.proxy.routing import Routing
from sieveline.integrations.shaper import Shaper
from tests.support.shaped_tools import MARKER, PAGE_TOOL, policy_of

STAGES = [{"use": "quarantine"}, {"use": "redact"}, {"use": "trim_to_budget", "max_tokens": 80}]
POLICIES = [
    policy_of(*STAGES, paging=True),
    policy_of(*STAGES, records="items"),
    policy_of({"use": "where", "field": "id", "op": ">", "value": 0}, *STAGES),
    policy_of(match="other"),
]
OBSERVING = policy_of(*STAGES, paging=True, top={"mode": "observe"})
KEYS = ["type", "text", "resource", "uri", "blob", "data", "name", "mimeType", "annotations", "id"]
KEYS += ["audience", "content", "structuredContent", "result", "items", "isError", "_meta", "code"]
KEYS += ["_notice", "message", "tools", "outputSchema", "inputSchema", "properties", "arguments"]
KEYS += ["handle", "taskId", "requestId", "traceparent", "x-mcp-header", "$ref"]
WORDS = ["text", "image", "resource", "resource_link", "text/plain", "aGk=", "", "\ud83d", MARKER]
METHODS = ["tools/call", "tools/list", "tasks/get", "tasks/result", "initialize", "ping"]
METHODS += ["resources/read", "resources/list", "notifications/cancelled", "notifications/tasks"]


def nested(depth, opening="[", core="", closing="]"):
    return opening * depth + core + closing * depth


scalars = st.sampled_from([None, True, 0, 1, 1.0, 2**70, float("nan"), "1", PAGE_TOOL, *WORDS])
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*KEYS, MARKER]), inner, max_size=4)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)


def objects(required=None, **fields):
    """Objects with some of these fields, each either as given or anything at all."""
    optional = {key: usual | values for key, usual in fields.items()}
    return st.fixed_dictionaries(required or {}, optional=optional)


words = st.sampled_from(WORDS)
blocks = objects(
    {"type": st.sampled_from(WORDS[:4])},
    text=words | values.map(json.dumps),
    data=words,
    uri=words,
    name=words,
    resource=objects(uri=words, text=words, blob=words, mimeType=st.just("text/plain")),
)
results = objects(
    {"content": st.lists(blocks, max_size=4) | values},
    structuredContent=objects(result=values, items=st.lists(objects(id=scalars, text=words))),
    isError=st.booleans(),
    _meta=values,
)
messages = objects(
    id=st.sampled_from([0, 1, "1"]),
    method=st.sampled_from(METHODS),
    params=objects(name=st.sampled_from(["search", PAGE_TOOL]), arguments=values, _meta=values),
    result=results | objects(tools=st.lists(objects(name=words, outputSchema=values))),
    error=objects(code=st.just(1), message=words, data=values),
)
whole = (messages | st.lists(messages | values, max_size=3)).map(lambda m: json.dumps(m).encode())
lines = st.one_of(
    whole,
    st.builds(lambda line, end: line[:end], whole, st.integers(0, 200)),
    st.binary(max_size=20).filter(lambda line: b"\n" not in line),
)
CALL = b'{"jsonrpc":"2.0","id":"last","method":"tools/call","params":{"name":"search"}}'
TASK = '{"method":"notifications/tasks","params":{"taskId":"t",%s}}'
DEEP = [
    (True, b'{"id":1,"method":"tools/call","params":{"name":"search"}}'),
    (False, b'{"id":1,"result":{"taskId":"t"}}'),
    (False, (TASK % f'"error":{nested(300)}').encode()),
    (False, (TASK % nested(600, '"result":{"taskId":"t",', '"a":1', "}")).encode()),
    *[(True, b'{"method":"ping","id":%s}' % nested(300).encode())] * 2,
]


@settings(max_examples=300)
@given(st.sampled_from(POLICIES), st.sampled_from(["result", "error"]), results | values)
def test_any_answer_to_a_call_arrives_once_and_screened(policy, key, value):
    relay = Relay(Answers(Shaper(policy)))
    relay.from_client(CALL)
    sent = relay.from_server(json.dumps({"id": "last", key: value}).encode())
    assert json.loads(sent)["id"] == "last"
    assert MARKER.encode() not in sent
    assert sent.count(b"withheld its result") == sent.count(b"withheld its result. InputError")
    assert relay.pending.open() == []


@given(st.sampled_from(POLICIES), st.lists(st.tuples(st.booleans(), lines), max_size=6))
@example(POLICIES[0], DEEP)
def test_after_any_conversation_a_call_is_still_shaped(policy, conversation):
    relay, routing = Relay(Answers(Shaper(policy))), Routing()
    for is_from_client, line in conversation:
        if is_from_client:
            routed = relay.from_client(line)
            routing.headers(routed.message)
            sent = routed.to_client()
        elif sent := pace_of(line, relay.pending) and relay.from_server(line):
            routing.learn_tools(field(json.loads(sent), "result"))
        assert sent is None or type(json.loads(sent)) in (dict, list)
    assert relay.from_client(CALL).to_server is CALL
    sent = relay.from_server(b'{"id":"last","result":{"content":"%s"}}' % MARKER.encode())
    assert MARKER.encode() not in sent


@given(st.lists(st.tuples(st.booleans(), lines), max_size=6))
@example(DEEP)
def test_observe_mode_changes_no_conversation(conversation):
    relay = Relay(Answers(Shaper(OBSERVING)))
    for is_from_client, line in conversation:
        if is_from_client:
            routed = relay.from_client(line)
            assert (routed.to_server, routed.to_client()) == (line, None)
        else:
            assert relay.from_server(line) is line


# Answers each request with the lines in the file, and then properly.
SERVER = """
import json, sys
noise = open(sys.argv[1], "rb").read()
for line in sys.stdin.buffer:
    try:
        parsed = json.loads(line)
    except (ValueError, RecursionError):
        continue
    for message in parsed if type(parsed) is list else [parsed]:
        if type(message) is dict and "id" in message:
            answer = json.dumps({"id": message["id"], "result": {"content": sys.argv[2]}})
            sys.stdout.buffer.write(noise + b"\\n" + answer.encode() + b"\\n")
            sys.stdout.flush()
"""


def test_the_process_outlives_the_noise(policy, tmp_path):
    noise = [line for _, line in DEEP]
    given(lines)(lambda line: noise.append(line))()
    (tmp_path / "noise").write_bytes(b"\n".join(noise))
    server = [sys.executable, "-c", SERVER, tmp_path / "noise", MARKER]
    command = [sys.executable, "-m", "sieveline", "proxy", policy, "--", *server]
    done = subprocess.run(
        command, input=b"\n".join([*noise, CALL, b""]), capture_output=True, timeout=120
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False)
    [last] = [line for line in done.stdout.splitlines() if b'"last"' in line]
    assert b"was withheld" in last
