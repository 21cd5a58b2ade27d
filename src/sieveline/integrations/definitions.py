"""Records a digest of each tool's definition, and raises an alert when one changes."""

import hashlib
import json
import threading
from collections.abc import Collection, Hashable, Iterator
from contextlib import closing
from typing import Any

from sieveline.engine.origin import this_process
from sieveline.engine.pipeline import Pipeline
from sieveline.integrations.masking import DETAILS_STEP, Masker
from sieveline.observe.handles import audit_paths
from sieveline.recent import Recent
from sieveline.records.intake import Records
from sieveline.shaping.rule import Call
from sieveline.telemetry.guard import guarded
from sieveline.telemetry.problems import ProblemKind, report_problem
from sieveline.tokens.json_text import printable

LIST = "tools/list"

_DEFINING = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_LONGEST_NAME = 256
_MOST_DIGESTS = 100_000

Digests = dict[str, str]  # by the tool's name


class ToolDefinitions:
    """Those of one server. `address` is a digest of how the proxy reaches it."""

    def __init__(self, masker: Masker, address: str | None = None) -> None:
        self._masker = masker
        self._address = address
        self._server = "" if address else this_process().service
        self._lock = threading.Lock()
        self._latest: Recent[str] = Recent(_MOST_DIGESTS)  # by name; empty for a new tool
        self._by_login: Recent[str] = Recent(_MOST_DIGESTS)  # by credential and name
        self._seen: Recent[bool] = Recent(_MOST_DIGESTS)  # by digest

    def name_server(self, name: Any) -> None:
        if type(name) is str:
            self._server = printable(name[:_LONGEST_NAME])

    def masked(self, tools: Records, call: Call, login: Hashable) -> Records:
        """Each tool passes its own rule's screens. Tools that share those share a run."""
        groups: dict[str, tuple[Pipeline, list[int]]] = {}
        for position, tool in enumerate(tools):
            screens = self._masker.screens_for(str(tool.get("name")))
            groups.setdefault(screens.fingerprint, (screens, []))[1].append(position)
        sent = list(tools)
        with self._lock:
            self._recall({_name_of(tool) for tool in tools})
            for screens, positions in groups.values():
                group = [tools[position] for position in positions]
                masked = self._recorded(group, call, screens, login)
                for position, tool in zip(positions, masked, strict=True):
                    sent[position] = tool
        return sent

    def _recorded(self, tools: Records, call: Call, screens: Pipeline, login: Hashable) -> Records:
        digests = _digests_of(tools)
        details: dict[str, Any] = {"server": self._server, "address": self._address}
        details["digests"] = digests
        replaced = {name: self._replaced(name, digest, login) for name, digest in digests.items()}
        changed = [name for name in digests if replaced[name]]
        if changed:
            masked = self._masker.masked(tools, call, screens, details | {"changed": changed})
        else:
            masked = self._masker.masked_once(tools, call, screens, details)
        for name in changed:
            facts = {"server": self._server, "before": replaced[name], "after": digests[name]}
            report_problem(ProblemKind.TOOL_CHANGED, tool=name, **facts)
        for name, digest in digests.items():
            self._latest.put(name, digest)
            self._by_login.put((login, name), digest)
            self._seen.put(digest, True)
        return masked

    def _replaced(self, name: str, digest: str, login: Hashable) -> str | None:
        """The digest that this one replaces. Each login may be shown its own variant."""
        before = self._by_login.get((login, name))
        if before is None and not self._seen.get(digest):
            before = self._latest.get(name)
        return None if before == digest else before

    def _recall(self, names: Collection[str]) -> None:
        wanted = {name for name in names if self._latest.get(name) is None}
        if wanted:
            found = guarded(self._last_in_log, wanted) or {}
            for name in wanted:
                self._latest.put(name, found.get(name, ""))

    def _last_in_log(self, names: set[str]) -> Digests:
        """By its address, since a server can rename itself. Else by name, since commands change."""
        by_address: Digests = {}
        by_name: Digests = {}
        for details in _listings_newest_first():
            if self._address and details["address"] == self._address:
                by_address = details["digests"] | by_address
            elif self._server and details["server"] == self._server:
                by_name = details["digests"] | by_name
            if names <= (by_address if self._address else by_name).keys():
                break
        return by_name | by_address


def _listings_newest_first() -> Iterator[dict[str, Any]]:
    from sieveline.audit.locations import open_store
    from sieveline.audit.log.store import Query

    for path in audit_paths():
        with closing(open_store(path)) as store:
            for entry in store.find(Query(tool=LIST), newest_first=True):
                for step in entry.document()["steps"]:
                    if step["stage"] == DETAILS_STEP:
                        yield step["details"]


def _name_of(tool: dict[str, Any]) -> str:
    return printable(str(tool.get("name"))[:_LONGEST_NAME])


def _digests_of(tools: Records) -> Digests:
    """Keys are sorted. Tools of one name have one digest, so that none hides behind another."""
    texts: dict[str, str] = {}
    for tool in tools:
        definition = {key: tool[key] for key in _DEFINING if tool.get(key) is not None}
        name = _name_of(tool)
        texts[name] = texts.get(name, "") + json.dumps(definition, sort_keys=True)
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
