import hashlib
import json
from pathlib import PureWindowsPath

import pytest
from hypothesis import given

import sieveline as sl
from sieveline.audit.log.entry import Entry, decode_run, encode_run
from sieveline.telemetry.span_data import run_span, stage_span
from sieveline.tokens.json_text import dump
from tests.support.audit_logs import PIPE, ROWS, traced
from tests.support.strategies import batches, pipelines


def assert_survives(run, receipt):
    body = encode_run(run, receipt)
    again, receipt_again = decode_run(Entry("log", 1, "", "hash", body))
    assert run_span(again) == run_span(run)
    assert [stage_span(again, s) for s in again.steps] == [stage_span(run, s) for s in run.steps]
    assert again.fates() == run.fates()
    assert again.hits == run.hits
    assert repr(list(again.ids)) == repr(list(run.ids))
    assert again.id_field == run.id_field
    assert receipt_again == receipt._replace(checkpoint="log:1:hash")
    assert list(json.loads(body))[-1] == "ids"


@given(pipelines, batches)
def test_a_stored_run_gives_the_live_spans_and_fates(pipe, records):
    assert_survives(*traced(lambda: pipe(records)))


@pytest.mark.parametrize(
    "odd", [2**70, 1.0, True, "\ud83d", [1, "a"], {"ids": 1}, "a\0b", PureWindowsPath("a/b")]
)
def test_odd_ids_and_tenants_survive(odd):
    with sl.bind(tenant=odd, sources={"b", "a"}):
        assert_survives(*traced(lambda: PIPE([{"id": odd, "n": 0}, {"n": 1}])))


def test_a_failed_run_survives():
    def fail():
        with pytest.raises(ZeroDivisionError):
            sl.pipeline([PIPE, lambda records: 1 / 0], id_field=["id", "n"])(ROWS)

    assert_survives(*traced(fail))


def test_digests_are_of_what_came_in_and_went_out():
    digests = json.loads(encode_run(*traced()))["digests"]
    assert digests == {
        "received": hashlib.sha256(dump(ROWS)).hexdigest(),
        "delivered": hashlib.sha256(dump(ROWS[:1])).hexdigest(),
        "capture": None,
    }


def test_a_key_keeps_digests_from_being_guessed():
    assert hashlib.sha256(dump(ROWS)).hexdigest().encode() not in encode_run(*traced(), key=b"k")


def test_an_entry_holds_no_record_text_or_arguments():
    pipe = sl.pipeline([sl.stage(sl.rescore, query=sl.arg("q"), fields="text")], id_field="id")
    body = encode_run(*traced(lambda: pipe([{"id": 1, "text": "private"}], q="question")))
    assert b"private" not in body
    assert b"question" not in body


@pytest.mark.parametrize("body", [b"", b"[]", b'{"format":1}', b"\xff", b"[" * 100_000])
def test_a_damaged_entry_is_named(body):
    with pytest.raises(sl.AuditError, match="entry 7 of log L is damaged"):
        decode_run(Entry("L", 7, "", "", body))


def test_a_newer_entry_is_refused():
    with pytest.raises(sl.AuditError, match="upgrade"):
        Entry("L", 7, "", "", b'{"format":2}').document()
