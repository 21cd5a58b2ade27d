"""The audit log: what an append costs, questions on a large log, and the durability trials.

python -m benchmarks.audit [append] [commands] [questions] [signing] [users] [trials]
    [--runs N] [--folder DIR]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import sieveline as sl
from benchmarks import audit_evidence, audit_trials, audit_upheaval
from benchmarks.timing import duration, header, row
from sieveline.audit.audit_log import AuditLog
from tests.support.opensearch import cluster
from tests.support.servers import receiving

PIPE = sl.pipeline(
    [
        sl.stage(sl.allowlist, field="source", allowed=["docs", "wiki"]),
        sl.stage(sl.quarantine),
        sl.stage(sl.select, fields=["url", "title", "snippet"]),
        sl.stage(sl.dedupe, key="title"),
        sl.stage(sl.rescore, query="connection timeout"),
        sl.stage(sl.rank, by="score"),
        sl.stage(sl.truncate_field, field="snippet", max_tokens=40),
        sl.stage(sl.trim_to_budget, max_tokens=600),
    ],
    id_field="url",
)
AUDIT = [sys.executable, "-m", "sieveline", "audit"]
COMMANDS = [
    "checkpoint",
    "list",
    "list --json",
    "show RUN",
    "why ID",
    "verify",
    "replay",
    "report -o report.html",
    "export -o runs.jsonl",
    "export -o runs.csv",
    "export --to URL",
    "ship --to INDEX",
    "prune --before now",
]
CAPTURED = 100
# A process's peak memory starts from its parent's, so a small process starts the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
"""


def url(number):
    return f"https://docs.example.com/guides/page-{number}"


def records(count):
    return [
        {
            "url": url(n),
            "source": ("docs", "wiki", "docs", "web")[n % 4],
            "title": f"Guide {n - (n % 7 == 1)}",
            "snippet": "The pool closes a connection that stays idle. " * 7 + "timeout " * (n % 5),
        }
        for n in range(count)
    ]


class Keeper(AuditLog):
    def append(self, run, receipt):
        self.last = run, receipt
        return super().append(run, receipt)


def recorded(folder, rows):
    with Keeper(folder / "sample.db") as log, sl.instrument(audit=log, log_level="error"):
        sl.shaped(PIPE, name="search")(lambda: rows)()
    return log.last


def appends(folder, _):
    """Each append is paired with a bare write and sync of 4 KB, the floor for this disk."""
    print("input            append ms   its CPU ms   bare sync ms")
    cases = {
        f"{n:,} records": (records(n), times)
        for n, times in [(20, 2000), (1000, 400), (10_000, 60)]
    }
    cases["one 10 MB field"] = [{**records(1)[0], "snippet": "word " * 2_000_000}], 20
    for name, (rows, times) in cases.items():
        run, receipt = recorded(folder, rows)
        wall, bare, cpu = [], [], 0.0
        with AuditLog(folder / f"{name}.db") as log, open(folder / "bare", "wb", 0) as file:
            for _ in range(times):
                start, start_cpu = time.perf_counter(), time.process_time()
                log.append(run, receipt)
                middle, cpu = time.perf_counter(), cpu + time.process_time() - start_cpu
                os.pwrite(file.fileno(), bytes(4096), 0)
                os.fsync(file.fileno())
                wall.append(middle - start)
                bare.append(time.perf_counter() - middle)
        figures = statistics.median(wall), cpu / times, statistics.median(bare)
        print(f"{name:<16}" + "".join(f"{1000 * figure:>11.3f}  " for figure in figures))


def fill(path, sample, first, last, **options):
    """Runs of 20 records, where each id is seen by about 20 runs."""
    run, receipt = sample

    def append(number):
        ids = [url(number + n) for n in range(20)]
        log.append(run._replace(id=os.urandom(16).hex(), ids=ids), receipt)

    with AuditLog(path, **options) as log, ThreadPoolExecutor(16) as pool:
        for start in range(first, last, 1000):
            list(pool.map(append, range(start, min(start + 1000, last))))


