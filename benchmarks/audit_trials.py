"""Trials of the audit log's durability, with real processes, kills and a real limit on space.

Each returns how many calls returned, how many of those the log lacks, and whether it verifies.
"""

import itertools
import os
import random
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import sieveline as sl
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Query
from sieveline.audit.log.verify import verify

DISK_FULL = 3  # a writer's exit status


def start_together(path, processes, runs):
    with ExitStack() as stack:
        writers = [stack.enter_context(_writer(path, runs // processes)) for _ in range(processes)]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        returned = [line for writer in writers for line in writer.stdout]
        if any(writer.wait() for writer in writers):
            raise RuntimeError("a writer failed")
    return _outcome(path, returned)


def kill_at_random(path, kills):
    """The first kills come once a call has returned, and every fifth may land in the set-up."""
    chance, returned = random.Random(0), []
    for number in range(1, kills + 1):
        with _writer(path) as writer:
            writer.stdout.readline()
            writer.stdin.close()
            if number % 5:
                returned.append(writer.stdout.readline())
            time.sleep(chance.uniform(0, 0.1))
            writer.kill()
            returned += writer.stdout
    return _outcome(path, returned)


def fill_the_disk(path, limit=0):
    """`limit` caps the size of each file. Without it, `path` must be on a small file system."""
    with _writer(path, limit=limit) as writer:
        writer.stdout.readline()
        writer.stdin.close()
        returned = list(writer.stdout)
        if writer.wait() != DISK_FULL:
            raise RuntimeError("the writer did not end with AuditError")
    return _outcome(path, returned)


@contextmanager
def _writer(path, runs=0, limit=0):
    command = [sys.executable, "-P", __file__, str(path), str(runs), str(limit)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        try:
            yield writer
        finally:
            writer.kill()


def _outcome(path, returned):
    with closing(LocalStore(path)) as store:
        stored = {entry.document()["ids"][0] for entry in store.find(Query())}
        lost = {line.decode().strip() for line in returned} - stored
        return len(returned), len(lost), verify(store).intact


def _write(path, runs, limit):
    """Waits for its input to close, then prints an id after each call that returns."""
    import sieveline.audit.audit_log  # noqa: F401  (so that the writers reach the file together)

    sl.instrument(log_level="error").close()
    if limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115  (a file there would be capped too)
    pipe, name = sl.pipeline([sl.dedupe], id_field="id"), os.urandom(4).hex()
    os.write(1, b"ready\n")
    sys.stdin.read()
    with sl.instrument(audit=path, log_level="error"):
        for number in range(runs) if runs else itertools.count():
            try:
                pipe([{"id": f"{name}-{number}"}])
            except sl.AuditError:
                return DISK_FULL
            os.write(1, f"{name}-{number}\n".encode())
    return 0


if __name__ == "__main__":
    sys.exit(_write(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
