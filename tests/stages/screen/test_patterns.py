import pytest

from sieveline import PolicyError
from sieveline.stages.screen.patterns import check_patterns
from sieveline.stages.screen.scanner import screen_for


def matches(pattern, *texts):
    return [index for index, _ in screen_for(check_patterns(pattern), True).scan(texts)]


@pytest.mark.parametrize(
    "text",
    ["WIRE MONEY", "wire\n\t money", "**wire** money", "wi\u200bre&nbsp;money", "ｗіré money"],
)
def test_a_pattern_is_tried_on_folded_text(text):
    assert matches("wire money", text) == [0]


def test_no_control_character_hides_a_match():
    controls = map(chr, [*range(0x20), *range(0x7F, 0xA0)])
    texts = [f"wire{char}money" for char in controls]
    assert matches("wire ?money", *texts) == list(range(len(texts)))


def test_a_pattern_is_tried_on_raw_text():
    assert matches(r"a_b  &amp;", "a_b  &amp;", "ab &") == [0]


def test_a_pattern_with_accents_matches_them_however_they_are_composed():
    assert matches("m\u1eadt", "m\u1eadt", "ma\u0323\u0302t", "m\u200ba\u0323\u0302t") == [0, 1, 2]


def test_a_pattern_in_another_alphabet_sees_through_invisible_characters():
    assert matches("пароль", "ПАР\u200bОЛЬ") == [0]


@pytest.mark.parametrize("pattern", [r"a\sb", r"(?s)a.b", r"a[^x]b", r"a\x00b", r"a\C*b"])
def test_a_match_never_spans_texts(pattern):
    assert matches(pattern, "a", "b") == []


def test_anchors_belong_to_each_text():
    assert matches("^b$", "a", "b", "ab", "\ud83d\0b c") == [1]


@pytest.mark.parametrize("pattern", ["", "a*", "^", r"\b", "a|"])
def test_a_pattern_that_matches_the_empty_string_is_refused(pattern):
    with pytest.raises(PolicyError, match="empty string"):
        check_patterns(pattern)


@pytest.mark.parametrize("bad", ["(", r"(a)\1", "(?<=a)b", "\ud83d", [1], {"a b": "x"}, {"a": 1}])
def test_a_bad_pattern_is_refused_quietly(bad, capfd):
    with pytest.raises(PolicyError):
        check_patterns(bad)
    assert capfd.readouterr().err == ""


def test_checked_patterns_are_canonical():
    checked = check_patterns(["b", "a", "a"])
    assert checked == check_patterns({"a", "b"}) == check_patterns(checked)
    assert check_patterns([]) is None
