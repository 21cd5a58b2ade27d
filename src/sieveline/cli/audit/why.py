"""`sieveline audit why`."""

import click

from sieveline.audit.log.entry import decode_run, reading
from sieveline.audit.log.store import Query, Store
from sieveline.audit.queries import answers, gaps
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say
from sieveline.errors import AuditError, InputError

_NEEDS_KEY = "An id that was stored redacted or shortened is found only with the key."


@click.command
@click.argument("record_id", metavar="[ID]", required=False)
@audit_option
@options.filters
@options.json_flag
def why(record_id: str | None, audit: str | None, query: Query, as_json: bool) -> None:
    """Say what became of a record, and under which policy.

    There is a line for each time that it was seen. A run takes ids from the field that its
    `id_field` names, or else from "id". With --user or --session and no ID, it is every record.

    \b
    Examples:
      sieveline audit why doc-3 --since 7d
      sieveline audit why 'https://example.com/?page=2' --tenant acme --json
      sieveline audit why -- -42
    """
    if record_id is None and query.user is None and query.session is None:
        raise InputError("give a record's ID, or --user or --session for all of theirs")
    with options.opened(audit) as store:
        found = answers.why(store, record_id, query)
        lack = None if record_id is None else gaps.missing_key(store, query, for_ids=True)
        if lack and not found:
            raise AuditError(f"no run has this id as plain text, but {lack}. {_NEEDS_KEY}")
        is_in_doubt = not found or query.since_ns is not None or query.until_ns is not None
        pruned = gaps.pruned_period(store, query) if is_in_doubt else None
        absence = "" if found or as_json else _absence(store, record_id, query)
    with display.distrusting(found):
        if as_json:
            display.json_array(found)
        elif found:
            _print(found, with_ids=record_id is None)
        else:
            say(absence)
        if pruned:
            say(pruned, error=as_json)
        if lack:
            say(f"This may not be all: {lack}. {_NEEDS_KEY}", error=True)


def _print(found: list[answers.Answer], with_ids: bool) -> None:
    names = ["tool"]
    if any(answer["user"] for answer in found):
        names.append("user")
    if with_ids:
        names.append("id")
    headings = ("time (UTC)", "run", *names, "policy", "fate", "why")
    display.table(headings, (_row(answer, names) for answer in found))


def _absence(store: Store, record_id: str | None, query: Query) -> str:
    """The usual cause is an id of another field than the runs have, so it shows one of theirs."""
    if record_id is None:
        return f"No matching run in {store.location} has any record."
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
    return f"{text}such as {display.cell(example)}."


def _row(answer: answers.Answer, names: list[str]) -> tuple[object, ...]:
    return (
        *display.time_and_run(answer),
        *(answer[name] for name in names),
        " ".join(filter(None, (answer["fingerprint"], answer["policy_name"]))),
        answer["fate"],
        display.explanation(answer, answer["enforced"]),
    )
