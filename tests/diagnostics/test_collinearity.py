import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.support import assert_matches_r, reference
from tests.synthetic import loans

LOANS = loans()


def test_gvif_matches_car(german):
    names = ("df", "gvif", "gvif_adjusted", "gvif_unweighted")
    rows = reference("german_term_tests")["gvif"]
    assert_matches_r(german.vif(), rows, dict(zip(names, names, strict=True)), 1e-7, keys=("term",))


@pytest.mark.parametrize("options", [{}, {"penalty": oddsmith.Penalty("ridge", 0.1)}])
def test_vif_keeps_its_digits_for_a_year_and_its_square(options):
    data = LOANS.select("y", year=pl.col("age") // 6 + 2000).with_columns(square=pl.col("year") ** 2)
    year, square = data["year"].to_numpy(), data["square"].to_numpy()
    left = np.polynomial.Polynomial.fit(year, square, 1)(year) - square
    expected = square.var() / left.var()
    assert oddsmith.fit(data, "y", **options).vif()["gvif_unweighted"].to_list() == pytest.approx(
        [expected] * 2
    )


def test_exact_repeats_have_no_vif_unless_a_penalty_keeps_them():
    data = LOANS.select("y", "age", "prior", twice=2 * pl.col("age"))
    assert oddsmith.fit(data, "y").vif()["term"].to_list() == ["age", "prior"]
    kept = oddsmith.fit(data, "y", penalty=oddsmith.Penalty("ridge", 0.1)).vif()
    assert kept["gvif"].is_infinite().to_list() == [True, False, True]
