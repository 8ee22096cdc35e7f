"""The first call in a process, beside the peer's first call.

Each side has loaded its data and made its usual import before the clock starts, and nothing else. The import is
timed apart. The times are the best of several new processes.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import Contestant, SelfTimed, Workload
from benchmarks.workloads import estimators, fitting

SCRIPT = """
import pickle, sys, time, warnings
warnings.simplefilter("ignore")
with open(sys.argv[1], "rb") as file:
    globals().update(pickle.load(file))
started = time.perf_counter()
{imports}
imported = time.perf_counter()
answer = {call}
done = time.perf_counter()
sys.stdout.buffer.write(pickle.dumps(({coefficients}, done - imported, imported - started)))
sys.stdout.flush()
import os; os._exit(0)
"""
OF_ESTIMATOR = "[answer.intercept_, answer.coef_]"


def in_new_process(imports, call, coefficients, variables, tolerances=(None,), *, compile_cache=True):
    """`call` is an expression in `tolerance` and in what `variables(data)` names."""
    script = SCRIPT.format(imports=imports, call=call, coefficients=coefficients)

    def prepare(data, tolerance):
        folder = tempfile.TemporaryDirectory()
        with (Path(folder.name) / "data").open("wb") as file:
            pickle.dump(variables(data) | {"tolerance": tolerance}, file, protocol=5)

        def run():
            empty = {} if compile_cache else {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder.name)}
            command = [sys.executable, "-c", script, str(Path(folder.name) / "data")]
            printed = subprocess.run(
                command, env=os.environ | empty, check=True, stdout=subprocess.PIPE
            ).stdout
            parts, seconds, importing = pickle.loads(printed)
            return SelfTimed(np.concatenate([np.ravel(part) for part in parts]), seconds, importing)

        return run

    return Contestant(prepare, tolerances)


OUR_FIT = partial(
    in_new_process,
    "from oddsmith import fit",
    "fit(frame, 'y').coefficients(interval='wald')",
    "[answer['estimate'].to_numpy()]",
    lambda frame: {"frame": frame},
)
GLUM = in_new_process(
    "from glum import GeneralizedLinearRegressor",
    "GeneralizedLinearRegressor(family='binomial', alpha=0, drop_first=True, gradient_tol=tolerance).fit(X, y)",
    OF_ESTIMATOR,
    lambda frame: {"X": frame.drop(columns="y"), "y": frame["y"].to_numpy()},
    fitting.TOLERANCES,
)


def arrays(task):
    return {"X": task.X, "y": task.y}


OUR_ESTIMATOR = partial(
    in_new_process,
    "from oddsmith import LogisticRegression",
    "LogisticRegression(C=float('inf')).fit(X, y)",
    OF_ESTIMATOR,
    arrays,
)


def intel(solver):
    return in_new_process(
        "from sklearnex.linear_model import LogisticRegression",
        f"LogisticRegression(C=1e15, solver={solver!r}, tol=tolerance, max_iter=5000).fit(X, y)",
        OF_ESTIMATOR,
        arrays,
        estimators.TOLERANCES[1:],
    )


def estimator_error(task, answer):
    return estimators.standard_errors_off(task, answer[None])


def of_fit(name, rows, numbers, levels=(), **targets):
    title = f"first `fit`: {rows:,} rows, {numbers} numbers and {len(levels)} categories"
    data = partial(synthetic.table, rows, numbers, levels)
    return _first(f"first-fit-{name}", title, data, OUR_FIT, {"glum": GLUM}, fitting.errors_off, **targets)


def of_estimator(name, rows, columns, **targets):
    title, data = (
        f"first call of the estimator: {rows:,} x {columns}",
        partial(estimators.dense, rows, columns),
    )
    peers = {"intelex lbfgs": intel("lbfgs")}
    if rows <= 20_000:  # On more rows it takes twice as long as lbfgs, or more.
        peers["intelex newton-cg"] = intel("newton-cg")
    return _first(f"first-estimator-{name}", title, data, OUR_ESTIMATOR, peers, estimator_error, **targets)


def _first(name, title, data, ours, peers, error, within=None, **targets):
    if within:
        title, ours, peers = f"{title}, with no compile cache", partial(ours, compile_cache=False), {}
    return Workload(name, title, data, ours(), peers, error, within=within, new_processes=True, **targets)


LEVELS = (3, 5, 8, 12, 30)
SMALL = {"2k": 2000, "20k": 20_000, "100k": 100_000}
WORKLOADS = [
    *(of_fit(name, rows, 20, must=1, goal=3) for name, rows in SMALL.items()),
    *(of_fit(f"{name}-categories", rows, 15, LEVELS, must=1, goal=3) for name, rows in SMALL.items()),
    of_fit("300k", 300_000, 30, must=2, goal=4),
    of_fit("1M", 1_000_000, 50, must=4, goal=7),
    of_fit("1M-categories", 1_000_000, 10, fitting.LEVELS, must=1),
    of_fit("1M-uncached", 1_000_000, 50, within=1),
    *(of_estimator(name, rows, 20, must=1, goal=2) for name, rows in SMALL.items()),
    of_estimator("300k", 300_000, 30, must=2, goal=4),
    of_estimator("1M", 1_000_000, 50, must=4, goal=7),
    of_estimator("1M-uncached", 1_000_000, 50, within=1),
]
