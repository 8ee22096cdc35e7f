import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from tests.monitor.books import book, codes, row_of

pytestmark = pytest.mark.thorough


def edited(model_file, path, edit):
    content = json.loads(model_file.read_text())
    edit(content)
    path.write_text(json.dumps(content))
    return path


def test_a_fit_and_its_file_agree(model, training):
    batch = book(500, 1, debt=0.5)
    assert_frame_equal(oddsmith.fit(training, "y").monitor(batch).columns, model.monitor(batch).columns)


def test_a_file_without_a_baseline_scores_and_says_how_to_get_one(model_file, tmp_path, training):
    old = oddsmith.load(edited(model_file, tmp_path / "old.json", lambda content: content.pop("baseline")))
    assert len(old.predict(training)) == len(training)
    with pytest.raises(oddsmith.OddsmithError, match=r"no drift baseline.*fit the model again"):
        old.monitor(training)


@pytest.mark.parametrize(
    "edit",
    [
        lambda baseline: baseline["columns"]["age"]["cuts"].reverse(),
        lambda baseline: baseline["columns"]["plan"]["counts"].pop(),
        lambda baseline: baseline["columns"].pop("age"),
        lambda baseline: baseline["contributions"]["age"].clear(),
        lambda baseline: baseline["size"].update(weight=0),
    ],
)
def test_a_damaged_baseline_is_refused(model_file, tmp_path, training, edit):
    path = edited(model_file, tmp_path / "bad.json", lambda content: edit(content["baseline"]))
    with pytest.raises(oddsmith.OddsmithError, match="drift baseline"):
        oddsmith.load(path).monitor(training)


def test_a_large_fit_has_a_small_baseline_from_a_sample(tmp_path):
    fit = oddsmith.fit(book(300_000, 0).sort("debt"), "y")
    fit.save(tmp_path / "model.json")
    assert len(json.dumps(json.loads((tmp_path / "model.json").read_text())["baseline"])) < 10_000
    assert fit.monitor(book(100_000, 1).drop("y")).columns["p_value"].min() > 0.01


def test_rows_left_out_for_gaps_are_part_of_the_baseline():
    def gappy(rows, seed):
        """Age is missing wherever debt is high, so the complete rows are unlike the rest."""
        return book(rows, seed).with_columns(pl.when(pl.col("debt") < 0.3).then("age"))

    training = gappy(4000, 0)
    result = oddsmith.fit(training, "y", missing="drop").monitor(gappy(4000, 1).drop("y"))
    assert result.status == "stable"
    assert row_of(result, "age")["missing_baseline"] == pytest.approx(training["age"].is_null().mean())


def test_the_baseline_follows_a_calibration(training):
    fit = oddsmith.fit(training, "y")
    fit.monitor(training)
    fit.calibrate(prevalence=0.05)
    rate = training["y"].mean()
    weights = np.where(training["y"], 0.05 / rate, 0.95 / (1 - rate))
    expected = np.average(fit.predict(training)["probability"], weights=weights)
    assert fit.monitor(training.drop("y")).score["probability_baseline"].item() == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["fit", "scorecard", "trials", "gaps", "validated"])
def test_a_case_control_model_is_watched_against_its_population(kind):
    def population(rows, seed, **changes):
        frame = book(rows, seed, slope=1.5, intercept=-4.3, **changes).with_columns(pl.col("debt").round(1))
        is_kept = pl.int_range(rows) % 30 > 0 if kind == "gaps" else pl.lit(True)
        return frame.select(pl.when(is_kept).then("debt"), "plan", "y")

    everyone = population(40_000, 0)
    cases = everyone.filter(y=1)
    sample = pl.concat([cases, everyone.filter(y=0).head(len(cases))])
    if kind == "trials":
        fit = oddsmith.fit(sample.group_by("debt", "plan").agg(pl.sum("y"), n=pl.len()), "y", trials="n")
    else:
        fit = (oddsmith.scorecard if kind == "scorecard" else oddsmith.fit)(sample, "y")
    fit.calibrate(prevalence=everyone["y"].mean())
    if kind == "validated":
        fit.validate()

    def monitor(batch):
        return fit.monitor(batch.with_columns(n=1))

    result = monitor(population(20_000, 1))
    assert result.status == "stable"
    assert result.score["probability_baseline"].item() == pytest.approx(everyone["y"].mean(), rel=0.05)
    assert monitor(population(2000, 1, debt=0.8).drop("y")).alarm


def test_sampling_weights_describe_the_population():
    def survey(seed):
        """Four fifths of the low debts are left out, and the rest count fivefold."""
        kept = book(8000, seed).filter((pl.col("debt") > 0) | (pl.int_range(8000) % 5 == 0))
        return kept.with_columns(w=pl.when(pl.col("debt") > 0).then(1.5).otherwise(7.5))

    fit = oddsmith.fit(survey(0), "y", weights="w", weight_type="sampling")
    assert fit.monitor(survey(1)).status == "stable"
    plain = fit.monitor(book(3000, 2))
    assert (plain.status, "role_absent" in codes(plain)) == ("stable", True)
    assert fit.monitor(survey(1).drop("w")).alarm


def test_trials_equal_their_individuals():
    rows = [book(3000, seed, debt=seed / 2).select(pl.col("debt").round(), "plan", "y") for seed in (0, 1)]
    groups = [frame.group_by("debt", "plan").agg(pl.col("y").sum(), n=pl.len()) for frame in rows]
    plain, grouped = oddsmith.fit(rows[0], "y"), oddsmith.fit(groups[0], "y", trials="n")
    for name in ("columns", "metrics", "events", "coefficients"):
        assert_frame_equal(getattr(grouped.monitor(groups[1]), name), getattr(plain.monitor(rows[1]), name))
    assert_frame_equal(grouped.monitor(groups[1].drop("y")).columns, plain.monitor(rows[1]).columns)


