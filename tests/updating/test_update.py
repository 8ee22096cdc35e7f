"""A model updated for another population. The values are R's, from `pima_update.R`."""

import json
import runpy

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import norm, t

import oddsmith
from oddsmith import OddsmithError
from tests.support import command, r_data, reference

FORMULA = "y ~ glu + bmi + log(ped) + older"
R = reference("pima_update")
LINES = ("intercept", "slope")


def pima(name):
    older = pl.when(pl.col("age") >= 35).then(pl.lit("yes")).otherwise(pl.lit("no"))
    rows = r_data("MASS", name).with_columns(y=(pl.col("type") == "Yes").cast(int), older=older)
    return rows.select("y", "glu", "bmi", "ped", "older", w=1 + pl.col("npreg") % 3)


OLD, NEW = pima("Pima.tr"), pima("Pima.te")


@pytest.fixture(scope="module")
def fit():
    return oddsmith.fit(OLD, formula=FORMULA)


def population(seed, rows=3000, level=-1.0, slope=1.0, mean=0.0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(mean, 1, rows), rng.normal(size=rows), rng.choice(["p", "q", "r"], rows)
    log_odds = level + slope * (a - 0.7 * b + 0.8 * (c == "q"))
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": (rng.random(rows) < expit(log_odds)).astype(int)})


def line_of(model):
    return next(finding.values for finding in model.findings if finding.code == "updated")


def probabilities(model, rows, **options):
    return model.predict(rows, **options)["probability"].to_numpy()


def codes(findings):
    return {finding.code for finding in findings}


@pytest.mark.parametrize("method", LINES)
def test_it_equals_rs_regression_on_the_log_odds(fit, method):
    before, expected = probabilities(fit, NEW), R[method]
    model = fit.update(NEW, method)
    line, table = line_of(model), model.coefficients()
    for name, value, error in zip(LINES, expected["line"], expected["line_errors"], strict=False):
        assert line[name] == pytest.approx(value, rel=1e-6)
        assert line[f"{name}_high"] == pytest.approx(value + norm.ppf(0.975) * error, rel=1e-6)
    assert table["estimate"].to_list() == pytest.approx(expected["coefficients"], rel=1e-6)
    assert table["std_error"].to_list() == pytest.approx(expected["errors"], rel=1e-4)
    assert probabilities(model, NEW)[:10] == pytest.approx(expected["probabilities"], rel=1e-6)
    assert model.statistics()["log_likelihood"] == pytest.approx(expected["log_likelihood"][0])
    assert model.statistics()["aic"] is None
    assert (probabilities(fit, NEW) == before).all()


@pytest.mark.parametrize("method", LINES)
def test_sampling_weights_count_as_in_svyglm(method):
    equal = OLD.with_columns(w=1.0)
    model = oddsmith.fit(equal, formula=FORMULA, weights="w", weight_type="sampling").update(NEW, method)
    line, expected = line_of(model), R[method]
    quantile = t.ppf(0.975, len(NEW) - len(expected["line"]))
    for name, value, error in zip(
        LINES, expected["weighted_line"], expected["weighted_errors"], strict=False
    ):
        assert line[name] == pytest.approx(value, rel=1e-6)
        assert line[f"{name}_high"] == pytest.approx(value + quantile * error, rel=1e-5)


def test_a_refit_is_the_recipe_on_the_new_rows(fit):
    refit = fit.update(NEW, "refit")
    assert refit.coefficients()["estimate"].to_list() == pytest.approx(R["refit"], rel=1e-6)
    assert refit.validate(folds=3, repeats=1).estimates["auc"].value > 0.8
    with pytest.raises(OddsmithError, match='"b"'):
        oddsmith.fit(population(0), "y").update(population(1).drop("b"), "refit")


def with_gaps(rows):
    """Blanks that tell of the outcome."""
    is_blank = np.random.default_rng(0).random(len(rows)) < 0.05 + 0.3 * rows["y"].to_numpy()
    return rows.with_columns(b=pl.when(~pl.Series(is_blank)).then("b"))


def grouped(rows):
    rounded = rows.with_columns(pl.col("a", "b").round())
    return rounded.group_by("a", "b", "c", maintain_order=True).agg(pl.col("y").sum(), n=pl.len())


KINDS = {
    "plain": ({}, {}),
    "platt": ({}, {"method": "platt"}),
    "isotonic and prevalence": ({}, {"method": "isotonic", "prevalence": 0.05}),
    "firth": ({"method": "firth"}, {}),
    "class weights": ({"class_weight": "balanced"}, {}),
    "ridge": ({"penalty": oddsmith.Penalty("ridge", 0.05)}, {}),
    "curves": ({"formula": "y ~ spline(a, 3) + b * c"}, {}),
    "no intercept": ({"formula": "y ~ 0 + a + b + c"}, {}),
    "offset": ({"offset": "b"}, {"method": "platt"}),
    "trials": ({"trials": "n"}, {}),
    "gaps": ({"imputations": 2}, {}),
    "scorecard": ({}, {"prevalence": 0.05}),
}


@pytest.mark.parametrize("method", LINES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_then_saves_scores_explains_exports_and_monitors(kind, method, tmp_path):
    options, calibration = KINDS[kind]
    shape = {"gaps": with_gaps, "trials": grouped}.get(kind, lambda rows: rows)
    new, later = (shape(population(seed, level=-2.2, mean=0.8)) for seed in (1, 2))
    fit = (oddsmith.scorecard if kind == "scorecard" else oddsmith.fit)(
        shape(population(0, 1500)), "y", **options
    )
    if calibration:
        fit.calibrate(**calibration)
    fit.update(new, method).save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")

    predicted, counts = (
        probabilities(model, new),
        new["n"].to_numpy() if kind == "trials" else np.ones(len(new)),
    )
    assert predicted @ counts == pytest.approx(new["y"].sum())
    if method == "intercept" and kind != "gaps":
        moves = logit(predicted) - logit(probabilities(fit, new))
        assert moves == pytest.approx(line_of(model)["intercept"], abs=1e-8)
    parts = model.explain(new)
    assert parts.group_by("row").agg(pl.col("contribution").sum()).sort("row")[
        :, 1
    ].to_numpy() == pytest.approx(logit(predicted))
    for term in ("a", "c"):
        assert parts.filter(term=term)["contribution"].to_numpy() @ counts == pytest.approx(0, abs=1e-8)
    model.export("python", tmp_path / "exported.py")
    score = runpy.run_path(str(tmp_path / "exported.py"))["predict"]
    assert [score(row)["probability"] for row in new.head(20).to_dicts()] == pytest.approx(predicted[:20])
    assert fit.monitor(later).alarm
    assert not model.monitor(later).alarm
    assert "test_is_training" in codes(model.evaluate(new).findings)
    assert all(str(model.summary(language=language)) for language in ("en", "zh"))


def test_a_scorecards_points_move_with_its_odds():
    card, new = oddsmith.scorecard(population(0), "y"), population(1, level=-2.2)
    model = card.update(new)
    moved = (model.predict(new)["score"] - card.predict(new)["score"]).unique()
    assert moved.to_list() == pytest.approx([-20 * line_of(model)["intercept"] / np.log(2)], abs=1)


def test_case_mix_alone_needs_no_new_intercept():
    """The event rate doubles, so the case-control shift would add about 1 to log-odds that are right already."""
    line = line_of(oddsmith.fit(population(0, 20_000), "y").update(population(1, mean=1.5)))
    assert line["intercept_low"] < 0 < line["intercept_high"] < 0.2


def test_a_threshold_that_was_learnt_is_learnt_again():
    fit, new = oddsmith.fit(population(0), "y"), population(1, level=-3)
    fit.set_threshold(recall=0.9)
    assert fit.update(new).predict(new.filter(y=1))["decision"].mean() == pytest.approx(0.9, abs=0.005)
    fit.set_threshold(costs=(1, 4))
    assert fit.update(new).threshold == 0.2


def test_one_new_centre_is_not_a_cluster():
    old = population(0).with_columns(centre=pl.int_range(pl.len()) % 40)
    fit, new = oddsmith.fit(old, "y", cluster="centre"), population(1).with_columns(centre=99)
    plain = oddsmith.fit(population(0), "y")
    assert line_of(fit.update(new)) == pytest.approx(line_of(plain.update(new)))
    assert fit.update(new, "refit").statistics()["covariance"] == "model"


def test_rows_that_cannot_be_used_are_counted():
    fit, new = oddsmith.fit(population(0), "y"), population(1, 60, level=-2)
    odd = pl.concat([new, new.head(3).with_columns(c=pl.lit("s")), new.head(2).with_columns(y=None)])
    with pytest.raises(OddsmithError, match='"s"'):
        fit.update(odd)
    model = fit.update(odd, unseen="null")
    assert line_of(model) == pytest.approx(line_of(fit.update(new)))
    counted = {finding.code: finding.values.get("rows") for finding in model.findings}
    assert counted == {"updated": None, "update_few_events": None, "update_unseen": 3, "update_unlabelled": 2}
    assert "s" in fit.update(odd, "refit").coefficients()["level"]


@pytest.mark.parametrize(
    ("change", "method", "code"),
    [
        (lambda rows: rows.filter(y=0), "intercept", "update_one_class"),
        (lambda rows: rows.head(0), "intercept", "test_has_no_outcomes"),
        (lambda rows: rows.with_columns(y=1 - pl.col("y")), "slope", "update_reversed"),
        (lambda rows: rows.with_columns(a=0.0, b=0.0, c=pl.lit("p")), "slope", "update_no_spread"),
        (
            lambda rows: rows.with_columns(b=0.0, c=pl.lit("p"), y=pl.col("a") > 0).cast({"y": int}),
            "slope",
            "update_separated",
        ),
        (lambda rows: rows, "platt", "invalid_choice"),
    ],
)
def test_what_has_no_answer_is_refused(change, method, code):
    with pytest.raises(OddsmithError) as caught:
        oddsmith.fit(population(0, 500), "y").update(change(population(1, 500)), method)
    assert caught.value.code == code


def test_several_classes_can_only_be_refitted():
    fit = oddsmith.fit(population(0, 500), "c", multiclass="softmax")
    with pytest.raises(OddsmithError, match="refit"):
        fit.update(population(1, 500))
    assert fit.update(population(1, 400), "refit").statistics()["rows_used"] == 400


@pytest.mark.parametrize(
    ("variant", "make"),
    [
        ("level", lambda seed: population(seed, level=0.0, mean=0.5)),
        ("extreme", lambda seed: population(seed, slope=0.5, level=-0.7)),
        ("timid", lambda seed: population(seed, slope=1.6, level=-1.4)),
    ],
)
def test_the_advice_on_external_miscalibration_clears_it(variant, make):
    fit, new, later = oddsmith.fit(population(0, 20_000), "y"), make(1), make(2)
    (finding,) = [
        finding for finding in fit.evaluate(new).findings if finding.variant == f"{variant}.external"
    ]
    (option,) = finding.remedies
    before, after = fit.evaluate(later), fit.update(new, option.value).evaluate(later)
    assert option.call == "update" and "miscalibrated" in codes(before.findings) - codes(after.findings)
    assert after.estimates["log_loss"].value < before.estimates["log_loss"].value


def test_a_refit_clears_an_external_fault_of_shape():
    """The curve of the first population is a straight line in the second."""

    def make(seed, curve):
        rng = np.random.default_rng(seed)
        a = rng.uniform(-3, 3, 8000)
        return pl.DataFrame({"a": a, "y": (rng.random(len(a)) < expit(curve(a))).astype(int)})

    fit = oddsmith.fit(make(0, lambda a: a**3 / 6), formula="y ~ poly(a, 3)")
    new, later = make(1, lambda a: 0.8 * a), make(2, lambda a: 0.8 * a)
    fit = fit.update(new, "slope")
    (finding,) = fit.evaluate(later).findings
    assert finding.variant == "shape.external" and finding.remedies == [oddsmith.Option("update", "refit")]
    assert not fit.update(new, "refit").evaluate(later).findings


PUBLISHED = dict(zip(("(Intercept)", "glu", "bmi", "log(ped)", "older[yes]"), R["original"], strict=True))


@pytest.mark.parametrize("method", LINES)
def test_a_model_typed_in_scores_and_updates_as_the_fit_does(fit, method, tmp_path):
    oddsmith.from_coefficients(PUBLISHED, NEW, "y").save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert probabilities(model, OLD) == pytest.approx(probabilities(fit, OLD), rel=1e-6)
    assert "test_is_training" not in codes(model.evaluate(NEW).findings)
    assert not model.monitor(NEW).alarm
    updated = model.update(NEW, method)
    assert updated.coefficients()["estimate"].to_list() == pytest.approx(R[method]["coefficients"], rel=1e-6)
    assert model.update(NEW, "refit").coefficients()["estimate"].to_list() == pytest.approx(
        R["refit"], rel=1e-6
    )
    assert "typed in" in str(updated.summary()) and "penal" not in str(updated.summary())


def test_gaps_in_the_rows_of_a_typed_model_are_part_of_its_baseline():
    first, second = (
        population(seed).with_columns(b=pl.when(pl.row_index() % 3 > 0).then("b")) for seed in (0, 1)
    )
    model = oddsmith.from_coefficients({"(Intercept)": -1, "a": 1, "b": -0.7}, first, "y")
    assert not model.monitor(second.drop("y")).alarm


def test_typed_names_give_references_products_and_awkward_columns():
    rows = population(0, 300).rename({"a": "年龄 (岁)"}).with_columns(stage=pl.int_range(pl.len()) % 3 + 1)
    given = {
        "Intercept": -1,
        "年龄 (岁)": 0.5,
        "c[p]": 0.3,
        "c[q]": 0,
        "stage[3]": 0.9,
        "b": 0.1,
        "b:c[p]": -0.2,
    }
    model = oddsmith.from_coefficients(given, rows, "y")
    is_p, b = rows["c"] == "p", rows["b"]
    expected = (
        -1 + 0.5 * rows["年龄 (岁)"] + 0.3 * is_p + 0.9 * (rows["stage"] == 3) + 0.1 * b - 0.2 * b * is_p
    )
    assert logit(probabilities(model, rows)) == pytest.approx(expected.to_numpy())
    (zeros,) = [finding.values["names"] for finding in model.findings if finding.code == "coefficients_zero"]
    assert zeros == ["b:c[r]", "c[r]", "stage[1]", "stage[2]"]
    named = oddsmith.from_coefficients(given | dict.fromkeys(zeros, 0), rows, "y")
    assert codes(named.findings) == {"coefficients_given"}
    y, p = rows["y"].to_numpy(), expit(expected.to_numpy())
    assert named.statistics()["log_likelihood"] == pytest.approx(np.log(np.where(y, p, 1 - p)).sum())


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"a": 1}, "Intercept"),
        ({"(Intercept)": 0, "a": "1.2"}, "finite number"),
        ({"(Intercept)": 0, "a": float("nan")}, "finite number"),
        ({"(Intercept)": 0, "aa": 1}, 'no column "aa"'),
        ({"(Intercept)": 0, "c": 1}, 'no coefficient "c"'),
        ({"(Intercept)": 0, "c[s]": 1}, r'no coefficient "c\[s\]"'),
        ({"(Intercept)": 0, "c[p]": 1, "c[q]": 2, "c[r]": 3}, "must be the reference"),
        ({"(Intercept)": 0, "spline(a, 3)": 1}, "no column"),
    ],
)
def test_coefficients_that_do_not_fit_the_rows_are_refused(given, words):
    with pytest.raises(OddsmithError, match=words):
        oddsmith.from_coefficients(given, population(0, 200), "y")


