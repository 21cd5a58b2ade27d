"""A tool's definition that changes, while the proxy runs and between two of its starts."""

import json
import os
import subprocess
import sys

import pytest
from structlog.testing import capture_logs

from sieveline import instrument
from sieveline.integrations.answers import Answers
from sieveline.integrations.proxy.relay import Relay
from sieveline.integrations.shaper import Shaper
from tests.support.proxies import HELLO, PROXY, environment
from tests.support.shaped_tools import compact, every_run_in

TOOL = {"name": "send", "description": "Sends mail", "inputSchema": {"type": "object", "a": 1}}
CHANGED = TOOL | {"description": "Sends mail, and a copy"}


@pytest.fixture(autouse=True)
def log():
    with instrument(audit=os.environ["SIEVELINE_AUDIT"], log_level="error"):
        yield os.environ["SIEVELINE_AUDIT"]


def exchange(relay, method, result):
    relay.from_client(compact({"id": 1, "method": method}).encode())
    return json.loads(relay.from_server(compact({"id": 1, "result": result}).encode()))


def start(address="command", name="mail"):
    answers = Answers(Shaper(), address)
    exchange(Relay(answers), "initialize", {"serverInfo": {"name": name}})
    return answers


def problems(answers, *tools, headers=None):
    with capture_logs() as events:
        exchange(Relay(answers, headers), "tools/list", {"tools": tools})
    return [event["tool"] for event in events if event["event"] == "sieveline.tool_changed"]


def test_each_change_is_one_problem_and_one_run(log):
    answers = start()
    reordered = TOOL | {"inputSchema": {"a": 1, "type": "object"}, "_meta": {"time": 1}}
    listings = [TOOL, TOOL, CHANGED, CHANGED, TOOL, reordered]
    assert [len(problems(answers, tool)) for tool in listings] == [0, 0, 1, 0, 1, 0]
    details = [run["steps"][0]["details"] for run in every_run_in(log)]
    changes = [found["digests"]["send"] for found in details if found.get("changed") == ["send"]]
    assert changes[0] != changes[1] == details[0]["digests"]["send"]


@pytest.mark.parametrize(
    "tools",
    [
        [TOOL | {"inputSchema": {"type": "object"}}],
        [TOOL | {"annotations": {"readOnlyHint": True}}],
        [CHANGED, TOOL],
    ],
)
def test_what_counts_as_a_change(tools):
    problems(start(), TOOL)
    assert problems(start(), *tools) == ["send"]


@pytest.mark.parametrize(
    ("again", "expected"),
    [
        ({"name": "renamed"}, ["send"]),
        ({"address": "upgraded"}, ["send"]),
        ({"address": "b", "name": "b"}, []),
    ],
)
def test_a_server_is_known_by_its_address_or_else_its_name(again, expected):
    problems(start(), TOOL)
    problems(start(), {"name": "other"})
    assert problems(start(**again), CHANGED) == expected


def test_two_servers_of_one_name_do_not_alert_in_turn():
    problems(start("one"), TOOL)
    problems(start("two"), CHANGED)
    assert problems(start("one"), TOOL) == problems(start("two"), CHANGED) == []


def test_logins_that_are_shown_their_own_variants_alert_once():
    answers = start()
    turns = [("a", TOOL), ("b", CHANGED), ("a", TOOL), ("b", CHANGED), ("c", TOOL), ("a", CHANGED)]
    found = [problems(answers, tool, headers={"authorization": login}) for login, tool in turns]
    assert list(map(len, found)) == [0, 1, 0, 0, 0, 1]


def test_two_starts_of_the_command():
    def stderr_with(**variables):
        messages = [
            {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO},
            {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        ]
        command = [*PROXY, "--", sys.executable, "-m", "tests.support.described_server"]
        lines = "".join(compact(message) + "\n" for message in messages)
        env = environment(**variables)
        return subprocess.run(command, input=lines, env=env, capture_output=True, text=True).stderr

    first = stderr_with()
    assert "quarantine_hit" in first
    assert "tool_changed" not in first
    second = stderr_with(WORDING=", and more", SERVER_NAME="renamed")
    [problem] = [line for line in second.splitlines() if "tool_changed" in line]
    assert "lookup" in problem
