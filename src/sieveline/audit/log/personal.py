"""Keeps what identifies a person apart from an entry's body, so that it can be erased.

The body holds the digest of that part. The part holds a salt, so the digest tells nothing once
the part is gone.
"""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from sieveline.audit.log.chain import sha256
from sieveline.audit.log.entry import Document
from sieveline.engine.run import as_text
from sieveline.records.strings import replace_strings
from sieveline.tokens.json_text import dump

IN_PLACE_OF_USER = "[user]"

_IMPERSONAL_BINDINGS = ("tenant", "agent")
_CAN_NAME_THE_USER = ("tenant", "agent", "service", "host", "bindings")


def split_off_personal(document: Document) -> tuple[bytes, bytes | None]:
    """A run's body, and the members that replace the body's for as long as they are kept."""
    replaced, user = _without_bindings(document), document["user"]
    body = dump({**document, **replaced})
    if user and any(dump(spelling)[1:-1] in body for spelling in _spellings(user)):
        replaced = impersonal_members(document)
        body = dump({**document, **replaced})
    if not replaced:
        return body[:-1] + b',"personal":null}', None
    members = {name: document[name] for name in replaced}
    personal = dump({"salt": os.urandom(16).hex(), "members": members})
    return b'%s,"personal":"%s"}' % (body[:-1], sha256(personal).encode()), personal


def impersonal_members(document: Document) -> Document:
    """Those of a run's members that an erasure changes, as they are afterwards."""
    replaced = _without_bindings(document)
    if document["user"]:
        replaced |= _without_name({**document, **replaced}, document["user"])
    return replaced


def name_remover(name: str) -> Callable[[str], str]:
    """Replaces the name wherever it is not part of a longer word, in a URL too."""
    written = "|".join(map(re.escape, _spellings(name)))
    pattern = re.compile(rf"(?<![^\W_])(?:{written})(?![^\W_])")
    return lambda text: pattern.sub(IN_PLACE_OF_USER, text)


def _without_bindings(document: Document) -> Document:
    bindings = document["bindings"]
    kept = {name: bindings[name] for name in _IMPERSONAL_BINDINGS if name in bindings}
    if len(kept) == len(bindings):
        return {}
    return {"user": None, "session": None, "call": None, "bindings": kept}


def _without_name(document: Document, name: str) -> Document:
    """The members that repeat the user's name, such as the id of their own record, without it."""
    remove = name_remover(name)
    cleaned = {member: _cleaned(document[member], remove) for member in _CAN_NAME_THE_USER}
    ids = [_cleaned_id(found, remove) for found in document["ids"]]
    cleaned["ids"] = ids or document["ids"]
    cleaned["steps"] = [_cleaned_step(step, remove) for step in document["steps"]]
    return {member: value for member, value in cleaned.items() if value != document[member]}


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys([name, quote(name, safe="")]))


def _cleaned(value: Any, remove: Callable[[str], str]) -> Any:
    return replace_strings(value, lambda text, _: remove(text), keys=True)


def _cleaned_id(found: Any, remove: Callable[[str], str]) -> Any:
    if found is None:
        return None
    text = as_text(found)
    cleaned = remove(text)
    return found if cleaned == text else cleaned


def _cleaned_step(step: Document, remove: Callable[[str], str]) -> Document:
    cleaned = dict(step)
    if "hits" in step:
        cleaned["hits"] = [{**hit, "field": remove(hit["field"])} for hit in step["hits"]]
    if "details" in step:
        cleaned["details"] = _cleaned(step["details"], remove)
    return cleaned
