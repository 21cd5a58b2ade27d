"""Finds when a tool came under another policy or mode, and what each of them did per run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sieveline.audit.report.counts import Counts, kind_of
from sieveline.engine.run import Run

_MOST_SUBJECTS = 50_000
_QUIET_SECONDS = 600  # with no turn, after which the next one is a change of its own
_MOST_EPISODES = 10  # between two policies; later turns all join the last
_MOST_EARLIER_RUNS = 200  # that stand for a policy from before the report's period


class Subject(NamedTuple):
    """What has one policy at a time. Tenants can have their own."""

    tool: str | None
    pipeline: str | None  # its name, if there is no tool
    tenant: str | None


class Version(NamedTuple):
    policy: int  # its number in the page
    enforced: bool


class Turn(NamedTuple):
    time: int  # in seconds
    run_id: str
    old: Version
    new: Version


@dataclass
class Episode:
    """Turns between two policies that came close together, as in a rolling deploy."""

    first: Turn
    last: Turn
    turns: int = 1


class PolicyRun(NamedTuple):
    run: Run
    version: Version
    counts: Counts


def subject_of(run: Run) -> Subject | None:
    """None for a run that shows no change. A later page keeps the policy that its first had."""
    if run.policy.ad_hoc or kind_of(run) != "result" or not (run.tool or run.policy.name):
        return None
    return Subject(run.tool, None if run.tool else run.policy.name, run.tenant)


class Changes:
    def __init__(self) -> None:
        self.is_complete = True
        self._first: dict[Subject, Turn] = {}  # each subject's first run, as if it were a turn
        self._current: dict[Subject, Version] = {}
        self._episodes: dict[tuple[Subject, frozenset[Version]], list[Episode]] = {}
        self._effects: defaultdict[tuple[Subject, Version], Counter[str]] = defaultdict(Counter)

    def add(self, found: PolicyRun) -> None:
        run, version, _ = found
        subject = subject_of(run)
        if subject is None:
            return
        if subject not in self._current and len(self._effects) >= _MOST_SUBJECTS:
            self.is_complete = False
            return
        turn = Turn(
            int(run.start_ns // 10**9), run.id, self._current.get(subject, version), version
        )
        self._first.setdefault(subject, turn)
        self._current[subject] = version
        self._add_effect(subject, found)
        if turn.old != turn.new:
            self._add_turn(subject, turn)

    def look_back(self, earlier: Iterable[PolicyRun]) -> None:
        """Finds a change at a subject's first run, given the runs before it, newest first."""
        unsettled = set(self._first)
        previous: dict[Subject, Version] = {}
        for found in earlier:
            if not unsettled:
                return
            subject = subject_of(found.run)
            if subject is None or subject not in unsettled:
                continue
            first = self._first[subject]
            if subject not in previous and found.version != first.new:
                previous[subject] = found.version
                turn = first._replace(old=found.version)
                self._episodes_of(subject, turn).insert(0, Episode(turn, turn))
            if found.version == previous.get(subject):
                self._add_effect(subject, found)
            is_enough = self._effects[subject, found.version]["runs"] >= _MOST_EARLIER_RUNS
            if found.version != previous.get(subject) or is_enough:
                unsettled.remove(subject)

    def listed(self) -> Iterator[dict[str, Any]]:
        for (subject, _), episodes in self._episodes.items():
            for episode in episodes:
                first, last = episode.first, episode.last
                if episode.turns <= 2:  # a change, and perhaps its undoing
                    yield from (
                        self._change(subject, turn) for turn in dict.fromkeys([first, last])
                    )
                else:
                    mixed = {"until": last.time, "wentBack": last.new == first.old}
                    yield {**self._change(subject, first), "mixed": mixed}

    def _change(self, subject: Subject, turn: Turn) -> dict[str, Any]:
        return {
            **subject._asdict(),
            "time": turn.time,
            "run": turn.run_id,
            "old": turn.old._asdict(),
            "new": turn.new._asdict(),
            "before": self._effects[subject, turn.old],
            "after": self._effects[subject, turn.new],
        }

    def _episodes_of(self, subject: Subject, turn: Turn) -> list[Episode]:
        return self._episodes.setdefault((subject, frozenset((turn.old, turn.new))), [])

    def _add_turn(self, subject: Subject, turn: Turn) -> None:
        episodes = self._episodes_of(subject, turn)
        is_recent = episodes and turn.time - episodes[-1].last.time <= _QUIET_SECONDS
        if is_recent or len(episodes) >= _MOST_EPISODES:
            episodes[-1].last = turn
            episodes[-1].turns += 1
        else:
            episodes.append(Episode(turn, turn))

    def _add_effect(self, subject: Subject, found: PolicyRun) -> None:
        run, version, counts = found
        effect = self._effects[subject, version]
        effect["runs"] += 1
        effect["records"] += counts["records",]
        effect["withheld"] += sum(n for name, n in counts.items() if name[0] == "withheld")
        effect["tokens"] += counts["tokens", "received"] - counts["tokens", "removed"]
        effect["hits"] += len(run.hits)
        effect["failed"] += run.error is not None
