"""A sandwich that is widened to the inverse information, by Lanczos's method where a category is absorbed."""

from types import SimpleNamespace

import numpy as np
import scipy.linalg

from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.symmetric import arrowhead, plus_low_rank
from oddsmith.inference.covariance import _at_least, _leading_ratios
from oddsmith.threads import single_threaded_blas


def test_few_wide_directions_are_those_of_a_whole_decomposition():
    rng = np.random.default_rng(0)
    information = arrowhead(np.arange(1, 201), rng.uniform(1, 2, 200), rng.random((200, 1)), np.eye(1) * 400)
    optimum = SimpleNamespace(information=information, covariance=cholesky(information).inverse())
    robust = plus_low_rank(optimum.covariance * 0.5, rng.normal(size=(201, 20)), np.eye(20))
    with single_threaded_blas():
        assert _leading_ratios(robust, optimum) is not None
        model = np.linalg.inv(information)
        ratios, directions = scipy.linalg.eigh(robust, model)
        expected = model @ directions * np.maximum(ratios, 1) @ directions.T @ model
        np.testing.assert_allclose(_at_least(robust, optimum), expected, atol=1e-8)
