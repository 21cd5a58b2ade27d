from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import tokens, trace, trim_to_budget
from sieveline.stages.budget import leading_within, price
from tests.support.strategies import batches

pytestmark = pytest.mark.usefixtures("with_estimate")

SMALL, LARGE = {"n": 1}, {"t": "x" * 92}  # 2 and 25 tokens, and 2 more each


def step(*arguments, **options):
    with trace() as t:
        trim_to_budget(*arguments, **options)
    found = t.audit()["stages"][0]
    return found["records_out"], found["budget"], found["overrun"], found["emptied"]


def test_stops_at_the_first_that_does_not_fit():
    assert trim_to_budget([SMALL, LARGE, SMALL], 30) == [SMALL]
    assert trim_to_budget([SMALL, LARGE, SMALL], 31) == [SMALL, LARGE]
    assert trim_to_budget([SMALL, LARGE], float("inf")) == [SMALL, LARGE]


def test_the_step_says_what_the_budget_did():
    assert step([LARGE, SMALL], 10) == (0, 10, 0, True)
    assert step([LARGE, SMALL], 10, min_records=1) == (1, 10, 17, False)
    assert step([LARGE, SMALL], 10, tokenizer=len, min_records=1) == (1, 10, 92, False)
    assert step([], 10) == (0, 10, 0, False)


@given(batches, st.integers(0, 150))
def test_keeps_the_longest_run_that_fits(records, budget):
    kept = len(trim_to_budget(records, budget))
    costs = [tokens.count(record) + 2 for record in records]
    assert sum(costs[:kept]) <= budget
    assert kept == len(records) or sum(costs[: kept + 1]) > budget


@pytest.mark.parametrize("budget", [0, 50, 5000, 10**9])
def test_pricing_in_bulk_is_pricing_each(budget):
    records = [{"id": n, "text": "数据 data " * (n % 50)} for n in range(1000)]
    totals = accumulate((price(record, tokens.cautious) for record in records), initial=0)
    fitting = [total for total in totals if total <= budget]
    assert leading_within(records, budget, tokens.cautious) == (len(fitting) - 1, fitting[-1])
