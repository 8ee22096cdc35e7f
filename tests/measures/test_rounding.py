import pytest

from oddsmith.measures.rounding import nearest_round, round_numbers, round_up, roundest_between


def test_round_numbers_reach_past_both_ends_and_are_exact():
    assert round_numbers(0.25, 4, digits=(1, 3)) == [0.1, 0.3, 1, 3, 10, 30]


@pytest.mark.parametrize(
    ("size", "nearest", "above"),
    [(1, 1, 1), (1.4, 1, 2), (3.2, 5, 5), (7, 5, 10), (7.1, 10, 10), (0.021, 0.02, 0.05), (2000, 2000, 2000)],
)
def test_a_size_is_rounded_to_one_two_or_five(size, nearest, above):
    assert (nearest_round(size), round_up(size)) == (nearest, above)


@pytest.mark.parametrize(
    ("low", "high", "number"), [(93, 112, 100), (30, 31, 31), (0.42, 0.47, 0.45), (-0.3, 0.2, 0)]
)
def test_the_roundest_number_is_above_one_end_and_up_to_the_other(low, high, number):
    assert roundest_between(low, high) == number
