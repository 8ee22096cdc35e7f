import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import oddsmith
from oddsmith import OddsmithError, Penalty
from tests.estimators.support import events

LEVELS, ROWS = 10_500, 50_000
RNG = np.random.default_rng(0)
CODES, X = np.arange(ROWS) % LEVELS, RNG.normal(size=ROWS)
Y = events(X + RNG.normal(size=LEVELS)[CODES])
DATA = pl.DataFrame({"x": X, "town": [f"t{code:05}" for code in CODES], "y": Y})
RIDGE = Penalty("ridge", 1 / ROWS, standardise=False)


def test_a_ridge_takes_them_and_agrees_with_scikit_learn():
    indicators = sparse.csr_array((np.ones(ROWS), (np.arange(ROWS), CODES)))[:, 1:]
    matrix = sparse.hstack([X[:, None], indicators], format="csr")
    theirs = LogisticRegression(solver="newton-cg", tol=1e-10).fit(matrix, Y)
    ours = oddsmith.fit(DATA, "y", penalty=RIDGE).predict(DATA)["probability"]
    np.testing.assert_allclose(ours, theirs.predict_proba(matrix)[:, 1], atol=1e-5)


def test_the_limit_holds_without_a_penalty_and_where_they_multiply_a_number():
    with pytest.raises(OddsmithError, match=r'10,500 levels.*penalty="ridge"'):
        oddsmith.fit(DATA, "y")
    with pytest.raises(OddsmithError, match="10,500 levels"):
        oddsmith.fit(DATA, formula="y ~ x * town", penalty=RIDGE)
