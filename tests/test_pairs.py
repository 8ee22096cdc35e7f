"""Every pair of options goes through the whole product correctly, or is refused at once with the reason."""

import itertools
import sqlite3
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import oddsmith
from oddsmith import OddsmithError
from oddsmith.progress import listen
from tests.synthetic import assert_same_table, loans

OPTIONS = {
    "weights": {"weights": "count", "weight_type": "frequency"},
    "survey": {"weights": "survey", "weight_type": "sampling"},
    "offset": {"offset": "prior"},
    "clusters": {"cluster": "branch"},
    "imputation": {"missing": "impute", "imputations": 3},
    "firth": {"method": "firth"},
    "penalty": {"penalty": oddsmith.Penalty("ridge", 0.01)},
    "multiclass": {"target": "grade", "multiclass": "softmax"},
    "text": {"text": "comment"},
    "codes": {},
    "indicator": {"missing": "indicator"},
    "scorecard": {},
    "calibration": {},
    "streaming": {"memory": "100kB"},
}
REFUSED = {
    ("offset", "multiclass"): "offset",
    ("imputation", "scorecard"): "is a bin of its own",
    ("imputation", "streaming"): "in memory",
    ("indicator", "scorecard"): "is a bin of its own",
    ("firth", "penalty"): "cannot go with",
    ("firth", "multiclass"): "two classes",
    ("firth", "text"): "cannot go with",
    ("penalty", "scorecard"): "scorecard",
    ("multiclass", "scorecard"): "scorecard",
    ("multiclass", "calibration"): "class",
    ("text", "scorecard"): "scorecard",
    ("text", "streaming"): "in memory",
    ("scorecard", "streaming"): "in memory",
}
_ONE_KEYWORD = [("weights", "survey"), ("imputation", "indicator")]
PAIRS = [pair for pair in itertools.combinations(OPTIONS, 2) if pair not in _ONE_KEYWORD]


@cache
def table(seed, pair):
    data, rng = loans(900, seed), np.random.default_rng(seed)
    words = np.array(["paid on time", "called twice", "逾期 late again"])[
        rng.binomial(2, 0.4 + 0.2 * data["y"].to_numpy())
    ]
    data = data.with_columns(
        comment=np.char.add(words, [f" w{a} w{b}" for a, b in rng.integers(0, 30, (900, 2))]),
        branch=rng.integers(0, 150, 900),
    )
    if {"imputation", "indicator"} & set(pair):
        data = data.with_columns(age=pl.when(pl.Series(rng.random(900) > 0.15)).then("age"))
    if "codes" in pair:
        data = data.with_columns(age=pl.when(pl.Series(rng.random(900) < 0.1)).then(-999).otherwise("age"))
    return data


def build(pair, data, **changes):
    options = (
        {"target": "y", "features": ["age", "region", "plan"]} | OPTIONS[pair[0]] | OPTIONS[pair[1]] | changes
    )
    fit = (oddsmith.scorecard if "scorecard" in pair else oddsmith.fit)(data, **options)
    return fit.calibrate("platt") if "calibration" in pair else fit


def probabilities(frame):
    return frame.select(pl.selectors.starts_with("probability")).to_numpy()


def in_sqlite(query, data):
    connection = sqlite3.connect(":memory:")
    data.to_pandas().to_sql("data", connection)
    cursor = connection.execute(query)
    scored = pl.DataFrame(cursor.fetchall(), [column[0] for column in cursor.description], orient="row")
    connection.close()
    return scored


@pytest.mark.parametrize("pair", REFUSED, ids="+".join)
def test_refused(pair, tmp_path):
    table(0, pair).write_parquet(tmp_path / "rows.parquet")
    steps = set()
    with listen(lambda task, *_: steps.add(str(task))), pytest.raises(OddsmithError, match=REFUSED[pair]):
        build(pair, tmp_path / "rows.parquet")
    assert steps <= ({"Reading", "Fitting"} if "calibration" in pair else set())


@pytest.mark.parametrize("pair", [pair for pair in PAIRS if pair not in REFUSED], ids="+".join)
def test_works(pair, tmp_path):
    data, new = (table(seed, pair) for seed in (0, 1))
    data.write_parquet(tmp_path / "rows.parquet")
    fit = build(pair, tmp_path / "rows.parquet")

    if "streaming" in pair:
        assert_same_table(
            fit.coefficients(), build(pair, data, memory=None).coefficients(), 1e-9, ["estimate"]
        )
    elif "weights" in pair and not {"imputation", "text"} & set(pair):
        repeated = build(
            pair, data[np.repeat(np.arange(len(data)), data["count"])], weights=None, weight_type=None
        )
        assert_same_table(fit.coefficients(), repeated.coefficients(), 1e-7, ["estimate"])

    validated, fresh = (
        fit.validate(**{} if "streaming" in pair else {"folds": 3, "repeats": 1}),
        fit.evaluate(new),
    )
    losses = [result.metrics.filter(metric="log_loss")["estimate"].item() for result in (validated, fresh)]
    assert losses[0] == pytest.approx(losses[1], abs=0.08)
    fit.report(tmp_path / "report.html", language="zh" if len(pair[0]) % 2 else "en")
    assert "region" in (tmp_path / "report.html").read_text(encoding="utf-8")

    fit.save(tmp_path / "model.json")
    model, predicted = oddsmith.load(tmp_path / "model.json"), fit.predict(new)
    assert model.predict(new).equals(predicted)
    assert model.coefficients().equals(fit.coefficients())
    assert "region" in str(model.summary())

    sums = (
        model.explain(new)
        .group_by(pl.exclude("term", "contribution"), maintain_order=True)
        .agg(pl.sum("contribution"))
    )
    np.testing.assert_allclose(sums["contribution"], logit(probabilities(predicted)).ravel(), atol=1e-10)
    if "text" in pair:
        with pytest.raises(OddsmithError, match="comment"):
            model.export("sql")
    else:
        np.testing.assert_allclose(
            probabilities(in_sqlite(model.export("sql"), new)), probabilities(predicted), atol=1e-9
        )
    assert not model.monitor(new).alarm
    assert model.monitor(new.with_columns(pl.col("age") + 25)).alarm
