"""The quick first pass: picks the few texts of a batch that are worth folding.

Each text is judged by its own content, in a buffer that joins many. A text is a suspect if it holds
a rule's cue, or something that could hide one. A text that contains a suspect is a suspect too.
"""

import codecs
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, count
from operator import not_
from typing import Any

from sieveline.stages.screen import folding, programs
from sieveline.stages.screen.letters import LOOK_ALIKES, decomposed
from sieveline.stages.screen.rules import RULES

_BLOCK = 256  # texts in one buffer, which then stays in the processor's cache
_END = b"\xff"  # parts the texts, and is never in UTF-8
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_LATIN_ONLY = folding.SKELETON[:0x80] + b" " * 0x7F + _END

# Everyday letters that NFKD leaves whole. Without this, most German and Turkish would be folded.
_RESPELLED = [(a.encode(), b.encode()) for a, b in zip("ßıłŁđĐ", ["ss", *"illdd"], strict=True)]

# These are matched in a skeleton, where a digit may have become a letter.
_HEX = "[a-foist2689]"
_ESCAPES = (
    rf"%{_HEX}{_HEX}|\\(?:[nrtbf]|[xu]{_HEX}{_HEX})|&(?:#|[a-z2689]{{2,}};|nbsp)"
    rf"|<(?:/?(?:{folding.INLINE_TAGS.replace('l', 'i')})[ />]|!--)"
)

# These are matched in NFKD. Greek and Cyrillic are suspect only when they mix with other letters.
_UNUSUAL_LATIN = (
    r"\xc3[\x86\x90\x98\xa6\xb0\xb8]|[\xc4-\xc9]|\xca[\x80-\xaf]|\xe1[\xb4-\xb6\xba\xbb]"
    r"|\xe2[\xb1]|\xea[\x9c-\x9f\xac\xad]|\xf0\x9d\xbc|\xf0\x9f[\x85-\x87]|\xf3\xa0[\x80\x81]"
)
_EVERYDAY = "абвгдежзиклмнопрстуфхцчшщъыьэюяієαβγδεζηθικλμνξοπρστυφχψως"
_GREEK, _CYRILLIC = r"[\xce\xcf][\x80-\xbf]", r"[\xd0\xd1][\x80-\xbf]"
_UNSEEN = r"(?:[\xcc\xcd].|\xc2\xad|\xe2\x80[\x8b-\x8f]|\xe2\x81[\xa0-\xaf]|\xef\xbb\xbf|[*_])*"
_OTHER_SCRIPT = r"[\xce-\xe1\xe3-\xe9]"


def suspects(texts: Sequence[str]) -> list[int]:
    """The indexes, ascending, of the texts that a built-in rule might hit."""
    if len(texts) <= _BLOCK:
        return _suspects_in_block(texts)
    return [
        start + index
        for start in range(0, len(texts), _BLOCK)
        for index in _suspects_in_block(texts[start : start + _BLOCK])
    ]


def _suspects_in_block(texts: Sequence[str]) -> list[int]:
    wide = list(compress(count(), map(not_, map(str.isascii, texts))))
    narrow = list(texts)
    for index in wide:
        narrow[index] = ""
    data = "\xff".join(["", *narrow, ""]).encode("latin-1").translate(_LATIN_ONLY)
    found = list(_matching(_latin_cues(), data))
    if not wide:
        return found
    data = _END.join([b"", *[decomposed(texts[index]) for index in wide], b""])
    for letter, latin in _RESPELLED:
        if letter[0] in data:
            data = data.replace(letter, latin)
    among_wide = {
        *_matching(_latin_cues(), data.translate(_LATIN_ONLY, _CONTINUATIONS)),
        *_matching(_other_cues(bool(_other_script()(data))), data),
    }
    return sorted([*found, *(wide[index] for index in among_wide)])


def _matching(find: Any, data: bytes) -> Iterator[int]:
    """Which of the texts in `data` match. A match may take in the byte on each side of its text."""
    index, position = -1, 0
    while match := find(data, position):
        inside = match.end() - 1
        index += data.count(_END, position, inside)
        yield index
        position = data.index(_END, inside)


@cache
def _latin_cues() -> Any:
    cues = [cue for rule in RULES if not rule.script.between_raw for cue in rule.cues()]
    ciphered = [
        form
        for word in folding.TELLTALES
        for form in (word[::-1], codecs.encode(word, "rot13"), *folding.in_base64(word))
    ]
    hidden = [form.encode().translate(folding.SKELETON).decode() for form in ciphered]
    return programs.finder("|".join([*sorted(set(cues)), *hidden, _ESCAPES]))


@cache
def _other_script() -> Any:
    return programs.finder(_OTHER_SCRIPT)


@cache
def _other_cues(other_scripts: bool) -> Any:
    """Disguised letters; and the cues of other scripts, which are compiled only once needed."""
    alike = "".join(chars for chars in LOOK_ALIKES.values())
    rare = [char for char in alike if char.lower() not in _EVERYDAY]
    common = f"(?:{'|'.join(char for char in alike if char not in rare)})"
    either, latin, space = f"(?:{_GREEK}|{_CYRILLIC})", "[A-Za-z]", r"[\x00-@\[-`]+"
    mixed = [(latin, either), (either, latin), (_GREEK, _CYRILLIC), (_CYRILLIC, _GREEK)]
    cues = [_UNUSUAL_LATIN, *rare, *(first + _UNSEEN + second for first, second in mixed)]
    cues += [f"{latin}(?:{space}{common}+)+{space}{latin}", f"{either}[0-9@]+{either}"]
    if other_scripts:
        cues += [cue for rule in RULES if rule.script.between_raw for cue in rule.cues(raw=True)]
    return programs.finder("|".join(cues))
