"""A matrix that leaves numeric columns where the user's table holds them and keeps categories as codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrix import DenseMatrix, Matrix
from oddsmith.threads import each

# Below this many cells, writing the matrix out costs less than loading Numba.
SMALL_CELLS = 1_500_000
# Above this many numeric columns a tile outgrows the cache and BLAS is the faster.
_WIDEST_TILE = 320


@dataclass(frozen=True)
class Coded:
    """One group of indicators: row i has its 1 in the group's column `lookup[codes[i]]`, or nowhere if that is -1."""

    codes: Ints
    lookup: Ints


def assemble(layout: Layout, count: int, numbers: Sequence[Floats], coded: Sequence[Coded]) -> Matrix:
    """The fitting kind of matrix for `count` rows of these columns."""
    if count * layout.width <= SMALL_CELLS:
        groups = [part.lookup[part.codes] for part in coded]
        return DenseMatrix(_written_out(layout, count, numbers, groups))
    kind = np.float32 if numbers and all(column.dtype == np.float32 for column in numbers) else np.float64
    columns = each(lambda column: np.ascontiguousarray(column, dtype=kind), numbers)
    first_slots = _first_slots(layout)
    codes = np.empty((len(coded), count), np.uint16 if first_slots[-1] < 2**16 else np.uint32)

    def to_slots(group: int) -> None:
        slots = (coded[group].lookup + 1 + first_slots[group]).astype(codes.dtype)
        for start in range(0, count, 2**16):  # `take` widens its indices, so keep them in cache.
            part = slice(start, start + 2**16)
            np.take(slots, coded[group].codes[part], out=codes[group, part], mode="wrap")

    each(to_slots, range(len(coded)))
    return ColumnMatrix(_Store(layout, tuple(columns), codes), 0, count)


def _written_out(layout: Layout, count: int, numbers: Sequence[Floats], groups: Sequence[Ints]) -> Floats:
    values = np.zeros((layout.width, count))
    values[0] = 1.0
    for position, column in zip(layout.numeric, numbers, strict=True):
        np.subtract(column, layout.centre[position], out=values[position])
    rows = np.arange(count)
    for group, chosen in zip(layout.groups, groups, strict=True):
        # A row with no column in the group writes over its intercept, which is 1 already.
        values[np.where(chosen < 0, 0, chosen + group.start), rows] = 1.0
    return values.T


def _first_slots(layout: Layout) -> Ints:
    """Each group has a slot for "none of its columns", then one for each column, so loops need no branch."""
    return np.cumsum([0, *(len(group) + 1 for group in layout.groups)])


@dataclass(frozen=True)
class _Store:
    layout: Layout
    numbers: tuple[Floats, ...]
    codes: Ints

    def __reduce__(self) -> tuple[Any, ...]:
        return _Store, (self.layout, self.numbers, self.codes)  # Addresses mean nothing in another process.

    @cached_property
    def source(self) -> tuple[Ints, Floats, Floats]:
        """The first three arguments of the numeric kernels."""
        addresses = np.array([column.ctypes.data for column in self.numbers], dtype=np.int64)
        like = np.empty(0, self.numbers[0].dtype if self.numbers else np.float64)
        return addresses, like, self.padded(self.layout.centre)

    def padded(self, by_column: Floats) -> Floats:
        out = np.zeros(len(self.numbers) + 3)
        out[: len(self.numbers)] = by_column[self.layout.numeric]
        return out

    @cached_property
    def plain(self) -> Ints:
        """The intercept and the numeric columns."""
        return np.concatenate([[0], self.layout.numeric])

    @cached_property
    def indicators(self) -> Ints:
        return np.setdiff1d(np.arange(self.layout.width), self.plain)

    @cached_property
    def slot_count(self) -> int:
        return int(_first_slots(self.layout)[-1])

    @cached_property
    def slots(self) -> Ints:
        """The slot of each indicator."""
        return np.setdiff1d(np.arange(self.slot_count), _first_slots(self.layout))


