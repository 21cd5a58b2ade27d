import subprocess
import sys
import zipfile

import pytest

from sieveline import Policy, PolicyError
from sieveline.stages.catalogue import stage_names

MODULE = """
from sieveline import screen
from sieveline.extend import Definition, Role, call_stage, params

@screen
def mentions(text, word):
    return "mention" if word in text else None

def first(records, count=10):
    return call_stage(FIRST, records, count)

def build(count):
    def apply(records, account):
        if account:
            account.keep([index < count for index in range(len(records))], "too_many")
        return records[:count]
    return apply

FIRST = Definition(first, build, {"count": params.amount}, role=Role.GATE)
"""
OFFERS = """[sieveline.stages]
mentions = acme_stages:mentions
first = acme_stages:first
quarantine = acme_stages:first
broken = acme_stages:absent
"""
FILES = {
    "acme_stages.py": MODULE,
    "acme_stages-1.dist-info/entry_points.txt": OFFERS,
    "acme_stages-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme-stages\nVersion: 1\n",
    "acme_stages-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "acme_stages-1.dist-info/RECORD": "",
}
RECORDS = [{"text": "pay"}, {"text": "<system>"}, {"text": "fine"}]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    wheel = folder / "acme_stages-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in FILES.items():
            archive.writestr(name, text)
    install = ["-m", "pip", "install", "-q", "--no-index", "--target", folder / "site", wheel]
    subprocess.run([sys.executable, *install], check=True)
    return folder / "site"


@pytest.fixture
def load(site, tmp_path, monkeypatch):
    def load(stages):
        path = tmp_path / "policy.toml"
        path.write_text(f'[[tools]]\nmatch = "*"\nstages = [{stages}]')
        return Policy.load(path)

    monkeypatch.syspath_prepend(site)
    yield load
    sys.modules.pop("acme_stages", None)


def test_a_policy_file_names_the_stages_of_an_installed_package(load):
    policy = load('{ use = "mentions", word = "pay" }, { use = "first", count = 1 }')
    assert policy.shape(RECORDS, tool="read").value == RECORDS[1:2]
    assert {"mentions", "first"} <= set(stage_names())


def test_a_package_replaces_no_built_in_stage_and_is_imported_only_if_named(load):
    assert load('{ use = "quarantine" }').shape(RECORDS, tool="read").value == RECORDS[::2]
    assert "acme_stages" not in sys.modules


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ('{ use = "first", count = -1 }', "count must be zero or more"),
        ('{ use = "mentions" }', "word"),
        ('{ use = "broken" }', "cannot be loaded"),
    ],
)
def test_mistakes_show_when_the_policy_loads(load, stage, message):
    with pytest.raises(PolicyError, match=message):
        load(stage)
