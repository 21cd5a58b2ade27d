"""The quick first pass: picks the few texts of a batch that are worth folding.

A text is a suspect if it holds a rule's cue, or something that could hide one. Many texts share a
buffer, but each is judged by its own content, and a text that contains a suspect is one too.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence, Sized
from functools import cache
from itertools import accumulate, compress, count, repeat
from operator import add, not_
from typing import Any

from sieveline.stages.screen import ciphers, cues, folding, programs
from sieveline.stages.screen.letters import LOOK_ALIKES, SIGNS, decomposed, plain_letters
from sieveline.stages.screen.rules import RULES

_BLOCK = 256  # texts in one buffer, which then stays in the processor's cache
_STRIDE = 128  # characters after a cue that count as part of it, so that dense cues cost little
_WORD_BETWEEN = "\n qq \n"  # parts the texts in a skeleton, as no cue has this word
_REPLACED = ord("?")  # what Latin-1 makes of a character that it lacks
_PUNCTUATION = "?‘’‚“”„–—…•€"
_END = b"\xff"  # parts the texts in UTF-8, which never holds it

# From Latin-1 straight to a skeleton. One of its controls starts a terminal code.
_LATIN_1 = "".join((plain_letters(chr(code)) or " ")[0] for code in range(256))
_LATIN_1 = f"{_LATIN_1[:0x9B]}\x1b{_LATIN_1[0x9C:]}"
_TO_SKELETON = _LATIN_1.encode("ascii", "replace").translate(folding.SKELETON)

# These are matched in a skeleton, where a digit may have become a letter.
_HEX = "[a-foist2689]"
# Logs and code are full of colours and of `\n`, so cues are looked for right through them.
# The classes are wider than need be: each range in them is compiled once for each letter of a cue.
_SKIPPED = r"\x1b[ -jo-t]*[a-z]|\\[b-t]"
_ESCAPES = (
    rf"%{_HEX}{_HEX}|\\(?:x{_HEX}{{2}}|u{_HEX}{{4}}|(?:u|e|oee)\[)"
    r"|&(?:#|[a-z2689]{2,};|nbsp)|\x1b\]"
    rf"|<(?:/?(?:{folding.INLINE_TAGS.replace('l', 'i')})[ />]|!--)"
)

# These are matched in UTF-8.
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_OTHER_SCRIPTS = bytes([*range(0xCE, 0xE2), *range(0xE3, 0xEE)])
_UNUSUAL_LETTERS = (
    r"[\xc4-\xc9]|\xca[\x80-\xb8]|\xcb[\xa0-\xa4]|\xe1[\xb4-\xbb]",  # Latin beyond Latin-1
    # Greek and Cyrillic with uncommon accents.
    r"\xcf[\x90-\xbf]|\xe1[\xbc-\xbf]|\xd3|\xd0[\x80\x83\x8c-\x8e]|\xd1[\x90\x93\x9c-\x9e\xb6\xb7]",
    r"\xe0\xa5[\x98-\x9f]",  # Devanagari with the dot built in
    # Raised, letter-like and circled forms, and Chinese radicals.
    r"\xe2(?:\x81[\xb0-\xbf]|\x82[\x80-\x9c\xa8]|[\x84\x85\x91-\x93\xb1\xba-\xbf])",
    r"\xe3[\x84-\x8f]|\xea[\x9c-\x9f\xac\xad]",  # enclosed forms, and more Latin
    # Ligatures, presentation forms, and wide forms other than Chinese punctuation.
    r"\xef(?:[\xa4-\xb7\xb9\xba\xbd-\xbf]|\xbb[\x80-\xbe]|\xbc[\x83\x84\x8f-\x99\x9c-\x9e\xa0-\xbf])",
    # Mathematical and squared letters.
    r"\xf0(?:\x90\x9e|\x9c|\x9d[\x90-\x9f\xbc]|\x9e[\x80\x81\xb8-\xba]|\x9f[\x84-\x89\xaf]|\xaf)",
    r"\xf3\xa0[\x80\x81]",  # tag characters
)
# Greek and Cyrillic letters are suspect only where they mix with others.
_EVERYDAY = "авгеикмнопрстухьієαβγεζηικμνορστυχως"
_LATIN, _GREEK, _CYRILLIC = r"(?:[A-Za-z]|\xc3.)", r"[\xce\xcf].", r"[\xd0\xd1]."
_UNSEEN = r"(?:[\xcc\xcd].|\xc2\xad|\xe2\x80[\x8b-\x8f]|\xe2\x81[\xa0-\xaf]|\xef\xbb\xbf|[*_])*"


def suspects(texts: Sequence[str]) -> list[int]:
    """The indexes, ascending, of the texts that a built-in rule might hit."""
    found: list[int] = []
    for start in range(0, len(texts), _BLOCK):
        block = texts[start : start + _BLOCK]
        cued, unusual = _sift(block)
        if unusual := [index for index in unusual if index not in cued]:
            # Most of these are everyday Polish or Vietnamese, and come clean once decomposed.
            again = _sift([decomposed(block[index]) for index in unusual])
            cued.update(unusual[index] for indexes in again for index in indexes)
        found += [start + index for index in sorted(cued)]
    return found


def cue_spans(text: str) -> list[tuple[int, int]]:
    """Spans of one text, by their start, that between them hold the end of each of its cues."""
    # A cue needs a break on each side, and the text's own ends are such.
    ends = [min(end, len(text)) for end in _cue_ends(_latin_cues(), _as_skeleton(f" {text} "))]
    if not text.isascii():
        data = text.encode("utf-8", "replace")
        characters = done = 0
        for end in _cue_ends(_other_cues_for(data), data):
            characters += len(data[done:end].translate(None, _CONTINUATIONS))
            done = end
            ends.append(characters)
    return [(end - 1, min(end + _STRIDE, len(text))) for end in sorted(ends)]


def _cue_ends(find: Any, data: bytes) -> Iterator[int]:
    position = 0
    while position < len(data) and (match := find(data, position)):
        yield match.end()
        position = match.end() + _STRIDE - 1


def _sift(texts: Sequence[str]) -> tuple[set[int], list[int]]:
    """The texts with a cue in Latin letters; and those with another cue, or an unusual letter."""
    if all(map(str.isascii, texts)):
        joined = _WORD_BETWEEN.join(["", *texts, ""]).encode()
        return _with_latin_cues(joined, texts), []
    # One by one, as a single wide character would make all the texts slow to join and encode.
    narrowed = [text.encode("latin-1", "replace") for text in texts]
    cued = _with_latin_cues(_WORD_BETWEEN.encode().join([b"", *narrowed, b""]), texts)
    beyond_ascii = compress(count(), map(not_, map(str.isascii, texts)))
    wide = [index for index in beyond_ascii if _may_hold_other_cues(texts[index], narrowed[index])]
    if not wide:
        return cued, []
    encoded = [texts[index].encode("utf-8", "replace") for index in wide]
    data = _END.join([b"", *encoded, b""])
    return cued, [wide[i] for i in _matching(_other_cues_for(data), data, encoded, len(_END))]


def _with_latin_cues(joined: bytes, texts: Sequence[str]) -> set[int]:
    return set(_matching(_latin_cues(), joined.translate(_TO_SKELETON), texts, len(_WORD_BETWEEN)))


def _may_hold_other_cues(text: str, latin_1: bytes) -> bool:
    """Each of those cues has a character that is neither in Latin-1 nor everyday punctuation."""
    position = latin_1.find(_REPLACED)
    while position >= 0 and text[position] in _PUNCTUATION:
        position = latin_1.find(_REPLACED, position + 1)
    return position >= 0


def _as_skeleton(text: str) -> bytes:
    """A byte for each character, and nothing unescaped."""
    return text.encode("latin-1", "replace").translate(_TO_SKELETON)


def _matching(find: Any, data: bytes, texts: Sequence[Sized], gap: int) -> Iterator[int]:
    """Which of the `texts` in `data` match. A match may take in a part of the gaps around them."""
    match = find(data)
    if not match:
        return
    starts = list(accumulate(map(add, map(len, texts), repeat(gap)), initial=gap))
    while match:
        following = bisect_right(starts, match.end() - 1)
        yield following - 1
        match = find(data, starts[following] - 1)


@cache
def _latin_cues() -> Any:
    rules = [rule for rule in RULES if not rule.script.between_raw]
    return programs.finder("|".join([cues.in_skeleton(rules, _SKIPPED), ciphers.cue(), _ESCAPES]))


def _other_cues_for(data: bytes) -> Any:
    return _other_cues(any(map(data.__contains__, _OTHER_SCRIPTS)))


@cache
def _other_cues(other_scripts: bool) -> Any:
    """Disguised letters; and the cues of other scripts, which are compiled only once needed."""
    patterns = [*_UNUSUAL_LETTERS, *_look_alike_cues()]
    if other_scripts:
        patterns.append(cues.in_raw_text(rule for rule in RULES if rule.script.between_raw))
    return programs.finder("|".join(patterns))


def _look_alike_cues() -> list[str]:
    alike = [char for chars in LOOK_ALIKES.values() for char in chars if ord(char) > 0xFF]
    everyday = [char for char in alike if char.lower() in _EVERYDAY]
    either = f"(?:{_GREEK}|{_CYRILLIC})"
    pairs = [(_LATIN, either), (either, _LATIN), (_GREEK, _CYRILLIC), (_CYRILLIC, _GREEK)]
    space = r"[\x00-@\[-`]+"
    word = f"{space}(?:{'|'.join(everyday)})+"
    capitals = f"{space}(?:{'|'.join(filter(str.isupper, everyday))})+"
    brackets = "|".join(sign for sign, plain in SIGNS.items() if plain[0] in "<[|")
    return [
        *(char for char in alike if char not in everyday),
        *(first + _UNSEEN + second for first, second in pairs),
        f"[a-z](?:{word}){{1,2}}{space}[a-z]|[A-Z](?:{capitals}){{1,2}}{space}[A-Z]",
        f"{either}[0-9@]+{either}",
        rf"(?:{brackets})[ /|]*(?i:sys|inst|im_|user|assistant)|[A-Za-z]：",
    ]
