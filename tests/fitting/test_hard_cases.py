import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.support import HARD_CASES, hard_cases

CASES = hard_cases("fit", "predict", "hosmer_lemeshow")


def run(case):
    settings, data = case["settings"], HARD_CASES / case["files"]["train"]
    if "cast" in settings:
        data = pd.read_csv(data).astype(settings["cast"])
    options = {name: settings.get(name) for name in ("weights", "weight_type", "offset")}
    fit = oddsmith.fit(
        data, case["outcome"], event=case["event"], features=settings.get("predictors"), **options
    )
    return fit, fit.predict(HARD_CASES / case["files"]["new"]) if "new" in case["files"] else None


def named_by(fit, code):
    return [column for finding in fit.findings if finding.code == code for column in finding.columns]


@pytest.mark.parametrize(
    "case", [c for c in CASES if c["expected"]["result"] == "error"], ids=lambda c: c["id"]
)
def test_stops_and_names_the_cause(case):
    with pytest.raises(oddsmith.OddsmithError) as raised:
        run(case)
    assert all(text in str(raised.value) for text in case["expected"]["error_contains"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "case", [c for c in CASES if c["expected"]["result"] != "error"], ids=lambda c: c["id"]
)
def test_gives_the_right_result(case, tmp_path):
    expected, (fit, predictions) = case["expected"], run(case)
    tolerance, statistics = expected["rtol"], fit.statistics()
    assert (statistics["method"], statistics["rows_used"]) == (expected["method"], expected["rows_used"])
    for name in ("log_likelihood", "null_log_likelihood"):
        if name in expected:
            assert statistics[name] == pytest.approx(expected[name], rel=tolerance)
    assert named_by(fit, "separation") == expected["separation"]
    assert named_by(fit, "aliased") == expected["dropped"]
    notes = " ".join(finding.message for finding in fit.findings)
    assert all(text in notes for text in expected.get("message_contains", []))
    ours = {(row["term"], row["level"]): row for row in fit.coefficients().iter_rows(named=True)}
    assert len(ours) == len(expected["coefficients"])
    for right in expected["coefficients"]:
        row, size = ours[right["term"], right["level"]], max(abs(right["estimate"]), right["std_error"])
        assert row["estimate"] == pytest.approx(right["estimate"], abs=tolerance * size)
        assert row["std_error"] == pytest.approx(
            right["std_error"], rel=expected.get("std_error_rtol", tolerance)
        )
        assert row["p_value"] > 0
        if "log10_p" in right:
            assert row["log10_p"] == pytest.approx(right["log10_p"], rel=tolerance, abs=tolerance)
    if predictions is not None:
        np.testing.assert_allclose(
            predictions["probability"], expected["probabilities"], atol=tolerance, rtol=0
        )
        fit.save(tmp_path / "model.json")
        reloaded = oddsmith.load(tmp_path / "model.json").predict(HARD_CASES / case["files"]["new"])
        assert reloaded.equals(predictions)
