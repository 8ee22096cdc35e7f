import numpy as np
import pytest

from oddsmith.engine.matrices.subarray import RUN_ROWS, Subarray

ROWS = {"runs": np.r_[5:300, 700:1024], "scattered": np.arange(0, 1024, 50), "one": np.array([9])}


@pytest.mark.parametrize("stack", [(), (1,), (3,), (7,)])
@pytest.mark.parametrize("kind", ROWS)
def test_products_are_those_of_a_copy(kind, stack):
    rng = np.random.default_rng(0)
    values, rows, columns = (
        rng.normal(size=(8 * RUN_ROWS, 6)),
        rng.permutation(ROWS[kind]),
        np.array([0, 1, 4]),
    )
    matrix, copy = Subarray(values, rows, columns), values[rows][:, columns]
    coefficients, by_row = rng.normal(size=(*stack, 3)), rng.normal(size=(*stack, len(rows)))
    weights = rng.random(len(rows))
    np.testing.assert_array_equal(matrix.dense(), copy)
    np.testing.assert_allclose(matrix.matvec(coefficients), coefficients @ copy.T, strict=True)
    np.testing.assert_allclose(matrix.transpose_matvec(by_row), by_row @ copy, strict=True)
    np.testing.assert_allclose(matrix.gram(weights), copy.T * weights @ copy)
