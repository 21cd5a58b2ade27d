"""The runner: applies stages, follows each record by position, and builds one `Run`."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any, Self

from sieveline.engine import listeners
from sieveline.engine.account import Account
from sieveline.engine.compiled import CompiledStage
from sieveline.engine.ids import Scrubber, read_ids, safe_ids
from sieveline.engine.lineage import Lineage
from sieveline.engine.meter import Meter
from sieveline.engine.origin import mcp_request
from sieveline.engine.placeholders import bindings
from sieveline.engine.run import IdField, Payloads, PolicyInfo, Receipt, Run, Step
from sieveline.engine.steps import in_positions, settle_custom, with_pins_lost, without_secrets
from sieveline.records.intake import Records
from sieveline.tokens.counting import Tokenizer, active_tokenizer
from sieveline.tokens.json_text import dump, printable
from sieveline.tokens.names import name_of

_LONGEST_TOOL_NAME = 256


class Recorder:
    """Records one call. Leaving its `with` block publishes the run, whether or not it failed."""

    def __init__(
        self,
        policy: PolicyInfo,
        *,
        tool: str | None = None,
        id_field: IdField = None,
        enforced: bool = True,
        shadow_of: str | None = None,
    ) -> None:
        self._scope = listeners.scope.get() or listeners.Scope()
        collectors = self._scope.collectors
        self._publisher = listeners.publisher or (collectors[-1].publisher if collectors else None)
        wanted = [id_field, *(collector.id_field for collector in reversed(collectors))]
        fallback = self._publisher.id_field if self._publisher else None
        self._id_field: IdField = next(filter(None, wanted), fallback)
        self._raw_ids: dict[str | tuple[str, ...], list[Any]] = {
            field: [] for field in (self._id_field, *wanted) if field and self._publisher
        }
        self._own_id_field = id_field
        self._policy = policy
        self._tool = tool and printable(tool[:_LONGEST_TOOL_NAME])
        self._enforced = enforced
        self._shadow_of = shadow_of
        self._audits = self._publisher is not None and self._publisher.audits
        self._meter = Meter() if self._publisher else None
        self._clock_offset = time.time_ns() - time.perf_counter_ns()
        self._start_ns = self._now()
        self.positions: Sequence[int] = ()
        self._position_count = self._records_in = self._tokens_before = self._tokens_after = 0
        self._received = self._delivered = self._delivered_whole = b""
        self._records: Records = []  # by position
        self._custom: tuple[str, Lineage] | None = None
        self.id = os.urandom(16).hex()
        self.steps: list[Step] = []
        self.scrubbers: list[Scrubber] = []
        self.nested_policies: list[str] = []
        self.arguments: Mapping[str, Any] = {}
        self.source: Any = None
        self.tool_error = False
        self.receipt: Receipt | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._publisher is None:
            return
        run = self._run(kind.__name__ if kind else None)
        try:
            self.receipt = self._publisher.publish(run)
        finally:
            for collector in () if self._shadow_of else self._scope.collectors:
                field = collector.id_field or self._own_id_field
                seen = run if field == run.id_field else run._replace(**self._ids(field))
                collector.collect(seen, self.receipt)

    def receive(self, whole: Any) -> None:
        """Takes all that came, for the audit."""
        if self._audits:
            self._received = dump(whole)

    def admit(self, records: Records, ids: Records | None = None) -> None:
        """Takes the records. `ids` has their id fields, if they have lost them."""
        self._records_in = len(records)
        self.positions = self._new_positions(records, ids)
        if self._meter:
            self._tokens_before = self._meter.measure(records)

    def count_before(self, price: Callable[[Tokenizer], int]) -> None:
        """Prices the run's input anew, when it holds more than its records."""
        if self._meter:
            self._tokens_before = self._meter.count(price)

    def deliver(self, records: Records) -> None:
        if self._meter:
            self._tokens_after = self._meter.tokens
        if self._audits:
            self._delivered = dump(records)

    def deliver_texts(self, texts: Sequence[str], whole: Any = None) -> None:
        """Takes what the model reads, and `whole` if more than that is sent."""
        if self._audits:
            self._delivered = printable("\n".join(texts)).encode()
            self._delivered_whole = b"" if whole is None else dump(whole)

    def count_after(self, tokens: int | None) -> None:
        """None says that the output is the input."""
        self._tokens_after = self._tokens_before if tokens is None else tokens

    def step(self, stage: CompiledStage, records: Records) -> Records:
        """Applies the next stage to what the last one returned."""
        records, self.positions = self._apply(stage, records, self.positions, self._meter)
        return records

    @property
    def listening(self) -> bool:
        return self._publisher is not None

    @property
    def in_custom_stage(self) -> bool:
        return self._custom is not None

    def nested(self, stages: Sequence[CompiledStage], records: Records) -> Records:
        """Applies stages that a custom stage called, on records that it may have made itself."""
        assert self._custom is not None
        lineage = self._custom[1]
        self.scrubbers += [stage.scrub for stage in stages if stage.scrub]
        positions: Sequence[int] = self._placed(records, lineage.recognise(records))
        meter = Meter() if self._meter else None
        if meter:
            meter.measure(records)
        for stage in stages:
            records, positions = self._apply(stage, records, positions, meter)
        lineage.learn(records, positions)
        return records

    def _apply(
        self, stage: CompiledStage, records: Records, positions: Sequence[int], meter: Meter | None
    ) -> tuple[Records, Sequence[int]]:
        if meter is None and not stage.custom and self._custom is None:
            return self._apply_unheard(stage, records, positions)
        account = Account()
        inside = self._custom and self._custom[0]
        before = meter.tokens if meter else 0
        first_nested = len(self.steps)
        start = self._now()
        try:
            if stage.custom:
                output, found = self._apply_custom(stage, records, positions)
            else:
                output = stage.apply(records, account)
        except BaseException as error:
            failed = Step(
                stage.name, start, self._now(), len(records), 0, before, 0, role=stage.role
            )
            self.steps.append(failed._replace(inside=inside, error=type(error).__name__))
            raise
        end = self._now()
        account.rewritten |= stage.custom
        after = meter.follow(records, output, account) if meter else 0
        if meter and meter.error:
            account.details["count_error"] = meter.error
        step = Step(
            stage.name,
            start,
            end,
            len(records),
            len(output),
            before,
            after,
            *in_positions(account, positions),
            account.missing_fields,
            account.details,
            (),
            inside,
            role=stage.role,
        )
        if stage.custom:
            nested = self.steps[first_nested:]
            self.steps[first_nested:] = settle_custom(step, nested, positions, found)
            return output, self._placed(output, found)
        self.steps.append(step)
        kept = account.kept
        return output, positions if kept is None else [positions[index] for index in kept]

    def _apply_unheard(
        self, stage: CompiledStage, records: Records, positions: Sequence[int]
    ) -> tuple[Records, Sequence[int]]:
        """With no listener, steps are only for a notice, which tells of what was lost."""
        account = Account(is_heard=False)
        output = stage.apply(records, account)
        if account.drops or account.changes or account.hits or account.details:
            drops, changes, hits = in_positions(account, positions)
            step = Step(
                stage.name,
                0,
                0,
                len(records),
                len(output),
                0,
                0,
                drops,
                changes,
                hits,
                (),
                account.details,
            )
            self.steps.append(step)
        kept = account.kept
        return output, positions if kept is None else [positions[index] for index in kept]

    def _apply_custom(
        self, stage: CompiledStage, records: Records, positions: Sequence[int]
    ) -> tuple[Records, list[int | None]]:
        outer = self._custom
        lineage = Lineage(records, positions, self._id_field)
        self._custom = stage.name, lineage
        outer_scope = listeners.scope.set(self._scope._replace(recorder=self))
        try:
            output = stage.apply(records, None)
        finally:
            listeners.scope.reset(outer_scope)
            self._custom = outer
        return output, lineage.recognise(output)

    def _placed(self, records: Records, found: list[int | None]) -> list[int]:
        """`found`, with a new position for each record that has none."""
        new = [record for record, known in zip(records, found, strict=True) if known is None]
        fresh = iter(self._new_positions(new))
        return [next(fresh) if known is None else known for known in found]

    def _new_positions(self, records: Records, named: Records | None = None) -> range:
        for field, ids in self._raw_ids.items():
            ids += read_ids(named or records, field)
        if self._audits:
            self._records += records
        self._position_count += len(records)
        return range(self._position_count - len(records), self._position_count)

    def _ids(self, field: IdField) -> dict[str, Any]:
        ids = safe_ids(self._raw_ids[field], self.scrubbers) if field else ()
        return {"id_field": field, "ids": ids}

    def _run(self, error: str | None) -> Run:
        payloads = Payloads(
            self._received,
            self._delivered,
            self.arguments,
            self.source,
            self._records,
            self._delivered_whole,
        )
        return Run(
            id=self.id,
            start_ns=self._start_ns,
            end_ns=self._now(),
            policy=self._policy,
            tool=self._tool,
            tokenizer=name_of(active_tokenizer()),
            bindings=bindings.get(),
            records_in=self._records_in,
            tokens_before=self._tokens_before,
            tokens_after=0 if error else self._tokens_after,
            steps=without_secrets(with_pins_lost(self.steps), self.scrubbers),
            delivered=() if error else self.positions,
            nested_policies=self.nested_policies,
            enforced=self._enforced,
            error=error,
            payloads=payloads if self._audits else None,
            tool_error=self.tool_error,
            shadow_of=self._shadow_of,
            mcp_request=mcp_request.get(),
            **self._ids(self._id_field),
        )

    def _now(self) -> int:
        return self._clock_offset + time.perf_counter_ns()
