"""The deployment files agree with their programs, with each other and with the code."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from sieveline.telemetry import metrics, names
from sieveline.telemetry.tally import Tally
from tests.support.servers import program
from tests.support.stack import EXPORTERS, ROOT, dashboards, panel_queries, read_yaml, rules

ATTRIBUTES = {value for name, value in vars(names).items() if name.isupper()} - {names.SCOPE}


def run(name, *arguments):
    return subprocess.run([program(name), *arguments], cwd=ROOT, capture_output=True, text=True)


def labels_by_metric():
    """Each metric as Prometheus names it, with its labels."""
    duration = metrics.DURATION.replace(".", "_")
    known = {f"{duration}_seconds_bucket": {"tool", "le"}}
    for metric in metrics.OBSERVED:
        suffix = "_seconds" * (metric.unit == "s") + "_total" * (metric.column != "time")
        known[metric.name.replace(".", "_") + suffix] = {*getattr(Tally(), metric.table).labels}
    for rule in rules():
        if "record" in rule:
            known[rule["record"]] = {*re.search(r"by \((.*?)\)", rule["expr"])[1].split(", ")}
    return known


def test_every_metric_and_label_in_a_query_is_one_that_the_code_makes():
    known = labels_by_metric()
    variables = [v["query"] for board in dashboards() for v in board["templating"]["list"]]
    for query in [*panel_queries(), *variables, *(rule["expr"] for rule in rules())]:
        used = set(re.findall(r"\bsieveline[_:][\w:]+", query))
        assert used <= known.keys(), query
        grouped = ", ".join(re.findall(r"\b(?:by|on) \((.*?)\)", query))
        labels = {*re.findall(r"\w+", grouped), *re.findall(r'(\w+)(?:=~?|!~)"', query)}
        assert labels <= {"job"}.union(*map(known.get, used)), query


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config exporters/prometheus/prometheus.yml",
        "promtool test rules exporters/prometheus/rules.test.yml",
        "amtool check-config exporters/alertmanager/alertmanager.yml",
    ],
)
def test_the_programs_accept_their_files(command):
    done = run(*command.split())
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_test_in_which_it_fires_and_a_runbook():
    cases = read_yaml("exporters/prometheus/rules.test.yml")["tests"]
    fired = {c["alertname"] for case in cases for c in case["alert_rule_test"] if c["exp_alerts"]}
    headings = re.findall(r"^### (Sieveline\w+)$", (ROOT / "docs/alerts.md").read_text(), re.M)
    alerts = {rule["alert"]: rule["annotations"]["runbook"] for rule in rules() if "alert" in rule}
    assert alerts.keys() == fired
    assert alerts == {name: f"docs/alerts.md#{name.lower()}" for name in headings}


@pytest.mark.parametrize("storage", ["", "opensearch"])
def test_compose_is_valid_pinned_local_and_complete(storage, monkeypatch):
    monkeypatch.setenv("JAEGER_STORAGE", storage)
    done = run("docker-compose", "--profile", "*", "config", "--format", "json")
    assert done.returncode == 0, done.stderr
    for service in json.loads(done.stdout)["services"].values():
        if build := service.get("build"):
            recipe = Path(build["context"], build["dockerfile"]).read_text()
            copied = " ".join(re.findall(r"^COPY (?:--\S+ )?(.*) \S+$", recipe, re.M)).split()
            assert all(Path(build["context"], path).exists() for path in copied)
            service["image"] = re.search(r"^FROM (\S+)", recipe, re.M)[1]
        assert re.search(r":v?\d+\.\d+\.\d+", service["image"])
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        mounts = {
            v["target"]: v["source"] for v in service.get("volumes", []) if v["type"] == "bind"
        }
        assert all(map(os.path.exists, mounts.values()))
        if mounts:
            labels = {v["bind"].get("selinux") for v in service["volumes"] if v["type"] == "bind"}
            assert (service["user"], service["cap_drop"], labels) == ("0", ["ALL"], {"z"})
        settings = [service.get("command"), service.get("environment")]
        for folder, name in re.findall(r"(/etc/[\w/]+)/([\w.]+)", json.dumps(settings)):
            assert Path(mounts[folder], name).is_file()


def test_every_host_in_a_configuration_is_a_service():
    files = [*EXPORTERS.rglob("*.y*ml"), *ROOT.glob("dashboards/provisioning/*/*.yml")]
    hosts = {h for file in files for h in re.findall(r"\b([a-z][a-z-]+):\d{4}\b", file.read_text())}
    assert {"collector", "jaeger"} <= hosts <= read_yaml("docker-compose.yml")["services"].keys()


@pytest.mark.parametrize("name", ["jaeger", "otlp"])
def test_a_collector_pipeline_uses_just_what_it_defines_and_feeds_prometheus(name):
    config = read_yaml(f"exporters/collector/{name}.yaml")
    pipelines = config["service"]["pipelines"]
    assert pipelines.keys() == {"traces", "metrics", "logs"}
    for kind in ("receivers", "processors", "exporters"):
        assert {part for pipe in pipelines.values() for part in pipe[kind]} == config[kind].keys()
    [scrape] = read_yaml("exporters/prometheus/prometheus.yml")["scrape_configs"]
    port = config["exporters"]["prometheus"]["endpoint"].rpartition(":")[2]
    assert "prometheus" in pipelines["metrics"]["exporters"]
    assert scrape["static_configs"] == [{"targets": [f"collector:{port}"]}]


def test_dashboards_use_the_provisioned_source_and_real_span_attributes():
    [source] = read_yaml("dashboards/provisioning/datasources/sieveline.yml")["datasources"]
    for board in dashboards():
        assert {panel["datasource"]["uid"] for panel in board["panels"]} == {source["uid"]}
        searched = set(re.findall(r"%22([\w.]+)%22%3A", json.dumps(board)))
        assert searched and searched <= ATTRIBUTES


def test_dashboards_pass_grafanas_schema(tmp_path):
    folder = os.environ.get("GRAFANA_SCHEMA_DIR")
    if not folder:
        pytest.skip("needs @grafana/schema and typescript installed by npm in GRAFANA_SCHEMA_DIR")
    (tmp_path / "node_modules").symlink_to(Path(folder, "node_modules").resolve())
    wrong = dashboards()[0] | {"schemaVersion": "41"}
    for name, board in [*((board["uid"], board) for board in dashboards()), ("wrong", wrong)]:
        (tmp_path / f"{name}.ts").write_text(
            "import type { Dashboard } from '@grafana/schema';\n"
            f"export const board: Dashboard = {json.dumps(board, indent=1)};\n"
        )
    flags = "--noEmit --skipLibCheck --moduleResolution bundler --module esnext --target es2020"
    compiler = tmp_path / "node_modules/typescript/bin/tsc"
    done = run("node", compiler, *flags.split(), *tmp_path.glob("*.ts"))
    assert set(re.findall(r"([\w-]+)\.ts\(", done.stdout)) == {"wrong"}, done.stdout


def test_the_reference_names_every_attribute_metric_and_event():
    page = (ROOT / "docs/telemetry.md").read_text()
    sources = [*ROOT.glob("src/sieveline/telemetry/*.py"), *ROOT.glob("src/sieveline/observe/*.py")]
    code = "".join(path.read_text() for path in sources)
    used = {*re.findall(r'"(sieveline\.[\w.]+)"', code), *(m.name for m in metrics.OBSERVED)}
    assert {name for name in used | ATTRIBUTES if f"`{name}`" not in page} == set()
