"""Each operation on a diagonal plus low rank, against NumPy on the matrix written out by its definition."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy import sparse

from oddsmith.engine import symmetric
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.symmetric import DiagonalLowRank

SIZE = 80
BORDER = [0, 1, 79]
LEVELS = np.delete(np.arange(SIZE), BORDER)


def low_rank_pair(seed, levels=LEVELS):
    rng = np.random.default_rng(seed)
    border = np.delete(np.arange(SIZE), levels)
    on_levels, factors = rng.uniform(1, 2, len(levels)), rng.normal(size=(len(levels), 2))
    root = rng.normal(size=(len(border) + 2,) * 2)
    columns, diagonal = np.hstack([np.eye(SIZE)[:, border], np.zeros((SIZE, 2))]), np.zeros(SIZE)
    columns[levels, -2:], diagonal[levels] = factors, on_levels
    whole = np.diag(diagonal) + columns @ root @ root.T @ columns.T
    return DiagonalLowRank(levels, on_levels, factors, root @ root.T), whole


def gram_pair(seed):
    rng = np.random.default_rng(seed)
    rows = np.zeros((900, SIZE))
    rows[:, BORDER] = rng.normal(size=(900, 3))
    rows[np.arange(900), np.resize(LEVELS, 900)] = 1.0
    return symmetric.cross_products(sparse.csr_array(rows), LEVELS), rows.T @ rows


def assert_compact(matrix, expected):
    assert isinstance(matrix, DiagonalLowRank)
    assert_allclose(np.asarray(matrix), expected, rtol=1e-9, atol=1e-9)


@pytest.fixture(params=[low_rank_pair, gram_pair])
def pair(request):
    return request.param(0)


def test_products_and_parts(pair):
    matrix, whole = pair
    rows = sparse.random_array((6, SIZE), density=0.1, random_state=1).tocsr()
    places = np.r_[79, 40:3:-1, 0]
    assert_allclose(matrix.diagonal(), whole.diagonal())
    assert_allclose(rows.toarray() @ matrix, rows @ whole, atol=1e-12)
    assert_allclose(symmetric.quadratic_forms(rows, matrix), (rows @ whole @ rows.T).diagonal())
    assert_allclose(symmetric.cells(matrix, places[:3], places), whole[np.ix_(places[:3], places)])
    levels, mixed = matrix.levels[::-1], np.append(matrix.levels[:2], matrix.border[:1])
    assert_allclose(symmetric.cells(matrix, levels, mixed), whole[np.ix_(levels, mixed)], atol=1e-12)
    assert_compact(symmetric.submatrix(matrix, places), whole[np.ix_(places, places)])
    assert_compact(
        symmetric.block_diagonal([matrix, np.eye(2), matrix]),
        scipy.linalg.block_diag(whole, np.eye(2), whole),
    )


def test_factorisation(pair):
    matrix, whole = pair
    factor = cholesky(matrix)
    assert_allclose(factor.solve(np.arange(SIZE)), np.linalg.solve(whole, np.arange(SIZE)))
    assert_allclose(factor.log_determinant(), np.linalg.slogdet(whole)[1])
    assert_compact(factor.inverse(), np.linalg.inv(whole))
    assert (
        cholesky(symmetric.plus_diagonal(matrix, -1.01 * np.linalg.eigvalsh(whole)[0] * np.ones(SIZE)))
        is None
    )


def test_a_level_that_has_only_low_rank_is_still_solved_for():
    matrix, whole = low_rank_pair(0)
    emptied = np.where(np.arange(SIZE) == LEVELS[5], -matrix.on_levels[5], 0.0)
    factor = cholesky(symmetric.plus_diagonal(matrix, emptied))
    assert_allclose(factor.solve(np.ones(SIZE)), np.linalg.solve(whole + np.diag(emptied), np.ones(SIZE)))


@pytest.mark.parametrize("other", [low_rank_pair(1), gram_pair(1), low_rank_pair(2, np.arange(1, 77))])
def test_sums_and_sandwiches(pair, other):
    (matrix, whole), (second, second_whole) = pair, other
    assert_compact(matrix - 2.0 * second, whole - 2 * second_whole)
    assert_allclose(np.asarray(symmetric.sandwich(matrix, second)), whole @ second_whole @ whole, atol=1e-8)


def test_changes_of_variables(pair):
    matrix, whole = pair
    targets, sources = np.random.default_rng(3).normal(size=(2, SIZE, 2))
    change = np.eye(SIZE) + targets @ sources.T
    assert_compact(symmetric.shear(matrix, targets, sources), change @ whole @ change.T)
    rows = np.eye(SIZE)[3:] * 2 - np.eye(SIZE)[2] + np.eye(SIZE)[0]
    rows[0, 10] = 5.0
    assert_compact(symmetric.congruence(sparse.csr_array(rows), matrix), rows @ whole @ rows.T)
    longer = np.vstack([np.eye(SIZE), sources.T])
    assert_compact(symmetric.with_combinations(matrix, sources.T), longer @ whole @ longer.T)
