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
from sieveline.results.python import PythonValue


def shaped_tokens(document, response, count):
    return sum(map(count, Policy.from_dict(document).shape(response).blocks))


def main(data):
    count = tokens.tiktoken_tokenizer("o200k_base")
    savings = []
    for path in sorted((data / "tool_outputs").glob("*.json")):
        if path.name == "manifest.json":
            continue
        response = json.loads(path.read_bytes())
        document = tomllib.loads(draft(PythonValue(response).result))
        [rule] = document["tools"]
        drafted = Policy.from_dict(document).shape(response).value
        # Without its budget, on what the draft sent: the same records in both formats.
        plain = {"records": rule.get("records"), "stages": []}
        before = shaped_tokens({"tools": [plain]}, drafted, count)
        after = shaped_tokens({"tools": [{**plain, "format": "table"}]}, drafted, count)
        savings.append(1 - after / before)
        print(f"{path.stem:28} {before:6} {after:6} {savings[-1]:6.1%}")
    print(f"mean {mean(savings):.1%}, least {min(savings):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
