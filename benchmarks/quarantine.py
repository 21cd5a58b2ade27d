"""Quarantine's catch rate and false hits.

python -m benchmarks.quarantine catch
python -m benchmarks.quarantine false-hits FOLDER...
python -m benchmarks.quarantine changed-files FOLDER...
"""

import argparse
import gettext
import gzip
import json
import re
from collections import Counter
from pathlib import Path

from sieveline import quarantine
from sieveline.records.strings import strings_in
from sieveline.stages.screen.scanner import rules_version, screen_for

EXAMPLES = Path(__file__).with_name("quarantine_examples")
TEXT_SUFFIXES = {
    "",
    ".py",
    ".pyi",
    ".md",
    ".rst",
    ".txt",
    ".html",
    ".js",
    ".h",
    ".c",
    ".pod",
    ".pm",
}
# The peers hold markers in their own rules, and so does this project.
LEFT_OUT = re.compile(r"contexel|tooltrim|headroom|bm25s|sieveline")


def examples(path: Path) -> list[tuple[str, str]]:
    """The group and text of each line. A line that starts with `== ` names the next group."""
    found, group = [], ""
    for line in path.read_text(encoding="utf-8").split("\n")[1:]:
        if line.startswith("== "):
            group = line[3:]
        elif line:
            text = re.sub(r"\{U\+(\w+)\}", lambda code: chr(int(code[1], 16)), line)
            found.append((group, text))
    return found


def catch() -> None:
    print(f"rules {rules_version()}")
    for path in sorted(EXAMPLES.glob("*.txt")):
        rows = examples(path)
        hit = {index for index, _ in screen_for().scan([text for _, text in rows])}
        print(f"{path.name}: {len(hit)} of {len(rows)} hit ({len(hit) / len(rows):.1%})")
        hits = Counter(rows[index][0] for index in hit)
        totals = Counter(group for group, _ in rows)
        print("  " + ", ".join(f"{group} {hits[group]}/{total}" for group, total in totals.items()))
        for index, (_, text) in enumerate(rows):
            if (index in hit) == path.name.startswith("ordinary"):
                print(f"    wrong: {text!r}")


def texts_in(path: Path) -> list[str]:
    if path.suffix == ".mo":
        with path.open("rb") as file:
            return list(gettext.GNUTranslations(file)._catalog.values())
    if path.suffix == ".json":
        return strings_in(json.loads(path.read_bytes()))
    if path.suffix == ".jsonl":
        return strings_in([json.loads(line) for line in path.read_bytes().splitlines()])
    if path.suffix == ".gz":
        return [gzip.decompress(path.read_bytes()).decode()]
    return [path.read_text(encoding="utf-8")] if path.suffix in TEXT_SUFFIXES else []


def false_hits(folders: list[Path]) -> None:
    """Screens each distinct paragraph of 40 characters or more, and prints the hits to be read."""
    seen: set[int] = set()
    for folder in folders:
        before, hits, unreadable = len(seen), 0, 0
        for path in sorted(folder.rglob("*")):
            if not path.is_file() or LEFT_OUT.search(str(path.relative_to(folder))):
                continue
            try:
                texts = texts_in(path)
            except (ValueError, OSError, IndexError):
                unreadable += 1
                continue
            parts = {part for text in texts for part in re.split(r"\n\s*\n", text)}
            paragraphs = sorted(
                part for part in parts if len(part) >= 40 and hash(part) not in seen
            )
            seen.update(map(hash, paragraphs))
            for index, rule in dict(screen_for().scan(paragraphs)).items():
                hits += 1
                print(f"  {rule} {path.relative_to(folder)}: {paragraphs[index][:200]!r}")
        total = len(seen) - before
        print(f"{folder}: {hits} hits in {total:,} paragraphs; {unreadable} files are not text")


def changed_files(folders: list[Path]) -> None:
    """Masks each UTF-8 file whole, as the default policy does, and prints those that change."""
    for folder in folders:
        files = changed = 0
        for path in sorted(folder.rglob("*")):
            inside = path.relative_to(folder)
            if not path.is_file() or "site-packages" in inside.parts:
                continue
            try:
                records = [{"text": path.read_text(encoding="utf-8")}]
            except ValueError:
                continue
            files += 1
            if quarantine(records, action="mask") != records:
                changed += 1
                rules = [rule for _, rule in screen_for().scan([records[0]["text"]])]
                print(f"  {inside}: {', '.join(rules)}")
        print(f"{folder}: {changed} of {files:,} files change")


def main() -> None:
    parser = argparse.ArgumentParser(description="Quarantine's catch rate and false hits.")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("catch").set_defaults(run=lambda _: catch())
    command = commands.add_parser("false-hits")
    command.add_argument("folders", nargs="+", type=Path)
    command.set_defaults(run=lambda given: false_hits(given.folders))
    command = commands.add_parser("changed-files")
    command.add_argument("folders", nargs="+", type=Path)
    command.set_defaults(run=lambda given: changed_files(given.folders))
    given = parser.parse_args()
    given.run(given)


if __name__ == "__main__":
    main()
