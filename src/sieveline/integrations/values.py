"""Reads what a Python tool returned, as data and as the text that its framework makes of it."""

import inspect
from collections.abc import Callable, Iterator, Set
from dataclasses import is_dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from sieveline.engine.account import Account
from sieveline.records.results import as_sent
from sieveline.results.blocks import text_in_file
from sieveline.shaping.outside import guarded
from sieveline.shaping.rule import Rule
from sieveline.tokens.containers import contents
from sieveline.tokens.counting import serialize


class ToolValue:
    """`render` gives the text that the framework would send for `value`.

    `as_records` turns the framework's own classes into what the stages should read.
    """

    def __init__(
        self,
        value: Any,
        render: Callable[[Any], str],
        as_records: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self._value, self._render, self._as_records = value, render, as_records
        self._records: Any = None
        self._data: Any = ...
        self._failure: Exception | None = None
        self.is_replaced = False  # its text is ours, so the value itself must not go on
        fields = value.values() if type(value) is dict else ()
        if any(isinstance(item, Iterator) for item in (value, *fields)):
            try:  # a cursor works only in the thread that made it
                self._convert()
            except Exception as error:
                self._failure = error

    def read(self, enforced: Rule | None) -> str | dict[str, Any]:
        """As the `ToolMessage` codec takes it. `enforced` is the rule, if it may change things."""
        if self._failure:
            raise self._failure
        if self._data is ...:
            self._convert()
        data = self._data
        text = self._frameworks_text(data, enforced)
        if text is None:
            text = serialize(data)
            self.is_replaced = True
        if data is None or isinstance(data, dict | list):
            return {"text": text, "data": data}
        return text

    def _convert(self) -> None:
        self._records = self._as_records(self._value)
        self._data = as_sent(self._records)

    def _frameworks_text(self, data: Any, enforced: Rule | None) -> str | None:
        """None if that text would not show the data, or could show what the guards withhold."""
        if not _is_shown_in_full(self._records, data, is_strict=enforced is not None):
            return None
        try:
            text = self._render(self._value)
        except (TypeError, ValueError):  # the framework has no form for it
            return None
        may_say_more = data is not self._value and isinstance(data, dict | list)  # as a repr may
        if enforced and may_say_more and guarded(text, enforced.guards, Account()) is not text:
            return None
        return text


def _is_shown_in_full(value: Any, data: Any, is_strict: bool) -> bool:
    """False for a generator or cursor, now used up; if `is_strict`, for a table or row too."""
    if data is value or not isinstance(data, dict | list) or isinstance(value, Set):
        return True
    is_common = isinstance(value, dict | list | tuple) or hasattr(value, "model_dump")
    if is_strict and not (is_common or is_dataclass(value)):
        return False
    inside = contents(value)
    if not isinstance(inside, dict | list):
        return False
    pairs = zip(_items(inside), _items(data), strict=False)
    return all(_is_shown_in_full(item, read, is_strict) for item, read in pairs)


def _items(container: dict[Any, Any] | list[Any]) -> Any:
    return container.values() if isinstance(container, dict) else container


async def awaited(result: Any) -> Any:
    """The result of a tool that may be a coroutine or an asynchronous generator."""
    if inspect.isawaitable(result):
        result = await result
    if inspect.isasyncgen(result):
        return [item async for item in result]
    return result


def text_in_url(url: Any) -> str | None:
    """The text file that a `data:` URL holds, if it does."""
    if type(url) is not str or not url.startswith("data:"):
        return None
    label, _, data = url.removeprefix("data:").partition(",")
    if label.endswith(";base64"):
        return text_in_file(label, data)
    return text_in_file(label, unquote_to_bytes(data))
