import numpy as np
import pytest
from scipy.special import softmax

from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.fitting.impute import draws
from oddsmith.fitting.impute.draws import LevelModel, matched_donors


def test_rounding_among_tied_scores_does_not_change_the_donors():
    rng = np.random.default_rng(0)
    scores, wanted = rng.integers(1, 6, 500).astype(float), rng.integers(1, 6, 100) + 0.1

    def donors():
        known, unknown = (values * (1 + 1e-15 * rng.normal(size=len(values))) for values in (scores, wanted))
        return matched_donors(known, np.ones(len(known)), unknown, np.random.default_rng(1))

    first = donors()
    np.testing.assert_array_equal(first, donors())
    np.testing.assert_allclose(scores[first], wanted - 0.1)


def three_levels():
    rng = np.random.default_rng(3)
    values = np.column_stack([np.ones(400), rng.normal(size=(400, 3))])
    levels = (rng.gumbel(size=(400, 3)) + values[:, 1:]).argmax(axis=1)
    return MemoryRows(Block(DenseMatrix(values), levels.astype(float), rng.integers(1, 4, 400).astype(float)))


@pytest.mark.parametrize("costly_from", [0, np.inf])
def test_a_level_model_solves_the_penalised_score_equations(monkeypatch, costly_from):
    monkeypatch.setattr(draws, "_COSTLY_HESSIAN", costly_from)
    rows, is_fixed = three_levels(), np.arange(400) % 3 == 0
    model = LevelModel.of(rows, is_fixed, np.ones(4), 3, None)
    values, slopes = rows.whole.matrix.values, model.coefficients.reshape(2, 4)
    shares = softmax(np.vstack([np.zeros(4), slopes]) @ values.T, axis=0)
    residuals = (shares - np.eye(3)[rows.whole.outcome.astype(int)].T)[1:] * rows.whole.weights
    gradient = (residuals @ values + model.prior.ridge * slopes).ravel()
    assert gradient @ model.factor.solve(gradient) < 0.5  # In squared standard errors.
    np.testing.assert_allclose(model.fixed_gradient, (residuals * is_fixed @ values).ravel())


def test_rows_that_no_draw_changes_need_not_be_read_again():
    rows, is_fixed = three_levels(), np.arange(400) % 3 == 0

    def drawn(fixed):
        model = LevelModel.of(rows, fixed, np.ones(4), 3, None)
        changing = MemoryRows(rows.whole[np.flatnonzero(~fixed)])
        return model.draw(changing, rows.whole.matrix, np.ones(4), np.random.default_rng(0))

    np.testing.assert_array_equal(drawn(is_fixed), drawn(np.zeros(400, bool)))
