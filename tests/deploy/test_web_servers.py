"""Nothing is lost when a real server, or a plain program, is told to stop."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.otlp import Collector
from tests.support.servers import HOST, free_port, receiving, running, wait_until
from tests.support.stack import ROOT
from tests.support.telemetry import script

UVICORN = "uvicorn tests.support.web_app:asgi --host {host} --port {port} --workers "
GUNICORN = "gunicorn --no-control-socket --bind {host}:{port} tests.support.web_app:"
ASGI = GUNICORN + "asgi -k uvicorn.workers.UvicornWorker --workers "
WSGI = GUNICORN + "wsgi --workers "
SERVERS = {
    "uvicorn-1": UVICORN + "1",
    "uvicorn-2": UVICORN + "2",
    "uvicorn-preload": sys.executable + " -m tests.support.web_app {host} {port}",
    "gunicorn-1": ASGI + "1",
    "gunicorn-1-preload": ASGI + "1 --preload",
    "gunicorn-2": ASGI + "2",
    "gunicorn-2-preload": ASGI + "2 --preload",
    "gunicorn-wsgi-2-preload": WSGI + "2 --preload",
    "the-applications-providers": "opentelemetry-instrument " + ASGI + "2 --preload",
}


@pytest.fixture
def hook():
    bodies = []
    with receiving(lambda _path, _headers, body: bodies.append(json.loads(body))) as url:
        yield url, lambda: sum(body["group"]["hits"] for body in bodies)


@contextmanager
def serving(name, env):
    port = free_port()
    command = SERVERS[name].format(host=HOST, port=port).split()
    options = {"env": os.environ | env, "cwd": ROOT, "start_new_session": True}
    with running(command, [port], 60, **options) as server:
        try:
            yield server, f"http://{HOST}:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # its own group, with any workers left


def hundred_requests(url):
    """Ten have a hit. Gives the ids of the processes that answered."""
    urls = [f"{url}/{'hit' if number % 10 == 0 else 'clean'}" for number in range(100)]
    with ThreadPoolExecutor(4) as pool:
        return set(pool.map(lambda one: urlopen(one, timeout=60).read().decode(), urls))


@pytest.mark.parametrize("name", SERVERS)
def test_a_graceful_stop_loses_nothing(name, hook, tmp_path):
    hook_url, hits = hook
    with Collector() as collector:
        env = collector.env() | {"HOOK": hook_url, "SHUTDOWNS": str(tmp_path)}
        with serving(name, env) as (server, url):
            workers = hundred_requests(url)
            server.terminate()
            server.wait(60)
        assert hits() == 10
        spans = collector.wait_for_spans(200)
        assert sum(span.name == "sieveline.run" for span in spans) == 100
        wait_until(lambda: collector.total("sieveline.runs") == 100)
        assert collector.total("sieveline.quarantine.hits") == 10
    assert "wsgi" in name or workers <= set(os.listdir(tmp_path))


def scraped(port, name):
    text = urlopen(f"http://{HOST}:{port}/metrics").read().decode()
    families = text_string_to_metric_families(text)
    return sum(s.value for family in families for s in family.samples if s.name == name)


@pytest.mark.parametrize("name", ["gunicorn-2", "gunicorn-2-preload"])
def test_one_prometheus_port_serves_every_worker(name, hook, tmp_path):
    port = free_port()
    env = {"HOOK": hook[0], "METRICS_PORT": str(port), "TMPDIR": str(tmp_path)}
    with serving(name, env | {"SHUTDOWNS": str(tmp_path)}) as (_, url):
        workers = hundred_requests(url)
        for worker in workers:  # gunicorn starts others, and one of them may need the port
            os.kill(int(worker), signal.SIGTERM)
        wait_until(lambda: scraped(port, "sieveline_runs_total") == 100)
        wait_until(lambda: scraped(port, "sieveline_quarantine_hits_total") == 10)


@pytest.mark.parametrize("has_handler", [False, True])
def test_sigterm_ends_a_plain_program_as_before_but_after_the_flush(hook, has_handler):
    body = f"""
        import signal
        sieveline.instrument(on_quarantine=sieveline.Webhook({hook[0]!r}), log_level="error")
        def stop(*details):
            earlier(*details)
            sys.exit(7)
        if {has_handler}:
            earlier = signal.signal(signal.SIGTERM, stop)
        for _ in range(10):
            tool()()
            time.sleep(0.01)
        print(flush=True)
        time.sleep(60)
    """
    with running(script(body), stdout=subprocess.PIPE) as process, process.stdout:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == (7 if has_handler else -signal.SIGTERM)
    assert hook[1]() == 10