def test_the_commands(tmp_path, capsys):
    rows, typed = tmp_path / "new.csv", tmp_path / "paper.json"
    NEW.write_csv(rows)
    pairs = [f"{name}={value}" for name, value in PUBLISHED.items()]
    made = command(
        capsys, "from-coefficients", rows, "--target", "y", "--out", typed, "--coefficients", *pairs
    )
    assert made[0] == 0
    for method, name in (("slope", "paper-updated.json"), ("refit", "paper-updated-2.json")):
        status, out, _ = command(capsys, "update", typed, rows, "--method", method, "--json")
        estimates = [row["estimate"] for row in json.loads(out)["coefficients"]]
        assert status == 0 and estimates == pytest.approx(
            R["refit"] if method == "refit" else R[method]["coefficients"]
        )
        assert oddsmith.load(tmp_path / name).coefficients()["estimate"].to_list() == estimates
    assert command(capsys, "update", typed, rows, "--out", typed, "--force")[0] == 2


def test_a_survey_is_updated_on_its_weighted_subpopulation():
    def surveyed(seed, **changes):
        row = pl.row_index()
        rows = population(seed, **changes)
        return rows.with_columns(stratum=row % 20, unit=row // 20 % 3, w=1.0 + row % 4, adult=row % 7 > 0)

    design = {"strata": "stratum", "cluster": "unit", "weights": "w", "weight_type": "sampling"}
    fit, new = oddsmith.fit(surveyed(0), "y", subpopulation="adult", **design), surveyed(1, level=-2)
    adults = new.filter("adult")
    for method in LINES:
        model = fit.update(new, method)
        assert (probabilities(model, adults) - adults["y"].to_numpy()) @ adults[
            "w"
        ].to_numpy() == pytest.approx(0, abs=1e-6)
        assert model.statistics()["rows_used"] == len(adults)
        assert model.coefficients()["std_error"].is_finite().all() and str(model.summary())
    assert fit.update(new, "refit").statistics()["covariance"] == "survey"


@pytest.mark.parametrize(
    "options",
    [{"random_intercept": "group"}, {"matched": "group"}, {"target": "grade", "multiclass": "ordinal"}],
    ids=str,
)
def test_other_families_are_sent_to_a_refit(options):
    old, new = (
        population(seed, 600).with_columns(
            group=pl.row_index() // 6, grade=pl.col("y") + (pl.col("c") == "q")
        )
        for seed in (0, 1)
    )
    fit = oddsmith.fit(old, **{"target": "y", "features": ["a", "b"]} | options)
    with pytest.raises(OddsmithError, match="refit"):
        fit.update(new)
    direct = oddsmith.fit(new, **{"target": "y", "features": ["a", "b"]} | options)
    assert fit.update(new, "refit").coefficients().equals(direct.coefficients())


def test_small_moves_that_add_up_raise_the_alarm_for_an_updated_model():
    """No column moves the log-odds by 0.5, and the score is too widely spread for its PSI to see it."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 4))
    rows = pl.DataFrame(values, list("abcd")).with_columns(y=rng.binomial(1, expit(values.sum(axis=1))))
    model = oddsmith.fit(rows, "y").update(rows, "intercept")
    result = model.monitor(rows.select(pl.col(*"abcd") + 0.18))
    slopes = model.coefficients()["estimate"][1:]
    assert result.score["log_odds_shift"].item() == pytest.approx(0.18 * slopes.sum(), rel=1e-3)
    assert result.alarm and not result.columns["alarm"].any()
