"""Why an answer may not be all: runs that were pruned, and digests whose key is not at hand."""

from collections.abc import Iterator

from sieveline.audit.log import format_1
from sieveline.audit.log.acts import PRUNE
from sieveline.audit.log.entry import Entry
from sieveline.audit.log.keys import short
from sieveline.audit.log.query import Query
from sieveline.audit.log.store import Store
from sieveline.audit.times import parse_time
from sieveline.engine.ids import KEYED_DIGEST_MARK
from sieveline.engine.secret import KEY_VARIABLE


def pruned_period(store: Store, query: Query) -> str | None:
    """A sentence about the runs that were pruned, if the query reaches back to them."""
    latest = {act.entry.log: act.document for act in store.acts(PRUNE)}
    # A cluster keeps what a host pruned after shipping it.
    prunes = [prune for log, prune in latest.items() if next(store.entries(log)).seq > 1]
    if not prunes:
        return None
    prune = max(prunes, key=lambda found: found["before"])
    if query.since_ns is not None and query.since_ns >= parse_time(prune["before"]):
        return None
    return f"Runs from before {prune['before']} were pruned, at {prune['time']}."


def missing_key(store: Store, query: Query, *, for_ids: bool = False) -> str | None:
    """Why the digests of some of these runs cannot be searched. `for_ids`: only of cleaned ids."""
    for log in store.logs():
        if not format_1.is_keyed(log):
            continue
        first = next(store.entries(log), None)
        if first and first.key is None and not format_1.is_checkable(log, store.keyring):
            return f"log {log} is keyed, and {KEY_VARIABLE} is not set to its key"
    others: Iterator[Entry] = store.find(query._replace(other_keys_than=store.keyring.publics))
    if for_ids:
        others = filter(_has_cleaned_id, others)
    entry = next(others, None)
    if entry is None:
        return None
    return f"some runs have the key {short(entry.key)}, and {KEY_VARIABLE} is not set to its secret"


def _has_cleaned_id(entry: Entry) -> bool:
    return KEYED_DIGEST_MARK.encode() in entry.body
