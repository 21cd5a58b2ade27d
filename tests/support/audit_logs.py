"""Small audit logs, and ways to look into them and to tamper with them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sieveline as sl
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.verify import verify

DATA = Path(__file__).parents[1] / "audit" / "data"
FORMAT_1_HEADS = {
    "format-1.db": (
        "1ba42e74b05734ee0a9131b7:5:"
        "830b521fc44a4552eb0e9383c4292b87b71939cb26912de9cf07b2f045376370"
    ),
    "format-1-keyed.db": (
        "6591effc2963072b54712895-k5cc2a0e0:5:"
        "c73c4c57648cd7891b8a5cdbe04f31796a63b66ba1b7f853558075da8bf26db8"
    ),
}
DAY = 86_400 * 10**9
PIPE = sl.pipeline(
    [sl.stage(sl.dedupe, key="text"), sl.stage(sl.where, field="n", op=">", value=0)],
    id_field="id",
)
ROWS = [
    {"id": "kept", "text": "one", "n": 1},
    {"id": "copy", "text": "one", "n": 1},
    {"id": "low", "text": "two", "n": 0},
]


def recording(log):
    return sl.instrument(audit=log, log_level="error")


def traced(call=lambda: PIPE(ROWS)):
    """The run and receipt of one call."""

    class Sink:
        path, best_effort, capture = None, False, False

        def append(self, run, receipt):
            seen.append((run, receipt))
            return ""

        def flush(self):
            pass

    seen = []
    with recording(Sink()):
        call()
    return seen[-1]


def write_days(path, days, **options):
    """A run on each of these days of 1970, each pair under a policy of its own."""
    checkpoints = []
    with AuditLog(path, **options) as log:
        for index, day in enumerate(days):
            limit = sl.stage(sl.trim_to_budget, max_tokens=100 + index // 2)
            tool = sl.shaped(sl.pipeline([PIPE, limit]), name="search")(list)
            with sl.bind(tenant="acme"):
                rows = [*ROWS, {"id": f"only-on-{day}", "text": f"secret-of-{day}", "n": 1}]
                run, receipt = traced(lambda: tool(rows))  # noqa: B023
            checkpoints.append(log.append(run._replace(start_ns=day * DAY), receipt))
    return checkpoints


def reading(path):
    return closing(LocalStore(path))


def entries(path):
    with reading(path) as store:
        return list(store.entries(store.logs()[0]))


def verdict(path, *checkpoints):
    with reading(path) as store:
        return verify(store, map(Checkpoint.parse, checkpoints))


def faults(path, *checkpoints):
    """What is wrong, and then what could not be checked."""
    found = verdict(path, *checkpoints)
    return [*found.all_faults, *(text for log in found.logs for text in log.unchecked)]


def bytes_in(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir() if file.is_file())


def tamper(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
