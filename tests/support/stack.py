"""The shipped deployment files, and real programs that run them."""

import json
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml

from tests.support.servers import HOST, free_port, receiving, running

ROOT = Path(__file__).parents[2]
EXPORTERS = ROOT / "exporters"


def read_yaml(path):
    return yaml.safe_load((ROOT / path).read_text())


def get_json(url, **query):
    with urlopen(f"{url}?{urlencode(query)}") as response:
        return json.load(response)


def dashboards():
    return [json.loads(path.read_text()) for path in sorted(ROOT.glob("dashboards/*.json"))]


def panel_queries():
    """Each panel's PromQL, with Grafana's variables filled in as for "All"."""
    queries = [t["expr"] for d in dashboards() for panel in d["panels"] for t in panel["targets"]]
    for name, value in {
        "job": ".*",
        "tool": ".*",
        "__rate_interval": "1m",
        "__range_s": "3600",
        "__range": "1h",
    }.items():
        queries = [query.replace(f"${name}", value) for query in queries]
    return queries


def rules():
    groups = read_yaml("exporters/prometheus/rules.yml")["groups"]
    return [rule for group in groups for rule in group["rules"]]


@contextmanager
def monitoring(folder, ports):
    """Prometheus's URL, and what Alertmanager has posted. Only addresses and intervals differ
    from the shipped files: the processes on `ports` are scraped in place of a collector."""
    notices = []
    web, alerts = free_port(), free_port()
    with ExitStack() as stack:
        pager = stack.enter_context(receiving(lambda _, __, body: notices.append(json.loads(body))))
        routing = (EXPORTERS / "alertmanager/alertmanager.yml").read_text()
        (folder / "routing.yml").write_text(routing.replace("http://demo-agent:8080", pager))
        config = read_yaml("exporters/prometheus/prometheus.yml")
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(EXPORTERS / "prometheus" / f) for f in config["rule_files"]]
        config["alerting"]["alertmanagers"][0]["static_configs"] = _targets([alerts])
        config["scrape_configs"][0]["static_configs"] = _targets(ports)
        (folder / "scraping.yml").write_text(yaml.safe_dump(config))
        for name, file, port, *flags in [
            (
                "prometheus-alertmanager",
                "routing.yml",
                alerts,
                "--storage.path=alerts",
                "--cluster.listen-address=",
            ),
            ("prometheus", "scraping.yml", web, "--storage.tsdb.path=series"),
        ]:
            command = [name, f"--config.file={file}", f"--web.listen-address={HOST}:{port}", *flags]
            stack.enter_context(running(command, [port], cwd=folder))
        yield f"http://{HOST}:{web}", notices


def _targets(ports):
    return [{"targets": [f"{HOST}:{port}" for port in ports]}]


@contextmanager
def jaeger():
    """The URLs of its Zipkin intake and its UI. Each listener needs a flag to stay on loopback."""
    zipkin, ui, collector = free_port(), free_port(), free_port()
    ports = {
        "collector.zipkin.host-port": zipkin,
        "query.http-server.host-port": ui,
        "collector.grpc-server.host-port": collector,
        "reporter.grpc.host-port": collector,
    }
    for unused in ("admin.http", "http-server", "collector.http-server", "query.grpc-server"):
        ports[f"{unused}.host-port"] = free_port()
    for unused in ("jaeger-binary", "jaeger-compact", "zipkin-compact"):
        ports[f"processor.{unused}.server-host-port"] = free_port()
    flags = [f"--{flag}={HOST}:{port}" for flag, port in ports.items()]
    with running(["jaeger-all-in-one", *flags], [zipkin, ui], env={"JAEGER_DISABLED": "true"}):
        yield f"http://{HOST}:{zipkin}/api/v2/spans", f"http://{HOST}:{ui}"
