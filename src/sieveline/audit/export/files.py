"""Runs as JSON Lines, CSV or OTLP/JSON, written as they are read."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, Literal

from sieveline.audit.export import otlp
from sieveline.audit.export.batches import Batch, EncodedItems
from sieveline.audit.export.signals import Signal, Signals
from sieveline.audit.export.watcher import Watcher
from sieveline.audit.log.entry import Entry, id_texts, reading
from sieveline.audit.log.keys import Keyring
from sieveline.audit.queries.answers import run_in_full
from sieveline.errors import AuditError
from sieveline.telemetry.text import escape_for_display
from sieveline.tokens.json_text import dump

Format = Literal["jsonl", "csv", "otlp-json", "evidence"]
Write = Callable[[bytes], object]

_RUN_COLUMNS = (
    *("time", "run_id", "tool", "tenant", "policy_name", "fingerprint"),
    *("enforced", "error", "altered"),
)
# These come last, for sheets that were made for the others by position.
_LATER_COLUMNS = (
    *("user", "session", "agent", "call", "service", "host"),
    *("trace_id", "tool_error", "shadow_of"),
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
        encode = partial(_otlp_items, batch, Signals(), signal)
        for items in _converted(entries, encode, form, watcher):
            batch.add(items)
        batch.flush()
        return
    if form == "csv":
        write(",".join(_RUN_COLUMNS + _RECORD_COLUMNS + _LATER_COLUMNS).encode() + b"\r\n")
    convert = partial(_csv_rows if form == "csv" else _json_line, watcher.keyring)
    for text in _converted(entries, convert, form, watcher):
        write(text)


def otlp_batch(signal: Signal, write: Write) -> Batch:
    return Batch(partial(otlp.as_json, signal), lambda parts: write(otlp.json_line(signal, parts)))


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
            watcher.check(entry)
            watcher.runs[form] += 1
            yield converted


def _otlp_items(batch: Batch, signals: Signals, signal: Signal, entry: Entry) -> EncodedItems:
    return batch.encode(signals.items_of(signal, entry, entry.document()))


def _json_line(keyring: Keyring, entry: Entry) -> bytes:
    return dump(run_in_full(entry, keyring)) + b"\n"


def _csv_rows(keyring: Keyring, entry: Entry) -> bytes:
    run = run_in_full(entry, keyring)
    shared = _csv_part(*(run[name] for name in _RUN_COLUMNS))
    later = _csv_part(*(run[name] for name in _LATER_COLUMNS))
    lines = []
    for record in run["records"]:
        own, original = id_texts([record["id"], record["duplicate_of_id"]])
        notes = " ".join(record["changes"]), " ".join(record["rules"])
        outcome = _csv_part(record["fate"], record["stage"], record["reason"], original, *notes)
        place = f"{_csv_part(record['position'])},{_csv_part(own)}"
        lines.append(f"{shared},{place},{outcome},{later}\r\n")
    return "".join(lines).encode()


@lru_cache(maxsize=1024, typed=True)  # all of a row but its id is in many other rows too
def _csv_part(*values: Any) -> str:
    text = io.StringIO()
    # Quoted throughout, since some spreadsheets split at a semicolon and would find a new cell.
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="").writerow(map(_cell, values))
    return text.getvalue()


def _cell(value: Any) -> str:
    text = "" if value is None else escape_for_display(value, _LONGEST_CELL)
    start = unicodedata.normalize("NFKC", text.lstrip()[:1])  # full-width signs count too
    return f"'{text}" if start.startswith(_FORMULA_STARTS) else text
