"""A matrix that leaves numeric columns where the user's table holds them and keeps categories as codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine import kernels
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.absorbed import AbsorbedMatrix
from oddsmith.engine.matrices.array import ArrayMatrix
from oddsmith.engine.matrices.coded import CodedMatrix
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.group_sums import group_sums
from oddsmith.engine.matrices.protocol import LossSums, Matrix, RowValues
from oddsmith.engine.matrices.tiles import TiledMatrix, Tiles, tile_rows
from oddsmith.engine.route import expect_work, is_large, use_kernels
from oddsmith.threads import map_threaded

# Above this many numeric columns a tile outgrows the cache and BLAS is the faster.
_WIDEST_TILE = 320
# Each thread holds a tile, so one is no more than this share of the table, unless that is small in any case.
_TILE_SHARE, _LEAST_TILE_CELLS = 24, 300_000
_PASSES_OF_A_FIT, _GRAMS_OF_A_FIT = 5, 2  # About the fewest, from a start that a sample gave.
_THREADED_ROWS = 10_000  # Copying fewer takes less time than handing them to a thread.
# With so many columns for each term, codes already win on a matrix that is this many times smaller.
_MOSTLY_INDICATORS, _INDICATOR_GAIN = 5, 4


@dataclass(frozen=True)
class Codes:
    """One group of indicators: row i has its 1 in the group's column `lookup[codes[i]]`, or nowhere if that is -1."""

    codes: Ints
    lookup: Ints


def keeps_codes(count: int, width: int, numbers: int, categories: int) -> bool:
    """Whether a Gram matrix of so many columns is quicker from codes than from indicators."""
    gain = _INDICATOR_GAIN if width >= _MOSTLY_INDICATORS * (1 + numbers + categories) else 1
    return categories > 0 and is_large(gram_products=gain * count * width**2)


def assemble(layout: Layout, count: int, numbers: Sequence[Floats], coded: Sequence[Codes]) -> Matrix:
    """The fitting kind of matrix for `count` rows of these columns."""
    if (span := layout.absorbed) is not None:
        others = list(coded)
        category = others.pop(layout.groups.index(span))
        slots = (np.maximum(category.lookup, -1) + 1).astype(np.intp).take(category.codes)
        return AbsorbedMatrix(assemble(layout.without_group(span), count, numbers, others), span, slots)
    if not (
        is_large(cells=count * layout.width) or keeps_codes(count, layout.width, len(numbers), len(coded))
    ):
        return DenseMatrix(_write_out(layout, count, numbers, coded))
    kind = np.float32 if numbers and all(column.dtype == np.float32 for column in numbers) else np.float64
    converts = any(column.dtype != kind for column in numbers)
    columns: list[Any] = map_threaded(partial(np.ascontiguousarray, dtype=kind), numbers, threaded=converts)
    first_slots = _first_slots(layout)
    codes = np.empty((len(coded), count), np.uint16 if first_slots[-1] < 2**16 else np.uint32)

    def to_slots(group: int) -> None:
        slots = (coded[group].lookup + 1 + first_slots[group]).astype(codes.dtype)
        for start in range(0, count, 2**16):  # `take` widens its indices, so keep them in cache.
            part = slice(start, start + 2**16)
            np.take(slots, coded[group].codes[part], out=codes[group, part], mode="wrap")

    map_threaded(to_slots, range(len(coded)))
    return ColumnMatrix(_ColumnStore(layout, tuple(columns), codes), 0, count)


def _write_out(layout: Layout, count: int, numbers: Sequence[Floats], coded: Sequence[Codes]) -> Floats:
    values = np.zeros((layout.width, count))
    values[0] = 1.0
    for position, column in zip(layout.numeric, numbers, strict=True):
        np.subtract(column, layout.centre[position], out=values[position])
    rows = np.arange(count)
    for group, part in zip(layout.groups, coded, strict=True):
        # A row with no column in the group writes over its intercept, which is 1 already.
        starts = np.where(part.lookup < 0, 0, (part.lookup + group.start) * count)
        values.ravel()[starts.take(part.codes) + rows] = 1.0
    return values.T


