import numpy as np
import pytest
from scipy import stats

import oddsmith
from tests.studies.samples import SURVEY, R, pima, ratio

EXPECTED, NEW = R["performance"], ["glu", "bmi", "ped", "age"]


def test_an_external_sample_as_rms_and_proc():
    fit = oddsmith.fit(pima("Pima.tr"), "y", features=NEW).set_threshold(0.3)
    fit.validate(test={"later": pima()})
    table = fit.performance(bootstrap=10)
    assert table["sample"].unique(maintain_order=True).to_list() == ["development", "internal", "later"]
    later = table.filter(sample="later")
    assert later.select("events", "rows").row(0) == (109, 332)
    assert ratio(later, "estimate", metric="ici")[0] == pytest.approx(EXPECTED["ici"], rel=1e-5)
    assert ratio(later, "estimate", metric="oe_ratio")[0] == pytest.approx(EXPECTED["oe"])
    for name in ("positive_lr", "negative_lr"):
        assert ratio(later, "estimate", metric=name) == pytest.approx(EXPECTED[name])


def test_observed_over_expected_in_a_survey_as_svyratio():
    train = pima("Pima.tr").with_columns(w=1)
    fit = oddsmith.fit(train, "y", features=NEW, **SURVEY)
    fit.validate(test=pima())
    value, error = EXPECTED["survey_oe"]
    expected = value * np.exp(np.array([0, -1, 1]) * stats.t.ppf(0.975, 39) * error / value)
    table = fit.performance(bootstrap=10)
    assert ratio(table, "estimate", sample="external", metric="oe_ratio") == pytest.approx(expected)


def test_the_bootstrap_corrects_the_curve_as_rms_does_and_the_measures_as_validate_does():
    fit = oddsmith.fit(pima("Pima.tr"), "y", features=[*NEW, "bp", "skin", "npreg"])
    development, internal = fit._state.results_by_sample(300)
    at = np.array([0.1, 0.3, 0.5, 0.7, 0.85])
    assert development.curve.at(at) == pytest.approx(R["bootstrap"]["apparent"], abs=1e-5)
    # The two draw different resamples.
    assert internal.curve.at(at) == pytest.approx(R["bootstrap"]["curve"], abs=0.01)
    assert internal.estimates["calibration_slope"].value == pytest.approx(R["bootstrap"]["slope"], abs=0.025)
    validated = fit.validate(bootstrap=20).metrics
    assert ratio(fit.performance(), "estimate", sample="internal", metric="auc") == ratio(
        validated, "estimate", metric="auc"
    )


def test_reclassification_as_hmisc():
    new, old = (
        oddsmith.fit(pima("Pima.tr"), "y", features=names).evaluate(pima()) for names in (NEW, ["bmi", "age"])
    )
    table = new.reclassification(old).select("estimate", "std_error")
    assert [table.row(0), table.row(3)] == [pytest.approx(EXPECTED["nri"]), pytest.approx(EXPECTED["idi"])]
    banded = new.reclassification(old, [0.2, 0.5]).select("estimate", "std_error")
    assert banded.row(0) == pytest.approx(EXPECTED["banded"])


def test_sample_size_as_pmsampsize():
    exact = oddsmith.sample_size(coefficients=15, prevalence=0.08, r2=0.12)
    assert exact["rows"].to_list() == R["sample_size"]["r2"]
    # pmsampsize simulates a million rows to get from an AUC to R².
    simulated = oddsmith.sample_size(coefficients=20, prevalence=0.2, auc=0.8)
    assert simulated["rows"].to_list() == pytest.approx(R["sample_size"]["auc"], rel=0.01)


@pytest.mark.parametrize(
    "options",
    [{}, {"auc": 0.5}, {"auc": 80}, {"r2": 0.8}, {"auc": 0.8, "r2": 0.1}, {"auc": 0.8, "prevalence": 20}],
)
def test_an_impossible_study_is_refused(options):
    with pytest.raises(oddsmith.OddsmithError):
        oddsmith.sample_size(**{"coefficients": 10, "prevalence": 0.2} | options)


def test_a_study_below_rileys_size_has_a_finding():
    fit = oddsmith.fit(pima().head(150), "y", features=NEW)
    auc = ratio(fit.validate(folds=5, repeats=1).metrics, "estimate", metric="auc")[0]
    (finding,) = (finding for finding in fit.findings if finding.code == "small_for_prediction")
    planned = oddsmith.sample_size(coefficients=4, prevalence=pima().head(150)["y"].mean(), auc=auc)
    assert finding.values["needed"] == planned["rows"][-1]
