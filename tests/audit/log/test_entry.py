import hashlib
import hmac
import json
from pathlib import PureWindowsPath

import pytest
from hypothesis import given

import sieveline as sl
from sieveline.audit.log.encoding import encode_run, stored_policy
from sieveline.audit.log.entry import Entry, decode_run
from sieveline.audit.log.keys import Key
from sieveline.audit.stored_roles import with_roles
from sieveline.telemetry.span_data import run_span, stage_spans
from sieveline.tokens.json_text import dump
from tests.support.audit_logs import PIPE, ROWS, traced
from tests.support.strategies import batches, pipelines


def encoded(run, receipt):
    return encode_run(run, receipt, Key(b"k"), stored_policy(run.policy))


def assert_survives(run, receipt):
    new = encoded(run, receipt)
    again, receipt_again = decode_run(Entry("log", 1, "", "hash", new.body, personal=new.personal))
    assert (again.tool_error, again.shadow_of) == (run.tool_error, run.shadow_of)
    assert [dump(step.details) for step in again.steps] == [dump(s.details) for s in run.steps]
    assert run_span(again) == run_span(run)
    assert stage_spans(with_roles(again)) == stage_spans(run)
    assert again.fates() == run.fates()
    assert again.hits == [hit._replace(passage=None) for hit in run.hits]
    assert repr(list(again.ids)) == repr(list(run.ids))
    assert again.id_field == run.id_field
    assert receipt_again == receipt._replace(checkpoint="log:1:hash")
    assert list(json.loads(new.body))[-2:] == ["ids", "personal"]


@given(pipelines, batches)
def test_a_stored_run_gives_the_live_spans_and_fates(pipe, records):
    assert_survives(*traced(lambda: pipe(records)))


@pytest.mark.parametrize(
    "odd", [2**70, 1.0, True, "\ud83d", [1, "a"], {"ids": 1}, "a\0b", PureWindowsPath("a/b")]
)
def test_odd_ids_and_tenants_survive(odd):
    with sl.bind(tenant=odd, user=odd, session=odd, agent=odd, call=odd, sources={"b", "a"}):
        assert_survives(*traced(lambda: PIPE([{"id": odd, "n": 0}, {"n": 1}])))


def test_a_failed_run_survives():
    def fail():
        with pytest.raises(ZeroDivisionError):
            sl.pipeline([PIPE, lambda records: 1 / 0], id_field=["id", "n"])(ROWS)

    assert_survives(*traced(fail))


def test_digests_are_keyed_and_of_what_came_in_and_went_out():
    def digest(value):
        message = f"content {hashlib.sha256(dump(value)).hexdigest()}"
        return hmac.new(b"k", message.encode(), "sha256").hexdigest()

    body = encoded(*traced()).body
    digests = json.loads(body)["digests"]
    assert (digests["received"], digests["delivered"]) == (digest(ROWS), digest(ROWS[:1]))
    for content in (dump(ROWS), dump(ROWS[:1]), b"one"):
        assert hashlib.sha256(content).hexdigest()[:24].encode() not in body


def test_an_entry_holds_no_record_text_or_arguments():
    pipe = sl.pipeline([sl.stage(sl.rescore, query=sl.arg("q"), fields="text")], id_field="id")
    body = encoded(*traced(lambda: pipe([{"id": 1, "text": "private"}], q="question"))).body
    assert b"private" not in body
    assert b"question" not in body


@pytest.mark.parametrize("body", [b"", b"[]", b'{"format":1}', b"\xff", b"[" * 100_000])
def test_a_damaged_entry_is_named(body):
    with pytest.raises(sl.AuditError, match="entry 7 of log L is damaged"):
        decode_run(Entry("L", 7, "", "", body))


def test_a_newer_entry_is_refused():
    with pytest.raises(sl.AuditError, match="upgrade"):
        Entry("L", 7, "", "", b'{"format":3}').document()
