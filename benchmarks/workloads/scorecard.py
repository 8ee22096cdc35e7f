"""Building a scorecard, from a data frame to its points table."""

from functools import partial

import numpy as np

from benchmarks import synthetic
from benchmarks.card_peers import optbinning_forward
from benchmarks.harness import Contestant, Workload
from benchmarks.loan_book import loan_book

_MOST_TERMS = 15


def applications(rows):
    """15 numbers, three of them with gaps, and 5 categories."""
    frame = synthetic.table(rows, 15, (3, 5, 8, 12, 50), event_rate=0.08)
    rng = np.random.default_rng(1)
    for name in ("x0", "x5", "x10"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.07)
    return frame


def optbinning_scorecard(frame):
    """With its default binning, and bins of their own for gaps, as ours has."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    predictors = frame.drop(columns="y")
    categorical = list(predictors.select_dtypes(exclude="number"))
    card = Scorecard(
        BinningProcess(list(predictors), categorical_variables=categorical),
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    )
    return card.fit(predictors, frame["y"], metric_missing="empirical")


def ours(frame, _):
    import oddsmith

    return lambda: oddsmith.scorecard(frame, "y").points()


def optbinning(frame, _):
    return lambda: optbinning_scorecard(frame).table()


def ours_selected(frame, _):
    import oddsmith

    return lambda: oddsmith.scorecard(frame, "y", max_terms=_MOST_TERMS).points()


def optbinning_selected(frame, _):
    return lambda: optbinning_forward(frame, _MOST_TERMS)(frame.head(1))


WORKLOADS = [
    Workload(
        name,
        f"Scorecard: {rows:,} rows, 15 numeric and 5 categorical columns",
        partial(applications, rows),
        Contestant(ours),
        {"optbinning": Contestant(optbinning)},
        must=must,
    )
    for name, rows, must in (("scorecard", 1_000_000, 3), ("scorecard-small", 5_000, None))
]
WORKLOADS.append(
    Workload(
        "scorecard-wide",
        f"Scorecard: 50,000 rows, 300 candidates down to {_MOST_TERMS}",
        partial(loan_book, 50_000),
        Contestant(ours_selected),
        {"optbinning": Contestant(optbinning_selected)},
        must=10,
        within=10,
    )
)
