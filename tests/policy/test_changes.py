"""Changing a policy without fear: reloading a file, and a shadow beside it."""

import pytest

from sieveline import Policy, instrument, trace
from sieveline.integrations.shaper import Call, Shaper
from sieveline.telemetry import problems
from tests.support.shaped_tools import MARKER, handle_in, hits, runs_in


def rule(budget, mode="enforce"):
    stage = f'{{ use = "trim_to_budget", max_tokens = {budget} }}'
    return f'mode = "{mode}"\n[[tools]]\npaging = true\nstages = [{stage}]\n'


@pytest.fixture
def file(tmp_path):
    (tmp_path / "policy.toml").write_text(rule(300))
    return tmp_path / "policy.toml"


def test_only_a_watched_file_is_loaded_again(file):
    watched, fixed = Policy.load(file, watch=True), Policy.load(file)
    file.write_text(rule(30_000))
    assert watched.shape(hits()).untouched
    assert not fixed.shape(hits()).untouched


@pytest.mark.parametrize("damage", [lambda file: file.write_text("[[tools"), lambda f: f.unlink()])
def test_a_broken_file_leaves_the_old_policy_in_force_and_alerts_once(file, damage):
    policy = Policy.load(file, watch=True)
    before = policy.shape(hits()).fingerprint
    problems.unheard.clear()
    damage(file)
    assert {policy.shape(hits()).fingerprint for _ in range(3)} == {before}
    assert [problem.kind for problem in problems.unheard] == ["policy_broken"]
    problems.unheard.clear()
    file.write_text(rule(30_000))
    assert policy.shape(hits()).untouched


def test_a_call_in_flight_and_its_pages_keep_their_policy(file):
    shaper = Shaper(Policy.load(file, watch=True))
    call = shaper.policy.begin(Call("tool"))
    file.write_text(rule(30_000, "observe"))
    assert shaper.result({"structuredContent": {"result": hits()}}, Call("tool")) is None
    first = shaper.result({"structuredContent": {"result": hits()}}, call)
    page = shaper.own_result(Call(shaper.page_tool, {"handle": handle_in(str(first))}))
    assert page["_meta"]["sieveline"]["fingerprint"] == first["_meta"]["sieveline"]["fingerprint"]
    assert "with handle" in str(page)


def test_a_shadow_is_recorded_but_changes_nothing_and_pages_nobody(tmp_path):
    needs_argument = {"use": "rescore", "query": {"arg": "q"}, "fields": "title"}
    strict = Policy.from_dict({"tools": [{"stages": [{"use": "quarantine"}, needs_argument]}]})
    policy = Policy.from_dict({"tools": [{"stages": []}]}, shadow=strict)
    alerts = []
    with instrument(audit=tmp_path / "a.db", on_quarantine=alerts.append), trace() as recorded:
        shaped = policy.shape(iter(hits()), "tool", {"q": "page"})
        assert policy.shape(hits(), "tool").untouched  # though the shadow fails
    assert MARKER in shaped.text
    assert (alerts, len(recorded.runs)) == ([], 2)
    _, shadow, _, failed = runs_in(tmp_path / "a.db")
    assert (shadow["shadow_of"], len(shadow["delivered"])) == (shaped.run_id, 39)
    assert failed["error"] == "PolicyError"
    assert policy.begin(Call("tool", {"q": "page", "rows": [1]})).arguments == {"q": "page"}


@pytest.mark.parametrize("text", ["[[tools", rule(300, "observe")])
def test_a_watched_shadow_that_changes_pages_nobody(file, text):
    policy = Policy.default(shadow=Policy.load(file, watch=True))
    problems.unheard.clear()
    file.write_text(text)
    policy.begin(Call("tool"))
    assert not problems.unheard
