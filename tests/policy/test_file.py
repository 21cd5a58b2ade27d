import pytest

from sieveline import Policy, PolicyError
from sieveline.policy.lint import warnings_for

VALID = """name = "research"

[[tools]]
match = "search_*"
records = "items"
id_field = "url"
stages = [
  { use = "allowlist", field = "url", allowed = ["*.python.org"], match = "host" },
  { use = "quarantine" },
  { use = "rescore", query = { arg = "q" }, fields = ["title", "snippet"] },
  { use = "rank", by = "score" },
  { use = "trim_to_budget", max_tokens = 1500 },
]
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "policy.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Policy.load(path)

    return load


def test_defaults(load):
    policy = load(VALID)
    assert (policy.name, policy.mode, policy.unmatched) == ("research", "enforce", "screen")
    assert policy.rules[0].pipeline.stages[1].params["fields"] == ("*",)
    assert warnings_for(policy.rules) == []


def test_a_file_saved_on_windows_reads_the_same(load):
    saved = "\ufeff" + VALID.replace("\n", "\r\n\r\n")
    assert load(saved).rules[0].fingerprint == load(VALID).rules[0].fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1500", "1501"),
        ('"items"', '"hits"'),
        ('name = "research"', 'tokenizer = "estimate"'),
        ('id_field = "url"', 'keep = ["ads"]'),
    ],
)
def test_the_fingerprint_covers_what_changes_a_result(load, old, new):
    assert load(VALID.replace(old, new)).rules[0].fingerprint != load(VALID).rules[0].fingerprint


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name =", "nmae =", "policy.toml: unknown key 'nmae'; did you mean 'name'"),
        ("records =", "record =", "rule 1: unknown key 'record'; did you mean 'records'"),
        ('"rank"', '"os.system"', "rule 1: stage 4: unknown stage 'os.system'"),
        ("max_tokens", "max_token", "stage 5: trim_to_budget: .*'max_token'"),
        ("1500", "-1", "stage 5: trim_to_budget: max_tokens must be zero or more"),
        ("1500", "nan", "must be zero or more"),
        ("1500", '"1500"', "must be a number"),
        ('["*.python.org"]', '{ arg = "hosts" }', "stage 1: allowlist cannot take arg"),
        ('["*.python.org"]', '["https://python.org"]', "stage 1: .*must be a host"),
        ('arg = "q"', 'arg = "q", defualt = ""', "stage 3: unknown key 'defualt'"),
        ('{ use = "quarantine" }', '"quarantine"', "stage 2: a stage is a table"),
        ('name = "research"', 'mode = "watch"', "mode must be one of 'enforce', 'observe'"),
        ('name = "research"', 'tokenizer = "gpt"', "unknown tokenizer 'gpt'"),
        ("[[tools]]", "[tools]", "tools must be a list of tables"),
        ('records = "items"', 'keep = ["ads"]', "needs a records path"),
        ('"research"', "research", "not valid TOML.*line 1"),
        (VALID, "", "it is empty"),
        (VALID, "a = " + "[" * 5000, "nested too deeply|not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_the_place(load, old, new, message):
    with pytest.raises(PolicyError, match=message):
        load(VALID.replace(old, new))


def test_files_that_cannot_be_read(load, tmp_path):
    with pytest.raises(PolicyError, match="save it as UTF-8"):
        load(VALID.encode("utf-16"))
    with pytest.raises(PolicyError, match="over the limit"):
        load("#" * 5_000_000)
    with pytest.raises(PolicyError, match="No such file"):
        Policy.load(tmp_path / "absent.toml")


CLIP = {"use": "truncate_field", "field": "text", "max_tokens": 9}
SCREEN = {"use": "quarantine"}
ALLOW = {"use": "allowlist", "field": "source", "allowed": ["docs"]}
SELECT = {"use": "select", "fields": ["text"]}


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ([CLIP, SCREEN], "truncate_field runs before quarantine"),
        ([CLIP, {"use": "redact"}], "truncate_field runs before redact"),
        ([{"use": "dedupe"}, ALLOW], "dedupe runs before allowlist"),
        ([{"use": "trim_to_budget", "max_tokens": 9}, ALLOW], "trim_to_budget runs before"),
        ([SELECT, ALLOW], "allowlist reads 'source', which an earlier select removed"),
        ([{**SCREEN, "action": "flag"}, SELECT], "select removes the flag 'quarantined'"),
        ([SCREEN, CLIP, SCREEN], None),
        (
            [
                SELECT,
                {"use": "rescore", "query": "x", "fields": "text"},
                {"use": "rank", "by": "score"},
            ],
            None,
        ),
    ],
)
def test_lint(stages, expected):
    warnings = warnings_for(Policy.from_dict({"tools": [{"stages": stages}]}).rules)
    assert [expected in warning for warning in warnings] == ([True] if expected else [])


def test_lint_finds_a_rule_that_never_applies():
    rules = [{"match": match, "stages": []} for match in ("search_*", "search_web", "fetch")]
    assert warnings_for(Policy.from_dict({"tools": rules}).rules) == [
        "rule 2 (search_web): it never applies, because 'search_*' comes first"
    ]


def test_an_endless_dotted_key_is_refused_before_it_is_parsed(tmp_path):
    (tmp_path / "p.toml").write_text("a. 'b' .\"c\"." * 100_000 + "d = 1")
    with pytest.raises(PolicyError, match="over 254 steps"):
        Policy.load(tmp_path / "p.toml")


def test_a_budget_before_any_ranking_is_warned_of():
    cut, order = {"use": "trim_to_budget", "max_tokens": 9}, {"use": "rank", "by": "n"}
    rules = [{"match": "a", "stages": [cut, order]}, {"stages": [order, cut, order]}]
    [warning] = warnings_for(Policy.from_dict({"tools": rules}).rules)
    assert warning.startswith("rule 1 (a): trim_to_budget runs before rank")
