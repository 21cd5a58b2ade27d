"""Tokenizers by the names that policy files and the audit use."""

from sieveline.tokens.cautious_count import cautious
from sieveline.tokens.counting import Tokenizer, estimate
from sieveline.tokens.vocabularies import Vocabulary, tiktoken_tokenizer

POLICY_DEFAULT = "cautious"

_OFFLINE: dict[str, Tokenizer] = {"cautious": cautious, "estimate": estimate}


def tokenizer_named(name: str) -> Tokenizer:
    return _OFFLINE.get(name) or tiktoken_tokenizer(name)


def builtin_name(tokenizer: object) -> str | None:
    """The name that `tokenizer_named` takes, or None for a user's own function."""
    if isinstance(tokenizer, Vocabulary):
        return tokenizer.name
    return next((name for name, known in _OFFLINE.items() if known is tokenizer), None)


def name_of(tokenizer: Tokenizer) -> str:
    own_name = getattr(tokenizer, "__qualname__", type(tokenizer).__qualname__)
    return builtin_name(tokenizer) or f"custom:{own_name}"
