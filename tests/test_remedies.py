"""Each option that a remedy names, applied to a case that raises its finding, clears it and predicts no worse."""

import json
import re

import msgspec
import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.messages import phrases
from tests.remedy_cases import CASES, CSV, GAPS, PLAIN, REPLACES, STILL_TRUE
from tests.remedy_tables import (
    NEW_ROWS,
    ROWS,
    blanked,
    pick,
    plus,
    text_file,
)
from tests.support import command

# An option that is set, or left to the user to set.
NAMED_OPTION = re.compile(r"<([a-z][a-z0-9_]*)=")


def remedy_of(finding):
    return finding.as_message("remedy").key.removeprefix("remedy.")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("case", "name"),
    [pytest.param(case, name, id=f"{case.remedy}-{name}") for case in CASES for name in case.options],
)
def test_a_remedy_clears_its_finding_and_predicts_no_worse(case, name, tmp_path):
    findings, before = case.run(tmp_path, {})
    raised = [finding for finding in findings if remedy_of(finding) == case.remedy]
    assert raised, list(map(remedy_of, findings))
    suggested = {option.name: option.value for option in raised[0].remedies}.get(name, ...)
    changes = {name: case.options[name] if suggested is ... else suggested}
    changes |= dict.fromkeys(REPLACES.get((case.remedy, name), []))
    if case.remedy == "no_header":
        changes["target"] = "1"  # The columns now go by the names in that row.

    findings, after = case.run(tmp_path, changes)
    left = [finding for finding in findings if remedy_of(finding) == case.remedy]
    assert case.remedy in STILL_TRUE or not left, left
    assert name in case.undoes or after.value <= before.value + before.std_error


COVERED = {(case.remedy, name) for case in CASES for name in case.options}


def covers(*pairs):
    """Marks a test of remedies that are more than an option of the same call."""
    COVERED.update(pairs)
    return lambda test: test


def remedies_of(findings):
    return set(map(remedy_of, findings))


@covers(("events_off", "maturity"), ("outcomes_partial", "maturity"), ("outcomes_immature", "as_of"))
def test_a_maturity_window_sets_aside_the_outcomes_that_are_not_yet_in():
    fit, is_young = oddsmith.fit(PLAIN(0, 2000), "y"), pl.int_range(pl.len()) >= 1000
    batch = PLAIN(1, 2000).with_columns(
        month=pl.when(is_young).then(pl.lit("2024-12")).otherwise(pl.lit("2024-01"))
    )
    for unknown, remedy in ((0, "events_off"), (None, "outcomes_partial")):
        rows = batch.with_columns(
            y=pl.when(is_young).then(pl.when(y=0).then(0).otherwise(unknown)).otherwise("y")
        )
        assert remedy in remedies_of(fit.monitor(rows, by="month").findings)
        assert remedies_of(fit.monitor(rows, by="month", maturity=6).findings) & {
            remedy,
            "outcomes_immature",
        } == {"outcomes_immature"}
    later = fit.monitor(batch, by="month", maturity=6, as_of="2025-06-01")
    assert "outcomes_immature" not in remedies_of(later.findings)


@covers(("performance_fell", "refit"), ("events_off", "refit"))
def test_a_refit_mends_what_monitoring_found():
    changed = plus(lambda a, b: a + b - 1)
    fit, batch, new = oddsmith.fit(PLAIN(0, 2000), "y"), changed(1, 2000), changed(2, 2000)
    found = {"performance_fell", "events_off"}
    assert found <= remedies_of(fit.monitor(batch).findings)
    challenger = fit.monitor(batch, refit=True).challenger
    assert not found & remedies_of(challenger.monitor(new).findings)
    before, after = (model.evaluate(new).estimates["log_loss"].value for model in (fit, challenger))
    assert after < before


@covers(("new_codes", "unseen"), ("new_levels", "unseen"))
@pytest.mark.parametrize(
    ("remedy", "changed"),
    [
        ("new_codes", plus(c=pick("p", "q"), a=blanked(0.1, code=-999))),
        ("new_levels", plus(c=pick("p", "q", "r"))),
    ],
)
def test_what_is_new_can_be_scored_as_average(remedy, changed):
    fit, batch = oddsmith.fit(plus(c=pick("p", "q"))(0, ROWS), "y"), changed(1, NEW_ROWS)
    assert remedy in remedies_of(fit.monitor(batch).findings)
    with pytest.raises(oddsmith.OddsmithError):
        fit.predict(batch)
    assert fit.evaluate(batch, unseen="average").estimates["log_loss"].high < np.log(2)


