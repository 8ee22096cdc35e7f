import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import log_loss

import oddsmith
from tests.monitor.books import book, finding

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("change", "best"),
    [({"slope": -0.5}, "challenger"), ({"intercept": 0}, "recalibrated"), ({"age": 1}, "current")],
)
def test_the_comparison_names_the_least_change_that_helps(model, change, best):
    batch = book(3000, 1, **change)
    result = model.monitor(batch, refit=True)
    assert finding(result, "refit_compared").variant == best
    assert result.comparison["log_loss"][0] == pytest.approx(
        log_loss(batch["y"], model.predict(batch)["probability"])
    )
    assert_frame_equal(result.challenger.coefficients(), oddsmith.fit(batch, "y").coefficients())


def test_the_challenger_is_not_judged_on_its_own_rows():
    def noise(rows, seed):
        return pl.DataFrame(np.random.default_rng(seed).normal(seed, size=(rows, 30))).with_columns(
            y=pl.int_range(rows) % 2
        )

    result = oddsmith.fit(noise(2000, 0), "y").monitor(noise(300, 1), refit=True)
    assert result.challenger.evaluate(noise(300, 1)).metrics["estimate"][0] > 0.63
    assert result.comparison["auc"].max() < 0.58


def test_the_recipe_and_its_rules_are_run_again_on_the_same_columns(training):
    fit = oddsmith.fit(training.with_columns(note=1), "y", exclude="note", reference={"plan": "pro"})
    fit.calibrate("isotonic")
    fit.set_threshold(recall=0.9)
    batch = book(3000, 1, intercept=-2.5).with_columns(collected=pl.col("y") * 2.5)
    challenger = fit.monitor(batch, refit=True).challenger
    assert challenger.coefficients()["level"].to_list() == fit.coefficients()["level"].to_list()
    assert challenger.predict(batch.filter(y=1))["decision"].mean() == pytest.approx(0.9, abs=0.03)


def test_a_scorecards_challenger_is_binned_afresh_on_the_same_scale(training, tmp_path):
    options = {"binning": oddsmith.Binning(max_bins=4), "scaling": oddsmith.Scaling(pdo=40)}
    oddsmith.scorecard(training, "y", **options).save(tmp_path / "card.json")
    batch = book(3000, 1, slope=-1)
    result = oddsmith.load(tmp_path / "card.json").monitor(batch, refit=True)
    assert finding(result, "refit_compared").variant == "challenger"
    assert_frame_equal(result.challenger.points(), oddsmith.scorecard(batch, "y", **options).points())


def test_drifted_rows_can_be_refitted(training):
    fit = oddsmith.fit(training, "y", reference={"plan": "pro"})
    batch = book(2000, 1).with_columns(pl.col("plan").replace("pro", "new"))
    batch = batch.with_columns(batch["age"].cast(pl.String).scatter([3, 4], ["unknown", "inf"]))
    challenger = fit.monitor(batch, refit=True).challenger
    assert "new" in challenger.coefficients()["level"]
    assert challenger.statistics()["rows_used"] == 1998


def test_frequency_weights_are_split_as_individuals(model):
    batch = book(3000, 1, slope=0).with_columns(pl.col("noise", "age", "debt").round())
    counted = batch.group_by(pl.all(), maintain_order=True).len("count")
    plain, weighted = model.monitor(batch, refit=True), model.monitor(counted, weights="count", refit=True)
    assert weighted.comparison["log_loss"].to_list() == pytest.approx(
        plain.comparison["log_loss"].to_list(), abs=3e-3
    )


def test_without_an_alarm_there_is_no_challenger(model):
    result = model.monitor(book(1000, 1), refit=True)
    assert (result.challenger, result.comparison) == (None, None)
    assert finding(result, "refit_unneeded")


def test_a_refit_that_fails_leaves_the_alarm_standing(model):
    result = model.monitor(book(500, 1).with_columns(y=0), refit=True)
    assert (result.alarm, result.challenger) == (True, None)
    failure = finding(result, "refit_failed")
    assert "only one class" in failure.message
    assert json.loads(json.dumps(failure.values))["reason"]["zh"] in failure.text("zh")


def test_a_refit_needs_outcomes_and_memory(model, training, tmp_path):
    with pytest.raises(oddsmith.OddsmithError, match="needs outcomes"):
        model.monitor(training.drop("y"), refit=True)
    training.write_csv(tmp_path / "new.csv")
    with pytest.raises(oddsmith.OddsmithError, match="needs all the rows in memory"):
        model.monitor(tmp_path / "new.csv", refit=True, memory="100kB")


def test_the_worked_example_prints_what_its_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "downturn.py"), run_name="__main__")
    parts = capsys.readouterr().out.strip().split("\n\n")
    page = (ROOT / "docs" / "examples" / "downturn.md").read_text(encoding="utf-8")
    assert len(parts) == 4
    assert all(part in page for part in parts)
    assert parts[-1].split()[-4:] == ["model.json", "alarm", "model-challenger.json", "stable"]
