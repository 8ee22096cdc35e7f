"""Stores what this release saves, for later code to open: python -m tests.released.snapshot

It is run once, at the commit of a release. The files say what the release did, so a failing test is no reason to
make them again.
"""

import io
import json
import pickle

import numpy as np
import polars as pl

import oddsmith
from tests.released import cases
from tests.released.store import NEW_ROWS, PROTOCOL, parquet, table, write_archive
from tests.support import DATA

FEATURES = ["age", "region", "plan"]
# One for each part of a model file that format 1 lacks, and for the parts that most files have.
MODELS = {
    "plain": {},
    "codes": {"features": ["coded", "region"]},
    "imputed": {"features": ["gappy", "region"], "missing": "impute", "imputations": 2},
    "indicator": {"features": ["gappy", "region"], "missing": "indicator"},
    "firth": {"method": "firth"},
    "absorbed": {"features": ["age", "shop"], "method": "firth", "safeguards": False},
    "no-intercept": {"features": None, "formula": "y ~ 0 + spline(age, 3) + plan"},
    "bounds": {"bounds": {"age": (None, 0)}},
    "text": {"text": "comment"},
    "softmax": {"target": "grade", "multiclass": "softmax"},
    "ordinal": {"target": "stage", "multiclass": "ordinal"},
    "matched": {"matched": "set"},
    "survey": {"weights": "survey", "weight_type": "sampling", "cluster": "branch", "strata": "stratum"},
    "random-intercept": {"random_intercept": "ward"},
}
ESTIMATORS = {
    "LogisticRegression": {},
    "LogisticRegressionCV": cases.SEARCH | {"l1_ratios": [0.0], "use_legacy_attributes": False},
    "TableClassifier": {},
}


def study(seed):
    data, rng = table(seed), np.random.default_rng([seed, 1])
    count, ward = len(data), rng.integers(0, 30, len(data))
    y = data["y"].to_numpy() | ((ward % 3 == 0) & (rng.random(count) < 0.4))
    return data.with_columns(
        y=y,
        stage=2 * y + rng.integers(0, 2, count),
        set=np.arange(count) // 5,
        ward=ward,
        stratum=pl.col("branch") % 6,
        shop=np.char.add("shop ", (np.arange(count) % 210).astype(str)),
        coded=pl.when(pl.Series(rng.random(count) < 0.1)).then(-999).otherwise("age"),
        gappy=pl.when(pl.Series(rng.random(count) > 0.1 + 0.3 * y)).then("age"),
    )


def model_answers(model, new):
    return cases.plain({"predictions": model.predict(new), "coefficients": model.coefficients()})


def estimator_answers(estimator, new):
    return cases.plain(estimator.predict_proba(new.select(cases.NUMBERS).to_pandas()))


def main():
    training, new = study(0), study(1).head(NEW_ROWS)
    options = {"target": "y", "features": FEATURES}
    fits = {name: oddsmith.fit(training, **options | changes) for name, changes in MODELS.items()}
    fits["scorecard"] = oddsmith.scorecard(training, **options)
    fits["scorecard"].set_cutoff(490)
    fits["updated"] = fits["plain"].update(study(2), "slope")
    files = {"new.parquet": parquet(new)}
    for name, fit in fits.items():
        fit.save(stream := io.BytesIO())
        files[f"{name}/model.json"] = stream.getvalue()
        files[f"{name}/expected.json"] = json.dumps(model_answers(fit, new))
    for name, parameters in ESTIMATORS.items():
        estimator = getattr(oddsmith, name)(**parameters)
        estimator.fit(training.select(cases.NUMBERS).to_pandas(), training["y"].to_numpy())
        files[f"{name}/estimator.pickle"] = pickle.dumps(estimator, PROTOCOL)
        files[f"{name}/expected.json"] = json.dumps(estimator_answers(estimator, new))
    write_archive(DATA / "released" / oddsmith.__version__ / "snapshot.zip", files)


if __name__ == "__main__":
    main()
