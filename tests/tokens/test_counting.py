import asyncio
import pickle

import pytest
import tiktoken
from hypothesis import given

from sieveline import PolicyError, tokens, trim_to_budget
from sieveline.tokens import vocabularies
from tests.support.strategies import batches


def test_the_estimate():
    assert [tokens.estimate("x" * n) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]
    assert tokens.count({"a": 1}, tokenizer=len) == 7


def test_setting_and_resetting():
    tokens.set_tokenizer(len)
    tokens.set_serializer(lambda value: "abc")
    assert (tokens.count([1]), tokens.count("hello"), tokens.serialize("hello")) == (3, 5, "hello")
    assert len(trim_to_budget([{"a": 1}] * 9, 10)) == 2
    tokens.set_tokenizer(None)
    tokens.set_serializer(None)
    assert tokens.count("数据库连接") == tokens.cautious("数据库连接") > 2
    assert tokens.serialize([1]) == "[1]"
    with pytest.raises(PolicyError, match="must be a function"):
        tokens.set_tokenizer("o200k_base")


def test_scopes_nest_and_keep_tasks_apart():
    async def tenant(price):
        with tokens.scoped(tokenizer=lambda text: price * len(text)):
            await asyncio.sleep(0)
            with tokens.scoped(serializer=lambda value: "ab"):
                return tokens.count([])

    async def tenants():
        return await asyncio.gather(*map(tenant, range(5)))

    assert asyncio.run(tenants()) == [0, 2, 4, 6, 8]
    assert tokens.count("abcd") == tokens.cautious("abcd")


def test_special_tokens_and_half_an_emoji_are_ordinary_text(tiny_vocabulary):
    assert tiny_vocabulary("hello") == 1
    assert tiny_vocabulary("<|endoftext|>") == 13
    assert tiny_vocabulary("\ud83d") == 3


def test_use_tiktoken(o200k):
    tokens.use_tiktoken(model="gpt-4o")
    assert tokens.count("hello world") == 2
    assert pickle.loads(pickle.dumps(o200k)) is o200k


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
@given(records=batches)
def test_counting_field_by_field_is_exact(o200k, name, records):
    tokenizer = tokens.tiktoken_tokenizer(name)
    text = tokens.serialize([*records, {"a": 'x ,"s', "s": [", ", "é"], "_b": {"ll": "'"}}])
    assert tokenizer.remembering()(text) == tokenizer(text)


def test_a_vocabulary_that_cannot_be_loaded(monkeypatch):
    def offline(name):
        raise ConnectionError

    monkeypatch.setattr(tiktoken, "get_encoding", offline)
    monkeypatch.setattr(vocabularies, "_load", vocabularies._load.__wrapped__)
    with pytest.raises(PolicyError, match="TIKTOKEN_CACHE_DIR"):
        tokens.use_tiktoken()
    with pytest.raises(PolicyError, match="no model 'nope'"):
        tokens.use_tiktoken(model="nope")


def test_a_very_long_run_of_spaces(o200k):
    assert o200k(" " * 2**20) == 8 * o200k(" " * 2**17)
