from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import sieveline as sl
from sieveline.audit.log.query import Query
from sieveline.audit.queries import answers, texts
from tests.support.audit_logs import PIPE, ROWS, reading, recording


@pytest.fixture
def why(tmp_path):
    def ask(record_id, *keys):
        with reading(tmp_path / "audit.db") as store:
            found = answers.why(store, record_id)
        return [tuple(a[key] for key in keys or ("fate", "stage", "reason")) for a in found]

    with recording(tmp_path / "audit.db"):
        yield ask


def observing(*stages):
    rule = {"id_field": "id", "stages": list(stages)}
    return sl.Policy.from_dict({"mode": "observe", "tools": [rule]})


def test_there_is_an_answer_for_each_time_an_id_was_seen(why):
    PIPE([*ROWS, ROWS[0]])
    PIPE(ROWS[1:])
    assert why("kept") == [("delivered", None, None), ("dropped", "dedupe", "duplicate")]
    assert why("copy", "fate", "duplicate_of_id") == [("dropped", "kept"), ("delivered", None)]
    assert why("low", "fingerprint", "enforced") == [(PIPE.fingerprint, True)] * 2
    assert why("kep") == why("dedupe") == why("1") == []


@pytest.mark.parametrize(
    ("ids", "text"),
    [
        ([42, "42", 420, 4.2], "42"),
        ([2**70, str(2**70), 2**70 + 1], str(2**70)),
        ([True, "true", 1], "true"),
        ([["a", 1], '["a",1]', "a"], '["a",1]'),
        (['q"\\\n\0é', 'q"\\\n\0é', "q"], 'q"\\\n\0é'),
        (["\ud83d", "\ud83d", "x"], "\ud83d"),
        (["", "", None], ""),
        (["[a]*?%_", "[a]*?%_", "ab"], "[a]*?%_"),
    ],
)
def test_ids_are_compared_as_text(why, ids, text):
    for found in ids:
        PIPE([{"id": found, "n": 1}])
    assert len(why(text)) == 2


@given(st.text(st.characters(), max_size=50))
@example("\ud83d and a longer part \x7f\u2028\ufffe")
def test_any_id_is_found_again(why, text):
    before = len(why(text))
    PIPE([{"id": text, "n": 1}])
    assert len(why(text)) == before + 1


@pytest.mark.parametrize("original", ["https://u:hunter2@example.com/?token=hunter2", "x" * 5000])
def test_an_id_that_was_cleaned_is_found_by_its_original(why, original):
    PIPE([{"id": original, "n": 1}, {"id": original + "2", "n": 0}])
    [(stored, fate)] = why(original, "id", "fate")
    assert (stored != original, fate) == (True, "delivered")
    assert len(why(stored)) == 1


def test_observe_mode_delivers_and_says_what_would_have_happened(why):
    observing({"use": "dedupe", "key": "text"}).shape(ROWS)
    found = why("copy", "fate", "stage", "reason", "enforced")
    assert found == [("delivered", "dedupe", "duplicate", False)]


def test_observe_mode_delivers_even_when_the_policy_fails(why):
    rows = [{"id": "a", "n": 1}, {"id": "b", "n": "x"}]
    assert observing({"use": "rank", "by": "n"}).shape(rows).value == rows
    assert why("a") == [("delivered", "rank", "error")]


def test_a_run_that_failed_delivered_nothing(why):
    def rebuild(records):
        return [{"id": "made"}]

    with suppress(ZeroDivisionError):
        sl.pipeline([PIPE, rebuild, lambda records: 1 / 0])(ROWS)
    assert why("kept", "fate") == why("made", "fate") == [("dropped",)]


def test_a_record_rebuilt_beyond_recognition_is_not_guessed_at(why):
    sl.pipeline([lambda records: [{"summary": 1}]], id_field="id")(ROWS)
    assert why("kept", "fate", "reason") == [("unknown", "rebuilt")]


@pytest.mark.parametrize("saved", [b"", b"\r\n"])
def test_an_empty_text_matches_the_runs_that_sent_one_and_none_that_failed(tmp_path, saved):
    with recording(tmp_path / "audit.db"):
        empty = sl.Policy.default().shape("")
        sl.Policy.default().shape("words")
        with pytest.raises(ZeroDivisionError):
            sl.pipeline([lambda _: 1 / 0])(ROWS)
    with reading(tmp_path / "audit.db") as store:
        assert [run["run_id"] for run in texts.match(store, saved, Query())] == [empty.run_id]
