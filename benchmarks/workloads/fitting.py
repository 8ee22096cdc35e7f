"""`oddsmith.fit` with its standard errors, beside glum and firthmodels without theirs."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit

from benchmarks import synthetic
from benchmarks.harness import Contestant, Workload
from benchmarks.synthetic import as_polars

TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-8)


def errors_off(frame, coefficients, *, firth=False):
    """The largest Newton step still to take, in standard errors, computed here from the definitions.

    Coefficients are the intercept, the numbers, then each category's levels after its first.
    """
    predictors = frame.drop(columns="y")
    numbers = predictors.select_dtypes("number").to_numpy(dtype=np.float64)
    categories = predictors.select_dtypes(exclude="number").astype("category")
    rows, mean, width = np.arange(len(frame)), numbers.mean(axis=0), 1 + numbers.shape[1]
    plain = np.column_stack([np.ones(len(frame)), numbers - mean])
    dummies = sparse.hstack(
        [sparse.csr_array((len(frame), 0))]
        + [
            sparse.csr_array((np.ones(len(frame)), (rows, column.cat.codes)))[:, 1:]
            for _, column in categories.items()
        ]
    ).tocsr()
    coefficients = np.array(coefficients, dtype=np.float64)
    coefficients[0] += coefficients[1:width] @ mean
    p = expit(plain @ coefficients[:width] + dummies @ coefficients[width:])
    weighted, residual = plain * (p * (1 - p))[:, None], frame["y"].to_numpy() - p
    cross, between = dummies.T @ weighted, (dummies.T @ dummies.multiply((p * (1 - p))[:, None])).toarray()
    covariance = np.linalg.inv(np.block([[plain.T @ weighted, cross.T], [cross, between]]))
    if firth:
        residual += ((weighted @ covariance) * plain).sum(axis=1) * (0.5 - p)
    step = covariance @ np.concatenate([residual @ plain, residual @ dummies])
    return np.abs(step / np.sqrt(covariance.diagonal())).max()


def ours(frame, _, convert=None, **options):
    import oddsmith

    data = convert(frame) if convert else frame
    return lambda: oddsmith.fit(data, "y", **options).coefficients(interval="wald")["estimate"].to_numpy()


def glum(frame, tolerance):
    from glum import GeneralizedLinearRegressor

    predictors, outcome = frame.drop(columns="y"), frame["y"].to_numpy()
    texts = dict.fromkeys(predictors.select_dtypes("str").columns, "category")

    def call():
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=0, drop_first=True, gradient_tol=tolerance
        )
        model.fit(predictors.astype(texts) if texts else predictors, outcome)
        return np.append(model.intercept_, model.coef_)

    return call


def firthmodels(frame, tolerance):
    from firthmodels import FirthLogisticRegression

    predictors, outcome = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()

    def call():
        model = FirthLogisticRegression(gtol=tolerance, xtol=tolerance).fit(predictors, outcome)
        return np.append(model.intercept_, model.coef_)

    return call


GLUM_SCRIPT = """
import json, sys, pandas, glum
frame = pandas.read_csv(sys.argv[1], engine="pyarrow")
outcome = frame.pop("y")
frame = frame.astype(dict.fromkeys(frame.select_dtypes("str").columns, "category"))
model = glum.GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True, gradient_tol=float(sys.argv[2]))
table = model.fit(frame, outcome).coef_table(frame, outcome, robust=False)
print(json.dumps({"coefficients": [{"estimate": value} for value in table["coef"]]}))
"""


def whole_process(arguments, frame, tolerance):
    folder = tempfile.TemporaryDirectory()
    as_polars(frame).write_csv(Path(folder.name) / "rows.csv")

    def call():
        command = [sys.executable, *arguments, *([str(tolerance)] if tolerance else [])]
        printed = subprocess.run(command, cwd=folder.name, check=True, capture_output=True).stdout
        return [row["estimate"] for row in json.loads(printed)["coefficients"]]

    return call


def beside_glum(name, title, data, convert=None, **targets):
    peers = {"glum": Contestant(glum, TOLERANCES)}
    return Workload(
        name, title, data, Contestant(partial(ours, convert=convert)), peers, errors_off, **targets
    )


def as_text(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, "str"))


MILLION = 1_000_000
NUMBERS = partial(synthetic.table, MILLION, 50)
LEVELS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 89)
MIXED = partial(synthetic.table, MILLION, 10, LEVELS)
COMMAND = ["-m", "oddsmith", "fit", "rows.csv", "--target", "y", "--no-report", "--json"]

WORKLOADS = [
    beside_glum("1", "fit: 1M x 50 pandas frame, correlated, raw units", NUMBERS, must=5, goal=10),
    beside_glum("1-polars", "the same from polars", NUMBERS, as_polars),
    beside_glum("1-independent", "independent normal columns", partial(NUMBERS, correlated=False)),
    beside_glum("1-float32", "float32", lambda: NUMBERS().astype(np.float32)),
    beside_glum("1-sorted", "rows sorted by outcome", lambda: NUMBERS().sort_values("y")),
    beside_glum("1-rare", "0.1% events", partial(NUMBERS, event_rate=0.001)),
    beside_glum("1-wide", "20,000 x 1,000", partial(synthetic.table, 20_000, 1000)),
    beside_glum(
        "1-small", "2,000 rows, 8 numbers and 3 categories", partial(synthetic.table, 2000, 8, (3, 5, 8))
    ),
    beside_glum(
        "1-medium",
        "40,000 rows, 12 numbers and 4 categories",
        partial(synthetic.table, 40_000, 12, (3, 5, 8, 9)),
    ),
    beside_glum("2", "fit: 1M rows, 10 numeric and 15 categorical columns", MIXED, must=9, goal=20),
    beside_glum("2-text", "the categories as pandas text columns", lambda: as_text(MIXED())),
    beside_glum(
        "2-levels", "a 2,000-level category", partial(synthetic.table, MILLION, 10, (5, 2000), event_rate=0.4)
    ),
    Workload(
        "10",
        "Firth: 100k x 30",
        partial(synthetic.table, 100_000, 30),
        Contestant(partial(ours, method="firth")),
        {"firthmodels": Contestant(firthmodels, TOLERANCES)},
        partial(errors_off, firth=True),
        must=2,
        goal=4,
    ),
    Workload(
        "14",
        "whole process: a 1M-row CSV, 20 numbers and 5 categories, to a coefficient table",
        partial(synthetic.table, MILLION, 20, (3, 5, 8, 12, 30)),
        Contestant(partial(whole_process, COMMAND)),
        {"pandas + glum": Contestant(partial(whole_process, ["-c", GLUM_SCRIPT, "rows.csv"]), TOLERANCES)},
        errors_off,
        must=4,
        goal=6,
    ),
]
