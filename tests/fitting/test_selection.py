import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.fitting.resample import Refitter
from tests.support import GERMAN, r_data
from tests.synthetic import loans


def terms(fit):
    return set(fit.coefficients()["term"]) - {"(Intercept)"}


def signal_and_noise(seed, rows=600):
    rng = np.random.default_rng(seed)
    a, b, *noise = rng.standard_normal((6, rows))
    data = pl.DataFrame(
        {
            "a": a,
            "b": b,
            "town": rng.choice(list("pqrs"), rows),
            **{f"n{i}": values for i, values in enumerate(noise)},
        }
    )
    return data.with_columns(y=rng.random(rows) < expit(1.2 * a * b))


def test_german_credit_as_r_step():
    fit = oddsmith.fit(GERMAN, "creditability", event="bad", select="aic")
    assert (len(terms(fit)), fit.statistics()["aic"]) == (14, pytest.approx(982.497996))
    (finding,) = (finding for finding in fit.findings if finding.code == "selected")
    assert "optimistic" in finding.message and "job" in finding.columns


def test_interactions_as_r_step():
    fit = oddsmith.fit(
        r_data("MASS", "birthwt"), formula="low ~ (age + lwt + C(race) + smoke + ht)^2", select="aic"
    )
    assert fit.statistics()["aic"] == pytest.approx(220.2474161)


@pytest.mark.parametrize("seed", range(3))
def test_aic_drops_what_refitting_every_candidate_would(seed):
    data = signal_and_noise(seed, 120).with_columns(pl.col("n0") + pl.col("n1"))
    kept = [name for name in data.columns if name != "y"]

    def aic(names):
        return oddsmith.fit(data, "y", features=names).statistics()["aic"]

    while (
        best := min([kept, *([other for other in kept if other != name] for name in kept)], key=aic)
    ) != kept:
        kept = best
    assert terms(oddsmith.fit(data, "y", select="aic")) == set(kept)


@pytest.mark.parametrize("select", ["aic", "lasso"])
def test_an_interaction_keeps_its_margins(select):
    fit = oddsmith.fit(signal_and_noise(0), formula="y ~ . + a:b", select=select)
    assert {"a", "b", "a:b"} <= terms(fit)
    assert fit.statistics()["method"] == "ml"
    assert fit.coefficients().filter(term="town").height in (0, 3)


def test_a_separating_term_is_kept():
    data = signal_and_noise(1, 100).with_columns(y=pl.col("y") | (pl.col("town") == "p"))
    fit = oddsmith.fit(data, "y", select="aic")
    assert "town" in terms(fit) and fit.statistics()["method"] == "firth"


def test_a_selected_model_does_not_need_the_dropped_columns():
    data = signal_and_noise(0).with_columns(copy=pl.col("a"))
    fit = oddsmith.fit(data, formula="y ~ . + a:b", select="aic")
    assert "copy" not in terms(fit)
    assert fit.predict(data.select(terms(fit) - {"a:b"})).equals(fit.predict(data))


def test_aic_is_refused_without_a_likelihood():
    with pytest.raises(oddsmith.OddsmithError, match='select="lasso"'):
        oddsmith.fit(signal_and_noise(0), "y", cluster="town", select="aic")


@pytest.mark.parametrize("select", ["aic", "p", "lasso", "lasso_1se"])
def test_a_kept_column_survives_every_selection(select):
    data = signal_and_noise(1)
    assert "n0" not in terms(oddsmith.fit(data, "y", select=select))
    assert {"n0", "town"} <= terms(oddsmith.fit(data, "y", select=select, keep=["n0", "town"]))


@pytest.mark.parametrize("kind", ["lasso", "ridge"])
def test_under_an_overwhelming_penalty_the_kept_columns_have_their_own_fit(kind):
    import statsmodels.formula.api as smf

    births = r_data("MASS", "birthwt").drop("bwt")
    fit = oddsmith.fit(births, "low", penalty=oddsmith.Penalty(kind, 1e7), keep=["lwt", "smoke"])
    expected = smf.logit("low ~ lwt + smoke", births.to_pandas()).fit(disp=0).params
    ours = dict(fit.coefficients().select("term", "estimate").iter_rows())
    assert [ours["lwt"], ours["smoke"]] == pytest.approx([expected["lwt"], expected["smoke"]], rel=1e-4)


