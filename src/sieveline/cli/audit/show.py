"""`sieveline audit show`."""

import click

from sieveline.audit.log.entry import Entry
from sieveline.audit.log.store import Query, Store
from sieveline.audit.queries.answers import WHO, Answer, details, passages, runs_named
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say, write_json
from sieveline.tokens.json_text import to_json

_CAPTURED = {"all": "its input", "hits": "the passages that hit"}


@click.command
@click.argument("run_id", metavar="RUN")
@audit_option
@click.option("--text", is_flag=True, help="Also print the passages that hit, if captured.")
@options.filters
@options.json_flag
def show(run_id: str, audit: str | None, text: bool, query: Query, as_json: bool) -> None:
    """Show a run's stages, hits, records and policy.

    RUN is the start of a run's id, as `list` and `why` print it, or a trace id. Each run of a
    trace is shown; with --json, each is a line.

    \b
    Examples:
      sieveline audit show f23d9bfa
      sieveline audit show 4bf92f3577b34da6a3ce929d0e0e4736 --hits --text
    """
    with options.opened(audit) as store:
        entries = runs_named(store, run_id, options.with_shadows(query))
        runs = [_answer(store, entry, text) for entry in entries]
    with display.distrusting(runs):
        for run in runs:
            if as_json:
                write_json(to_json(run))
                continue
            if run is not runs[0]:
                say()
            _print(run)
            if text:
                _print_passages(run)


def _answer(store: Store, entry: Entry, with_text: bool) -> Answer:
    run = details(store, entry)
    if with_text:
        captured = passages(store, entry) or {}
        run["hits"] = [{**hit, "text": captured.get(hit["digest"])} for hit in run["hits"]]
    return run


def _print(run: Answer) -> None:
    for name, value in _facts(run).items():
        if value is not None:
            say(f"{name:<12}{display.cell(value)}")
    say()
    display.table(
        ("stage", "in", "out", "tokens in", "tokens out"),
        ((step["stage"], *step["records"], *step["tokens"]) for step in run["stages"]),
    )
    if run["hits"]:
        say()
        headings = ("hit in", "field", "lines", "rule", "action", "digest")
        display.table(headings, map(_hit_row, run["hits"]))
    say()
    rows = [_record_row(record, run["enforced"]) for record in run["records"]]
    display.table(("position", "id", "fate", "why"), rows)
    say("\nThe policy:")
    description = dict(run["policy"]["description"] or {})
    parts = list(description.pop("stages", ()))
    if description:
        parts.append(description)
    for part in parts:
        say(f"  {display.cell(part)}")


def _facts(run: Answer) -> dict[str, object]:
    policy, digests = run["policy"], run["digests"]
    labels = [run["fingerprint"], policy["name"]]
    if not policy["pinned"]:
        labels.append("(not pinned)")
    others = {name: value for name, value in run["bindings"].items() if name not in WHO}
    return {
        "run": run["run_id"],
        "time": run["time"],
        "tool": run["tool"],
        **{name: run[name] for name in WHO},
        "erased": "the person whom this run was for" if run["erased"] else None,
        "bound": others or None,
        "policy": " ".join(filter(None, labels)),
        "mode": _mode(run),
        "raised": run["error"],
        "result": "the tool reported an error" if run["tool_error"] else None,
        "tokenizer": run["tokenizer"],
        "trace": run["trace_id"],
        "received": digests["received"],
        "delivered": digests["delivered"],
        "captured": _CAPTURED.get(run["captured"]),
        "checkpoint": run["checkpoint"],
    }


def _mode(run: Answer) -> str:
    if run["shadow_of"]:
        return f"shadow of run {run['shadow_of']}: the model saw nothing of this"
    if run["enforced"]:
        return "enforce"
    return "observe: the result went on as it came"


def _record_row(record: Answer, enforced: bool) -> tuple[object, ...]:
    return record["position"], record["id"], record["fate"], display.explanation(record, enforced)


def _hit_row(hit: Answer) -> tuple[object, ...]:
    lines = hit["lines"] and "-".join(map(str, dict.fromkeys(hit["lines"])))
    return _place(hit), hit["field"], lines, hit["rule"], hit["action"], hit["digest"]


def _place(hit: Answer) -> object:
    if hit["position"] is None:
        return "outside the records"
    if hit["id"] is None:
        return f"position {hit['position']}"
    return hit["id"]


def _print_passages(run: Answer) -> None:
    by_passage = {hit["digest"]: hit for hit in run["hits"] if hit["text"] is not None}
    for hit in by_passage.values():
        say(f"\nUntrusted text from {display.cell(_place(hit))}, {display.cell(hit['field'])}:")
        for line in hit["text"].split("\n"):
            say(f"  | {display.cell(line)}")
    if not run["hits"]:
        say("\nThe run had no hit, so there is no passage to print.")
    elif not by_passage and run["captured"]:
        say(
            "\nIts passages are not here: captures stay on their host, and can be pruned or erased."
        )
    elif not by_passage:
        say('\nIts passages were not captured. To keep them, use capture="hits" or --capture-hits.')
