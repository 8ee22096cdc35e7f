"""`predict`, `explain` and `reasons` beside the equivalent scikit-learn pipeline."""

from functools import partial

import numpy as np

from benchmarks import synthetic
from benchmarks.harness import Contestant, Workload

TRAINING_ROWS = 20_000
LEVELS = (2, 3, 4, 5, 6, 8, 10, 12)


def rows(count, text=True):
    frame = synthetic.table(max(count, TRAINING_ROWS), 12, LEVELS)
    if text:
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, "str"))
    return frame.head(TRAINING_ROWS), frame.head(count).drop(columns="y")


def ours(data, _, method="predict", **options):
    import oddsmith

    model, new = oddsmith.fit(data[0], "y"), data[1]
    new = new.to_dict("records")[0] if len(new) == 1 else new
    if method != "predict":
        return partial(getattr(model, method), new)
    return lambda: model.predict(new, **options)["probability"]


def pipeline(data, _):
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    training, new = data
    numbers, categories = list(new.select_dtypes("number")), list(new.select_dtypes(exclude="number"))
    model = make_pipeline(
        make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(drop="first"), categories)),
        LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10),
    ).fit(training.drop(columns="y"), training["y"])
    records = new.to_dict("records") if len(new) == 1 else None
    return lambda: model.predict_proba(pd.DataFrame(records) if records else new)[:, 1]


def differs(data, probabilities):
    return np.abs(np.asarray(probabilities[:1000]) - pipeline((data[0], data[1].head(1000)), None)()).max()


def beside_pipeline(name, title, data, must=None, **options):
    peers = {"scikit-learn pipeline": Contestant(pipeline)}
    return Workload(name, title, data, Contestant(partial(ours, **options)), peers, differs, 1e-7, must)


MILLION = partial(rows, 1_000_000)
WORKLOADS = [
    beside_pipeline(
        "score", "probabilities for 1M rows, 12 numbers and 8 text columns", MILLION, 3, intervals=False
    ),
    beside_pipeline(
        "score-categorical",
        "the same from pandas categoricals",
        partial(MILLION, text=False),
        3,
        intervals=False,
    ),
    beside_pipeline("score-intervals", "the same with intervals, which the peer does not give", MILLION),
    beside_pipeline("score-small", "1,000 rows", partial(rows, 1000), intervals=False),
    beside_pipeline("score-medium", "25,000 rows", partial(rows, 25_000), intervals=False),
    beside_pipeline("score-one", "one row as a dict, with its interval", partial(rows, 1), 20),
    Workload("explain", "contributions for 1M rows", MILLION, Contestant(partial(ours, method="explain"))),
    Workload(
        "reasons", "four worded reasons for 1M rows", MILLION, Contestant(partial(ours, method="reasons"))
    ),
]