class Measured(NamedTuple):
    output: bytes
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def measured(*command):
    done = subprocess.run([sys.executable, "-Sc", MEASURE, *command], capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return Measured(done.stdout, *map(float, done.stderr.split()[-3:]))


def commands(data=None):
    """Each command's wall time, from start to exit. The logs are made here, so `data` is unused."""
    sizes = 100, 10_000
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        collector = stack.enter_context(receiving(lambda *_: None))
        has_cluster = bool(os.environ.get("OPENSEARCH_PREFIX"))
        with ThreadPoolExecutor() as pool:  # the node starts meanwhile, and then lies idle
            logs = pool.submit(lambda: [_log_and_words(folder, runs) for runs in sizes])
            node = stack.enter_context(cluster())[0].url if has_cluster else None
        header("Audit commands", "sieveline audit", *(f"{runs:,} runs" for runs in sizes))
        for command in COMMANDS:
            if command.startswith("ship") and not has_cluster:
                row(f"`{command}`", *["needs OPENSEARCH_PREFIX"] * len(sizes))
                continue
            times = []
            for log, words in logs.result():
                words |= {"URL": collector, "INDEX": f"{node}/{log.stem}"}
                line = (words.get(word, word) for word in command.split())
                times.append(measured(*AUDIT, *line, "--audit", log).seconds)
            row(f"`{command}`", *map(duration, times))
    print(f"\nOne timing each. A run has 20 records and 8 stages; {CAPTURED} runs are captured.")


def _log_and_words(folder, runs):
    """A log, and what the words of `COMMANDS` stand for with it."""
    log, sample = folder / f"{runs}.db", recorded(folder, records(20))
    fill(log, sample, 0, runs - CAPTURED)
    fill(log, sample, runs - CAPTURED, runs, capture=True)
    [last] = json.loads(measured(*AUDIT, "list", "--json", "--limit=1", "--audit", log).output)
    files = {name: folder / name for name in ("runs.jsonl", "runs.csv", "report.html")}
    return log, {"RUN": last["run_id"], "ID": url(runs // 2), **files}


def questions(folder, runs):
    path, lines, sample = folder / "large.db", folder / "large.jsonl", recorded(folder, records(20))
    for first, last in [(0, runs // 10), (runs // 10, runs)]:
        fill(path, sample, first, last)
        _, seconds, _, megabytes = measured(*AUDIT, "verify", "--audit", path)
        print(f"verify, {last:,} runs: {seconds:.2f} s, {megabytes:.0f} MB at most")
    print(f"the log takes {path.stat().st_size / runs:,.0f} bytes a run")
    subprocess.run([*AUDIT, "export", "--audit", path, "--output", lines], check=True)
    wanted = url(runs // 2)
    why = [*AUDIT, "why", wanted, "--json", "--audit", path]
    jq = ["jq", "-c", "--arg", "id", wanted, "select(.records[].id == $id) | .run_id", lines]
    pairs = [(measured(*why), measured(*jq)) for _ in range(3)]
    ours, theirs = (result[0] for result in pairs[0])
    found = {answer["run_id"] for answer in json.loads(ours)}
    if not found or found != set(map(json.loads, theirs.split())):
        raise RuntimeError("why and jq disagree")
    ours, theirs = (statistics.median(pair[side][1] for pair in pairs) for side in (0, 1))
    print(f"why: {ours:.2f} s; jq: {theirs:.2f} s; {theirs / ours:.1f} times as fast")


def signing(folder, _):
    rows = records(20)
    tool = sl.shaped(PIPE, name="search")(lambda: rows)
    signed, unsigned = audit_evidence.signing_cost(tool)
    share = f"signing adds {signed / unsigned - 1:.1%}"
    print(f"20 records, everything on: {duration(signed)} of CPU; {share}")


def users(folder, runs):
    path = folder / "users.db"
    audit_evidence.fill_with_users(path, recorded(folder, records(20)), runs)
    print(f"{runs:,} runs take {path.stat().st_size / 1e6:,.0f} MB")
    user = ["--user", "user-7@example.com", "--audit", path]
    for command in (["why", url(2)], ["erase", "--reason", "a benchmark"]):
        found, seconds = audit_evidence.answer(*command, *user)
        count = found["runs"] if command[0] == "erase" else len(found)
        if count != audit_evidence.RUNS_A_USER:
            raise RuntimeError(f"{command[0]} found {count} runs")
        print(f"{command[0]} --user, with {count} runs of theirs: {duration(seconds)}")


def trials(folder, _):
    outcomes = {
        "8 processes together": audit_trials.start_together(folder / "together.db", 8, 10_000),
        "100 kills": audit_trials.kill_at_random(folder / "killed.db", 100),
        "2 MB of space": audit_trials.fill_the_disk(folder / "full.db", 2_000_000),
    }
    for name, (returned, lost, intact) in outcomes.items():
        print(f"{name}: {returned:,} calls returned, {lost} lost, verifies: {intact}")
    harmless = audit_upheaval.trial(folder / "moved" / "a.db", events=audit_upheaval.HARMLESS)
    destructive = audit_upheaval.trial(folder / "restored" / "a.db")
    print(f"8 writers, with kills, a full disk, rotations and moves: {harmless}")
    print(f"the same, with restores and deletions too: {destructive}")
    has_failed = any(found.lost_silently or found.faults for found in (harmless, destructive))
    if has_failed or any(lost or not intact for _, lost, intact in outcomes.values()):
        sys.exit(1)


def main():
    parts = {
        "append": appends,
        "commands": lambda *_: commands(),
        "questions": questions,
        "signing": signing,
        "users": users,
        "trials": trials,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--folder", help="a folder on the disk to measure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        # Commands start from compiled bytecode, as those of an installed package do.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(folder, "bytecode")
        os.environ["XDG_DATA_HOME"] = os.path.join(folder, "data")  # a trial rotates the key
        os.environ.pop("SIEVELINE_AUDIT_KEY", None)
        for name in options.parts or parts:
            parts[name](Path(folder), options.runs)


if __name__ == "__main__":
    main()
