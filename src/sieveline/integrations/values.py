"""Turns what a Python tool returned into the texts that a policy reads."""

from collections.abc import Iterator, Set
from typing import Any
from urllib.parse import unquote_to_bytes

from sieveline.results.blocks import text_in_file
from sieveline.tokens.containers import SEQUENCES, as_dict
from sieveline.tokens.json_text import to_json


def texts_of(value: Any) -> list[str]:
    """Data becomes JSON. An object that JSON has no form for becomes its `str`."""
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    if isinstance(value, Iterator):
        value = list(value)
    is_data = isinstance(value, (*SEQUENCES, Set)) or as_dict(value) is not None
    return [to_json(value) if is_data else str(value)]


def text_in_url(url: Any) -> str | None:
    """The text file that a `data:` URL holds, if it does."""
    if type(url) is not str or not url.startswith("data:"):
        return None
    label, _, data = url.removeprefix("data:").partition(",")
    return text_in_file(label, data if label.endswith(";base64") else unquote_to_bytes(data))
