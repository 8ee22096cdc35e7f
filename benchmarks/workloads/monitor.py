"""Monitoring a large batch, beside the usual loop of two-sample KS tests."""

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import Contestant, Workload

ROWS, COLUMNS = 1_000_000, 50


def data():
    """Training rows and a batch from the same population, in which x7 has moved."""
    frame = synthetic.table(2 * ROWS, COLUMNS)
    training, batch = frame[:ROWS].copy(), frame[ROWS:].copy()
    batch["x7"] += 0.75 * training["x7"].std()
    return training, batch


def ours(outcomes):
    def prepare(data, _):
        import oddsmith

        training, batch = data
        model = oddsmith.fit(training, "y")
        batch = batch if outcomes else batch.drop(columns="y")
        return lambda: model.monitor(batch).columns["column"][0]

    return Contestant(prepare)


def ks_loop(data, _):
    from scipy.stats import ks_2samp

    names = [name for name in data[0] if name != "y"]
    pairs = [[frame[name].to_numpy() for frame in data] for name in names]
    return lambda: names[np.argmax([ks_2samp(*pair).statistic for pair in pairs])]


def wrong_column(_, answer):
    return float(answer != "x7")


WORKLOADS = [
    Workload(
        name,
        f"Monitor 1M rows x 50 columns, {title}",
        data,
        ours(outcomes),
        {"scipy ks_2samp loop": Contestant(ks_loop)},
        wrong_column,
        must=5,
    )
    for name, title, outcomes in (
        ("monitor", "no outcomes", False),
        ("monitor-outcomes", "with outcomes", True),
    )
]
