"""Small seeded problems, and the conditions for an optimum worked out without the engine."""

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax


def simulate(count=300, width=6, classes=2, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(count, width)) + 0.5 * rng.normal(size=(count, 1))) * (
        rng.random((count, width)) < density
    )
    slopes = rng.normal(size=(width, classes)) * (np.arange(width) < 4)[:, None]
    return X, (0.7 * X @ slopes + rng.gumbel(size=(count, classes))).argmax(axis=1)


def events(log_odds, seed=0):
    return (np.random.default_rng(seed).random(len(log_odds)) < expit(log_odds)).astype(int)


def violation(model, X, y, C=1.0, l1_ratio=0.0, weights=1.0):
    """The worst breach of the Karush-Kuhn-Tucker conditions, in units of each gradient's sampling noise."""
    X = X.toarray() if sparse.issparse(X) else np.asarray(X, np.float64)
    slopes = model.coef_.astype(np.float64)
    scores = X @ slopes.T + model.intercept_
    if len(slopes) == 1:
        fitted, observed = expit(scores.T), y == 1
    else:
        fitted, observed = softmax(scores, axis=1).T, y == np.arange(len(slopes))[:, None]
    residuals = (fitted - observed) * weights
    centred = X - np.median(X, axis=0) * model.fit_intercept
    pull, lasso = residuals @ centred + (1 - l1_ratio) / C * slopes, l1_ratio / C
    breach = np.where(
        slopes == 0, np.maximum(np.abs(pull) - lasso, 0), np.abs(pull + lasso * np.sign(slopes))
    )
    noise = np.sqrt(residuals**2 @ centred**2 + (1 - l1_ratio) / C + lasso**2) + 1e-300
    intercepts = np.abs(residuals.sum(axis=1)) / np.linalg.norm(residuals, axis=1) * model.fit_intercept
    return max((breach / noise).max(), intercepts.max())
