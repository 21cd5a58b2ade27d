import subprocess
import sys

import pytest

import sieveline


@pytest.mark.parametrize("name", sieveline.__all__)
def test_each_public_name_is_what_it_says(name):
    assert getattr(sieveline, name).__name__.rpartition(".")[2] == name


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="has no attribute 'quarentine'"):
        sieveline.quarentine  # noqa: B018


def test_importing_loads_no_sdk_tokenizer_or_framework():
    script = """
import sys
before = set(sys.modules)
from sieveline import *
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert sorted(loaded) == ["orjson", "sieveline"]
