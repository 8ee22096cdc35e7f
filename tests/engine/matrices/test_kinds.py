"""The kinds of matrix that only large tables reach, against the same rows written out."""

import pickle

import numpy as np
import pytest
from scipy.special import expit

from oddsmith.engine import firth, route
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.layout import Layout, measure_layout
from oddsmith.engine.matrices import by_column, tiles
from oddsmith.engine.matrices.by_column import Codes, assemble
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.masked import mask_columns
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows
from tests.engine.test_route import assert_products


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("kind", ["absorbed", "masked", "pickled", "wide"])
def test_products_and_the_likelihood(kind, monkeypatch):
    monkeypatch.setitem(route.BREAK_EVEN, "cells", 0)
    monkeypatch.setattr(tiles, "_MOST_ROWS", 70)
    if kind == "wide":
        monkeypatch.setattr(by_column, "_WIDEST_TILE", 0)
    rng = np.random.default_rng(0)
    numbers, (first, second) = rng.normal(3, 1, (2, 300)), rng.integers(4, size=(2, 300))
    plain = measure_layout(9, (range(3, 6), range(6, 9)), list(numbers))
    layout = Layout(
        plain.centre, plain.scale, plain.groups, absorbed=range(3, 6) if kind == "absorbed" else None
    )
    matrix = assemble(
        layout, 300, list(numbers), [Codes(codes, np.arange(4) - 1) for codes in (first, second)]
    )
    dense = (
        np.column_stack([np.ones(300), *numbers, np.eye(4)[first, 1:], np.eye(4)[second, 1:]]) - layout.centre
    )
    if kind == "masked":
        mask = np.arange(9) % 3 < 2
        matrix, dense = mask_columns(matrix, mask), dense * mask
    if kind == "pickled":
        matrix = pickle.loads(pickle.dumps(matrix))
    matrix, dense = matrix[20:], dense[20:]
    assert_products(matrix, dense, rng)
    np.testing.assert_allclose(matrix.dense(), dense)

    outcome, weights, offset = rng.random((3, 280))
    point = rng.normal(size=9)
    risks = expit(dense @ point + offset)
    _, gradient, hessian = BERNOULLI.evaluate(
        MemoryRows(Block(matrix, outcome, weights, offset)), point, True
    )
    np.testing.assert_allclose(gradient, weights * (risks - outcome) @ dense, atol=1e-11)
    np.testing.assert_allclose(hessian, dense.T * (weights * risks * (1 - risks)) @ dense, atol=1e-11)


def test_firths_loss_on_rows_in_halves(monkeypatch):
    monkeypatch.setattr(firth, "_SPARSE_CALL_WORK", 0)
    monkeypatch.setattr(firth, "_LEAST_HALVED_WORK", 0)
    monkeypatch.setattr(firth, "MOST_STORED_PAIRS", 0)
    rng = np.random.default_rng(0)
    values, outcome, point = rng.normal(size=(41, 3)), np.arange(41) % 2.0, rng.normal(size=3)
    whole = Problem(MemoryRows(Block(DenseMatrix(values), outcome)), Layout.of_scale(np.ones(3)), BERNOULLI)
    halved = firth.in_quickest_form(whole)
    assert len(halved.rows.blocks) == 2

    def score(point):
        risks = expit(values @ point)
        variances = risks * (1 - risks)
        leverages = variances * (values @ np.linalg.inv(values.T * variances @ values) * values).sum(axis=1)
        return (risks - outcome + leverages * (risks - 0.5)) @ values

    _, gradient, hessian = firth.Firth(halved, paired=41).evaluate(point, True)
    np.testing.assert_allclose(gradient, score(point))
    differences = [(score(point + step) - score(point - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(hessian, differences, atol=1e-7)
