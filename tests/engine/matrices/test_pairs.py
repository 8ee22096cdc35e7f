"""Sparse rows with stored pairs, against NumPy on the same rows written out."""

import numpy as np
import pytest
from scipy import sparse

from oddsmith.engine import pattern
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.matrices.pairs import PairMatrix, gram_pattern
from oddsmith.engine.symmetric import congruence, plus_diagonal


def with_pairs(rows):
    stored = sparse.csr_array(rows)
    return PairMatrix.of(stored, gram_pattern(stored))


def rows_of(kind):
    rng = np.random.default_rng(0)
    if kind == "dense":
        return rng.normal(size=(400, 7))
    if kind == "diagonal":
        return np.eye(40)[np.arange(400) % 40]
    rare = rng.normal(size=(400, 80)) * (rng.random((400, 80)) < 0.004) + np.eye(80)[np.arange(400) % 80]
    return np.column_stack([np.ones(400), rare, rng.normal(size=400)])


@pytest.mark.parametrize("in_rounds", [False, True])
@pytest.mark.parametrize("kind", ["dense", "diagonal", "mixed"])
def test_the_factor_gives_solutions_the_determinant_and_leverages(monkeypatch, kind, in_rounds):
    if in_rounds:
        monkeypatch.setattr(pattern, "_ROUND_WORK", 0)
        monkeypatch.setattr(pattern, "_CELL_WORK", 0)
        monkeypatch.setattr(pattern, "_MOST_NEIGHBOURS", 0.6)
    rows, rng = rows_of(kind), np.random.default_rng(1)
    matrix, weights, vector = (
        with_pairs(rows),
        rng.random(400),
        rng.random(rows.shape[1]),
    )
    expected = rows.T * weights @ rows
    np.testing.assert_allclose(matrix.gram(weights), expected, atol=1e-12)
    assert bool(len(matrix.pattern.levels)) == (kind != "dense")
    assert (matrix.pattern.inner is not None) == (in_rounds and kind == "mixed")

    factor, inverse = cholesky(matrix.compact_gram(weights)), np.linalg.inv(expected)
    np.testing.assert_allclose(factor.solve(vector), inverse @ vector, atol=1e-10)
    assert factor.log_determinant() == pytest.approx(np.linalg.slogdet(expected)[1])
    for form in (factor.inverse(), inverse):
        np.testing.assert_allclose(matrix.row_quadratic(form), (rows @ inverse * rows).sum(axis=1))


def test_a_gram_matrix_is_restricted_and_damped_on_its_pattern():
    rows = rows_of("mixed")
    gram, expected = with_pairs(rows).compact_gram(np.ones(400)), rows.T @ rows
    directions = np.eye(82)[2:] + np.eye(82)[[1]] * (np.arange(80) < 3)[:, None]
    np.testing.assert_allclose(congruence(directions, gram), directions @ expected @ directions.T, atol=1e-10)
    for other in (directions, 2 * directions[:5]):
        np.testing.assert_allclose(congruence(other, gram + gram), 2 * other @ expected @ other.T, atol=1e-10)
    np.testing.assert_allclose(plus_diagonal(gram, np.ones(82)), expected + np.eye(82), atol=1e-10)
    for place in (0, gram.pattern.levels[0]):
        assert cholesky(plus_diagonal(gram, -1000 * np.eye(82)[place])) is None
