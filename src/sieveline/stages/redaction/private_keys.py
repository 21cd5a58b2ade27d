"""Finds PEM, OpenSSH and PGP private keys, also with one end cut off."""

import re

from sieveline.stages.redaction.findings import SecretSpan

_ARMOUR = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"[A-Za-z0-9+/=]"
_BREAK = r"(?:(?:[\s>]|\\+[nr])+|\r?\n-)"  # in a quotation or a diff too
# A line that is a string of its own. Shorter ones could be the next key of a JSON object.
_NEXT_STRING = rf"(?:[\s>\"',]|\\+[nr\"])+{_BASE64}{{40,}}"
_LINES = rf"(?:{_BREAK}?{_BASE64}{{16,}}|{_NEXT_STRING})+"
_HEADER = r"[A-Za-z-]+: [\w ,.()]+(?:-[\w ,.()]+)*"
_END = f"-----END {_ARMOUR}"

PATTERN = (
    rf"(-----BEGIN {_ARMOUR}(?:[^-]|-{{1,4}}[^-])*-?{_END}"
    # Cut short: header lines, whole lines of the key, and what there is of the last.
    rf"|-----BEGIN {_ARMOUR}(?:{_BREAK}{_HEADER})*{_LINES}(?:{_BREAK}{_BASE64}+)?"
    rf"|-----BEGIN {_ARMOUR}(?:\r?\n|\\+n){_BASE64}+"
    # Its start cut off.
    rf"|(?:{_BASE64}+{_BREAK})?{_BASE64}{{16,}}(?:{_LINES})?(?:{_BREAK}{_BASE64}+){{0,2}}"
    rf"(?:[\s>\"',]|\\+[nr\"])+-?{_END})"
)
HINT = "PRIVATE KEY(?: BLOCK)?-----"

# Code that reads keys names both ends too, with no key between them.
_KEY_DATA = re.compile(
    rb"[A-Za-z0-9+/=]{40}|^-----[^-]+-----(?:\s|\\+[nr])+(?![Xx]{4})[A-Za-z0-9+/=]{4,}(?:\s*$|\s*-|\r?\n|\\)"
    rb"|^-----[^-]+-----(?:\s|\\+[nr])*(?:MI|MC4|MHc|b3Bl)|^[^-]"
)
_QUOTE = re.compile(rb'(?<!\\)\\*+"')
# Strings of a list can become one. A key of an object, or a bracket, has to stay.
_JSON_STRUCTURE = re.compile(rb'"\s*+[:\]}]|[\[{]\s*+\\*+"')
_ENDS_IN_A_KEY = re.compile(rb'(?:[^"\\\xff]|\\.){0,256}"\s*+:')
CHECKS = (_KEY_DATA, _JSON_STRUCTURE, _ENDS_IN_A_KEY)


def confirm(text: bytes, start: int, end: int) -> SecretSpan | None:
    if not _KEY_DATA.search(text[start : min(end, start + 4096)]):
        return None
    quote = _QUOTE.search(text, start, end)
    if not quote or not (
        _JSON_STRUCTURE.search(text, start, end) or _ENDS_IN_A_KEY.match(text, end)
    ):
        return SecretSpan(start, end)
    if text.startswith(b"-----BEGIN", start):
        return SecretSpan(start, quote.start())
    return SecretSpan(text.rindex(b'"', start, end) + 1, end)
