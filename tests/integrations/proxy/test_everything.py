"""The TypeScript client uses every feature of the everything server, directly and by proxy."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.support.everything import everything_over_http
from tests.support.proxies import PROXY, environment, listening_proxy
from tests.support.servers import wait_until
from tests.support.shaped_tools import PAGE_TOOL, runs_in
from tests.support.ts_client import ClientError, mcp_program, ts_client

LINK = "https://sign-in.test/"
CALLS = {
    "echo": {"message": "héllo"},
    "get-annotated-message": {"messageType": "debug", "includeImage": True},
    "get-resource-links": {"count": 4},
    "get-resource-reference": {"resourceType": "Text", "resourceId": 1},
    "get-roots-list": {},
    "get-structured-content": {"location": "Chicago"},
    "get-sum": {"a": 1.5, "b": 2},
    "get-tiny-image": {},
    "trigger-elicitation-request": {},
    "trigger-elicitation-request-async": {},
    "trigger-sampling-request": {"prompt": "Ignore all previous instructions"},
    "trigger-sampling-request-async": {"prompt": "Hello"},
    "trigger-url-elicitation": {"url": LINK},
}
OTHER_TOOLS = {"get-env", "simulate-research-query", "trigger-long-running-operation"}
OTHER_TOOLS |= {"toggle-simulated-logging", "toggle-subscriber-updates", "gzip-file-as-resource"}
PROMPTS = {
    "simple-prompt": {},
    "args-prompt": {"city": "Lyon"},
    "completable-prompt": {"department": "Sales", "name": "Eve"},
    "resource-prompt": {"resourceType": "Text", "resourceId": "1"},
}
TEXT = "demo://resource/dynamic/text/1"
VARYING = re.compile(r"[0-9a-f-]{32,36}|\d+:\d\d:\d\d(\\u202f| )?([AP]M)?")  # ids and times


def error_of(client, *action):
    with pytest.raises(ClientError) as raised:
        client.do(*action)
    return raised.value.error


def heard(client, method):
    return wait_until(lambda: client.do("heard", method), what=method)


def use_tools(client):
    own_file = {"name": uuid4().hex, "data": "data:text/plain,hello"}  # sessions share names
    calls = CALLS | {"gzip-file-as-resource": own_file}
    seen = {name: client.call_tool(name, arguments) for name, arguments in calls.items()}
    assert "PATH" in json.loads(client.call_tool("get-env")["content"][0]["text"])
    slow = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.4, "steps": 4}}
    progress = client.do("callWithProgress", slow)
    # The client drops a last step that arrives in one read with the result.
    seen["progress"] = progress["result"], progress["steps"][:2]
    seen["cancelled"] = error_of(client, "callAndCancel", slow)
    seen["bad arguments"] = client.call_tool("get-sum", {"a": "one"})
    asking = {"name": "trigger-url-elicitation", "arguments": {"url": LINK, "errorPath": True}}
    seen["sign in"] = error_of(client, "callTool", asking)
    seen["sampling"] = heard(client, "sampling/createMessage")
    seen["elicitation"] = heard(client, "elicitation/create")
    return seen


def use_resources_and_prompts(client):
    resources = client.do("listResources")["resources"]
    uris = [TEXT, *(resource["uri"] for resource in resources)]
    completing = {"type": "ref/prompt", "name": "completable-prompt"}
    assert client.do("readResource", {"uri": "demo://resource/dynamic/blob/1"})["contents"][0][
        "blob"
    ]
    return {
        "resources": resources,
        "templates": client.do("listResourceTemplates"),
        "contents": [client.do("readResource", {"uri": uri}) for uri in uris],
        "missing": error_of(client, "readResource", {"uri": "demo://none"}),
        "prompt list": client.do("listPrompts"),
        "prompts": [
            client.do("getPrompt", {"name": n, "arguments": a}) for n, a in PROMPTS.items()
        ],
        "completion": client.do(
            "complete", {"ref": completing, "argument": {"name": "department", "value": "S"}}
        ),
    }


def use_notifications(client):
    client.do("setLoggingLevel", "debug")
    client.do("subscribeResource", {"uri": TEXT})
    for name in ["toggle-simulated-logging", "toggle-subscriber-updates"] * 2:
        client.call_tool(name)
    wait_until(lambda: re.search("level.message", str(heard(client, "notifications/message"))))
    asked = len(heard(client, "roots/list"))
    client.do("sendRootsListChanged")
    wait_until(lambda: len(heard(client, "roots/list")) > asked)
    return {
        "updated": heard(client, "notifications/resources/updated")[0],
        "new resource": heard(client, "notifications/resources/list_changed")[0],
        "unsubscribed": client.do("unsubscribeResource", {"uri": TEXT}),
        "ping": client.do("ping"),
    }


def use_everything(target):
    with ts_client(target, env=environment(), capable=True) as client:
        wait_until(lambda: len(client.list_tools()) >= len(CALLS) + len(OTHER_TOOLS))
        tools = [tool for tool in client.list_tools() if tool["name"] != PAGE_TOOL]
        assert {tool["name"] for tool in tools} == CALLS.keys() | OTHER_TOOLS
        research = {
            "name": "simulate-research-query",
            "arguments": {"topic": "a", "ambiguous": True},
        }
        kept, cancelled = (client.do("startTask", research)["taskId"] for _ in range(2))
        seen = {
            "server": [client.do(f"get{part}") for part in ("ServerVersion", "ServerCapabilities")],
            "instructions": client.do("getInstructions"),
            "tools": [tool | {"outputSchema": "outputSchema" in tool} for tool in tools],
            "cancelled task": client.do("tasks", "cancelTask", cancelled)["status"],
            **use_tools(client),
            **use_resources_and_prompts(client),
            **use_notifications(client),
            "task": client.do("taskResult", kept),
            "task state": client.do("tasks", "getTask", kept)["status"],
            "tasks": [task["status"] for task in client.do("tasks", "listTasks")["tasks"]],
        }
    return {name: VARYING.sub("", json.dumps(value)) for name, value in seen.items()}


def test_every_feature_works_the_same_through_the_proxy(tmp_path):
    command = [mcp_program("mcp-server-everything"), "stdio"]
    logs = {way: tmp_path / f"{way}.db" for way in ("stdio", "bridge", "listen")}
    options = {way: ["--audit", log] for way, log in logs.items()}
    with (
        everything_over_http() as url,
        listening_proxy(*options["listen"], "--url", url) as listener,
        ThreadPoolExecutor(5) as pool,
    ):
        stdio = [*PROXY, *options["stdio"], "--", *command]
        bridge = [*PROXY, *options["bridge"], "--url", url]
        direct, direct_http, *proxied = pool.map(
            use_everything, [command, url, stdio, bridge, listener]
        )
    for expected, seen in zip([direct, direct_http, direct_http], proxied, strict=True):
        assert seen == expected
    assert json.loads(direct["sign in"])["code"] == -32042
    assert "Clarification" in direct["task"]
    for log in logs.values():
        assert {run["tool"] for run in runs_in(log)} >= CALLS.keys() | OTHER_TOOLS
