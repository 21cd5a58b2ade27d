"""Tells e-mail addresses from versions, file names, URLs and code with an `@` in them."""

import re

from sieveline.stages.redaction.findings import SecretSpan

_LETTER = r"A-Za-z\x{c0}-\x{7ff}\x{1e00}-\x{1eff}"
# Kept apart from other letters, since in these scripts no space need come before an address.
_UNSPACED = r"[\x{900}-\x{e7f}\x{3040}-\x{9fff}\x{ac00}-\x{d7a3}]"
_AT = r"(?:@|＠|%(?:25)?40|&#0?64;|&#x40;)"
_DOT = r"(?:\.|%2[Ee])"
_DOMAIN = (
    rf"(?:(?:[{_LETTER}0-9-]+{_DOT})+(?:xn--[a-z0-9-]+|[{_LETTER}]{{2,}})"
    rf"|{_UNSPACED}+\.(?:[a-z]{{2,}}|{_UNSPACED}{{2,}}))"
)
_MAILBOX = rf"(?:[{_LETTER}0-9_][{_LETTER}0-9_.%+'-]*|{_UNSPACED}+)"
PATTERN = f"({_MAILBOX}{_AT}{_DOMAIN})"
HINT = _AT + _DOMAIN

_NOT_AN_ADDRESS = re.compile(
    rb"(?:@|%40)v?\d+\.(?:\d|x\b)"  # a version
    rb"|(?:@|%40)\d+x[\w-]*\."  # an image's scale
    rb"(?:\w+\.)*(?:png|jpe?g|gif|svg|webp|avif|ico)$"
    rb"|@[\w-]+\.(?:png|jpe?g|gif|svg|webp|js|css|json|html|ya?ml|txt|tgz|service|socket|timer)$"
    rb"|@[\d-]+\.(?:Invoke|MoveNext|GenerateNext)$"  # a closure in a .NET stack trace
    rb"|%2F%40",  # a handle in an encoded path
    re.IGNORECASE,
)
_GIT_REMOTE = re.compile(rb"git@[\w.-]+[:/][\w~]")
_DECORATOR = re.compile(rb"\\[nrt][+-]?@")  # after an escaped line break
# What follows is a password and a host.
_URL_USER = re.compile(rb"://[^\s/:\"]*:(?:[^\s/\"]*|\d*[A-Za-z][^\s\"@]*)$")

# `@` multiplies matrices in Python, and names a label in Kotlin.
_USUAL_DOMAIN = re.compile(rb"\.(?:com|org|net|edu|gov|mil|info|biz|io|co\.\w\w)$", re.IGNORECASE)
_CODE = re.compile(
    rb"^(?:this|super|return|break|continue)@"
    rb"|@(?:self|this|cls|np|jnp|numpy|torch|tf)\."
    rb"|\.(?:weights?|bias|grad|values|shape|matrix|real|imag|[a-z]+[A-Z][a-z]\w*|mT|mH)$"
)
_GOES_ON_AS_CODE = re.compile(rb"[(\[_0-9]")
_COUNTRY = re.compile(rb"\.[a-z]{2}$")
_LONGEST = 320
CHECKS = (
    _NOT_AN_ADDRESS,
    _GIT_REMOTE,
    _DECORATOR,
    _URL_USER,
    _USUAL_DOMAIN,
    _CODE,
    _GOES_ON_AS_CODE,
)


def confirm(text: bytes, start: int, end: int) -> SecretSpan | None:
    if end - start > _LONGEST:
        return SecretSpan(start, end)
    is_other = (
        _NOT_AN_ADDRESS.search(text, start, end)
        or _GIT_REMOTE.match(text, start, end + 2)
        or _DECORATOR.match(text, start - 1)
        or (text.find(b"@", start, end) >= 0 and _URL_USER.search(text, start - 128, start))
        or _is_code(text, start, end)
    )
    return None if is_other else SecretSpan(start, end)


def _is_code(text: bytes, start: int, end: int) -> bool:
    address = text[start:end]
    if _USUAL_DOMAIN.search(address):
        return False
    if _CODE.search(address):
        return True
    return bool(_GOES_ON_AS_CODE.match(text, end)) and not _COUNTRY.search(address)
