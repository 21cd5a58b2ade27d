import sys
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from sieveline.stages.text import folding

MARKS = "\u0301\u0316\u0f73\u0344\uff9e\u0e48\u0e38"


@given(st.text(st.one_of(st.characters(), st.sampled_from(f"ae，…ำｶ{MARKS}"))))
def test_folding_is_nfkc_and_then_case(text):
    assert folding.fold(text) == unicodedata.normalize("NFKC", text).casefold()


@given(st.text(f" aEß\xa8，{MARKS}", min_size=1, max_size=9))
def test_a_long_text_folds_the_same_in_pieces(part):
    text = "plain words " * 200 + part * 1000
    assert folding.fold(text) == unicodedata.normalize("NFKC", text).casefold()


@given(st.text(f"—{MARKS}", min_size=1, max_size=8), st.sampled_from("aｶệ "))
def test_long_runs_of_marks_come_out_the_same(marks, base):
    text = base + marks * 600
    assert folding.normalized(text) == unicodedata.normalize("NFKC", text)


def test_every_character_that_decomposes_to_marks_is_sorted_beforehand():
    for character in map(chr, range(sys.maxunicode + 1)):
        if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
            assert folding._long_run_of_marks().fullmatch(character * 40), hex(ord(character))
