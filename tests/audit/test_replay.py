import dataclasses
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sieveline as sl
from sieveline.audit import rebuild
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.replay import replay
from sieveline.stages.quarantine import QUARANTINE
from tests.support.audit_logs import PIPE, ROWS, entries, reading, recording, tamper
from tests.support.strategies import BUILT_IN, MARKER, batches

RULE = {
    "match": "search",
    "records": "items",
    "keep": ["tags"],
    "id_field": "id",
    "stages": [
        {"use": "allowlist", "field": "n", "allowed": {"bound": "levels"}},
        {"use": "quarantine", "patterns": {"mine": "forbidden"}},
        {"use": "redact"},
        {"use": "rescore", "query": {"arg": "q"}, "fields": "text"},
        {"use": "trim_to_budget", "max_tokens": {"arg": "n", "default": 150}},
    ],
}
ENVELOPE = {"items": [*ROWS, {"id": "bad", "text": MARKER, "n": 1}], "tags": [1], "other": [2]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


@pytest.fixture
def replayed(path):
    def record_and_replay(call, policy=None, capture=True):
        with AuditLog(path, capture=capture) as log, recording(log), suppress(sl.InputError):
            call()
        with reading(path) as store:
            return replay(store, store.head(store.logs()[0]), policy)

    return record_and_replay


def policy_of(*stages, **settings):
    return sl.Policy.from_dict({"tools": [{"stages": list(stages)}], **settings})


@settings(max_examples=40)
@given(st.lists(st.sampled_from(BUILT_IN), max_size=5), batches)
def test_built_in_stages_give_the_same_digest(replayed, stages, records):
    # A capture is JSON, which has no NaN.
    assert (
        replayed(lambda: sl.pipeline(stages)(sl.tokens.json_text.plain(records))).outcome == "same"
    )


@pytest.mark.parametrize("key", ["", "key"])
@pytest.mark.parametrize(
    ("options", "tool", "result", "is_error"),
    [
        ({}, "search", ENVELOPE, False),
        ({"mode": "observe"}, "search", ENVELOPE, False),
        ({}, "search", "a@example.com " * 500, True),
        ({}, "other", {"text": MARKER}, False),
        ({}, "other", "word " * 5000, True),
        ({"unmatched": "block"}, "other", ENVELOPE, False),
        ({"unmatched": "pass"}, "other", None, False),
    ],
    ids=range(7),
)
def test_whole_results_replay(replayed, monkeypatch, key, options, tool, result, is_error):
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", key)
    policy = sl.Policy.from_dict({"tools": [RULE], **options})

    def call():
        with sl.bind(levels={1}):
            policy.shape(result, tool, {"q": "one"}, is_error=is_error)

    found = replayed(call)
    assert (found.outcome, found.notes) == ("same", [])
    assert found.digest


def test_a_decorated_tool_with_an_envelope_replays(replayed):
    tool = sl.shaped([PIPE], records="items", keep="tags")(lambda: ENVELOPE)
    assert replayed(tool).outcome == "same"


def test_a_failed_run_fails_in_the_same_way(replayed):
    found = replayed(lambda: sl.rank([{"n": 1}, {"n": "x"}], "n"))
    assert (found.outcome, found.again.error) == ("same", "InputError")


@pytest.mark.usefixtures("with_estimate")
def test_a_result_that_differs_is_not_called_the_same(replayed):
    def call():
        with sl.tokens.scoped(serializer=lambda value: "x" * 400):
            sl.trim_to_budget(ROWS, 150)

    found = replayed(call)
    assert (found.outcome, len(found.differences)) == ("different", 2)


def test_another_policy_shows_what_it_would_let_in_and_keep_out(replayed, path):
    found = replayed(
        lambda: PIPE(ROWS), policy_of({"use": "where", "field": "n", "op": "<", "value": 1})
    )
    assert [(d.id, d.was.fate, d.now.fate) for d in found.differences] == [
        ("kept", "delivered", "dropped"),
        ("copy", "dropped", "dropped"),
        ("low", "dropped", "delivered"),
    ]
    assert len(entries(path)) == 1


def test_a_policy_that_fails_on_the_input_says_why(replayed):
    rows = [{"n": 1}, {"n": "x"}]
    found = replayed(lambda: sl.dedupe(rows), policy_of({"use": "rank", "by": "n"}))
    assert "raised InputError now" in found.notes[0]
    assert "rank" in found.notes[1]


def test_a_policy_that_blocks_the_tool_keeps_every_record_out(replayed):
    found = replayed(lambda: PIPE(ROWS), sl.Policy.from_dict({"unmatched": "block"}))
    assert [d.now.reason for d in found.differences] == ["blocked"] * 3


@pytest.mark.parametrize(
    "call",
    [
        lambda: sl.rescore(ROWS, "one"),
        lambda: sl.where(ROWS, "n", "in", [1]),
        lambda: sl.where(ROWS, "n", "exists"),
        lambda: sl.pin(ROWS, "n", 2),
    ],
)
def test_a_plain_call_replays_with_its_call_data(replayed, call):
    assert replayed(call).outcome == "same"


@pytest.mark.parametrize(
    ("call", "policy", "cause"),
    [
        (lambda: sl.pipeline([lambda records: records])(ROWS), None, "custom code"),
        (lambda: sl.rank(ROWS, lambda record: 1), None, "rank's by is a Python function"),
        (lambda: PIPE(ROWS), policy_of({"use": "rescore", "query": {"arg": "q"}}), "'q'"),
        (sl.shaped(PIPE, records="items")(lambda: ENVELOPE), policy_of(), "different places"),
    ],
)
def test_what_cannot_be_replayed_is_refused(replayed, call, policy, cause):
    found = replayed(call, policy)
    assert found.outcome == "refused"
    assert cause in found.notes[0]


def test_a_changed_rule_set_is_said(monkeypatch):
    description = sl.pipeline([sl.quarantine, sl.dedupe]).describe()
    assert rebuild.rebuild(description)[1] == []
    monkeypatch.setattr(sl.quarantine, "sieveline_definition", QUARANTINE)  # to put it back
    dataclasses.replace(QUARANTINE, version=lambda _: "next")
    assert rebuild.rebuild(description)[1] == ["quarantine"]


def test_nothing_is_captured_by_default(replayed, path):
    assert replayed(lambda: PIPE(ROWS), capture=False).outcome == "not_captured"
    assert b'"two"' not in path.read_bytes()


def test_an_altered_capture_is_not_replayed(replayed, path):
    replayed(lambda: PIPE(ROWS))
    tamper(path, "UPDATE captures SET body = replace(body, 'two', 'six')")
    with reading(path) as store, pytest.raises(sl.AuditError, match="altered"):
        replay(store, entries(path)[0])


def test_a_replay_never_passes_for_a_live_run(replayed, path):
    replayed(lambda: PIPE(ROWS))
    with reading(path) as store:
        with sl.trace() as recorded:
            replay(store, entries(path)[0])
        with recording(path), pytest.raises(sl.AuditError, match="live run"):
            replay(store, entries(path)[0])
    assert (len(recorded.runs), len(entries(path))) == (0, 1)
