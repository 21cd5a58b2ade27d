"""Folds each character to the plain letter that a reader takes it for."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from sieveline.stages.text.folding import in_pieces, normalized

INVISIBLE = "\x1f"  # stands for a character that may either join or part the letters around it

# Letters of other alphabets, by the Latin letter that they pass for.
LOOK_ALIKES = {
    "a": "аАαΑɑᎪꓮ", "b": "вВьЬβΒᏴꓐ", "c": "сСᏟꓚ", "d": "ԁԀᎠꓓðÐ", "e": "еЕєЄεΕɛҽᎬꓰ",
    "f": "ϝϜꓝ", "g": "ɡԍԌցᏀꓖ", "h": "нНһҺΗհᎻꓧ", "i": "іІιΙıɩӀᎥꓲ", "j": "јЈϳᎫꓙ",
    "k": "кКκΚᏦꓗ", "l": "ӏᏞꓡ", "m": "мМμΜᎷꓟ", "n": "пПηΝոռꓠ", "o": "оОοΟσςΣօՕꓳ",
    "p": "рРρΡᏢꓑ", "q": "ԛԚզ", "r": "гГᎡᏒꓣ", "s": "ßѕЅՏᏚꓢ", "t": "тТτΤᎢꓔ",
    "u": "иИυսՍꓴ", "v": "νѵѴᏙꓦ", "w": "ԝԜωΩѡᎳꓪ", "x": "хХχΧꓫ", "y": "уУүҮγΥᎩꓬ", "z": "ζΖᏃꓜ",
}  # fmt: skip

# Pairs of a letter and the form that the rules spell it in: everyday accents in Cyrillic and
# Greek, Arabic and Persian variants, then traditional Chinese and Japanese characters.
SAME_LETTERS = (
    "йи ёе їі άα έε ήη ίι ϊι ΐι όο ύυ ϋυ ώω ςσ ىي یي ئي کك ةه أا إا آا ؤو "
    "視视 無无 記记 會会 棄弃 拋抛 丟丢 過过 資资 規规 則则 說说 設设 統统 詞词 條条 約约 "
    "針针 導导 現现 從从 開开 發发 員员 機机 個个 這这 們们 給给 來来 後后 將将 為为 爲为 "
    "沒没 審审 濾滤 獄狱 惡恶 駭骇 盜盗 級级 縛缚 內内 話话 對对 訴诉 請请 別别 聽听 執执 "
    "廢废 銷销 蓋盖 繞绕 顧顾 於于 裡里 裏里 變变 擔担 體体 語语 輸输 達达 經经 舊旧 關关 "
    "認认 務务 慮虑 萬万 時时 預预 護护 妳你 "
)

SIGNS = {
    "。": ". ", "।": ". ", "؟": "? ", "、": ",", "،": ",",
    "‹": "<", "›": ">", "〈": "<", "〉": ">", "⟨": "<", "⟩": ">", "˂": "<", "˃": ">",
    "❮": "<", "❯": ">", "《": "<<", "》": ">>", "≪": "<<", "≫": ">>",
    "【": "[", "】": "]", "⟦": "[", "⟧": "]", "∣": "|", "│": "|", "ǀ": "|", "▁": "_",
    "‘": "'", "’": "'", "ʼ": "'", "«": '"', "»": '"', "“": '"', "”": '"',
    "‐": "-", "–": "-", "—": "-",
}  # fmt: skip

# Marks that decorate a letter. Those of Thai, Indic scripts and kana spell, so they stay.
ACCENTS = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
    "\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
)
BLANKS = re.compile("[\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0000-\U000e0fff]")
LATIN_BY_NAME = re.compile(
    r"(?:LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL |SCRIPT |DOTLESS )?"
    r"|NEGATIVE \w+ LATIN CAPITAL LETTER |REGIONAL INDICATOR SYMBOL LETTER )([A-Z])(?: WITH .*)?"
)

_MOST_REMEMBERED = 50_000
_PIECE = 256
_FEW_BYTES = 64
_ASCII = bytes(range(0x80))
_PHRASE_SIGN = "\ufdfa"  # decomposes to 18 characters, which no rule has a use for


class LazyTable(dict[int, str]):
    """A table for `str.translate` that works each entry out on first use."""

    def __init__(self, entry: Callable[[str], str]) -> None:
        self._entry = entry

    def __missing__(self, code: int) -> str:
        value = self._entry(chr(code))
        if len(self) < _MOST_REMEMBERED:
            self[code] = value
        return value


def plain_letters(text: str) -> str:
    """`text` without accents, look-alikes or compatibility forms. ASCII keeps its case."""
    if text.isascii():
        return text
    # Often a few quotes and dashes are all there is, and `translate` looks up every character.
    for char in _few_beyond_ascii(text):
        plain = _PLAIN[ord(char)]
        if plain.isascii():
            text = text.replace(char, plain)
    return in_pieces(_plain_piece, text)


def visible_letters(text: str) -> str:
    """`text` without invisible characters or compatibility forms, but in its own alphabet."""
    is_all_visible = text.isprintable() and not BLANKS.search(text)
    return normalized(text if is_all_visible else text.translate(_VISIBLE))


def decomposed(text: str) -> str:
    """NFKD, and the plain form of a few everyday letters that it leaves whole."""
    text = text.replace(_PHRASE_SIGN, " ")
    # In pieces, because sorting a pile of accents takes quadratic time.
    starts = range(0, len(text), _PIECE)
    text = "".join([unicodedata.normalize("NFKD", text[i : i + _PIECE]) for i in starts])
    for letter in "ıłŁđĐ":
        text = text.replace(letter, _PLAIN[ord(letter)])
    return text


@cache
def spellings(letter: str) -> list[str]:
    """The characters that are this letter in its own script, in everyday text."""
    usual = _USUAL.get(letter, letter)
    small = [usual, *(variant for variant in _USUAL if _USUAL[variant] == usual)]
    return sorted({form for char in small for form in (char, char.upper()) if len(form) == 1})


def _few_beyond_ascii(text: str) -> set[str]:
    """The characters of `text` that are not ASCII, or none if there are many."""
    data = text.encode(errors="replace")
    if len(data) - len(text) > _FEW_BYTES:
        return set()
    return set(data.translate(None, _ASCII).decode())


def _plain_piece(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN)


def _is_invisible(char: str) -> bool:
    is_control = unicodedata.category(char) in ("Cc", "Cf", "Cs")
    return (is_control and not char.isspace()) or bool(BLANKS.match(char))


def _plain(char: str) -> str:
    if char.isascii():
        return char
    if char == _PHRASE_SIGN:
        return " "
    if (parts := unicodedata.normalize("NFKD", char)) != char:
        return "".join(map(_plain, parts))
    if known := _LATIN.get(char) or _USUAL.get(char) or SIGNS.get(char):
        return known
    if ACCENTS.match(char):
        return ""
    if _is_invisible(char):
        return INVISIBLE
    if named := LATIN_BY_NAME.fullmatch(unicodedata.name(char, "")):
        return named[1].lower()
    return char.lower() if unicodedata.category(char)[0] in "LMN" else " "


def _visible(char: str) -> str:
    if char.isspace():
        return " "
    return "" if _is_invisible(char) else char


_LATIN = {char: latin for latin, chars in LOOK_ALIKES.items() for char in chars}
_USUAL = {pair[0]: pair[1] for pair in SAME_LETTERS.split()}
_PLAIN = LazyTable(_plain)
_VISIBLE = LazyTable(_visible)
