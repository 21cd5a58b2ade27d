"""`sieveline audit export`."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from sieveline.audit.log.keys import Key, writing_key
from sieveline.audit.log.store import Query, Store, is_url
from sieveline.cli.audit import options
from sieveline.cli.audit.progress import progress
from sieveline.cli.common import audit_option, say, write_json
from sieveline.errors import InputError
from sieveline.wording import count

if TYPE_CHECKING:
    from sieveline.audit.export.files import Format
    from sieveline.audit.export.signals import Signal
    from sieveline.audit.export.watcher import Watcher

_SUFFIXES: dict[str, "Format"] = {
    ".jsonl": "jsonl",
    ".csv": "csv",
    ".json": "otlp-json",
    ".evidence": "evidence",
}
_SENT_AS = {"traces": "spans", "logs": "log records"}

_note = partial(say, error=True)


@click.command
@audit_option
@click.option("--to", metavar="URL", help="An OTLP collector, such as http://localhost:4318.")
@click.option(
    "--output", "-o", metavar="FILE", help="A .jsonl, .csv, .json or .evidence file, or -."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(_SUFFIXES.values())),
    help="The file's format. Without --output, write to stdout.",
)
@click.option(
    "--signal",
    multiple=True,
    type=click.Choice(list(_SENT_AS)),
    help="Export only spans, or only log records.",
)
@click.option("--protocol", type=click.Choice(["http", "grpc"]), help="The default is http.")
@click.option("--follow", is_flag=True, help="Keep sending new runs, and wait out any outage.")
@click.option("--from-start", is_flag=True, help="Also send what the collector has confirmed.")
@options.filters
def export(
    audit: str | None,
    to: str | None,
    output: str | None,
    form: "Format | None",
    signal: "Sequence[Signal]",
    protocol: Literal["http", "grpc"] | None,
    follow: bool,
    from_start: bool,
    query: Query,
) -> None:
    """Send runs to an OTLP collector, or to a file.

    Without --to, --output or --format, the OTEL_EXPORTER_OTLP_* variables name the collector.
    A collector gets only what it has not yet confirmed. Exits with 1 if a run is left out or
    was altered.

    \b
    Examples:
      sieveline audit export --to http://localhost:4318 --follow
      sieveline audit export --since 7d -o runs.csv
      sieveline audit export --format jsonl
      sieveline audit export --user ann -o ann.evidence
    """
    from sieveline.audit.export.watcher import Watcher

    watcher, query = Watcher(_note), options.with_shadows(query)
    signals = list(dict.fromkeys(signal))
    if output is None and form is None:
        _to_collector(audit, query, watcher, to, signals, protocol, follow, from_start)
    elif to is not None or follow or protocol or from_start:
        raise InputError("--to, --protocol, --follow and --from-start are not for files")
    else:
        output = "-" if output is None else output
        chosen = _format_of(output, form, signals)
        with options.opened(audit) as store:
            _to_file(store, query, watcher, output, chosen, signals[0] if signals else "traces")
    if watcher.faults:
        sys.exit(1)


def _to_collector(
    audit: str | None,
    query: Query,
    watcher: "Watcher",
    to: str | None,
    signals: "list[Signal]",
    protocol: Literal["http", "grpc"] | None,
    follow: bool,
    from_start: bool,
) -> None:
    from sieveline.audit.export import collector
    from sieveline.audit.export.endpoints import endpoints
    from sieveline.audit.export.transports import Undelivered

    targets = endpoints(to, signals, protocol)
    if not targets:
        raise InputError(
            "say where to export: --to URL (or OTEL_EXPORTER_OTLP_ENDPOINT), --output FILE, "
            "or --format jsonl for stdout"
        )
    try:
        with options.opened(audit) as store, progress("Exporting") as watcher.advance:
            if is_url(store.location):  # such as rival entries, which no cursor would come to
                for fault in store.faults():
                    watcher.fault(fault)
            collector.export(store, targets, query, watcher, follow=follow, from_start=from_start)
    except Undelivered as error:
        _note(f"sieveline: {error}\nThe next export sends whatever was not confirmed.")
        sys.exit(1)
    finally:
        for target in targets:
            if target.signal in watcher.runs:
                runs = count(watcher.runs[target.signal], "run")
                _note(f"{target} confirmed {runs} as {_SENT_AS[target.signal]}.")


def _format_of(output: str, form: "Format | None", signals: "list[Signal]") -> "Format":
    if is_url(output):
        raise InputError("--output takes a file; for a collector, use --to")
    chosen = form or _SUFFIXES.get(Path(output).suffix.lower())
    if chosen is None and output == "-":
        chosen = "jsonl"
    if chosen is None:
        raise InputError(f"{output!r} does not end in {', '.join(_SUFFIXES)}, so give --format")
    if len(signals) > 1 or (signals and chosen != "otlp-json"):
        raise InputError("--signal is for a collector, or once for an OTLP/JSON file")
    return chosen


def _to_file(
    store: Store, query: Query, watcher: "Watcher", output: str, form: "Format", signal: "Signal"
) -> None:
    from sieveline.audit.export.evidence import write_evidence
    from sieveline.audit.export.files import Write, write_runs
    from sieveline.audit.export.output import private_file

    def export_with(write: Write) -> None:
        if form == "evidence":
            write_evidence(store, query, _signing_key(store), write, watcher)
        else:
            write_runs(store.find(query), form, write, watcher, signal)

    watcher.keyring = store.keyring
    with progress("Exporting", streams=output == "-") as watcher.advance:
        if output == "-":
            if sys.stdout.isatty() and form != "csv":
                export_with(_show)
            else:
                export_with(sys.stdout.buffer.write)
            sys.stdout.buffer.flush()
            return
        with private_file(output) as file:
            export_with(file.write)
    _note(f"Wrote {count(watcher.runs[form], 'run')} to {output} as {form}.")


def _signing_key(store: Store) -> Key:
    key = writing_key()
    if key.public not in {head.key for head in map(store.head, store.logs()) if head}:
        _note(
            "The export is signed with your key, which the log does not end with. Whoever checks "
            "it needs both public keys."
        )
    return key


def _show(line: bytes) -> None:
    write_json(line.decode().rstrip("\n"))
