import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sieveline import dedupe, pipeline, tokens, trace
from tests.support.strategies import BUILT_IN, batches, pipelines


@settings(max_examples=300)
@given(pipelines, batches, st.sampled_from([None, "id", ["id", "n"]]))
def test_any_pipeline(pipe, records, id_field):
    records += records[:1]  # the same object twice
    before = repr(records)
    with trace(id_field) as t:
        traced = pipe(records)
    assert repr(pipe(records)) == repr(traced)
    assert repr(records) == before

    [run] = t.runs
    dropped = [p for step in run.steps for p in (*step.dropped(), *step.rebuilt)]
    accounted = [p for p in (*run.delivered, *dropped) if p < len(records)]
    assert sorted(accounted) == list(range(len(records)))
    assert run.records_out == len(traced)
    assert (run.tokens_before, run.tokens_after) == (tokens.count(records), tokens.count(traced))
    json.dumps(t.audit(), allow_nan=False, ensure_ascii=False).encode()


@given(
    stages=st.lists(st.sampled_from(BUILT_IN), max_size=5), records=batches, which=st.integers(0, 2)
)
def test_each_step_counts_its_own_input_and_output(tiny_vocabulary, stages, records, which):
    with tokens.scoped(tokenizer=[tokens.estimate, tokens.cautious, tiny_vocabulary][which]):
        with trace() as t:
            pipeline(stages)(records)
        for stage, step in zip(stages, t.runs[0].steps, strict=True):
            assert step.tokens_before == tokens.count(records)
            records = stage(records)
            assert step.tokens_after == tokens.count(records)


@given(st.lists(st.sampled_from([s for s in BUILT_IN if s.name != "select"]), max_size=5), batches)
def test_positions_follow_the_right_records(stages, records):
    records = [{**record, "at": index} for index, record in enumerate(records)]
    with trace() as t:
        output = pipeline(stages)(records)
    assert list(t.runs[0].delivered) == [record["at"] for record in output]


@pytest.mark.parametrize("tokenizer", [tokens.estimate, tokens.cautious])
def test_counts_stay_exact_in_a_long_list(tokenizer):
    records = [{"id": n % 700, "text": "données " * (n % 40)} for n in range(1000)]
    with tokens.scoped(tokenizer), trace() as t:
        kept = dedupe(records, "id")
        expected = tokens.count(records), tokens.count(kept)
    assert (t.runs[0].tokens_before, t.runs[0].tokens_after) == expected


SCRIPT = """
import random
import sieveline as sl
from tests.support.strategies import BUILT_IN, CUSTOM, MARKER, WORDS
pick = random.Random(1)
rows = [
    {"id": n % 9, "n": n % 4, "source": "docs", "extra": set(pick.sample(WORDS, 3)),
     "snippet": " ".join(pick.choices([*WORDS, MARKER], k=5))}
    for n in range(30)
]
by_set = [lambda rs: [r for r in rs if r.get("source") in {"docs", "web", "wiki"}],
          sl.stage(sl.allowlist, field="source", allowed={"docs", "web", "wiki"})]
for _ in range(40):
    pipe = sl.pipeline(pick.sample(BUILT_IN + CUSTOM + by_set, 4))
    print(pipe.fingerprint, ascii(sl.tokens.serialize(pipe(rows))))
"""


def test_output_and_fingerprints_are_the_same_under_any_hash_seed(pytestconfig):
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT],
            env={**os.environ, "PYTHONHASHSEED": seed},
            cwd=pytestconfig.rootpath,
        )
        for seed in "123"
    }
    assert [len(output.splitlines()) for output in outputs] == [40]
