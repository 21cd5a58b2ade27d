"""The client's requests that have had no answer yet. Only these may be answered."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, cast

from sieveline.integrations.answers import Question
from sieveline.recent import Recent

MOST_OPEN = 10_000
_MOST_CANCELLED = 1000


class OpenRequest(NamedTuple):
    id: Any
    method: str
    question: Question | None = None  # if it is watched
    uri: Any = None  # of the resource that it is about

    @property
    def awaits_a_result(self) -> bool:
        return self.question is not None and self.question.call is not None


class Pending:
    def __init__(self) -> None:
        self._open: Recent[OpenRequest] = Recent(MOST_OPEN)
        self._cancelled: Recent[OpenRequest] = Recent(_MOST_CANCELLED)  # an answer may still come

    def __contains__(self, request_id: Any) -> bool:
        key = key_of(request_id)
        return bool(self._open.get(key) or self._cancelled.get(key))

    def add(self, request: OpenRequest) -> OpenRequest | None:
        """Returns the oldest request if it had to be given up."""
        return self._open.put(key_of(request.id), request)

    def cancel(self, request_id: Any) -> None:
        if request := self._open.pop(key_of(request_id)):
            self._cancelled.put(key_of(request_id), request)

    def find(self, answer_id: Any) -> OpenRequest | None:
        for key in _spellings(answer_id):
            if request := self._open.get(key) or self._cancelled.get(key):
                return request
        return None

    def take(self, answer_id: Any) -> OpenRequest | None:
        for key in _spellings(answer_id):
            if request := self._open.pop(key) or self._cancelled.pop(key):
                return request
        return None

    def open(self) -> list[OpenRequest]:
        return [request for _, request in self._open.items()]


def key_of(request_id: Any) -> Hashable:
    """1 and 1.0 are one JSON number. "1" and true are other ids."""
    if type(request_id) in (dict, list):
        return ()  # no request has such an id
    if request_id is None or type(request_id) is bool:
        return (request_id,)
    return cast("Hashable", request_id)


def _spellings(answer_id: Any) -> Iterator[Hashable]:
    """Clients take "1" as the answer to 1, so the relay has to as well."""
    yield key_of(answer_id)
    if type(answer_id) is int:
        yield str(answer_id)
    elif type(answer_id) is str:
        with suppress(ValueError):
            yield int(answer_id)
