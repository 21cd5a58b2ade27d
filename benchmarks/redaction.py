"""What `redact` takes out of real API responses and of generated ids, and how long it takes.

python -m benchmarks.redaction DATA
"""

import argparse
import base64
import json
import random
import time
import uuid
from collections import Counter
from pathlib import Path

from benchmarks.timing import duration, header, row
from sieveline import redact, stage, trace
from sieveline.records.fields import lookup
from sieveline.records.strings import strings_in

GENERATED = 20_000
AWKWARD = {
    "plain words": "the quick brown fox ",
    "one address after another": "ann@example.com ",
    "a mailbox with no end": "a.",
    "a domain with no end": "a@1.",
    "digits": "4",
    "groups of digits": "4444 ",
    "key headers": "-----BEGIN PRIVATE KEY----- ",
    "token starts": "eyJsk-",
}


def responses(folder: Path) -> list[dict]:
    header("Real API responses", "Response", "Strings", "Redactions")
    everything = []
    for entry in json.loads((folder / "manifest.json").read_bytes()):
        response = json.loads((folder / entry["file"]).read_bytes())
        records = lookup(response, entry["records"]) if entry["records"] else response
        with trace() as traced:
            redact(records)
        found = traced.audit()["stages"][0].get("redactions", [])
        listed = ", ".join("{count} {kind} in {field}".format(**each) for each in found)
        row(entry["file"], len(strings_in(records)), listed or "none")
        everything += records
    return everything


def look_alikes() -> None:
    rng = random.Random(0)

    def digits(count: int) -> str:
        return str(rng.randrange(10 ** (count - 1), 10**count))

    makers = {
        "UUID": lambda: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "hash": lambda: rng.randbytes(rng.choice([8, 16, 20, 32])).hex(),
        "base64": lambda: base64.urlsafe_b64encode(rng.randbytes(150)).decode(),
        "version": lambda: f"pkg@{digits(1)}.{digits(2)}.{digits(1)}-rc.next",
        "timestamp": lambda: str(rng.randrange(10**9, 2 * 10**9)) + digits(rng.choice([3, 6, 9])),
        "decimal": lambda: repr(rng.random()),
        "hyphenated order number": lambda: f"{digits(3)}-{digits(7)}-{digits(7)}",
        "16 digits after 'order'": lambda: f"order {digits(16)}",
        "13 digits alone": lambda: digits(13),
        "16 digits alone": lambda: digits(16),
        "19 digits alone": lambda: digits(19),
    }
    header(f"Look-alikes, {GENERATED:,} of each", "Kind", "Redacted")
    for name, make in makers.items():
        records = [{"text": make()} for _ in range(GENERATED)]
        changed = Counter(new != old for new, old in zip(redact(records), records, strict=True))
        row(name, f"{changed[True] / GENERATED:.2%}")


def seconds(records: list[dict], rounds: int) -> str:
    redacting, times = stage(redact), []
    for _ in range(rounds):
        start = time.thread_time()
        redacting(records)
        times.append(time.thread_time() - start)
    return duration(min(times))


def speed(real: list[dict]) -> None:
    header("CPU time, best of several", "Records", "20", "10,000")
    mixed = random.Random(0).choices(real, k=10_000)
    addressed = [{"id": n, "text": f"Reply to user{n}@example.com today"} for n in range(10_000)]
    for name, records in {"real": mixed, "an address in each": addressed}.items():
        row(name, seconds(records[:20], 50), seconds(records, 3))
    header("CPU time for one field", "Text", "1 MB", "10 MB")
    for name, unit in AWKWARD.items():
        texts = (unit * (size // len(unit)) + " ann@example.com" for size in (10**6, 10**7))
        row(name, *(seconds([{"text": text}], 1) for text in texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds tool_outputs/")
    real = responses(parser.parse_args().data / "tool_outputs")
    look_alikes()
    speed(real)


if __name__ == "__main__":
    main()
