"""Digests by which a text is found again, and which tell nothing to a reader without the key."""

import hashlib
import hmac
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sieveline.audit.log.keys import Key
from sieveline.engine.run import Run
from sieveline.records.strings import strings_in


def record_digests(run: Run, key: Key) -> dict[str, list[Any]]:
    """The digest of the main text of each record that the model got, or that had a hit."""
    records = run.payloads.records if run.payloads else ()
    wanted = set(run.delivered if run.enforced else range(run.records_in))
    wanted.update(h.position for s in run.steps for h in s.hits if h.position is not None)
    id_fields = (run.id_field,) if isinstance(run.id_field, str) else run.id_field or ()
    positions, digests = [], []
    for position in sorted(wanted) if records else ():
        text = main_text(records[position], id_fields)
        if text:
            positions.append(position)
            digests.append(key.text_digest(text_sha256(text)))
    return {"positions": positions, "digests": digests}


def main_text(record: Mapping[str, Any], id_fields: Collection[str]) -> str:
    """The record's longest string of prose, or else its longest string, leaving out its id.

    The same text under another id comes with another link and score too, so those must not count.
    """
    texts = strings_in([value for name, value in record.items() if name not in id_fields])
    longest = max(texts, key=len, default="")
    if _is_prose(longest):
        return longest
    return max(filter(_is_prose, texts), key=len, default=longest)


def text_sha256(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def digests_of_text(sha256: bytes, keys: Iterable[Key]) -> list[str]:
    """How an entry can refer to this text: as the passage of a hit, or as a record's main text."""
    return [sha256.hex(), *(key.text_digest(sha256) for key in keys)]


def disclosable_digest(run_key: str, delivered_sha256: str) -> str:
    """Of what one run delivered, for a reader who is given that run's key and no secret."""
    return hmac.digest(run_key.encode(), delivered_sha256.encode(), "sha256").hex()


def _is_prose(text: str) -> bool:
    return " " in text or not text.isascii()
