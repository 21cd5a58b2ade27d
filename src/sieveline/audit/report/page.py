"""Turns findings into one HTML file, with its data, styles and scripts inside it."""

import base64
import hashlib
import time
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sieveline.audit.log.store import Query
from sieveline.audit.report.findings import Findings
from sieveline.audit.report.policy_text import what_changed
from sieveline.audit.times import iso_time
from sieveline.telemetry.text import escape_for_display
from sieveline.tokens.json_text import dump
from sieveline.wording import count

_LONGEST_TEXT = 1000
_STYLES = ("base", "parts", "phone", "print")
# They share one scope, and run in this order.
_SCRIPTS = (
    *("data", "words", "address", "elements", "commands", "sums", "narrowing", "charts"),
    *("summary", "cautions", "effects", "policies", "hits", "records", "run_page", "run_list"),
    *("search", "answer", "main"),
)
_ROWS_PLACE = b"<!--rows-->"  # they are too many to pass through the template


def render(findings: Findings) -> bytes:
    template = _templates().get_template("report.html")
    text = template.render(
        found=findings,
        data=Markup(_inside_script(dump(_data(findings))).decode()),
        script=_joined(f"scripts/{name}.js" for name in _SCRIPTS),
        style=_joined(f"styles/{name}.css" for name in _STYLES),
        made=iso_time(time.time_ns())[:16].replace("T", " "),
        version=version("sieveline"),
    )
    start, _, end = text.encode(errors="backslashreplace").partition(_ROWS_PLACE)
    rows = _inside_script(b",\n".join(findings.table.rows_as_json()))
    return b"".join([start, rows, end])


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            escape_for_display(value, _LONGEST_TEXT) if type(value) is str else value
        ),
    )
    templates.filters.update(counted=count, allowed=_allowed)
    return templates


def _joined(names: Iterable[str]) -> Markup:
    assets = files(__package__) / "assets"
    return Markup("\n".join((assets / name).read_text("utf-8") for name in names))


def _inside_script(json: bytes) -> bytes:
    """With no "<", nothing in it can end the element."""
    return json.replace(b"<", rb"\u003c")


def _allowed(source: str) -> Markup:
    """How a Content-Security-Policy names the one script or style that may run."""
    digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
    return Markup(f"'sha256-{digest}'")


def _data(findings: Findings) -> dict[str, Any]:
    described = dict(enumerate(findings.descriptions))
    policies = [
        {
            "fingerprint": fingerprint,
            "name": name,
            "pinned": pinned,
            "description": described.get(n),
        }
        for (_, fingerprint, name, pinned), n in findings.table.policies.items()
    ]
    changes = list(findings.changes.listed())
    pairs = {(change["old"]["policy"], change["new"]["policy"]) for change in changes}
    return {
        **findings.table.legend(),
        "location": findings.location,
        "scope": _scope(findings.query),
        "pruned": findings.pruned,
        "isWhole": not findings.unreadable and not findings.cut_short,
        "policies": policies,
        "changes": changes,
        "hasAllChanges": findings.changes.is_complete,
        "differences": {
            f"{old} {new}": what_changed(described[old], described[new])
            for old, new in sorted(pairs | findings.shadowed)
            if described.get(old) and described.get(new)
        },
        "fates": findings.details.fates(),
        "details": findings.details.runs,
    }


def _scope(query: Query) -> dict[str, str | bool]:
    """The filters that the report was made with, by the names of their options."""
    filters = {
        "since": None if query.since_ns is None else _time(query.since_ns),
        "until": None if query.until_ns is None else _time(query.until_ns),
        "run": query.run_prefix,
        **{name: getattr(query, name) for name in ("tool", "tenant", "user", "session", "agent")},
        "hits": query.hits,
        "tool-error": query.tool_error,
        "shadow": query.shadow,
    }
    return {name: value for name, value in filters.items() if value not in (None, False)}


def _time(time_ns: int) -> str:
    return iso_time(time_ns).replace(".000000", "")
