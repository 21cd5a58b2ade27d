"""A search as SQL over a log file's rows."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from sieveline.audit.log.query import Search
from sieveline.tokens.json_text import dump, printable

_COLUMNS = "seq, prev, hash, CAST(entries.body AS BLOB)"
_OLD_LABELS = "time_ns, run_id, tool, tenant, policy"
# Both give an `Entry`'s fields from `seq` on, and then its `Labels`.
SELECT_FORMAT_1 = f"SELECT {_COLUMNS}, NULL, NULL, NULL, {_OLD_LABELS}{', NULL' * 7} FROM entries"
_SELECT = (
    f"SELECT {_COLUMNS}, key, signature, CAST(personal.body AS BLOB), {_OLD_LABELS}, "
    "agent, trace_id, shadow_of, hits, tool_error, user, session"
)
SELECT = f"{_SELECT} FROM entries LEFT JOIN personal USING (seq)"
# CROSS JOIN makes SQLite start from the small table, and from its index.
SELECT_BY_PERSON = f"{_SELECT} FROM personal CROSS JOIN entries USING (seq)"

_BODY = "CAST(entries.body AS TEXT)"
_MOST_PATTERNS = 16
_IDS_MEMBER = b',"ids":'  # only a digest comes after it, so a search can skip the rest


class Condition(NamedTuple):
    sql: str
    values: tuple[Any, ...] = ()


def conditions_for(search: Search, *, is_format_1: bool) -> list[Condition]:
    """They rule out what they can. `Search.confirms` decides the rest."""
    query = search.query
    conditions = [Condition("run_id IS NOT NULL")]
    if query.since_ns is not None:
        conditions.append(Condition("time_ns >= ?", (query.since_ns,)))
    if query.until_ns is not None:
        conditions.append(Condition("time_ns < ?", (query.until_ns,)))
    if query.run_prefix is not None:
        conditions.append(Condition("instr(run_id, ?) = 1", (printable(query.run_prefix),)))
    for label, values in search.names.items():
        if is_format_1 and label not in ("tool", "tenant"):
            conditions.append(_contains(_BODY, list(map(_telling_part, values))))
        else:
            conditions.append(_is_in(label, values))
    if query.digests:
        conditions.append(_holds_a_digest(query.digests))
    if not is_format_1:
        conditions += _on_newer_labels(search)
    if query.record_id is not None:
        conditions.append(_on_ids(search, query.record_id, is_format_1))
    return conditions


def may_hold_id(search: Search) -> Callable[[bytes], bool]:
    """A test of a body's ids, as bytes. It spares parsing all that have "42" somewhere."""
    text = printable(search.query.record_id or "")
    pieces = [dump(text), *(ending.encode() for ending in search.endings)]
    bare = text.encode()
    as_value = re.compile(rb"[\[,]%b[\],]" % re.escape(bare))

    def test(body: bytes) -> bool:
        ids = body[body.find(_IDS_MEMBER) :]
        return any(piece in ids for piece in pieces) or (bare in ids and bool(as_value.search(ids)))

    return test


def _on_newer_labels(search: Search) -> list[Condition]:
    query, conditions = search.query, []
    if query.hits:
        conditions.append(Condition("hits > 0"))
    if query.tool_error:
        conditions.append(Condition("tool_error"))
    if query.shadow is not None:
        conditions.append(Condition("(shadow_of IS NOT NULL) = ?", (query.shadow,)))
    if query.other_keys_than is not None:
        known = _is_in("key", sorted(query.other_keys_than))
        conditions.append(Condition(f"NOT {known.sql}", known.values))
    return conditions


def _on_ids(search: Search, record_id: str, is_format_1: bool) -> Condition:
    in_body = _contains(_BODY, [_telling_part(record_id), *search.endings])
    if is_format_1:
        return in_body
    sql = f"({in_body.sql} OR instr(personal.body, ?))"
    return Condition(sql, (*in_body.values, _IDS_MEMBER.decode()))


def _holds_a_digest(digests: tuple[str, ...]) -> Condition:
    if len(digests) > _MOST_PATTERNS:  # then parsing each entry is quicker
        return Condition("true")
    return _contains(_BODY, list(digests))


def _is_in(column: str, values: list[str]) -> Condition:
    return Condition(f"{column} IN ({', '.join('?' * len(values))})", tuple(values))


def _contains(column: str, pieces: list[str]) -> Condition:
    sql = " OR ".join([f"{column} GLOB ?"] * len(pieces))
    return Condition(f"({sql})", tuple(f"*{piece}*" for piece in pieces))


def _telling_part(text: str) -> str:
    """A piece of the text that JSON and GLOB both take literally.

    GLOB leaps from one occurrence of its first character to the next, so a rare one is best.
    """
    piece = max(re.split(r'[\x00-\x1f"\\*?\[]', printable(text)), key=len)[-32:]
    from_rare = re.search(r"[^a-z0-9_:,].{7,}", piece)
    return from_rare[0] if from_rare else piece
