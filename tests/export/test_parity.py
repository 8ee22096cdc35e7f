import polars as pl
import pytest

import oddsmith
from tests.export.cases import CASES, case, training
from tests.export.engines import assert_same


@pytest.mark.thorough
@pytest.mark.parametrize("name", CASES)
def test_scores_as_predict_does(engine, name):
    model, rows = case(name)
    assert_same(engine(model, rows), model.predict(rows, unseen="null", intervals=False))


def test_a_code_is_found_in_a_float32_column(engine):
    frame = training().with_columns(x=pl.when(pl.col("count") == 1).then(999.9).otherwise("x"))
    fit = oddsmith.fit(frame, "y", features="x", missing_values=[999.9], missing="drop")
    rows = pl.DataFrame({"x": [999.9, 999.875, 0.5]})
    expected = fit.predict(rows, unseen="null", intervals=False)
    assert_same(engine(fit, rows.cast(pl.Float32)), expected)


@pytest.mark.parametrize(
    "engine", ["sqlite", "duckdb", "postgres", "mariadb", "python", "jpmml"], indirect=True
)
def test_levels_are_found_inside_any_padding(engine):
    levels = {"red": "red\r", "green": "\ufeffgreen\t", "blue": "\u3000blue\u200b\xa0"}
    frame = training().with_columns(pl.col("colour").replace(levels))
    fit = oddsmith.fit(frame, "y", features="colour")
    assert_same(engine(fit, frame.head(12)), fit.predict(frame.head(12), intervals=False))


@pytest.mark.parametrize("engine", ["sqlite", "python", "jpmml"], indirect=True)
def test_a_word_among_numbers_is_a_gap_if_declared_and_otherwise_gives_null(engine):
    fit = oddsmith.fit(training(gaps=["x"]), "y", features="x", missing_values=["refused"], missing="drop")
    rows = pl.DataFrame({"x": ["0.5", "refused", "NaN", "high"]})
    *usable, unreadable = engine(fit, rows)
    assert_same(usable, fit.predict(rows.head(3), intervals=False))
    assert set(unreadable.values()) == {None}


def test_a_score_beyond_32_bits(engine):
    card, rows = case("scorecard")
    rows = rows.head(2).with_columns(shift=pl.Series([1e9, -1e9]))
    assert_same(engine(card, rows), card.predict(rows, intervals=False))


def test_a_code_that_the_fit_found_is_found_in_a_float32_column(engine):
    frame = training().with_columns(x=pl.when(pl.col("count") == 1).then(999.9).otherwise("x"))
    fit = oddsmith.fit(frame, "y", features="x")
    assert "999.9" in fit.coefficients()["level"]
    rows = pl.DataFrame({"x": [999.9, 0.5]})
    assert_same(engine(fit, rows.cast(pl.Float32)), fit.predict(rows, unseen="null", intervals=False))
