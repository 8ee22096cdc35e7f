"""Dense products, in each of the ways that they are formed, against the definitions."""

import numpy as np
import pytest

from oddsmith.engine.layout import measure_layout
from oddsmith.engine.matrices import dense
from oddsmith.engine.matrices.by_column import Codes, assemble
from oddsmith.engine.route import BREAK_EVEN

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("count", [0, 7, 20_011])
@pytest.mark.parametrize("stack", [(), (1,), (3,), (60,)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_weighted_sums_of_part_of_an_array(count, stack, order):
    values = np.asarray(RNG.normal(size=(count + 5, 12)), order=order)[2:-3, 1:]
    weights = RNG.normal(size=(*stack, count))
    expected = np.einsum("...i,ij->...j", weights, values)
    np.testing.assert_allclose(dense.weighted_sums(weights, values), expected, atol=1e-10, strict=True)


@pytest.mark.parametrize("unpacked", [False, True])
def test_the_gram_matrix_is_the_same_on_every_processor(unpacked, monkeypatch):
    monkeypatch.setattr(dense, "blas_multiplies_unpacked", lambda: unpacked)
    values, weights = RNG.normal(size=(17, 20_011)).T, RNG.random(20_011)
    expected = np.einsum("i,ij,ik->jk", weights, values, values)
    np.testing.assert_allclose(dense.DenseMatrix(values).gram(weights), expected, atol=1e-9)


@pytest.mark.parametrize("numbers", [1, 2, 3, 4, 7])
@pytest.mark.parametrize(("mean", "step"), [(3, 1), (3, -1), (1e9, 1)])
def test_the_columns_of_one_array_are_multiplied_as_if_centred(numbers, mean, step, both_routes, monkeypatch):
    monkeypatch.setitem(BREAK_EVEN, "cells", 0)
    columns, codes = list(RNG.normal(mean, 1, (numbers, 900))[::step]), RNG.integers(0, 3, 900)
    layout = measure_layout(numbers + 3, (range(1, 3),), columns)
    matrix = assemble(layout, 900, columns, [Codes(codes, np.arange(3) - 1)])[100:]
    values = (np.column_stack([np.ones(900), codes == 1, codes == 2, *columns]) - layout.centre)[100:]
    slopes, weights = RNG.normal(size=numbers + 3), RNG.random(800)
    gram = values.T * weights @ values
    np.testing.assert_allclose(matrix.matvec(slopes), values @ slopes, atol=1e-12)
    np.testing.assert_allclose(matrix.transpose_matvec(weights), weights @ values, atol=1e-10)
    np.testing.assert_allclose(matrix.gram(weights), gram, atol=1e-10)
    np.testing.assert_allclose(matrix.row_quadratic(gram), (values @ gram * values).sum(axis=1), rtol=1e-10)
