"""Runs the examples of each page, in order, in a new process and an empty folder."""

import doctest
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import sieveline.stages

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, request):
    if "tiktoken" in "".join(page.read_text().split("```")[1::2]):
        request.getfixturevalue("o200k")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, ROOT / "tests" / "support" / "run_page.py", page],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "PYTHONSAFEPATH": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = "".join(page.read_text().split("```")[::2])
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_docstring_examples():
    modules = pkgutil.walk_packages(sieveline.stages.__path__, "sieveline.stages.")
    results = [doctest.testmod(import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


def test_every_page_is_linked_from_the_readme_or_one_of_its_pages():
    def linked_from(page):
        targets = re.findall(r"\]\((?!\w+:)([^)#]+\.md)", page.read_text())
        return {(page.parent / target).resolve() for target in targets}

    readme, *pages = (page.resolve() for page in PAGES)
    chosen = linked_from(readme) & set(pages)
    assert set(pages) <= chosen.union(*map(linked_from, chosen))
