"""Which values are taken for codes."""

from functools import reduce

import numpy as np
import pytest

from oddsmith.design.codes import codes_among, may_hold_codes, new_codes
from oddsmith.design.glances import Glance, glances_at
from oddsmith.design.tails import Tails

SHAPES = {
    "bmi": lambda rng, n: rng.normal(27, 4, n).round(1),
    "pressure": lambda rng, n: rng.normal(72, 9, n).round(),
    "age": lambda rng, n: rng.integers(18, 81, n),
    "count": lambda rng, n: rng.integers(0, 11, n),
    "likert": lambda rng, n: rng.integers(1, 6, n),
    "seven points": lambda rng, n: rng.integers(1, 8, n),
    "flag": lambda rng, n: rng.integers(0, 2, n),
    "income": lambda rng, n: rng.lognormal(10, 0.8, n).round(),
    "share": lambda rng, n: rng.random(n).round(3),
    "change": lambda rng, n: rng.normal(0, 3, n).round(1),
    "whole change": lambda rng, n: rng.normal(0, 3, n).round(),
    "days before": lambda rng, n: -rng.exponential(2000, n).round() - 1,
    "months": lambda rng, n: rng.integers(0, 90, n),
    "year": lambda rng, n: rng.integers(1950, 2020, n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.15) * rng.normal(900, 150, n).round(),
    "often zero": lambda rng, n: (rng.random(n) < 0.6) * rng.lognormal(6, 1, n).round(),
    "heavy tail": lambda rng, n: np.floor(rng.pareto(1.1, n)),
    "agreement": lambda rng, n: rng.integers(-2, 3, n),
    "one or two": lambda rng, n: rng.integers(1, 3, n),
    "no neutral": lambda rng, n: rng.choice([-2, -1, 1, 2], n),
    "sign": lambda rng, n: rng.integers(-1, 2, n),
    "arrears status": lambda rng, n: rng.integers(-2, 9, n),
    "doses": lambda rng, n: rng.choice([0, 0.01, 0.1, 1, 10, 100, 1000], n),
    "percent": lambda rng, n: rng.integers(0, 100, n),
    "by country": lambda rng, n: rng.choice(rng.lognormal(3, 1.5, 40).round(1), n),
}
PLANTED = [
    ("bmi", [-999]),
    ("bmi", [999.9]),
    ("bmi", [0]),
    ("bmi", [-9999, 0, 999]),
    ("pressure", [0]),
    ("pressure", [-1]),
    ("age", [99]),
    ("age", [998, 999]),
    ("age", [555]),
    ("count", [99]),
    ("count", [77, 88, 99]),
    ("count", [-1]),
    ("count", [-9]),
    ("likert", [9]),
    ("seven points", [9]),
    ("likert", [7, 9]),
    ("likert", [100]),
    ("flag", [9]),
    ("flag", [-99]),
    ("income", [-1]),
    ("income", [9999999]),
    ("income", [-999]),
    ("share", [-1]),
    ("change", [-999]),
    ("change", [99]),
    ("days before", [365243]),
    ("months", [-9, -8, -7]),
    ("year", [0]),
    ("year", [9999]),
    ("mostly zero", [-1]),
    ("heavy tail", [-9]),
    ("bmi", [-200, -100]),
    ("bmi", [-1000, -999]),
    ("bmi", [991, 992, 999]),
    ("bmi", [-999, -888, -777, -666, -555]),
    ("bmi", [-99, -98, -97, -96, -95, -94, -93]),
    ("income", [-9999998, -9999997, -9999979]),
    ("flag", [-8]),
    ("one or two", [-1]),
]


def column(shape, rows, codes=(), seed=0):
    rng = np.random.default_rng(seed)
    values = SHAPES[shape](rng, rows).astype(float)
    for code in codes:
        values[rng.random(rows) < 0.03] = code
    return values


def is_screened_in(values):
    """Whole, and in batches of which one has nothing but the highest values."""
    parts = np.array_split(np.sort(values), [len(values) // 3, len(values) - 2])
    glances = [
        glances_at([part], part.min(keepdims=True), part.max(keepdims=True), None)[0]
        for part in (values, *parts)
    ]
    return may_hold_codes(glances[0]) and may_hold_codes(reduce(Glance.merge, glances[1:]))


@pytest.mark.parametrize("rows", [600, 50_000])
@pytest.mark.parametrize(("shape", "codes"), PLANTED)
def test_planted_codes_are_found(shape, codes, rows):
    values = column(shape, rows, codes)
    assert is_screened_in(values)
    assert codes_among(Tails.of(values)) == codes


@pytest.mark.parametrize("shape", SHAPES)
def test_clean_columns_have_none(shape):
    for seed, rows in enumerate([40, 200, 200, 1000, 1000, 20_000]):
        assert codes_among(Tails.of(column(shape, rows, seed=seed))) == []


def test_a_rare_code_in_a_long_column_is_not_missed_by_the_glance():
    values = column("days before", 300_000)
    values[[5, 77_777, 200_001, 299_998]] = 365243
    assert is_screened_in(values)
    assert codes_among(Tails.of(values)) == [365243]


def test_nor_are_two_rare_ones_side_by_side():
    values = column("bmi", 300_000)
    values[[5, 77_777, 200_001]], values[[6, 77_778, 200_002]] = 1234, 1235
    assert is_screened_in(values)
    assert codes_among(Tails.of(values)) == [1234, 1235]


def test_a_single_wild_value_is_not_a_code():
    assert codes_among(Tails.of(np.append(column("bmi", 500), -9999))) == []


def test_batches_and_frequencies_give_the_same_tails():
    values = column("bmi", 3000, [-999])
    whole, (distinct, counts) = Tails.of(values), np.unique(values, return_counts=True)
    merged = Tails.of(values[:700]) + Tails.of(values[700:1500]) + Tails.of(values[1500:])
    for tails in (merged, Tails.of(distinct, counts.astype(float))):
        assert (tails.values.tolist(), tails.counts.tolist()) == (
            whole.values.tolist(),
            whole.counts.tolist(),
        )
        assert (tails.count, tails.mean) == (3000, pytest.approx(values.mean()))


def test_a_float32_code_is_the_number_that_was_typed():
    assert codes_among(Tails.of(column("bmi", 600, [999.9]).astype(np.float32))) == [999.9]


@pytest.mark.parametrize(
    ("low", "high", "codes", "quantities"),
    [
        (18, 80, [-9999999, -999, -1, 888, 997, 999, 999.9, 99999999], [99, 17]),
        (0, 10, [-9, 99], [0, 11]),
        (40, 110, [0], [99]),
        (1, 4, [-1], [0]),
        (-5, 5, [-999, 99], [-9, -1, 0]),
        (0, 1e6, [-1, 9999999], [999, 999999]),
    ],
)
def test_new_codes_stand_apart_from_the_range(low, high, codes, quantities):
    assert set(new_codes(low, high)) & {*codes, *quantities} == set(codes)
