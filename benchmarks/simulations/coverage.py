"""How often 95% intervals hold the truth: python -m benchmarks.simulations.coverage [NAME ...]."""

import argparse

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr

import oddsmith
from benchmarks.simulations.checks import sound

TRUTH = {"(Intercept)": -1.0, "x": 0.7, "z": -0.5, "group = b": 0.4, "group = c": -0.4}
INTERACTION = 0.6


def population(rng, rows, shared=0.0):
    """Correlated predictors, and their true log-odds. `shared` is a part of x that rows have in common."""
    z = rng.standard_normal(rows)
    group = np.digitize(0.6 * z + rng.standard_normal(rows), [-0.4, 0.6])
    x = 0.5 * z + 0.3 * (group == 1) + 0.8 * rng.standard_normal(rows) + shared
    design = np.column_stack([np.ones(rows), x, z, group == 1, group == 2])
    table = pl.DataFrame({"x": x, "z": z, "group": np.array(["a", "b", "c"])[group]})
    return table, design @ list(TRUTH.values())


def with_outcome(table, log_odds, rng):
    return table.with_columns(y=rng.random(len(table)) < expit(log_odds))


def with_gaps(table, rng, columns=("x", "group")):
    """About a quarter of each column goes, more often with the event and with a high z."""
    chance = expit(-1.7 + 1.2 * table["y"].to_numpy() + 0.7 * table["z"].to_numpy())
    return table.with_columns(
        pl.when(pl.Series(rng.random(len(table)) > chance)).then(name).alias(name) for name in columns
    )


def plain(rng):
    return oddsmith.fit(with_outcome(*population(rng, 600), rng), "y")


def dependent_rows(rng, clusters=100, size=8):
    """A Gaussian copula ties a cluster's outcomes together, and leaves each row's own probability as it was."""
    member = np.repeat(np.arange(clusters), size)
    table, log_odds = population(rng, len(member), rng.normal(0, 0.6, clusters)[member])
    latent = np.sqrt(0.4) * rng.standard_normal(clusters)[member] + np.sqrt(0.6) * rng.standard_normal(
        len(member)
    )
    return table.with_columns(y=logit(ndtr(latent)) < log_odds, site=member)


def clustered(rng):
    return oddsmith.fit(dependent_rows(rng), "y", cluster="site")


def survey(rng):
    """Events, and rows with a high z, are more likely to be sampled."""
    table = with_outcome(*population(rng, 4000), rng)
    chance = expit(-1.8 + 1.2 * table["y"].to_numpy() + 0.3 * table["z"].to_numpy())
    return table.with_columns(weight=1 / chance).filter(rng.random(len(table)) < chance)


def sampling_weights(rng):
    return oddsmith.fit(survey(rng), "y", weights="weight", weight_type="sampling")


def imputed(rng):
    return oddsmith.fit(
        with_gaps(with_outcome(*population(rng, 600), rng), rng), "y", seed=int(rng.integers(2**31))
    )


def complete_rows_only(rng):
    """What imputation is for: with these gaps, dropping the incomplete rows is biased."""
    return oddsmith.fit(with_gaps(with_outcome(*population(rng, 600), rng), rng), "y", missing="drop")


def imputed_clusters(rng):
    return oddsmith.fit(
        with_gaps(dependent_rows(rng), rng, ["x"]), "y", cluster="site", seed=int(rng.integers(2**31))
    )


def imputed_sampling_weights(rng):
    table, seed = with_gaps(survey(rng), rng, ["x"]), int(rng.integers(2**31))
    return oddsmith.fit(table, "y", weights="weight", weight_type="sampling", seed=seed)


def imputed_interaction(rng):
    table, log_odds = population(rng, 800)
    log_odds += INTERACTION * (table["x"] * table["z"]).to_numpy()
    table = with_gaps(with_outcome(table, log_odds, rng), rng, ["x"])
    return oddsmith.fit(table, formula="y ~ x * z + group", seed=int(rng.integers(2**31)))


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        plain,
        clustered,
        sampling_weights,
        imputed,
        complete_rows_only,
        imputed_clusters,
        imputed_sampling_weights,
        imputed_interaction,
    )
}


def coverage(scenario, runs):
    """The share of runs whose interval holds the truth, by coefficient."""
    truth, held = TRUTH | {"x:z": INTERACTION}, {}
    for run in range(runs):
        table = scenario(np.random.default_rng([4, run])).coefficients()
        for term, level, low, high in table.select("term", "level", "ci_low", "ci_high").iter_rows():
            name = term if level is None else f"{term} = {level}"
            held[name] = held.get(name, 0) + (low <= truth[name] <= high)
    return {name: count / runs for name, count in held.items()}


MEASURES = ("auc", "average_precision", "brier", "log_loss", "calibration_slope", "recall", "f1")
# The rows, the predictors, the strength of their effect, the intercept, and the keywords of `validate`.
VALIDATIONS = {
    "validated_small": (200, 3, 1.2, -0.3, {}),
    "validated_large": (1000, 10, 1.2, -0.3, {}),
    "validated_overfitted": (200, 10, 1.2, -0.3, {}),
    "validated_rare": (500, 5, 1.0, -2.8, {}),
    "validated_noise": (300, 5, 0.0, -0.3, {}),
    "validated_bootstrap": (200, 3, 1.2, -0.3, {"bootstrap": 50}),
}


def validated_coverage(name, runs, new_rows=50_000):
    """The share of runs whose interval holds the fitted model's value on new rows, by measure."""
    rows, columns, strength, intercept, options = VALIDATIONS[name]
    new, held = sound(new_rows, columns, 0, strength, intercept), {measure: [] for measure in MEASURES}
    for run in range(runs):
        fit = oddsmith.fit(sound(rows, columns, 1000 + run, strength, intercept), "y")
        estimates, truth = fit.validate(**options).estimates, fit.evaluate(new).estimates
        for measure in MEASURES:
            held[measure].append(estimates[measure].low <= truth[measure].value <= estimates[measure].high)
    return {measure: np.mean(hits) for measure, hits in held.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join([*SCENARIOS, *VALIDATIONS]))
    parser.add_argument("--runs", type=int, default=1000)
    options = parser.parse_args()
    for name in options.names or [*SCENARIOS, *VALIDATIONS]:
        runs = options.runs
        shares = coverage(SCENARIOS[name], runs) if name in SCENARIOS else validated_coverage(name, runs)
        each = ", ".join(f"{coefficient} {share:.1%}" for coefficient, share in shares.items())
        print(f"{name}: {np.mean(list(shares.values())):.1%} ({each})", flush=True)


if __name__ == "__main__":
    main()
