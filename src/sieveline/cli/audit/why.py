"""`sieveline audit why`."""

import click

from sieveline.audit.log.entry import decode_run, reading
from sieveline.audit.log.store import Query, Store
from sieveline.audit.queries import answers
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say
from sieveline.errors import AuditError

_NEEDS_KEY = "An id that was stored redacted or shortened is found only with the key."


@click.command
@click.argument("record_id", metavar="ID")
@audit_option
@options.filters
@options.json_flag
def why(record_id: str, audit: str | None, query: Query, as_json: bool) -> None:
    """Say what became of a record, and under which policy.

    There is a line for each time that it was seen. A run takes ids from the field that its
    `id_field` names, or else from "id".

    \b
    Examples:
      sieveline audit why doc-3 --since 7d
      sieveline audit why 'https://example.com/?page=2' --tenant acme --json
      sieveline audit why -- -42
    """
    with options.opened(audit) as store:
        found, lack = answers.why(store, record_id, query), answers.missing_key(store)
        if lack and not found:
            raise AuditError(f"no run has this id as plain text, but {lack}. {_NEEDS_KEY}")
        absence = "" if found or as_json else _absence(store, record_id, query)
    with display.distrusting(found):
        if as_json:
            display.json_array(found)
        elif found:
            display.table(("time (UTC)", "run", "tool", "policy", "fate", "why"), map(_row, found))
        else:
            say(absence)
        if lack:
            say(f"This may not be all: {lack}. {_NEEDS_KEY}", error=True)


def _absence(store: Store, record_id: str, query: Query) -> str:
    """The usual cause is an id of another field than the runs have, so it shows one of theirs."""
    text = f"No matching run in {store.location} has the id {display.cell(record_id)}.\n"
    latest = next(store.find(query, newest_first=True), None)
    if latest is None:
        return f"{text}No run is there for these options."
    run, _ = decode_run(latest)
    with reading(latest):
        example = next((found for found in run.ids if found is not None), None)
    text += f"The latest run took ids from the field {display.cell(run.id_field)}, "
    if example is None:
        return f"{text}which none of its records had. A policy's id_field names that field."
    return f"{text}such as {display.cell(example)}. Runs that were pruned are not searched."


def _row(answer: answers.Answer) -> tuple[object, ...]:
    return (
        display.to_the_second(answer["time"]),
        answer["run_id"][: display.SHORT_ID],
        answer["tool"],
        " ".join(filter(None, (answer["fingerprint"], answer["policy_name"]))),
        answer["fate"],
        display.explanation(answer, answer["enforced"]),
    )