@pytest.mark.parametrize("p_remove", [None, 0.2])
def test_selection_by_p_drops_what_refitting_in_statsmodels_does(p_remove):
    import statsmodels.formula.api as smf

    births = r_data("MASS", "birthwt").drop("bwt")
    kept = ["age", "lwt", "C(race)", "smoke", "ptl", "ht", "ui", "ftv"]
    while True:
        fit = smf.logit(f"low ~ {' + '.join(kept)}", births.to_pandas()).fit(disp=0)
        p_values = fit.wald_test_terms(scalar=True).table["pvalue"].drop("Intercept")
        if p_values.max() <= (p_remove or 0.05):
            break
        kept.remove(p_values.idxmax())
    ours = oddsmith.fit(births, "low", categorical="race", select="p", p_remove=p_remove)
    assert terms(ours) == {name.removeprefix("C(").removesuffix(")") for name in kept}
    assert ours.validate(bootstrap=10).resamples.failed == 0


def test_after_imputation_every_term_that_p_leaves_passes_the_pooled_test():
    heart = oddsmith.read(GERMAN.with_name("heart_disease.csv"))
    fit = oddsmith.fit(heart, "disease", missing="impute", imputations=6, select="p")
    assert len(terms(fit)) < 13 and fit.term_tests("wald")["p_value"].max() <= 0.05


def test_the_one_standard_error_rule_by_hand():
    from oddsmith.fitting.strength import within_one_error

    # The last strength has fold means 1, 2 and 3: a mean of 2, with a standard error of 1 / sqrt(3) = 0.577.
    means = np.array([[2.6] * 3, [2.57] * 3, [2.2] * 3, [1, 2, 3]])
    assert within_one_error(10 * means, np.full(3, 10.0)) == 1


def test_the_one_standard_error_rule_penalises_more():
    least, strict = (
        oddsmith.fit(GERMAN, "creditability", event="bad", penalty=oddsmith.Penalty("lasso", one_se=rule))
        for rule in (False, True)
    )
    assert strict.statistics()["strength"] > 1.5 * least.statistics()["strength"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"keep": "n0", "features": "a"}, "keep_not_predictor"),
        ({"p_remove": 0.1}, "invalid_p_remove"),
        ({"select": "p", "p_remove": 5}, "invalid_p_remove"),
        ({"penalty": oddsmith.Penalty("lasso", 0.1, one_se=True)}, "one_se_and_strength"),
    ],
)
def test_options_that_cannot_act_are_refused(options, code):
    with pytest.raises(oddsmith.OddsmithError) as caught:
        oddsmith.fit(signal_and_noise(0), "y", **options)
    assert caught.value.code == code


def test_ordered_classes_are_selected_as_refitting_every_candidate_would():
    data = signal_and_noise(2).with_columns(y=(pl.col("a") + pl.col("n3")).rank().cast(int) // 201).drop("n3")

    def fit(names, **options):
        return oddsmith.fit(data, "y", features=names, multiclass="ordinal", **options)

    def aic(names):
        return fit(names).statistics()["aic"]

    kept = ["a", "b", "town", "n0", "n1"]
    by_aic, by_p = (fit(kept, select=select) for select in ("aic", "p"))
    while (
        best := min([kept, *([other for other in kept if other != name] for name in kept)], key=aic)
    ) != kept:
        kept = best
    assert terms(by_aic) == {"(Threshold)", *kept} and len(kept) < 5
    assert "a" in terms(by_p) and by_p.term_tests("wald")["p_value"].max() <= 0.05


def test_a_resample_selects_by_p_with_the_clusters_that_were_found():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(300, 8)))
    copies = pl.concat([loans(300).select("y", "age").hstack(noise)] * 4)
    fit = oddsmith.fit(copies, "y", select="p")
    again, _ = Refitter.of(fit._state.fitted).refit(np.ones(len(copies)))
    as_independent = oddsmith.fit(copies, "y", select="p", safeguards=False)
    assert list(again.design.spans) == fit.coefficients()["term"].to_list()[1:]
    assert len(as_independent.coefficients()) > len(fit.coefficients())


@pytest.mark.parametrize("design", ["matched", "random_intercept"])
def test_selection_by_p_goes_on_in_a_resample_that_is_separated_or_repeats_a_group(design):
    data = loans(300).with_columns(ward=pl.row_index() % 12)
    first_of_each_outcome = pl.col("y").is_first_distinct().over("ward") & (pl.col("ward") == 0)
    data = data.with_columns(rare=first_of_each_outcome | (pl.row_index() == 1))
    fit = oddsmith.fit(data, "y", features=["age", "rare"], select="p", **{design: "ward"})
    draws = np.select([data["ward"] == 0, data["ward"] == 2], [0.0, 2.0], 1.0)
    again, _ = Refitter.of(fit._state.fitted).refit(draws)
    assert list(again.design.spans) == ["age"]
