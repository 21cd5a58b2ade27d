import json
import logging
import threading
from contextlib import contextmanager

import pytest

from sieveline import PolicyError, Webhook, bind, instrument
from sieveline.telemetry.webhook import MAX_GROUPS
from tests.support.servers import HOST, free_port, receiving, wait_until
from tests.support.telemetry import MARKER, events_in, run_script, tool


@contextmanager
def hook(*answers):
    """A URL, and the bodies posted to it. It gives `answers` in turn, and then 200."""
    bodies, left = [], list(answers)

    def handle(path, headers, body):
        bodies.append(json.loads(body) | {"authorization": headers["Authorization"]})
        return left.pop(0) if left else 200

    with receiving(handle) as url:
        yield f"{url}/s3cret", bodies


def test_the_first_alert_goes_at_once_and_repeats_go_together():
    with hook() as (url, bodies), instrument(on_quarantine=Webhook(url)):
        tool()()
        wait_until(lambda: bodies)
        for _ in range(5):
            tool()()
        tool("other")()
        wait_until(lambda: len(bodies) == 2)
    assert [(body["tool"], body["group"]["runs"]) for body in bodies] == [
        ("search", 1),
        ("other", 1),
        ("search", 5),
    ]
    assert len(bodies[0]["run_id"]) == len(bodies[0]["trace_id"]) == 32
    assert bodies[0]["findings"][0]["record_ids"] == ["b"]
    assert "private" not in str(bodies)


def test_repeats_go_when_their_window_ends():
    with hook() as (url, bodies), instrument(on_quarantine=Webhook(url, group_seconds=0.2)):
        tool()()
        wait_until(lambda: bodies)
        tool()()
        wait_until(lambda: len(bodies) == 2)


def test_invented_names_make_a_bounded_number_of_messages():
    with (
        hook() as (url, bodies),
        instrument(on_quarantine=Webhook(url), log_level="error") as handle,
    ):
        for number in range(200):
            tool(f"invented_{number}")()
        assert handle.flush(30)
    assert len(bodies) <= MAX_GROUPS + 2
    assert sum(body["group"]["hits"] for body in bodies) == 200


def test_passing_failures_are_retried():
    with (
        hook(503, (429, {"Retry-After": "0"})) as (url, bodies),
        instrument(on_quarantine=Webhook(url)),
    ):
        tool()()
        wait_until(lambda: len(bodies) == 3)
    assert bodies == [bodies[0]] * 3


@pytest.mark.parametrize("answer", [404, (302, {"Location": "/elsewhere"})])
def test_a_refusal_is_logged_and_not_retried(answer, capsys):
    with hook(answer) as (url, bodies), instrument(on_quarantine=Webhook(url), log_level="error"):
        tool()()
    [event] = events_in(capsys.readouterr().err)
    assert (event["event"], len(bodies)) == ("sieveline.webhook_failed", 1)


def test_the_url_is_never_shown(capsys, caplog):
    caplog.set_level(logging.DEBUG)
    webhook = Webhook(f"http://user:s3cret@{HOST}:{free_port()}/s3cret", attempts=2)
    with instrument(on_quarantine=webhook):
        tool()()
        assert webhook.flush()
    shown = capsys.readouterr().err + caplog.text + repr(webhook)
    assert "sieveline.webhook_failed" in shown and "s3cret" not in shown


@pytest.mark.parametrize(
    "url", [None, "", "s3cret", "file:///s3cret", "http://h:s3cret/", "http://h/ s3cret"]
)
def test_a_wrong_url_is_refused_unquoted(url):
    with pytest.raises(PolicyError) as raised:
        Webhook(url)
    assert "s3cret" not in str(raised.value)


def test_credentials_in_the_url_become_a_header():
    with hook() as (url, bodies), instrument(on_quarantine=Webhook(url.replace("//", "//a:b@"))):
        tool()()
    assert bodies[0]["authorization"] == "Basic YTpi"


def test_a_stuck_receiver_does_not_hold_the_call():
    arrived, release = threading.Event(), threading.Event()

    def stall(*_):
        arrived.set()
        release.wait(30)

    with receiving(stall) as url, instrument(on_quarantine=Webhook(url, timeout=60)) as handle:
        tool()()
        assert arrived.wait(30)
        tool()()
        assert not handle.flush(0.05)
        release.set()


def test_slack_gets_untrusted_names_only_as_plain_text():
    records = [{"id": f"<http://x|{'&' * 900}>", f"f{n}": MARKER} for n in range(12)]
    with (
        hook() as (url, bodies),
        instrument(on_quarantine=Webhook(url, format="slack")),
        bind(tenant="<@U1>"),
    ):
        tool("<!channel>")(records)
    [body] = bodies
    [block] = body["blocks"]
    assert block["text"]["type"] == "plain_text"
    assert "&lt;!channel&gt;" in block["text"]["text"] and len(block["text"]["text"]) <= 3000
    assert "<" not in str(body) and "channel" not in body["text"]
    assert "slack" in repr(Webhook("https://hooks.slack.com/services/x"))


def test_a_short_script_and_its_forked_child_each_send_their_own():
    body = """
        import multiprocessing
        sieveline.instrument(on_quarantine=sieveline.Webhook(os.environ["HOOK"]))
        tool("parent")(); tool("parent")()
        child = multiprocessing.get_context("fork").Process(target=tool("child"))
        child.start(); child.join()
    """
    with hook() as (url, bodies):
        run_script(body, {"HOOK": url})
    sent = [body["tool"] for body in bodies for _ in range(body["group"]["runs"])]
    assert sorted(sent) == ["child", "parent", "parent"]
