"""Judges a value that stands after a name such as `DB_PASSWORD`: is it the secret itself?"""

import re
from enum import Enum, auto
from functools import lru_cache

# How the name of a secret ends, for RE2 and for `re`. `kind_named` reads the whole name.
_VARIANT = r"(?i:[_-]?(?:\d{1,2}|prod|production|staging|dev|test|old|new|base|b64|base64))?"
NAME_ENDINGS = {
    "password": rf"(?i:pass(?:word|wd|phrase)|(?:\B|[.-])pass|pwd){_VARIANT}",
    "secret": r"(?i:secret|token|(?:api|access|secret|private|encryption|signing|master|app|account"
    rf"|license|auth|client|subscription)[_-]?key){_VARIANT}",
}
LONGEST_NAME = 80
LONGEST_JUDGED = 512  # of a value, so that a long one is not read again for each name in it

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ENDS = {kind: re.compile(rf"(?:{ending})$") for kind, ending in NAME_ENDINGS.items()}
_ENDS_IN_VARIANT = re.compile(rf"(?<=[a-z]){_VARIANT}$")
# `pass` and `token` have other meanings, so they count only after one of these.
_OWNS_PASS = re.compile(
    r"(?:db|database|sql|pg|postgres|mongo|redis|smtp|mail|imap|ftp|ssh|ldap|admin|root|user|auth"
    r"|proxy|store|key|mq|default|docker|registry|login|api|app)_?pass$"
)
_OWNS_TOKEN = re.compile(
    r"(?:access|refresh|auth|api|bearer|session|security|bot|private|secret|github|gitlab|slack"
    r"|npm|vault|deploy|personal|app)_?token$"
)
# In the environment, any other will do but these.
_HARMLESS = re.compile(
    r"(?:^|_)(?:page|next|continuation|cursor|sync|pagination|resume|idempotency|client_request"
    r"|pad|eos|bos|unk|sep|cls|mask|start|end|stop)_?token$"
    r"|(?:^|_)(?:by|com|sur|over|under|first|second|last|one|two|single|multi|render|tests?|should"
    r"|must|low|high|band|ask|no)_?pass$|askpass$|^(?:old)?pwd$|_cwd$"
    r"|^(?:is|has|use|no|show|hide|allow|require|enable|disable|skip|ask|prompt|forgot|invalid"
    r"|wrong|missing|err|error|msg|label|existing)_"
)

_PLACEHOLDER = re.compile(
    r"\$(?:[{(].*|[A-Z_][A-Z0-9_]*(?:[\s\"'/:)}\\].*)?"  # a variable
    r"|[a-z_]+|[A-Z]?[a-z]+(?:[A-Z][a-z]+)*|\d|env:.*)"
    r"|%(?:\w+%|\(\w+\)s|[sdrvq])|[#%]?\{.*\}|\{\{.*|<.*>|<[A-Za-z%_-]+|\[.*\]|\(.*\)|`.*`|`[a-z$]+|@\w+@"
    r"|[~^]?\d+\.\d+[.-][\d.]+|__\w+__|[\W_]*|.*(?:\*{3}|\.{3}|…|•|\$\{|\{\{|\[redacted:).*"
    r"|(?:~|\.{1,2})?(?:/[a-z_.][a-z0-9_.-]*){2,}/?|\w+://.*|arn:aws.*"  # where it is kept
    r"|(?i:(?:[a-z]+[_-])*(?:x{3,}[x_-]*|(?:your|insert|replace|enter)(?:[\W_].*|[a-z]*))"
    r"|[a-z_ -]+[_ -]here|(?:my[ _-]?)?(?:pass(?:word|wd|phrase)?|pwd?|token|(?:api[ _-]?)?key)"
    r"|true|false|yes|no|on|off|none|null|nil|undefined|[01]|n/a|todo|tbd|string|value|redacted"
    r"|hidden|masked|filtered|placeholder|example|required|optional|unset|empty|inherit|foo|ba[rz])",
    re.DOTALL,
)
_NAMES_A_SECRET = re.compile(r"pass|pwd|secret|token|key|credential", re.IGNORECASE)
_VARIABLE_NAME = re.compile(r"[A-Z]+(?:_[A-Z]+)+")
_MADE_UP = re.compile(r"test|dummy|fake|example|sample|mock|^(?:foo|ba[rz])", re.IGNORECASE)
_WORDS_ONLY = re.compile(r"[^\W\d]+(?:[\s.,:;!?'/-]+[^\W\d]+)*[\s.:!?]*")
_SHORTEST_SECRET = 8
_SHORTEST_RANDOM = 12
CHECKS = (_OWNS_PASS, _OWNS_TOKEN, _HARMLESS, _PLACEHOLDER, _NAMES_A_SECRET, _MADE_UP, _WORDS_ONLY)


