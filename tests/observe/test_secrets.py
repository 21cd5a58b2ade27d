"""A secret in tool output, arguments, ids, a webhook's URL or an exception reaches no signal."""

import pytest

from tests.support.servers import free_port, receiving
from tests.support.telemetry import MARKER, run_script

SECRET = "hunter2xyzzy"
CALLS = """
    import functools, logging, urllib.request
    from contextlib import suppress
    from sieveline import arg, shaped, tokens

    SECRET, MARKER = os.environ["SECRET"], os.environ["MARKER"]
    logging.basicConfig(level=logging.DEBUG)

    def fail(*_, **__):
        raise ValueError(SECRET)

    async def fail_later(_):
        fail()

    hooks = [sieveline.Webhook(os.environ["HOOK"], format=form) for form in ("json", "slack")]
    hooks.append(sieveline.Webhook(os.environ["HOOK"] + "/refused"))
    port = int(os.environ["PORT"])
    handle = sieveline.instrument(
        id_field="url", prometheus_port=port, on_quarantine=[print, fail, fail_later, *hooks]
    )
    urls = [
        f"https://bob:{SECRET}@docs.example.org/a",
        f"https://docs.example.org/b?page=2&api_key={SECRET}",
        f"https://docs.example.org/c#access_token={SECRET}",
        f"https://docs.example.org/d?next=%2Fin%3Ftoken%3D{SECRET}",
    ]
    texts = [f"{MARKER} {SECRET}", SECRET, SECRET]
    rows = [{"url": url, "snippet": text} for url in urls for text in texts]
    rows.append({"url": urls[0], f"the key is {SECRET}": MARKER, f"{MARKER} {SECRET}": 1})
    screen = stage(sieveline.quarantine, fields="*")
    usual = [
        screen,
        stage(sieveline.rescore, query=arg("q")),
        stage(sieveline.where, field="snippet", op="==", value=arg("q")),
        stage(sieveline.dedupe, key="snippet"),
        stage(sieveline.trim_to_budget, max_tokens=10),
    ]

    def call(name, stages, tool=lambda q: rows):
        with suppress(ValueError):
            shaped(stages, name=name)(tool)(SECRET)

    call("usual", usual)
    call("flagging", [stage(sieveline.quarantine, fields="*", action="flag")])
    call("failing_tool", usual, fail)
    call("failing_generator", usual, lambda q: (fail() for _ in rows))
    call("not_records", usual, lambda q: {q: rows})
    call("failing_stage", [screen, functools.partial(fail, password=SECRET)])
    call("failing_gate", [sieveline.gate(lambda record: f"It says {record}")])
    call("field_from_the_model", [stage(sieveline.select, fields=arg("q"))])
    call("order_from_the_model", [stage(sieveline.rank, by=arg("q"))])
    with tokens.scoped(tokenizer=fail):
        call("failing_count", [screen])
        call("failing_budget", usual)
    rule = {"match": "ruled", "records": "items", "stages": [{"use": "quarantine"}]}
    policy = sieveline.Policy.from_dict({"name": "p", "tools": [rule]})
    result = {"items": rows, "hint": texts[0], f"the key is {SECRET}": [SECRET]}
    policy.shape(result, "ruled", {"q": SECRET})
    policy.shape(texts[0], "ruled", is_error=True)
    policy.shape(result, "unmatched")
    print(urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode())
    assert handle.flush(30)
"""


@pytest.fixture(scope="module")
def signals():
    """All that left the process, by where it went."""
    sent = {}

    def keep(path, _, body):
        place = path if path.startswith("/v1/") else "webhook"
        sent[place] = sent.get(place, "") + body.decode(errors="replace")
        return 404 if path.endswith("refused") else 200

    with receiving(keep) as url:
        hook = f"{url.replace('//', f'//bot:{SECRET}@')}/{SECRET}"
        env = {"SECRET": SECRET, "MARKER": MARKER, "HOOK": hook, "PORT": str(free_port())}
        done = run_script(CALLS, env | {"OTEL_EXPORTER_OTLP_ENDPOINT": url})
    return sent | {"stderr": done.stderr, "callback and scrape": done.stdout}


@pytest.mark.parametrize(
    ("place", "signs"),
    [
        ("/v1/traces", ["docs.example.org/d", "ValueError", "InputError", "failing_budget"]),
        ("/v1/metrics", ["ValueError", "sieveline.fields.missing", "unmatched"]),
        ("/v1/logs", ["docs.example.org/d", "sieveline.count_error", "sieveline.missing_field"]),
        ("stderr", ["sieveline.webhook_failed", "sieveline.telemetry_failed", "failing_gate"]),
        ("webhook", ["docs.example.org/d", "plain_text", "flagging"]),
        ("callback and scrape", ["docs.example.org/d", "sieveline_errors_total"]),
    ],
)
def test_the_secret_is_nowhere(signals, place, signs):
    said = signals[place]
    assert [sign for sign in signs if sign not in said] == []
    assert [part[-200:] for part in said.split(SECRET)[:-1]] == []
    assert MARKER not in said
