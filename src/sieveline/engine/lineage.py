"""Follows records through a custom stage, which gives no account of its own."""

from collections import Counter
from collections.abc import Hashable, Sequence

from sieveline.engine.ids import read_ids
from sieveline.engine.run import IdField
from sieveline.records.equality import typed
from sieveline.records.fields import is_absent
from sieveline.records.intake import Records


class Lineage:
    """Recognises a record by its identity, or a copy by an id that only one record has."""

    def __init__(self, records: Records, positions: Sequence[int], id_field: IdField) -> None:
        self._id_field = id_field
        self._positions = positions
        # Read now, because the stage may change the records in place.
        self._ids = read_ids(records, id_field) if id_field else []
        self._by_identity: dict[int, list[int]] = {}
        self._held: list[Records] = []  # keeps each id() from being used again
        self.learn(records, positions)

    def learn(self, records: Records, positions: Sequence[int]) -> None:
        """These objects, such as the output of a built-in stage, stand for these positions."""
        self._held.append(list(records))
        fresh: dict[int, list[int]] = {}
        for identity, position in zip(map(id, records), positions, strict=True):
            fresh.setdefault(identity, []).append(position)
        for identity, known in fresh.items():
            if identity in self._by_identity:
                fresh[identity] = list(dict.fromkeys(known + self._by_identity[identity]))
        self._by_identity.update(fresh)

    def recognise(self, records: Records) -> list[int | None]:
        """Each record's position, or None if it is new. No position is given out twice."""
        candidates = {key: iter(self._by_identity.get(key, ())) for key in map(id, records)}
        taken: set[int | None] = set()
        found = []
        for identity in map(id, records):
            position = next(candidates[identity], None)
            while position is not None and position in taken:
                position = next(candidates[identity], None)
            taken.add(position)
            found.append(position)
        if self._id_field and None in taken:
            before = _unique(self._ids)
            for key, index in _unique(read_ids(records, self._id_field)).items():
                if found[index] is None and key in before:
                    position = self._positions[before[key]]
                    found[index] = None if position in taken else position
        return found


def _unique(ids: Sequence[object]) -> dict[Hashable, int]:
    """The index of each id that occurs once."""
    keys = [None if is_absent(found) else typed(found) for found in ids]
    times = Counter(keys)
    return {key: index for index, key in enumerate(keys) if key is not None and times[key] == 1}