@pytest.mark.parametrize("dropped", [[], ["site"]])
def test_clusters_are_not_taken_for_drift(dropped):
    def sites(count, seed):
        """Age is the same throughout each site of 50 rows."""
        site = np.repeat(np.arange(count), 50)
        return book(50 * count, seed).with_columns(
            site=site, age=np.random.default_rng(seed).normal(size=count)[site]
        )

    clustered, naive = (
        oddsmith.fit(sites(100, 0), "y", cluster="site"),
        oddsmith.fit(sites(100, 0), "y", exclude="site"),
    )
    batches = [sites(20, seed).drop(dropped) for seed in range(1, 21)]
    assert sum(naive.monitor(batch).alarm for batch in batches) > 15
    assert sum(clustered.monitor(batch).alarm for batch in batches) <= 1
    assert clustered.monitor(batches[0].with_columns(pl.col("debt") + 0.75)).alarm


@pytest.mark.parametrize(
    "options",
    [
        {"method": "firth"},
        {"class_weight": "balanced"},
        {"penalty": "lasso"},
        {"select": "aic"},
        {"offset": "debt", "features": ["age", "plan"]},
        {"formula": "y ~ spline(debt, 3) + age * plan"},
        {"covariance": "HC3"},
        "scorecard",
        "imputed",
    ],
    ids=str,
)
def test_every_kind_of_binary_model_is_monitored_and_refitted(options):
    def rows(seed, **changes):
        gaps = pl.when(pl.int_range(1500) % 8 > 0).then("age") if options == "imputed" else pl.col("age")
        return book(1500, seed, **changes).with_columns(gaps)

    if options == "scorecard":
        fit = oddsmith.scorecard(rows(0), target="y")
    else:
        fit = oddsmith.fit(rows(0), "y", **({} if options == "imputed" else options))
    assert not fit.monitor(rows(1)).alarm
    result = fit.monitor(rows(2, debt=1), refit=True)
    assert (result.alarm, result.columns["column"][0]) == (True, "debt")
    assert result.comparison["model"].to_list() == ["current", "recalibrated", "challenger"]


@pytest.mark.parametrize("multiclass", ["softmax", "ovr"])
def test_each_class_has_a_score(multiclass, tmp_path):
    def rows(seed, **changes):
        return book(2000, seed, **changes).with_columns(y=pl.col("y") * (1 + pl.int_range(2000) % 2))

    fit = oddsmith.fit(rows(0), "y", multiclass=multiclass)
    assert fit.monitor(rows(1)).status == "stable"
    result = fit.monitor(rows(2, debt=1, slope=0), refit=True, by="plan")
    assert result.score["class"].to_list() == result.events["class"].to_list() == ["0", "1", "2"]
    assert result.columns["column"][0] == "debt"
    assert "debt" in result.coefficients.filter("changed")["term"]
    assert result.comparison["model"].to_list() == ["current", "challenger"]
    result.report(tmp_path / "report.html")


def test_free_text_is_watched_without_keeping_any(tmp_path):
    def messages(seed, vocabulary="w"):
        """So many words for so few rows that the training scores are far more extreme than any new ones."""
        random = np.random.default_rng(seed)
        y = random.integers(2, size=600)
        words = random.integers(1500, size=(600, 12))
        words[:, 0] = 20 * y + random.integers(30, size=600)
        return pl.DataFrame(
            {"y": y, "note": [" ".join(f"{vocabulary}{word}" for word in note) for note in words]}
        )

    fit = oddsmith.fit(messages(0), "y", text="note", penalty=oddsmith.Penalty("ridge", 1e-4))
    fit.save(tmp_path / "model.json")
    assert messages(0)["note"][0] not in (tmp_path / "model.json").read_text()
    model = oddsmith.load(tmp_path / "model.json")
    assert not model.monitor(messages(1)).alarm
    assert model.monitor(messages(1, "99").drop("y")).score["alarm"].item()
    assert model.monitor(messages(1).with_columns(pl.col("note") + " w1 w2")).columns["alarm"].item()


def test_texts_that_recur_in_new_rows_are_not_taken_for_drift():
    templates = np.random.default_rng(99).integers(1500, size=(20, 12))

    def messages(seed):
        """Half of them repeat one of a few templates, which settles their outcome."""
        random = np.random.default_rng(seed)
        y, words = random.integers(2, size=800), random.integers(1500, size=(800, 12))
        chosen = random.integers(20, size=400)
        y[:400], words[:400] = chosen % 2, templates[chosen]
        return pl.DataFrame({"y": y, "note": [" ".join(f"w{word}" for word in note) for note in words]})

    fit = oddsmith.fit(messages(0), "y", text="note", penalty=oddsmith.Penalty("ridge", 1e-3))
    assert not fit.monitor(messages(1).drop("y")).alarm


def test_a_streamed_fit_has_a_baseline(tmp_path):
    def gappy(rows, seed):
        return book(rows, seed).with_columns(pl.when(pl.int_range(rows) % 25 > 0).then("age"))

    gappy(30_000, 0).write_parquet(tmp_path / "old.parquet")
    result = oddsmith.fit(tmp_path / "old.parquet", "y", memory="1MB").monitor(gappy(5000, 1))
    assert result.status == "stable"
    assert row_of(result, "age")["missing_baseline"] == pytest.approx(0.04, abs=0.01)
