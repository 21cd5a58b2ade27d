"""An export of some runs that is checked with a public key alone, and shows no other run.

It is JSON Lines: a heading, entries and policies, and last a signature over all of those.
"""

import codecs
import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sieveline.audit.export.watcher import Watcher
from sieveline.audit.log.acts import ROTATE
from sieveline.audit.log.entry import FORMAT, DamagedLog, Document, Entry, parse_json, reading
from sieveline.audit.log.keys import Key, is_signed
from sieveline.audit.log.query import Query, Search
from sieveline.audit.log.store import Store
from sieveline.audit.times import iso_time
from sieveline.errors import AuditError
from sieveline.tokens.json_text import dump

_START = b'{"sieveline_evidence":'


def write_evidence(
    store: Store, query: Query, key: Key, write: Callable[[bytes], object], watcher: Watcher
) -> None:
    """Captures are left out. Every handover of a key is put in, for an earlier key to lead on."""
    digest = hashlib.sha256()
    for line in _lines(store, query, watcher):
        data = dump(line) + b"\n"
        digest.update(data)
        write(data)
    signature = key.sign(_statement(digest.hexdigest()))
    write(dump({"signed_by": key.public, "signature": signature}) + b"\n")


def is_evidence(path: Path) -> bool:
    # Closing a database that this process has open would drop its locks, so that is not opened.
    if Path(f"{path}-wal").exists() or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(64).removeprefix(codecs.BOM_UTF8).lstrip().startswith(_START)
    except OSError:
        return False


class EvidenceStore(Store):
    """Reads an export. It keeps only where each entry lies in the file."""

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self.export_key = ""
        self._file = path.open("rb")
        self._offsets: defaultdict[str, list[int]] = defaultdict(list)  # by log, in file order
        self._runs: list[int] = []
        self._handovers: list[int] = []
        self._policies: dict[str, bytes] = {}
        self._faults: list[str] = []
        try:
            self._read()
        except BaseException:
            self.close()
            raise

    def logs(self) -> list[str]:
        return sorted(self._offsets)

    def head(self, log: str) -> Entry | None:
        return max(self.entries(log), key=lambda entry: entry.seq, default=None)

    def entries(self, log: str, after: int = 0) -> Iterator[Entry]:
        # A cluster gives runs in order of time, which need not be that of their chain.
        offsets = sorted(self._offsets[log], key=lambda offset: self._entry_at(offset).seq)
        return (entry for entry in map(self._entry_at, offsets) if entry.seq > after)

    def policy(self, sha256: str) -> bytes | None:
        return self._policies.get(sha256)

    def run_key(self, entry: Entry) -> str | None:
        run_key = entry.labels.get("run_key")
        return run_key if isinstance(run_key, str) else None

    def fault_in(self, entry: Entry, document: Document) -> str | None:
        return None

    def faults(self) -> Iterable[str]:
        return self._faults

    def close(self) -> None:
        self._file.close()

    def _find(self, search: Search, newest_first: bool) -> Iterator[Entry]:
        for entry in map(self._entry_at, reversed(self._runs) if newest_first else self._runs):
            with reading(entry):
                is_match = search.matches(entry, entry.document())
            if is_match:
                yield entry

    def _acts(self, kind: str) -> Iterator[Entry]:
        return map(self._entry_at, self._handovers)

    def _read(self) -> None:
        digest, offset, ending = hashlib.sha256(), 0, None
        for number, raw in enumerate(self._file, 1):
            line = _stripped(raw)
            if line:
                try:
                    found = parse_json(line)
                    if "signed_by" in found and ending is None:
                        ending = found, digest.hexdigest()
                    else:
                        ending = None
                        self._take(found, offset)
                except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
                    self._faults.append(f"line {number} of the export is damaged")
                digest.update(line + b"\n")
            offset += len(raw)
        self._check_ending(ending)

    def _take(self, line: dict[str, Any], offset: int) -> None:
        if "sieveline_evidence" in line:
            if line["sieveline_evidence"] != FORMAT:
                raise AuditError(f"{self.location} is of another format; upgrade sieveline")
        elif "policy" in line:
            self._policies[line["policy"]] = line["body"].encode()
        else:
            self._offsets[_entry_in(line).log].append(offset)
            (self._handovers if line.get("handover") else self._runs).append(offset)

    def _check_ending(self, ending: tuple[dict[str, Any], str] | None) -> None:
        if ending is None:
            self._faults.append(
                "the export does not end with its signature: it was cut or added to"
            )
            return
        line, digest = ending
        self.export_key = str(line["signed_by"])
        if not is_signed(self.export_key, line.get("signature"), _statement(digest)):
            self._faults.append(
                "the export does not match its signature: lines were changed, moved or removed"
            )

    def _entry_at(self, offset: int) -> Entry:
        self._file.seek(offset)
        try:
            return _entry_in(parse_json(_stripped(self._file.readline())))
        except (ValueError, TypeError, LookupError, AttributeError):
            raise DamagedLog(f"{self.location} changed while it was read") from None


def _lines(store: Store, query: Query, watcher: Watcher) -> Iterator[dict[str, Any]]:
    filters = {name: v for name, v in query._asdict().items() if v != Query._field_defaults[name]}
    for name, spellings in Search(query, store.keyring).names.items():
        filters[name] = spellings[-1]  # which, for a credential, is a cleaned one
    yield {"sieveline_evidence": FORMAT, "time": iso_time(time.time_ns()), "filters": filters}
    yield from ({**_entry_line(act.entry), "handover": True} for act in store.acts(ROTATE))
    policies: set[str] = set()
    watcher.runs["evidence"] += 0
    for entry in store.find(query):
        watcher.advance()
        watcher.check(entry)
        document = entry.document()
        with reading(entry):
            digest, key = document["policy"]["sha256"], store.keyring.key_of(entry.key)
            run_key = key.run_key(document["run_id"]) if key else store.run_key(entry)
        if digest not in policies:
            policies.add(digest)
            yield {"policy": digest, "body": (store.policy(digest) or b"").decode(errors="replace")}
        watcher.runs["evidence"] += 1
        yield {**_entry_line(entry), "run_key": run_key}


def _entry_line(entry: Entry) -> dict[str, Any]:
    return {
        "log": entry.log,
        "seq": entry.seq,
        "prev": entry.prev,
        "hash": entry.hash,
        "key": entry.key,
        "signature": entry.signature,
        "body": entry.body.decode(errors="replace"),  # as text, since it is hashed as it is
        "personal": entry.personal and entry.personal.decode(errors="replace"),
    }


def _entry_in(line: dict[str, Any]) -> Entry:
    place = str(line["log"]), int(line["seq"]), str(line["prev"]), str(line["hash"])
    key = None if line["key"] is None else str(line["key"])
    personal = None if line["personal"] is None else line["personal"].encode()
    return Entry(*place, line["body"].encode(), key, line["signature"], personal, line)


def _stripped(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _statement(lines_sha256: str) -> bytes:
    return f"sieveline-evidence-2 {lines_sha256}".encode()
