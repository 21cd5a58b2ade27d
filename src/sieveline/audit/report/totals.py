"""Sums over every run of a report, in memory that does not grow with their number."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sieveline.engine.run import PolicyInfo, Run

MOST_NAMES = 200  # of tools, of rules, of policies and of changes; the rest are summed together
MOST_BARS = 60

_MINUTE = 60 * 10**9
_GROWTH = (5, 3, 4, 3, 2, 2, 2, 7)  # from a minute to an hour, a day and a week; then doubling


@dataclass(slots=True)
class Sums:
    runs: int = 0
    failed: int = 0
    observed: int = 0
    hits: int = 0
    observed_hits: int = 0
    records: int = 0
    withheld: int = 0
    # Only enforced runs that succeeded: the others either changed nothing or delivered nothing.
    tokens_before: int = 0
    tokens_saved: int = 0

    def add(self, other: "Sums") -> None:
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Timeline:
    """Sums for equal spans of time, which widen as the period grows."""

    def __init__(self) -> None:
        self.width_ns = _MINUTE
        self.bars: defaultdict[int, Sums] = defaultdict(Sums)
        self._growth = iter(_GROWTH)

    def add(self, time_ns: int, sums: Sums) -> None:
        index = time_ns // self.width_ns
        is_new = index not in self.bars
        self.bars[index].add(sums)
        while is_new and max(self.bars) - min(self.bars) >= MOST_BARS:
            factor, narrow = next(self._growth, 2), self.bars
            self.width_ns, self.bars = self.width_ns * factor, defaultdict(Sums)
            for index, bar in narrow.items():
                self.bars[index // factor].add(bar)


@dataclass(slots=True)
class Level:
    """One stage of a funnel."""

    records_in: int = 0
    records_out: int = 0
    tokens_after: int = 0
    notes: Counter[str] = field(default_factory=Counter)  # drops by reason, changes by kind


@dataclass
class Funnel:
    """A policy's runs in one mode. Failed runs are counted, but are not in the levels."""

    policy: PolicyInfo
    sha256: str
    enforced: bool
    first_ns: int
    last_ns: int
    runs: int = 0
    failed: int = 0
    tools: set[str] = field(default_factory=set)
    received: Level = field(default_factory=Level)
    delivered: Level = field(default_factory=Level)  # with any envelope and notice
    levels: dict[tuple[str, int], Level] = field(default_factory=dict)  # by stage and repeat

    def add(self, run: Run) -> None:
        self.runs += 1
        self.first_ns = min(self.first_ns, run.start_ns)
        self.last_ns = max(self.last_ns, run.start_ns)
        if run.tool and len(self.tools) < MOST_NAMES:
            self.tools.add(run.tool)
        if run.error:
            self.failed += 1
            return
        self.received.records_out += run.records_in
        self.received.tokens_after += run.tokens_before
        self.delivered.records_out += run.records_out
        self.delivered.tokens_after += run.tokens_after
        repeats: dict[str, int] = {}
        for step in run.steps:
            name = f"{step.stage} (in {step.inside})" if step.inside else step.stage
            repeat = repeats[name] = repeats.get(name, 0) + 1
            key = name, 1 if step.inside else repeat  # a custom stage may call one in a loop
            level = self.levels.get(key) or self.levels.setdefault(key, Level())
            level.records_in += step.records_in
            level.records_out += step.records_out
            level.tokens_after += step.tokens_after
            for drop in step.drops:
                level.notes[drop.reason] += len(drop.positions)
            for kind, positions in step.changes:
                level.notes[kind] += len(positions)


Version = tuple[str, bool]  # a policy's digest, and whether it was enforced


@dataclass
class Switch:
    """A tool's run came under another policy or mode than its run before."""

    subject: str
    old: Version
    new: Version
    first_ns: int
    last_ns: int = 0
    times: int = 0


class Totals:
    def __init__(self) -> None:
        self.all = Sums()
        self.first_ns = self.last_ns = 0
        self.timeline = Timeline()
        self.tools: defaultdict[str, Sums] = defaultdict(Sums)
        self.rules: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.tokenizers: Counter[str] = Counter()
        self.funnels: dict[Version, Funnel] = {}
        self.switches: dict[tuple[str, Version, Version], Switch] = {}
        self.unpinned = self.without_ids = self.untraceable = 0  # runs
        self.beyond_funnels = 0  # runs
        self.has_all_switches = True
        self._current: dict[str, Version] = {}

    def add(self, run: Run, sha256: str) -> None:
        sums = _sums_of(run)
        self.first_ns = min(self.first_ns, run.start_ns) if self.all.runs else run.start_ns
        self.last_ns = max(self.last_ns, run.start_ns)
        self.all.add(sums)
        self.timeline.add(run.start_ns, sums)
        self.tools[_bounded(run.tool or "(no tool)", self.tools)].add(sums)
        self.tokenizers[_bounded(run.tokenizer, self.tokenizers)] += 1
        for hit in run.hits:
            self.rules[_bounded(hit.rule, self.rules)] += 1
        if run.error:
            self.errors[_bounded(run.error, self.errors)] += 1
        self.unpinned += not run.policy.pinned
        self.without_ids += run.records_in > 0 and (not run.ids or None in run.ids)
        self.untraceable += any(step.rebuilt for step in run.steps)
        version = sha256, run.enforced
        if version not in self.funnels and len(self.funnels) < MOST_NAMES:
            self.funnels[version] = Funnel(run.policy, *version, run.start_ns, run.start_ns)
        if funnel := self.funnels.get(version):
            funnel.add(run)
        else:
            self.beyond_funnels += 1
        if not run.policy.ad_hoc and (subject := run.tool or run.policy.name):
            self._note_version(subject, version, run.start_ns)

    def _note_version(self, subject: str, new: Version, time_ns: int) -> None:
        if subject not in self._current and len(self._current) >= 50 * MOST_NAMES:
            self.has_all_switches = False
            return
        old, self._current[subject] = self._current.get(subject, new), new
        if old == new:
            return
        key = subject, old, new
        if key not in self.switches and len(self.switches) >= MOST_NAMES:
            self.has_all_switches = False
            return
        switch = self.switches.setdefault(key, Switch(*key, time_ns))
        switch.last_ns, switch.times = time_ns, switch.times + 1


def _sums_of(run: Run) -> Sums:
    hits = len(run.hits)
    sums = Sums(runs=1, failed=bool(run.error), hits=hits, records=run.records_in)
    if not run.enforced:
        sums.observed, sums.observed_hits = 1, hits
    if run.error:
        fates = run.fates()
        sums.withheld = sum(fates[at].fate == "dropped" for at in range(run.records_in))
    elif run.enforced:
        dropped = {at for step in run.steps for drop in step.drops for at in drop.positions}
        sums.withheld = len(dropped.intersection(range(run.records_in)))
        sums.tokens_before = run.tokens_before
        sums.tokens_saved = run.tokens_before - run.tokens_after
    return sums


def _bounded(name: str, known: "Counter[str] | dict[str, Sums]") -> str:
    return name if name in known or len(known) < MOST_NAMES else "(all others)"
