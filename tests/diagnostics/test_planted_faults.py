"""Each fault is planted, found, and cleared by its own remedy."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.messages import LANGUAGES


def table(log_odds=lambda a, b: a - b, rows=1500, seed=0, extra=0):
    rng = np.random.default_rng(seed)
    a, b, *others = rng.normal(size=(2 + extra, rows))
    noise = {f"noise{index}": values for index, values in enumerate(others)}
    return pl.DataFrame(
        {"a": a, "b": b, **noise, "y": (rng.random(rows) < expit(log_odds(a, b))).astype(int)}
    )


def jitter(rows=1500):
    return pl.Series(np.random.default_rng(99).normal(size=rows))


def findings_by_code(fit):
    assert all(finding.text(language) for finding in fit.findings for language in LANGUAGES)
    return {finding.code: finding for finding in fit.findings}


def validation_findings(fit, **options):
    fit.validate(**options)
    return findings_by_code(fit)


def test_sound_models_get_few_findings():
    codes = [
        code
        for seed in range(12)
        for code in validation_findings(oddsmith.fit(table(seed=seed, extra=6), "y"), repeats=1)
    ]
    assert len(codes) <= 1


def test_an_overfitted_model_is_not_blamed_for_bends_or_single_rows():
    fits = [oddsmith.fit(table(lambda a, b: 2 * a - b, 120, seed, 25), "y") for seed in range(10)]
    assert not {"nonlinear", "influential_rows"} & {code for fit in fits for code in findings_by_code(fit)}


def test_collinear_columns():
    data = table().with_columns(twin=pl.col("a") + 0.1 * jitter())
    findings = findings_by_code(oddsmith.fit(data, "y"))
    assert list(findings) == ["collinear"] and findings["collinear"].columns == ["a", "twin"]
    exclude, penalty = ({remedy.keyword: remedy.value} for remedy in findings["collinear"].remedies)
    assert not findings_by_code(oddsmith.fit(data, "y", **exclude))
    assert "collinear" not in findings_by_code(oddsmith.fit(data, "y", **penalty))


def test_an_interaction_is_not_collinear_with_its_own_columns():
    assert not findings_by_code(
        oddsmith.fit(table().with_columns(pl.col("a", "b") + 50), formula="y ~ a * b")
    )


@pytest.mark.parametrize(
    "shape", [lambda a: 0.5 * a**2, lambda a: np.sin(2.5 * a), lambda a: 2 * np.maximum(a, 0)]
)
def test_a_wrong_shape(shape):
    data = table(lambda a, b: shape(a) + b - 0.5).rename({"a": "age (years)"})
    finding = findings_by_code(oddsmith.fit(data, "y"))["nonlinear"]
    assert finding.columns == ["age (years)"]
    assert "nonlinear" not in findings_by_code(oddsmith.fit(data, formula=finding.values["example"]))


def test_a_wrong_shape_among_rare_events_is_found_on_a_labelled_sample():
    fit = oddsmith.fit(table(lambda a, b: 0.4 * a**2 + b - 6, rows=60_000), "y")
    finding = findings_by_code(fit)["nonlinear"]
    assert finding.columns == ["a"] and "random sample of 20,000 rows" in finding.message


def test_a_bend_too_slight_to_matter_is_no_finding():
    fit = oddsmith.fit(table(lambda a, b: 0.06 * a**2 + b, rows=20_000), "y")
    assert fit.linearity()["p_value"][0] < 0.001 and not findings_by_code(fit)


def test_copies_within_clusters_are_no_evidence_of_a_bend():
    copies = table(rows=300, seed=1).with_row_index("person")[np.repeat(np.arange(300), 20)]
    assert "nonlinear" in findings_by_code(oddsmith.fit(copies, "y", exclude="person", safeguards=False))
    assert "nonlinear" not in findings_by_code(oddsmith.fit(copies, "y", cluster="person"))


def test_shrinkage_is_not_taken_for_a_bend():
    data = table(lambda a, b: 3 * a + b, rows=5000)
    assert "nonlinear" not in findings_by_code(
        oddsmith.fit(data, "y", penalty=oddsmith.Penalty("ridge", 0.1))
    )
    bent = table(lambda a, b: a + 0.5 * b**2 - 0.5)
    assert findings_by_code(oddsmith.fit(bent, "y", penalty="lasso"))["nonlinear"].columns == ["b"]


def test_overfitting_and_too_few_events():
    data = table(rows=250, extra=25)
    fit = oddsmith.fit(data, "y")
    findings = validation_findings(fit)
    assert findings["miscalibrated"].variant == "extreme" and findings["few_events"].severity == "warning"
    assert "miscalibrated" not in findings_by_code(fit.calibrate("platt"))
    assert not {"few_events", "miscalibrated"} & set(
        validation_findings(oddsmith.fit(data, "y", penalty="ridge"), repeats=1)
    )


def test_probabilities_too_timid():
    fit = oddsmith.fit(table(), "y", penalty=oddsmith.Penalty("ridge", 0.5))
    assert validation_findings(fit)["miscalibrated"].variant == "timid"
    assert "miscalibrated" not in findings_by_code(fit.calibrate("platt"))


def test_probabilities_off_on_average():
    fit, later = oddsmith.fit(table(), "y"), table(lambda a, b: a - b - 0.7, seed=1)
    finding = validation_findings(fit, test=later)["miscalibrated"]
    assert finding.variant == "level.external"
    assert "miscalibrated" not in findings_by_code(
        fit.update(later).evaluate(table(lambda a, b: a - b - 0.7, seed=2))
    )


def test_probabilities_off_in_shape():
    fit = oddsmith.fit(table(lambda a, b: 2 * np.sign(a - b), rows=4000), "y")
    assert validation_findings(fit)["miscalibrated"].variant == "shape"
    assert "miscalibrated" not in findings_by_code(fit.calibrate("isotonic"))


@pytest.mark.parametrize(("shift", "name", "costs"), [(-3, "1", (1, 5)), (3, "0", (5, 1))])
def test_a_threshold_that_misses_the_rare_class(shift, name, costs):
    fit = oddsmith.fit(table(lambda a, b: a - b + shift), "y")
    finding = validation_findings(fit)["rare_class_missed"]
    assert finding.values["name"] == name and oddsmith.Option("costs", costs) in finding.remedies
    assert not findings_by_code(fit.set_threshold(costs=costs))
    assert fit.validation.estimates["recall", int(name)].value > 0.5


@pytest.mark.parametrize(
    ("leak", "variant"),
    [
        (pl.col("y") + 0.2 * jitter(), "values"),
        (pl.col("y") * jitter(), "values"),
        (
            pl.when((pl.col("y") == 1) ^ (jitter() > 2)).then(pl.lit("closed")).otherwise(pl.lit("open")),
            "values",
        ),
        (pl.when((pl.col("y") == 1) ^ (jitter() > 2)).then(jitter().shuffle(0)), "blanks"),
    ],
)
def test_leakage(leak, variant):
    data = table().with_columns(leak=leak)
    finding = oddsmith.fit(data, "y").findings[0]
    assert (finding.code, finding.variant, finding.columns) == ("leakage", variant, ["leak"])
    assert not findings_by_code(oddsmith.fit(data, "y", exclude=finding.columns))


def test_a_level_for_nearly_every_row_is_not_leakage():
    data = table(rows=300).with_columns(code=(pl.int_range(300) % 290).cast(str))
    fit = oddsmith.fit(
        data, "y", features=["a", "code"], categorical="code", penalty=oddsmith.Penalty("ridge", 1.0)
    )
    assert "leakage" not in findings_by_code(fit)


@pytest.mark.parametrize(("rows", "extra", "wild"), [(500, 0, 60), (40_000, 25, 3000)])
def test_a_wild_row_is_named_by_its_place_in_the_file(rows, extra, wild):
    number = pl.int_range(pl.len())
    data = table(rows=rows, extra=extra).with_columns(
        a=pl.when(number == 99).then(wild).otherwise("a"),
        y=pl.when(number == 99).then(0).when(number >= 5).then("y"),
    )
    assert findings_by_code(oddsmith.fit(data, "y"))["influential_rows"].values["rows"] == [100]
    assert "influential_rows" not in findings_by_code(oddsmith.fit(data.filter(number != 99), "y"))


def test_heavy_sampling_weights_are_not_taken_for_wild_rows():
    weights = np.random.default_rng(7).lognormal(0, 1.2, 1500)
    survey = {"weights": "w", "weight_type": "sampling"}
    fits = [oddsmith.fit(table(seed=seed).with_columns(w=weights), "y", **survey) for seed in range(8)]
    assert sum("influential_rows" in findings_by_code(fit) for fit in fits) <= 1
    slipped = table().with_columns(table()["a"].scatter(0, 300.0), table()["y"].scatter(0, 0), w=weights)
    assert findings_by_code(oddsmith.fit(slipped, "y", **survey))["influential_rows"].values["rows"] == [1]


def test_cooks_distance_with_sampling_weights_is_measured_against_the_sandwich():
    data = table(rows=300).with_columns(w=np.random.default_rng(7).lognormal(size=300))
    fit = oddsmith.fit(data, "y", weights="w", weight_type="sampling")
    x, w = np.column_stack([np.ones(300), data["a"], data["b"]]), data["w"].to_numpy()
    p = fit.predict(data)["probability"].to_numpy()
    bread = np.linalg.inv(x.T * (w * p * (1 - p)) @ x)
    covariance = bread @ (x.T * (w**2 * p * (1 - p)) @ x) @ bread
    leverage = w * p * (1 - p) * (x @ bread * x).sum(axis=1)
    moves = (x @ bread).T * (w * (data["y"].to_numpy() - p) / (1 - leverage))
    expected = (moves * np.linalg.solve(covariance, moves)).sum(axis=0) / 3
    assert fit.influence()["cooks_distance"].to_list() == pytest.approx(expected)
