"""A combination of levels that training lacked is as an unseen level."""

import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.support import DATA

TRAP, FORMULA = DATA / "traps" / "empty-cell-prediction.csv", "y ~ region * plan"
EMPTY = {"region": "west", "plan": "plus"}


@pytest.mark.parametrize("reference", [{}, {"region": "west"}, {"region": "west", "plan": "plus"}])
def test_whatever_the_reference(reference, tmp_path):
    oddsmith.fit(TRAP, formula=FORMULA, reference=reference).save(tmp_path / "model.json")
    model, data = oddsmith.load(tmp_path / "model.json"), pl.read_csv(TRAP)
    for rows in (EMPTY, pl.DataFrame([EMPTY, EMPTY])):
        with pytest.raises(OddsmithError, match="region = west, plan = plus"):
            model.predict(rows)
    assert model.predict(EMPTY, unseen="null")["probability"].item() is None
    # The average row's log-odds, which are the cells' own in a saturated model.
    rate = pl.col("y").mean().over("region", "plan")
    average = data.select(1 / (1 + (-(rate / (1 - rate)).log().mean()).exp())).item()
    assert model.predict(EMPTY, unseen="average")["probability"].item() == pytest.approx(average)
    assert model.predict(data)["probability"].to_list() == pytest.approx(data.select(rate)["y"].to_list())


def test_streamed(tmp_path):
    pl.concat([pl.read_csv(TRAP)] * 30).write_parquet(tmp_path / "rows.parquet", row_group_size=1000)
    fit = oddsmith.fit(tmp_path / "rows.parquet", formula=FORMULA, memory="100kB")
    assert {"streamed", "empty_cells"} <= {finding.code for finding in fit.findings}
    assert fit.predict(EMPTY, unseen="null")["probability"].item() is None


@pytest.mark.parametrize(
    "options", [{"formula": "y ~ region + plan"}, {"formula": FORMULA, "safeguards": False}]
)
def test_it_is_scored_without_the_interaction_or_the_safeguards(options):
    assert 0 < oddsmith.fit(TRAP, **options).predict(EMPTY)["probability"].item() < 1
