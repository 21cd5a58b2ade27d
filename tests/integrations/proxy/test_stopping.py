"""The proxy ends, and leaves no process behind, whatever its peers do."""

import json
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.proxies import HELLO, PROXY, SERVER, environment
from tests.support.servers import free_port, running, wait_until

SHORT_WAITS = """
import sys
from sieveline.cli.main import main
from sieveline.integrations.proxy import processes, stdio

processes.GRACE_SECONDS = stdio.EXIT_SECONDS = 0.2
main()
"""
# It starts one helper that holds its output, and one in a session of its own. None takes a hint.
STUBBORN = """
import json, os, signal, subprocess, sys, time

signal.signal(signal.SIGTERM, signal.SIG_IGN)
helpers = [subprocess.Popen(["sleep", "60"], start_new_session=own) for own in {sessions}]
pids = [os.getpid(), *(helper.pid for helper in helpers)]
print(json.dumps({{"method": "pids", "params": pids}}), flush=True)
{then}
"""
FLOOD = """while True: print('{"method": "note", "params": "%s"}' % ("x" * 9999))"""


@contextmanager
def proxy_before(policy, then="time.sleep(60)", sessions=(False, True)):
    """The proxy. After the block, none of the processes under it may be left."""
    script = STUBBORN.format(then=then, sessions=sessions)
    server = ["sh", "-c", shlex.join([sys.executable, "-c", script]) + "; exit $?"]
    command = [sys.executable, "-c", SHORT_WAITS, "proxy", policy, "--", *server]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(command, env=environment(), **pipes) as proxy:
        tree = set(map(psutil.Process, json.loads(proxy.stdout.readline())["params"]))
        tree.update(psutil.Process(proxy.pid).children())
        yield proxy
        wait_until(lambda: not any(map(is_alive, tree)), 15)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_whole_tree(policy, number):
    with proxy_before(policy) as proxy:
        proxy.send_signal(number)
        assert proxy.wait(15) > 128


def test_the_end_of_the_input_ends_the_whole_tree(policy):
    with proxy_before(policy) as proxy:
        proxy.stdin.close()
        proxy.wait(15)


def test_a_server_that_exits_and_leaves_its_helper_holding_the_output(policy):
    then = """input(); print('{"method": "last"}'); sys.exit(7)"""
    with proxy_before(policy, then, sessions=[False]) as proxy:
        proxy.stdin.write(b'{"method": "go"}\n')
        proxy.stdin.flush()
        assert proxy.wait(15) == 7
        assert proxy.stdout.read() == b'{"method": "last"}\n'


def test_a_client_that_has_stopped_reading(policy):
    with proxy_before(policy, FLOOD) as proxy:
        proxy.stdout.readline()
        proxy.terminate()
        proxy.wait(15)


def test_a_proxy_that_is_killed_takes_its_server_along(policy):
    with proxy_before(policy, sessions=[False]) as proxy:
        proxy.kill()


def test_a_signal_ends_a_bridge_whose_client_has_stopped_reading(policy):
    port = free_port()
    call = {"name": "large", "arguments": {"megabytes": 1}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        running([*SERVER, port], [port], env=environment()),
        running([*PROXY, policy, "--url", f"http://127.0.0.1:{port}/mcp"], **pipes) as proxy,
    ):
        for number, (method, params) in enumerate([("initialize", HELLO), ("tools/call", call)]):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            proxy.stdin.write(json.dumps(message).encode() + b"\n")
        proxy.stdin.flush()
        proxy.stdout.readline()
        assert b"plain words" in proxy.stdout.read(1000)
        proxy.terminate()
        assert proxy.wait(15) == 0
