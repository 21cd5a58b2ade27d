"""The numbers behind the metrics, in plain dicts, under a bounded set of labels.

An SDK counter costs about 9 µs for each addition, and a run makes some fifty additions.
"""

import operator
import re
import threading
from typing import Any

from sieveline.engine.run import ALLOWED, Receipt, Run, Step
from sieveline.telemetry.problems import Problem

OTHER = "other"
UNNAMED = "unnamed"
MAX_NAMES = 128  # distinct values of one label
MAX_FINGERPRINTS = 12  # for one tool
NEWS_SECONDS = 60  # a repeat within this time can wait for the regular export
MAX_SERIES = 1900  # the SDK folds a metric's series past 2,000

_UNSAFE = re.compile(r"[^\w.:/-]")


def name_of(run: Run) -> str:
    return run.tool or run.policy.name or UNNAMED


def as_label(name: str) -> str:
    return _UNSAFE.sub("_", name[:80])


class Names:
    """The values of one label. They end up in pages and chat, so they become plain words."""

    def __init__(self, limit: int = MAX_NAMES) -> None:
        self._limit = limit
        self._labels: dict[str, str] = {}

    def label(self, name: str) -> str:
        name = name[:80]
        label = self._labels.get(name)
        if label is None:
            if len(self._labels) >= self._limit:
                return OTHER
            label = self._labels[name] = as_label(name)
        return label


class Table(dict[tuple[str, ...], list[Any]]):
    """A row of numbers for each set of labels. Once it is full, new sets share a row."""

    def __init__(self, labels: tuple[str, ...], columns: tuple[str, ...]) -> None:
        self.labels = labels
        self.columns = columns

    def __missing__(self, key: tuple[str, ...]) -> list[Any]:
        if len(self) >= MAX_SERIES:
            key = (OTHER,) * len(key)
        return self.setdefault(key, [0] * len(self.columns))


class Tally:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        totals = ("count", "records_in", "records_out", "tokens_before", "tokens_after")
        self.runs = Table(("tool", "mode"), (*totals, "overruns", "emptied", "pins_lost"))
        self.stages = Table(
            ("tool", "stage"), ("count", "seconds", "tokens_before", "tokens_after")
        )
        self.drops = Table(("tool", "mode", "stage", "reason"), ("count",))
        self.hits = Table(("tool", "mode", "rule", "action"), ("count", "time"))
        self.allowed = Table(("tool", "mode", "rule"), ("count",))
        self.tool_errors = Table(("tool",), ("count",))
        self.shadows = Table(("tool",), ("count", "records_out", "tokens_after", "hits", "errors"))
        self.errors = Table(("tool", "stage", "error"), ("count",))
        self.missing = Table(("tool", "stage", "field"), ("count",))
        self.audit_failures = Table(("tool",), ("count",))
        self.problems = Table(("tool", "mode", "kind"), ("count", "time"))
        self.policies = Table(("tool", "policy", "fingerprint"), ("time",))
        self._tools, self._rules, self._fields, self._policies = Names(), Names(), Names(), Names()
        self._hit_tools = Names()  # apart, so that invented names do not cost a page its tool
        self._fingerprints: dict[str, Names] = {}

    def add(self, run: Run, receipt: Receipt) -> tuple[str, bool]:
        """Counts a run. Returns its tool label, and whether an alert rule is waiting for it."""
        name = name_of(run)
        mode = "enforce" if run.enforced else "observe"
        now = run.end_ns / 1e9
        problems: list[str] = []
        news = False
        with self.lock:
            tool = self._tools.label(name)
            totals = self.runs[tool, mode]
            totals[0] += 1
            totals[1] += run.records_in
            totals[2] += run.records_out
            totals[3] += run.tokens_before
            totals[4] += run.tokens_after
            for step in run.steps:
                row = self.stages[tool, step.stage]
                row[0] += 1
                row[1] += (step.end_ns - step.start_ns) / 1e9
                row[2] += step.tokens_before
                row[3] += step.tokens_after
                for drop in step.drops:
                    self.drops[tool, mode, step.stage, drop.reason][0] += len(drop.positions)
                for field in step.missing_fields:
                    self.missing[tool, step.stage, self._fields.label(field)][0] += 1
                if step.details:
                    problems += _add_budget(totals, step)
                if step.hits:
                    news |= self._add_hits(self._hit_tools.label(name), mode, step, now)
            if run.tool_error:
                self.tool_errors[tool,][0] += 1
            if run.error or receipt.audit_error:
                problems += self._add_failures(tool, run, receipt)
            for kind in problems:
                news |= _stamp(self.problems[tool, mode, kind], now)
            if not run.policy.ad_hoc:
                self._note_policy(tool, run, now)
        return tool, news

    def add_shadow(self, run: Run, receipt: Receipt) -> None:
        has_failed = bool(run.error or receipt.audit_error)
        amounts = 1, run.records_out, run.tokens_after, len(run.hits), has_failed
        with self.lock:
            row = self.shadows[self._tools.label(name_of(run)),]
            row[:] = map(operator.add, row, amounts)

    def add_problem(self, problem: Problem) -> None:
        name = problem.facts.get("tool")
        with self.lock:
            tool = self._hit_tools.label(name) if name else ""
            _stamp(self.problems[tool, "", problem.kind.value], problem.time)

    def _add_hits(self, tool: str, mode: str, step: Step, now: float) -> bool:
        news = False
        for hit in step.hits:
            rule = self._rules.label(hit.rule)
            if hit.action == ALLOWED:
                self.allowed[tool, mode, rule][0] += 1
            else:
                news |= _stamp(self.hits[tool, mode, rule, hit.action], now)
        return news

    def _add_failures(self, tool: str, run: Run, receipt: Receipt) -> list[str]:
        kinds = []
        if receipt.audit_error:
            self.audit_failures[tool,][0] += 1
            kinds.append("audit_failed")
        if run.error:
            stage = next((step.stage for step in run.steps if step.error), "none")
            self.errors[tool, stage, run.error][0] += 1
            if run.error != receipt.audit_error:  # one cause, one alert
                kinds.append("error")
        return kinds

    def _note_policy(self, tool: str, run: Run, now: float) -> None:
        # A pipeline that is built for each request has a new fingerprint each time.
        known = self._fingerprints.get(tool)
        if known is None:
            known = self._fingerprints[tool] = Names(MAX_FINGERPRINTS)
        policy = self._policies.label(run.policy.name or UNNAMED)
        self.policies[tool, policy, known.label(run.policy.fingerprint)][0] = now


def _stamp(row: list[Any], now: float) -> bool:
    """Counts an event and sets its time. Says whether it is the first such for a while."""
    row[0] += 1
    before, row[-1] = row[-1], now
    return bool(now - before > NEWS_SECONDS)


def _add_budget(totals: list[Any], step: Step) -> list[str]:
    overrun, emptied = bool(step.details.get("overrun")), bool(step.details.get("emptied"))
    totals[5] += overrun
    totals[6] += emptied
    totals[7] += step.details.get("pinned_lost", 0)
    return ["overrun"] * overrun + ["emptied"] * emptied
