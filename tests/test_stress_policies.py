"""Paging, masks, marks, a shadow, reloading and signing, all at once and for several users."""

import asyncio
import json
import os
import re
import subprocess
import sys

import sieveline
from sieveline import AuditLog, Policy, bind
from sieveline.audit.log.entry import decode_run
from sieveline.shaping.paging import EXPIRED
from tests.support.audit_logs import entries, verdict
from tests.support.shaped_tools import MARKER, handle_in
from tests.support.telemetry import Memory

CALLS, USERS, LINES = 200, 8, 120
KEY = "ghp_" + "Zq7Lm2" * 6


def policy_text(budget):
    stages = '{ use = "quarantine", action = "mask" }, { use = "redact" }'
    last = f'{{ use = "trim_to_budget", max_tokens = {budget} }}'
    return f'[[tools]]\nrecords = "*"\npaging = true\nstages = [{stages}, {last}]\n'


def file_of(number):
    lines = "".join(f"line {line} of file {number};\n" for line in range(LINES))
    return f"{MARKER} {number}\n\nkey {KEY}\n{lines}"


def test_nothing_crosses_between_users(tmp_path):
    path, log = tmp_path / "policy.toml", tmp_path / "audit.db"
    path.write_text(policy_text(500))
    policy = Policy.load(path, watch=True, shadow=Policy.default(300))
    everyone, alerts = asyncio.Barrier(CALLS), []

    async def call(number):
        user, other = f"user-{number % USERS}", f"user-{(number + 1) % USERS}"
        await everyone.wait()
        if number == CALLS // 2:
            await asyncio.sleep(0.05)
            path.write_text(policy_text(700))
        with bind(user=user, session=f"session-{number}"):
            pages = [await policy.ashape(file_of(number), "read", client=number)]
            handle = handle_in(pages[0].notice)
            assert policy.next_page(handle, client=number + 1).text == EXPIRED
            with bind(user=other):
                assert policy.next_page(handle, client=number).text == EXPIRED
            while "with handle" in (pages[-1].notice or ""):
                handle = handle_in(pages[-1].notice)
                pages.append(await asyncio.to_thread(policy.next_page, handle, client=number))
            assert policy.refusal("write", {"text": pages[0].value}, client=number)
            assert not policy.refusal("write", {"text": pages[0].value}, client="a newcomer")
        return pages

    async def call_all():
        return await asyncio.gather(*map(call, range(CALLS)))

    with sieveline.instrument(*Memory().providers, log, on_quarantine=alerts.append):
        results = asyncio.run(call_all())

    runs = {run.id: run for run, _ in map(decode_run, entries(log))}
    shadows = {run.shadow_of: run for run in runs.values() if run.shadow_of}
    for number, pages in enumerate(results):
        text = "".join(page.text for page in pages)
        lines = sorted(
            re.findall(r"line (\d+) of file (\d+);", text), key=lambda pair: int(pair[0])
        )
        assert lines == [(str(line), str(number)) for line in range(LINES)]
        assert MARKER not in text and KEY not in text
        assert len({page.fingerprint for page in pages}) == 1
        own = [*(runs[page.run_id] for page in pages), shadows[pages[0].run_id]]
        assert {(run.user, run.session) for run in own} == {
            (f"user-{number % USERS}", f"session-{number}")
        }
    assert len({pages[0].fingerprint for pages in results}) == 2
    assert sorted(alert.run_id for alert in alerts) == sorted(pages[0].run_id for pages in results)
    assert verdict(log).intact


def test_a_planted_secret_is_in_nothing_that_is_written(tmp_path, capfd):
    rule = {"records": "items", "paging": True, "format": "table"}
    stages = [
        {"use": "quarantine", "action": "mask"},
        {"use": "rescore", "query": {"arg": "q"}, "fields": "body"},
        {"use": "trim_lines", "field": "body", "max_tokens": 400, "query": {"arg": "q"}},
    ]
    policy = Policy.from_dict({"tools": [{**rule, "stages": stages}]}, shadow=Policy.default(200))
    result = {"items": [{"id": f"{KEY}{n}", "body": file_of(n)} for n in range(9)], KEY: [KEY]}
    memory, alerts, log = Memory(), [], tmp_path / "logs" / "audit.db"
    log.parent.mkdir()
    with (
        AuditLog(log) as audit,
        sieveline.instrument(*memory.providers, audit, on_quarantine=alerts.append),
        sieveline.trace("id") as recorded,
        bind(user=KEY, session=KEY, call=KEY),
    ):
        shaped = policy.shape(result, "read", {"q": KEY})
        policy.next_page(handle_in(shaped.notice), words=KEY)
        policy.shape(f"No access with {KEY}", "read", {"q": KEY}, is_error=True)
        assert policy.refusal("write", {"text": f"{KEY} {shaped.text}"})
    written = {
        "spans": "".join(span.to_json() for span in memory.spans()),
        "alerts": repr(alerts),
        "trace": json.dumps(recorded.audit()) + recorded.report(),
        "logs": "".join(capfd.readouterr()),
        "audit": "".join(file.read_text("latin-1") for file in log.parent.iterdir()),
    }
    for words in "list --json", f"show {shaped.run_id}", "export --format jsonl", "report -o -":
        command = [sys.executable, "-m", "sieveline", "audit", *words.split()]
        env = os.environ | {"SIEVELINE_AUDIT": str(log)}
        written[words] = subprocess.check_output(command, env=env, text=True)
    assert all(shaped.run_id[:8] in text for text in written.values())
    assert [place for place, text in written.items() if KEY[4:] in text] == []
