import hashlib
import json
import os
import signal
from contextlib import contextmanager
from unittest import mock

import dask
import dask.dataframe as dd
import distributed
import polars as pl
import pytest
from distributed import Client, LocalCluster

import oddsmith
from oddsmith.progress import listen
from oddsmith.tables.paths import Stamp
from tests.fitting.large.test_spellings import RUNS, model_or_refusal, write_parts
from tests.fitting.large.test_streaming import PLAIN, assert_same_fit
from tests.support import command
from tests.synthetic import FEATURES, assert_same_table, loans

pytestmark = pytest.mark.thorough

LOOPBACK = {
    "host": "tcp://127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_equals_the_fit_in_memory(client, rows, folder, options):
    assert_same_fit(oddsmith.fit(folder, **options, client=client), oddsmith.fit(rows, **options), rows)


def test_a_dask_frame_with_many_and_empty_partitions(client, rows):
    frame = dd.from_pandas(rows.with_row_index().to_pandas(), npartitions=20)
    fit = oddsmith.fit(frame[frame["index"] > 1000], **PLAIN, client=client)
    assert_same_fit(fit, oddsmith.fit(rows[1001:], **PLAIN), rows)


@pytest.mark.parametrize("ways", RUNS, ids=", ".join)
def test_later_parts_that_are_written_otherwise(client, tmp_path, ways):
    frames = write_parts(tmp_path, ways)
    expected = model_or_refusal(tmp_path)
    assert model_or_refusal(tmp_path, client=client) == expected
    with dask.config.set({"dataframe.convert-string": False}):
        partitions = dd.from_pandas(pl.concat(frames).to_pandas(), npartitions=len(frames))
        assert model_or_refusal(partitions, client=client) == expected


def test_a_part_with_other_columns(client, rows, tmp_path):
    rows.write_parquet(tmp_path / "a.parquet")
    rows.drop("age").write_parquet(tmp_path / "b.parquet")
    with pytest.raises(oddsmith.OddsmithError, match=r"b\.parquet.*age"):
        oddsmith.fit(tmp_path, **PLAIN, client=client)


def test_the_command_line(client, rows, folder, tmp_path, capsys):
    flags = ["--target", "y", "--features", *PLAIN["features"], "--json", "--out", tmp_path]
    status, out, _ = command(capsys, "fit", folder, *flags, "--scheduler", client.scheduler.address)
    assert status == 0
    estimates = [row["estimate"] for row in json.loads(out)["coefficients"]]
    assert estimates == pytest.approx(
        oddsmith.fit(rows, **PLAIN).coefficients()["estimate"].to_list(), rel=1e-9
    )
    assert (tmp_path / "report.html").exists()


def test_losing_a_worker_changes_nothing(client, folder):
    undisturbed = oddsmith.fit(folder, **PLAIN, client=client).coefficients()
    workers = list(client.run(os.getpid).values())

    def end_one(task, *_):
        if str(task) == "Pass 4" and len(workers) == 2:
            os.kill(workers.pop(), signal.SIGKILL)

    with listen(end_one):
        fit = oddsmith.fit(folder, **PLAIN, client=client)
    assert len(workers) == 1
    assert fit.coefficients().equals(undisturbed)


@pytest.mark.parametrize("kind", ["identifier", "copies"])
def test_the_safeguards_decide_as_in_memory(client, tmp_path, kind):
    """No part alone has a repeat."""
    once = loans(2000).select(*FEATURES, "y")
    parts = (
        [once, once]
        if kind == "copies"
        else [part.with_row_index("customer") for part in once.iter_slices(500)]
    )
    for number, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{number}.parquet")
    fit = oddsmith.fit(tmp_path, "y", client=client)
    assert fit.statistics()["clusters"] == len(parts[0])
    assert_same_fit(fit, oddsmith.fit(tmp_path, "y"), once)


@contextmanager
def on_one_worker(client, target, replacement):
    def start():
        vars(distributed.get_worker())[target] = patch = mock.patch(target, replacement)
        patch.start()

    client.wait_for_workers(2)
    worker = [min(client.nthreads())]
    client.submit(start, workers=worker, pure=False).result()
    try:
        yield
    finally:
        client.submit(
            lambda: vars(distributed.get_worker()).pop(target).stop(), workers=worker, pure=False
        ).result()


def test_workers_whose_polars_hash_differently(client, folder):
    with on_one_worker(
        client, "polars.Series.hash", lambda series, seed=0: series.to_frame().hash_rows(seed + 1)
    ):
        assert oddsmith.fit(folder, **PLAIN, cluster="branch", client=client).statistics()["clusters"] == 60


def test_workers_that_each_hold_a_copy_of_the_files(client, rows, folder):
    def copied_later(path):
        return Stamp(path, path.stat().st_size, path.stat().st_mtime_ns + 1)

    with on_one_worker(client, "oddsmith.tables.paths.Stamp.of", copied_later):
        assert_same_fit(oddsmith.fit(folder, **PLAIN, client=client), oddsmith.fit(rows, **PLAIN), rows)
        with (
            on_one_worker(client, "hashlib.file_digest", lambda *_: hashlib.sha256(b"stale")),
            pytest.raises(oddsmith.OddsmithError, match=r'the same "part-0\.parquet"'),
        ):
            oddsmith.fit(folder, **PLAIN, client=client)


def test_losing_every_worker_is_an_error(folder, monkeypatch):
    monkeypatch.setattr("oddsmith.fitting.large.workers.RESTART_WAIT", 0.2)
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp://", **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as lone,
    ):

        def end_all(task, *_):
            if str(task) == "Pass 3" and cluster.workers:
                cluster.sync(cluster.workers.popitem()[1].close)
                cluster.worker_spec.clear()

        with listen(end_all), pytest.raises(oddsmith.OddsmithError, match="workers were lost"):
            oddsmith.fit(folder, **PLAIN, client=lone)


def test_codes_indicators_and_empty_cells_are_as_in_memory(client, rows):
    data = rows.with_columns(income=pl.when(pl.row_index() % 23 == 0).then(-999).otherwise("income"))
    options = {"formula": "y ~ age + log(income) + region * plan", "missing": "indicator"}
    data = data.filter(pl.col("plan") != "late", (pl.col("region") != "west") | (pl.col("plan") != "pro"))
    fit = oddsmith.fit(dd.from_pandas(data.to_pandas(), npartitions=5), **options, client=client)
    whole = oddsmith.fit(data, **options)
    assert {"-999", "(Missing)"} <= set(fit.coefficients()["level"])
    assert_same_table(fit.coefficients(), whole.coefficients(), 1e-7)
    assert fit.predict(rows, unseen="null")["notes"].equals(whole.predict(rows, unseen="null")["notes"])
