import numpy as np
import polars as pl
import pytest
from scipy.special import xlogy

import oddsmith
from oddsmith import OddsmithError
from tests.limits import COLUMNS, R, credit

DATA = credit().select(*COLUMNS, "soft")


def test_estimates_and_robust_errors_agree_with_r():
    fit = oddsmith.fit(DATA, "soft", soft_labels=True)
    np.testing.assert_allclose(fit.coefficients()["estimate"], R["soft"], rtol=1e-7)
    np.testing.assert_allclose(fit.coefficients()["std_error"], R["soft_errors"], rtol=1e-7)
    assert fit.statistics()["aic"] is None


def test_log_loss_is_the_cross_entropy_and_a_fold_keeps_a_row_whole(tmp_path):
    fit = oddsmith.fit(DATA, "soft", soft_labels=True)
    p, y = fit.predict(DATA)["probability"].to_numpy(), DATA["soft"].to_numpy()
    entropy = -np.mean(xlogy(y, p) + xlogy(1 - y, 1 - p))
    assert fit.evaluate(DATA).estimates["log_loss"].value == pytest.approx(entropy)
    assert entropy < fit.validate(folds=4, repeats=1).estimates["log_loss"].value < entropy + 0.01
    fit.report(tmp_path / "report.html")
    assert not fit.monitor(DATA).alarm


def test_probabilities_are_taken_only_when_asked_for():
    with pytest.raises(OddsmithError, match="soft_labels=True"):
        oddsmith.fit(DATA, "soft")
    with pytest.raises(OddsmithError, match="from 0 to 1"):
        oddsmith.fit(DATA.with_columns(pl.col("soft") * 2), "soft", soft_labels=True)


@pytest.mark.parametrize(("no", "yes"), [("无", "有"), ("阴性", "阳性"), ("未患病", "患病")])
def test_a_diagnosis_in_chinese_needs_no_event(no, yes):
    data = credit().select("age_in_years", y=pl.col("y").replace_strict({0: no, 1: yes}))
    assert oddsmith.fit(data, "y").coefficients().equals(oddsmith.fit(data, "y", event=yes).coefficients())


@pytest.mark.parametrize(("values", "may_count"), [([0, 2, 5], True), (["None", "Some", "Marked"], False)])
def test_only_numbers_may_be_counts_of_events(values, may_count):
    with pytest.raises(OddsmithError) as caught:
        oddsmith.fit({"x": range(30), "y": values * 10}, "y")
    assert caught.value.code == "outcome_many_values" and ("trials" in str(caught.value)) == may_count
