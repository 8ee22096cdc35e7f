import numpy as np
from scipy.linalg import qr

from oddsmith.engine.cholesky import cholesky


def test_a_large_inverse_keeps_the_leverages_of_collinear_columns_on_any_threads(monkeypatch):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 530))
    rows[:, ::20] = rows[:, 7::20] + 1e-4 * rng.normal(size=(900, 27))
    factor, inverses = cholesky(rows.T @ rows), []
    for threads in "13":
        monkeypatch.setenv("ODDSMITH_THREADS", threads)
        inverses.append(factor.inverse())
    np.testing.assert_array_equal(inverses[0], inverses[1].T)
    leverages = (qr(rows, mode="economic")[0] ** 2).sum(axis=1)
    np.testing.assert_allclose((rows @ inverses[0] * rows).sum(axis=1), leverages, atol=1e-6)
