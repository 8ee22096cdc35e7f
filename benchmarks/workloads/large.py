"""Streamed and Dask fits. The data is written once to a scratch folder, and needs up to 15 GB there."""

import atexit
import json
import shutil
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import Contestant, SelfTimed, Workload
from benchmarks.workloads.fitting import errors_off

PART_ROWS = 250_000
STREAMED = """
import json, sys, time
import oddsmith
from oddsmith.progress import listen
passes, started = set(), time.perf_counter()
with listen(lambda task, *_: passes.add(str(task))):
    oddsmith.fit(sys.argv[1], "y", memory="500MB").coefficients()
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(json.dumps([time.perf_counter() - started, int(peak) * 1024, len(passes)]))
"""


def written(rows, repeats=1, suffix="parquet"):
    """A folder of parts with 50 numbers a row. Repeats are links, which spares the disk but not the reader."""
    folder = Path(tempfile.mkdtemp(prefix="oddsmith-benchmark-"))
    atexit.register(shutil.rmtree, folder)
    for number, part in enumerate(synthetic.as_polars(synthetic.table(rows, 50)).iter_slices(PART_ROWS)):
        path = folder / f"part-0-{number}.{suffix}"
        part.write_csv(path) if suffix == "csv" else part.write_parquet(path, compression="lz4")
        for repeat in range(1, repeats):
            (folder / f"part-{repeat}-{number}.{suffix}").hardlink_to(path)
    return folder


def streamed(folder, _):
    def call():
        printed = subprocess.run(
            [sys.executable, "-c", STREAMED, folder], check=True, capture_output=True
        ).stdout
        seconds, peak, passes = json.loads(printed)
        print(f"    whole process: peak {peak / 1e6:.0f} MB, {passes} passes", file=sys.stderr)
        return SelfTimed(None, seconds)

    return call


@cache
def two_workers():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="tcp://127.0.0.1", dashboard_address=None)
    client = Client(cluster)
    atexit.register(cluster.close)
    atexit.register(client.close)
    return client


def on_cluster(folder, _):
    import oddsmith

    client = two_workers()
    return lambda: oddsmith.fit(folder, "y", client=client).coefficients()["estimate"].to_numpy()


def dask_ml(solver, folder, tolerance):
    import dask.dataframe as dd
    from dask_ml.linear_model import LogisticRegression

    two_workers()

    def call():
        frame = dd.read_parquet(folder).persist()
        outcome, values = (
            frame["y"].to_dask_array(lengths=True),
            frame.drop(columns="y").to_dask_array(lengths=True),
        )
        model = LogisticRegression(C=1e15, solver=solver, tol=tolerance, max_iter=100).fit(
            values.persist(), outcome.persist()
        )
        return np.append(model.intercept_, model.coef_)

    return call


def off_in(folder, coefficients):
    import pandas as pd

    return errors_off(pd.read_parquet(folder), coefficients)


NEWTON = {"dask-ml newton": Contestant(partial(dask_ml, "newton"), (1e-2, 1e-4, 1e-8))}
WORKLOADS = [
    Workload(
        "stream",
        'memory="500MB" on 2.4 GB of numbers in Parquet',
        partial(written, 6_000_000),
        Contestant(streamed),
    ),
    Workload("stream-4x", "four times the rows", partial(written, 6_000_000, 4), Contestant(streamed)),
    Workload(
        "stream-csv", "the 2.4 GB from CSV", partial(written, 1_500_000, 4, "csv"), Contestant(streamed)
    ),
    Workload(
        "dask",
        "the 2.4 GB from Parquet, on two worker processes",
        partial(written, 6_000_000),
        Contestant(on_cluster),
        NEWTON,
        off_in,
        must=5,
    ),
    Workload(
        "dask-small",
        "a third of those rows",
        partial(written, 2_000_000),
        Contestant(on_cluster),
        NEWTON | {"dask-ml lbfgs": Contestant(partial(dask_ml, "lbfgs"), (1e-8,))},
        off_in,
    ),
]
