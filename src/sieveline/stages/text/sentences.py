"""Finds the sentences of a text in any language, as spans that leave out the space between."""

import re
from collections.abc import Iterator
from functools import cache

from sieveline.stages.clipping import grapheme_start
from sieveline.stages.spans import Span
from sieveline.stages.text.terms import is_letter, is_spaceless

_LONGEST_SENTENCE = 600  # characters; a longer one is taken in pieces
_SHORTEST_PHRASE = 30  # where a space may end a sentence or only a phrase
_WRAPPED_LINE = 60

_FULL_STOPS = "。｡！？।॥؟۔։።፧။។៕\u037e"  # these need no space after them
_UNMARKED = "\u0e00-\u0eff"  # Thai and Lao end a sentence with a space alone
_CLOSERS = "\"'”’»)\\]）」』\u200e\u200f"
_ABBREVIATIONS = {
    "Mrs", "Prof", "Rev", "Gen", "Fig", "Vol", "vs", "ca", "cf", "approx", "bzw", "Mme",
    "Sra", "Srta", "Dra", "EE", "aprox", "núm", "pág", "Dna", "dna", "dl", "dr", "nr", "prof",
    "Doç", "örn", "GS", "TP", "TS", "βλ", "περ", "σελ", "प्रो", "डब्ल्यू",
}  # fmt: skip
_BEFORE_ORDINALS = {"am", "im", "vom", "zum", "dem", "den", "der", "des", "das", "die", "und"}
_PAUSES = (
    ("\n", ". ", "。", "।"),
    ("; ", ": ", "؛", "；", "· ", "\u0387"),
    (", ", "،", "，", "、"),
)

# "J", "Dr" or "Δρ", but not Vietnamese "Mỹ"; or a letter's name in Hindi, but not "है" or "था".
_INITIAL = re.compile(r"[^\W\d_]|[A-ZΑ-ΩА-Я][a-zα-ωа-я]|(?![गथह])[\u0904-\u094d]{2,3}")
_NUMERAL = re.compile(r"\d{1,3}|[IVX]{1,5}")
_TURKISH_LETTER = re.compile("[ığ]")
_UNMARKED_LETTER = re.compile(f"[{_UNMARKED}]")


@cache
def _endings(unmarked: bool) -> re.Pattern[str]:
    space = " " if unmarked else ""  # stopping at each one is most of the search's time
    return re.compile(
        rf"""[.!?;|\n{space}{_FULL_STOPS}](?:
            (?<=[{_UNMARKED}][ ])(?P<phrase>)(?=[ ]*+[{_UNMARKED}])
          | (?<=\n)(?P<line>)
          | (?<=[{_FULL_STOPS}])[{_FULL_STOPS}{_CLOSERS}]*+
          | (?<=[.!?])(?P<dot>)[{_CLOSERS}“«]{{0,3}}+(?:\[\w{{1,3}}\]){{0,5}}+(?=\s)
          | (?<=[\u0386-\u03ce];|[\u3040-\u9fff][!?]|[\u0900-\u094d]\|)
          | (?<=[\u0900-\u094d][ ]\|)
        )\s*+""",
        re.VERBOSE,
    )


def sentences(text: str) -> list[Span]:
    """
    >>> sentences("Dr. Who left. 他走了。Why?")
    [(0, 13), (14, 18), (18, 22)]
    """
    spans: list[Span] = []
    start = len(text) - len(text.lstrip())
    unmarked = not text.isascii() and _UNMARKED_LETTER.search(text) is not None
    for ending in _endings(unmarked).finditer(text, start):
        if _ends_sentence(text, start, ending):
            spans += pieces(text, _LONGEST_SENTENCE, start, ending.end())
            start = ending.end()
    spans += pieces(text, _LONGEST_SENTENCE, start)
    return spans


def _ends_sentence(text: str, start: int, ending: re.Match[str]) -> bool:
    mark, stop = ending.span()
    if ending.lastgroup == "phrase":
        return mark - start >= _SHORTEST_PHRASE
    goes_on = text[stop : stop + 1].islower()
    if ending.lastgroup == "line":
        wrapped = goes_on and stop == mark + 1 and mark - start >= _WRAPPED_LINE
        return not wrapped
    if ending.lastgroup != "dot" or text[mark] != "." or "\n" in ending[0]:
        return True
    before, _, word = text[max(mark - 12, start) : mark].rpartition(" ")
    word = word.lstrip("(")
    if goes_on:
        return not word or (len(word) > 4 and word.isalpha())
    if _NUMERAL.fullmatch(word) and _TURKISH_LETTER.search(text, max(mark - 80, 0), mark + 80):
        return False  # an ordinal, since a Turkish sentence ends with its verb
    if word.isdigit() and len(word) <= 2:  # a list's number, or an ordinal: "am 19. Mai"
        return bool(before) and before.rpartition(" ")[2].lower() not in _BEFORE_ORDINALS
    last = word.rpartition(".")[2]
    return not _INITIAL.fullmatch(last) and last not in _ABBREVIATIONS


def runs_on(text: str, stop: int) -> bool:
    """Whether the span that ends at `stop` may be only a part of its sentence."""
    last = text[stop - 1]
    return (is_letter(last) or last in ",،，、") and text[stop : stop + 1] not in "\r\n"


def pieces(text: str, longest: int, start: int = 0, stop: int | None = None) -> Iterator[Span]:
    """A span without its outer space, cut at its strongest pauses if it is too long."""
    stop = len(text) if stop is None else stop
    while start < stop:
        end = stop if stop - start <= longest else _pause(text, start, start + longest)
        piece = text[start:end]
        if kept := len(piece.strip()):
            first = end - len(piece.lstrip())
            yield first, first + kept
        start = end


def _pause(text: str, start: int, limit: int) -> int:
    earliest = start + (limit - start) // 3
    for marks in _PAUSES:
        found = max(text.rfind(mark, earliest, limit + len(mark) - 1) for mark in marks)
        if found >= 0:
            return found + 1
    space = text.rfind(" ", earliest + 1 if is_spaceless(text[limit]) else start + 1, limit + 1)
    if space >= 0:
        return space
    return start + (grapheme_start(text[start : limit + 1], limit - start) or limit - start)
