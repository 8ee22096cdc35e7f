"""From raw texts to a model, and to probabilities, beside a scikit-learn TF-IDF pipeline.

The two make different columns, so the check is of held-out AUC and not of equal probabilities.
"""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.harness import Contestant, Workload

C, HELD_OUT, WORDS = 10.0, 2_000, 50_000


def documents(count):
    """About 50 words each, drawn by Zipf's law. The outcome depends on the commonest 300."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (WORDS, 9), np.uint8)
    spellings = pl.Series([bytes(word[: rng.integers(3, 10)]).decode() for word in letters])
    rows = np.repeat(np.arange(count + HELD_OUT), rng.integers(10, 90, count + HELD_OUT))
    words = (WORDS ** rng.random(len(rows))).astype(int) - 1
    effects = np.pad(rng.normal(0, 0.8, 280), (20, WORDS - 300))
    frame = (
        pl.DataFrame({"row": rows, "text": spellings[words]})
        .group_by("row", maintain_order=True)
        .agg(pl.col("text").str.join(" "))
        .select("text", y=rng.random(count + HELD_OUT) < expit(np.bincount(rows, effects[words])))
    )
    return frame.head(count), frame.tail(HELD_OUT)


def our_model(training):
    import oddsmith

    ridge = oddsmith.Penalty("ridge", strength=1 / (C * len(training)))
    model = oddsmith.fit(training, "y", text="text", penalty=ridge)
    return lambda texts: model.predict({"text": texts[0]} if len(texts) == 1 else pl.DataFrame([texts]))[
        "probability"
    ]


def pipeline_model(training):
    """Words and pairs only, which is less work than ours."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, max_features=100_000, sublinear_tf=True),
        LogisticRegression(C=C, solver="liblinear", dual=True),
    ).fit(training["text"].to_list(), training["y"].to_numpy())
    return lambda texts: model.predict_proba(texts.to_list())[:, 1]


def fitting(build, data, _):
    return lambda: build(data[0])(data[1]["text"])


def scoring(count, build, data, _):
    return partial(build(data[0]), data[1]["text"].sample(count, with_replacement=True, seed=0))


def auc_shortfall(data, probabilities):
    from sklearn.metrics import roc_auc_score

    return 1 - roc_auc_score(data[1]["y"], probabilities)


def beside_pipeline(name, title, count, task, **check):
    ours, peer = (Contestant(partial(task, build)) for build in (our_model, pipeline_model))
    return Workload(name, title, partial(documents, count), ours, {"scikit-learn pipeline": peer}, **check)


CHECK = {"error": auc_shortfall, "allowed": 0.2}
WORKLOADS = [
    beside_pipeline("text", "Free text: fit 200,000 documents of 50 words", 200_000, fitting, **CHECK),
    beside_pipeline("text-small", "Free text: fit 5,000 documents", 5_000, fitting, **CHECK),
    beside_pipeline("text-score", "Free text: score 100,000 documents", 20_000, partial(scoring, 100_000)),
    beside_pipeline("text-one", "Free text: score one document", 20_000, partial(scoring, 1)),
]
