"""Terminal output as a person would have seen it."""

import re

# Colour and cursor codes, titles and links, and choices of character set. None spans lines.
CODE = (
    r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>M])"
)
COLOUR = r"\x1b\[[\d;]{0,64}[mK]"  # the common codes, which are quick to find
ERASED = r"\r\x1b\[[02]?K"  # back to the start of the line, and wipe it

_CODE = re.compile(CODE)
_ERASED = re.compile(ERASED)


def as_displayed(text: str) -> str:
    """Without terminal codes and overwritten progress. Every other line stays as it is.

    >>> as_displayed("10%\\r100%\\n\\x1b[31mfailed\\x1b[0m\\nplain\\r\\n")
    '100%\\nfailed\\nplain\\r\\n'
    """
    if "\x1b" not in text and "\r" not in text:
        return text
    return "\n".join(map(_displayed_line, text.split("\n")))


def _displayed_line(line: str) -> str:
    if "\x1b" in line:
        line = _CODE.sub("", _ERASED.split(line)[-1])
    elif "\r" not in line[:-1]:
        return line
    return line.rstrip("\r").rpartition("\r")[2]
