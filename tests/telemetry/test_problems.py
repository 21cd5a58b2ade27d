import json

import pytest

from sieveline import Policy, Webhook, instrument
from sieveline.telemetry.problems import ProblemKind, report_problem
from tests.support.servers import receiving
from tests.support.stack import rules
from tests.support.telemetry import Memory, events_in


@pytest.mark.parametrize("kind", ProblemKind)
def test_a_problem_is_logged_counted_and_posted_and_has_a_rule(kind, capsys):
    memory, bodies, alerts = Memory(), [], []
    with (
        receiving(lambda _path, _headers, body: bodies.append(json.loads(body))) as url,
        instrument(*memory.providers, on_quarantine=[Webhook(url), alerts.append]),
    ):
        report_problem(kind, tool="a b", path="x\x1b")
    [event], [body] = events_in(capsys.readouterr().err), bodies
    expected = {"event": f"sieveline.{kind}", "tool": "a b", "path": "x\\x1b"}
    assert expected.items() <= event.items() and expected.items() <= body.items()
    assert memory.series("problems") == {(kind, "", "a_b"): 1}
    assert not alerts
    [rule] = [rule for rule in rules() if f'kind="{kind}"' in rule["expr"]]
    assert rule["labels"]["severity"] == "page"


def test_a_problem_found_just_before_instrument_still_counts_once(capsys):
    report_problem(ProblemKind.AUDIT_LOG_REPLACED, path="audit.db")
    memory = Memory()
    with instrument(*memory.providers), instrument():
        assert memory.total("problems") == 1
    assert len(events_in(capsys.readouterr().err)) == 1


def test_a_reload_into_observe_mode_is_a_problem_and_the_way_back_is_none(tmp_path):
    file, memory = tmp_path / "policy.toml", Memory()
    file.write_text("[[tools]]\nstages = []")
    policy = Policy.load(file, watch=True)
    with instrument(*memory.providers):
        for mode in "observe", "observe", "enforce":
            file.write_text(f'mode = "{mode}"\n[[tools]]\nstages = []')
            policy.shape([], "search")
    assert memory.series("problems") == {("enforcement_off", "", ""): 1}
