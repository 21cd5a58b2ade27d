"""Search hits made from real text, for timing."""

import json
import random
import re
import sysconfig
from functools import cache
from pathlib import Path

QUERIES = {
    "passages": "boundary layer of the flow",
    "code": "read the file header value",
    "zh": "美国 大学 历史",
    "ru": "история университета в городе",
    "th": "ประวัติศาสตร์ มหาวิทยาลัย",
}
SOURCES = ["docs", "docs", "wiki", "wiki", "kb", "kb", "kb", "docs", "wiki", "web"]
ALLOWED = ["docs", "wiki", "kb"]
FIELDS = ["id", "url", "title", "snippet", "score"]
SNIPPET_CHARS = 400
SIZES = (20, 1_000, 10_000)


@cache
def corpus(data, kind):
    """One long text: abstracts, the standard library's functions, or XQuAD in a language."""
    if kind == "passages":
        files = sorted(Path(data, "relevance").glob("*/docs.jsonl"))
        lines = (line for file in files for line in file.read_text().splitlines())
        return " ".join(json.loads(line)["text"] for line in lines)
    if kind == "code":
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        return "\n".join(file.read_text(errors="replace") for file in files)
    articles = json.loads(Path(data, "qa", f"xquad.{kind}.json").read_text())["data"]
    return " ".join(part["context"] for article in articles for part in article["paragraphs"])


@cache
def _starts(data, kind):
    pattern = r"def " if kind == "code" else r"(?<=[ 。，])\w"
    return [match.start() for match in re.finditer(pattern, corpus(data, kind)[:-SNIPPET_CHARS])]


def hits(data, count, seed=0, kind="passages"):
    """JSON text, so that each timing can parse fresh records. One in ten is a duplicate, and
    one in ten of an English batch is Chinese, Russian, Thai or German."""
    pick = random.Random(f"{kind} {count} {seed}")
    records = []
    for index in range(count):
        if index % 10 == 7:
            records.append({**pick.choice(records), "id": f"hit-{index}"})
            continue
        is_foreign = index % 10 == 3 and kind in ("passages", "code")
        source = pick.choice(["zh", "ru", "th", "de"]) if is_foreign else kind
        start = pick.choice(_starts(data, source))
        snippet = corpus(data, source)[start : start + SNIPPET_CHARS]
        records.append(
            {
                "id": f"hit-{index}",
                "url": f"https://docs.example.com/{kind}/{index}",
                "source": pick.choice(SOURCES),
                "title": snippet[:40],
                "snippet": snippet,
                "score": round(pick.random(), 6),
                "meta": {"shard": index % 7, "tags": ["a", "b"]},
            }
        )
    return json.dumps(records)


def stage_parameters(kind="passages"):
    """The eight stages in order, by name, with parameters that both libraries take."""
    return {
        "allowlist": {"field": "source", "allowed": ALLOWED},
        "quarantine": {},
        "select": {"fields": FIELDS},
        "dedupe": {"key": "url"},
        "rescore": {"query": QUERIES[kind]},
        "truncate_field": {"field": "snippet", "max_tokens": 60},
        "rank": {"by": "score"},
        "trim_to_budget": {"max_tokens": 2000},
    }


FIVE_STAGES = ("select", "dedupe", "truncate_field", "rank", "trim_to_budget")


def build(library, kind="passages", only=None):
    parameters = stage_parameters(kind)
    names = only or parameters
    return library.pipeline([library.stage(getattr(library, n), **parameters[n]) for n in names])


def policy_document(tokenizer="cautious", **rule):
    """The eight stages as a policy."""
    stages = [{"use": name, **values} for name, values in stage_parameters().items()]
    return {"tokenizer": tokenizer, "tools": [{"id_field": "id", "stages": stages, **rule}]}


def write_policy(folder):
    [rule] = policy_document()["tools"]
    tables = (", ".join(f"{k} = {json.dumps(v)}" for k, v in s.items()) for s in rule["stages"])
    listed = ", ".join(f"{{ {table} }}" for table in tables)
    path = Path(folder, "policy.toml")
    path.write_text(f'[[tools]]\nid_field = "id"\nstages = [{listed}]\n')
    return str(path)