@dataclass(frozen=True)
class ColumnMatrix:
    store: _Store
    start: int
    count: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.store.layout.width

    @property
    def row_bytes(self) -> int:
        return 8 * len(self.store.numbers) + 2 * len(self.store.codes) + 1

    @property
    def gram_cost(self) -> float:
        return len(self.store.numbers) / 40 + len(self.store.codes) / 6

    def __getitem__(self, rows: slice | Ints) -> "ColumnMatrix":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.count)
            return replace(self, start=self.start + start, count=stop - start)
        store, chosen = self.store, rows + self.start
        numbers = each(lambda column: column.take(chosen), store.numbers, threaded=len(rows) > 5000)
        return ColumnMatrix(
            _Store(store.layout, tuple(numbers), store.codes.take(chosen, axis=1)), 0, len(rows)
        )

    def times(self, coefficients: Floats) -> Floats:
        from oddsmith.engine import kernels

        if coefficients.ndim == 2:
            return _stacked(self.times, coefficients)
        store = self.store
        out = np.full(self.count, coefficients[0])
        kernels.add_products(*store.source, store.padded(coefficients), self.start, out)
        if len(store.codes):
            by_slot = np.zeros(store.slot_count)
            by_slot[store.slots] = coefficients[store.indicators]
            kernels.add_gathered(store.codes, by_slot, self.start, out)
        return out

    def transposed_times(self, values: Floats) -> Floats:
        from oddsmith.engine import kernels

        if values.ndim == 2:
            return _stacked(self.transposed_times, values)
        store, values = self.store, np.ascontiguousarray(values, dtype=np.float64)
        out, dots = np.empty(store.layout.width), np.empty(len(store.numbers) + 3)
        kernels.column_dots(*store.source, values, self.start, dots)
        out[0], out[store.layout.numeric] = values.sum(), dots[:-3]
        if len(store.codes):
            by_slot = np.zeros(store.slot_count)
            kernels.scatter(store.codes, values, self.start, by_slot)
            out[store.indicators] = by_slot[store.slots]
        return out

    def gram(self, weights: Floats) -> Floats:
        from oddsmith.engine import kernels

        store, weights = self.store, np.array(weights, dtype=np.float64)
        plain = self._plain_gram(np.sqrt(weights))
        if not len(store.codes):
            return plain
        sums = kernels.sums_by_slot(*store.source, store.codes, weights, self.start, store.slot_count)
        mixed = sums[store.slots, : len(plain)]
        table = np.zeros((store.slot_count, store.slot_count))
        kernels.cross_tabulate(store.codes, weights, self.start, table)
        between = table[store.slots][:, store.slots]
        between += between.T + np.diag(mixed[:, 0])
        order = np.argsort(np.concatenate([store.plain, store.indicators]))
        return np.block([[plain, mixed.T], [mixed, between]])[order][:, order]

    def _plain_gram(self, roots: Floats) -> Floats:
        from oddsmith.engine import kernels

        size = len(self.store.plain)
        if size > _WIDEST_TILE:
            tile = self._tile(roots)
            return tile @ tile.T
        lower = np.tril(kernels.numeric_gram(*self.store.source, roots, self.start)[:size, :size])
        return lower + np.tril(lower, -1).T

    def _tile(self, factors: Floats) -> Floats:
        from oddsmith.engine import kernels

        tile = np.empty((len(self.store.plain), self.count))
        kernels.fill_tile(*self.store.source, factors, self.start, tile)
        return tile

    def row_quadratic(self, form: Floats) -> Floats:
        from oddsmith.engine import kernels

        store, tile = self.store, self._tile(np.ones(self.count))
        out = DenseMatrix(tile.T).row_quadratic(form[np.ix_(store.plain, store.plain)])
        if len(store.codes):
            mixed, between = np.zeros((len(tile), store.slot_count)), np.zeros((store.slot_count,) * 2)
            mixed[:, store.slots] = form[np.ix_(store.plain, store.indicators)]
            between[np.ix_(store.slots, store.slots)] = form[np.ix_(store.indicators, store.indicators)]
            kernels.add_code_quadratic(store.codes, tile, mixed, between, self.start, out)
        return out

    def dense(self, columns: Ints | None = None) -> Floats:
        store, rows = self.store, slice(self.start, self.start + self.count)
        wanted = np.arange(store.layout.width) if columns is None else columns
        numbers = dict(zip(store.layout.numeric, store.numbers, strict=True))
        slots = dict(zip(store.indicators, store.slots, strict=True))
        first_slots = _first_slots(store.layout)
        out = np.ones((len(wanted), self.count))
        for target, position in zip(out, wanted, strict=True):
            if position in numbers:
                np.subtract(numbers[position][rows], store.layout.centre[position], out=target)
            elif position in slots:
                group = np.searchsorted(first_slots, slots[position]) - 1
                target[:] = store.codes[group, rows] == slots[position]
        return out.T


def _stacked(function: Callable[[Floats], Floats], vectors: Floats) -> Floats:
    return np.array([function(vector) for vector in vectors])
