"""Each objective's derivatives against central differences, and the compiled loss against SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_expit

from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.firth import Firth
from oddsmith.engine.layout import Layout, measure_layout
from oddsmith.engine.matrices.by_column import Codes, assemble
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.route import BREAK_EVEN
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.softmax import MultinomialLoss

COUNT = 700


@pytest.fixture(params=["dense", "columns"])
def rows(request, monkeypatch, both_routes):
    monkeypatch.setitem(BREAK_EVEN, "cells", 0 if request.param == "columns" else 10**6)
    rng = np.random.default_rng(0)
    numbers = list(rng.normal(3, 1, (5, COUNT)))
    coded = [Codes(rng.integers(0, size + 1, COUNT), np.arange(size + 1) - 1) for size in (1, 2, 1, 3, 2)]
    layout = measure_layout(15, (range(2, 3), range(3, 5), range(7, 8), range(8, 11), range(12, 14)), numbers)
    outcome, weights = rng.integers(0, 3, COUNT).astype(float), rng.uniform(0.5, 2, COUNT)
    return Block(assemble(layout, COUNT, numbers, coded), outcome, weights, rng.normal(size=COUNT))


@pytest.mark.parametrize("kind", ["binary", "firth", "multinomial", "ridge"])
def test_derivatives(rows, kind):
    layout = Layout.of_scale(np.ones(15))
    binary = Problem(
        MemoryRows(Block(rows.matrix, rows.outcome / 2, rows.weights, rows.offset)), layout, BERNOULLI
    )
    objective = {
        "binary": binary,
        "firth": Firth(binary, paired=COUNT),
        "multinomial": Problem(MemoryRows(rows), layout, MultinomialLoss(3)),
        "ridge": replace(binary, penalty=ElasticNet.ridge_only(np.arange(15.0))),
    }[kind]
    point = np.random.default_rng(1).normal(0, 0.4, len(objective.scale))
    _, gradient, hessian = objective.evaluate(point, True)
    sides = [
        [objective.evaluate(point + step, False) for step in sign * np.eye(len(point))]
        for sign in (1e-5, -1e-5)
    ]
    np.testing.assert_allclose(
        [(up.loss - down.loss) / 2e-5 for up, down in zip(*sides, strict=True)], gradient, atol=1e-6
    )
    np.testing.assert_allclose(
        [(up.gradient - down.gradient) / 2e-5 for up, down in zip(*sides, strict=True)], hessian, atol=1e-6
    )


@pytest.mark.parametrize("log_odds", [-700, -40, -3.3, -1e-9, 0.0, 0.35, 1, 18, 700])
def test_the_compiled_loss_keeps_its_digits_in_the_tails(log_odds, monkeypatch):
    monkeypatch.setitem(BREAK_EVEN, "cells", 0)
    matrix = assemble(Layout(np.zeros(1), np.ones(1)), 1, [], [])
    by_row = np.zeros(1), np.ones(1), np.ones(1)
    loss, gradient, hessian = matrix.bernoulli_sums(np.array([float(log_odds)]), by_row, True)
    expected = [-log_expit(log_odds), -expit(-log_odds), expit(log_odds) * expit(-log_odds)]
    np.testing.assert_allclose([loss, gradient[0], hessian[0, 0]], expected, rtol=2e-15)
