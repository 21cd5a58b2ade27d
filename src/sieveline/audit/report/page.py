"""Turns findings into the page."""

import base64
import hashlib
import json
import time
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sieveline.audit.log.entry import id_texts, reading
from sieveline.audit.log.store import Query
from sieveline.audit.queries.answers import run_in_full
from sieveline.audit.report.charts import chart, moment
from sieveline.audit.report.differences import differences
from sieveline.audit.report.findings import Findings
from sieveline.audit.times import iso_time
from sieveline.audit.wording import count
from sieveline.errors import AuditError
from sieveline.telemetry.text import inert

_LONGEST_TEXT = 1000
_LONGEST_POLICY = 20_000  # characters of its JSON
_RUN_FIELDS = (
    *("run_id", "time", "tool", "tenant", "fingerprint", "policy_name", "enforced", "error"),
    *("altered", "checkpoint", "trace_id", "tokens_before", "tokens_after", "quarantine_hits"),
)


def render(findings: Findings) -> bytes:
    assets = files(__package__) / "assets"
    script, style = ((assets / name).read_text("utf-8") for name in ("report.js", "report.css"))
    totals, timeline = findings.totals, findings.totals.timeline
    data = _embedded(findings)
    page = _templates().get_template("report.html")
    text = page.render(
        found=findings,
        totals=totals,
        sums=totals.all,
        scope=_scope(findings.query),
        saved=totals.all.runs and chart(timeline, lambda sums: sums.tokens_saved),
        hits=totals.all.runs and chart(timeline, lambda sums: sums.hits),
        data=data,
        script=Markup(script),
        style=Markup(style),
        made=time.time_ns(),
        version=version("sieveline"),
    )
    return text.encode(errors="backslashreplace")


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: inert(value, _LONGEST_TEXT) if type(value) is str else value,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    templates.filters.update(
        number="{:,}".format,
        counted=count,
        compact=_compact,
        moment=moment,
        allowed=_allowed,
        json_lines=_json_lines,
    )
    templates.globals.update(differences=differences, period=_period)
    return templates


def _embedded(findings: Findings) -> dict[str, Any]:
    """A record is [id, index of its outcome, id of the record that it repeats]."""
    outcomes: dict[tuple[Any, ...], int] = {}
    runs = []
    for entry in findings.embedded:
        try:
            with reading(entry):
                run, records = run_in_full(entry, findings.keyring), []
                for record in run["records"]:
                    notes = tuple(record["changes"]), tuple(record["rules"])
                    outcome = record["fate"], record["stage"], record["reason"], *notes
                    own, original = id_texts([record["id"], record["duplicate_of_id"]])
                    records.append([own, outcomes.setdefault(outcome, len(outcomes)), original])
        except AuditError:  # it is in the totals, and counts as not embedded
            continue
        runs.append({**{name: run[name] for name in _RUN_FIELDS}, "records": records})
    total, log = findings.totals.all.runs, findings.location
    return {"log": log, "total": total, "outcomes": list(outcomes), "runs": runs}


def _scope(query: Query) -> list[str]:
    parts = {
        "run": query.run_prefix,
        "tool": query.tool,
        "user": query.user,
        "session": query.session,
        "agent": query.agent,
        "tenant": query.tenant,
        "from": None if query.since_ns is None else iso_time(query.since_ns)[:19] + "Z",
        "before": None if query.until_ns is None else iso_time(query.until_ns)[:19] + "Z",
    }
    return [f"{name} {value}" for name, value in parts.items() if value is not None]


def _period(first_ns: int, last_ns: int) -> str:
    return " to ".join(dict.fromkeys([moment(first_ns), moment(last_ns)]))


def _compact(number: int) -> str:
    for size, letter in (10**9, "B"), (10**6, "M"), (10**3, "k"):
        if abs(number) >= max(size, 10_000):
            return f"{number / size:.1f}".removesuffix(".0") + letter
    return f"{number:,}"


def _allowed(source: str) -> Markup:
    """How a Content-Security-Policy names the one script or style that may run."""
    digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
    return Markup(f"'sha256-{digest}'")


def _json_lines(description: Any) -> list[str]:
    text = json.dumps(description, indent=2, ensure_ascii=False)
    rest = ["… `sieveline audit show RUN --json` has the rest"] * (len(text) > _LONGEST_POLICY)
    return text[:_LONGEST_POLICY].split("\n") + rest
