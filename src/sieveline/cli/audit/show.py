"""`sieveline audit show`."""

import click

from sieveline.audit.log.store import Query
from sieveline.audit.queries.answers import Answer, details, one_run
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say, write_json
from sieveline.tokens.json_text import to_json


@click.command
@click.argument("run_id", metavar="RUN")
@audit_option
@options.filters
@options.json_flag
def show(run_id: str, audit: str | None, query: Query, as_json: bool) -> None:
    """Show one run's stages, records and policy.

    `list` and `why` print the start of each run's id, which is enough.

    \b
    Examples:
      sieveline audit show f23d9bfa
      sieveline audit show f23d9bfa --json
    """
    with options.opened(audit) as store:
        run = details(store, one_run(store, run_id, query))
    with display.distrusting([run]):
        if as_json:
            write_json(to_json(run))
        else:
            _print(run)


def _print(run: Answer) -> None:
    policy, digests = run["policy"], run["digests"]
    labels = run["fingerprint"], policy["name"], "" if policy["pinned"] else "(not pinned)"
    facts = {
        "run": run["run_id"],
        "time": run["time"],
        "tool": run["tool"],
        "policy": " ".join(filter(None, labels)),
        "mode": "enforce" if run["enforced"] else "observe: the result went on as it came",
        "raised": run["error"],
        "bound": run["bindings"] or None,
        "tokenizer": run["tokenizer"],
        "trace": run["trace_id"],
        "received": digests["received"],
        "delivered": digests["delivered"],
        "input": digests["capture"] and "captured",
        "checkpoint": run["checkpoint"],
    }
    for name, value in facts.items():
        if value is not None:
            say(f"{name:<12}{display.cell(value)}")
    say()
    display.table(
        ("stage", "in", "out", "tokens in", "tokens out"),
        ((step["stage"], *step["records"], *step["tokens"]) for step in run["stages"]),
    )
    say()
    display.table(
        ("position", "id", "fate", "why"),
        (
            (r["position"], r["id"], r["fate"], display.explanation(r, run["enforced"]))
            for r in run["records"]
        ),
    )
    say("\nThe policy:")
    description = dict(policy["description"] or {})
    for part in (*description.pop("stages", ()), *[description] * bool(description)):
        say(f"  {display.cell(part)}")
