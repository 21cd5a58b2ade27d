"""The fleet's audit trail on real OpenSearch nodes: rate, size, an outage, and the loss of a node.

OPENSEARCH_PREFIX=DIR python -m benchmarks.fleet [rate] [outage] [nodes] [--runs N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import sieveline as sl
from benchmarks.audit import AUDIT, PIPE, records
from benchmarks.timing import header, row
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.fleet.shipper import Shipper
from sieveline.audit.fleet.store import FleetStore
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Query
from sieveline.audit.log.verify import verify
from sieveline.audit.queries.answers import why
from tests.support.opensearch import call, cluster
from tests.support.servers import running, wait_until

ROOT = Path(__file__).parents[1]
JAVA = "-Xms512m -Xmx512m"
PHASES = 3
PATIENCE = 900
SOUGHT = "https://docs.example.com/guides/page-7"


def make_runs(runs, size=20, first=0):
    """Ids are drawn from a million pages, since the same few would compress to nothing."""
    rows = records(size)
    search = sl.shaped(PIPE, name="search")(lambda: rows)
    for number in range(first, first + runs):
        for position, record in enumerate(rows):
            page = hash((number, position)) % 1_000_000 if number % 100 else position
            record["url"] = f"https://docs.example.com/guides/page-{page}"
        search()


def writer(path, runs, url=None):
    """Writes a share of the runs for each line on stdin, and ends with stdin."""
    with sl.instrument(audit=AuditLog(path, ship_to=url), log_level="error"):
        for phase, _ in enumerate(sys.stdin):
            start, end = (int(runs) * share // PHASES for share in (phase, phase + 1))
            make_runs(end - start, first=start)


class Fleet:
    """Four writers. Two ship in the background, and two have `ship --follow` beside them."""

    def __init__(self, stack, folder, url, runs):
        self.url, self.each, self._stack = url, runs // 4, stack
        self.paths = [folder / f"host{number}.db" for number in range(4)]
        for path in self.paths:
            AuditLog(path).close()
        self.logs = [stack.enter_context(closing(LocalStore(path))) for path in self.paths]
        program = "import sys, benchmarks.fleet as f; f.writer(*sys.argv[1:])"
        self._writers = [
            stack.enter_context(
                running(
                    [sys.executable, "-c", program, path, self.each, *[url][: number // 2]],
                    stdin=subprocess.PIPE,
                    cwd=ROOT,
                )
            )
            for number, path in enumerate(self.paths)
        ]
        self.followers = [self.follow(0), self.follow(1)]

    def follow(self, host):
        command = [*AUDIT, "ship", "--follow", "--audit", self.paths[host], "--to", self.url]
        return self._stack.enter_context(running(command))

    def write_a_phase(self):
        for process in self._writers:
            process.stdin.write(b"\n")
            process.stdin.flush()

    def cursors(self):
        return [max(log.cursors().values(), default=0) for log in self.logs]

    def wait_for(self, entries, hosts=range(4)):
        what = f"{entries} entries from each host"
        wait_until(lambda: all(self.cursors()[host] >= entries for host in hosts), PATIENCE, what)

    def heads(self):
        return [Checkpoint.parse(log.head(*log.logs()).checkpoint) for log in self.logs]

    def outcome(self):
        self.wait_for(self.each)
        for process in self._writers:
            process.stdin.close()
        written = Counter(e.hash for log in self.logs for e in log.find(Query()))
        local = [answer for log in self.logs for answer in why(log, SOUGHT)]
        local.sort(key=lambda answer: (answer["time"], answer["run_id"]))
        with closing(FleetStore(self.url)) as store:
            stored = Counter(entry.hash for entry in store.find(Query()))
            verify_seconds, verdict = timed(verify, store, self.heads())
            why_seconds, answers = timed(why, store, SOUGHT)
        return {
            "runs": written.total(),
            "missing": (written - stored).total(),
            "surplus": (stored - written).total(),
            "verifies": verdict.intact,
            "verify seconds": round(verify_seconds, 1),
            "why agrees": answers == local,
            "why answers": len(answers),
            "why seconds": round(why_seconds, 2),
            "after tampering": self.tamper(),
        }

    def tamper(self):
        """What `verify` says of each host, after an edit, a removal, a cut tail, and nothing."""
        edited, holed, cut, _ = heads = self.heads()

        def document(head, seq):
            return f"{self.url}/_doc/{head.log}:{seq}?routing={head.log}"

        middle = self.each // 2
        source = call("GET", document(edited, middle))["_source"]
        body = source["body"].replace("not_allowed", "over_budget")
        call("PUT", document(edited, middle), {**source, "body": body})
        call("DELETE", document(holed, middle))
        call("DELETE", document(cut, cut.seq))
        with closing(FleetStore(self.url)) as store:
            found = {log.log: log.faults for log in verify(store, heads).logs}
        return [[fault.text for fault in found[head.log]] for head in heads]


def conclude(outcome):
    print(json.dumps(outcome, indent=1))
    is_exact = not outcome["missing"] and not outcome["surplus"]
    finds_tampering = list(map(len, outcome["after tampering"])) == [1, 1, 1, 0]
    if not (is_exact and outcome["verifies"] and outcome["why agrees"] and finds_tampering):
        sys.exit("the trial failed")


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def outage_trial(node, folder, runs):
    """The node is killed while runs ship, and a shipper while it works through the backlog."""
    with ExitStack() as stack:
        fleet = Fleet(stack, folder, f"{node.url}/outage", runs)
        fleet.write_a_phase()
        fleet.wait_for(fleet.each // PHASES // 2)
        fleet.write_a_phase()
        node.kill()
        reached = fleet.cursors()
        node.start()
        node.wait()
        fleet.write_a_phase()
        fleet.wait_for(reached[0] + 1, hosts=[0])
        fleet.followers[0].kill()
        killed_at = fleet.cursors()[0]
        fleet.follow(0)
        return {"node killed at": sum(reached), "shipper killed at": killed_at, **fleet.outcome()}


def outage(folder, runs):
    with cluster(1, JAVA) as [node]:
        conclude(outage_trial(node, folder, runs or 100_000))


def nodes(folder, runs):
    """The node with the primary copy is killed, and never comes back."""
    with cluster(3, JAVA) as three, ExitStack() as stack:
        AuditLog(folder / "empty.db").close()
        with closing(Shipper(folder / "empty.db", f"{three[0].url}/nodes", print)) as shipper:
            shipper.ship()  # makes the index
        call("GET", f"{three[0].url}/_cluster/health/nodes?wait_for_status=green&timeout=80s")
        copies = call("GET", f"{three[0].url}/_cat/shards/nodes?format=json")
        [primary] = (copy["node"] for copy in copies if copy["prirep"] == "p")
        lost, entrance, _ = sorted(three, key=lambda node: node.name != primary)
        fleet = Fleet(stack, folder, f"{entrance.url}/nodes", runs or 100_000)
        for _ in range(PHASES):
            fleet.write_a_phase()
        fleet.wait_for(fleet.each // PHASES)
        lost.kill()
        facts = {"copies": len(copies), "node killed at": sum(fleet.cursors())}
        facts["seconds until all had two copies"] = round(timed(fleet.wait_for, fleet.each)[0])
        conclude({**facts, **fleet.outcome()})


def rate(folder, runs):
    """Writing and shipping take turns. The first rounds only warm the node's compiler."""
    runs, warming, rounds = runs or 10_000, 2, 3
    header("One writer, one shipper", "Records", "Written/s", "Shipped/s", "Ratio", "Bytes a run")
    with cluster(1, JAVA) as [node]:
        for size, count in (20, runs), (200, runs // 10):
            path, url, times = folder / f"rate{size}.db", f"{node.url}/rate{size}", []
            with (
                AuditLog(path) as log,
                sl.instrument(audit=log, log_level="error"),
                closing(Shipper(path, url, print)) as shipper,
            ):
                for turn in range(warming + rounds):
                    writing, _ = timed(make_runs, count, size, turn * count)
                    times.append((writing, timed(shipper.ship)[0]))
            times = times[warming:]
            for action in ("_forcemerge?max_num_segments=1", "_refresh", "_flush"):
                call("POST", f"{url}/{action}")
            segments = call("GET", f"{node.url}/_cat/segments/rate{size}?format=json&bytes=b")
            stored = sum(int(segment["size"]) for segment in segments) // shipper.shipped
            row(
                size,
                *(f"{count / statistics.median(side):,.0f}" for side in zip(*times, strict=True)),
                f"{statistics.median(writing / shipping for writing, shipping in times):.1f}",
                f"{stored:,} in the index, {path.stat().st_size // shipper.shipped:,} in the file",
            )


def main():
    parts = {"rate": rate, "outage": outage, "nodes": nodes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--runs", type=int)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments.runs)


if __name__ == "__main__":
    main()
