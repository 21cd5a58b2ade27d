"""Counts and serializes with the tokenizer and serializer now in force."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sieveline.errors import PolicyError
from sieveline.tokens.cautious_count import CHARS_PER_TOKEN as CHARS_PER_TOKEN
from sieveline.tokens.cautious_count import PIECE, cautious, cautious_counts
from sieveline.tokens.json_text import to_json

Tokenizer = Callable[[str], int]
Serializer = Callable[[Any], str]


def estimate(text: str) -> int:
    """A token for every four characters, rounded up."""
    return -(-len(text) // CHARS_PER_TOKEN)


_tokenizer: Tokenizer = cautious
_serializer: Serializer = to_json
_scoped_tokenizer: ContextVar[Tokenizer | None] = ContextVar("sieveline_tokenizer", default=None)
_scoped_serializer: ContextVar[Serializer | None] = ContextVar("sieveline_serializer", default=None)


def active_tokenizer() -> Tokenizer:
    return _scoped_tokenizer.get() or _tokenizer


def active_serializer() -> Serializer:
    return _scoped_serializer.get() or _serializer


def serialize(value: Any) -> str:
    """The text that stands for `value`. A string stands for itself."""
    return value if isinstance(value, str) else active_serializer()(value)


def count(value: Any, tokenizer: Tokenizer | None = None) -> int:
    """The tokens in `serialize(value)`."""
    return (tokenizer or active_tokenizer())(serialize(value))


def count_each(texts: Iterable[str], tokenizer: Tokenizer, ahead: int = PIECE) -> Iterator[int]:
    """`map(tokenizer, texts)`, in bulk where that is faster: up to `ahead` characters at a time."""
    if tokenizer is cautious:
        return cautious_counts(texts, ahead)
    return map(tokenizer, texts)


def most_characters(tokens: int, tokenizer: Tokenizer) -> int:
    """A longer text surely has more tokens; with a real vocabulary, all but surely."""
    is_built_in = tokenizer is cautious or tokenizer is estimate
    return tokens * (CHARS_PER_TOKEN if is_built_in else 8 * CHARS_PER_TOKEN)


def set_tokenizer(fn: Tokenizer | None) -> None:
    """Sets the tokenizer of the whole process. `None` restores `cautious`."""
    global _tokenizer
    _require_callable("tokenizer", fn)
    _tokenizer = fn or cautious


def set_serializer(fn: Serializer | None) -> None:
    """Sets the serializer of the whole process. `None` restores compact JSON."""
    global _serializer
    _require_callable("serializer", fn)
    _serializer = fn or to_json


@contextmanager
def scoped(
    tokenizer: Tokenizer | None = None, serializer: Serializer | None = None
) -> Iterator[None]:
    """Overrides the tokenizer, the serializer or both, for this thread or task only."""
    _require_callable("tokenizer", tokenizer)
    _require_callable("serializer", serializer)
    outer_tokenizer = _scoped_tokenizer.set(tokenizer or _scoped_tokenizer.get())
    outer_serializer = _scoped_serializer.set(serializer or _scoped_serializer.get())
    try:
        yield
    finally:
        _scoped_tokenizer.reset(outer_tokenizer)
        _scoped_serializer.reset(outer_serializer)


def _require_callable(role: str, fn: object) -> None:
    if fn is not None and not callable(fn):
        raise PolicyError(f"a {role} must be a function or None, not {type(fn).__name__}")
