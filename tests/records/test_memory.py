import json
import subprocess
import sys

import pytest

from sieveline import InputError, Policy
from sieveline.records import memory

PROGRAM = """
import json, resource, sys, psutil, sieveline
policy = sieveline.Policy.default()
policy.shape('[{"id": 1}]', "query")
rows = [{"id": number, "n": 1, "status": "ok"} for number in range(150_000)]
result = json.dumps(rows) if sys.argv[1] == "text" else rows
limit = psutil.Process().memory_info().vms + (20 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    policy.shape(result, "query")
except sieveline.InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize("form", ["text", "objects"])
def test_rows_past_the_limit_of_the_process_are_refused(form):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, form], text=True)
    assert "MiB of memory, which is more than is free" in output


@pytest.mark.parametrize("make", [json.dumps, list, iter])
def test_rows_past_the_limit_of_a_container_are_refused(make, tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    limit.write_text("1000000\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [limit])
    rows = [{"id": number, "n": 1, "status": "ok"} for number in range(60_000)]
    with pytest.raises(InputError, match="MiB of memory"):
        Policy.default().shape(make(rows), "query")
    assert Policy.default().shape(make(rows[:100]), "query").blocks


def test_a_container_without_a_limit_refuses_nothing(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    limit.write_text("max\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [limit])
    assert memory._free() > 1 << 20
