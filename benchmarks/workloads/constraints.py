"""Bounded fits beside glum, and a category of very many levels beside scikit-learn with its encoder."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import synthetic
from benchmarks.harness import Contestant, Workload

TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
LEVELS, C = 100_000, 1.0


def signed_errors_off(frame, coefficients):
    """Newton's step, in standard errors, over the slopes that are above zero or would rise from it."""
    X = frame.drop(columns="y").to_numpy()
    p = expit(coefficients[0] + X @ coefficients[1:])
    X = np.column_stack([np.ones(len(X)), X - X.mean(axis=0)])
    score = (frame["y"].to_numpy() - p) @ X
    free = np.append(True, (coefficients[1:] > 0) | (score[1:] > 0))
    covariance = np.linalg.inv((X[:, free].T * (p * (1 - p))) @ X[:, free])
    errors = np.abs(covariance @ score[free] / np.sqrt(covariance.diagonal()))
    return errors.max() if coefficients[1:].min() >= 0 else np.inf


def signed_fit(frame, _):
    import oddsmith

    bounds = dict.fromkeys(frame.columns.drop("y"), "+")
    return lambda: oddsmith.fit(frame, "y", bounds=bounds).coefficients()["estimate"].to_numpy()


def fitted_on_arrays(model, frame):
    X, y = np.ascontiguousarray(frame.drop(columns="y")), frame["y"].to_numpy()
    return lambda: np.append(model.fit(X, y).intercept_, model.coef_)


def signed_estimator(frame, _):
    from oddsmith import LogisticRegression

    return fitted_on_arrays(LogisticRegression(None, bounds="+"), frame)


def signed_glum(frame, tolerance):
    from glum import GeneralizedLinearRegressor

    low = np.zeros(frame.shape[1] - 1)
    model = GeneralizedLinearRegressor(family="binomial", alpha=0, lower_bounds=low, gradient_tol=tolerance)
    return fitted_on_arrays(model, frame)


def shops(rows=1_000_000):
    """Ten numbers, and a column of text in which a few levels are common and most are rare."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 10))
    codes = np.append(np.arange(LEVELS), (LEVELS * rng.random(rows - LEVELS) ** 3).astype(int))
    codes = rng.permutation(codes)
    y = synthetic.outcome(values @ rng.normal(0, 0.3, 10) + rng.normal(0, 0.7, LEVELS)[codes], rng)
    frame = pd.DataFrame(values).add_prefix("x").assign(shop=[f"s{code:06}" for code in codes], y=y)
    return {"frame": frame, "codes": codes}


def shop_gap(task, coefficients):
    """The objective's excess over its minimum, as a share: one Newton step's gain, by conjugate gradients."""
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, cg

    frame, count = task["frame"], len(task["codes"])
    levels = sparse.csr_array((np.ones(count), (np.arange(count), task["codes"])))[:, 1:]
    X = sparse.hstack([np.ones((count, 1)), frame.filter(like="x").to_numpy(), levels], format="csr")
    y, ridge = frame["y"].to_numpy(), np.append(0.0, np.full(X.shape[1] - 1, 1 / C))
    log_odds = X @ coefficients
    p = expit(log_odds)
    gradient, weights = (p - y) @ X + ridge * coefficients, p * (1 - p)
    hessian = LinearOperator((len(ridge),) * 2, lambda vector: (weights * (X @ vector)) @ X + ridge * vector)
    step = cg(hessian, gradient, rtol=1e-4, M=sparse.diags_array(1 / (weights @ X**2 + ridge)))[0]
    return (
        step @ gradient / 2 / (np.sum(np.logaddexp(0, log_odds) - y * log_odds) + ridge @ coefficients**2 / 2)
    )


def shop_fit(task, _):
    import oddsmith

    ridge = oddsmith.Penalty("ridge", 1 / (C * len(task["frame"])), standardise=False)
    return lambda: oddsmith.fit(task["frame"], "y", penalty=ridge).coefficients()["estimate"].to_numpy()


def shop_pipeline(solver, task, tolerance):
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    X, y = task["frame"].drop(columns="y"), task["frame"]["y"]
    encoder = make_column_transformer(
        ("passthrough", list(X.columns.drop("shop"))), (OneHotEncoder(drop="first"), ["shop"])
    )
    model = LogisticRegression(C=C, solver=solver, tol=tolerance, max_iter=2000)
    return lambda: np.append(make_pipeline(encoder, model).fit(X, y)[-1].intercept_, model.coef_)


NUMBERS = partial(synthetic.table, 1_000_000, 50)
GLUM = {"glum": Contestant(signed_glum, TOLERANCES)}
PIPELINES = {
    f"scikit-learn {solver}": Contestant(partial(shop_pipeline, solver), TOLERANCES[1:])
    for solver in ("lbfgs", "newton-cg")
}

WORKLOADS = [
    Workload(
        "bounds",
        "fit: 1M x 50, no slope below zero",
        NUMBERS,
        Contestant(signed_fit),
        GLUM,
        signed_errors_off,
        must=2,
    ),
    Workload(
        "bounds-estimator",
        "the same by the estimator",
        NUMBERS,
        Contestant(signed_estimator),
        GLUM,
        signed_errors_off,
        must=2,
    ),
    Workload(
        "levels",
        "ridge: 1M rows, 100,000 levels",
        shops,
        Contestant(shop_fit),
        PIPELINES,
        shop_gap,
        1e-6,
        must=2,
    ),
]
