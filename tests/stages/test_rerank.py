"""With the real default model, which the first run downloads."""

import ast
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from sieveline import Policy, PolicyError, arg, pipeline, rank, rerank, rescore, stage, trace
from sieveline.stages.rerank import DEFAULT_MODEL

TICKETS = [
    {"id": "lunch", "snippet": "The canteen serves soup on Fridays"},
    {"id": "car", "snippet": "My automobile refuses to turn over"},
    {"id": "disk", "snippet": "No space left on device"},
    {"id": "login", "snippet": "Users cannot authenticate since the upgrade"},
]


def order(records, query, **options):
    return [record["id"] for record in rank(rerank(records, query, **options), by="score")]


def python(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.onnx").symlink_to(
        hf_hub_download(DEFAULT_MODEL, "onnx/model_quantized.onnx")
    )
    shutil.copy(hf_hub_download(DEFAULT_MODEL, "tokenizer.json"), tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("query", "best"),
    [("car won't start", "car"), ("disk full", "disk"), ("login failure", "login")],
)
def test_a_synonym_is_a_match(query, best):
    assert not any(record["score"] for record in rescore(TICKETS, query, match="stem"))
    assert order(TICKETS, query)[0] == best


def test_an_exact_word_decides_between_records_that_mean_the_same():
    records = [{"id": n, "snippet": f"Job {n} failed with a timeout"} for n in range(4100, 4130)]
    assert order(records, "why did job 4117 fail")[0] == 4117


def test_only_the_top_records_by_their_words_are_read_and_they_stay_ahead():
    records = [*TICKETS, {"id": "both", "snippet": "disk full"}, {"id": "one", "snippet": "full"}]
    scores = {record["id"]: record["score"] for record in rerank(records, "disk full", top=1)}
    assert scores["both"] == 1 > scores["one"] > scores["disk"] == 0
    assert "score" not in records[0]


def test_scores_do_not_depend_on_the_order_of_the_batch_or_on_the_process():
    records = [
        {"id": f"{ticket['id']} {n}", "snippet": ticket["snippet"] + " again" * n}
        for ticket in TICKETS
        for n in range(6)
    ]
    expected = {record["id"]: record["score"] for record in rerank(records, "disk space")}
    random.Random(0).shuffle(records)
    program = f"import sieveline; print(sieveline.rerank({records}, 'disk space'))"
    shuffled = ast.literal_eval(python(program, PYTHONHASHSEED="7").stdout)
    assert {record["id"]: record["score"] for record in shuffled} == expected


def test_any_text_or_none_is_scored():
    odd = [None, "", "half \ud83d", "[SEP] \0", "word " * 50_000, ["no space", {"on": "device"}]]
    records = [{"id": index, "snippet": value} for index, value in enumerate(odd)]
    assert order(records, "disk full \ud83d")[0] == 5
    assert [record["score"] for record in rerank(records, " ")] == [0.0] * len(odd)
    assert rerank([], "disk") == []


def test_it_is_one_timed_step_and_the_models_digest_is_in_the_policy():
    pipe = pipeline([stage(rerank, query=arg("q"), fields="title", into="fit")])
    with trace() as traced:
        assert "fit" in pipe(TICKETS, q="disk full")[0]
    [step] = traced.runs[0].steps
    assert (step.stage, step.missing_fields) == ("rerank", ["title"])
    [described] = pipe.describe()["stages"]
    assert re.fullmatch(f"{DEFAULT_MODEL}@sha256:[0-9a-f]{{16}}", described["model"])


def test_a_policy_file_can_name_it(tmp_path):
    (tmp_path / "policy.toml").write_text(
        '[[tools]]\nstages = [{ use = "rerank", query = { arg = "q" } }, '
        '{ use = "rank", by = "score" }]\n'
    )
    shaped = Policy.load(tmp_path / "policy.toml").shape(TICKETS, "search", {"q": "disk full"})
    assert shaped.value[0]["id"] == "disk"


def test_a_folder_is_a_model_and_a_change_to_it_changes_the_fingerprint(folder):
    assert rerank(TICKETS, "disk full", model=folder) == rerank(TICKETS, "disk full")
    before = stage(rerank, query="a", model=folder)
    assert stage(rerank, **before.params).params == before.params
    with (folder / "tokenizer.json").open("a") as file:
        file.write("\n")
    after = stage(rerank, query="a", model=folder)
    assert pipeline([after]).fingerprint != pipeline([before]).fingerprint
    with pytest.raises(PolicyError, match="has the digest"):
        stage(rerank, **before.params)


def test_a_broken_folder_is_refused_when_bound(folder):
    (folder / "model.onnx").unlink()
    with pytest.raises(PolicyError, match=r"needs tokenizer\.json and one of"):
        stage(rerank, query=arg("q"), model=folder)
    (folder / "model.onnx").write_text("not a model")
    with pytest.raises(PolicyError, match="cannot be loaded as an embedding model"):
        stage(rerank, query=arg("q"), model=folder)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"top": 0}, "top must be 1 or more"),
        ({"model": 7}, "model must be a string"),
        ({"model": "./no/such/folder"}, "neither a folder nor a Hugging Face name"),
        ({"model": arg("model")}, "model must be known at set-up"),
    ],
)
def test_bad_parameters_are_refused_when_bound(bad, message):
    with pytest.raises(PolicyError, match=message):
        stage(rerank, query="disk", **bad)


def test_offline_with_no_cache_the_error_says_what_to_do(tmp_path):
    program = "from sieveline import *; stage(rerank, query=arg('q'))"
    done = python(program, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert re.search(r"PolicyError: rerank: model .* offline, give a folder", done.stderr)


def test_it_uses_only_the_public_way_to_add_a_stage():
    source = Path(sys.modules[rerank.__module__].__file__).read_text()
    assert re.findall(r"(?:from|import) (sieveline\S*)", source) == ["sieveline.extend"]
