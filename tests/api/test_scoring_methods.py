import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith.model.scoring import file_scores
from oddsmith.progress import listen
from oddsmith.tables import write
from tests.synthetic import FEATURES, loans

LOANS = loans(3000).select(*FEATURES, "y")


@pytest.fixture(scope="module")
def fit():
    return oddsmith.fit(LOANS, "y")


@pytest.fixture
def file(tmp_path):
    LOANS.with_columns(
        key=pl.int_range(pl.len()).cast(pl.String).str.zfill(5), notes=pl.lit("seen")
    ).write_csv(tmp_path / "loans.csv")
    return tmp_path / "loans.csv"


def test_batches_add_up_to_the_whole_and_keep_the_columns_as_typed(fit, file):
    batches = list(fit.predict_batches(file, reasons=True, memory="100kB"))
    whole = pl.concat(batches)
    expected = fit.predict(file).hstack(fit.reasons(file)).rename({"notes": "model_notes"})
    assert len(batches) > 2
    assert_frame_equal(whole.select(expected.columns), expected, rel_tol=1e-12)
    assert_frame_equal(whole.drop(expected.columns), pl.read_csv(file, infer_schema=False))


def test_a_file_that_fits_in_memory_only_without_its_scores_comes_in_batches(fit, file):
    assert len(list(fit.predict_batches(file, memory=5 * file.stat().st_size))) > 1
    assert len(list(fit.predict_batches(file, memory=50 * file.stat().st_size))) == 1


@pytest.mark.parametrize("memory", [None, "100kB"])
def test_a_file_is_scored_to_a_file(fit, file, tmp_path, memory):
    result = fit.score_file(file, tmp_path / "scores.parquet", intervals=False, memory=memory)
    written, expected = pl.read_parquet(tmp_path / "scores.parquet"), fit.predict(file)
    assert (result.rows, result.renamed) == (3000, ["notes"])
    assert result.rows_with_notes == (expected["notes"] != "").sum()
    assert written["key"][7] == "00007" and "ci_low" not in written.columns
    assert written["probability"].to_list() == pytest.approx(expected["probability"].to_list(), rel=1e-12)


def test_reasons_written_in_parts_stay_beside_their_rows(fit, file, tmp_path, monkeypatch):
    monkeypatch.setattr(file_scores, "_REASONED_ROWS", 700)
    monkeypatch.setattr(write, "_LEAST_ROWS_AT_ONCE", 300)
    monkeypatch.setattr(write, "_CELLS_AT_ONCE", 1)
    result = fit.score_file(file, tmp_path / "scores.csv", reasons=True)
    written, reasons = pl.read_csv(tmp_path / "scores.csv"), fit.reasons(file)
    assert result.rows == 3000 and written["key"].to_list() == list(range(3000))
    assert_frame_equal(written.select(reasons.columns), reasons)


def test_progress_projects_the_rows_of_a_file_whose_numbers_are_long(tmp_path):
    rng, totals = np.random.default_rng(0), []
    rows = pl.DataFrame(rng.normal(size=(8000, 6))).with_columns(y=rng.integers(0, 2, 8000))
    rows.write_csv(tmp_path / "rows.csv")
    model = oddsmith.fit(rows, "y")
    with listen(lambda task, done, total, unit: totals.append(total)):
        model.score_file(tmp_path / "rows.csv", tmp_path / "scores.csv", memory="1MB")
    assert totals[1] == pytest.approx(8000, rel=0.05)


def test_a_table_in_memory_is_one_batch(fit):
    (batch,) = fit.predict_batches(LOANS.to_pandas())
    assert batch["probability"].to_list() == fit.predict(LOANS)["probability"].to_list()


def test_a_fault_in_a_late_batch_writes_nothing(fit, tmp_path):
    pl.concat([LOANS, LOANS[:1].with_columns(plan=pl.lit("gold"))]).write_csv(tmp_path / "late.csv")
    with pytest.raises(oddsmith.OddsmithError, match="gold"):
        fit.score_file(tmp_path / "late.csv", tmp_path / "scores.csv", memory="100kB")
    assert [path.name for path in tmp_path.iterdir()] == ["late.csv"]


def test_explained_rows_count_from_one(fit, file):
    explanation = fit.explain_rows(file, [5])
    assert_frame_equal(explanation.contributions.drop("row"), fit.explain(file).filter(row=4).drop("row"))
    assert f"{fit.predict(file)['probability'][4]:.1%}" in repr(explanation)
    with pytest.raises(oddsmith.OddsmithError, match="no row 0"):
        fit.explain_rows(file, [0])
    with pytest.raises(oddsmith.OddsmithError, match="at most 100 rows"):
        fit.explain_rows(file).summary()


def test_calls_follow_the_chosen_language_and_refuse_an_unknown_one(fit):
    row = LOANS.row(0, named=True) | {"age": 900}
    chinese = (
        fit.predict(row, language="zh"),
        fit.reasons(row, language="zh"),
        str(fit.summary(language="zh")),
    )
    assert fit.predict(row)["notes"][0] != chinese[0]["notes"][0]
    oddsmith.set_language("zh")
    assert fit.predict(row).equals(chinese[0]) and fit.reasons(row).equals(chinese[1])
    assert str(fit.summary()) == chinese[2]
    with pytest.raises(oddsmith.OddsmithError) as caught:
        fit.plot.forest(language="fr")
    assert caught.value.code == "invalid_choice"
