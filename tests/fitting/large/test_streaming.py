import errno
import json
import tempfile

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.fitting.large import streaming
from oddsmith.progress import listen
from tests.support import command
from tests.synthetic import FEATURES, assert_same_table, loans

pytestmark = pytest.mark.thorough

SMALL = {"memory": "2MB"}
PLAIN = {"target": "y", "features": FEATURES}


def assert_same_fit(ours, expected, rows):
    assert "streamed" in [finding.code for finding in ours.findings]
    assert_same_table(ours.coefficients(interval="wald"), expected.coefficients(interval="wald"), 1e-9)
    for name in ("method", "rows_read", "rows_used"):
        assert ours.statistics()[name] == expected.statistics()[name]
    for name in ("log_likelihood", "null_log_likelihood"):
        assert ours.statistics()[name] == pytest.approx(expected.statistics()[name], rel=1e-9)
    scores = (fit.predict(rows).select(pl.selectors.starts_with("probability")) for fit in (ours, expected))
    np.testing.assert_allclose(*scores, atol=1e-9, rtol=0)


def test_equals_the_fit_in_memory(rows, folder, options):
    assert_same_fit(oddsmith.fit(folder, **options, **SMALL), oddsmith.fit(rows, **options), rows)


@pytest.mark.parametrize("multiclass", [None, "softmax"])
def test_ridge(rows, folder, multiclass):
    options = {"target": "grade" if multiclass else "y", "features": FEATURES, "multiclass": multiclass}
    ours, expected = (
        oddsmith.fit(data, **options, penalty=oddsmith.Penalty("ridge", 0.01), **SMALL)
        for data in (folder, rows)
    )
    np.testing.assert_allclose(
        ours.coefficients()["estimate"], expected.coefficients()["estimate"], rtol=1e-9
    )
    chosen = oddsmith.fit(folder, **options, penalty="ridge", **SMALL)
    assert "strength_from_sample" in [finding.code for finding in chosen.findings]


@pytest.mark.parametrize("source", ["csv", "glob", "lazy"])
def test_sources(rows, folder, tmp_path, source):
    rows.write_csv(tmp_path / "rows.csv")
    data = {"csv": tmp_path / "rows.csv", "glob": f"{folder}/*.parquet", "lazy": pl.scan_parquet(folder)}[
        source
    ]
    fits = oddsmith.fit(data, **PLAIN, **SMALL), oddsmith.fit(rows, **PLAIN)
    assert_same_fit(*fits, rows)
    for name, fit in zip("ab", fits, strict=True):
        fit.save(tmp_path / f"{name}.json")
    assert (
        len({json.loads((tmp_path / f"{name}.json").read_bytes())["source"]["fingerprint"] for name in "ab"})
        == 1
    )


def test_separation(rows, tmp_path):
    separated = rows.with_columns(y=pl.col("y") * (pl.col("plan") != "late"))
    separated.write_parquet(tmp_path / "rows.parquet")
    fit = oddsmith.fit(tmp_path / "rows.parquet", **PLAIN, **SMALL)
    assert_same_fit(fit, oddsmith.fit(separated, **PLAIN), rows)
    assert "plan = late" in fit.findings[0].message


def test_reads_the_rows_at_most_seven_times(tmp_path):
    from tests.synthetic import loans

    loans(200_000).write_parquet(tmp_path / "rows.parquet")
    passes = set()
    with listen(lambda task, *_: passes.add(str(task))):
        oddsmith.fit(tmp_path / "rows.parquet", **PLAIN, memory="20MB")
    assert 3 <= len(passes) <= 7


@pytest.mark.parametrize(
    "option", [{"text": "branch"}, {"select": "aic"}, {"penalty": "lasso"}, {"missing": "impute"}]
)
def test_refuses_before_reading(folder, option):
    with (
        listen(lambda *_: pytest.fail("The work began")),
        pytest.raises(oddsmith.OddsmithError, match="in memory"),
    ):
        oddsmith.fit(folder, **PLAIN, **option, **SMALL)


