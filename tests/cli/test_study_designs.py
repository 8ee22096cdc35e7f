"""The flags of the four study designs, from a file to R's figures, a report and scores."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.design_data import design_data
from tests.support import command, reference

R = reference("designs")
FLAGS = {
    "wine": (
        "y ~ temp + contact",
        "--multiclass",
        "ordinal",
        "--order",
        *"12345",
        "--proportional-odds-test",
    ),
    "infertility": ("y ~ spontaneous + induced", "--matched", "set"),
    "election_women": (
        *("y ~ urban + importance", "--weights", "weight", "--strata", "stratum"),
        *("--fpc", "population", "--subpopulation", "inside"),
    ),
    "herds": ("y ~ period", "--trials", "size", "--random-intercept", "group", "--effects", "random"),
}


def fit(capsys, folder, case, *flags):
    design_data(case.removesuffix("_women")).write_csv(rows := folder / "rows.csv")
    status, out, error = command(
        capsys, "fit", rows, "--formula", *FLAGS[case], "--out", folder / "out", *flags
    )
    assert status == 0, error
    return out


@pytest.mark.parametrize("case", FLAGS)
def test_the_flags_give_rs_figures(case, capsys, tmp_path):
    result = json.loads(fit(capsys, tmp_path, case, "--no-report", "--json"))
    table = pl.DataFrame(result["coefficients"])
    for figure in ("estimate", "std_error"):
        np.testing.assert_allclose(table[figure], R[case][figure], rtol=2e-4 if case == "herds" else 1e-6)
    if case == "wine":
        statistics = [row["statistic"] for row in result["proportional_odds"]]
        assert statistics == pytest.approx(R[case]["score_tests"], rel=1e-5)
    if case == "herds":
        effects = {row["group"]: row["estimate"] for row in result["random_effects"]}
        assert [effects[group] for group in R[case]["groups"]] == pytest.approx(R[case]["effects"], abs=1e-4)


def test_a_saved_ordinal_model_scores_a_file(capsys, tmp_path):
    fit(capsys, tmp_path, "wine", "--no-report")
    scores = tmp_path / "scores.csv"
    assert (
        command(capsys, "score", tmp_path / "out/model.json", tmp_path / "rows.csv", "--out", scores)[0] == 0
    )
    chances = pl.read_csv(scores).select(pl.selectors.starts_with("probability")).head(3)
    np.testing.assert_allclose(chances, R["wine"]["first_rows"], atol=1e-6)


@pytest.mark.parametrize(
    ("case", "sentences"),
    [
        ("infertility", ["Whole sets were held out."]),
        ("election_women", ["weighted pseudo-likelihood"]),
        (
            "herds",
            [
                "in order of their effects, with 95% confidence intervals",
                f"between them: p = {stats.chi2.sf(R['herds']['statistic'], 1) / 2:.1e}.",
                "Whole groups were held out",
            ],
        ),
    ],
)
def test_the_report_says_what_was_done(case, sentences, capsys, tmp_path):
    fit(capsys, tmp_path, case, "--folds", 3, "--repeats", 1)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert [sentence for sentence in sentences if sentence not in page] == []
