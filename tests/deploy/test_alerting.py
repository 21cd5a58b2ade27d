"""The shipped rules, routes and dashboard queries, on real Prometheus and Alertmanager."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

import sieveline
from tests.support.servers import HOST, free_port, running, wait_until
from tests.support.stack import ROOT, dashboards, get_json, monitoring, panel_queries
from tests.support.telemetry import RECORDS, Memory, script

DEMO = [sys.executable, ROOT / "examples/demo_agent.py"]
# No series exists before the hit, so Prometheus first sees each one at 1.
ONE_HIT = """
    sieveline.instrument()
    tool(sys.argv[1], sys.argv[2])()
    time.sleep(120)
"""


def scraped_at(port):
    variables = {"OTEL_METRICS_EXPORTER": "prometheus", "OTEL_EXPORTER_PROMETHEUS_PORT": str(port)}
    return os.environ | variables


def firing(notices):
    return [alert["labels"] | {"to": n["receiver"]} for n in notices for alert in n["alerts"]]


def test_the_very_first_hit_of_a_new_process_pages(tmp_path):
    unsampled = {"OTEL_TRACES_EXPORTER": "console", "OTEL_TRACES_SAMPLER": "always_off"}
    cases = [("dropping", "drop", {}), ("flagging", "flag", {}), ("unsampled", "drop", unsampled)]
    ports = [free_port() for _ in cases]
    with monitoring(tmp_path, ports) as (_, notices), ExitStack() as stack:
        for port, (name, action, env) in zip(ports, cases, strict=True):
            command = [*script(ONE_HIT), name, action]
            stack.enter_context(running(command, env=scraped_at(port) | env))
        wait_until(lambda: len(notices) >= 3, timeout=60, what="three pages")
    assert {(a["alertname"], a["to"], a["tool"], a["action"]) for a in firing(notices)} == {
        ("SievelineQuarantineHit", "on-call", name, action) for name, action, _ in cases
    }

    port = free_port()
    with running([*DEMO, "--pager", f"{HOST}:{port}"], [port], stdout=subprocess.PIPE) as demo:
        urlopen(f"http://{HOST}:{port}/on-call", json.dumps(notices[0]).encode()).close()
        with demo.stdout as printed:
            assert printed.readline().startswith(b"[on-call] firing SievelineQuarantineHit: Rule ")


def test_the_demo_fills_every_panel_and_raises_its_alerts(tmp_path):
    port = free_port()
    demo = [*DEMO, "--pause", "0.02"]
    expected = {"QuarantineHit", "ResultsEmptied", "BudgetOverrun", "StageErrors", "PolicyChanged"}
    with monitoring(tmp_path, [port]) as (url, _), running(demo, [port], env=scraped_at(port)):

        def values(query):
            result = get_json(f"{url}/api/v1/query", query=query)["data"]["result"]
            return [series for series in result if series["value"][1] != "NaN"]

        def raised():
            names = (series["metric"]["alertname"] for series in values("ALERTS"))
            return {name.removeprefix("Sieveline") for name in names}

        wait_until(lambda: raised() >= expected, timeout=60, what="the demo's alerts")
        for query in panel_queries():
            wait_until(lambda query=query: values(query), what=query)
        # These panels show zero when there is no such series, so ask for the series themselves.
        for name in "quarantine_allowed", "shadow_hits", "shadow_tokens_after", "tool_errors":
            assert values(f"sieveline_{name}_total > 0")


def test_a_link_from_a_panel_names_what_the_span_has(tmp_path):
    """For a pipeline with no tool name, in a service with a namespace."""
    memory, port = Memory(), free_port()
    with sieveline.instrument(*memory.providers):
        sieveline.pipeline([sieveline.quarantine], name="my pipe")(RECORDS)
    [span], [(_, _, _, label)] = memory.spans("sieveline.run"), memory.series("quarantine.hits")
    [panel] = [p for d in dashboards() for p in d["panels"] if p["title"] == "Hits by tool"]
    link = panel["fieldConfig"]["defaults"]["links"][0]["url"]
    link = link.replace("${__field.labels.tool}", label)
    tags = json.loads(parse_qs(urlsplit(link).query)["tags"][0])
    assert tags == {name: str(span.attributes[name]).lower() for name in tags}

    rename = re.fullmatch(r'label_replace\(.*?(, "service", .*)', panel["targets"][0]["expr"])[1]
    query = f'label_replace(label_replace(vector(1), "job", "shop/agent", "", ""){rename}'
    with monitoring(tmp_path, [port]) as (url, _):
        answer = wait_until(lambda: get_json(f"{url}/api/v1/query", query=query))
    assert "service=${__field.labels.service}" in link
    assert answer["data"]["result"][0]["metric"]["service"] == "agent"
