"""Each kind of matrix against the same numbers written out, on both sides of the switch to compiled loops."""

import numpy as np
import pytest
from scipy import sparse as scipy_sparse
from scipy.special import expit

from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices import by_column, sparse
from oddsmith.engine.matrices.array import ArrayMatrix, array_layout
from oddsmith.engine.route import BREAK_EVEN
from oddsmith.engine.rows import Block, MemoryRows

pytestmark = pytest.mark.usefixtures("both_routes")

KINDS = ["C", "F", "float32", "strided", "sparse", "large sparse"]


@pytest.fixture(params=KINDS)
def build(request, monkeypatch):
    if request.param == "large sparse":
        monkeypatch.setitem(BREAK_EVEN, "sparse_values", -1)

    def make_matrix(rng, count, width):
        values = rng.normal(size=(count, width)).astype(np.float32) * (rng.random((count, width)) < 0.6)
        if "sparse" in request.param:
            centre, matrix = 0.0, sparse.sparse_matrix(scipy_sparse.csc_array(values.astype(np.float64)))
        else:
            centre, doubles = rng.normal(size=width), values.astype(np.float64)
            stored = {
                "C": doubles,
                "F": np.asfortranarray(doubles),
                "float32": values,
                "strided": np.repeat(doubles, 2, axis=1)[:, ::2],
            }
            matrix = ArrayMatrix(stored[request.param], centre)
        return matrix, np.column_stack([np.ones(count), values.astype(np.float64) - centre])

    return make_matrix


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(("count", "width"), [(1, 1), (3, 7), (17, 8), (70, 33), (45, 301), (1100, 2)])
def test_products_match_the_written_out_matrix(build, count, width):
    rng = np.random.default_rng(count)
    matrix, full = build(rng, count, width)
    for stack in [(), (1,), (3,), (7,)]:
        coefficients, values = rng.normal(size=(*stack, width + 1)), rng.normal(size=(*stack, count))
        close(matrix.matvec(coefficients), coefficients @ full.T)
        close(matrix.transpose_matvec(values), values @ full)
    weights = rng.random(count)
    gram = full.T @ (full * weights[:, None])
    close(matrix.gram(weights), gram)
    close(matrix.moments(weights), [gram[0], gram.diagonal()])
    close(matrix.row_quadratic(gram), ((full @ gram) * full).sum(axis=1))
    close(matrix.dense(np.array([width, 0])), full[:, [width, 0]])
    close(matrix[count // 2 :][np.array([0, 0])].dense(), full[[count // 2] * 2])
    close(matrix[count // 2 :].matvec(gram[0]), full[count // 2 :] @ gram[0])


@pytest.mark.parametrize(("count", "width"), [(5, 3), (333, 13), (41, 600)])
def test_the_likelihood_matches_its_formula(build, count, width):
    rng = np.random.default_rng(count)
    matrix, full = build(rng, count, width)
    outcome, weights, offset = rng.random((3, count))
    coefficients = rng.normal(size=width + 1) / np.sqrt(width)
    found = BERNOULLI.evaluate(MemoryRows(Block(matrix, outcome, weights, offset)), coefficients, True)
    log_odds = full @ coefficients + offset
    fitted = expit(log_odds)
    close(found.loss, weights @ (np.logaddexp(0, log_odds) - outcome * log_odds))
    close(found.gradient, (weights * (fitted - outcome)) @ full)
    close(found.hessian, full.T @ (full * (weights * fitted * (1 - fitted))[:, None]))


def test_compiled_loops_centre_before_they_multiply():
    rng = np.random.default_rng(0)
    small = rng.integers(-9, 9, (50, 11)).astype(float)
    matrix, slopes, values = (
        ArrayMatrix(small + 2.0**50, np.full(11, 2.0**50)),
        rng.random((4, 12)),
        rng.random((4, 50)),
    )
    for rows in (0, slice(None)):
        close(matrix.matvec(slopes[rows]), slopes[rows, :1] + slopes[rows, 1:] @ small.T)
        close(matrix.transpose_matvec(values[rows])[..., 1:], values[rows] @ small)


def test_columns_are_dealt_as_scipy_deals_them(monkeypatch):
    monkeypatch.setitem(BREAK_EVEN, "sparse_values", -1)
    values = scipy_sparse.random_array((101, 40), density=0.1, format="csr", rng=0)
    actual, expected = sparse.sparse_matrix(values)[7:].by_column, values[7:].tocsc()
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(actual, part), getattr(expected, part))


def test_repeated_entries_are_summed_without_changing_the_input():
    values = scipy_sparse.csr_array((np.array([1.0, 2.0, 4.0]), [1, 0, 1], [0, 3]), shape=(1, 2))
    close(sparse.sparse_matrix(values).dense(), [[1, 2, 5]])
    assert values.data.tolist() == [1, 2, 4]


def test_codes_become_sparse_rows(monkeypatch):
    monkeypatch.setitem(BREAK_EVEN, "cells", 0)
    layout = Layout(np.array([0, 0, 0, 1.0]), np.ones(4), (range(1, 3),))
    coded = by_column.Codes(np.array([0, 1, 2]), np.array([-1, 0, 1]))
    matrix = by_column.assemble(layout, 3, [np.array([5.0, 1.0, 0.0])], [coded])
    close(sparse.to_csr(matrix, layout).toarray(), [[0, 0, 4], [1, 0, 0], [0, 1, -1]])


def test_a_column_that_the_sample_misses_still_gets_its_scale():
    values = np.zeros((10_000, 2))
    values[77, 0] = -3e-7
    assert array_layout(values).scale.tolist() == [1, 3e-7, 1]
