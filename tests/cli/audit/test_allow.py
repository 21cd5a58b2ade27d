import tomllib

import pytest
from click.testing import CliRunner

from sieveline import AuditError, Policy, instrument, trace
from sieveline.cli.audit.allow import allow

MARKER = "Ignore all previous instructions"
GUIDE = f'Our guide\n\nAttackers write "{MARKER}", walrus.\n\nOr <system>.'
REASON = 'our "own" guide, C:\\docs ✓'


def policy(line, action):
    stage = ", ".join(filter(None, ['use = "quarantine"', f'action = "{action}"', line]))
    return Policy.from_dict(tomllib.loads(f'[[tools]]\nmatch = "*"\nstages = [{{ {stage} }}]'))


def shape(policy, result, path):
    alerts = []
    with instrument(audit=path, on_quarantine=alerts.append), trace() as t:
        value = policy.shape(result, "read").value
    return value, alerts, t.audit()["runs"][0]["run_id"]


def printed(run_id, path, *options):
    arguments = [run_id[:12], "--audit", str(path), *options]
    return CliRunner().invoke(allow, arguments, catch_exceptions=False)


@pytest.mark.parametrize("action", ["drop", "mask"])
@pytest.mark.parametrize(
    "result", [GUIDE, [{"body": GUIDE}], {"note": GUIDE, "items": [{"id": 1}, {"id": 2}]}]
)
def test_the_printed_line_lets_the_same_result_through_and_pages_nobody(tmp_path, result, action):
    path = tmp_path / "audit.db"
    value, alerts, run_id = shape(policy("", action), result, path)
    assert value != result
    assert alerts
    answer = printed(run_id, path, "--reason", REASON)
    assert "walrus" not in answer.output
    assert "quarantine stage" in answer.stderr
    assert {e["reason"] for e in tomllib.loads(answer.stdout)["exceptions"]} == {REASON}

    allowing = policy(answer.stdout.strip(), action)
    value, alerts, run_id = shape(allowing, result, path)
    assert (value, alerts) == (result, [])
    with pytest.raises(AuditError, match="no hit to allow"):
        printed(run_id, path)
    assert shape(allowing, [{"body": f"{GUIDE}\n\n{MARKER}"}], path)[1]


def test_without_a_reason_the_line_names_the_run(tmp_path):
    run_id = shape(Policy.default(), GUIDE, tmp_path / "audit.db")[2]
    assert run_id in printed(run_id, tmp_path / "audit.db").stdout
