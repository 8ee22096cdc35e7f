"""False alarms on clean batches, and detection of a shifted column.

python -m benchmarks.simulations.drift [clean | shifted | outcomes] [--columns N ...] [--rows N ...]

Each batch goes through `Model.monitor`. Models are refitted on fresh rows as the batches go by, since the
baseline is a sample too. Large batches are few, and each is compared with several models.
"""

import argparse

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith

TRAINING_ROWS = (2_000, 20_000)
# By batch size: how many batches are drawn, and how many of the models judge each.
PLAN = {100: (200, 1), 1_000: (200, 1), 10_000: (100, 1), 100_000: (20, 2), 1_000_000: (2, 10)}
MODELS = 20
SHIFT = 0.75
LEVEL_SHARES = np.array([0.45, 0.25, 0.15, 0.08, 0.05, 0.02])
LEVELS = pl.Series(list("abcdef"), dtype=pl.Enum(list("abcdef")))
KINDS = ("normal", "skewed", "count", "category", "rare flag")


def draw(rows, columns, random):
    """Correlated columns of five kinds in turn, and an outcome that the first ten of them drive."""
    frame, latent = {}, random.standard_normal(rows, np.float32)
    log_odds = np.full(rows, -1.0)
    for index in range(columns):
        latent = 0.6 * latent + 0.8 * random.standard_normal(rows, np.float32)
        match KINDS[index % len(KINDS)]:
            case "normal":
                values = latent
            case "skewed":
                values = np.exp(0.7 * latent)
            case "count":
                values = np.floor(np.exp(0.6 * latent + 0.5))
            case "category":
                values = LEVELS.gather(random.choice(len(LEVELS), rows, p=LEVEL_SHARES))
            case "rare flag":
                values = (latent > 1.645).astype(np.float32)
        frame[f"x{index}"] = values
        if index < 10 and isinstance(values, np.ndarray):
            log_odds += (0.5, 0.3, -0.3, 0, 0.4)[index % len(KINDS)] * values
    return pl.DataFrame(frame | {"y": random.random(rows) < expit(log_odds)})


def models(columns):
    random = np.random.default_rng([0, columns])
    sizes = np.resize(TRAINING_ROWS, MODELS)
    return [oddsmith.fit(draw(rows, columns, random), "y") for rows in sizes]


def clean(fits, rows, columns, outcomes=False):
    """Whether each comparison raised the alarm."""
    random, (batches, judges) = np.random.default_rng([1, rows, columns]), PLAN[rows]
    for index in range(batches):
        batch = draw(rows, columns, random)
        for place in range(index * judges, (index + 1) * judges):
            yield fits[place % MODELS].monitor(batch if outcomes else batch.drop("y")).alarm


def shifted(fits, rows, columns):
    """Whether the alarm fired with the shifted column first. Any continuous column may be the one."""
    random = np.random.default_rng([2, rows, columns])
    continuous = [
        f"x{index}" for index in range(columns) if KINDS[index % len(KINDS)] in ("normal", "skewed")
    ]
    for index in range(PLAN[rows][0]):
        name, sign = random.choice(continuous), random.choice([-1, 1])
        batch = draw(rows, columns, random).drop("y")
        result = fits[index % MODELS].monitor(
            batch.with_columns(batch[name] + sign * SHIFT * batch[name].std())
        )
        yield result.alarm and result.columns["column"][0] == name


def with_outcomes(fits, rows, columns):
    return clean(fits, rows, columns, outcomes=True)


STUDIES = {
    "clean": (clean, "false alarms", list(PLAN)),
    "shifted": (shifted, "detected and ranked first", [1_000]),
    "outcomes": (with_outcomes, "false alarms with outcomes", [100, 1_000]),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", nargs="?", choices=STUDIES)
    parser.add_argument("--columns", nargs="+", type=int, default=[5, 20, 50, 200])
    parser.add_argument("--rows", nargs="+", type=int, choices=PLAN)
    options = parser.parse_args()
    for columns in options.columns:
        fits = models(columns)
        for study, what, sizes in [STUDIES[options.study]] if options.study else STUDIES.values():
            for rows in options.rows or sizes:
                results = list(study(fits, rows, columns))
                print(
                    f"{columns:>3} columns {rows:>9,} rows  {sum(results)} of {len(results)} {what}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
