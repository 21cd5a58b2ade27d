"""Lets the model ask for the records that a budget cut, a page at a time."""

import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.placeholders import bindings
from sieveline.engine.recorder import Recorder
from sieveline.engine.runner import prepare
from sieveline.policy.cut import Cut
from sieveline.policy.delivery import Delivery
from sieveline.policy.policy import Policy
from sieveline.policy.result import Layout, Shaped, separate_blocks
from sieveline.policy.rule import Rule
from sieveline.policy.shaping import apply_stages
from sieveline.records.intake import Records
from sieveline.records.parsing import parse_values
from sieveline.stages.places import place_name
from sieveline.tokens.counting import scoped
from sieveline.tokens.json_text import dump

MAX_BYTES = 64 * 1024 * 1024
MAX_HANDLES = 1000
LIFETIME = 30 * 60  # seconds

# One answer for every bad handle, so that it tells nothing of other clients' handles.
EXPIRED = (
    "This handle has expired or is unknown, and will not work again. Do not retry it. "
    "Call the original tool again if you need more."
)

_HANDLE_DIGITS = 36  # about 120 bits; digits, so that every handle costs the same tokens


class _Rest(NamedTuple):
    owner: Hashable
    tool: str
    arguments: Mapping[str, Any]
    rows: bytes  # JSON, so that its size is known and nothing can change it
    run_id: str
    expires: float


class Pager:
    """Keeps cut records under handles, within limits of size, number and age."""

    def __init__(
        self,
        policy: Policy,
        max_bytes: int = MAX_BYTES,
        max_handles: int = MAX_HANDLES,
        lifetime: float = LIFETIME,
    ) -> None:
        self._policy = policy
        self._max_bytes, self._max_handles, self._lifetime = max_bytes, max_handles, lifetime
        self._held: OrderedDict[str, _Rest] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    def shape(
        self,
        result: Any,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        client: Hashable = None,
        **options: Any,
    ) -> Shaped:
        """`Policy.shape`, with a handle in the notice if the tool's rule has paging."""
        rule = self._policy.rule_for(tool)
        if rule is None or not rule.paging or self._policy.mode != "enforce":
            return self._policy.shape(result, tool, arguments, **options)
        cut = self._new_cut(is_page=False)
        shaped = self._policy.shape(result, tool, arguments, cut=cut, **options)
        self._keep(cut, client, tool, rule.arguments_used(arguments or {}), shaped.run_id)
        return shaped

    def next_page(
        self, handle: Any, *, client: Hashable = None, layout: Layout = separate_blocks
    ) -> Shaped:
        """The records under `handle`, through the rule's stages from its first budget on."""
        rest = self._find(handle, _owner(client))
        if rest is None:
            return Shaped(EXPIRED, layout(EXPIRED, None), EXPIRED, is_error=True)
        rule = self._policy.rule_for(rest.tool)
        assert rule is not None
        cut = self._new_cut(is_page=True)
        with scoped(tokenizer=self._policy.tokenizer):
            recorder = Recorder(rule.info, tool=rest.tool, id_field=rule.pipeline.id_field)
            with recorder:
                shaped = _page(rule, rest, recorder, layout, cut)
        self._keep(cut, client, rest.tool, rest.arguments, recorder.id)
        return shaped._replace(run_id=recorder.id, fingerprint=rule.fingerprint)

    def _new_cut(self, is_page: bool) -> Cut:
        handle = f"p{secrets.randbelow(10**_HANDLE_DIGITS):0{_HANDLE_DIGITS}}"
        return Cut(handle, self._policy.page_tool, is_page)

    def _find(self, handle: Any, owner: Hashable) -> _Rest | None:
        with self._lock:
            rest = self._held.get(handle) if isinstance(handle, str) else None
            if rest is None or rest.owner != owner or rest.expires <= time.monotonic():
                return None
            self._held.move_to_end(handle, last=False)  # kept for a retry, but the first to go
            return rest

    def _keep(
        self, cut: Cut, client: Hashable, tool: str, arguments: Mapping[str, Any], run_id: str
    ) -> None:
        rows = cut.rest
        while rows and len(data := dump(rows)) > self._max_bytes:
            rows = rows[: len(rows) // 2]
        if not rows:
            return
        now = time.monotonic()
        rest = _Rest(_owner(client), tool, arguments, data, run_id, now + self._lifetime)
        with self._lock:
            while self._held and (
                self.size + len(data) > self._max_bytes
                or len(self._held) >= self._max_handles
                or next(iter(self._held.values())).expires <= now
            ):
                self.size -= len(self._held.popitem(last=False)[1].rows)
            self._held[cut.handle] = rest
            self.size += len(data)


def _owner(client: Hashable) -> Hashable:
    return client, dump(sorted(bindings.get().items()))


def _page(rule: Rule, rest: _Rest, recorder: Recorder, layout: Layout, cut: Cut) -> Shaped:
    [rows] = parse_values(rest.rows.decode())
    records: Records = [record for record, _ in rows]
    # An earlier `select` may have removed the ids, and the audit still has to name the records.
    identified = [record | ids for record, ids in rows]
    stages = list(prepare(recorder, rule.pipeline, rest.arguments))
    recorder.admit(identified, records)

    def resume(_: Records, account: Account | None) -> Records:
        assert account is not None
        account.rewritten = True
        account.details["after_run"] = rest.run_id
        return records

    recorder.step(CompiledStage("page", resume), identified)
    delivery = Delivery(len(records), recorder.steps, layout, place_name, cut=cut)
    cut.begin(identified, rule.pipeline.id_field)
    final = apply_stages(rule, stages, records, rest.arguments, recorder, delivery)
    recorder.deliver(final.shaped.value, final.tokens)
    return final.shaped
