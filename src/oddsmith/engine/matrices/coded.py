"""A tile of a table under NumPy and SciPy: its numbers written out, and its categories still as codes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.matrices.protocol import Matrix


@dataclass(frozen=True)
class CodedMatrix(Matrix):
    """Each category has a run of slots: one for the rows that have none of its columns, then one for each column.

    Attributes:
        numbers: The intercept and the numeric columns, which stand at `plain`.
        codes: For each category, each row's slot.
        first_slots: Where each category's slots begin, and where the last end.
        slots: Those of the columns that stand at `indicators`.
    """

    numbers: Matrix
    plain: Ints
    codes: Ints
    first_slots: Ints
    slots: Ints
    indicators: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[0], len(self.plain) + len(self.indicators)

    @property
    def row_bytes(self) -> int:
        return self.numbers.row_bytes + self.codes.itemsize * len(self.codes)

    @property
    def gram_cost(self) -> float:
        return self.numbers.gram_cost + len(self.codes) / 4

    def __getitem__(self, rows: slice | Ints) -> "CodedMatrix":
        return replace(self, numbers=self.numbers[rows], codes=self.codes[:, rows])

    @cached_property
    def _one_hot(self) -> Any:
        """Rows by slots."""
        from scipy import sparse

        groups, count = self.codes.shape
        slots = np.stack(list(self.codes), axis=1, dtype=np.int32).ravel()
        bounds = np.arange(0, len(slots) + 1, groups, dtype=np.int32)
        return sparse.csr_array((np.ones(len(slots)), slots, bounds), (count, self.first_slots[-1]))

    def _by_slot(self, by_column: Floats) -> Floats:
        """Along the first axis."""
        out = np.zeros((self.first_slots[-1], *by_column.shape[1:]))
        out[self.slots] = by_column[self.indicators]
        return out

    def _pairs(self) -> Iterator[tuple[slice, slice, Ints]]:
        """For each two categories, their slots, and each row's cell in the table of the one by the other."""
        spans = list(map(slice, self.first_slots[:-1], self.first_slots[1:]))
        levels = self.codes - self.first_slots[:-1, None]
        for group, span in enumerate(spans):
            for other in range(group):
                yield spans[other], span, levels[other] * (span.stop - span.start) + levels[group]

    def matvec(self, coefficients: Floats) -> Floats:
        out = self.numbers.matvec(coefficients[..., self.plain])
        out += (self._one_hot @ self._by_slot(coefficients.T)).T
        return out

    def transpose_matvec(self, values: Floats) -> Floats:
        out = np.empty((*values.shape[:-1], self.shape[1]))
        out[..., self.plain] = self.numbers.transpose_matvec(values)
        out[..., self.indicators] = (self._one_hot.T @ values.T)[self.slots].T
        return out

    def gram(self, weights: Floats) -> Floats:
        table = np.zeros((self.first_slots[-1],) * 2)
        for one, other, cells in self._pairs():
            part = table[one, other]
            part[:] = np.bincount(cells, weights, part.size).reshape(part.shape)
            table[other, one] = part.T
        weighted = self._one_hot.T
        weighted.data = weights.repeat(len(self.codes))
        sums = weighted @ np.ascontiguousarray(self.numbers.dense())
        np.fill_diagonal(table, sums[:, 0])
        out = np.empty((self.shape[1],) * 2)
        out[np.ix_(self.plain, self.plain)] = self.numbers.gram(weights)
        out[np.ix_(self.indicators, self.plain)] = sums[self.slots]
        out[np.ix_(self.plain, self.indicators)] = sums[self.slots].T
        out[np.ix_(self.indicators, self.indicators)] = table[self.slots][:, self.slots]
        return out

    def row_quadratic(self, form: Floats) -> Floats:
        by_slot = self._by_slot(form)
        between, mixed = self._by_slot(by_slot.T), 2 * by_slot[:, self.plain]
        mixed[:, 0] += between.diagonal()  # Column 0 is all ones.
        out = self.numbers.row_quadratic(form[np.ix_(self.plain, self.plain)])
        out += np.einsum("ij,ij->i", self._one_hot @ mixed, self.numbers.dense())
        for one, other, cells in self._pairs():
            out += (2 * between[one, other]).take(cells)
        return out

    def dense(self, columns: Ints | None = None) -> Floats:
        identity = np.eye(self.shape[1])
        return self.matvec(identity if columns is None else identity[columns]).T
