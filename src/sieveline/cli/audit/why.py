"""`sieveline audit why`."""

from typing import Annotated

import typer

from sieveline.audit import answers
from sieveline.cli.audit import display
from sieveline.cli.audit.options import (
    JsonOption,
    SinceOption,
    TenantOption,
    ToolOption,
    UntilOption,
    opened,
    query_from,
)
from sieveline.cli.common import AuditOption, say


def why(
    record_id: Annotated[str, typer.Argument(metavar="ID", help="A record's id, as text.")],
    audit: AuditOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    tool: ToolOption = None,
    tenant: TenantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what became of a record each time that it was seen, and under which policy.

    Example: sieveline audit why https://example.com/page --since 7d
    """
    query = query_from(since, until, tool, tenant)
    with opened(audit) as store:
        found = answers.why(store, record_id, query)
    with display.distrusting(found):
        if as_json:
            display.json_array(found)
        elif found:
            display.table(("time (UTC)", "run", "tool", "policy", "fate", "why"), map(_row, found))
        else:
            say(f"No matching run in {store.location} has the id {display.cell(record_id)}.")
            say("Runs are searched by their id_field. Those that were pruned are not searched.")


def _row(answer: answers.Answer) -> tuple[object, ...]:
    return (
        display.to_the_second(answer["time"]),
        answer["run_id"][: display.SHORT_ID],
        answer["tool"],
        " ".join(filter(None, (answer["fingerprint"], answer["policy_name"]))),
        answer["fate"],
        display.explanation(answer, answer["enforced"]),
    )
