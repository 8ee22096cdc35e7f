"""Forked workers, containers and read-only installations."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import threadpoolctl

from oddsmith import control_groups, memory, threads

pytestmark = pytest.mark.thorough

FORKED = """
import multiprocessing, pickle, numpy as np, pandas as pd, polars as pl, oddsmith
from polars.testing import assert_frame_equal

rng = np.random.default_rng(0)
table = pd.DataFrame({"x": rng.normal(size=900), "g": rng.choice(list("abc"), 900), "y": rng.integers(2, size=900)})
table["y"] |= table["x"] > 1
table.index += 7
long = pl.concat([pl.from_pandas(table)] * 100, rechunk=False).with_columns(pl.col("g").cast(pl.Categorical))
long = long.with_columns(pl.col("x").alias(f"spare{place}") for place in range(40))
model, card = oddsmith.fit(table, "y"), oddsmith.scorecard(table, "y")
CALLS = [
    lambda: model.predict({"x": 1.0, "g": "a"}),
    lambda: card.predict({"x": 1.0, "g": "a"}),
    lambda: model.predict({"x": "1.5", "g": " a"}),
    lambda: model.predict([{"x": 1, "g": "a"}, {"x": 2, "g": "new"}], unseen="null"),
    lambda: model.predict(long),
    lambda: model.predict(table),
    lambda: card.reasons(table, 1),
    lambda: model.explain(table),
]
REFUSED = [
    lambda: model.predict({"x": 1.0, "g": "new"}),
    lambda: oddsmith.fit(table, "y"),
    lambda: model.summary(),
    lambda: model.findings,
]

def call(calls, place):
    try:
        return globals()[calls][place]()
    except oddsmith.OddsmithError as error:
        return error.code

expected = [one() for one in CALLS]
with multiprocessing.get_context("fork").Pool(1) as pool:
    for place, wanted in enumerate(expected):
        found = pool.apply_async(call, ("CALLS", place)).get(60)
        (assert_frame_equal if isinstance(wanted, pl.DataFrame) else pd.testing.assert_frame_equal)(found, wanted)
    codes = [pool.apply_async(call, ("REFUSED", place)).get(60) for place in range(len(REFUSED))]
    assert codes == ["scoring_unseen", "forked", "forked", "forked"], codes
assert pickle.loads(pickle.dumps(oddsmith.fit)) is oddsmith.fit
"""

FORKED_FIRST = """
import multiprocessing, oddsmith

def rows():
    table = {"x": [0.5, 1, 2, 3] * 20, "y": [0, 1, 0, 1] * 20}
    return len(oddsmith.fit(table, "y").coefficients())

oddsmith.fit
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(rows).get(60) == 2
"""

UNCACHED = """
import os, numba.core.caching, numpy as np, oddsmith

numba.core.caching.CacheImpl._locator_classes = []  # As where no folder is writable.
os.environ["ODDSMITH_KERNELS"] = "always"
table = {"x": np.arange(80.0) % 7, "y": np.arange(80) % 2}
oddsmith.fit(table, "y", penalty=oddsmith.Penalty("lasso", strength=0.001))
from oddsmith.engine.kernels import jit
assert not jit.CAN_CACHE
"""


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_scores_as_its_parent_does_and_refuses_what_would_hang():
    run(FORKED)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_made_before_any_table_can_fit():
    run(FORKED_FIRST)


def test_kernels_run_where_they_cannot_be_cached():
    run(UNCACHED)


def write_groups(root, listing, folder, files):
    texts = {Path("sys/fs/cgroup", folder, name): text for name, text in files.items()}
    for path, text in (texts | {Path("proc/self/cgroup"): listing}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "\n")


@pytest.mark.parametrize(
    ("listing", "folder", "files", "cores"),
    [
        ("0::/", "", {"cpu.max": "450000 100000"}, 5),
        ("0::/batch/job/step", "batch/job", {"cpu.max": "50000 100000"}, 1),
        ("0::/", "", {"cpu.max": "max 100000"}, 16),
        ("0::/", "", {"cpu.max": "3200000 100000"}, 16),
        ("3:cpu,cpuacct:/docker/1f", "cpu", {"cpu.cfs_quota_us": "150000", "cpu.cfs_period_us": "50000"}, 3),
        ("3:cpu,cpuacct:/", "cpu", {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_threads_keep_within_a_quota(listing, folder, files, cores, tmp_path, monkeypatch):
    for variable in ("ODDSMITH_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    write_groups(tmp_path, listing, folder, files)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(16)), raising=False)
    monkeypatch.setattr(threads, "core_quota", lambda root: control_groups.core_quota(tmp_path))
    monkeypatch.setattr(threads, "_allowed_cores", threads._allowed_cores.__wrapped__)
    assert threads.thread_count() == cores


def test_every_blas_is_held_to_one_thread():
    with threadpoolctl.threadpool_limits(2, "blas"), threads.single_threaded_blas():
        libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    assert all(library["num_threads"] == 1 for library in libraries)


SECOND_VERSION = {
    "memory.max": "3000000",
    "memory.current": "1500000",
    "memory.stat": "anon 1000000\nactive_file 200000\ninactive_file 300000",
}
FIRST_VERSION = {
    "memory.limit_in_bytes": "3000000",
    "memory.usage_in_bytes": "1500000",
    "memory.stat": "inactive_file 7\ntotal_inactive_file 500000",
}


@pytest.mark.parametrize(
    ("listing", "folder", "files"),
    [
        ("0::/", "", SECOND_VERSION),
        ("0::/batch/job/step", "batch/job", SECOND_VERSION),
        ("4:memory:/docker/1f\n3:cpu,cpuacct:/\n0::/", "memory", FIRST_VERSION),
    ],
)
def test_the_budget_is_half_of_what_a_container_has_left(listing, folder, files, tmp_path, monkeypatch):
    write_groups(tmp_path, listing, folder, files)
    groups = memory._limited_groups(tmp_path)
    monkeypatch.setattr(memory, "_limited_groups", lambda root: groups)
    assert memory.budget(None) == 1_000_000