class Setting(Enum):
    """Where a name and its value stand. Each asks for more evidence than the one before."""

    ENVIRONMENT = auto()  # `DB_PASSWORD=…`, a URL, a connection string
    DATA = auto()  # a field of a record, or of JSON text
    CODE = auto()  # a literal in source code or a configuration file


@lru_cache(maxsize=4096)
def kind_named(name: str) -> str | None:
    """The kind of secret that a variable or a field of this name holds, if any."""
    kind = next((kind for kind, ending in _ENDS.items() if ending.search(name)), None)
    if kind is None:
        return None
    words = _ENDS_IN_VARIANT.sub("", "_".join(_WORDS.findall(name)).lower(), count=1)
    if _HARMLESS.search(words):
        return None
    if words.endswith("pass") and not _OWNS_PASS.search(words):
        return kind if name.isupper() and words.endswith("_pass") else None
    if words.endswith("token") and not _OWNS_TOKEN.search(words):
        return kind if name.isupper() else None
    return kind


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def mentions_secret(value: str) -> bool:
    return bool(_NAMES_A_SECRET.search(value))


def is_secret_number(digits: str, kind: str) -> bool:
    """Shorter numbers under such a name are counts and flags."""
    return kind == "password" and len(digits) >= 4 and digits.isdigit()


def is_secret(value: str, kind: str, setting: Setting) -> bool:
    if is_placeholder(value):
        return False
    is_about_secrets = mentions_secret(value)
    if is_about_secrets and _VARIABLE_NAME.fullmatch(value):
        return False
    if setting is Setting.ENVIRONMENT:
        is_a_count = value.isdigit() and len(value) < _SHORTEST_SECRET
        return kind == "password" or not (is_a_count or len(value) == 1)  # HTML has ACCESSKEY="N"
    if kind == "secret":
        if kind_named(value[-LONGEST_NAME:]):  # the name of another setting
            return False
        return looks_generated(value) and not (setting is Setting.CODE and _MADE_UP.search(value))
    is_words = bool(_WORDS_ONLY.fullmatch(value))
    if setting is Setting.DATA:  # a form's label, or its translation, is no password
        is_label = is_about_secrets and (" " in value or value.istitle())
        return not is_label and not (is_words and (" " in value or not value.isascii()))
    return not (is_words or " " in value or len(value) < 6 or _MADE_UP.search(value))


def looks_random(value: str) -> bool:
    """Whether the kind of character changes at least every second place, as in no code or word."""
    if len(value) < _SHORTEST_RANDOM or value in (value.lower(), value.upper()):
        return False
    signs = sum(not character.isalnum() for character in value)
    return signs + len(_WORDS.findall(value)) >= len(value) / 2 and value.isascii()


def looks_generated(value: str) -> bool:
    if len(value) < _SHORTEST_SECRET or " " in value:
        return False
    if any(map(str.isdigit, value)):
        return True
    return len(value) >= 12 and len(_WORDS.findall(value)) > len(value) / 3
