"""Fair timing: the same answer first, each contestant in its own process at its better thread setting."""

import compileall
import importlib
import importlib.util
import json
import math
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# These pin OpenBLAS to an older, slower kernel on some machines.
PINNED_KERNEL = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# Long enough for oddsmith to have taken up its kernels, as it does in a process that goes on calling it.
REPEAT_SECONDS = 2.0
MOST_REPEATS = 500
NEW_PROCESSES = 3
TIMED_ONCE_SECONDS = 10.0  # Beside so long a call, whatever a first call adds is noise.
# Every family of kernels, on tables that are taken for large.
FILL_CACHE = """
import numpy as np, oddsmith
from oddsmith.engine.route import BREAK_EVEN
from scipy import sparse
BREAK_EVEN.update(cells=0, sparse_values=0)
X = np.random.default_rng(0).random((500, 3))
table = {"x": X[:, 0], "level": np.where(X[:, 1] < 0.5, "a", "b"), "y": X[:, 2] < 0.5}
oddsmith.fit(table, "y").predict(table)
for values in (X[:, :2].copy(), sparse.csr_array(X[:, :2])):
    for l1_ratio in (0, 1):
        oddsmith.LogisticRegression(l1_ratio=l1_ratio).fit(values, table["y"])
oddsmith.LogisticRegression(l1_ratio=1, solver="liblinear").fit(X[:, :2], table["y"])
wide = sparse.random_array((500, 5000), density=0.01, format="csr", rng=0)
oddsmith.LogisticRegression(l1_ratio=1, C=100).fit(wide, table["y"])
oddsmith.LogisticRegression().fit(wide, table["y"])
for kind in (np.float32, np.float64):
    pixels = np.random.default_rng(0).random((3000, 300), kind)
    oddsmith.LogisticRegression().fit(pixels, (5 * pixels[:, 0]).astype(int))
"""


class SelfTimed(NamedTuple):
    """What a contestant returns when it keeps its own time, as R does to leave out its start-up."""

    answer: Any
    seconds: float
    importing: float | None = None


@dataclass(frozen=True)
class Contestant:
    """`prepare(data, tolerance)` does untimed set-up and returns the call to time, which returns the answer.

    `tolerances` run from loose to tight; the first that is accurate enough is the one timed.
    """

    prepare: Callable[[Any, Any], Callable[[], Any]]
    tolerances: tuple = (None,)


@dataclass(frozen=True)
class Workload:
    """`data()` is seeded and picklable. An answer counts when `error(data, answer)` is at most `allowed`.

    `must` and `goal` are ratios to the fastest peer, and `within` is a limit in seconds. With `new_processes`,
    each call starts a process and is timed as the first in it.
    """

    name: str
    title: str
    data: Callable[[], Any]
    ours: Contestant
    peers: dict[str, Contestant] = field(default_factory=dict)
    error: Callable[[Any, Any], float] | None = None
    allowed: float = 1e-3
    must: float | None = None
    goal: float | None = None
    within: float | None = None
    new_processes: bool = False


def run_r(script, *arguments):
    """Run R code that prints one JSON value, and return it."""
    command = ["Rscript", "-e", script, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def install():
    """Leaves oddsmith as on a machine where it has been in use: with its bytecode, and its kernels in the cache."""
    compileall.compile_dir(Path(importlib.util.find_spec("oddsmith").origin).parent, quiet=1)
    subprocess.run(
        [sys.executable, "-c", FILL_CACHE], env=os.environ | {"ODDSMITH_KERNELS": "always"}, check=True
    )


def measure(module, workload, *, peers=True, cold=False):
    """Results by contestant, with ours as "oddsmith"."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "data.pickle"
        data.write_bytes(pickle.dumps(workload.data(), protocol=5))

        def child(name, start=0, **environment):
            kept = {key: value for key, value in os.environ.items() if key not in PINNED_KERNEL}
            command = [sys.executable, "-m", __name__, module, workload.name, name, str(data), str(start)]
            done = subprocess.run(command, env=kept | environment, stdout=subprocess.PIPE, text=True)
            return {"failed": True} if done.returncode else json.loads(done.stdout.splitlines()[-1])

        results = {"oddsmith": child("oddsmith")}
        if cold and not workload.new_processes:
            results["oddsmith"]["cold"] = child("oddsmith", NUMBA_CACHE_DIR=folder).get("first")
        best = math.inf
        for name in workload.peers if peers else ():
            settings = [child(name, **dict.fromkeys(THREAD_VARIABLES, "1"))]
            # Threads change neither the tolerance needed nor a wrong answer, and gain at most their number.
            if settings[0].get("warm", math.inf) < best * os.cpu_count():
                settings.append(child(name, settings[0]["tolerance"]))
            results[name] = min(settings, key=lambda result: result.get("warm", math.inf))
            best = min(best, results[name].get("warm", math.inf))
        return results


def _timed(call):
    started = time.perf_counter()
    answer = call()
    return answer if isinstance(answer, SelfTimed) else SelfTimed(answer, time.perf_counter() - started)


def _megabytes(key):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024


@contextmanager
def extra_memory():
    """Gives a function for the peak megabytes beyond those in use on entry. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes("VmRSS")
    yield lambda: _megabytes("VmHWM") - before


def _contest(workload, name, data, start):
    contestant = workload.ours if name == "oddsmith" else workload.peers[name]
    for tolerance in range(start, len(contestant.tolerances)):
        call = contestant.prepare(data, contestant.tolerances[tolerance])
        with extra_memory() as megabytes:
            first = _timed(call)
            peak = megabytes()
        error = float(workload.error(data, first.answer)) if workload.error else 0.0
        if error <= workload.allowed:
            break
    else:
        return {"wrong": error, "first": first.seconds}
    result = {"first": first.seconds, "warm": first.seconds, "tolerance": tolerance, "megabytes": peak}
    if workload.new_processes:
        runs = [first, *(_timed(call) for _ in range(NEW_PROCESSES - 1))]
        whole = min(run.seconds + run.importing for run in runs)
        return result | {"warm": min(run.seconds for run in runs), "with_import": whole}
    if first.seconds > TIMED_ONCE_SECONDS and name != "oddsmith":
        return result | {"once": True}
    seconds = REPEAT_SECONDS
    repeats = first.seconds < (TIMED_ONCE_SECONDS if name == "oddsmith" else seconds)
    warm = _best_repeat(call, seconds) if repeats else math.inf
    with extra_memory() as megabytes:  # By a last call, since an earlier one may have loaded Numba.
        warm = min(warm, _timed(call).seconds)
    return result | {"warm": warm, "megabytes": megabytes()}


def _best_repeat(call, seconds):
    """A call that stops to compile does not use up the time."""
    times, spent = [], []
    while not times or (len(times) < MOST_REPEATS and len(times) * statistics.median_low(spent) < seconds):
        started = time.perf_counter()
        times.append(_timed(call).seconds)
        spent.append(time.perf_counter() - started)
    return min(times)


def _child(module, workload_name, name, data, start):
    warnings.simplefilter("ignore")
    workload = next(w for w in importlib.import_module(module).WORKLOADS if w.name == workload_name)
    with Path(data).open("rb") as file:
        print(json.dumps(_contest(workload, name, pickle.load(file), int(start))))


if __name__ == "__main__":
    # Through the imported module, so that SelfTimed is the class that the workloads use.
    importlib.import_module("benchmarks.harness")._child(*sys.argv[1:])
