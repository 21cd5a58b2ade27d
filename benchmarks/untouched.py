"""How many files of a folder the default policy changes, though they fit its budget.

python -m benchmarks.untouched FOLDER...
"""

import sys
from collections import Counter
from pathlib import Path

import sieveline

NOT_SOURCE = {"__pycache__", "site-packages"}


def texts_in(folder):
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or NOT_SOURCE.intersection(path.relative_to(folder).parts):
            continue
        try:
            yield path, path.read_bytes().decode()
        except UnicodeDecodeError:
            continue


def main(folders):
    policy = sieveline.Policy.default(max_tokens=10**9)
    for folder in map(Path, folders):
        files, causes = 0, Counter()
        for path, text in texts_in(folder):
            files += 1
            with sieveline.trace() as recorded:
                shaped = policy.shape(text)
            if not shaped.untouched:
                cause = ", ".join(sorted(causes_in(recorded.runs[0])))
                causes[cause] += 1
                print(f"  {path.relative_to(folder)}: {cause}")
        print(f"{folder}: {causes.total()} of {files:,} changed; {dict(causes)}")


def causes_in(run):
    redactions = [found for step in run.steps for found in step.details.get("redactions", ())]
    return {hit.rule for hit in run.hits} | {found["kind"] for found in redactions}


if __name__ == "__main__":
    main(sys.argv[1:])
