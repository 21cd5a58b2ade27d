import hashlib
import json
import operator
import re
import threading
from enum import Enum
from functools import partial
from types import ModuleType
from uuid import UUID

import pytest

import sieveline as sl
from sieveline import arg, bound, pipeline, stage


def of(fn, **parameters):
    return pipeline([stage(fn, **parameters)]).fingerprint


def custom(records, value=None):
    return records


def first(n):
    return lambda records: records[:n]


class Tier(Enum):
    FREE = 1
    PAID = 2


def test_equal_policies():
    assert of(sl.dedupe) == of(sl.dedupe, key=None) == pipeline([sl.dedupe], "name").fingerprint
    assert (
        of(sl.select, fields="a")
        == of(sl.select, fields=["a"])
        == of(partial(sl.select, fields=("a",)))
    )
    gate = partial(of, sl.allowlist, field="s")
    assert (
        gate(allowed=["a", 1]) == gate(allowed=[1, "a", 1]) == gate(allowed={"a", 1}, match="exact")
    )
    assert gate(allowed=["B.org", "a.org"], match="host") == gate(
        allowed=["a.org", "b.org"], match="host"
    )
    among = partial(of, sl.where, field="s", op="in")
    assert among(value=["a", "b"]) == among(value=["b", "a"])
    assert among(value="a") == among(value=["a"])
    assert of(first(3)) == of(first(3))
    assert of(custom) == of(custom, value=None)


def test_different_policies():
    values = [
        *(
            1,
            1.0,
            True,
            "1",
            [1],
            {1},
            {2},
            {"a": 1},
            {"arg": "q"},
            b"1",
            float("nan"),
            float("inf"),
        ),
        *(Tier.FREE, Tier.PAID, UUID(int=1), UUID(int=2), str(UUID(int=1))),
        *(arg("q"), arg("r"), arg("q", default=1), bound("q"), re.compile("a"), re.compile("b")),
        *(partial(custom, 1), partial(custom, 2), operator.itemgetter(1), operator.itemgetter(2)),
        *(str.lower, str.upper, len, {"a"}.__contains__, {"b"}.__contains__),
    ]
    stages = [
        *(stage(custom, value=value) for value in values),
        *(lambda rs: rs[:1], lambda rs: rs[:2], lambda rs: rs[1:], first(1), first(2)),
        *(lambda rs: sl.dedupe(rs), lambda rs: sl.quarantine(rs)),
        *(pipeline([sl.dedupe]), pipeline([sl.quarantine]), sl.dedupe),
        *(stage(sl.select, fields=order) for order in (["a", "b"], ["b", "a"])),
        *(stage(sl.trim_to_budget, max_tokens=1, tokenizer=t) for t in (None, len, "estimate")),
    ]
    pipes = [pipeline([one]) for one in stages]
    assert len({pipe.fingerprint for pipe in pipes}) == len(stages)
    assert all(pipe.info.pinned for pipe in pipes)


def test_the_built_in_rules_are_covered():
    assert pipeline([sl.quarantine]).describe()["stages"][0]["$version"]


def test_describe_is_what_was_hashed():
    pipe = pipeline([stage(sl.rescore, query=arg("q")), first(2)])
    text = json.dumps(pipe.describe(), separators=(",", ":"), ensure_ascii=False)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == pipe.fingerprint


def test_secrets_and_call_data_stay_out_of_the_description():
    password = "hunter2"

    def fetch(records, api_key, token="hunter3"):
        return records if password else []

    assert "hunter" not in json.dumps(pipeline([stage(fetch, api_key="hunter1")]).describe())
    with sl.trace() as t:
        sl.rescore([], "private words")
        sl.where([], "owner", "==", "private name")
        sl.pin([], "owner", "private name")
    assert "private" not in json.dumps([run.policy.description for run in t.runs])


@pytest.mark.parametrize("opaque", [stage(custom, value=threading.Lock()), first(object())])
def test_what_cannot_be_hashed_is_not_pinned(opaque):
    assert not pipeline([opaque]).info.pinned


@pytest.mark.parametrize("settings", [ModuleType("settings"), type("Settings", (), {})])
def test_settings_on_a_module_or_class_are_covered(settings):
    head = eval("lambda rs: rs[: settings.LIMIT]", {"settings": settings})
    fingerprints = []
    for settings.LIMIT in 1, 2, 1:
        fingerprints.append(of(head))
    assert fingerprints[0] == fingerprints[2] != fingerprints[1]
