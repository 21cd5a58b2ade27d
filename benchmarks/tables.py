"""What `format = "table"` saves on real API responses, under the policies that `init` drafts.

python -m benchmarks.tables DATA
"""

import json
import sys
import tomllib
from pathlib import Path
from statistics import mean

from sieveline import Policy, tokens
from sieveline.policy.draft import draft
from sieveline.records.fields import lookup
from sieveline.results.python import PythonValue


def saving(document, response, count):
    """The share of tokens that a table saves on what `document` sends of `response`."""
    sent = Policy.from_dict(document).shape(response).value
    rule = {"records": document["tools"][0].get("records"), "stages": []}
    listed, table = (
        Policy.from_dict({"tools": [{**rule, "format": name}]}).shape(sent).text
        for name in ("json", "table")
    )
    return 1 - count(table) / count(listed)


def records_only(document, response):
    """The draft without its budget, and the response without its envelope."""
    [rule] = document["tools"]
    paths = rule.get("records") or []
    records = lookup(response, paths if isinstance(paths, str) else paths[0]) if paths else response
    return {"tools": [{"stages": rule["stages"][:-1]}]}, records


def main(data):
    count = tokens.tiktoken_tokenizer("o200k_base")
    rows = []
    print(f"{'':28} {'records':>8} {'all sent':>9}")
    for path in sorted((data / "tool_outputs").glob("*.json")):
        if path.name == "manifest.json":
            continue
        response = json.loads(path.read_bytes())
        document = tomllib.loads(draft(PythonValue(response).result))
        rows.append(
            [saving(*records_only(document, response), count), saving(document, response, count)]
        )
        print(f"{path.stem:28} {rows[-1][0]:8.1%} {rows[-1][1]:9.1%}")
    for name, summary in ("mean", mean), ("least", min):
        of_records, of_all = map(summary, zip(*rows, strict=True))
        print(f"{name:28} {of_records:8.1%} {of_all:9.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
