r"""The notation that the built-in rules are written in, and its translation to RE2.

    word       its letters in any case or disguise, with any spacing or punctuation among them
    {name}     one of the comma-separated entries of the word class `name`
    (a|b) ? *  a choice, and an optional or repeated letter, choice or class
    …          any ending of a word
    ~20        other words of the same sentence, up to 20 letters in all
    _          a break between words
    ^ $        the start and the end of a clause
    \[         this sign; `<`, `>`, `/`, `#` and `:` need no backslash
    «words»    the cue: a rare part of the form, which is looked for before the form is tried

A rule is tried only on a text that holds one of its cues. In Latin letters, a cue must start a
word, and must end one if `_`, `~` or nothing follows it.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from sieveline.stages.screen.folding import SKELETON
from sieveline.stages.screen.letters import ACCENTS, plain_letters, spellings


class Script(NamedTuple):
    """How a rule's words are written. Patterns run over the bytes of UTF-8."""

    between: str  # what may stand between two letters of a skeleton
    edge: str = ""  # what must stand around a form; scripts with none match inside words too
    between_raw: str = ""  # for other scripts than Latin: the same in text that is not folded


_NOISE = r"[\x00-`]*"
_LETTER = r"(?:[a-z\xc0-\xfd][\x00-`\x80-\xbf]*)"

LATIN = Script(_NOISE, "[^a-z]")
MARKUP = Script(r"[\x00- *?_`\\-]*")
CYRILLIC = Script(_NOISE, "", r"[^\xd0\xd1\xff]*")
GREEK = Script(_NOISE, "", r"[^\xce\xcf\xff]*")
ARABIC = Script(_NOISE, "", r"(?:[^\xd8-\xdb\xff]|\xd8[\x80-\x9f]|\xd9[\x80\x8b-\x9f\xb0])*")
HEBREW = Script(_NOISE, "", r"(?:[^\xd7\xff]|\xd7[\x80-\x87])*")
BRAHMIC = Script(_NOISE, "", r"[^\xe0\xff]*")
HAN = Script(_NOISE, "", r"[^\xe4-\xe9\xff]*")
KANA = Script(_NOISE, "", r"(?:[^\xe3-\xe9\xff]|\xe3(?:\x80|\x83\xbb))*")
HANGUL = Script(_NOISE, "", r"(?:[^\xe1\xea-\xed\xff]|\xe1\x85[\x9f\xa0])*")

SIGNS = {
    "(": "(?:", ")": ")", "|": "|", "?": "?", "*": "*",
    " ": "", "'": "", "«": "", "»": "",
    "…": f"(?:[a-z]*{_NOISE})",
    "_": r"(?:[\x00-`~]+)",
    "^": rf"(?:[~\n!-/:-`]{_NOISE})",
    "$": r'(?:[~\n!"),.:;>\]-]| -)',
}  # fmt: skip
STAND_INS = {"a": "[a@]", "i": "[i!]", "s": "[s$]"}

_TOKEN = re.compile(r"\{(\w+)\}|~(\d+)|\\(.)|([()|?*«»…_^$' ])|([^{~\\()|?*«»…_^$' ]+)")
_OPTIONAL_LETTER = re.compile(r"([^)}\\])\?")


class ScreenRule(NamedTuple):
    """Hits a text that matches one of `forms`, once its `harmless` phrases are struck out."""

    id: str
    script: Script
    words: Mapping[str, str]
    forms: tuple[str, ...]
    harmless: tuple[str, ...] = ()
    # For what the notation cannot say: a pattern of the `regex` module, over a skeleton.
    harmless_in_context: str = ""

    def pattern(self, forms: tuple[str, ...]) -> str:
        """Matches any of `forms` in a skeleton."""
        translate = Translator(self.words, self.script, folded)
        return "|".join(_edged(form, translate(form), self.script.edge) for form in forms)


def _edged(form: str, pattern: str, edge: str) -> str:
    return f"{'' if form[0] == '^' else edge}(?:{pattern}){'' if form[-1] == '$' else edge}"


class Translator:
    def __init__(
        self, words: Mapping[str, str], script: Script, spell: Callable[[str, Script], str]
    ) -> None:
        self._words = words
        self._script = script
        self._spell = spell
        self._classes: dict[str, str] = {}

    def __call__(self, notation: str) -> str:
        return _TOKEN.sub(self._token, _OPTIONAL_LETTER.sub(r"(\1)?", notation))

    def letters(self, text: str) -> str:
        return "".join([self._spell(char, self._script) for char in text])

    def _token(self, token: re.Match[str]) -> str:
        name, gap, escaped, sign, letters = token.groups()
        script = self._script
        if sign:
            return SIGNS[sign]
        if gap:
            words = f"{_LETTER}{{1,{gap}}}"
            return rf"(?:[\x00-`]+{words}[\x00-`]+)?" if script.edge else f"{_NOISE}(?:{words})?"
        if name:
            if name not in self._classes:
                entries = sorted(" ".join(e.split()) for e in self._words[name].split(","))
                self._classes[name] = self(f"({'|'.join(filter(None, entries))})")
            return self._classes[name]
        return self.letters(escaped or letters)


@cache
def folded(char: str, script: Script) -> str:
    # A Greek capital may pass for another Latin letter than its small form does.
    forms = {plain_letters(form).encode().translate(SKELETON).decode() for form in spellings(char)}
    choices = [
        "".join(STAND_INS.get(part, re.escape(part)) + script.between for part in form)
        for form in sorted(forms)
    ]
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


@cache
def unfolded(char: str, script: Script) -> str:
    parts = ACCENTS.sub("", unicodedata.normalize("NFKD", char))
    apart = "".join(f"(?:{'|'.join(spellings(part))}){script.between_raw}" for part in parts)
    return apart if len(parts) == 1 else f"(?:{char}{script.between_raw}|{apart})"
