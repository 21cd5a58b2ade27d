"""What every agent framework's adapter does around one call of a tool."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from sieveline.engine.off_loop import off_loop
from sieveline.engine.placeholders import bindings
from sieveline.errors import InputError, SievelineError
from sieveline.integrations.identity import identified, names_in_baggage
from sieveline.integrations.shaper import Call, Reply, Shaper
from sieveline.integrations.values import ToolValue
from sieveline.records.strings import strings_in
from sieveline.shaping.notice import NOTICE_OF_MARKS
from sieveline.stages.marks import ANY_MARK

Part = str | ToolValue

# Gives the contents of the conversation's earlier tool results, or None if they are out of reach.
EarlierResults = Callable[[], Sequence[Any] | None]

_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")

# The call whose tool is now running. That tool may run a sub-agent.
_running: ContextVar["AgentCall | None"] = ContextVar("sieveline_agent_call", default=None)


class AgentCall:
    """One call, under the policy that was in force when it began."""

    def __init__(
        self, shaper: Shaper, tool: str, arguments: Mapping[str, Any], filled: Mapping[str, Any]
    ) -> None:
        self.filled = filled  # the names that the adapter bound, and the application did not
        self._outer = _running.get()
        self._shaper = shaper
        self._call = Call(tool, arguments, _client())
        self._begun = shaper.policy.begin(self._call)

    def refusal(self, earlier: EarlierResults) -> str | None:
        """Words are the tool's error, and it must not run."""
        if not self._may_hold_marks():
            return None
        with suppress(InputError):
            self._shaper.policy.note_sent(self._texts_with_our_marks(earlier()), self._call)
        return self._shaper.refusal(self._call)

    async def arefusal(self, earlier: EarlierResults) -> str | None:
        if not self._may_hold_marks():
            return None
        return await off_loop(self.refusal, earlier)

    def reply(
        self,
        parts: Sequence[Part],
        is_error: bool = False,
        labels: Sequence[Any] = (),
        files: Sequence[Any] = (),
    ) -> Reply | None:
        """None says that the result goes on as it came."""
        settings = self._begun.settings
        rule = settings.rule_or_fallback(self._call.tool)
        enforced = rule if settings.mode == "enforce" and rule.action != "pass" else None
        items: list[Any] = []

        def read() -> list[Any]:
            items.extend([part if isinstance(part, str) else part.read(enforced) for part in parts])
            return items

        reply = self._shaper.reply(read, self._begun, is_error, labels, files)
        if reply is None and any(isinstance(p, ToolValue) and p.is_replaced for p in parts):
            texts = [item if isinstance(item, str) else item["text"] for item in items]
            return Reply("\n".join(texts), is_error, labels=labels)
        return reply and self._shared_with_outer_calls(reply)

    async def areply(
        self,
        parts: Sequence[Part],
        is_error: bool = False,
        labels: Sequence[Any] = (),
        files: Sequence[Any] = (),
    ) -> Reply | None:
        return await off_loop(self.reply, parts, is_error, labels, files)

    def page(self) -> Reply:
        return self._shared_with_outer_calls(self._shaper.page_reply(self._call))

    def _shared_with_outer_calls(self, reply: Reply) -> Reply:
        """A sub-agent may repeat a mark in its answer, to an agent with another policy."""
        outer = self._outer
        while outer:
            outer._shaper.policy.note_sent([reply.text], outer._call)
            outer = outer._outer
        return reply

    def _may_hold_marks(self) -> bool:
        try:
            return any(map(ANY_MARK.search, strings_in(self._call.arguments, keys=True)))
        except InputError:
            return True

    def _texts_with_our_marks(self, results: Sequence[Any] | None) -> list[str]:
        """The conversation may have begun in another process, or on an agent built for one turn."""
        if results is None:  # any mark may be ours
            return strings_in(self._call.arguments, keys=True)
        texts = strings_in(results, keys=True)
        return texts if any(map(NOTICE_OF_MARKS.search, texts)) else []


@contextmanager
def agent_call(
    shaper: Shaper, tool: str, arguments: Mapping[str, Any], names: Mapping[str, Any]
) -> Iterator[AgentCall]:
    """Binds the `user`, `session`, `agent` and `call` in `names` for the tool and its shaping."""
    given = {name: value for name, value in names.items() if value}
    baggage = names_in_baggage()
    if "session" in baggage and may_be_minted(given.get("session")):
        del given["session"]
    # A sub-agent's call is in the same session, but has an id and an agent of its own.
    outer_call = _running.get()
    outer_names = outer_call.filled if outer_call else {}
    inherited = {
        name: value
        for name, value in bindings.get().items()
        if name not in ("call", "agent") or value is not outer_names.get(name)
    }
    outer = bindings.set(MappingProxyType(inherited))
    try:
        with identified(shaper.policy, baggage | given):
            filled = {name: v for name, v in bindings.get().items() if name not in inherited}
            call = AgentCall(shaper, tool, arguments, filled)
            _running.set(call)
            yield call
    finally:
        _running.set(outer_call)
        bindings.reset(outer)


def may_be_minted(session: Any) -> bool:
    """A framework that is given no conversation id makes a UUIDv7, perhaps one for each turn."""
    return _UUID7.fullmatch(str(session)) is not None


def user_in(context: Any) -> str | None:
    """The `user_id` of the object that an application gives its tools, where it has one."""
    if isinstance(context, Mapping):
        user = context.get("user_id")
    else:
        user = getattr(context, "user_id", None)
    return None if user is None else str(user)


def require_members(framework: str, members: Mapping[Any, Sequence[str]]) -> None:
    """A hook that an upgrade renames is simply never called, which would let results through."""
    for owner, names in members.items():
        known = {*dir(owner), *getattr(owner, "__dataclass_fields__", ())}
        for name in set(names) - known:
            owner_name = getattr(owner, "__name__", type(owner).__name__)
            raise SievelineError(
                f"this version of {framework} has no {owner_name}.{name}, which sieveline needs "
                f"to see every tool result: upgrade sieveline, or go back to an earlier {framework}"
            )


def _client() -> tuple[str, ...]:
    """Whose marks and pages a call has. It must last from one turn to the next."""
    names = dict(bindings.get())
    if may_be_minted(names.get("session")):
        del names["session"]
    return tuple(str(names.get(name, "")) for name in ("tenant", "user", "session"))
