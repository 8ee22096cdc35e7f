"""A column that only numbers, dates or splits the rows is no automatic predictor, however the rows are read."""

import json

import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.support import DATA, command
from tests.synthetic import loans

ROWS = 3000
RANDOM = np.random.default_rng(0)
CLEAN = loans(ROWS)["income", "y"]
WITH_GAPS = RANDOM.choice(4 * ROWS, ROWS, replace=False)
ROUTES = pytest.mark.parametrize("memory", [None, "30kB"])


def terms(fit):
    return set(fit.coefficients()["term"]) - {"(Intercept)"}


def fit_with(tmp_path, name, values, **options):
    pl.DataFrame({name: values}).hstack(CLEAN).write_csv(tmp_path / "rows.csv")
    return oddsmith.fit(tmp_path / "rows.csv", "y", **options)


def test_the_index_that_pandas_saved():
    path = DATA / "traps" / "saved-index.csv"
    fit, plain = oddsmith.fit(path, "y"), oddsmith.fit(path, "y", safeguards=False)
    assert terms(fit) == {"x"}
    assert fit.validate().metrics.filter(metric="auc")["estimate"].item() == pytest.approx(0.69, abs=0.02)
    assert terms(plain) == {"column_1", "x"}
    assert "doubtful_predictor" in [finding.code for finding in plain.findings]


@ROUTES
@pytest.mark.parametrize(
    "name", ["", "Unnamed: 0", "Unnamed: 0.1", "index", "level_0", "rownames", "X", "...1"]
)
def test_a_saved_index(tmp_path, name, memory):
    assert terms(fit_with(tmp_path, name, WITH_GAPS, memory=memory)) == {"income"}


@pytest.mark.parametrize("values", [np.arange(ROWS), WITH_GAPS], ids=["a count", "with gaps"])
def test_an_index_with_no_name_is_said_to_have_none(values):
    fit = oddsmith.fit(pl.DataFrame({"": values}).hstack(CLEAN), "y")
    (left_out,) = (finding for finding in fit.findings if finding.code == "column_left_out")
    assert left_out.columns == [""] and "with no name" in left_out.message


def test_the_index_of_stacked_tables(tmp_path):
    assert terms(fit_with(tmp_path, "", np.arange(ROWS) % 1700)) == {"income"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("X", RANDOM.normal(size=ROWS)),
        ("X", WITH_GAPS + 400_000),
        ("index", RANDOM.integers(0, 100, ROWS)),
        ("salary", RANDOM.integers(44_000, 46_000, ROWS)),
        ("votes_for_candidate", RANDOM.integers(20_000, 50_000, ROWS)),
        ("days_since_date", RANDOM.integers(0, 9000, ROWS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_quantity_stays(tmp_path, name, values):
    assert terms(fit_with(tmp_path, name, values)) == {name, "income"}


@ROUTES
@pytest.mark.parametrize(
    ("name", "start"), [("order_date", 44_000), ("DOB", 12_000), ("申请日期", 20_240_101)]
)
def test_dates_written_as_numbers(tmp_path, name, start, memory):
    days = start + RANDOM.integers(0, 28, ROWS)
    assert terms(fit_with(tmp_path, name, days, memory=memory)) == {"income"}
    assert name in terms(fit_with(tmp_path, name, days, memory=memory, features=[name]))


@pytest.mark.parametrize(
    ("values", "is_used"),
    [
        (np.arange(ROWS) % 1500, True),
        (RANDOM.permutation(ROWS), False),
        ([f"town {row % 60}" for row in range(ROWS)], True),
        (["walk-in"] * 500 + [f"ticket {row}" for row in range(ROWS - 500)], False),
    ],
    ids=["a run that starts again", "a shuffled run", "levels that recur late", "unique after the start"],
)
def test_the_first_batch_does_not_decide(tmp_path, values, is_used):
    for number, part in enumerate(CLEAN.with_columns(z=pl.Series(values)).iter_slices(100)):
        part.write_csv(tmp_path / f"{number:02}.csv")
    for memory in (None, "30kB"):
        assert ("z" in terms(oddsmith.fit(tmp_path, "y", memory=memory))) == is_used


@pytest.fixture
def run(capsys, tmp_path):
    month = pl.int_range(pl.len()) // 250
    CLEAN.with_columns(month=month, sex=pl.Series(RANDOM.choice(["f", "m"], ROWS))).write_csv(
        tmp_path / "rows.csv"
    )

    def run(name, *flags):
        common = ("--target", "y", "--no-report", "--json", "--out", tmp_path / "out")
        status, out, _ = command(capsys, name, tmp_path / "rows.csv", *common, *flags)
        assert status == 0
        return json.loads(out)

    return run


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("fit", ["--date", "month", "--by", "sex"], {"income"}),
        ("scorecard", ["--date", "month", "--by", "sex"], {"income"}),
        ("fit", ["--by", "sex", "--memory", "30kB"], {"income", "month"}),
        ("fit", ["--date", "month", "--by", "sex", "--formula", "y ~ . + sex"], {"income", "sex"}),
        ("fit", ["--by", "sex", "--features", "sex", "income"], {"income", "sex"}),
        ("fit", ["--date", "month", "--by", "sex", "--no-safeguards"], {"income", "month", "sex"}),
    ],
)
def test_columns_that_split_the_validation(run, name, flags, expected):
    result = run(name, *flags)
    assert {row["term"] for row in result["coefficients"]} == {"(Intercept)", *expected}
    assert ("splits the rows" in json.dumps(result["findings"])) != ("--features" in flags)


def test_subgroups_that_only_the_test_file_has(run, tmp_path):
    pl.read_csv(tmp_path / "rows.csv").with_columns(shop=pl.col("month") % 2).write_csv(tmp_path / "test.csv")
    assert run("fit", "--test", tmp_path / "test.csv", "--by", "shop")["validation"]
