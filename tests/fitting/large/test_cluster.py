import json
import os
import signal

import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster

import oddsmith
from oddsmith.progress import listen
from tests.fitting.large.test_streaming import PLAIN, assert_same_fit
from tests.support import command


@pytest.fixture(scope="module")
def client():
    loopback = {
        "host": "tcp://127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_equals_the_fit_in_memory(client, rows, folder, options):
    assert_same_fit(oddsmith.fit(folder, **options, client=client), oddsmith.fit(rows, **options), rows)


def test_a_dask_frame_with_many_and_empty_partitions(client, rows):
    frame = dd.from_pandas(rows.with_row_index().to_pandas(), npartitions=20)
    fit = oddsmith.fit(frame[frame["index"] > 1000], **PLAIN, client=client)
    assert_same_fit(fit, oddsmith.fit(rows[1001:], **PLAIN), rows)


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