def test_a_part_with_other_columns(rows, tmp_path):
    rows.write_parquet(tmp_path / "a.parquet")
    rows.drop("age").write_parquet(tmp_path / "b.parquet")
    with pytest.raises(oddsmith.OddsmithError, match=r"b\.parquet.*age"):
        oddsmith.fit(tmp_path, **PLAIN, **SMALL)


def test_a_file_that_changes(rows, tmp_path):
    rows.write_csv(tmp_path / "rows.csv")

    def change(task, *_):
        if str(task) == "Pass 3":
            rows.head(9).write_csv(tmp_path / "rows.csv")

    with listen(change), pytest.raises(oddsmith.OddsmithError, match="changed"):
        oddsmith.fit(tmp_path / "rows.csv", **PLAIN, **SMALL)


def test_a_full_disk_gives_no_model(folder, tmp_path, monkeypatch, capsys):
    class Full(tempfile.SpooledTemporaryFile):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(streaming.tempfile, "TemporaryFile", Full)
    status, _, error = command(
        capsys, "fit", folder, "--target", "y", "--memory", "2MB", "--out", tmp_path / "out"
    )
    assert (status, "No space left" in error, list(tmp_path.iterdir())) == (2, True, [])


def test_an_interrupt_leaves_no_scratch_file(folder, tmp_path, monkeypatch):
    def interrupt(task, *_):
        if str(task) == "Pass 3":
            raise KeyboardInterrupt

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with listen(interrupt), pytest.raises(KeyboardInterrupt):
        oddsmith.fit(folder, **PLAIN, **SMALL)
    assert not list(tmp_path.iterdir())


def test_scoring_in_batches(rows, folder, tmp_path, capsys):
    fit = oddsmith.fit(rows, **PLAIN)
    fit.save(tmp_path / "model.json")
    assert (
        command(
            capsys,
            "score",
            tmp_path / "model.json",
            folder,
            "--memory",
            "2MB",
            "--out",
            tmp_path / "scores.csv",
        )[0]
        == 0
    )
    np.testing.assert_allclose(
        pl.read_csv(tmp_path / "scores.csv")["probability"], fit.predict(rows)["probability"], rtol=1e-13
    )


@pytest.mark.parametrize("name", ["late", "late_id"])
def test_a_column_that_is_blank_at_first_stops_the_fit_only_if_it_would_be_used(name, tmp_path):
    data = loans(4000).select("age", "y", pl.when(pl.int_range(4000) > 3000).then("income").alias(name))
    data.write_csv(tmp_path / "late.csv")
    if name == "late":
        with pytest.raises(oddsmith.OddsmithError, match=r"missing=.drop"):
            oddsmith.fit(tmp_path / "late.csv", "y", memory="50kB")
    else:
        assert oddsmith.fit(tmp_path / "late.csv", "y", memory="50kB").coefficients()["term"][
            1:
        ].to_list() == ["age"]


@pytest.mark.parametrize("clusters", [3, 25, 400])
def test_the_sample_is_small_and_the_hold_out_whole_with_any_number_of_clusters(tmp_path, clusters):
    data = loans(20_000).select(*FEATURES, "y", ward=pl.int_range(20_000) % clusters)
    data.write_parquet(tmp_path / "rows.parquet")
    fit = oddsmith.fit(tmp_path / "rows.parquet", **PLAIN, cluster="ward", memory="500kB")
    sample, (record, held) = fit._fit_result.sample, fit._fit_result.refit_holdout()
    assert 3000 < len(sample) < 5000
    held_wards = data["ward"].gather(held.row_numbers - 1).implode()
    others = oddsmith.fit(data.filter(~pl.col("ward").is_in(held_wards)), **PLAIN)
    assert record.coefficients[0] == pytest.approx(others.coefficients()["estimate"].to_numpy(), rel=1e-5)
