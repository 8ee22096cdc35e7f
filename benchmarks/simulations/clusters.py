"""How often tests reject at 5% where nothing has an effect: python -m benchmarks.simulations.clusters."""

import argparse

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith

# Clusters, predictors, and the standard deviations of the logarithms of the clusters' sizes and of the weights.
SCENARIOS = [
    (10, 3, 0.0, 0.0),
    (10, 6, 0.6, 0.5),
    (15, 5, 0.6, 0.0),
    (20, 10, 0.3, 0.5),
    (20, 10, 0.8, 0.5),
    (30, 3, 0.3, 0.0),
    (30, 3, 0.6, 0.0),
    (30, 3, 1.0, 0.0),
    (30, 15, 0.0, 0.5),
    (30, 15, 0.6, 0.5),
    (40, 15, 1.0, 0.5),
    (50, 8, 0.6, 0.0),
    (50, 15, 0.3, 0.5),
    (100, 15, 0.6, 0.5),
]


def clustered(rng, clusters, predictors, size_spread=0.0, weight_spread=0.0, size=40):
    """`x0` is the same throughout a cluster. The other predictors, and the risk, have a part that is."""
    sizes = np.maximum(3, size * rng.lognormal(0, size_spread, clusters)).astype(int)
    ward = np.repeat(np.arange(clusters), sizes)
    values = rng.normal(size=(len(ward), predictors)) + 0.5 * rng.normal(size=(clusters, predictors))[ward]
    values[:, 0] = ward % 2
    y = rng.random(len(ward)) < expit(0.7 * rng.normal(size=clusters) - 0.5)[ward]
    table = pl.DataFrame(values, [f"x{place}" for place in range(predictors)])
    return table.with_columns(y=y * 1, ward=ward, weight=rng.lognormal(0, weight_spread, len(y)))


def rejections(scenario, runs):
    """The shares for `x0`, `x1` and the whole model."""
    p_values = []
    for run in range(runs):
        table = clustered(np.random.default_rng([7, run]), *scenario)
        fit = oddsmith.fit(table, "y", cluster="ward", weights="weight", weight_type="sampling")
        p_values.append([*fit.coefficients()["p_value"][1:3], fit.model_test()["p_value"].item()])
    return (np.array(p_values) < 0.05).mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("clusters | predictors | size spread | weight spread | between | within | whole model")
    for scenario in SCENARIOS:
        print(*scenario, *(f"{share:.1%}" for share in rejections(scenario, runs)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
