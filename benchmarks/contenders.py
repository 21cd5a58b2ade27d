"""The ways of running the eight stages that are timed side by side.

A contender takes a question and gives a function of the records. Only that function is timed.
sieveline gets the question in the call, and contexel's pipeline is built for it beforehand.
"""

from functools import cache, partial

import contexel

import sieveline
from benchmarks.workload import build, policy_document
from sieveline import tokens

LIKE_CONTEXEL = {"screened": "snippet", "tokenizer": "estimate"}
DEFAULTS = {"screened": None, "tokenizer": "cautious"}


def peer(question):
    return build(contexel, question)


def pipeline(question, screened, tokenizer):
    tokens.set_tokenizer(getattr(tokens, tokenizer))
    return partial(_pipeline(screened), q=question)


def policy(question, screened, tokenizer):
    return partial(_policy(screened, tokenizer).shape, tool="search", arguments={"q": question})


def traced(library, contender, question):
    call = contender(question)

    def call_traced(records):
        with library.trace(id_field="id"):
            call(records)

    return call_traced


@cache
def _pipeline(screened):
    return build(sieveline, sieveline.arg("q"), screened)


@cache
def _policy(screened, tokenizer):
    return sieveline.Policy.from_dict(policy_document(tokenizer, {"arg": "q"}, screened))


CONTENDERS = {
    "contexel": peer,
    "contexel traced": partial(traced, contexel, peer),
    "pipeline": partial(pipeline, **LIKE_CONTEXEL),
    "default pipeline": partial(pipeline, **DEFAULTS),
    "pipeline traced": partial(traced, sieveline, partial(pipeline, **LIKE_CONTEXEL)),
    "default pipeline traced": partial(traced, sieveline, partial(pipeline, **DEFAULTS)),
    "policy": partial(policy, **LIKE_CONTEXEL),
    "default policy": partial(policy, **DEFAULTS),
}
