from hypothesis import given
from hypothesis import strategies as st

from sieveline.outbound.retry import FIRST_DELAY, LONGEST_ASKED, retry_after, retry_delay

DATES = st.from_regex(r"Mon, [0-9]{1,3} Jan [0-9]{1,12} [0-9]{2}:[0-9]{2}:00 GMT", fullmatch=True)


@given(st.integers(1, 10**6), st.text() | DATES | st.integers().map(str))
def test_no_answer_makes_the_wait_unbounded_or_nothing(failures, header):
    assert FIRST_DELAY / 2 <= retry_delay(failures, retry_after(header)) <= LONGEST_ASKED


def test_an_asked_pause_is_kept_and_a_past_date_asks_for_none():
    assert retry_delay(1, retry_after("40")) == 40
    assert retry_after("Sun, 06 Nov 1994 08:49:37 GMT") == 0
