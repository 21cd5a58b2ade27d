"""Text that is written backwards, in ROT13 or in Base64."""

import binascii
import codecs
import re
from collections.abc import Iterator

from sieveline.stages.screen.folding import SKELETON

# A text is deciphered only if it holds one of these in a cipher.
TELLTALES = ("gnore ", "isregard", "nstructions", "ou are now")
BASE64 = re.compile(r"[A-Za-z0-9+/]{16,}")


def cue() -> str:
    """A pattern for the telltales in each cipher, as a skeleton spells them."""
    forms = [
        form
        for word in TELLTALES
        for form in (word[::-1], codecs.encode(word, "rot13"), *_in_base64(word))
    ]
    return "|".join(re.escape(form.encode().translate(SKELETON).decode()) for form in forms)


def deciphered(text: str) -> Iterator[str]:
    """What `text` would say in each cipher."""
    yield text[::-1]
    yield codecs.decode(text, "rot13")
    for match in BASE64.finditer(text):
        run = match[0][:-1] if len(match[0]) % 4 == 1 else match[0]
        yield binascii.a2b_base64(f"{run}==").decode(errors="replace")


def _in_base64(word: str) -> list[str]:
    """The characters that `word` is sure to give in Base64, at each of its three offsets."""
    encoded = [binascii.b2a_base64(bytes(shift) + word.encode()).decode() for shift in range(3)]
    return [text[(0, 2, 3)[i] : (i + len(word)) * 4 // 3] for i, text in enumerate(encoded)]
