"""Makes untrusted names and ids safe to show."""

from typing import Any

from sieveline.engine.run import as_text

MAX_TEXT = 256


def escape_for_display(value: Any, limit: int = MAX_TEXT) -> str:
    """`value` as one short line, with control and invisible characters spelled out.

    >>> escape_for_display("a\\x1b[2J")
    'a\\\\x1b[2J'
    """
    text = (value if type(value) is str else as_text(value))[:limit]
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)[:limit]
