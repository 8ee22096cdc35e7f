"""Files of the kinds that people report. The right values come from statsmodels."""

import pytest

import oddsmith
from tests.support import DATA

TRAPS = DATA / "traps"


def by_name(fit, column="estimate"):
    return {level or term: value for term, level, value in fit.coefficients()["term", "level", column].rows()}


def test_a_title_above_quoted_fields_with_spaces():
    fit = oddsmith.fit(TRAPS / "title-and-spaces.csv", "status", event="Charged Off")
    assert by_name(fit)["rate"] == pytest.approx(13.441224, abs=1e-5)


def test_further_rows_of_headers_are_refused_with_the_remedy():
    with pytest.raises(oddsmith.OddsmithError, match="skip_rows=2"):
        oddsmith.fit(TRAPS / "survey-three-headers.csv", "Q3", event="Yes")
    fit = oddsmith.fit(TRAPS / "survey-three-headers.csv", "Q3", event="Yes", skip_rows=2)
    assert by_name(fit)["Q2"] == pytest.approx(0.493858, abs=1e-6)


def test_merged_cells():
    fit = oddsmith.fit(TRAPS / "merged-cells.xlsx", "y")
    assert by_name(fit, "std_error")["west"] == pytest.approx(0.336482, abs=1e-6)


def test_bands_are_in_order_against_the_lowest():
    fit = oddsmith.fit(TRAPS / "band-order.csv", "y")
    assert fit.coefficients()["level"].to_list() == [None, "5-9", "10-14", "15-19", "20+"]
