import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith.findings import Finding
from oddsmith.model.scoring.file_scores import FileScorer
from tests.synthetic import FEATURES, loans

LOANS = loans(1500).select(*FEATURES, "y")
FIT = oddsmith.fit(LOANS, "y")


def test_a_parquet_output_has_the_same_types_whatever_the_memory(tmp_path):
    is_late = pl.int_range(pl.len()) > 1400
    late = {"whole": "2", "fraction": "1.5", "word": "x", "code": "007", "blank": None}
    columns = {
        name: pl.when(is_late).then(pl.lit(text, pl.String)).otherwise(pl.lit("1"))
        for name, text in late.items()
    }
    rows = LOANS.with_columns(
        **columns, filled=pl.when(is_late).then(pl.lit("3")), empty=pl.lit(None, pl.String)
    )
    rows.write_csv(file := tmp_path / "loans.csv")
    FIT.score_file(file, tmp_path / "whole.parquet")
    FIT.score_file(file, tmp_path / "batched.parquet", memory="100kB")
    batched = pl.read_parquet(tmp_path / "batched.parquet")
    expected = [pl.Int64, pl.Float64, pl.String, pl.String, pl.Int64, pl.Int64]
    assert batched.select(*late, "filled").dtypes == expected
    assert_frame_equal(batched, pl.read_parquet(tmp_path / "whole.parquet"), rel_tol=1e-12)


def test_the_findings_of_every_batch_are_given_once(tmp_path, monkeypatch):
    every, later = Finding("column_read_as", "info", ["a"]), Finding("column_read_as", "info", ["b"])
    monkeypatch.setattr(FileScorer, "_findings", lambda _, table: [every, later][: table.place(0)])
    LOANS.write_csv(file := tmp_path / "loans.csv")
    assert FIT.score_file(file, tmp_path / "scores.csv", memory="100kB").findings == [every, later]


def test_matched_sets_are_never_cut_into_batches(tmp_path):
    rows = LOANS.with_columns(set=pl.int_range(pl.len()) // 5)
    rows.write_csv(file := tmp_path / "sets.csv")
    matched = oddsmith.fit(rows.head(300), "y", features=FEATURES[:1], matched="set")
    with pytest.raises(oddsmith.OddsmithError) as refusal:
        matched.score_file(file, tmp_path / "scores.csv", memory="20kB")
    assert refusal.value.code == "sets_need_memory"
