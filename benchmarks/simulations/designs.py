"""How often 95% intervals cover, and 5% tests reject, in the four designs: python -m benchmarks.simulations.designs."""

import argparse
from functools import cache, partial

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith

SLOPES = {"x": 0.6, "z": -0.5}
SD = 0.8


def _covers(table, column, truths):
    rows = {row[column]: row for row in table.to_dicts()}
    return {name: rows[name]["ci_low"] <= truth <= rows[name]["ci_high"] for name, truth in truths.items()}


def _predictors(rng, rows, z=None):
    table = pl.DataFrame({"x": rng.normal(size=rows), "z": rng.integers(0, 2, rows) if z is None else z})
    return table, table.to_numpy() @ list(SLOPES.values())


def ordinal(rows, rng):
    table, log_odds = _predictors(rng, rows)
    table = table.with_columns(y=np.digitize(log_odds + rng.logistic(size=rows), [-1.5, 0, 1]))
    fit = oddsmith.fit(table, "y", multiclass="ordinal")
    rejects = fit.proportional_odds_test()["p_value"][0] < 0.05
    return _covers(fit.coefficients(), "term", SLOPES) | {"test rejects": rejects}


def matched(sets, cases, controls, rng):
    """Each set has its own risk, and is drawn again until it has so many cases."""
    size = cases + controls
    table, log_odds = _predictors(rng, sets * size)
    chances, y = expit(log_odds.reshape(sets, size) + rng.normal(size=(sets, 1))), np.zeros((sets, size), int)
    while (wrong := y.sum(axis=1) != cases).any():
        y[wrong] = rng.random((wrong.sum(), size)) < chances[wrong]
    table = table.with_columns(y=y.ravel(), set=np.arange(sets * size) // size)
    return _covers(oddsmith.fit(table, "y", matched="set").coefficients(), "term", SLOPES)


@cache
def _population(strata, clusters):
    """The truth is the fit to all of it."""
    rng, size = np.random.default_rng(strata), 20
    cluster = np.arange(strata * clusters * size) // size
    table, log_odds = _predictors(rng, len(cluster), cluster % 2)
    log_odds += (
        0.5 * rng.normal(size=strata * clusters)[cluster] + np.linspace(-1, 1, strata)[cluster // clusters]
    )
    table = table.with_columns(y=rng.binomial(1, expit(log_odds)))
    truths = dict(oddsmith.fit(table, "y").coefficients().select("term", "estimate").rows())
    return table.with_columns(stratum=cluster // clusters, cluster=cluster), truths


def survey(strata, drawn, clusters, rng):
    """Every other stratum gives twice as many clusters."""
    population, truths = _population(strata, clusters)
    counts = drawn * (1 + np.arange(strata) % 2)
    chosen = [at * clusters + rng.choice(clusters, count, replace=False) for at, count in enumerate(counts)]
    sample = population.filter(pl.col("cluster").is_in(np.concatenate(chosen)))
    sample = sample.with_columns(weight=clusters / counts[sample["stratum"].to_numpy()], size=clusters)
    fit = oddsmith.fit(sample, "y", strata="stratum", cluster="cluster", weights="weight", fpc="size")
    return _covers(fit.coefficients(), "term", {name: truths[name] for name in SLOPES})


def multilevel(groups, size, sd, rng):
    """`z` is the same throughout a group."""
    group = np.arange(groups * size) // size
    table, log_odds = _predictors(rng, len(group), group % 2)
    table = table.with_columns(
        y=rng.binomial(1, expit(log_odds + rng.normal(0, sd, groups)[group])), group=group
    )
    fit = oddsmith.fit(table, "y", random_intercept="group")
    covered, figures = _covers(fit.coefficients(), "term", SLOPES), fit.statistics()
    if sd == 0:
        return covered | {"test rejects": figures["random_p_value"] < 0.05}
    return covered | {"sd": figures["random_sd_low"] <= sd <= figures["random_sd_high"]}


SCENARIOS = {
    "Ordinal, 100 rows": partial(ordinal, 100),
    "Ordinal, 1,000 rows": partial(ordinal, 1000),
    "Matched, 100 pairs": partial(matched, 100, 1, 1),
    "Matched, 40 sets of 2:3": partial(matched, 40, 2, 3),
    "Survey, 10 strata of 2 or 4 clusters in 100": partial(survey, 10, 2, 100),
    "Survey, 6 strata of 5 or 10 clusters in 20": partial(survey, 6, 5, 20),
    "Random intercept, 6 groups of 100": partial(multilevel, 6, 100, SD),
    "Random intercept, 10 groups of 40": partial(multilevel, 10, 40, SD),
    "Random intercept, 20 groups of 30": partial(multilevel, 20, 30, SD),
    "Random intercept, 40 groups of 15": partial(multilevel, 40, 15, SD),
    "Random intercept, 200 groups of 3": partial(multilevel, 200, 3, SD),
    "Random intercept, 50 groups of 15 that do not differ": partial(multilevel, 50, 15, 0),
    "Random intercept, 10 groups of 40 that barely differ": partial(multilevel, 10, 40, 0.2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    for name, run in SCENARIOS.items():
        if given.only in name:
            shares = pl.DataFrame([run(np.random.default_rng([17, at])) for at in range(given.runs)]).mean()
            print(
                name,
                *(f"{key} {share:.1%}" for key, share in shares.row(0, named=True).items()),
                sep=" | ",
                flush=True,
            )


if __name__ == "__main__":
    main()
