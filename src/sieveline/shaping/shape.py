"""`shape`: the one road from a tool's result to the model. Errors and pages take it too."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.recorder import Recorder
from sieveline.engine.runner import prepare
from sieveline.errors import InputError, PolicyError
from sieveline.records.intake import Records
from sieveline.results.model import Codec, Encoded
from sieveline.shaping.compose import Offer
from sieveline.shaping.leftovers import Leftover, leftovers_of
from sieveline.shaping.locate import UnexpectedShape, locate
from sieveline.shaping.outside import cover_outside, without_gated
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.steps import Plan, apply_stages
from sieveline.tokens.counting import active_tokenizer

BLOCKED = "This tool's result was withheld, because no rule of the policy covers the tool."


class Request(NamedTuple):
    """One result to shape."""

    form: type[Codec]
    received: Any
    call: Call
    is_error: bool = False


class Outcome(NamedTuple):
    sent: Encoded
    is_error: bool = False
    is_withheld: bool = False  # nothing of the result is sent, not even its images
    run_id: str = ""
    fingerprint: str = ""
    leftovers: Sequence[Leftover] = ()  # for later pages
    received_texts: Sequence[str] = ()
    rule: Rule | None = None  # as it was adapted to an error or an unexpected shape


def shape(
    rule: Rule,
    request: Request,
    handle: str | None = None,
    enforced: bool = True,
    shadow_of: str | None = None,
) -> Outcome:
    """`handle` is what the notice offers, if the budget cuts anything.

    A rule that is not `enforced` is recorded as if it were, and the result goes on as it came.
    """
    call = request.call
    codec = None
    recorder = Recorder(
        rule.info,
        tool=call.tool,
        id_field=rule.pipeline.id_field,
        enforced=enforced,
        shadow_of=shadow_of,
    )
    try:
        with recorder, ExitStack() as afterwards:
            codec = request.form(request.received, request.is_error)
            # The audit's copy is made last, once the stages' own copies of a long text are gone.
            # But a plain function may change its input.
            if all(found.definition for found in rule.gates):
                afterwards.callback(recorder.receive, codec.received)
            else:
                recorder.receive(codec.received)
            recorder.source = {
                "form": request.form.__name__,
                "handle": handle,
                "page_tool": rule.page_tool,
            }
            recorder.tool_error = recorder.source["is_error"] = codec.result.is_error
            if not enforced:
                record_delivery(recorder, codec.unchanged())
            outcome = _shaped(rule, codec, call, handle, recorder)
            if enforced:
                record_delivery(recorder, outcome.sent)
    except (InputError, PolicyError):
        if enforced:
            raise
    if not enforced:
        texts = [request.received] if type(request.received) is str else []
        sent = codec.unchanged() if codec else Encoded(request.received, texts)
        outcome = Outcome(sent, recorder.tool_error)
    return outcome._replace(run_id=recorder.id, fingerprint=rule.fingerprint)


def record_delivery(recorder: Recorder, sent: Encoded) -> None:
    recorder.deliver_texts(sent.blocks, sent.value if sent.has_more else None)


def _shaped(
    rule: Rule, codec: Codec, call: Call, handle: str | None, recorder: Recorder
) -> Outcome:
    result = codec.result
    if rule.action == "block":
        return _withheld(codec, recorder, "blocked", BLOCKED, ())._replace(is_error=True)
    left_out: list[str] = []
    if result.is_error and rule.action == "shape":
        if rule.gated_fields:
            result, left_out = without_gated(result, rule, call)
        rule = rule.for_any_result(call.arguments, is_error=True)
    missing: Sequence[str] = ()
    try:
        envelope = locate(result, rule)
    except UnexpectedShape as unexpected:
        missing = rule.records or ("records",)
        if rule.gates:
            words = f"The call succeeded, but its result was withheld: {unexpected}."
            return _withheld(codec, recorder, "unexpected_shape", words, missing)
        rule = rule.for_any_result(call.arguments, is_error=False)
        envelope = locate(result, rule)
    plan = Plan.of(rule, prepare(recorder, rule.pipeline, call.arguments), call)
    recorder.admit(envelope.records, envelope.named(rule.pipeline.id_field))
    if recorder.listening and envelope.records != codec.received:
        recorder.count_before(codec.unchanged().tokens_in_blocks)
    outside = cover_outside(result, envelope, rule, call)
    if left_out:
        outside.account.details.update(left_out=left_out, left_out_count=len(left_out))
    outside.account.missing_fields += missing
    if envelope.notice_part is not None:
        outside.account.details.update(records=list(rule.records), keep=list(rule.keep))
    if outside.is_changed or outside.account.details or outside.account.hits or missing:
        record_step(recorder, "envelope", outside.account, outside.envelope.records)
    offer = None if handle is None else Offer(handle)
    final = apply_stages(plan, rule, codec, outside, recorder, offer)
    leftovers = leftovers_of(final, outside.envelope, rule) if offer else ()
    return Outcome(
        final.sent, result.is_error, leftovers=leftovers, received_texts=codec.texts, rule=rule
    )


def _withheld(
    codec: Codec, recorder: Recorder, reason: str, words: str, missing: Sequence[str]
) -> Outcome:
    whole = [{"result": list(codec.result.parts.values())}]
    recorder.admit(whole)
    account = Account()
    account.keep([False], reason)
    account.missing_fields += missing
    record_step(recorder, "envelope" if missing else "unmatched", account, whole)
    sent = codec.withhold(words).changed(words)
    recorder.count_after(sent.tokens(active_tokenizer()))
    return Outcome(sent, is_withheld=True)


def record_step(recorder: Recorder, name: str, account: Account, records: Records) -> None:
    """Records work that was done outside the stages. It leaves `records`, or drops them all."""

    def apply(_: Records, own: Account | None) -> Records:
        assert own is not None
        own.adopt(account)
        return [] if account.drops else records

    recorder.step(CompiledStage(name, apply), records)
