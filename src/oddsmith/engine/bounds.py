"""Limits on coefficients, and the conditions for an optimum within them."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.matrices.masked import mask_columns
from oddsmith.engine.rows import Block, Rows

# Of a bound. A step onto it, once added to the point, may miss it in the last digits.
_ROUNDING = 1e-12


class Bounds(NamedTuple):
    """The least and the greatest value of each coefficient, infinite where it has none."""

    low: Floats
    high: Floats

    @staticmethod
    def open(size: int) -> "Bounds":
        return Bounds(np.full(size, -np.inf), np.full(size, np.inf))

    def take(self, places: Ints) -> "Bounds":
        return Bounds(self.low[places], self.high[places])

    def clip(self, point: Floats) -> Floats:
        """The nearest point within them, and exactly on any bound that it has all but reached."""
        at_low, at_high = self._reached(point)
        return np.where(at_low, self.low, np.where(at_high, self.high, point))

    def holds(self, point: Floats) -> Bools:
        """Which coefficients are on a bound, or beyond it."""
        at_low, at_high = self._reached(point)
        return at_low | at_high

    def violations(self, point: Floats, gradient: Floats, lasso: Floats) -> Floats:
        """How steeply the objective falls along each coefficient, in the better direction that is open to it."""
        at_low, at_high = self._reached(point)
        upward = np.where(at_high, 0.0, -gradient - np.where(point >= 0, lasso, -lasso))
        downward = np.where(at_low, 0.0, gradient - np.where(point <= 0, lasso, -lasso))
        return np.asarray(np.maximum(np.maximum(upward, downward), 0.0))

    def _reached(self, point: Floats) -> tuple[Bools, Bools]:
        margin = _ROUNDING * np.abs(point)
        return point - margin <= self.low, point + margin >= self.high


def hold_coefficients(rows: Rows, is_held: Bools, point: Floats) -> Rows:
    """With those coefficients in the offset. Their columns are then zero, and so aliased."""
    return rows.map_blocks(partial(_hold, is_held, point)) if is_held.any() else rows


def _hold(is_held: Bools, point: Floats, block: Block) -> Block:
    values = np.where(is_held, point, 0.0)
    offset = block.linear_predictor(values) if values.any() else block.offset
    return replace(block, matrix=mask_columns(block.matrix, np.where(is_held, 0.0, 1.0)), offset=offset)
