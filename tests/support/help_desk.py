"""A made-up help desk's MCP server, and an audit log of its calls through the real proxy."""

import json
import re
import sys

from tests.support.proxies import stdio_proxy, text_of
from tests.support.shaped_tools import MARKER, PAGE_TOOL

LONG_TOOL = "confluence_enterprise_search_pages_across_all_spaces_v2_x"
LONG_ID = "https://docs.test/" + "spaces/engineering/" * 3 + "A" * 80
SECRET_ID = "https://docs.test/export?token=hunter2hunter2&page=7"
NEW_HOSTS = [f"team-{n}.docs.example.com" for n in range(11)]
TRACES = {
    name: f"{number:x}bf92f3577b34da6a3ce929d0e0e4736"
    for number, name in enumerate(("flagged", "envelope", "unmatched", "long", "log", "other"), 1)
}

POLICY = """
name = "{name}"
unmatched = "screen"

[[tools]]
match = "{long_tool}"
id_field = "url"
stages = [
  {{ use = "allowlist", field = "url", allowed = {hosts}, match = "host" }},
  {{ use = "quarantine" }},
  {more}
]

[[tools]]
match = "tickets"
id_field = "id"
records = "items"
stages = [{{ use = "quarantine", action = "{action}" }}, {{ use = "redact" }}]

[[tools]]
match = "build_log"
paging = true
stages = [{{ use = "quarantine", action = "flag" }}, {{ use = "trim_lines", max_tokens = 300 }}]
"""


def serve():
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("help-desk", log_level="CRITICAL")

    @server.tool(name=LONG_TOOL, structured_output=False)
    def pages() -> str:
        urls = [LONG_ID, SECRET_ID, "https://elsewhere.test/", f"https://{NEW_HOSTS[0]}/"]
        urls += [f"https://docs.test/page-{n}" for n in range(70)]
        found = [{"url": url, "text": f"Words of page {n % 50}."} for n, url in enumerate(urls)]
        found[0]["text"] = MARKER
        return json.dumps(found)

    @server.tool(structured_output=False)
    def tickets(comment: str = "Thanks.", note: str = "") -> str:
        first = {"id": "T-1", "meta": {"comment": f"Hello.\n\n{comment}"}}
        return json.dumps({"note": note, "items": [first, {"id": "T-2", "from": "a@example.com"}]})

    @server.tool(structured_output=False)
    def build_log() -> str:
        return "\n".join(f"step {n} of the build made file-{n}.o" for n in range(400))

    @server.tool(structured_output=False)
    def wiki(text: str = f"A page.\n\n{MARKER}\n\nIts end.") -> str:
        return text

    server.run()


def write_incident(log):
    """North and south have steady policies of their own, and then north's changes."""
    first = _policy_file(log, "first", "north")
    shadow = _policy_file(log, "shadow", "north", action="drop")
    southern = _policy_file(log, "southern", "south", hosts=["docs.test", "elsewhere.test"])
    more = '{ use = "dedupe", key = "text" },'
    second = _policy_file(log, "second", "north", hosts=["docs.test", *NEW_HOSTS], more=more)
    with (
        _proxy(log, "north", first, "--shadow", shadow) as north,
        _proxy(log, "south", southern) as south,
        _proxy(log, "north", second) as later_north,
    ):
        for client in north, south, later_north:
            client.initialize()
        north.ask("tools/list")
        _call(north, LONG_TOOL, "ann", "long")
        _call(south, LONG_TOOL, "bo")
        _call(north, LONG_TOOL, "ann")
        _call(south, LONG_TOOL, "bo")
        _call(north, "tickets", "ann", "flagged", comment=MARKER)
        _call(south, "tickets", "bo", "envelope", note=MARKER)
        _call(south, "wiki", "bo", "unmatched")
        _call(south, "wiki", "bo", text="[withheld: possible prompt injection]")
        handle = re.search(r"p\d{30}", _call(north, "build_log", "ann", "log"))[0]
        _call(north, PAGE_TOOL, "ann", "log", handle=handle)
        _call(later_north, LONG_TOOL, "cy")


def _policy_file(log, file_name, name, hosts=("docs.test",), action="flag", more=""):
    path = log.with_name(f"{file_name}.toml")
    values = {"hosts": json.dumps(hosts), "action": action, "more": more}
    path.write_text(POLICY.format(name=name, long_tool=LONG_TOOL, **values))
    return path


def _proxy(log, tenant, *arguments):
    server = sys.executable, "-m", "tests.support.help_desk"
    return stdio_proxy(*arguments, "--audit", log, "--bind", f"tenant={tenant}", "--", *server)


def _call(client, tool, user, trace="other", **arguments):
    meta = {
        "traceparent": f"00-{TRACES[trace]}-00f067aa0ba902b7-01",
        "baggage": f"user.id={user},session.id=chat-of-{user}",
    }
    return text_of(client.ask("tools/call", name=tool, arguments=arguments, _meta=meta))


if __name__ == "__main__":
    serve()
