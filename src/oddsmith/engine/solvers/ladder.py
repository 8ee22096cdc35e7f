"""Which preconditioner a search uses, and when it forms one afresh.

The rungs rise in price and in quality. A search starts on the highest that costs a few of its steps. It climbs when
the steps that its progress foretells would cost more than the next rung, so an easy problem never pays for a Hessian.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import SparseMatrix
from oddsmith.engine.precision import TINY
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.solvers import costs
from oddsmith.engine.solvers.curvature import MOST_FACTOR_CELLS, Curvature, row_lengths
from oddsmith.engine.solvers.line_search import Secants
from oddsmith.engine.solvers.preconditioners import (
    Inverse,
    RowDraw,
    by_class,
    diagonal_inverse,
    draw_rows,
    gram_inverse,
    softmax_inverse,
    woodbury_inverse,
)

Kind: TypeAlias = Literal["diagonal", "by class", "whole"]

# Correlated columns leave most directions far less curvature than the diagonal has.
_LEAST_TRUST, _MOST_TRUST = 0.1, 0.6
# Prices are in steps of the search.
_DIAGONAL_PRICE = 1.5
_FIRST_PRICE = 4.0  # Even the easiest problem repays so much.
_NO_PRICE = 1.4  # A rung that costs less is renewed whenever any row has moved.
_DRAWING_PRICE = 5.0  # A cheaper rung takes every row, since to choose among them takes passes too.
_LEAST_SAVING = 2  # A rung is passed over unless it is this much cheaper than the next.
_LEAST_RENT = 0.5  # Of a rung's price, which is spent in steps before it is formed, whatever the forecast.
_FORMINGS = 1.2  # A rung may have to be formed again.
_STEPS_AFTER = {"diagonal": 30, "by class": 10, "whole": 4}  # What is still to do after forming one.
_RATE_STEPS = 3  # Over which progress is measured.
_LEAST_DRAWS = 12  # Rows for each column, which give a Gram matrix to within about a third.
_INTERCEPT_DRAWS = 32  # However light the rows are, so many are drawn: the intercept has no ridge.
_MOST_DRAWN = 0.8  # Of the rows. To copy more of them saves nothing.
_TYPICAL_VARIANCE = 0.1  # Of a row, for weighing a column's squares against its ridge.
_STALE_DRIFT = 0.5  # The change in the rows' variances, as a share of what they have kept.
_DRIFT_ROWS = 10_000  # So many show it well enough.
_STALE_SHIFT, _SHORT_SHIFT = 0.5, 0.05  # In log-odds, of the row that has moved furthest.
_LEAST_THREADED = 3_000_000  # Nanoseconds. In smaller factors the threads only wait for Python.


class Rung(NamedTuple):
    """`draws` is the most rows that stand for all."""

    kind: Kind
    draws: float = math.inf


@dataclass
class Ladder:
    """For a problem in memory with a ridge on every slope.

    Attributes:
        shift: A bound on how far any row's log-odds have moved since `inverse` was formed.
        decrements: Those of the steps since then.
        rent: The steps taken on this rung.
    """

    problem: Problem
    matrix: Matrix
    rungs: list[Rung] = field(default_factory=list)
    inverse: Inverse = np.negative
    variances: Floats | None = None
    moments: Floats | None = None
    shift: float = 0.0
    decrements: list[float] = field(default_factory=list)
    price: float = 0.0
    rent: int = 0

    def note_step(self, shift: float, decrement: float) -> None:
        self.shift += shift
        self.decrements.append(decrement)
        self.rent += 1

    def direction(self, gradient: Floats, enough: float, secants: Secants, curvature: Curvature) -> Floats:
        """L-BFGS's step. The `secants` are forgotten when anything but a diagonal is formed."""
        was_diagonal = bool(self.rungs) and self.is_diagonal
        if self.update(curvature, enough) and not (was_diagonal and self.is_diagonal):
            secants.pairs.clear()
        # Only a diagonal is far enough out of scale to repay the further solve that measures it.
        return (secants.scaled_step if self.is_diagonal else secants.step)(gradient, self.inverse)

    def update(self, curvature: Curvature, enough: float) -> bool:
        """Forms `inverse` afresh if that should pay on the way to the decrement `enough`, and says whether it did."""
        if self.variances is None:
            self.rungs = self._worthwhile_rungs(curvature)
        elif self._should_climb(curvature, enough):
            del self.rungs[0]
            self.rent = 0
        elif not self._should_renew(curvature, enough):
            return False
        self.inverse = np.negative  # Frees the old factors before the new ones are made.
        self.inverse = self._form(self.rungs[0], curvature)
        if not (self.is_free and self.rent):
            self.price = self._price(self.rungs[0], curvature)
        self.variances, self.shift, self.decrements = curvature.variances, 0.0, []
        return True

    @property
    def is_free(self) -> bool:
        return self.price < _NO_PRICE

    @property
    def is_diagonal(self) -> bool:
        return self.rungs[0].kind == "diagonal"

    @cached_property
    def _step_cost(self) -> float:
        return costs.iteration(self.matrix, self.problem.equations)

    def _all_rungs(self) -> list[Rung]:
        """Those that fit in memory, from the lowest. With one equation, "by class" would be the whole."""
        (count, width), equations = self.matrix.shape, self.problem.equations
        cells: dict[Kind, int] = {
            "by class": equations * width * min(count, width),
            "whole": self.problem.size**2,
        }
        if equations == 1:
            cells = {"whole": cells["by class"]}
        rungs = [Rung("diagonal")]
        for kind in (kind for kind in cells if cells[kind] <= MOST_FACTOR_CELLS):
            row_cost = (self._cost(Rung(kind), 2 * width) - self._cost(Rung(kind), width)) / width
            draws = max(_LEAST_DRAWS * width, self._step_cost / row_cost)
            while _LEAST_SAVING * draws < count:
                rungs.append(Rung(kind, draws))
                draws *= _LEAST_SAVING**2
            rungs.append(Rung(kind))
        return rungs

    def _worthwhile_rungs(self, curvature: Curvature) -> list[Rung]:
        """From the one to start on."""
        if self._cost(Rung("whole"), self.matrix.shape[0]) < _NO_PRICE * self._step_cost:
            return [Rung("whole")]
        kept: list[Rung] = []
        price_above = math.inf
        for rung in reversed(self._all_rungs()):
            price = self._price(rung, curvature)
            if rung.kind == "diagonal" or _LEAST_SAVING * price < price_above:
                kept.insert(0, rung)
                price_above = price
            if price_above <= _FIRST_PRICE:
                break
        return kept

    def _steps_left(self, enough: float) -> float:
        """At the rate of the last few, or 0 while there are too few to tell."""
        steps = min(len(self.decrements) - 1, _RATE_STEPS)
        if steps < 1 or not self.decrements[-1] > enough:
            return 0.0
        fall = math.log(max(self.decrements[-1 - steps], enough) / self.decrements[-1]) / steps
        return math.log(self.decrements[-1] / enough) / fall if fall > 0 else math.inf

    def _should_climb(self, curvature: Curvature, enough: float) -> bool:
        if len(self.rungs) == 1 or len(self.decrements) <= _RATE_STEPS:
            return False
        left, above = self._steps_left(enough), self.rungs[1]
        left = max(left, self.rent / 2)  # The forecast may have been wrong all along.
        if left < _STEPS_AFTER[above.kind] + _FORMINGS * self.price:
            return False
        price = self._price(above, curvature)
        return self.rent >= _LEAST_RENT * price and left > _STEPS_AFTER[above.kind] + _FORMINGS * price

    def _should_renew(self, curvature: Curvature, enough: float) -> bool:
        assert self.variances is not None
        if self.is_free or self.shift < _STALE_SHIFT:
            return self.is_free and self.shift > _SHORT_SHIFT
        if len(self.decrements) < _LEAST_RENT * self.price:
            return False
        if not self.is_diagonal and self._steps_left(enough) > self.price + _STEPS_AFTER[self.rungs[0].kind]:
            return True
        stride = self.matrix.shape[0] // _DRIFT_ROWS | 1
        then, now = self.variances[:, ::stride], curvature.variances[:, ::stride]
        kept = float(np.minimum(then, now).sum())
        drift = float(then.sum() + now.sum()) - 2 * kept
        return drift > (2 * _STALE_DRIFT if self.is_diagonal else _STALE_DRIFT) * kept

    @cached_property
    def _lengths(self) -> Floats:
        """Each row's squared length: beside the columns' own spread, and beside the ridge."""
        rows = self.problem.rows
        assert isinstance(rows, MemoryRows)
        ridge = np.append(np.inf, self.problem.ridge[1:])
        return row_lengths(
            rows, lambda squares: np.array([1 / (_TYPICAL_VARIANCE * squares + ridge), 1 / ridge])
        )

    def _chances(self, rung: Rung, variances: Floats) -> Floats:
        """Of each row's being drawn. They go by leverage, so that no rare level or wild value is missed."""
        leverages, chances = self._lengths * variances  # A row with more curvature than the ridge is sure.
        if rung.draws < math.inf:
            chances = np.minimum(chances, leverages * (rung.draws / max(leverages.sum(), TINY)))
        for_intercept = variances * (_INTERCEPT_DRAWS / max(variances.sum(), TINY))
        return np.asarray(np.minimum(np.maximum(chances, for_intercept), 1.0))

    def _takes_all(self, rung: Rung) -> bool:
        """Whether drawing rows would cost more than it could save."""
        return (
            rung.draws == math.inf
            and self._cost(rung, self.matrix.shape[0]) < _DRAWING_PRICE * self._step_cost
        )

    def _draw(self, rung: Rung, variances: Floats, weights: Floats) -> RowDraw:
        """By the `variances`, with `weights` raised to stand for the rows that are left out."""
        if not self._takes_all(rung):
            chances = self._chances(rung, variances)
            if (
                chances.sum() < _MOST_DRAWN * len(chances)
                and (rows := draw_rows(chances, 1.0).rows) is not None
            ):
                return RowDraw(rows, weights[rows] / chances[rows], 0.0)
        return RowDraw(None, weights, 0.0)

    def _cost(self, rung: Rung, rows: float) -> float:
        equations, width = self.problem.equations, self.matrix.shape[1]
        if rung.kind == "whole" and equations > 1:
            size = (equations - 1) * width
            return (
                costs.dense_gram(rows, size) + costs.dense_gram(rows, width) * equations + costs.factor(size)
            )
        return equations * min(self._by_columns(rows), self._by_rows(rows))

    def _by_columns(self, rows: float) -> float:
        width = self.matrix.shape[1]
        return min(costs.dense_gram(rows, width), costs.stored_gram(self.matrix, rows, width)) + costs.factor(
            width
        )

    def _by_rows(self, rows: float) -> float:
        """Woodbury's form writes the rows out more often, and reads them again at every step."""
        width = self.matrix.shape[1]
        return costs.dense_gram(width, rows) + 3 * costs.dense_gram(rows * width, 1) + 2 * costs.factor(rows)

    def _price(self, rung: Rung, curvature: Curvature) -> float:
        if rung.kind == "diagonal":
            return _DIAGONAL_PRICE
        rows: float = min(rung.draws, self.matrix.shape[0])
        # Until the search has moved, no row is light, and their lengths may never be needed.
        if self.variances is not None and not self._takes_all(rung):
            variances = curvature.variances
            variances = variances.sum(axis=0) if rung.kind == "whole" else variances.mean(axis=0)
            rows = float(self._chances(rung, variances).sum())
        return self._cost(rung, rows) / self._step_cost

    def _moments(self, curvature: Curvature, variances: Floats) -> Floats:
        """Full columns have values in every row, so their first moments need only follow the total variance."""
        if self.moments is None or isinstance(self.matrix, SparseMatrix | ColumnMatrix):
            self.moments = curvature.moments(variances)
        return np.asarray(self.moments * (variances.sum() / max(self.moments[0, 0], TINY)))

    def _trust(self, squares: Floats) -> float:
        """Chance alone leaves (1 - sqrt(degrees of freedom / rows))² of it: Marchenko and Pastur's lower edge."""
        freedom = float(squares[1:].dot(1 / (squares[1:] + self.problem.ridge[1:])))
        return max(_LEAST_TRUST, _MOST_TRUST * (1 - math.sqrt(min(freedom / self.matrix.shape[0], 1))) ** 2)

    def _form(self, rung: Rung, curvature: Curvature) -> Inverse:
        problem, variances = self.problem, curvature.variances
        if rung.kind == "whole" and problem.equations > 1:
            draw = self._draw(rung, variances.sum(axis=0), curvature.rows.whole.row_weights())
            return softmax_inverse(problem, self.matrix, curvature.probabilities, draw)

        def invert(variances: Floats) -> Inverse:
            if rung.kind == "diagonal":
                sums, squares = self._moments(curvature, variances)
                return diagonal_inverse(problem, sums, squares, self._trust(squares))
            draw = self._draw(rung, variances, variances)
            has_few_rows = self._by_rows(len(draw.weights)) < self._by_columns(len(draw.weights))
            return (woodbury_inverse if has_few_rows else gram_inverse)(problem, self.matrix, draw)

        if rung.kind == "diagonal" and problem.equations > 1:
            return by_class(problem, [invert(variances.mean(axis=0))] * problem.equations)
        return curvature.by_class(
            invert, threaded=self._cost(rung, min(rung.draws, len(variances[0]))) > _LEAST_THREADED
        )
