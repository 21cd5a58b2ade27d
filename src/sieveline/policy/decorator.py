"""`@shaped`: puts a pipeline on a tool's return value."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar, cast

from sieveline.engine import params
from sieveline.engine.definition import StageFunction
from sieveline.engine.off_loop import off_loop
from sieveline.engine.pipeline import Pipeline
from sieveline.engine.runner import run
from sieveline.errors import PolicyError
from sieveline.policy.file import kept_paths
from sieveline.results.python import ReturnValue
from sieveline.shaping.locate import lists_in
from sieveline.shaping.never_emptied import NeverEmptied
from sieveline.shaping.rule import Call, Rule
from sieveline.shaping.shape import Request, shape
from sieveline.tokens.containers import as_dict

P = ParamSpec("P")
R = TypeVar("R")

Arguments = Mapping[str, Any]


def shaped(
    pipe: StageFunction | Iterable[StageFunction],
    *,
    name: str | None = None,
    records: params.Fields | None = None,
    keep: params.Fields = (),
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Shapes what a tool returns, with a pipeline or a list of stages.

    `name` is the tool's name in telemetry. For a result in an envelope, `records` is the path
    to its list, or several, and `keep` names the other lists that may stay.
    """
    if not isinstance(pipe, Pipeline):
        pipe = Pipeline([pipe] if callable(pipe) else pipe)
    pipeline = pipe
    paths = params.checked("shaped", "records", params.optional(params.fields), records) or ()
    kept = params.checked("shaped", "keep", kept_paths, keep)
    if kept and not paths:
        raise PolicyError("shaped: keep names lists beside the records, so it needs records=")

    def decorate(tool: Callable[P, R]) -> Callable[P, R]:
        if not callable(tool):
            raise PolicyError("@shaped needs a pipeline or a list of stages: @shaped(pipe)")
        tool_name = name or getattr(tool, "__name__", type(tool).__name__)
        read_arguments = _argument_reader(tool, pipeline)
        rule = Rule(pipeline, pipeline.info, records=paths, keep=kept)
        for_lists = NeverEmptied(pipeline)

        def shape_result(result: Any, arguments: Arguments) -> Any:
            if isinstance(result, Iterator):
                result = list(result)
            if not paths and not _keeps_its_form(result):
                return run(for_lists, result, arguments, tool_name)
            return shape(rule, Request(ReturnValue, result, Call(tool_name, arguments))).sent.value

        wrapper = _wrap(tool, shape_result, read_arguments)
        return cast("Callable[P, R]", functools.wraps(tool)(wrapper))

    return decorate


def _keeps_its_form(result: Any) -> bool:
    """Whether it is a text, a list of names or one object. Else a pipeline takes or refuses it."""
    if isinstance(result, list | tuple):
        return bool(result) and any(as_dict(item) is None for item in (result[0], result[-1]))
    fields = as_dict(result)
    if fields is None:
        return isinstance(result, str)
    holds_records = any(items and as_dict(items[0]) for _, items in lists_in(fields, (0,)))
    return "id" in fields or not holds_records


def _wrap(
    tool: Callable[..., Any],
    shape: Callable[[Any, Arguments], Any],
    read_arguments: Callable[..., Arguments],
) -> Callable[..., Any]:
    """Stages need the whole batch, so a generator of either kind is read to its end first."""

    async def finish(result: Any, arguments: Arguments) -> Any:
        if inspect.isawaitable(result):
            result = await result
        if inspect.isasyncgen(result):
            result = [record async for record in result]
        return await off_loop(shape, result, arguments)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await finish(tool(*args, **kwargs), read_arguments(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        for record in await coroutine(*args, **kwargs):
            yield record

    def function(*args: Any, **kwargs: Any) -> Any:
        result = tool(*args, **kwargs)
        is_pending = type(result) is not list and (
            inspect.isawaitable(result) or inspect.isasyncgen(result)
        )
        arguments = read_arguments(*args, **kwargs)
        if is_pending:
            return finish(result, arguments)
        return shape(result, arguments)

    if inspect.isasyncgenfunction(tool):
        return async_generator
    is_async = inspect.iscoroutinefunction(tool) or inspect.iscoroutinefunction(type(tool).__call__)
    return coroutine if is_async else function


def _argument_reader(tool: Callable[..., Any], pipeline: Pipeline) -> Callable[..., Arguments]:
    if not pipeline.argument_names:
        return lambda *args, **kwargs: {}
    signature = inspect.signature(tool)

    def read(*args: Any, **kwargs: Any) -> Arguments:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        return {**kwargs, **call.arguments}

    return read
