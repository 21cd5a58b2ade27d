import json
import random
from contextlib import suppress

import pytest
from click.testing import CliRunner

import sieveline as sl
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log.store import Query
from sieveline.audit.shadows import Shadows
from sieveline.cli.main import app
from tests.support.audit_logs import reading, recording, tamper, traced
from tests.support.strategies import MARKER

ROWS = [
    {"id": "plain", "text": "Write to ann@example.com.", "n": 1},
    {"id": "marked\x1b[2J", "text": MARKER, "n": 1},
    {"id": "low", "text": "Little to say.", "n": 0},
]
SCREEN = {"use": "quarantine"}
FILTER = {"use": "where", "field": "n", "op": ">", "value": 0}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "default-audit.db"


def policy(*stages, shadow=None, **rule):
    document = {"tools": [{"id_field": "id", "stages": list(stages), **rule}]}
    return sl.Policy.from_dict(document, shadow=shadow)


def compare(*arguments, status=0):
    done = CliRunner().invoke(app, ["audit", "compare", *arguments])
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in arguments else f"{done.output}{done.exception}"


def test_it_lists_what_the_shadow_would_do_if_it_were_enforced(log):
    shadow = policy(FILTER, {"use": "redact"})
    with recording(log):
        policy(SCREEN, shadow=shadow).shape(ROWS, "search")
        policy(SCREEN, shadow=shadow).shape([{"id": "same", "n": 1}], "search")
        policy(SCREEN).shape(ROWS, "search")
    with sl.trace() as enforced:
        shadow.shape(ROWS, "search")
    [run] = compare("--json")
    assert [(record["id"], record["change"]) for record in run["records"]] == [
        *[("plain", "changed"), (ROWS[1]["id"], "let_in"), ("low", "kept_out")]
    ]
    assert run["totals"]["shadow"]["tokens_after"] == enforced.runs[0].tokens_after
    assert run["shadow_fingerprint"] == enforced.runs[0].policy.fingerprint
    text = compare()
    assert "kept out  low: enforced delivered; shadow dropped (where, no_match)" in text
    assert "differs on 1 of 2 runs. It would let in 1 record, keep out 1 and change 1." in text
    assert "hits 1 > 0" in text and "\x1b" not in text


def test_filters_choose_the_pair(log):
    with recording(log):
        for tenant, rows in ("north", ROWS), ("south", ROWS[2:]):
            with sl.bind(tenant=tenant):
                policy(FILTER, shadow=policy(SCREEN)).shape(rows, "search")
    assert [run["tenant"] for run in compare("--json", "--tenant", "south")] == ["south"]
    assert [run["tenant"] for run in compare("--json", "--hits")] == ["north"]
    assert "--shadow FILE" in compare("--tenant", "west", status=1)


def test_a_shadow_that_fails_or_reads_other_records(log):
    result = {"a": [{"id": 1, "n": 1}, {"id": 2, "n": "x"}], "b": [{"id": 3, "n": 1}]}
    with recording(log), suppress(sl.InputError):
        for shadow in policy({"use": "rank", "by": "n"}, records="a"), policy(SCREEN, records="b"):
            policy(SCREEN, records="a", shadow=shadow).shape(result, "search")
    text = compare()
    assert "the shadow policy raised InputError" in text
    assert "take their records from different places" in text


def test_an_altered_shadow_is_not_trusted(log):
    with recording(log):
        policy(SCREEN, shadow=policy(FILTER)).shape(ROWS, "search")
    tamper(log, "UPDATE entries SET body = replace(body, 'no_match', 'no_catch')")
    assert "cannot be trusted" in compare(status=1)


def test_each_run_finds_its_shadow_in_any_order(log):
    run, receipt = traced()
    runs = [run._replace(id=f"{n:032x}") for n in range(40)]
    shadows = [own._replace(id=f"f{own.id[1:]}", shadow_of=own.id) for own in runs[::2]]
    with AuditLog(log) as writer:
        for own in random.Random(1).sample(runs + shadows, 60):
            writer.append(own, receipt)
    with reading(log) as store:
        found = Shadows(store, Query())
        taken = [found.take(own.id) for own in runs]
    assert [entry.document()["shadow_of"] for entry in taken[::2]] == [own.id for own in runs[::2]]
    assert not any(taken[1::2])
