"""Tells payment card numbers from the many other long numbers in a tool's output."""

import re

from sieveline.stages.redaction.findings import SecretSpan

_GAP = r"(?:[ .+\-\x{a0}\x{2009}\x{2010}-\x{2013}\x{202f}]|%20| - |  )"
# Unbroken, or grouped as cards are printed: 4-4-4-4, 4-4-4-4-3, 4-6-5 and 4-6-4.
SHAPE = (
    rf"[2-6]\d{{3}}(?:\d{{9,15}}|(?:{_GAP}\d{{4}}){{3}}(?:{_GAP}\d{{3}})?"
    rf"|{_GAP}\d{{6}}{_GAP}\d{{4,5}})"
)
SHORTEST, LONGEST = 13, 19

_USUAL = re.compile(
    rb"4\d{15}"  # Visa
    rb"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    rb"|3[47]\d{13}"  # American Express
    rb"|(?:6011|64[4-9]\d|65\d\d)\d{12}"  # Discover
    rb"|35(?:2[89]|[3-8]\d)\d{12}"  # JCB
    rb"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?"  # Diners Club
    rb"|62\d{14}(?:\d{3})?"  # UnionPay
    rb"|(?:220[0-4]|50(?:18|20|38)|5893|6304|6759|676[1-3])\d{12}"  # Mir, Maestro
)
# Bar codes and 64-bit ids look like these, so they need grouping or a word that says "card".
_RARE = re.compile(rb"4\d{12}|(?:220[0-4]|3[05689]\d\d|[456]\d{3})\d{12,15}")
_SAYS_CARD = re.compile(rb"card|visa|maestro|(?<![a-z])(?:pan|cc)(?![a-z])", re.IGNORECASE)
_SAYS_OTHER = re.compile(
    rb"(?:order|invoice|tracking|ticket|shipment|serial|imei|sku)s?"
    rb"[ _-]?(?:number|num|no|nr|id)?[ \"':=#./]{0,4}$",
    re.IGNORECASE,
)
# The digits go on a longer thing: a decimal, a version or a hyphenated code.
_JOINED_BEFORE = re.compile(rb"(?:\d\.|[A-Za-z0-9][-_])$")
_JOINED_AFTER = re.compile(rb"\.\d|-[0-9A-Fa-f]{4}")
CHECKS = (_USUAL, _RARE, _SAYS_CARD, _SAYS_OTHER, _JOINED_BEFORE, _JOINED_AFTER)

_GAPS = re.compile(rb"%20|\D")
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_CONTEXT = 32


def confirm(text: bytes, start: int, end: int) -> SecretSpan | None:
    digits = _GAPS.sub(b"", text[start:end])
    grouped = len(digits) < end - start
    if grouped and len(digits) == LONGEST and not _passes_luhn(digits):
        digits = digits[:16]  # the last group is the security code
        end = text.rindex(digits[-4:], start, end - 3) + 4
    if not _passes_luhn(digits):
        return None
    before = text[max(start - _CONTEXT, 0) : start].rpartition(b"\xff")[2]
    if grouped and text[start + 4] not in b".-":
        return SecretSpan(start, end) if is_card(digits, b"card") else None
    joined = _JOINED_BEFORE.search(before[-2:]) or _JOINED_AFTER.match(text, end)
    if joined and not _SAYS_CARD.search(before):
        return None
    return SecretSpan(start, end) if is_card(digits, b"card" if grouped else before) else None


def is_card(digits: bytes, label: bytes) -> bool:
    """Whether unbroken digits are a card number, given the key or the words before them."""
    if not _passes_luhn(digits):
        return False
    if _SAYS_CARD.search(label):
        return bool(_USUAL.fullmatch(digits) or _RARE.fullmatch(digits))
    return bool(_USUAL.fullmatch(digits)) and not _SAYS_OTHER.search(label)


def _passes_luhn(digits: bytes) -> bool:
    total = sum(digits[::-2]) + sum(digits[-2::-2].translate(_DOUBLED))
    return (total - ord("0") * len(digits)) % 10 == 0
