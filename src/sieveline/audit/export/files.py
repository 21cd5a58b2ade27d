"""Runs as JSON Lines, CSV or OTLP/JSON, written as they are read."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Literal

from sieveline.audit.answers import run_in_full
from sieveline.audit.entry import Entry, reading
from sieveline.audit.export import otlp_json
from sieveline.audit.export.batches import Batch
from sieveline.audit.export.signals import Signal, items_of, resource_attributes
from sieveline.audit.export.watcher import Watcher
from sieveline.engine.run import as_text
from sieveline.errors import AuditError
from sieveline.telemetry.text import inert
from sieveline.tokens.json_text import dump

Format = Literal["jsonl", "csv", "otlp-json"]
Write = Callable[[bytes], object]

_RUN_COLUMNS = (
    *("time", "run_id", "tool", "tenant", "policy_name", "fingerprint"),
    *("enforced", "error", "altered"),
)
_RECORD_COLUMNS = (
    *("position", "id", "fate", "stage", "reason"),
    *("duplicate_of_id", "changes", "rules"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")
_LONGEST_CELL = 32_000  # a spreadsheet holds no more


def write_runs(
    entries: Iterable[Entry],
    form: Format,
    write: Write,
    watcher: Watcher,
    signal: Signal = "traces",
) -> None:
    """Each call of `write` gets whole lines."""
    if form == "otlp-json":
        batch = otlp_batch(signal, write)
        for items in _converted(entries, partial(_otlp_items, signal), form, watcher):
            batch.add(items)
        batch.flush()
        return
    if form == "csv":
        write(",".join(_RUN_COLUMNS + _RECORD_COLUMNS).encode() + b"\r\n")
    for text in _converted(entries, _csv_rows if form == "csv" else _json_line, form, watcher):
        write(text)


def otlp_batch(signal: Signal, write: Write) -> Batch:
    return Batch(partial(otlp_json.request, signal, resource_attributes()), write)


def _converted(
    entries: Iterable[Entry], convert: Callable[[Entry], Any], form: Format, watcher: Watcher
) -> Iterator[Any]:
    watcher.runs[form] += 0
    for entry in entries:
        watcher.advance()
        try:
            with reading(entry):
                converted = convert(entry)
        except AuditError as error:
            watcher.fault(str(error))
        else:
            watcher.runs[form] += 1
            yield converted


def _otlp_items(signal: Signal, entry: Entry) -> list[bytes]:
    return list(map(otlp_json.encode, items_of(signal, entry, entry.document())))


def _json_line(entry: Entry) -> bytes:
    return dump(run_in_full(entry)) + b"\n"


def _csv_rows(entry: Entry) -> bytes:
    run = run_in_full(entry)
    shared = [_cell(run[name]) for name in _RUN_COLUMNS]
    text = io.StringIO()
    # Quoted throughout, since some spreadsheets split at a semicolon and would find a new cell.
    rows = csv.writer(text, quoting=csv.QUOTE_ALL)
    for record in run["records"]:
        record.update(changes=" ".join(record["changes"]), rules=" ".join(record["rules"]))
        rows.writerow(shared + [_cell(record[name]) for name in _RECORD_COLUMNS])
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    if value is None or value == "":
        return ""
    text = inert(value if type(value) is str else as_text(value), _LONGEST_CELL)
    start = unicodedata.normalize("NFKC", text.lstrip()[:1])  # full-width signs count too
    return f"'{text}" if start.startswith(_FORMULA_STARTS) else text
