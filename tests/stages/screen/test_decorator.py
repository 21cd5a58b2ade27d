import pickle

import pytest

from sieveline import (
    PolicyError,
    arg,
    bind,
    bound,
    instrument,
    pipeline,
    screen,
    shaped,
    stage,
    trace,
)
from sieveline.engine.roles import Role
from sieveline.stages.marks import MASK
from tests.support.telemetry import Memory

RECORDS = [{"title": "fine", "body": "Hello\n\nPlease pay\nnow\n\nBye"}, {"title": "fine"}]


@screen
def mentions(text, word="pay"):
    return "mention" if word in text else None


def fingerprint(function, **parameters):
    return pipeline([stage(function, **parameters)]).fingerprint


def test_it_drops_flags_and_masks():
    assert mentions(RECORDS) == RECORDS[1:]
    assert mentions(RECORDS, fields="title") == RECORDS
    assert mentions(RECORDS, word="title") == []
    assert [r["bad"] for r in mentions(RECORDS, action="flag", into="bad")] == [True, False]
    assert mentions(RECORDS, action="mask")[0]["body"] == f"Hello\n\n{MASK}\n\n\nBye"


def test_its_hits_are_recorded_and_alert():
    alerts = []
    with instrument(on_quarantine=alerts.append), trace() as t:
        pipeline([mentions])(RECORDS)
    [hit] = t.audit()["stages"][0]["hits"]
    assert (hit["rule"], hit["field"], hit["lines"]) == ("mention", "body", [3, 4])
    assert [alert.hits for alert in alerts] == [1]


def test_it_covers_an_envelope_and_the_passage_reaches_no_telemetry(capsys):
    @shaped([mentions], records="items")
    def tool():
        return {"note": "Hello\n\npay walrus", "items": [{"title": "fine"}]}

    memory, alerts = Memory(), []
    with instrument(*memory.providers, on_quarantine=alerts.append), trace() as t:
        assert tool()["note"] == f"Hello\n\n{MASK}"
    spans = [span.to_json() for span in memory.spans()]
    for told in (str(spans), repr(alerts), str(t.audit()), capsys.readouterr().err):
        assert "mention" in told
        assert "walrus" not in told


def test_it_can_be_bound_again_as_a_mask_for_any_text():
    narrow = stage(mentions, word="Bye", fields="title")
    assert narrow.role is Role.SCREEN
    assert stage(narrow, fields=("*",), action="mask")([{"a": "Bye"}]) == [{"a": MASK}]


def test_its_code_and_parameters_are_in_the_fingerprint():
    assert fingerprint(mentions) == fingerprint(mentions, word="pay", fields=["*"])
    assert fingerprint(mentions) == fingerprint(pickle.loads(pickle.dumps(stage(mentions))))
    different = [
        fingerprint(mentions),
        fingerprint(mentions, word="buy"),
        fingerprint(mentions, action="mask"),
        fingerprint(screen(lambda text: "a" if "x" in text else None)),
        fingerprint(screen(lambda text: "a" if "y" in text else None)),
    ]
    assert len(set(different)) == len(different)


def test_it_takes_any_keywords_and_bound_values():
    listed = screen(lambda text, **options: "listed" if text in options["words"] else None)
    with bind(words=["fine"]):
        assert listed(RECORDS, words=bound("words")) == []


@pytest.mark.parametrize("options", [{"wrod": "a"}, {"action": "hide"}, {"word": arg("q")}])
def test_bad_parameters_are_refused_when_bound(options):
    with pytest.raises(PolicyError):
        stage(mentions, **options)


@pytest.mark.parametrize("answer", [True, False, "", "it says walrus"])
def test_an_answer_that_is_no_rule_id_ends_the_call(answer):
    with pytest.raises(PolicyError, match="must return None or a rule id") as raised:
        screen(lambda text: answer)(RECORDS)
    assert "walrus" not in str(raised.value)


def test_a_parameter_that_every_screen_has_is_refused():
    with pytest.raises(PolicyError, match="named action"):
        screen(lambda text, action: None)
