"""python -m benchmarks.real [NAME ...] [--part tuned | held-out] [--keep-peers FILE]. A name may be a pattern.

Each contestant is forked for each set. A peer is stopped as soon as one fit takes far longer than the best so far.
"""

import argparse
import fnmatch
import json
import multiprocessing
import os
import signal
import statistics
import sys
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import sklearn.linear_model  # noqa: F401  Imported before any fork, so that no child is timed doing it.
from scipy import sparse
from threadpoolctl import threadpool_limits

import oddsmith.estimators  # noqa: F401  Likewise.
from benchmarks.harness import PINNED_KERNEL
from benchmarks.real.sets import HELD_OUT, TUNED
from benchmarks.workloads.estimators import Task, excess_objective, ours, scikit_learn, with_best

PARTS = {"tuned": TUNED, "held-out": HELD_OUT}
ALLOWED = 1e-6  # Of the penalised objective.
TOLERANCES = tuple(
    10.0**-digits for digits in range(2, 11)
)  # The first to serve is tried three times looser.
LONGEST_FIT = 3.0
FEW_COEFFICIENTS, MANY_COEFFICIENTS = 400, 3000  # newton-cholesky is tried first, later, or not at all.
# A fit may take this multiple of the best peer's time and this much more, since a forked process starts cold.
PATIENCE, GRACE = 1.5, 0.02
CLOSE = 2  # A peer within this factor of the best on one BLAS thread is also tried on all.
REPEAT_SECONDS, LEAST_REPEATS = 0.06, 2
OUR_WARM_UP = 0.2  # Seconds of our fits, which are too few to repay the kernels.
TOY = Task(np.array([[0.0], [1], [2], [3]]), np.array([0, 1, 0, 1]), {})  # For what a first fit loads.


def peers_for(task):
    """liblinear penalises the intercept, so it reaches the same answer only with a large `intercept_scaling`."""
    is_binary, share = task.y.max() == 1, task.parameters["l1_ratio"]
    peers = {}
    if share == 0:
        solvers, size = ["newton-cg", "lbfgs"], task.X.shape[1] * (1 if is_binary else task.y.max() + 1)
        if size <= MANY_COEFFICIENTS:
            solvers.insert(0 if size <= FEW_COEFFICIENTS else 2, "newton-cholesky")
        peers = {solver: scikit_learn(solver) for solver in solvers}
    if is_binary and share in (0, 1):
        for scaling in (100, 10_000) if share == 0 else (10_000, 100):
            peers[f"liblinear/{scaling}"] = scikit_learn(
                "liblinear", intercept_scaling=scaling, random_state=0
            )
    return peers | {"saga": scikit_learn("saga", random_state=0)}


def in_child(function):
    """Its result from a forked process, or None if that was stopped."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return None
    finally:
        child.join()


def seconds_of(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def best_time(call, seconds=REPEAT_SECONDS):
    times = []
    while sum(times) < seconds or len(times) < LEAST_REPEATS:
        times.append(seconds_of(call))
    return min(times)


def time_peer(task, peer, limit):
    """Its time on one BLAS thread at the loosest tolerance that is accurate enough, and that tolerance."""

    def is_accurate(tolerance):
        call = peer.prepare(task, tolerance)
        signal.setitimer(signal.ITIMER_REAL, limit)  # The signal ends this process.
        answer = call()
        signal.setitimer(signal.ITIMER_REAL, 0)
        return excess_objective(task, answer) <= ALLOWED

    with threadpool_limits(1, "blas"):
        peer.prepare(TOY, 0.1)()
        if tolerance := next(filter(is_accurate, TOLERANCES), None):
            tolerance *= 3 if is_accurate(3 * tolerance) else 1
            return best_time(peer.prepare(task, tolerance)), tolerance
    return None


def best_peer(task):
    """Its time and name. Where none is accurate within `LONGEST_FIT`, that stands for the time."""
    best, found = (LONGEST_FIT, "none"), []
    for name, peer in peers_for(task).items():
        limit = min(LONGEST_FIT, PATIENCE * best[0] + GRACE)
        if result := in_child(partial(time_peer, task, peer, limit)):
            best = min(best, (result[0], name))
            found.append((name, peer, *result))
    for name, peer, seconds, tolerance in found:
        if seconds < CLOSE * best[0] and name.startswith(("newton", "lbfgs")):
            best = min(best, (in_child(partial(best_time, peer.prepare(task, tolerance))), name))
    return best


def time_ours(task):
    """The first call, the best warm one, and the task with its least objective."""
    call = ours()(task, None)
    first, warm = seconds_of(call), best_time(call, OUR_WARM_UP)
    solved = with_best(task)
    if (excess := excess_objective(solved, call())) > ALLOWED:
        raise AssertionError(f"oddsmith is off by {excess:.2g}")
    return first, warm, solved.best


def run(one, kept):
    """Prints a line, and returns the peer's time over ours."""
    task = one.task()
    first, warm, least = in_child(partial(time_ours, task))
    if one.name not in kept:
        kept[one.name] = best_peer(replace(task, best=least))
    seconds, peer = kept[one.name]
    shape = "{} x {}".format(*task.X.shape) + (" CSR" if sparse.issparse(task.X) else "")
    print(
        f"{one.name:<18}{shape:>20}{task.y.max() + 1:>8}{one.C:>6g}{one.l1_ratio:>5g}{first * 1e3:>9.1f}"
        f"{warm * 1e3:>9.2f}{seconds * 1e3:>9.2f}  {peer:<16}{seconds / warm:>6.2f}",
        flush=True,
    )
    return seconds / warm


def summarise(title, ratios):
    if ratios:
        worst = min(ratios, key=ratios.get)
        print(
            f"{title}, {len(ratios)} sets: geometric mean {statistics.geometric_mean(ratios.values()):.2f}x, "
            f"median {statistics.median(ratios.values()):.2f}x, worst {ratios[worst]:.2f}x ({worst.name})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"])
    parser.add_argument("--part", choices=PARTS)
    parser.add_argument("--keep-peers", type=Path, help="a file of the peers' times, to be read and added to")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    scikit_learn("lbfgs").prepare(TOY, 0.1)()
    file, ratios = options.keep_peers, {}
    kept = json.loads(file.read_text()) if file and file.exists() else {}
    print(f"{'set':<18}{'shape':>20} classes     C   L1 first ms  warm ms  peer ms  {'peer':<16} ratio")
    for part in [options.part] if options.part else PARTS:
        for one in PARTS[part]:
            if any(fnmatch.fnmatch(one.name, pattern) for pattern in options.names):
                try:
                    ratios[one] = run(one, kept)
                except (FileNotFoundError, ModuleNotFoundError) as error:
                    print(f"{one.name:<18}left out: {error}")
                if file:
                    file.write_text(json.dumps(kept))
        summarise(part, {one: ratio for one, ratio in ratios.items() if one in PARTS[part]})
    summarise("L2 alone", {one: ratio for one, ratio in ratios.items() if one.l1_ratio == 0})
    summarise("all", ratios)


if __name__ == "__main__":
    if any(name in os.environ for name in PINNED_KERNEL):
        environment = {name: value for name, value in os.environ.items() if name not in PINNED_KERNEL}
        os.execve(sys.executable, sys.orig_argv, environment)
    main()