@covers(("new_codes", "missing_values"), ("unusable_values", "missing_values"))
@pytest.mark.parametrize(("remedy", "word"), [("new_codes", "-999"), ("unusable_values", "refused")])
def test_a_batch_can_declare_its_blanks(remedy, word, tmp_path):
    fit = oddsmith.fit(PLAIN(0, ROWS), "y")
    batch = text_file(null_value=word)(GAPS(1, NEW_ROWS).fill_nan(None), tmp_path / "batch")
    assert remedy in remedies_of(fit.monitor(batch).findings)
    assert remedy not in remedies_of(fit.monitor(batch, missing_values=[word]).findings)


@covers(("not_validated", "test"), ("not_validated", "folds"))
def test_a_fit_that_cannot_be_validated_on_its_own_rows(tmp_path):
    data = PLAIN(0, 60)
    fit = oddsmith.fit(pl.concat([data.filter(y=0), data.filter(y=1).head(1)]), "y")
    fit.report(tmp_path / "report.html")
    assert "not_validated" in remedies_of(fit.findings)
    fit.validate(test=PLAIN(1, ROWS))
    assert "not_validated" not in remedies_of(fit.findings)
    assert "resamples_failed" in remedies_of(fit.validate(folds=5).findings)


@covers(("measured_on_sample", "memory"))
def test_more_memory_measures_every_row(tmp_path, monkeypatch):
    monkeypatch.setattr("oddsmith.validation.evaluation.MOST_KEPT", 2000)
    fit, rows = oddsmith.fit(PLAIN(0, ROWS), "y"), CSV(PLAIN(1, 20_000), tmp_path / "rows")
    assert "measured_on_sample" in remedies_of(fit.evaluate(rows, memory="100kB").findings)
    assert "measured_on_sample" not in remedies_of(fit.evaluate(rows, memory="1GB").findings)


@covers(("column_left_out.split", "safeguards"))
def test_a_column_that_splits_the_rows_can_be_kept(tmp_path, capsys):
    rows = CSV(plus(c=pick("p", "q"))(0, ROWS), tmp_path / "rows")
    for flags, is_left_out in (((), True), (("--no-safeguards",), False)):
        out = tmp_path / str(is_left_out)
        command(capsys, "fit", rows, "--target", "y", "--by", "c", "--no-report", "--out", out, *flags)
        assert (
            "column_left_out.split" in remedies_of(oddsmith.load(out / "model.json").findings)
        ) == is_left_out


COVERED.add(("limits_deferred", "interval"))  # In `tests/inference/intervals/test_deferred.py`.
# In `tests/fitting/test_overfitted.py`.
COVERED.update([("imputations_spared", "imputations"), ("validation_deferred", "folds")])

# These make another model, and `tests/updating` applies them.
COVERED.update(
    (f"miscalibrated.{kind}.external", "update") for kind in ("level", "extreme", "timid", "shape")
)
COVERED.add(("update_unseen", "update"))


def test_every_option_of_every_remedy_has_a_case():
    named = {
        (key.removeprefix("remedy.").removesuffix("@cli"), name)
        for key, text in phrases().items()
        if key.startswith("remedy.")
        for name in NAMED_OPTION.findall(text)
    }
    assert sorted(named - COVERED) == []


ON_ROWS = [case for case in CASES if {"calibrate", "costs"} & case.options.keys()]


@pytest.mark.parametrize("case", ON_ROWS, ids=lambda case: case.remedy)
def test_a_saved_model_says_that_a_remedy_on_the_rows_takes_a_new_fit(case, tmp_path):
    finding = next(found for found in case.run(tmp_path, {})[0] if remedy_of(found) == case.remedy)
    oddsmith.fit(PLAIN(0, ROWS), "y").save(path := tmp_path / "saved.json")
    content = json.loads(path.read_bytes())
    path.write_bytes(msgspec.json.encode(content | {"findings": [finding]}))
    (loaded,) = oddsmith.load(path).findings
    assert finding == loaded
    assert (
        loaded.remedy()
        == f"{finding.remedy()} A saved model keeps no training rows, so fit it again to do that."
    )
