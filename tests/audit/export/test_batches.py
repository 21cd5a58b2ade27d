from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from sieveline.audit.export.batches import Batch, TooLarge


@given(st.lists(st.lists(st.integers(1, 400), max_size=6), max_size=30), st.integers(1, 2000))
def test_each_item_that_fits_goes_once_in_order_and_is_confirmed_only_then(groups, cap):
    taken, losses, confirmed, fitting = [], [], [], []

    def send(parts):
        if sum(map(len, parts)) > cap:
            raise TooLarge
        taken.extend(parts)

    def confirm(number, bytes_so_far):
        assert sum(map(len, taken)) >= bytes_so_far
        confirmed.append(number)

    batch = Batch(b"".join, send, losses.append)
    for number, sizes in enumerate(groups):
        items = [bytes([number * 6 + at]) * size for at, size in enumerate(sizes)]
        fitting += [item for item in items if len(item) <= cap]
        batch.add(batch.encode(items), partial(confirm, number, sum(map(len, fitting))))
    batch.flush()
    assert b"".join(taken) == b"".join(fitting)
    assert len(losses) == sum(map(len, groups)) - len(fitting)
    assert confirmed == list(range(len(groups)))
