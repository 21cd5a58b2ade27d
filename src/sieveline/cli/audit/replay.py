"""`sieveline audit replay`."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sieveline.audit.log.store import Query
from sieveline.audit.queries.answers import one_run
from sieveline.cli.audit import display, options
from sieveline.cli.audit.differences import difference_as_json, difference_as_line
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_option, bind_option, named_values, say
from sieveline.errors import AuditError, InputError

if TYPE_CHECKING:
    from sieveline.audit.replay import Replay

_HOW_TO_CAPTURE = "keep inputs with --capture on `run` or `proxy`, or AuditLog(path, capture=True)"


@click.command
@click.argument("run_id", required=False, metavar="[RUN]")
@click.option("--policy", type=Path, metavar="FILE", help="Compare with what this policy would do.")
@click.option(
    "--arg", multiple=True, metavar="K=V", help="An `arg` value that the run did not capture."
)
@bind_option
@audit_option
@options.filters
@options.json_flag
def replay(
    run_id: str | None,
    policy: Path | None,
    arg: Sequence[str],
    bound: Sequence[str],
    audit: str | None,
    query: Query,
    as_json: bool,
) -> None:
    """Run captured inputs again, and compare the results.

    Without RUN, that is every captured run. Exits with 1 if one differs. With --policy, show
    which records another policy would have let in or kept out. `sieveline run` and `proxy`
    capture inputs with --capture.

    \b
    Examples:
      sieveline audit replay f23d9bfa
      sieveline audit replay --since 7d --policy stricter.toml
    """
    from sieveline.audit import replay as replaying
    from sieveline.policy.policy import Policy

    if bound and policy is None:
        raise InputError("--bind goes with --policy; a run is replayed with its own values")
    other = Policy.load(policy) if policy else None
    values = named_values("--arg", arg), named_values("--bind", bound)
    outcomes: Counter[str] = Counter()

    def replays() -> Iterator["Replay"]:
        for entry in store.find(query) if run_id is None else [one_run(store, run_id, query)]:
            result = replaying.replay(store, entry, other, *values)
            outcomes[result.outcome] += 1
            advance()
            if run_id is not None and result.outcome == "refused":
                raise AuditError(f"the run cannot be replayed: {display.cell(result.notes[0])}")
            if result.outcome != "not_captured":
                yield result
        if outcomes.total() == outcomes["not_captured"]:
            raise AuditError(f"no matching run has a captured input; {_HOW_TO_CAPTURE}")

    with (
        options.opened_file(audit, "replay") as store,
        progress("Replaying", streams=True) as advance,
    ):
        if as_json:
            display.json_array(map(_as_json, replays()))
        else:
            for result in replays():
                _print(result, is_own=other is None)
            say(", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in outcomes.items()))
    if outcomes["refused"] or (outcomes["different"] and other is None):
        sys.exit(1)


def _as_json(result: "Replay") -> dict[str, Any]:
    return {
        "run_id": result.run.id,
        "tool": result.run.tool,
        "outcome": result.outcome,
        "fingerprint": result.run.policy.fingerprint,
        "replay_fingerprint": result.again and result.again.policy.fingerprint,
        "digest": result.digest,
        "notes": result.notes,
        "records": list(map(difference_as_json, result.differences)),
    }


def _verdict(result: "Replay") -> str:
    if result.outcome == "refused":
        return "cannot be replayed"
    if result.outcome == "different" and result.differences:
        return "a different result"
    if result.outcome == "different":
        return "a different result, of the same records"
    if result.digest:
        return f"the same result, digest {result.digest}"
    return "the same failure"


def _print(result: "Replay", is_own: bool) -> None:
    run = result.run
    say(f"{display.cell(run.id[: display.SHORT_ID])}  {display.cell(run.tool)}  {_verdict(result)}")
    for note in result.notes:
        say(f"  {display.cell(note)}")
    if is_own and result.outcome == "different" and not result.notes:
        say("  a custom serializer or layout, or non-JSON values, can cause this")
    for difference in result.differences:
        say(difference_as_line(difference))
