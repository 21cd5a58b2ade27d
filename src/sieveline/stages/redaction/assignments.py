"""Finds the value after a secret's name, in an environment dump, JSON or a settings file."""

import re
from typing import NamedTuple

from sieveline.stages.redaction import extents, labels
from sieveline.stages.redaction.extents import INNER_WORD, end_of, ends_line, judged, judged_end
from sieveline.stages.redaction.findings import SecretSpan
from sieveline.stages.redaction.labels import Setting

_QUOTE = r"\\*[\"']"
# Kubernetes and others list `name: DB_PASSWORD` and then `value: ...`.
_THEN_VALUE = rf"(?:{_QUOTE},?|\s|\\+n)(?:\s|\\+[nrt])*(?:{_QUOTE})?[Vv]alue"
_SEPARATOR = rf"(?:{_THEN_VALUE})?(?:{_QUOTE}\]?)?[ \t]*(?:=>|:=|[:=])[ \t]*|>"
# Variables and `[secure]` fill build logs, and each candidate costs a second pass over its log.
_VALUE_START = (
    rf"(?:(?:{_QUOTE})?(?:[^\s$\[\"'\\]|\$[A-Z_]*[a-z0-9!@#%^&*]|\[[^rs]|\\\\)|\"[\\']|'\")"
)

_NAME = re.compile(rb"[\w.-]*")
_ESCAPED_BREAK = re.compile(rb"\\[nrt]")
_STARTS_LINE = re.compile(rb"(?:^|[\n\r\xff])[ \t]*(?:export |- |[+-])?\Z")
_STARTS_ESCAPED_LINE = re.compile(rb"(?:\\n|\")[ ]*(?:export |- )?\Z")
_VARIABLE_BEFORE = re.compile(rb"(?:^|[\n\xff\"]|\\n)[A-Z_][A-Z0-9_]*=[^\n]*(?:\n|\\n)\Z")
_VARIABLE_AFTER = re.compile(rb"(?:\r?\n|(?:\\+r)?\\+n)[A-Z_][A-Z0-9_]*=")
_MORE_WORDS = re.compile(
    rb"(?: [^\s\"'\\=#|&;/$<>\xff-][^\s\"\\=/\xff]*+)++(?=[\r\n\xff]|\\+[nr]|\Z)"
)

_PATH = r"[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*"
_EXPRESSION = re.compile(
    rf"[!&*@-]?{_PATH}[(\[<](?:[\"'\\(\[)\]]|[A-Za-z_][\w.]*(?:[,=(\[\]>)]|$)|-?\d+(?:[)\]:,]|$)|$).*"
    r"|[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$]+\d{0,2})+[,;)]*"
    r"|[bfru]{1,2}\\*[\"'].*"
)
_ENDS_AS_CODE = re.compile(
    r"[(\[]\\*[\"']|[()\[\],;\"']$|^[\w.]*(?i:pass|pwd|secret|token|key)[\w.]*$"
)
# After a name in lower case: several minified expressions, a literal, a type or a comparison.
_OTHER_CODE = re.compile(
    rf"!?{_PATH}(?:(?:[,;]|&&|\|\||\?).*[.(=].*|\([bfru]{{1,2}}\\*[\"'].*)"
    r"|[a-z]\w*(?:\.\w+)*\.[A-Z]\w*[a-z]{3}"
    rf"|[=(\[{{<!&*].*"
    r"|(?i:string|boolean|number|object|unknown|integer|varchar|(?:u?int|float)\d+\w*)"
)
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.-]*")
_SHORTEST_SETTING = 6
CHECKS = (_STARTS_LINE, _STARTS_ESCAPED_LINE, _MORE_WORDS, _EXPRESSION, _ENDS_AS_CODE, _OTHER_CODE)


class Assignment(NamedTuple):
    before: bytes  # what leads up to the name
    name: str
    separator: bytes
    start: int  # of the value
    kind: str

    @property
    def has_quoted_name(self) -> bool:
        return self.separator.lstrip(b"\\").startswith((b'"', b"'"))

    def comes_after(self, ending: re.Pattern[bytes]) -> bool:
        return bool(ending.search(self.before, len(self.before) - 40))


def pattern(kind: str) -> str:
    """Its group is the end of the name and the separator. The value starts where that ends."""
    return rf"({labels.NAME_ENDINGS[kind]}(?:{_SEPARATOR})){_VALUE_START}\S"


def confirm(text: bytes, start: int, end: int) -> SecretSpan | None:
    """`start` is in the last word of a name, and `end` is where its value starts."""
    name_start = _name_start(text, start)
    name_end = end_of(_NAME, text, start)
    name = text[name_start:name_end].decode()
    before = text[max(name_start - 200, 0) : name_start]
    separator = text[name_end:end]
    is_option = separator == b"=" and (before.endswith((b"?", b"&", b";")) or name.startswith("-"))
    is_password = is_option and name in ("pwd", "Pwd", "PWD")
    kind = labels.kind_named("password" if is_password else name)
    if kind is None:
        return None
    assignment = Assignment(before, name, separator, end, kind)
    if separator == b">":
        return _element(text, assignment)
    if opening := extents.OPENING_QUOTE.match(text, end):
        return _quoted(text, assignment, opening)
    if assignment.has_quoted_name and b":" in separator:
        return _number_in_json(text, assignment)
    if is_option or (separator == b"=" and name.isupper()):
        return _variable(text, assignment)
    return _random_yaml_value(text, assignment) or _setting(text, assignment)


