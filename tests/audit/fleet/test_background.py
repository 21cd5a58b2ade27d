"""The background shipper when there is no cluster to be had."""

import json
import os
import threading
from contextlib import closing

import pytest

from sieveline.audit.audit_log import AuditLog
from sieveline.audit.fleet import background
from sieveline.audit.fleet.background import BackgroundShipper
from sieveline.audit.log.locks import try_lock
from sieveline.audit.log.prune import prune
from sieveline.errors import AuditError
from tests.support.audit_logs import DAY, PIPE, ROWS, entries, reading, recording, write_days
from tests.support.opensearch import front
from tests.support.servers import HOST, free_port, wait_until


@pytest.fixture(autouse=True)
def short_flush(monkeypatch):
    monkeypatch.setattr(background, "FLUSH_SECONDS", 0.2)
    monkeypatch.setattr(background, "_REPEAT_FLUSH_SECONDS", 0.1)


def test_calls_and_the_exit_go_on_while_the_cluster_hangs(tmp_path, capsys):
    asked, released = threading.Event(), threading.Event()

    def hang(*_):
        asked.set()
        released.wait(60)
        return 503, {}

    path = tmp_path / "audit.db"
    write_days(path, [1])
    with front(meddle=hang) as url:
        with AuditLog(path, ship_to=f"{url}/audit") as log, recording(log):
            assert asked.wait(30)
            PIPE(ROWS)
        released.set()
    assert len(entries(path)) == 2
    events = {json.loads(line)["event"] for line in capsys.readouterr().err.splitlines()}
    assert events == {"sieveline.ship_incomplete"}


def test_an_outage_is_logged_once_retried_and_holds_prune_back(tmp_path, capsys):
    path, asked = tmp_path / "audit.db", []
    write_days(path, [1, 2])
    with (
        front(meddle=lambda *_: asked.append(1) or (503, {})) as url,
        closing(BackgroundShipper(path, f"{url}/audit")),
        reading(path) as store,
    ):
        assert prune(store, 9 * DAY)[:3] == (0, 2, f"ship:{url}/audit")
        wait_until(lambda: len(asked) >= 4)
        [event] = map(json.loads, capsys.readouterr().err.splitlines())
    assert event["event"] == "sieveline.ship_failed"
    assert "HTTP 503" in event["error"]


def test_with_nothing_to_ship_a_flush_needs_no_cluster(tmp_path):
    AuditLog(tmp_path / "audit.db").close()
    url = f"http://{HOST}:{free_port()}/audit"
    with closing(BackgroundShipper(tmp_path / "audit.db", url)) as shipper:
        assert shipper.flush(30)


def test_a_wrong_url_is_refused_at_once(tmp_path):
    with pytest.raises(AuditError, match="may not hold credentials"):
        AuditLog(tmp_path / "audit.db", ship_to=f"https://user:secret@{HOST}/audit")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_one_has_the_turn_and_a_forked_child_does_not_keep_it(tmp_path):
    lock = tmp_path / "lock"
    wait, release = os.pipe()
    with try_lock(lock) as first, try_lock(lock) as second:
        assert (first, second) == (True, False)
        if (child := os.fork()) == 0:
            os.read(wait, 1)
            os._exit(0)
    try:
        with try_lock(lock) as third:
            assert third
    finally:
        os.write(release, b"x")
        os.waitpid(child, 0)
