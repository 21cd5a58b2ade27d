"""What `redact` takes out of API responses, source files and generated ids, and how long it takes.

python -m benchmarks.redaction DATA [FOLDER ...]
"""

import argparse
import base64
import json
import lzma
import random
import string
import time
import uuid
from collections import Counter
from pathlib import Path

from benchmarks.timing import duration, header, peak_bytes, row
from sieveline import redact, stage, trace
from sieveline.records.fields import lookup
from sieveline.records.strings import strings_in
from sieveline.stages.redact import CREDENTIALS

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
    "names of passwords": "password=f(",
    "URLs with no host": "://a:",
    "terminal codes": "\x1b[1mx",
    "backslashes": "\\",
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


def folders(roots: list[Path]) -> None:
    header("Files changed", "Folder", "Text files", "By credentials", "Kinds", "By cards")
    credentials, cards = stage(redact, kinds=CREDENTIALS), stage(redact, kinds="card")
    for root in roots:
        files = changed = with_cards = 0
        kinds = Counter()
        for path in root.rglob("*"):
            is_installed = "site-packages" in path.relative_to(root).parts
            if not path.is_file() or path.is_symlink() or is_installed:
                continue
            try:
                records = [{"text": path.read_bytes().decode()}]
            except UnicodeDecodeError:
                continue
            files += 1
            with_cards += cards(records) != records
            if credentials(records) != records:
                changed += 1
                with trace() as traced:
                    credentials(records)
                kinds.update(each["kind"] for each in traced.audit()["stages"][0]["redactions"])
        listed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        row(root.name, files, changed, listed, with_cards)


def passwords() -> None:
    forms = {
        "environment dump": lambda value: f"HOME=/root\nDB_PASSWORD={value}\nTERM=xterm",
        "the same in JSON": lambda value: json.dumps([f"A=1\nDB_PASSWORD={value}\nB=2"]),
        "JSON field": lambda value: json.dumps({"password": value}),
        "YAML, unquoted": lambda value: f"db:\n  password: {value}\n",
        "URL, unescaped": lambda value: f"postgresql://shop:{value}@db/orders",
    }
    letters = string.ascii_letters + string.digits
    alphabets = (letters, letters + "!@#$%^&*", letters + string.punctuation)
    header("Random passwords replaced exactly", "Form", "Letters, digits", "!@#$%^&*", "Any ASCII")
    rng = random.Random(7)
    for name, form in forms.items():
        shares = []
        for alphabet in alphabets:
            records = [{"text": form("".join(rng.choices(alphabet, k=16)))} for _ in range(2000)]
            right = redact(records).count({"text": form("[redacted:password]")})
            shares.append(f"{right / len(records):.1%}")
        row(name, *shares)


def build_logs(path: Path) -> None:
    with lzma.open(path) as lines:
        logs = [json.loads(line)["text"] for line in lines]
    credentials = stage(redact, kinds=CREDENTIALS)
    clean = [log for log in logs if credentials([{"text": log}]) == [{"text": log}]]
    header("Credentials in build logs", "Logs", "Count", "MB/s of CPU time")
    for name, texts in {"all": logs, "with no credential": clean}.items():
        start = time.thread_time()
        for text in texts:
            credentials([{"text": text}])
        row(name, len(texts), f"{sum(map(len, texts)) / 1e6 / (time.thread_time() - start):.0f}")

    header("The logs as one ASCII text", "MB", "CPU time", "Extra memory, times its size")
    joined = "".join(logs).encode("ascii", "replace").decode()[: 10**7] + "\nDB_PASSWORD=hunter2\n"
    for times in (1, 10):
        records = [{"text": joined * times}]
        start = time.thread_time()
        credentials(records)
        taken = time.thread_time() - start
        peak = peak_bytes(credentials, records)
        row(10 * times, duration(taken), f"{peak / len(records[0]['text']):.2f}")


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
    parser.add_argument("data", type=Path, help="the folder that holds tool_outputs/ and logs/")
    parser.add_argument("folders", type=Path, nargs="*", help="source trees to count changes in")
    given = parser.parse_args()
    real = responses(given.data / "tool_outputs")
    folders(given.folders)
    look_alikes()
    passwords()
    build_logs(given.data / "logs" / "build_logs.jsonl.xz")
    speed(real)


if __name__ == "__main__":
    main()
