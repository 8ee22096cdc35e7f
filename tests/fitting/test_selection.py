import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from tests.support import GERMAN, r_data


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
