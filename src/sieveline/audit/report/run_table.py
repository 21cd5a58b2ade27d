"""A row for each run, with its ids and counts. The page narrows, sums and searches these."""

from collections import Counter, deque
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from sieveline.audit.log.entry import parse_json
from sieveline.audit.queries.stored_runs import StoredRun
from sieveline.audit.report.counts import Counts, kind_of
from sieveline.engine.run import Run
from sieveline.records.fields import all_are
from sieveline.tokens.json_text import dump

MOST_ROWS = 120_000  # of runs with a hit or a failure, and as many of the others

_HOUR = 3600


class Numbering(dict[Any, int]):
    """Gives each value a number when it is first asked for, so that rows need not repeat it."""

    def __missing__(self, value: Hashable) -> int:
        number = self[value] = len(self)
        return number


class Profile(NamedTuple):
    """What many runs have in common."""

    tool: str | None
    tenant: str | None
    policy: int
    kind: str
    enforced: bool
    error: str | None
    tool_error: bool
    erased: bool
    tokenizer: str


class Row(NamedTuple):
    time: int  # in seconds
    profile: int
    layout: int  # the names of its counts
    values: list[int]
    # The rest is missing from a row that sums an hour of older runs.
    id: str
    trace: str
    log: int
    entry: int
    user: str | None
    session: str | None
    after_run: str | None  # for a later page
    shadow_run: str | None


class RunTable:
    def __init__(self, most_rows: int = MOST_ROWS) -> None:
        self.runs = 0
        self.policies = Numbering()  # digest, fingerprint, name, and whether it is pinned
        self._most_rows = most_rows
        self._profiles, self._logs = Numbering(), Numbering()
        self._names, self._layouts = Numbering(), Numbering()
        # As JSON, which takes a quarter of the memory.
        self._notable: deque[bytes] = deque()
        self._ordinary: deque[bytes] = deque()
        self._summed: dict[tuple[int, int, int], Counter[int]] = {}

    def policy_number(self, stored: StoredRun) -> int:
        policy = stored.run.policy
        _require_text(stored.policy_digest, policy.fingerprint, policy.name)
        return self.policies[
            stored.policy_digest, policy.fingerprint, policy.name, bool(policy.pinned)
        ]

    def add(self, stored: StoredRun, counts: Counts, shadow: Run | None) -> None:
        entry, document, run = stored
        after_run = run.steps[0].details["after_run"] if kind_of(run) == "page" else None
        shadow_run = shadow.id if shadow else None
        _require_text(run.tool, run.error, run.tokenizer, after_run, shadow_run)
        if not all_are(str, [run.id, document["trace_id"]]) or not 0 <= run.start_ns < 2**63:
            raise ValueError("an impossible id or time")
        profile = Profile(
            run.tool,
            run.tenant,
            self.policy_number(stored),
            kind_of(run),
            bool(run.enforced),
            run.error,
            bool(run.tool_error),
            bool(document["erased"]),
            run.tokenizer,
        )
        row = Row(
            int(run.start_ns // 10**9),
            self._profiles[profile],
            self._layouts[tuple(self._names[name] for name in counts)],
            list(counts.values()),
            run.id,
            document["trace_id"],
            self._logs[entry.log],
            entry.seq,
            run.user,
            run.session,
            after_run,
            shadow_run,
        )
        rows = self._notable if is_notable(run) else self._ordinary
        rows.append(dump(list(row)))
        self.runs += 1
        if len(rows) > self._most_rows:
            self._sum_by_hour(Row(*parse_json(rows.popleft())))

    def legend(self) -> dict[str, Any]:
        """What the numbers in the rows stand for."""
        return {
            "profiles": [profile._asdict() for profile in self._profiles],
            "logs": list(self._logs),
            "names": list(self._names),
            "layouts": list(self._layouts),
        }

    def rows_as_json(self) -> Iterator[bytes]:
        for key, sums in self._summed.items():
            yield dump([*key, list(sums.values())])
        yield from self._notable
        yield from self._ordinary

    def _sum_by_hour(self, row: Row) -> None:
        key = row.time - row.time % _HOUR, row.profile, row.layout
        self._summed.setdefault(key, Counter()).update(dict(enumerate(row.values)))


def is_notable(run: Run) -> bool:
    return bool(run.error) or any(step.hits for step in run.steps)


def _require_text(*values: object) -> None:
    if not all_are(str, [value for value in values if value is not None]):
        raise ValueError("a name that is not text")
