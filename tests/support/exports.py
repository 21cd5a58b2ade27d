"""Logs and helpers for the tests of exports and reports."""

import subprocess
import sys
from contextlib import suppress
from itertools import chain

import sieveline as sl
from sieveline.audit.export.collector import export
from sieveline.audit.export.endpoints import endpoints
from sieveline.audit.export.watcher import Watcher
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Query, Store
from tests.support.audit_logs import reading, recording
from tests.support.strategies import MARKER

COMMAND = [sys.executable, "-m", "sieveline"]
SECRET = "zqplanted"
AWKWARD_IDS = [
    "</script><script>window.ran = 1</script>",
    '<img src=x onerror="window.ran = 1">',
    "<!--<script>",
    "{{ 7 * 7 }}",
    "=1+1",
    " @SUM(A1)",
    "＝1+1",
    "a;=1+1",
    "\t-2",
    "red\x1b[31m\x9b\u202e\nline",
    "half \ud83d",
    "it's",
    2**70,
]


def command(*arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, **options)
    done.stderr = done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def send(log, url, query=None, signals=(), transport=None, watcher=None, **options):
    watcher = watcher or Watcher()
    with reading(log) as store:
        export(store, endpoints(url, signals, transport), query or Query(), watcher, **options)
    return watcher


def record(log, ids=("a", "b"), tool="search", mode="enforce", score=1):
    """One run, in which the first record is quarantined."""
    stages = [{"use": "quarantine"}, {"use": "rank", "by": "score"}]
    policy = sl.Policy.from_dict({"mode": mode, "tools": [{"id_field": "id", "stages": stages}]})
    rows = [{"id": id_, "text": "private words", "score": 1} for id_ in ids]
    rows[0]["text"], rows[-1]["score"] = MARKER, score
    with recording(log):
        policy.shape(rows, tool)


def plant_secrets(log):
    """Runs with `SECRET` in records' text and keys, arguments, ids and exceptions."""
    url = f"https://ada:{SECRET}@example.com/?token={SECRET}"
    rows = [
        {"id": url, "text": f"{SECRET} {MARKER}", "score": 1},
        {"id": f"{SECRET}@example.com", "text": SECRET, "score": SECRET},
        {"id": 3, "text": SECRET, "score": 2, f"{SECRET}@example.com": MARKER},
    ]
    stages = [
        {"use": "quarantine"},
        {"use": "redact"},
        {"use": "rescore", "query": {"arg": "q"}, "fields": "text"},
        {"use": "where", "field": "text", "op": "!=", "value": {"bound": "tenant"}},
    ]
    policy = sl.Policy.from_dict({"tools": [{"match": "search", "stages": stages}]})

    def fails(records):
        raise KeyError(records[0]["text"])

    calls = [
        lambda: policy.shape({"results": rows, "note": SECRET}, "search", {"q": SECRET}),
        lambda: policy.shape(f"{SECRET} {MARKER}", "search", {"q": SECRET}, is_error=True),
        lambda: policy.shape({"text": SECRET}, "unmatched", {"q": SECRET}),
        lambda: sl.rescore(rows[:1], SECRET, "text"),
        lambda: sl.focus(rows[:1], SECRET, 5, "text"),
        lambda: sl.pipeline([sl.stage(sl.rank, by="score"), sl.redact])(rows),
        lambda: sl.pipeline([fails, sl.redact])(rows),
    ]
    with recording(log), sl.bind(tenant="acme"):
        for call in calls:
            with suppress(sl.InputError, KeyError):
                call()


class Several(Store):
    """A `Store` of several log files, with no cursors of its own."""

    location = "several"

    def __init__(self, *paths):
        self._stores = {store.logs()[0]: store for store in map(LocalStore, paths)}

    def logs(self):
        return sorted(self._stores)

    def head(self, log):
        return self._stores[log].head(log)

    def entries(self, log, after=0):
        return self._stores[log].entries(log, after)

    def _acts(self, kind):
        return [act.entry for store in self._stores.values() for act in store.acts(kind)]

    def _find(self, search, newest_first):
        found = chain.from_iterable(store.find(search.query) for store in self._stores.values())
        return iter(sorted(found, key=lambda entry: entry.document()["time_ns"]))

    def policy(self, sha256):
        return next(filter(None, (s.policy(sha256) for s in self._stores.values())), None)

    def fault_in(self, entry, document):
        return self._stores[entry.log].fault_in(entry, document)

    def faults(self):
        return [fault for store in self._stores.values() for fault in store.faults()]

    def close(self):
        for store in self._stores.values():
            store.close()
