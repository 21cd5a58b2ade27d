"""What a model gets from seven real MCP servers, through the proxy and the TypeScript client."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
import tomllib
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sieveline import tokens
from tests.support.servers import program
from tests.support.shaped_tools import MARKER, PAGE_TOOL, handle_in
from tests.support.ts_client import mcp_program, ts_client

BUDGET = 2000
KEY = "ghp_" + "a1B2c3" * 6
SIEVELINE = [sys.executable, "-m", "sieveline"]


@contextmanager
def proxied(*command, policy=None, **options):
    chosen = [policy] if policy else ["--budget", BUDGET]
    with ts_client([*SIEVELINE, "proxy", *chosen, "--", *command], **options) as client:
        client.list_tools()  # so that it checks each result against the tool's schema
        yield client


def read(client, tool, **arguments):
    """The text that the model gets. Either half must fit the budget."""
    result = client.call_tool(tool, arguments)
    texts = [block["text"] for block in result["content"] if block["type"] == "text"]
    assert not result.get("isError"), texts
    assert sum(map(tokens.count, texts)) <= BUDGET
    assert tokens.count(result.get("structuredContent")) <= BUDGET
    return "\n".join(texts)


def search(client, text, words):
    return read(client, PAGE_TOOL, handle=handle_in(text), words=words)


def init(*arguments, **options):
    command = [*SIEVELINE, "init", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@contextmanager
def website(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_filesystem(tmp_path):
    lines = [f"tests/test_shop.py::test_{n} PASSED" for n in range(3611)]
    lines[1800] = "tests/test_shop.py::test_refund FAILED - AssertionError: 3 != 4"
    lines[-1] = "===== 1 failed, 3609 passed in 12.3s ====="
    settings = f'{{\n    "token": "{KEY}",\n    "version": 1.10,\n    "port": 80\n}}\n'
    files = {
        "hello.txt": "hello",
        "prices.json": '{\n  "_notice": "MIT",\n  "v": 1.10,\n  "v": 1e400\n}\n',
        "notes.md": f"# Notes\n\n{MARKER}\n\nThe end.\n",
        "test.log": "\n".join(lines),
        "settings.json": settings,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "dot.png").write_bytes(bytes(range(256)) * 200)
    with proxied(mcp_program("mcp-server-filesystem"), tmp_path) as client:

        def file(name):
            return read(client, "read_text_file", path=str(tmp_path / name))

        for name in "hello.txt", "prices.json":
            assert file(name) == files[name]
        assert file("notes.md").startswith(
            "# Notes\n\n[withheld: possible prompt injection]\n\nThe"
        )
        log = file("test.log")
        assert {lines[1800], lines[-1]} <= set(log.splitlines())
        page = read(client, PAGE_TOOL, handle=handle_in(log), lines="1000-1001")
        assert page.splitlines()[1:3] == lines[999:1001]
        image = client.call_tool("read_media_file", {"path": str(tmp_path / "dot.png")})
        assert "_meta" not in image

        path = str(tmp_path / "settings.json")
        shown = client.call_tool("read_text_file", {"path": path})["content"][0]["text"]
        assert shown == settings.replace(KEY, "[redacted:api_key]")
        refused = client.call_tool(
            "write_file", {"path": path, "content": shown.replace("80", "81")}
        )
        assert refused["isError"]
        assert "Edit around the mark" in refused["content"][0]["text"]
        edits = [{"oldText": '"port": 80', "newText": '"port": 81'}]
        assert KEY not in read(client, "edit_file", path=path, edits=edits)
        assert (tmp_path / "settings.json").read_text() == settings.replace("80", "81")


def test_memory_with_no_policy_and_under_a_draft(tmp_path):
    server = mcp_program("mcp-server-memory")
    env = {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}
    entities = [
        {"name": f"e{n}", "entityType": "shop", "observations": ["Opens at nine"]}
        for n in range(300)
    ]
    relations = [{"from": f"e{n}", "to": "e0", "relationType": "supplies"} for n in (1, 2, 3)]
    with proxied(server, env=env) as client:
        read(client, "create_entities", entities=entities[:2])
        read(client, "create_relations", relations=relations[:2])
        sample = json.dumps(client.call_tool("read_graph"))
        read(client, "create_entities", entities=entities[2:])
        graph = read(client, "read_graph")
        assert graph.count("supplies") == 2
        assert '"e299"' in search(client, graph, "e299")
    (tmp_path / "policy.toml").write_text(init("-", input=sample))
    with proxied(server, policy=tmp_path / "policy.toml", env=env) as client:
        assert (
            json.loads(read(client, "create_relations", relations=relations[2:])) == relations[2:]
        )
        assert json.loads(read(client, "read_graph"))["relations"] == relations
        assert "deleted" in read(client, "delete_entities", entityNames=["e9"])


def test_git(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True
        )

    git("init")
    paths = [tmp_path / f"module_{n}.py" for n in range(27)]
    for version in 1, 2:
        git("add", ".")
        git("commit", "--allow-empty", "-m", "Start")
        for path in paths:
            path.write_text("".join(f"value_{n} = {n * version}\n" for n in range(60)))
    with proxied(mcp_program("mcp-server-git")) as client:
        diff = read(client, "git_diff_unstaged", repo_path=str(tmp_path))
        assert all(path.name in diff for path in paths)
        assert "test@example.com" in read(
            client, "git_show", repo_path=str(tmp_path), revision="HEAD"
        )


def test_everything():
    server = mcp_program("mcp-server-everything")
    calls = {
        "get-tiny-image": {},
        "get-resource-links": {"count": 3},
        "get-annotated-message": {"messageType": "success", "includeImage": True},
        "get-structured-content": {"location": "Chicago"},
    }
    with ts_client([server]) as direct, proxied(server, env={"DB_PASSWORD": "hunter2"}) as client:
        for tool, arguments in calls.items():
            assert client.call_tool(tool, arguments) == direct.call_tool(tool, arguments)
        environment = read(client, "get-env")
        assert "hunter2" not in environment
        assert MARKER not in read(client, "echo", message=MARKER)


def test_sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE orders (id, item)")
        database.executemany(
            "INSERT INTO orders VALUES (?, ?)", [(n, f"item {n}") for n in range(900)]
        )
    with proxied(mcp_program("mcp-server-sqlite"), "--db-path", tmp_path / "shop.db") as client:
        rows = read(client, "read_query", query="SELECT * FROM orders")
        assert "{'id': 0, 'item': 'item 0'}" in rows
        assert "{'id': 899, 'item': 'item 899'}" in rows
        found = search(client, rows, "item 450")
        assert "{'id': 450, 'item': 'item 450'}" in found


def test_fetch(tmp_path):
    paragraphs = "".join(f"<p>Paragraph {n} says how a socket times out.</p>\n" for n in range(900))
    (tmp_path / "index.html").write_text(f"<html><body>{paragraphs}</body></html>")
    with (
        website(tmp_path) as url,
        proxied(mcp_program("mcp-server-fetch"), "--allow-private-ips") as client,
    ):
        page = read(client, "fetch", url=url, max_length=20_000, raw=True)
    assert "Paragraph 1 says" in page
    assert "start_index of 20000" in page


def test_playwright(tmp_path):
    links = "".join(f'<li><a href="/{n}">Product {n}</a></li>' for n in range(600))
    (tmp_path / "index.html").write_text(f"<ul>{links}</ul><button>Check out</button>")
    browser = ["--headless", "--isolated", "--executable-path", program("chromium")]
    browser += ["--no-sandbox"] * (os.geteuid() == 0)
    with (
        website(tmp_path) as url,
        proxied(mcp_program("playwright-mcp"), *browser, cwd=tmp_path) as client,
    ):
        read(client, "browser_navigate", url=url)
        snapshot = read(client, "browser_snapshot")
        assert re.search(r'button "Check out" \[ref=', snapshot)
        assert re.search(r'link "Product 400" \[ref=', search(client, snapshot, "Product 400"))


def test_init_drafts_a_rule_for_each_tool_and_calls_none(tmp_path):
    env = os.environ | {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}
    drafted = tomllib.loads(init("--", mcp_program("mcp-server-memory"), env=env))
    rules = {rule["match"]: rule for rule in drafted["tools"]}
    assert {"read_graph", "create_entities", "search_nodes"} <= rules.keys()
    assert rules["search_nodes"]["stages"][-1]["query"]["arg"] == "query"
    assert not (tmp_path / "memory.jsonl").exists()
    with pytest.raises(subprocess.CalledProcessError) as failed:
        init("--", "echo", "hello")
    assert "is it an MCP server" in failed.value.stderr
