import numpy as np
import polars as pl
import pytest

import oddsmith


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "grade": random.choice(["-A", "'-A", "+B", "=C", "@D", "'E", "'-5"], 3000),
            "+change": [f"{value:.1f} kg" for value in random.normal(size=3000)],
            "result": random.choice(["+ve", "-ve"], 3000),
        }
    )


@pytest.mark.parametrize("memory", [None, "64KB"])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_evaluate_accepts_what_score_wrote(tmp_path, rows, suffix, memory):
    fit, path = oddsmith.fit(rows, "result", event="+ve"), tmp_path / f"scores.{suffix}"
    fit.score_file(rows, path)
    measured, expected = fit.evaluate(path, memory=memory), fit.evaluate(rows)
    np.testing.assert_allclose(measured.metrics["estimate"], expected.metrics["estimate"], rtol=1e-9)


def test_scoring_again_adds_no_apostrophe_and_nothing_can_run(tmp_path, rows):
    fit, first, second = oddsmith.fit(rows, "result", event="+ve"), tmp_path / "1.csv", tmp_path / "2.csv"
    fit.score_file(rows, first)
    fit.score_file(first, second)
    written = pl.read_csv(second).select("grade", "'+change", "result")
    assert written.equals(pl.read_csv(first).select(written.columns))
    assert set(written["grade"]) == {"'-A", "''-A", "'+B", "'=C", "'@D", "'E", "'-5"}


def test_another_file_keeps_its_apostrophes(tmp_path, rows):
    rows.write_csv(tmp_path / "rows.csv")
    assert oddsmith.read(tmp_path / "rows.csv")["grade"].equals(rows["grade"])
