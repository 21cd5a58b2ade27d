"""Rewrites what a logger or a CI service adds to a line, so that all logs are measured alike.

Only the copy that is measured changes, and no line is added or removed.
"""

import re

from sieveline.stages.lines.line_forms import STAMP

_STAMP = re.compile(f"\n{STAMP}".encode())
_TOKENS_IN_A_BYTE = 0.6  # of a stamp
_SAMPLES = 4
_SAMPLE = 800  # bytes

_LEVEL_KEY = rb'"(?:level|levelname|log\.level|lvl|severity|@l)": ?"'
# A sign that a log has some format, and how that format writes a command or a level.
_FORMATS = [
    (re.compile(sign), re.compile(pattern), plain)
    for sign, pattern, plain in [
        (rb"##\[", rb"##\[group\]Run ", rb"$ "),
        (rb"\n *ok \d", rb"not ok (?=\d)", rb"FAIL: "),
        (rb"level=", rb"level=(\w+)", rb"\1:"),
        (rb'"level": ?\d', rb'"level": ?[56]0\b', rb" error:"),
        (_LEVEL_KEY, _LEVEL_KEY + rb'(\w+)"', rb" \1:"),
        (rb'"err(?:or)?": ?(?:null|"")', rb'"err(?:or)?": ?(?:null|"")', rb"a value"),
        (rb"\nI\d{4} \d\d:", rb"\n[EF](\d{4} \d\d:)", rb"\nerror: \1"),
        (rb' HTTP/[\d.]+" \d', rb'" 5\d\d ', rb" error: "),
    ]
]


def in_plain_form(data: bytes) -> tuple[bytes, float]:
    """`data` starts with a line break. The number is the tokens that an average line lost."""
    stamp_tokens = 0.0
    sample = _sample(data)
    if len(_STAMP.findall(sample)) > sample.count(b"\n") / 2:
        stamped_length = len(data)
        data = _STAMP.sub(b"\n", data)
        stamp_tokens = _TOKENS_IN_A_BYTE * (stamped_length - len(data)) / data.count(b"\n")
        sample = _sample(data)
    for sign, pattern, plain in _FORMATS:
        if sign.search(sample):
            data = pattern.sub(plain, data)
    return data, stamp_tokens


def _sample(data: bytes) -> bytes:
    starts = range(0, len(data), max(len(data) // _SAMPLES, _SAMPLE))
    return b"".join([*(data[start : start + _SAMPLE] for start in starts), data[-_SAMPLE:]])
