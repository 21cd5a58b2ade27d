import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from sieveline import tokens, truncate_field
from tests.support.strategies import texts

pytestmark = pytest.mark.usefixtures("with_estimate")


def cut(text, cap, **options):
    return truncate_field([{"t": text}], "t", cap, **options)[0]["t"]


@pytest.mark.parametrize(
    ("text", "cap", "expected"),
    [
        ("hello world", 3, "hello world"),
        ("hello world", 2, "hell…"),
        ("hello world", 1, "hell"),
        ("hello world", 0, ""),
        ("abce\u0301xxxxxx", 2, "abc…"),
        ("abc🇩🇪xxxxxx", 2, "abc…"),
        ("a🇩🇪🇫🇷xxxxxx", 2, "a🇩🇪…"),
        ("a👩‍👩‍👧xxxxxx", 2, "a…"),
        ("abc\r\nxxxxxx", 2, "abc…"),
        ("👩‍👩‍👧xxxxxx", 2, "👩‍👩‍👧xxx"),
    ],
)
def test_right_values(text, cap, expected):
    assert cut(text, cap) == expected


def test_a_suffix_gives_way_to_the_first_grapheme_under_any_tokenizer():
    assert truncate_field([{"t": "🇩🇪xx"}], "t", 2, tokenizer=len) == [{"t": "🇩🇪"}]


def test_a_suffix_of_ones_own():
    assert cut("x" * 99, 4, suffix=" [cut]") == "x" * 8 + " [cut]"
    assert cut("x" * 99, 2, suffix="") == "x" * 8


def test_other_values_pass_through():
    records = [{"t": 10**20}, {"t": None}, {"t": ["x" * 99]}, {}]
    assert truncate_field(records, "t", 1) == records


def test_paths_and_every_string():
    record = {"a": "x" * 9, "notes": [{"body": "y" * 9}, 5]}
    assert truncate_field([record], "notes.body", 1) == [{**record, "notes": [{"body": "yyyy"}, 5]}]
    assert truncate_field([record], "*", 1) == [{"a": "xxxx", "notes": [{"body": "yyyy"}, 5]}]


@given(st.text("ab c", max_size=300), st.integers(2, 40))
def test_the_longest_prefix_is_found(text, cap):
    def words(text):
        return len(text.split())

    longest = max(n for n in range(len(text) + 1) if words(text[:n]) <= cap - 1)
    expected = text if words(text) <= cap else text[:longest] + " …"
    assert cut(text, cap, tokenizer=words, suffix=" …") == expected


def test_the_cost_follows_the_cap_and_not_the_text():
    counted = []

    def tokenizer(text):
        counted.append(len(text))
        return len(text) // 3

    assert len(cut("x" * 5_000_000, 50, tokenizer=tokenizer)) == 152
    assert sum(counted) < 3000


@given(text=texts, cap=st.integers(0, 12), suffix=st.sampled_from(["…", "", " [more]", "ll"]))
def test_the_cap_holds_and_no_grapheme_is_split(tiny_vocabulary, text, cap, suffix):
    ends = {0, *(match.end() for match in regex.finditer(r"\X", text))}
    for tokenizer in tokens.estimate, tiny_vocabulary:
        result = cut(text, cap, tokenizer=tokenizer, suffix=suffix)
        assert tokenizer(result) <= cap
        assert any(result in (text[:end], text[:end] + suffix) for end in ends)


mixed_texts = st.lists(
    st.sampled_from(
        ["the", " ", "  ", "\n", "Word", "数据库", "ไทย", "é", "1234", '",', "😀", "\ud83d"]
    )
    | st.text(max_size=6),
    max_size=120,
).map("".join)


@given(mixed_texts, st.integers(0, 70))
def test_cautious_cuts_where_a_search_would(text, cap):
    searched = cut(text, cap, tokenizer=lambda text: tokens.cautious(text))
    assert cut(text, cap, tokenizer=tokens.cautious) == searched


@given(text=mixed_texts, budget=st.integers(0, 70))
def test_a_vocabulary_cuts_where_one_more_character_is_too_many(o200k, text, budget):
    length = o200k.longest_prefix(text, budget, budget)
    if length is None:
        assert o200k(text) <= budget
    else:
        assert o200k(text[:length]) <= budget < o200k(text[: length + 1])


@given(st.lists(mixed_texts, max_size=6), st.integers(0, 30), st.sampled_from(["…", "", "1"]))
def test_a_batch_is_cut_as_each_text_alone_and_within_the_cap(texts, cap, suffix):
    options = {"tokenizer": tokens.cautious, "suffix": suffix}
    alone = [cut(text, cap, **options) for text in texts]
    assert max(map(tokens.cautious, alone), default=0) <= cap
    for field in "a.text", "*":
        clipped = truncate_field([{"a": {"text": text}} for text in texts], field, cap, **options)
        assert [record["a"]["text"] for record in clipped] == alone
