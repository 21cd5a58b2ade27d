import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from importlib import metadata
from pathlib import Path

import pytest

import sieveline

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# For each extra: a module that it brings, and code that needs it.
EXTRAS = {
    "grpc": ("grpc", "os.environ.update(GRPC); sieveline.instrument()"),
    "prometheus": ("prometheus_client", "sieveline.instrument(prometheus_port=9464)"),
    "http": ("httpx", "import sieveline.integrations.proxy.upstream"),
    "mcp": ("mcp", "import sieveline.integrations.mcp"),
    "fastmcp": ("fastmcp", "import sieveline.integrations.fastmcp"),
    "langchain": ("langchain", "import sieveline.integrations.langchain"),
    "openai-agents": ("agents", "import sieveline.integrations.openai_agents"),
    "rerank": ("onnxruntime", "sieveline.rerank([], '')"),
    "pydantic-ai": ("pydantic_ai", "import sieveline.integrations.pydantic_ai"),
}
USERS_FILE = """
from collections.abc import AsyncIterator
from typing import assert_type

from sieveline import quarantine, shaped, stage

Rows = list[dict[str, str]]

@shaped([stage(quarantine)])
def search(query: str, *, limit: int = 5) -> Rows:
    return []

@shaped([stage(quarantine)])
async def fetch(url: str) -> Rows:
    return []

@shaped([stage(quarantine)])
async def stream() -> AsyncIterator[dict[str, str]]:
    yield {}

async def use() -> None:
    assert_type(search("q", limit=1), Rows)
    assert_type(await fetch("u"), Rows)
    assert_type(await anext(stream()), dict[str, str])
    # In strict mode, an ignore that is not needed is an error.
    search(1)  # type: ignore[arg-type]
    await fetch()  # type: ignore[call-arg]
"""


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


def source_nodes():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            yield path, node


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path, node in source_nodes():
        if isinstance(node, ast.ClassDef):
            homes[node.name.lstrip("_")].append(path.relative_to(ROOT / "src" / "sieveline"))
    adapters = homes.pop("Sieveline")  # the public name of each framework's adapter
    assert {path.parts[0] for path in adapters} == {"integrations"}
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def imported_names():
    """Every `module` and `module.name` that the source imports."""
    for _, node in source_nodes():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_third_party_import_is_declared():
    extras = [PROJECT["optional-dependencies"][name] for name in EXTRAS]
    declared = {
        re.match(r"[\w-]+", line)[0]
        for lines in [PROJECT["dependencies"], *extras]
        for line in lines
    }
    declared.add("fastmcp-slim")  # which holds the code of the package "fastmcp"
    files = (file.parts for name in declared for file in metadata.files(name))
    provided = {(*parts[:-1], parts[-1].partition(".")[0]) for parts in files}
    provided |= {parts[:length] for parts in provided for length in range(1, len(parts))}
    provided.add(("opentelemetry", "logs"))  # for types only; it is "_logs" before 1.46
    for name in set(imported_names()):
        parts = tuple(name.split("."))
        if parts[0] not in (*sys.stdlib_module_names, "sieveline"):
            depth = 2 if parts[0] in ("google", "opentelemetry") else 1  # shared by many packages
            assert parts[:depth] in provided, name


@pytest.mark.parametrize(
    "extra", sorted(PROJECT["optional-dependencies"].keys() - {"test", "lint", "bench"})
)
def test_a_missing_extra_says_what_to_install(extra):
    module, code = EXTRAS[extra]
    grpc = {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    script = f"import os, sys, sieveline; GRPC = {grpc}; sys.modules[{module!r}] = None; {code}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.endswith(f"in sieveline's checkout, run pip install '.[{extra}]'\n")


def test_shaped_keeps_a_tools_types(tmp_path):
    (tmp_path / "tools.py").write_text(USERS_FILE)
    # Reading the types of other libraries would take most of the time.
    skipped = ["numpy", "opentelemetry", "structlog", "tiktoken", "requests", "google"]
    patterns = ",".join(f"{name}.*" for name in skipped)
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\n[mypy-{patterns}]\nfollow_imports = skip"
    )
    command = [sys.executable, "-m", "mypy", "tools.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
