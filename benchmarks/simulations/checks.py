"""python -m benchmarks.simulations.checks [RUNS]: false findings on sound models, and interval coverage."""

import sys
from collections import Counter

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith

SHAPES = [(200, 3), (1000, 10), (5000, 30)]
COVERED = ("auc", "average_precision", "brier", "log_loss", "calibration_slope", "recall", "f1")


def sound(rows, columns, seed, strength=1.2, intercept=-0.3):
    """Independent columns, a third of them skewed, and an outcome that follows the model exactly."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rows, columns))
    values[:, ::3] = np.expm1(0.7 * values[:, ::3])
    log_odds = values @ np.resize([strength, -strength], columns) / np.sqrt(columns) + intercept
    frame = pl.DataFrame(values, [f"x{index}" for index in range(columns)])
    return frame.with_columns(y=(rng.random(rows) < expit(log_odds)).astype(int))


def false_findings(rows, columns, runs):
    codes = Counter()
    for seed in range(runs):
        fit = oddsmith.fit(sound(rows, columns, seed), "y")
        fit.validate()
        found = {finding.code for finding in fit.findings}
        codes.update(found | ({"any"} if found else set()))
    return {code: count / runs for code, count in codes.most_common()}


def coverage(rows, runs):
    """How often a test set's 95% interval holds the model's value on half a million rows."""
    model = oddsmith.fit(sound(500, 5, 0), "y")
    truth = model.evaluate(sound(500_000, 5, 1)).estimates
    results = [model.evaluate(sound(rows, 5, 2 + seed)).estimates for seed in range(runs)]
    return {
        name: sum(estimates[name].low <= truth[name].value <= estimates[name].high for estimates in results)
        / runs
        for name in COVERED
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    for shape in SHAPES:
        print(
            "Share of sound fits with a finding, {:,} rows by {}:".format(*shape),
            false_findings(*shape, count),
        )
    print("Coverage at 300 rows:", coverage(300, 10 * count))
