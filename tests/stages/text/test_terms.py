from hypothesis import given
from hypothesis import strategies as st

from sieveline.stages.text.terms import blanked, count_terms, terms_of


def test_words_and_pairs_of_characters():
    assert terms_of("max_pool2d，数据库x猫") == ["max", "pool2d", "数据", "据库", "x", "猫"]


def test_many_different_separators_are_blanked():
    arrows = "".join(map(chr, range(0x2190, 0x2200)))
    assert blanked(f"é{arrows}b") == "é" + " " * len(arrows) + "b"


@given(st.text() | st.text("ab _\0"))
def test_counting_agrees_with_splitting(text):
    assert count_terms(text) == len(terms_of(text))
    assert len(blanked(text)) == len(text)


def test_a_long_text_is_split_as_its_parts_are():
    part = "数据库a word, 数 слово"
    for shift in range(len(part)):
        text = "x" * shift + f" {part}" * 5_000
        assert terms_of(text)[bool(shift) :] == terms_of(part) * 5_000
        assert count_terms(text) == bool(shift) + 6 * 5_000