def _name_start(text: bytes, inside: int) -> int:
    backwards = text[max(inside - labels.LONGEST_NAME, 0) : inside][::-1]
    start = inside - end_of(_NAME, backwards, 0)
    return start + 1 if start and _ESCAPED_BREAK.match(text, start - 1) else start


def _element(text: bytes, assignment: Assignment) -> SecretSpan | None:
    start = assignment.start
    end = text.find(f"</{assignment.name}>".encode(), start, start + labels.LONGEST_JUDGED)
    if end < 0 or any(byte in text[start:end] for byte in b'<"\xff'):
        return None
    return _if_secret(text, start, end, assignment.kind, Setting.DATA)


def _quoted(text: bytes, assignment: Assignment, opening: re.Match[bytes]) -> SecretSpan | None:
    start = opening.end()
    # As in `"password=" + value`, where the quote closes a string.
    if not assignment.has_quoted_name and text[start : start + 1] in b",+)]}:;.":
        return None
    is_spaced = b" =" in assignment.separator
    if assignment.name.isupper() and not is_spaced:
        setting = Setting.ENVIRONMENT
    elif assignment.has_quoted_name and b":" in assignment.separator:
        setting = Setting.DATA
    else:
        setting = Setting.CODE
    return _if_secret(text, start, extents.closing_quote(text, opening), assignment.kind, setting)


def _number_in_json(text: bytes, assignment: Assignment) -> SecretSpan | None:
    """The mark needs quotes here, or the JSON would break."""
    start = assignment.start
    end = judged_end(_NAME, text, start)
    quote = extents.OPENING_QUOTE.match(assignment.separator)
    if quote and labels.is_secret_number(judged(text, start, end), assignment.kind):
        return SecretSpan(start, end, quote[0].decode())
    return None


def _variable(text: bytes, assignment: Assignment) -> SecretSpan | None:
    """As in `DB_PASSWORD=hunter2`, `--password=hunter2` and `;Password=hunter2;`."""
    start = assignment.start
    word = INNER_WORD
    if assignment.comes_after(_STARTS_LINE):
        word = extents.WORD
    elif assignment.before.endswith(b"\\n"):
        word = extents.ESCAPED_WORD
    end = judged_end(word, text, start)
    value = judged(text, start, end)
    if _EXPRESSION.fullmatch(value) and (_ENDS_AS_CODE.search(value) or not ends_line(text, end)):
        return None
    if not labels.is_secret(value.rstrip(",;"), assignment.kind, Setting.ENVIRONMENT):
        return None
    end = end_of(word, text, start)
    if text.startswith(b"; ", end - 1):  # the next command
        return SecretSpan(start, end - 1)
    # In a dump a value runs to the end of its line. In a script a command may follow it.
    line_end = judged_end(_MORE_WORDS, text, end)
    if _VARIABLE_AFTER.match(text, line_end) or _VARIABLE_BEFORE.search(assignment.before):
        return SecretSpan(start, line_end)
    return SecretSpan(start, end)


def _random_yaml_value(text: bytes, assignment: Assignment) -> SecretSpan | None:
    """A generated password holds signs that would end any other value, or pass for code."""
    if not (assignment.separator.endswith(b": ") and assignment.comes_after(_STARTS_LINE)):
        return None
    start = assignment.start
    end = judged_end(extents.WORD, text, start)
    value = judged(text, start, end)
    if not labels.looks_random(value) or not extents.ends_real_line(text, end):
        return None
    if _EXPRESSION.fullmatch(value) and _ENDS_AS_CODE.search(value):
        return None
    return _if_secret(text, start, end, assignment.kind, Setting.ENVIRONMENT)


def _setting(text: bytes, assignment: Assignment) -> SecretSpan | None:
    """As in YAML, INI and log lines. Source code has the same form, so this asks for more."""
    start = assignment.start
    end = judged_end(INNER_WORD, text, start)
    value = judged(text, start, end)
    if (
        len(value) < _SHORTEST_SETTING
        or _EXPRESSION.fullmatch(value)
        or _OTHER_CODE.fullmatch(value)
    ):
        return None
    is_identifier = bool(_IDENTIFIER.fullmatch(value))
    if is_identifier and text.startswith((b",", b";", b")", b"}"), end):
        return None
    if not ends_line(text, end) and assignment.separator != b"=":
        return None
    is_variable = assignment.name.isupper() and b":" in assignment.separator
    if labels.is_secret(value, assignment.kind, Setting.CODE):
        is_secret = not (is_identifier and "_" in value and labels.mentions_secret(value))
    elif ends_line(text, end) and _is_line_of_a_file(assignment, value):
        setting = Setting.ENVIRONMENT if is_variable else Setting.DATA
        is_secret = labels.is_secret(value, assignment.kind, setting)
    else:
        is_secret = False
    return SecretSpan(start, end_of(INNER_WORD, text, start)) if is_secret else None


def _is_line_of_a_file(assignment: Assignment, value: str) -> bool:
    """Whether a plain word is a value all the same, and no variable or type."""
    if not (assignment.comes_after(_STARTS_LINE) or assignment.comes_after(_STARTS_ESCAPED_LINE)):
        return False
    is_yaml = assignment.separator.endswith(b": ")
    is_property = assignment.separator == b"=" and not assignment.before.endswith((b" ", b"\t"))
    is_word = value.isalpha() and value.islower()
    return (is_yaml or is_property) and (is_word or labels.looks_generated(value))


def _if_secret(text: bytes, start: int, end: int, kind: str, setting: Setting) -> SecretSpan | None:
    is_secret = labels.is_secret(judged(text, start, end), kind, setting)
    return SecretSpan(start, end) if is_secret else None
