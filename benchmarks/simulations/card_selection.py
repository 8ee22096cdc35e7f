"""Held-out AUC of a card of at most 15 terms beside optbinning's and toad's, on the same ten splits.

python -m benchmarks.simulations.card_selection [CONTESTANT ...]

Taiwan and HMEQ are read from the folder ODDSMITH_TEST_DATA. The defaults were chosen on the seeds from 100.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.card_peers import optbinning_forward, toad_stepwise
from benchmarks.loan_book import loan_book

MOST_TERMS = 15
SEEDS = range(10)


def data_sets(book_seed=0):
    folder = Path(os.environ["ODDSMITH_TEST_DATA"])
    taiwan = pd.read_csv(folder / "taiwan.csv.gz").drop(columns="ID")
    hmeq = pd.read_csv(folder / "hmeq.csv.gz")
    yield "Taiwan", taiwan.rename(columns={"default.payment.next.month": "y"})
    yield (
        "HMEQ",
        hmeq.drop(columns="BAD")
        .assign(y=hmeq["BAD"] == hmeq["BAD"].value_counts().idxmin())
        .astype({"y": int}),
    )
    yield "Wide book", loan_book(20_000, 120, book_seed)


def oddsmith_card(train, most):
    """By the whole-number score, which is what a lender would use."""
    import oddsmith

    card = oddsmith.scorecard(train, "y", max_terms=most)
    return lambda frame: -card.predict(frame, unseen="average")["score"]


CONTESTANTS = {"oddsmith": oddsmith_card, "optbinning": optbinning_forward, "toad": toad_stepwise}


def split_aucs(frame, build, seeds=SEEDS):
    splits = (
        train_test_split(frame, test_size=0.3, stratify=frame["y"], random_state=seed) for seed in seeds
    )
    return np.array([roc_auc_score(test["y"], build(train, MOST_TERMS)(test)) for train, test in splits])


def main():
    warnings.simplefilter("ignore")
    for name, frame in data_sets():
        for contestant in sys.argv[1:] or CONTESTANTS:
            print(f"{name}: {contestant} {split_aucs(frame, CONTESTANTS[contestant]).mean():.4f}", flush=True)


if __name__ == "__main__":
    main()
