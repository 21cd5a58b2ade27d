"""`sieveline audit spread`."""

from typing import BinaryIO

import click

from sieveline.audit.log.store import Query, Store
from sieveline.audit.queries import gaps, texts
from sieveline.audit.queries.answers import Answer, runs_named
from sieveline.cli.audit import display, options
from sieveline.cli.common import audit_option, say
from sieveline.errors import InputError

_HEADINGS = ("time (UTC)", "run", "tool", "tenant", "user", "id", "model saw it", "why")


@click.command
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--id", "record_id", metavar="ID", help="Follow this record of the run, hit or not.")
@click.option("--file", type=click.File("rb"), help="Follow the text in this file, not a run's.")
@audit_option
@options.filters
@options.json_flag
def spread(
    run_id: str | None,
    record_id: str | None,
    file: BinaryIO | None,
    audit: str | None,
    query: Query,
    as_json: bool,
) -> None:
    """List everywhere that the text of a run's hits went.

    It finds the same passage or record under any id, tool or tenant, and says whether the model
    saw it. RUN is the start of a run's id, or an alert's trace id.

    \b
    Examples:
      sieveline audit spread f23d9bfa
      sieveline audit spread f23d9bfa --id doc-3 --since 30d
      sieveline audit spread --file passage.txt
    """
    if (run_id is None) == (file is None) or (file and record_id is not None):
        raise InputError("give a RUN, with or without --id, or else --file")
    with options.opened(audit) as store:
        if file:
            digests = texts.digests_of_file(store, file.read())
        else:
            digests = _digests_of_runs(store, str(run_id), record_id)
        found, lack = texts.spread(store, digests, query), gaps.missing_key(store, query)
        pruned = gaps.pruned_period(store, query)
    with display.distrusting(found):
        if as_json:
            display.json_array(found)
        elif found:
            display.table(_HEADINGS, map(_row, found))
        else:
            say("No matching run has this text.")
        if lack:
            say(f"This may not be all: {lack}.", error=True)
        if pruned:
            say(pruned, error=True)


def _digests_of_runs(store: Store, name: str, record_id: str | None) -> list[str]:
    entries = runs_named(store, name)
    digests = [d for entry in entries for d in texts.digests_of_run(store, entry, record_id)]
    if digests:
        return digests
    if record_id is None:
        raise InputError("that run has no hit with a digest; name one of its records with --id")
    raise InputError(
        "only a record that was delivered or had a hit has a digest, and this has none"
    )


def _row(place: Answer) -> tuple[object, ...]:
    why = display.explanation(place, place["enforced"])
    if place["position"] is None:
        why = ", ".join(f"outside the records, rule {hit['rule']}" for hit in place["hits"])
    return (
        *display.time_and_run(place),
        place["tool"],
        place["tenant"],
        place["user"],
        place["id"],
        "yes" if place["seen"] else "no",
        why,
    )
