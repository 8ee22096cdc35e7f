"""An application scorecard from 124 candidates to sign-off, on a simulated book of loans."""

import sqlite3

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith


def applications(rows, year, seed):
    """Each trait is seen over four windows. Applicants with no bureau record have -999 in all of those columns."""
    rng = np.random.default_rng(seed)
    month, age = rng.integers(1, 13, rows), rng.integers(21, 65, rows)
    income, home = rng.lognormal(9, 0.5, rows).round(-1), rng.choice(["own", "mortgage", "rent"], rows)
    no_record = rng.random(rows) < 0.1
    log_odds = (
        -3.4 - 0.015 * (age - 40) - 0.6 * (np.log(income) - 9) + 0.4 * (home == "rent") + 0.8 * no_record
    )
    book = {"applied": pl.date(year, pl.Series(month), 15), "age": age, "home": home}
    book["income"] = pl.Series(np.where(rng.random(rows) < 0.05, np.nan, income), nan_to_null=True)
    strengths = {
        "arrears": 0.7,
        "enquiries": 0.5,
        "utilisation": 0.45,
        "new_loans": 0.3,
        "cash_advances": 0.2,
    }
    for name, strength in (strengths | {f"other{place}": 0.0 for place in range(25)}).items():
        trait = rng.normal(size=rows)
        log_odds += strength * trait * ~no_record
        for window in (3, 6, 12, 24):
            count = rng.poisson(window / 4 * np.exp(0.8 * trait))
            book[f"{name}_{window}m"] = np.where(no_record, -999, count)
    book["vendor_score"] = (600 - 25 * log_odds + rng.normal(0, 40, rows) + 70 * (month > 5)).round()
    book["old_score"] = (520 - 20 * log_odds + rng.normal(0, 22, rows)).round()
    book["sex"] = rng.choice(["female", "male"], rows)
    return pl.select(**book, bad=(rng.random(rows) < expit(log_odds)).astype(int))


loans = applications(24_000, 2024, seed=0)
options = {"date": "applied", "exclude": ["old_score", "sex"]}

# 1. Look over the candidates.
candidates = oddsmith.screen(loans, "bad", **options)
print(candidates.group_by("reason").len().sort("len"))

# 2. Build the card on January to September, less a test sample. Blank incomes go with the riskiest bin.
binning = oddsmith.Binning(specials=[-999], min_share=0.03, merges={"income": {"missing": "riskiest"}})
card = oddsmith.scorecard(loans, "bad", **options, holdout=0.3, max_terms=10, binning=binning)
card.save_bins("bins.xlsx")  # To edit, and give back as `binning`.

# 3. Choose a cut-off on the out-of-time sample, and see whom it affects.
print(card.cutoffs())
card.set_cutoff(550)
card.set_reasons(
    {name: ("B1", "Payments in arrears") for name in loans.columns if name.startswith("arrears")}
    | {"income": ("A1", "Income too low or not stated")}
)
later = loans.filter(pl.col("applied").dt.month() > 9)
grades = card.grades(later, {"A": 620, "B": 585, "C": 550, "D": None})
swaps = card.swap_sets(later, "old_score")
print(grades, swaps, card.approval_by_group(later, "sex"), sep="\n")

# 4. Hand the validator the document. It may also be .docx or .xlsx.
card.report("scorecard.html", language="zh")
card.save("scorecard.json")

# 5. Deploy it, and check the database's answers.
model = oddsmith.load("scorecard.json")
database = sqlite3.connect(":memory:")
later.to_pandas().to_sql("applications", database)
query = model.export("sql", "scorecard.sql", table="applications")
verification = model.verify(later.hstack(pl.read_database(query, database, infer_schema_length=None)))
print(verification)

# 6. A year on, watch it. Only loans that are six months old count as good or bad.
watch = model.monitor(applications(12_000, 2025, seed=1), by="applied", maturity=6)
watch.report("stability.html", language="zh")
print(watch.periods.select("period", "score_psi", "approval_rate", "ks"))
