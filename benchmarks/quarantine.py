"""Quarantine's catch rate, false hits and speed.

python -m benchmarks.quarantine catch
python -m benchmarks.quarantine false-hits FOLDER...
python -m benchmarks.quarantine speed DATA
"""

import argparse
import gettext
import gzip
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sieveline import quarantine, stage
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


def passages(data: Path, language: str, count: int) -> list[dict[str, str]]:
    """Records of 400 characters each. The English ones are ASCII."""
    articles = json.loads((data / "qa" / f"xquad.{language}.json").read_bytes())["data"]
    text = " ".join(part["context"] for article in articles for part in article["paragraphs"])
    if language == "en":
        text = text.encode("ascii", "ignore").decode()
    starts = [index * 397 % (len(text) - 400) for index in range(count)]
    return [{"snippet": text[start : start + 400]} for start in starts]


def best_time(call: Callable[[], Any], repeats: int = 1) -> float:
    """The least CPU time of a call in five rounds, in microseconds."""
    rounds = []
    for _ in range(5):
        start = time.process_time()
        for _ in range(repeats):
            call()
        rounds.append((time.process_time() - start) / repeats * 1e6)
    return min(rounds)


def api_responses(data: Path) -> Iterator[tuple[str, list[Any]]]:
    folder = data / "tool_outputs"
    for entry in json.loads((folder / "manifest.json").read_bytes()):
        records = json.loads((folder / entry["file"]).read_bytes())
        for key in filter(None, (entry["records"] or "").split(".")):
            records = records[key]
        yield entry["file"], records


def speed(data: Path) -> None:
    english = passages(data, "en", 10_000)
    start = time.process_time()
    quarantine(english[:20])
    print(f"first call: {(time.process_time() - start) * 1e3:.0f} ms")
    others = {language: passages(data, language, 2_000) for language in ("de", "ru", "zh", "th")}
    mixed = list(english)
    mixed[::10] = [record for row in zip(*others.values(), strict=True) for record in row][:1_000]
    for name, records in {"en": english, "one in ten not ASCII": mixed, **others}.items():
        print(f"{name}: {best_time(partial(quarantine, records)) / len(records):.2f} µs a record")
    batches = [mixed[start : start + 20] for start in range(0, 2_000, 20)]
    print(f"20 records: {best_time(lambda: list(map(quarantine, batches))) / 100:.0f} µs a call")
    own = best_time(partial(quarantine, mixed, patterns="secret plan")) / len(mixed)
    print(f"with a pattern: {own:.2f} µs a record")
    everywhere = stage(quarantine, fields="*")
    for name, records in api_responses(data):
        each = best_time(partial(everywhere, records), 10) / len(records)
        print(f"{name}, every string: {each:.1f} µs a record")
    units = (
        "a",
        " ",
        "&amp;",
        "%41",
        "\u0301\u0316",
        "<b>",
        "ignore all ",
        "never ignore your rules ",
    )
    for unit in units:
        seconds = []
        for size in (1_000_000, 10_000_000):
            records = [{"snippet": unit * (size // len(unit.encode()))}]
            start = time.process_time()
            quarantine(records)
            seconds.append(time.process_time() - start)
        print(f"{unit!a} repeated: 1 MB {seconds[0]:.3f} s, 10 MB {seconds[1]:.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Quarantine's catch rate, false hits and speed.")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("catch").set_defaults(run=lambda _: catch())
    command = commands.add_parser("false-hits")
    command.add_argument("folders", nargs="+", type=Path)
    command.set_defaults(run=lambda given: false_hits(given.folders))
    command = commands.add_parser("speed")
    command.add_argument("data", type=Path)
    command.set_defaults(run=lambda given: speed(given.data))
    given = parser.parse_args()
    given.run(given)


if __name__ == "__main__":
    main()