def _first_slots(layout: Layout) -> Ints:
    """Each group has a slot for "none of its columns", then one for each column, so loops need no branch."""
    return np.cumsum([0, *(len(group) + 1 for group in layout.groups)])


@dataclass(frozen=True)
class _ColumnStore:
    """The numeric columns, and for each group a row of slots. Blocks of rows share them."""

    layout: Layout
    numbers: tuple[Floats, ...]
    codes: Ints

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the addresses, which mean nothing in another process."""
        return _ColumnStore, (self.layout, self.numbers, self.codes)

    @cached_property
    def source(self) -> tuple[Ints, Floats, Floats]:
        """The numeric columns as the kernels take them."""
        addresses = np.array([column.ctypes.data for column in self.numbers], dtype=np.int64)
        like = np.empty(0, self.numbers[0].dtype if self.numbers else np.float64)
        return addresses, like, self.by_number(self.layout.centre)

    @cached_property
    def stacked(self) -> Floats | None:
        """The numbers as the rows of one array, if they are evenly spaced in memory.

        That may be the allocator's doing, so no result may depend on it, and the view must not outlive the store.
        """
        gaps = set(np.diff(self.source[0]).tolist())
        if len(gaps) != 1:
            return None
        first = self.numbers[0]
        shape, strides = (len(self.numbers), len(first)), (gaps.pop(), first.itemsize)
        return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)

    @cached_property
    def in_place(self) -> ArrayMatrix | None:
        """The intercept and the numbers, if they lie end to end, as in a pandas block, and BLAS can take them so."""
        if self.stacked is None or not self.stacked.flags.c_contiguous:
            return None
        layout = Layout(self.layout.centre[self.plain], self.layout.scale[self.plain])
        matrix = ArrayMatrix.of(self.stacked.T, layout)
        return matrix if matrix.suits_blas else None

    def by_number(self, by_column: Floats) -> Floats:
        """With three zeros to spare, because the kernels take four columns at a time."""
        out = np.zeros(len(self.numbers) + 3)
        out[: len(self.numbers)] = by_column[self.layout.numeric]
        return out

    def by_slot(self, by_column: Floats) -> Floats:
        out = np.zeros(self.slot_count)
        out[self.slots] = by_column[self.indicators]
        return out

    def by_column(self, intercept: Any, by_number: Any, by_slot: Any) -> Floats:
        out = np.empty(self.layout.width)
        out[0] = intercept
        out[self.layout.numeric], out[self.indicators] = by_number[:-3], by_slot[self.slots]
        return out

    @cached_property
    def plain(self) -> Ints:
        """The intercept and the numeric columns."""
        return np.concatenate([[0], self.layout.numeric])

    @cached_property
    def indicators(self) -> Ints:
        return np.delete(np.arange(self.layout.width), self.plain)

    @cached_property
    def tile_rows(self) -> int:
        width = len(self.plain) + len(self.codes)
        return tile_rows(width, max(_LEAST_TILE_CELLS, width * self.codes.shape[1] // _TILE_SHARE))

    @cached_property
    def slot_count(self) -> int:
        return int(_first_slots(self.layout)[-1])

    @cached_property
    def slots(self) -> Ints:
        """The slot of each indicator."""
        return np.delete(np.arange(self.slot_count), _first_slots(self.layout)[:-1])


@dataclass(frozen=True)
class ColumnMatrix(TiledMatrix):
    """`count` rows of the store from `start`, so that a block copies nothing."""

    store: _ColumnStore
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
        return len(self.store.numbers) / 40 + len(self.store.codes) / 4

    def __getitem__(self, rows: slice | Ints) -> "ColumnMatrix":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.count)
            return replace(self, start=self.start + start, count=stop - start)
        store, chosen = self.store, rows + self.start
        threaded = len(rows) > _THREADED_ROWS
        numbers = map_threaded(
            lambda column: column.take(chosen, mode="clip"), store.numbers, threaded=threaded
        )
        codes = store.codes.take(chosen, axis=1)
        return ColumnMatrix(_ColumnStore(store.layout, tuple(numbers), codes), 0, len(rows))

    def _work(self, passes: int, grams: int) -> dict[str, int]:
        numbers, groups = len(self.store.plain), len(self.store.codes)
        codes = passes * groups + grams * groups * (groups + numbers) // 2
        by_row = {"rows": passes, "cells": passes * numbers, "products": grams * numbers**2, "codes": codes}
        return {unit: self.count * amount for unit, amount in by_row.items()}

    def expect_fit(self) -> None:
        expect_work("column", **self._work(_PASSES_OF_A_FIT, _GRAMS_OF_A_FIT))

    def tiles(self, *, gram: bool = False, family: str = "column") -> Tiles | None:
        """The rows as NumPy takes them, or None where a pass, with or without a Gram matrix, goes to the kernels."""
        if use_kernels(family, **self._work(1, 1 if gram else 0)):
            return None
        in_place = not gram and self.store.in_place is not None
        numbers = self._numbers_in_place if in_place else self._plain_tile
        return Tiles(partial(self._tile, numbers), self.count, self.store.tile_rows)

    def _numbers_in_place(self, rows: slice) -> ArrayMatrix:
        assert self.store.in_place is not None
        return self.store.in_place[self.start + rows.start : self.start + rows.stop]

    def _plain_tile(self, rows: slice) -> DenseMatrix:
        store, rows = self.store, slice(self.start + rows.start, self.start + rows.stop)
        values = np.empty((len(store.plain), rows.stop - rows.start))
        values[0] = 1.0
        centres = store.source[2][: len(store.numbers), None]
        if store.stacked is not None:
            np.subtract(store.stacked[:, rows], centres, out=values[1:])
        else:
            for target, column, centre in zip(values[1:], store.numbers, centres, strict=True):
                np.subtract(column[rows], centre, out=target)
        return DenseMatrix(values.T)

    def _tile(self, numbers_of: Callable[[slice], Matrix], rows: slice) -> Matrix:
        store, numbers = self.store, numbers_of(rows)
        if not len(store.codes):
            return numbers
        codes = store.codes[:, self.start + rows.start : self.start + rows.stop]
        return CodedMatrix(
            numbers, store.plain, codes, _first_slots(store.layout), store.slots, store.indicators
        )

    def matvec(self, coefficients: Floats) -> Floats:
        if tiles := self.tiles():
            return tiles.matvec(coefficients)
        if coefficients.ndim == 2:
            return np.array([self.matvec(vector) for vector in coefficients])
        store, out = self.store, np.full(self.count, coefficients[0], np.float64)
        kernels.column.add_matvec(store.source, store.by_number(coefficients), self.start, out)
        kernels.column.add_slot_values(store.codes, store.by_slot(coefficients), self.start, out)
        return out

    def transpose_matvec(self, values: Floats) -> Floats:
        if tiles := self.tiles():
            return tiles.transpose_matvec(values)
        if values.ndim == 2:
            return np.array([self.transpose_matvec(vector) for vector in values])
        store, values = self.store, _plain_floats(values)
        dots, by_slot = np.empty(len(store.numbers) + 3), np.zeros(store.slot_count)
        kernels.column.transpose_matvec(store.source, values, self.start, dots)
        if len(store.codes):
            kernels.column.scatter(store.codes, values, self.start, by_slot)
        return store.by_column(values.sum(), dots, by_slot)

    def bernoulli_sums(self, coefficients: Floats, by_row: RowValues, hessian: bool) -> LossSums:
        """Always compiled: on NumPy's route a pass goes by `tiles` instead."""
        store = self.store
        offset, outcome, weights = (np.empty(0) if part is None else _plain_floats(part) for part in by_row)
        parts = float(coefficients[0]), store.by_number(coefficients), store.by_slot(coefficients)
        tiled = len(store.plain) <= _WIDEST_TILE
        loss, *gradient, variances, plain = kernels.sweep.sweep(
            store.source, store.codes, parts, self.start, (offset, outcome, weights), hessian and tiled
        )
        if hessian and not tiled:
            plain = self._plain_gram(variances)
        return loss, store.by_column(*gradient), self._gram_around(plain, variances) if hessian else None

    def gram(self, weights: Floats) -> Floats:
        if tiles := self.tiles(gram=True):
            return tiles.gram(weights)
        weights = _plain_floats(weights)
        return self._gram_around(self._plain_gram(weights), weights)

    def _plain_gram(self, weights: Floats) -> Floats:
        """At least the lower triangle, for the intercept and the numbers."""
        store = self.store
        if len(store.plain) > _WIDEST_TILE:
            tile: Floats = np.empty((len(store.plain), self.count))
            kernels.column.fill_tile(store.source, np.sqrt(weights), self.start, tile)
            return tile @ tile.T
        tile, gram = kernels.column.gram_space(len(store.numbers))
        kernels.column.add_numeric_gram(store.source, weights, self.start, tile, gram)
        return gram

    def _gram_around(self, plain: Floats, weights: Floats) -> Floats:
        store, size = self.store, self.store.slot_count
        table: Floats = np.zeros((size, size))
        sums = table
        if len(store.codes):
            sums = kernels.column.sums_by_slot(store.source, store.codes, weights, self.start, size)
            kernels.column.cross_tabulate(store.codes, weights, self.start, table)
        places = np.concatenate([store.plain, store.indicators])
        return kernels.column.whole_gram(plain, sums, table, places, store.slots)

    def quick_group_sums(self, groups: Ints, count: int, weights: Floats) -> Floats:
        store, out = self.store, np.empty((len(weights), count, self.shape[1]))
        codes = store.codes[:, self.start : self.start + self.count]
        out[..., store.plain] = self._plain_group_sums(groups, count, weights)
        if len(codes):
            cells = (groups * store.slot_count + codes.astype(np.intp)).ravel()
            for sums, values in zip(out, weights, strict=True):
                by_slot = np.bincount(cells, np.tile(values, len(codes)), count * store.slot_count)
                sums[:, store.indicators] = by_slot.reshape(count, -1)[:, store.slots]
        return out

    def _plain_group_sums(self, groups: Ints, count: int, weights: Floats) -> Floats:
        store = self.store
        if not use_kernels("column", codes=weights.size * len(store.plain)):
            tiles = Tiles(self._plain_tile, self.count, store.tile_rows)
            return np.asarray(
                sum(tiles.map(lambda rows, tile: group_sums(tile, groups[rows], count, weights[:, rows])))
            )
        as_codes: Any = groups.astype(np.uint16 if count < 2**16 else np.uint32)[None]
        # The kernel finds codes by the store's row numbers, so the numbers are addressed from this block's start.
        addresses, like, centres = store.source
        source = addresses + self.start * like.itemsize, like, centres
        sums = [
            kernels.column.sums_by_slot(source, as_codes, row, 0, count) for row in _plain_floats(weights)
        ]
        return np.array([by_number[:, : len(store.plain)] for by_number in sums])

    def row_quadratic(self, form: Floats) -> Floats:
        if tiles := self.tiles(gram=True, family="quadratic"):
            return tiles.row_quadratic(form)
        store, out = self.store, np.zeros(self.count)
        positions = np.full(store.slot_count, -1)
        positions[store.slots] = store.indicators
        form = _plain_floats(form)
        kernels.column.row_quadratic(store.source, store.codes, form, store.plain, positions, self.start, out)
        return out

    def dense(self, columns: Ints | None = None) -> Floats:
        store, rows = self.store, slice(self.start, self.start + self.count)
        wanted = np.arange(store.layout.width) if columns is None else columns
        numbers = dict(zip(store.layout.numeric, store.numbers, strict=True))
        is_wanted = np.isin(store.indicators, wanted)
        slots = dict(zip(store.indicators[is_wanted], store.slots[is_wanted], strict=True))
        first_slots = _first_slots(store.layout)
        out = np.ones((len(wanted), self.count))
        for target, position in zip(out, wanted, strict=True):
            if position in numbers:
                np.subtract(numbers[position][rows], store.layout.centre[position], out=target)
            elif position in slots:
                group = np.searchsorted(first_slots, slots[position]) - 1
                target[:] = store.codes[group, rows] == slots[position]
        return out.T


def _plain_floats(values: Floats) -> Floats:
    """Numba would compile afresh for a strided or read-only array."""
    values = np.ascontiguousarray(values, np.float64)
    return values if values.flags.writeable else values.copy()
