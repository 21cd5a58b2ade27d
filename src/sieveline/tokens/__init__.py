"""Counting tokens, and choosing the tokenizer and serializer that budgets use."""

from sieveline.tokens.cautious_count import cautious
from sieveline.tokens.counting import (
    Serializer,
    Tokenizer,
    count,
    estimate,
    scoped,
    serialize,
    set_serializer,
    set_tokenizer,
)
from sieveline.tokens.vocabularies import tiktoken_tokenizer, use_tiktoken

__all__ = [
    "Serializer",
    "Tokenizer",
    "cautious",
    "count",
    "estimate",
    "scoped",
    "serialize",
    "set_serializer",
    "set_tokenizer",
    "tiktoken_tokenizer",
    "use_tiktoken",
]
