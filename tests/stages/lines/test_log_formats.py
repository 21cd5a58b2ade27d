"""A failure stays whatever wrote the log, and whatever stands before each line."""

import json
import random

import pytest

from sieveline import tokens
from sieveline.stages.lines.trimming import trim_text

THINGS = ["order", "user", "cart", "invoice", "session", "cache", "shard", "queue", "report"]
FAILURE = "database pool is out of connections"
TRACEBACK = [
    "Traceback (most recent call last):",
    '  File "shop/basket.py", line 12, in total',
    "    return sum(prices) / len(prices)",
    "ZeroDivisionError: division by zero",
]


def messages(count):
    """Routine, with a harmless error now and then."""
    choose = random.Random(0).choice
    for n in range(count):
        if n % 50 == 7:
            yield f"retrying {choose(THINGS[:3])} after error: slow reply"
        else:
            yield f"{choose(THINGS)} {choose(THINGS)} {choose(['synced', 'served'])} id {n}"


def as_json(**fields):
    return json.dumps(fields | {"msg": "%s"})


@pytest.mark.parametrize(
    ("routine", "failed"),
    [
        ("Mar  4 10:00:00 web1 shop[12]: %s", "Mar  4 10:00:00 web1 shop[12]: error: %s"),
        ("<14>1 2025-03-04T10:00:00Z web1 - %s", "<11>1 2025-03-04T10:00:00Z web1 - error: %s"),
        ("I0304 10:00:00.123 1 sync.go:9] %s", "E0304 10:00:00.123 1 sync.go:9] %s"),
        ('ts=10:00:00 level=info msg="%s"', 'ts=10:00:00 level=error msg="%s"'),
        (as_json(level=30, time=1), as_json(level=50, time=1)),
        (as_json(id="7" * 300, level="info", error=None), as_json(id="7" * 300, level="error")),
        ('{"log": "INFO %s", "stream": "stdout"}', '{"log": "ERROR %s", "stream": "stdout"}'),
        ("4m  Normal   Pulled  pod/web  %s", "4m  Warning  FailedMount  pod/web  %s"),
        ("%s", "could not start: %s"),
    ],
    ids=["syslog", "rfc5424", "klog", "logfmt", "pino", "json", "docker", "events", "bare"],
)
def test_the_one_failure_of_a_service_stays(routine, failed):
    lines = [routine % message for message in messages(2000)]
    lines[600] = failed % FAILURE
    sent = trim_text("\n".join(lines), 1000, tokens.estimate).text.splitlines()
    assert lines[600] in sent
    assert sent[-1] == lines[-1]


@pytest.mark.parametrize(
    "stamp",
    [
        "2025-03-04T10:00:00.{n:07}Z ",
        "test (3.11)\tRun tests\t2025-03-04T10:00:00.{n:07}Z ",
        "[10:00:00] ",
        "web-1  | ",
        "#9 0.{n} ",
        "[pod/web-7d9f/app] ",
    ],
)
def test_a_stamp_on_every_line_hides_no_traceback(stamp):
    lines = [f"served order {n}" for n in range(2000)]
    lines[600:604] = TRACEBACK
    stamped = [stamp.format(n=n) + line for n, line in enumerate(lines)]
    sent = trim_text("\n".join(stamped), 500, tokens.estimate).text
    assert "\n".join(stamped[600:604]) in sent


def test_a_text_that_may_be_a_log_keeps_its_start_its_failure_and_its_end():
    lines = [f"- {message}" if n % 5 == 0 else message for n, message in enumerate(messages(2000))]
    lines[600:604] = TRACEBACK
    sent = trim_text("\n".join(lines), 600, tokens.estimate).text
    assert sent.startswith("\n".join(lines[:10]))
    assert "\n".join(TRACEBACK) in sent
    assert sent.endswith(lines[-1])


def test_a_page_that_quotes_a_failure_is_still_a_page():
    prose = ["The total of an empty basket is not defined, and so the call will fail.", ""] * 100
    page = "\n".join(["# Baskets", *prose, "```", *TRACEBACK, "```", *prose])
    assert len(trim_text(page, 400, tokens.estimate).kept_lines) == 2


def test_json_lines_of_data_are_still_a_table():
    rows = "".join(json.dumps({"id": n, "note": m}) + "\n" for n, m in enumerate(messages(900)))
    assert len(trim_text(rows, 400, tokens.estimate).kept_lines) == 2
