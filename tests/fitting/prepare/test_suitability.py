"""A column that is not used never stops a run; one that would be used is never dropped over a slip."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError, Option
from tests.support import DATA, command, outside_data

ROWS = 600
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=ROWS)
CLEAN = pl.DataFrame({"x": X, "y": (RANDOM.random(ROWS) < 1 / (1 + np.exp(-X))).astype(int)})
INCOMES = [str(income) for income in RANDOM.choice(np.arange(20_000, 90_000), ROWS, replace=False)]


def every(step, template):
    """Incomes, of which some are written otherwise."""
    return [template.format(income) if row % step == 0 else income for row, income in enumerate(INCOMES, 1)]


LEFT_OUT = {
    "ticket": every(4, "PC {}"),
    "opened": ["01/02/2024", "03/04/2024"] * (ROWS // 2),
    "closed": ["2024-01-31"] * (ROWS - 1) + ["soon"],
    "customer_id": every(ROWS, "{}?"),
    "blank": [None] * ROWS,
}
REFUSED = {
    "slip": every(ROWS, "{}o"),
    "units": [f"{income} kg" for income in INCOMES[1:]] + ["7 lb"],
    "marks": ["0,5", "1.5"] * (ROWS // 4) + [f"{row}.5" for row in range(ROWS // 2)],
    "infinite": [*X[1:] ** 2, np.inf],
}
FLAWED = CLEAN.hstack(pl.DataFrame(LEFT_OUT | REFUSED))
NESTED = FLAWED.with_columns(tags=pl.lit([1, 2]), parts=pl.struct("x"), blob=pl.lit(b"\xff"))


def left_out(fit):
    findings = [finding for finding in fit.findings if finding.code == "column_left_out"]
    return {name: finding.variant for finding in findings for name in finding.columns}


def estimates(fit):
    return fit.coefficients()["estimate"].to_list()


@pytest.fixture(scope="module")
def clean_fit():
    return oddsmith.fit(CLEAN, "y")


@pytest.fixture(params=["csv", "parquet", "pandas"])
def flawed(request, tmp_path):
    path = tmp_path / f"flawed.{request.param}"
    if request.param == "pandas":
        return NESTED.to_pandas()
    if request.param == "csv":
        FLAWED.write_csv(path)
    else:
        NESTED.write_parquet(path)
    return path


def test_a_reference_code_of_mostly_digits_is_an_identifier():
    assert left_out(oddsmith.fit(DATA / "traps" / "mixed-reference-code.csv", "y")) == {
        "booking": "identifier"
    }


def test_titanic():
    assert left_out(oddsmith.fit(outside_data("titanic.csv"), "Survived"))["Ticket"] == "identifier"


@pytest.mark.parametrize("memory", [None, "40kB"])
def test_what_the_fit_leaves_out_may_have_faults(tmp_path, clean_fit, memory):
    FLAWED.drop(REFUSED).write_csv(tmp_path / "data.csv")
    fit = oddsmith.fit(tmp_path / "data.csv", "y", memory=memory)
    assert left_out(fit) == {
        "ticket": "identifier",
        "opened": "date",
        "closed": "date",
        "customer_id": "identifier",
        "blank": "empty",
    }
    assert estimates(fit) == pytest.approx(estimates(clean_fit))


@pytest.mark.parametrize("memory", [None, "40kB"])
@pytest.mark.parametrize("way", ["features", "formula", "exclude"])
def test_what_the_user_leaves_out_may_have_faults(flawed, clean_fit, way, memory):
    is_flat = str(flawed).endswith(".csv")
    unwanted = [*REFUSED] if is_flat else [*REFUSED, "tags", "parts", "blob"]
    choice = {"features": ["x"], "formula": "y ~ x", "exclude": unwanted}[way]
    fit = oddsmith.fit(flawed, "y", memory=memory, **{way: choice})
    assert estimates(fit) == pytest.approx(estimates(clean_fit))


def test_a_scorecard_passes_over_unused_columns(flawed):
    assert estimates(oddsmith.scorecard(flawed, "y", features=["x"])) == estimates(
        oddsmith.scorecard(CLEAN, "y")
    )
    assert left_out(oddsmith.scorecard(FLAWED.drop(REFUSED), "y")).keys() == LEFT_OUT.keys()


def test_a_model_passes_over_unused_columns(flawed, clean_fit):
    assert list(clean_fit.predict(flawed)["probability"]) == list(clean_fit.predict(CLEAN)["probability"])
    assert clean_fit.evaluate(flawed).metrics.equals(clean_fit.evaluate(CLEAN).metrics)
    assert clean_fit.monitor(flawed).status == clean_fit.monitor(CLEAN).status


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("memory", ["1GB", "40kB"])
def test_scoring_passes_unused_columns_through(capsys, tmp_path, clean_fit, suffix, memory):
    model, data, out = tmp_path / "model.json", tmp_path / "new.parquet", tmp_path / f"out.{suffix}"
    clean_fit.save(model)
    NESTED.write_parquet(data)
    assert command(capsys, "score", model, data, "--out", out, "--memory", memory)[0] == 0


@pytest.mark.parametrize(
    "cells",
    [
        every(ROWS, "12o"),
        every(ROWS, "O{}"),
        every(100, "O{}"),
        every(5, "{}k"),
        every(5, "<{}"),
        every(5, "about {}"),
        every(5, "CAD {}"),
        every(5, "OVER 90000"),
        [f"{cell}.5" if cell.isdigit() else cell for cell in every(4, "PC {}")],
    ],
    ids=lambda cells: cells[-1],
)
def test_a_quantity_with_strays_is_refused_however_unique(cells):
    with pytest.raises(OddsmithError, match='"income" should hold numbers'):
        oddsmith.fit(CLEAN.with_columns(income=pl.Series(cells)), "y")


def test_a_code_that_is_asked_for_is_refused_with_its_cause():
    with pytest.raises(OddsmithError, match='"ticket" should hold numbers, but has "PC '):
        oddsmith.fit(FLAWED, "y", features=["x", "ticket"])


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
def test_lists_that_would_be_used_are_refused_with_a_remedy(make):
    with pytest.raises(OddsmithError) as refusal:
        oddsmith.fit(make(CLEAN.to_dict(as_series=False) | {"tags": [[row] for row in range(ROWS)]}), "y")
    assert refusal.value.remedies == [Option("exclude", ["tags"])]


def test_odd_pandas_columns(clean_fit):
    data = CLEAN.to_pandas().assign(
        key=[uuid.uuid4() for _ in range(ROWS)],
        order_id=[bytes(row) for row in range(ROWS)],
        seen=pd.date_range("2024-01-01", periods=ROWS, tz="+05:30"),
        grade=pd.Categorical([None] * ROWS, ["a", "b"]),
        branch=pd.Categorical(np.arange(ROWS) % 127),
        garbled=pd.Series(["\ud800"] * ROWS, dtype=object),
        vast=pd.Series([10**400, 1.5] * (ROWS // 2), dtype=object),
    )
    fit = oddsmith.fit(data, "y", exclude=["branch", "garbled", "vast"])
    assert left_out(fit) == {"key": "identifier", "order_id": "identifier", "seen": "date", "grade": "empty"}
    assert estimates(fit) == estimates(clean_fit)


def test_a_long_document_in_an_unused_column(tmp_path, clean_fit):
    CLEAN.with_columns(note=pl.Series(["word " * 50_000, *INCOMES[1:]])).write_csv(tmp_path / "data.csv")
    fit = oddsmith.fit(tmp_path / "data.csv", "y", exclude=["note"])
    assert estimates(fit) == pytest.approx(estimates(clean_fit))
