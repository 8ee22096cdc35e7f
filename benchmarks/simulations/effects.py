"""How often the 95% intervals of effects hold the truth: python -m benchmarks.simulations.effects [NAME ...]."""

import argparse
from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith
from benchmarks.simulations.coverage import TRUTH, dependent_rows, population, survey, with_gaps, with_outcome

EFFECTS = ("marginal effect", "risk difference", "odds ratio for 2 units", "contrast")
# Added to the intercept, it makes the event rare enough for a case-control study.
RARE = -2.0


@cache
def truth(level=0.0, clustered=False):
    """Each of `EFFECTS`, averaged over a million rows, and their event rate."""
    rng, rows = np.random.default_rng(0), 1_000_000
    table, log_odds = population(rng, rows, rng.normal(0, 0.6, rows) if clustered else 0.0)
    risk, b, c = expit(log_odds + level), TRUTH["group = b"], TRUTH["group = c"]
    in_a = log_odds + level - table["group"].replace_strict({"a": 0.0, "b": b, "c": c}).to_numpy()
    slope, difference = TRUTH["x"] * np.mean(risk * (1 - risk)), np.mean(expit(in_a + b) - expit(in_a))
    return [slope, difference, 2 * TRUTH["x"], b - c], float(risk.mean())


def simple(rng, rows=600):
    return with_outcome(*population(rng, rows), rng)


def case_control(rng, each=300):
    table, log_odds = population(rng, 25 * each)
    return with_outcome(table, log_odds + RARE, rng).group_by("y", maintain_order=True).head(each)


def with_noise(rng):
    """Overfitted, so that Platt's line is well below 1."""
    noise = pl.DataFrame(rng.standard_normal((400, 12)), [f"noise{place}" for place in range(12)])
    return simple(rng, 400).hstack(noise)


# How to fit, and the keywords of `truth`.
SCENARIOS = {
    "plain": (lambda rng: oddsmith.fit(simple(rng), "y"), {}),
    "platt": (lambda rng: oddsmith.fit(with_noise(rng), "y").calibrate("platt"), {}),
    "prevalence": (
        lambda rng: oddsmith.fit(case_control(rng), "y").calibrate(prevalence=truth(RARE)[1]),
        {"level": RARE},
    ),
    "clustered": (lambda rng: oddsmith.fit(dependent_rows(rng), "y", cluster="site"), {"clustered": True}),
    "sampling_weights": (
        lambda rng: oddsmith.fit(survey(rng), "y", weights="weight", weight_type="sampling"),
        {},
    ),
    "imputed": (
        lambda rng: oddsmith.fit(with_gaps(simple(rng), rng), "y", seed=int(rng.integers(2**31))),
        {},
    ),
}


def intervals(fit):
    """The limits of each of `EFFECTS`."""
    effects = fit.marginal_effects(columns=["x", "group"])
    rows = [effects.filter(term="x"), effects.filter(level="b"), fit.odds_ratios(2, columns="x")]
    rows.append(fit.contrast("group[b] - group[c]"))
    return np.array([row.select("ci_low", "ci_high").row(0) for row in rows])


def effect_coverage(name, runs):
    make, options = SCENARIOS[name]
    values = np.array(truth(**options)[0])
    limits = np.array([intervals(make(np.random.default_rng([5, run]))) for run in range(runs)])
    return ((limits[..., 0] <= values) & (values <= limits[..., 1])).mean(axis=0)


CASES = pl.DataFrame({"x": [-1.0, 0.5, 2.0], "z": [0.0, 0.0, -1.0], "group": ["a", "b", "c"]})
# The slope of the new population's log-odds on the old one's. Its intercept is -0.5, and its x is higher.
UPDATES = {"intercept": 1.0, "slope": 0.7}


def update_coverage(method, runs):
    """For a model of 600 rows that is updated on 300: of each coefficient, and of each of `CASES`' probabilities."""
    coefficients = UPDATES[method] * np.array(list(TRUTH.values())) - [0.5, 0, 0, 0, 0]
    design = np.column_stack([np.ones(3), CASES["x"], CASES["z"], *np.eye(3)[1:]])
    values, held = np.r_[coefficients, expit(design @ coefficients)], []
    for run in range(runs):
        rng = np.random.default_rng([6, run])
        table, log_odds = population(rng, 300, shared=0.5)
        new = with_outcome(table, UPDATES[method] * log_odds - 0.5, rng)
        model = oddsmith.fit(simple(rng), "y").update(new, method)
        tables = (model.coefficients(), model.predict(CASES))
        low, high = np.vstack([table.select("ci_low", "ci_high").to_numpy() for table in tables]).T
        held.append((low <= values) & (values <= high))
    return np.mean(held, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join([*SCENARIOS, *UPDATES]))
    parser.add_argument("--runs", type=int, default=1000)
    options = parser.parse_args()
    print("scenario", *EFFECTS, sep=" | ")
    for name in options.names or [*SCENARIOS, *UPDATES]:
        shares = (effect_coverage if name in SCENARIOS else update_coverage)(name, options.runs)
        print(name, *(f"{share:.1%}" for share in shares), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
