"""Answers laid out for a terminal. Every value passes through `cell`, and so stays text."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sieveline.cli.common import say, terminal_text, write_json
from sieveline.engine.run import as_text
from sieveline.tokens.json_text import to_json

SHORT_ID = 12  # digits of a run id; `show` takes any prefix

_WIDEST_PADDING = 60


def cell(value: Any) -> str:
    return "-" if value is None else terminal_text(as_text(value))


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [list(headings), *([cell(value) for value in row] for row in rows)]
    widths = [min(max(map(len, cells)), _WIDEST_PADDING) for cells in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def json_array(items: Iterable[Any]) -> None:
    """An item a line, written as they come."""
    held = None
    for item in items:
        write_json("[" if held is None else f"{held},")
        held = to_json(item)
    write_json("[]" if held is None else f"{held}\n]")


def to_the_second(time: str) -> str:
    return time[:19].replace("T", " ")


def time_and_run(answer: Mapping[str, Any]) -> tuple[str, str]:
    """The first two cells of a row."""
    return to_the_second(answer["time"]), answer["run_id"][:SHORT_ID]


def explanation(record: Mapping[str, Any], enforced: bool) -> str:
    """Why a record had its fate, in a few words."""
    parts = []
    if record["reason"]:
        cause = ": ".join(filter(None, (record["stage"], record["reason"])))
        if record["duplicate_of_id"] is not None:
            cause += f" of {as_text(record['duplicate_of_id'])}"
        elif record["duplicate_of"] is not None:
            cause += f" of position {record['duplicate_of']}"
        parts.append(cause)
    parts += record["changes"]
    parts += [f"rule {rule}" for rule in record["rules"]]
    text = ", ".join(parts)
    if text and not enforced:
        return f"only observed; would be {text}"
    return text


@contextmanager
def distrusting(answers: Sequence[Mapping[str, Any]]) -> Iterator[None]:
    """Ends with a failure if any of `answers` was altered, even one too mangled to print."""
    try:
        yield
    finally:
        if altered := [answer["run_id"] for answer in answers if answer["altered"]]:
            say(
                f"Run {cell(altered[0])} does not match its hashes, so this answer cannot be "
                "trusted. Run `sieveline audit verify`.",
                error=True,
            )
            sys.exit(1)
