"""Follows a synthetic loan book through a downturn. Writes its files to the current folder."""

import datetime as dt

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith

LOANS_A_MONTH = 2_000
# How deep the downturn is in each month of 2025, from 0 to 1.
DEPTH = [0, 0, 0, 0, 0.2, 0.5, 0.8, 1, 1, 1, 1, 1]


def loans(year, month, depth):
    """In a downturn applicants carry more debt, debt hurts more, and the self-employed suffer most."""
    random, count = np.random.default_rng([year, month]), LOANS_A_MONTH
    debt = np.exp(random.normal(-1.3 + 0.3 * depth, 0.35, count))
    income = np.exp(random.normal(10.8 - 0.04 * depth, 0.45, count))
    age = random.integers(21, 70, count)
    late = random.poisson(0.4, count)
    work = random.choice(["salaried", "self-employed", "retired"], count, p=[0.7, 0.2, 0.1])
    log_odds = (
        -2.8
        + (4 + 2 * depth) * (debt - 0.29)
        - 0.8 * (np.log(income) - 10.8)
        - 0.015 * (age - 45)
        + 0.55 * late
        + (0.2 + 1.3 * depth) * (work == "self-employed")
    )
    return pl.DataFrame(
        {
            "issued": [dt.date(year, month, day) for day in random.integers(1, 29, count)],
            "debt_ratio": debt.round(3),
            "income": income.round(-2),
            "age": age,
            "late_payments": late,
            "employment": work,
            "defaulted": (random.random(count) < expit(log_odds)).astype(int),
        }
    )


def main():
    history = pl.concat(loans(2024, month, 0) for month in range(1, 13))
    fit = oddsmith.fit(
        history, formula="defaulted ~ debt_ratio + log(income) + age + late_payments + employment"
    )
    fit.validate()
    fit.save("model.json")
    model = oddsmith.load("model.json")

    print("Each month's applications, before any outcome is known")
    months = [loans(2025, month, depth) for month, depth in enumerate(DEPTH, 1)]
    for batch in months[:8]:
        result = model.monitor(batch.drop("defaulted"))
        first, score = result.columns.row(0, named=True), result.score.row(0, named=True)
        line = f"{batch['issued'][0]:%Y-%m}  {result.status:<8} mean risk {score['probability_batch']:5.1%}"
        if first["status"] != "stable":
            line += f"  {first['column']}: PSI {first['psi']:.2f}, log-odds {first['log_odds_change']:+.2f}"
        print(line)

    print("\nThe same months, once their outcomes are in")
    trend = model.monitor(pl.concat(months[:10]), by="issued", every="month")
    trend.report("downturn.html")
    for period in trend.periods.iter_rows(named=True):
        print(
            "{period}  {status:<8} AUC {auc:.2f}  defaults {observed:.0f}, expected {expected:.0f}".format(
                **period
            )
        )

    print("\nA refit on August to October")
    result = model.monitor(pl.concat(months[7:10]), refit=True)
    print("Changed:", ", ".join(result.coefficients.filter("changed")["term"]))
    for row in result.comparison.iter_rows(named=True):
        print("{model:<13} AUC {auc:.3f}  Brier {brier:.4f}  log loss {log_loss:.4f}".format(**row))
    result.challenger.save("model-challenger.json")

    print("\nNovember and December")
    for name in ("model.json", "model-challenger.json"):
        print(f"{name:<22} {oddsmith.load(name).monitor(pl.concat(months[10:])).status}")


if __name__ == "__main__":
    main()
