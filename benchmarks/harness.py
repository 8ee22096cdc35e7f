"""Fair timing: the same answer first, each contestant in its own process at its better thread setting."""

import importlib
import json
import os
import pickle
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
REPEAT_SECONDS = 1.0
MOST_REPEATS = 500


class SelfTimed(NamedTuple):
    """What a contestant returns when it keeps its own time, as R does to leave out its start-up."""

    answer: Any
    seconds: float


@dataclass(frozen=True)
class Contestant:
    """`prepare(data, tolerance)` does untimed set-up and returns the call to time, which returns the answer.

    `tolerances` run from loose to tight; the first that is accurate enough is the one timed.
    """

    prepare: Callable[[Any, Any], Callable[[], Any]]
    tolerances: tuple = (None,)


@dataclass(frozen=True)
class Workload:
    """`data()` is seeded and picklable. An answer counts when `error(data, answer)` is at most `allowed`."""

    name: str
    title: str
    data: Callable[[], Any]
    ours: Contestant
    peers: dict[str, Contestant] = field(default_factory=dict)
    error: Callable[[Any, Any], float] | None = None
    allowed: float = 1e-3
    must: float | None = None
    goal: float | None = None


def run_r(script, *arguments):
    """Run R code that prints one JSON value, and return it."""
    command = ["Rscript", "-e", script, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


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
        if cold:
            results["oddsmith"]["cold"] = child("oddsmith", NUMBA_CACHE_DIR=folder).get("first")
        for name in workload.peers if peers else ():
            settings = [child(name, **dict.fromkeys(THREAD_VARIABLES, "1"))]
            if "warm" in settings[0]:  # Threads change neither the tolerance needed nor a wrong answer.
                settings.append(child(name, settings[0]["tolerance"]))
            results[name] = min(settings, key=lambda result: result.get("warm", float("inf")))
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


def _contest(workload, contestant, data, start):
    for tolerance in range(start, len(contestant.tolerances)):
        call = contestant.prepare(data, contestant.tolerances[tolerance])
        answer, first = _timed(call)
        error = float(workload.error(data, answer)) if workload.error else 0.0
        if error <= workload.allowed:
            break
    else:
        return {"wrong": error, "first": first}
    times, until = [], time.perf_counter() + REPEAT_SECONDS
    with extra_memory() as megabytes:
        while not times or (time.perf_counter() < until and len(times) < MOST_REPEATS):
            times.append(_timed(call).seconds)
    return {"first": first, "warm": min(times), "tolerance": tolerance, "megabytes": megabytes()}


def _child(module, workload_name, name, data, start):
    warnings.simplefilter("ignore")
    workload = next(w for w in importlib.import_module(module).WORKLOADS if w.name == workload_name)
    contestant = workload.ours if name == "oddsmith" else workload.peers[name]
    with Path(data).open("rb") as file:
        print(json.dumps(_contest(workload, contestant, pickle.load(file), int(start))))


if __name__ == "__main__":
    # Through the imported module, so that SelfTimed is the class that the workloads use.
    importlib.import_module("benchmarks.harness")._child(*sys.argv[1:])
