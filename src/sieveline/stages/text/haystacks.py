"""Makes a text ready for `str.find`, with short cuts past `fold` for the commonest characters."""

import codecs
import re
from collections.abc import Iterable
from functools import cache

from sieveline.stages.text.folding import fold
from sieveline.stages.text.terms import ASCII_FOLDING, words_only

# An 8-bit encoding of our own. Decoding it by another table folds and blanks in one step.
_LETTERS = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяáàâãäåçéèêíñóôõöøúü"
_SIGNS = "\xa0«»–—‘’“”„•·°§©®€£→←×±¿¡"
_ENCODING = codecs.charmap_build(bytes(range(128)).decode() + _LETTERS + _LETTERS.upper() + _SIGNS)
_DECODING = ASCII_FOLDING[:128].decode() + 2 * _LETTERS + " " * len(_SIGNS)


def for_words(text: str, words: Iterable[str]) -> str:
    """`words_only(fold(text))`, or perhaps nothing if that has none of `words`."""
    if text.isascii():
        return text.encode().translate(ASCII_FOLDING).decode()
    expanded = text.replace("…", "...").replace("ß", "ss")
    try:
        data, _ = codecs.charmap_encode(expanded, "strict", _ENCODING)
    except UnicodeEncodeError:
        folded = fold(text)
        return words_only(folded) if any(map(folded.__contains__, words)) else ""
    return codecs.charmap_decode(data, "strict", _DECODING)[0]


def for_spaceless_terms(text: str) -> str:
    """`fold(text)`, as far as the scripts without spaces, and their offsets, can tell."""
    if text.isascii() or _everyday_han_and_kana().fullmatch(text):
        return text
    return fold(text)


@cache
def _everyday_han_and_kana() -> re.Pattern[str]:
    """With other characters that fold to just one, which is in neither script."""
    others = f"\0-\x7f\u3000-\u3003\u3008-\u3011！-～{_LETTERS}{_SIGNS}"
    return re.compile(f"[\u4e00-\u9fa5ぁ-ゖァ-ー{others}]*+")
