"""scikit-learn's tests of its own classes, run from the installed package on ours."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

# Array API, callbacks, deprecations and private path functions.
SET_ASIDE = (
    "array_api",
    "callback",
    "deprecated",
    "warns_with",
    "scoring_warns",
    "test_logistic_cv_multinomial_score",
    "test_logistic_regression_path",
)
# Each is listed in docs/scikit-learn.md.
DELIBERATE = {
    "test_large_sparse_matrix",  # Expects three solvers to refuse 64-bit indices.
    "test_liblinear_with_large_values",  # Expects values above 1e30 to be refused.
    "test_newton_cholesky_fallback_to_lbfgs",  # Expects one solver to hand over to another.
    "test_lr_penalty_l1ratio_incompatible",  # Expects a warning for penalty="l1" with the default l1_ratio.
}


@pytest.mark.slow
def test_only_the_deliberate_differences_fail(tmp_path):
    report = tmp_path / "report.xml"
    command = [sys.executable, "-m", "pytest", "-p", "tests.estimators.swapped_in", "-p", "no:cacheprovider"]
    command += ["--pyargs", "sklearn.linear_model.tests.test_logistic", f"--junitxml={report}"]
    command += ["-k", " and ".join(f"not {word}" for word in SET_ASIDE)]
    subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    cases = [case for case in ElementTree.parse(report).iter("testcase") if case.find("skipped") is None]
    failed = [
        case.get("name")
        for case in cases
        if case.find("failure") is not None or case.find("error") is not None
    ]
    assert {name.partition("[")[0] for name in failed} <= DELIBERATE
    assert len(cases) > 200
    assert len(failed) < 0.05 * len(cases)
