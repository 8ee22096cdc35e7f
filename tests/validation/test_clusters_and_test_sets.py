"""Few large clusters, test sets from elsewhere, and how often validated intervals hold the truth."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import t
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import oddsmith
from oddsmith import OddsmithError
from oddsmith.messages import LANGUAGES
from tests.support import command


def rows(count, seed, intercept=0.0, slope=1.0, shift=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(shift, size=count)
    return pl.DataFrame({"x": x, "y": (rng.random(count) < expit(intercept + slope * x)).astype(int)})


def centres(slopes=(0.8, 0.6, 0.5), count=600):
    return pl.concat(
        rows(count, seed, intercept, slope).with_columns(centre=pl.lit(name))
        for seed, (name, intercept, slope) in enumerate(zip("cab", (-2, -0.7, 0.6), slopes, strict=True))
    ).sample(fraction=1, shuffle=True, seed=0)


def codes(result):
    assert all(finding.text(language) for finding in result.findings for language in LANGUAGES)
    return [finding.code for finding in result.findings]


def test_few_large_clusters_are_measured_one_by_one_and_pooled():
    data = centres()
    fit = oddsmith.fit(data, "y", cluster="centre")
    result = fit.validate()
    areas, slopes, weights = {}, {}, []
    for (name,), held in data.partition_by("centre", as_dict=True).items():
        rest = data.filter(pl.col("centre") != name)
        plain = LogisticRegression(C=1e12, tol=1e-10)
        scores = plain.fit(rest[["x"]], rest["y"]).decision_function(held[["x"]])
        areas[name] = roc_auc_score(held["y"], scores)
        slopes[name] = plain.fit(scores[:, None], held["y"]).coef_.item()
        weights.append(held["y"].sum() * (1 - held["y"].mean()))
    for metric, expected in (("auc", areas), ("calibration_slope", slopes)):
        table = result.clusters.filter(metric=metric)
        assert dict(table.select("cluster", "estimate").rows()) == pytest.approx(expected, rel=1e-3)
        assert (table["ci_low"] < table["estimate"]).all()
    area = result.estimates["auc"]
    assert area.value == pytest.approx(np.average(list(areas.values()), weights=weights))
    assert area.value - area.low > 0.8 * t.ppf(0.975, 2) * np.std(list(areas.values()), ddof=1) / np.sqrt(3)
    assert min(slopes.values()) < result.estimates["calibration_slope"].value < max(slopes.values())
    assert "miscalibrated" not in codes(result)
    assert "By centre" in str(fit.summary(result, language="en"))


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_calibration_keeps_the_slope_within_few_large_clusters(method):
    data = centres((0.6, 0.6, 0.6))
    fit = oddsmith.fit(data, "y", cluster="centre").calibrate(method)
    low, high = logit(fit.predict(pl.DataFrame({"x": [-1.0, 1.0]}))["probability"].to_numpy())
    assert (high - low) / 2 == pytest.approx(0.6, abs=0.2)


def test_many_or_small_clusters_are_measured_together():
    for count in (40, 20):
        data = rows(400, 0).with_columns(centre=np.arange(400) % count)
        assert oddsmith.fit(data, "y", cluster="centre").validate(repeats=1).clusters is None


def test_noise_is_not_called_overfitted_and_its_intervals_reach_chance():
    results = [oddsmith.fit(rows(150, seed, slope=0), "y").validate(repeats=1) for seed in range(20)]
    assert min(result.estimates["calibration_slope"].value for result in results) < -1
    assert not any("miscalibrated" in codes(result) for result in results)
    assert all(result.estimates["auc"].high >= 0.5 for result in results)


def test_cross_validated_intervals_hold_the_fitted_models_value():
    def sample(count, seed):
        values = np.random.default_rng([1, seed]).normal(size=(count, 6))
        return rows(count, seed, slope=0.5).hstack(pl.DataFrame(values))

    new, held = sample(10_000, 999), []
    for seed in range(80):
        fit = oddsmith.fit(sample(150, seed), "y")
        estimates, predicted = fit.validate(folds=5, repeats=1).estimates, fit.predict(new)["probability"]
        truth = {"auc": roc_auc_score(new["y"], predicted), "log_loss": log_loss(new["y"], predicted)}
        held.append([estimates[name].low <= value <= estimates[name].high for name, value in truth.items()])
    assert (np.mean(held, axis=0) >= 0.93).all()


def undersampled(seed):
    """As many non-events as events, and the event rate of the population that they are from."""
    population = rows(30_000, seed, -3.5)
    events = population.filter(y=1)
    return pl.concat([events, population.filter(y=0).head(len(events))]), population["y"].mean()


def test_a_test_set_that_was_sampled_alike():
    (training, rate), (test, _) = undersampled(0), undersampled(1)
    fit = oddsmith.fit(training, "y").calibrate(prevalence=rate)
    assert codes(fit.validate(test=test)) == ["test_seems_sampled"]
    assert "test_seems_sampled" not in codes(fit.evaluate(rows(20_000, 2, -3.5)))
    assert "test_seems_sampled" not in codes(fit.evaluate(rows(20_000, 2, -3.0)))

    result = fit.validate(test=test, sampled_alike=True)
    weights = np.where(test["y"], rate, 1 - rate)
    expected = log_loss(test["y"], fit.predict(test)["probability"], sample_weight=weights)
    assert result.estimates["log_loss"].value == pytest.approx(expected)
    assert result.estimates["event_rate"].value == pytest.approx(rate)
    assert result.rows == len(test) and not {"test_seems_sampled", "miscalibrated"} & set(codes(result))
    with pytest.raises(OddsmithError, match="prevalence"):
        oddsmith.fit(training, "y").evaluate(test, sampled_alike=True)


def test_sampled_alike_at_the_command_line(tmp_path, capsys):
    training, test, out = tmp_path / "training.csv", tmp_path / "test.csv", tmp_path / "out"
    undersampled(0)[0].write_csv(training)
    undersampled(1)[0].write_csv(test)
    flags = ("--target", "y", "--test", test, "--sampled-alike", "--out", out, "--json")
    assert "--prevalence" in command(capsys, "fit", training, *flags)[2]
    fitted = json.loads(command(capsys, "fit", training, *flags, "--prevalence", 0.04)[1])["validation"]
    evaluated = json.loads(command(capsys, "evaluate", out, test, "--sampled-alike", "--json")[1])
    for result in (fitted, evaluated):
        figures = {row["metric"]: row["estimate"] for row in result["metrics"]}
        assert figures["event_rate"] == pytest.approx(0.04)
    assert "--sampled-alike" in (out / "report.html").read_text(encoding="utf-8")


def test_another_population_is_not_sent_to_a_correction_that_learns_from_the_training_rows():
    result = oddsmith.fit(rows(2000, 0, -1), "y").validate(test=rows(3000, 1, 0, 0.5, shift=1.5))
    assert {finding.variant for finding in result.findings} == {"level.external", "extreme.external"}
    assert not {"prevalence", "calibrate"} & {
        option.name for finding in result.findings for option in finding.remedies
    }


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"encoding": "gbk"}, "encoding"),
        ({"read": oddsmith.ReadOptions(separator=";"), "folds": 3}, "separator"),
        ({"sampled_alike": True}, "sampled_alike"),
    ],
)
def test_options_of_a_test_set_are_refused_without_one(keywords, name):
    with pytest.raises(OddsmithError, match=name):
        oddsmith.fit(rows(100, 0), "y").validate(**keywords)


@pytest.mark.parametrize("form", ["2024-{:02}", "2024/{}", "2024年{}月"])
def test_months_order_the_rows(form, tmp_path, capsys):
    data = rows(600, 0).with_columns(month=pl.Series([form.format(1 + row % 12) for row in range(600)]))
    fit = oddsmith.fit(data, "y", exclude="month")
    latest, given = fit.validate(date="month"), fit.validate(date="month", cutoff=form.format(7))
    assert (latest.rows, latest.split.cutoff, given.rows) == (150, form.format(10), 300)
    data.write_csv(tmp_path / "rows.csv")
    flags = ("--target", "y", "--date", "month", "--no-report", "--json", "--out", tmp_path / "out")
    assert json.loads(command(capsys, "fit", tmp_path / "rows.csv", *flags)[1])["validation"]["rows"] == 150


@pytest.mark.parametrize(
    ("options", "is_widened"), [({"folds": 3, "repeats": 1}, True), ({"test_size": 0.3}, False)]
)
def test_the_methods_say_where_intervals_are_not_delongs_own(options, is_widened, tmp_path):
    fit = oddsmith.fit(rows(300, 0), "y")
    fit.validate(**options)
    fit.report(tmp_path / "report.html", language="en")
    assert ("widened by 15%" in (tmp_path / "report.html").read_text(encoding="utf-8")) == is_widened
