"""Looking at a fit changes neither its findings nor its file."""

import inspect
from functools import cached_property

import polars as pl
import pytest

import oddsmith
from tests.synthetic import FEATURES, loans

LOANS = loans(200).select(*FEATURES, "y")
PROPERTIES = [
    name
    for name, member in inspect.getmembers(oddsmith.Fit)
    if isinstance(member, property | cached_property) and not name.startswith("_")
]
STEPS = {
    "nothing": [],
    "adjusted": [lambda fit: fit.calibrate("platt"), lambda fit: fit.set_threshold(recall=0.8)],
    "validated_then_adjusted": [
        lambda fit: fit.validate(test_size=0.3),
        lambda fit: fit.calibrate(prevalence=0.1),
        lambda fit: fit.set_threshold(0.2),
    ],
}


def saved(fit, path):
    fit.save(path)
    return path.read_bytes()


@pytest.mark.parametrize("method", ["ml", "firth"])
@pytest.mark.parametrize("steps", STEPS)
def test_reading_every_property_changes_nothing(steps, method, tmp_path):
    untouched, read = (oddsmith.fit(LOANS, "y", method=method) for _ in range(2))
    assert {"validation", "findings", "plot", "threshold"} <= set(PROPERTIES)
    for step in [lambda fit: None, *STEPS[steps]]:
        step(untouched)
        step(read)
        for name in PROPERTIES:
            assert (getattr(read, name) is None) == (name == "cutoff")
    assert saved(read, tmp_path / "read.json") == saved(untouched, tmp_path / "untouched.json")
    assert read.findings == untouched.findings


def test_charts_and_cutoffs_of_the_default_validation_change_nothing(tmp_path):
    card = oddsmith.scorecard(LOANS, "y")
    before = saved(card, tmp_path / "model.json")
    card.plot.roc()
    card.plot.cutoffs()
    assert card.cutoffs()["basis"][0] == "out-of-fold"
    assert saved(card, tmp_path / "model.json") == before


def test_the_default_is_kept_until_an_adjustment_and_adopted_by_a_report(tmp_path):
    fit = oddsmith.fit(LOANS, "y")
    first = fit.validation
    assert fit.validation is first
    second = fit.set_threshold(0.1).validation
    assert second.to_dict()["threshold"] == 0.1
    fit.report(tmp_path / "report.xlsx")
    assert fit.validation is second
    validated = oddsmith.fit(LOANS, "y").set_threshold(0.1)
    validated.validate()
    assert saved(fit, tmp_path / "reported.json") == saved(validated, tmp_path / "validated.json")


def test_only_a_report_records_that_there_is_no_validation(tmp_path):
    fit = oddsmith.fit(pl.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [0, 0, 1, 0, 0]}), "y")
    assert fit.validation is None
    assert "not_validated" not in [finding.code for finding in fit.findings]
    fit.report(tmp_path / "report.xlsx")
    assert "not_validated" in [finding.code for finding in fit.findings]
