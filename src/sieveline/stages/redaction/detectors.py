"""The built-in detectors: an RE2 pattern for candidates, and a check that settles each one.

They read UTF-8. No pattern may read far past a match and then fail, or finding every match
would take quadratic time; that is also why each kind has its own pattern.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from sieveline.stages.redaction import cards

REVISION = 1  # raise it when a check's logic changes, so that fingerprints change too


class Detector(NamedTuple):
    pattern: str  # its first group is what to remove
    hint: str  # found in the JSON of any value that `pattern` matches
    # Takes the text and a candidate's span. Returns where the secret ends, or None if it is none.
    confirm: Callable[[bytes, int, int], int | None] | None = None
    overlaps: bool = False  # candidates are short, and one may start inside a rejected one


# A word also starts after an escape, as in a URL or in JSON that is held in a string.
_WORD_START = r"(?:\b|_|%[0-9A-Fa-f]{2}|\\[nrt])"

_LETTER = r"A-Za-z\x{c0}-\x{7ff}\x{1e00}-\x{1eff}"
# Kept apart from other letters, since in these scripts no space need come before an address.
_UNSPACED = r"[\x{900}-\x{e7f}\x{3040}-\x{9fff}\x{ac00}-\x{d7a3}]"
_AT = r"(?:@|＠|%(?:25)?40|&#0?64;|&#x40;|\\u0040)"
_DOT = r"(?:\.|%2[Ee])"
_DOMAIN = (
    rf"(?:(?:[{_LETTER}0-9-]+{_DOT})+(?:xn--[a-z0-9-]+|[{_LETTER}]{{2,}})"
    rf"|{_UNSPACED}+\.(?:[a-z]{{2,}}|{_UNSPACED}{{2,}}))"
)
_MAILBOX = rf"(?:[{_LETTER}0-9_][{_LETTER}0-9_.%+'-]*|{_UNSPACED}+)"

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
_DECORATOR = re.compile(rb"\\[nt]@")  # after an escaped line break
_LONGEST_ADDRESS = 320


def _confirm_address(text: bytes, start: int, end: int) -> int | None:
    if end - start <= _LONGEST_ADDRESS and (
        _NOT_AN_ADDRESS.search(text, start, end)
        or _GIT_REMOTE.match(text, start, end + 2)
        or _DECORATOR.match(text, start - 1)
    ):
        return None
    return end


_KEY_SHAPES = {
    "Anthropic, OpenAI, OpenRouter": r"sk-(?:ant|proj|svcacct|admin|or|lf)-[\w-]{16,}",
    "OpenAI's older keys, and their imitators": r"sk-[A-Za-z0-9]{20,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "Databricks": r"dapi[0-9a-f]{32,}",
    "DigitalOcean": r"do[opr]_v1_[0-9a-f]{32,}",
    "Docker Hub": r"dckr_(?:pat|oat)_[\w-]{20,}",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "GitLab": r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}(?:\.\w\w\.\w{9})?",
    "Google": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}[\w-]|GOCSPX-[\w-]{20,}",
    "Grafana": r"glsa_\w{32,}|glc_[A-Za-z0-9+/]{32,}=*",
    "Groq, Hugging Face, Replicate": r"(?:gsk|hf|r8)_[A-Za-z0-9]{30,}",
    "Perplexity, Tavily, xAI": r"(?:pplx|tvly(?:-dev|-prod)?|xai)-[A-Za-z0-9]{30,}",
    "HashiCorp Vault": r"hv[sb]\.[\w-]{24,}",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "LangSmith": r"lsv2_(?:pt|sk)_\w{30,}",
    "Linear, Notion": r"(?:lin_api|ntn)_[A-Za-z0-9]{32,}",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "PyPI": r"pypi-AgE[\w-]{30,}",
    "SendGrid": r"SG\.[\w-]{22}\.[\w-]{20,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}",
    "Slack": r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{9,}",
    "Slack's webhooks": r"hooks\.slack\.com/services/T\w{5,12}/B\w{5,12}/\w{16,}",
    "Stripe": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}=*",
}
_KEY = "|".join(_KEY_SHAPES.values())

# A signed token with or without its signature, or an encrypted one.
_JWT = r"eyJ[\w-]{7,}\.(?:[\w-]*(?:\.[\w-]+){3}|e[\w-]+(?:\.[\w-]+)?)"

_ARMOUR = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"[A-Za-z0-9+/=]"
_BREAK = r"(?:[\s>\"',]|\\+[nr])"
_PRIVATE_KEY = (
    rf"-----BEGIN {_ARMOUR}(?:[^-]|-{{1,4}}[^-])*-----END {_ARMOUR}"
    # Cut short: header lines, whole lines of the key, and what there is of the last.
    rf"|-----BEGIN {_ARMOUR}(?:{_BREAK}+[A-Za-z-]+: [\w ,.()]+(?:-[\w ,.()]+)*)*"
    rf"(?:{_BREAK}*{_BASE64}{{16,}})+(?:{_BREAK}+{_BASE64}+)?"
    rf"|-----BEGIN {_ARMOUR}(?:\r?\n|\\n){_BASE64}+"
    # Its start cut off.
    rf"|(?:{_BASE64}+{_BREAK}+)?(?:{_BASE64}{{16,}}{_BREAK}+)+"
    rf"(?:{_BASE64}+{_BREAK}+){{0,2}}-----END {_ARMOUR}"
)

DETECTORS = {
    "api_key": Detector(f"{_WORD_START}({_KEY})", _KEY),
    "card": Detector(
        rf"{_WORD_START}({cards.SHAPE})(?:\b|_)", cards.SHAPE, cards.confirm, overlaps=True
    ),
    "email": Detector(f"({_MAILBOX}{_AT}{_DOMAIN})", _AT + _DOMAIN, _confirm_address),
    "jwt": Detector(f"({_JWT})", _JWT),
    "private_key": Detector(f"({_PRIVATE_KEY})", "PRIVATE KEY"),
}


def rule_text() -> str:
    """Everything that decides what is redacted, for the policy's fingerprint."""
    checks = (_NOT_AN_ADDRESS, _GIT_REMOTE, _DECORATOR, *cards.CHECKS)
    patterns = [detector.pattern for detector in DETECTORS.values()]
    return repr([REVISION, *DETECTORS, *patterns, *(check.pattern for check in checks)])
