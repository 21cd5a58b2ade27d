from hypothesis import given
from hypothesis import strategies as st

from sieveline.outbound.retry import FIRST_DELAY, LONGEST_ASKED, retry_delay


@given(st.integers(1, 10**6), st.floats(0))
def test_no_answer_makes_the_wait_unbounded_or_nothing(failures, asked):
    assert FIRST_DELAY / 2 <= retry_delay(failures, asked) <= LONGEST_ASKED


def test_an_asked_pause_is_kept():
    assert retry_delay(1, 40) == 40
