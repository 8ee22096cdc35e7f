"""The encoded columns from which a chain predicts each gap, as the draws change them."""

from typing import Protocol

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.encoding import encode, encode_term
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import THREADED_ROWS, Values, take
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.threads import map_threaded

# A matrix is kept where it is small, is not mostly indicators, and serves several variables in each sweep.
_MOST_KEPT_CELLS, _MOST_COLUMNS_PER_TERM, _LEAST_SHARING = 4_000_000, 8, 3
_COPIED_ROWS = 512  # At a time, so that they stay in the cache between the two copies.


class ChainColumns(Protocol):
    """`name` is that of a variable with gaps. Its predictors are the terms that it has no part in."""

    def scale(self, name: str) -> Floats: ...

    def matrix(self, name: str, rows: Ints) -> Matrix: ...

    def refresh(self, name: str, rows: Ints) -> None:
        """After its values in these rows have been drawn."""


def chain_columns(
    whole: Design, columns: dict[str, Values], count: int, pools: dict[str, int]
) -> ChainColumns:
    """`pools` has, for each variable with gaps, how many of the first rows its model is fitted on."""
    is_compact = whole.width <= _MOST_COLUMNS_PER_TERM * len(whole.terms)
    if is_compact and count * whole.width <= _MOST_KEPT_CELLS and len(pools) >= _LEAST_SHARING:
        return _KeptColumns(whole, columns, count, list(pools))
    return _FreshColumns(whole, columns, pools)


def take_rows(columns: dict[str, Values], rows: Ints) -> dict[str, Values]:
    taken = map_threaded(lambda name: take(columns[name], rows), columns, threaded=len(rows) > THREADED_ROWS)
    return dict(zip(columns, taken, strict=True))


class _FreshColumns:
    """Encoded at each use, with categories as codes."""

    def __init__(self, whole: Design, columns: dict[str, Values], pools: dict[str, int]) -> None:
        self.columns = columns
        self.designs = {
            name: whole.with_terms([term for term in whole.terms if name not in term.columns])
            for name in pools
        }
        self.layouts = {
            name: encode(design, self._rows(design, np.arange(pools[name])), pools[name]).layout()
            for name, design in self.designs.items()
        }

    def _rows(self, design: Design, rows: Ints) -> dict[str, Values]:
        return take_rows({name: self.columns[name] for name in design.variables}, rows)

    def scale(self, name: str) -> Floats:
        return self.layouts[name].scale

    def matrix(self, name: str, rows: Ints) -> Matrix:
        design = self.designs[name]
        return encode(design, self._rows(design, rows), len(rows)).matrix(self.layouts[name])

    def refresh(self, name: str, rows: Ints) -> None:
        pass


class _KeptColumns:
    """Written out once. A draw rewrites only its own cells, where encoding afresh costs every term for every gap."""

    def __init__(self, whole: Design, columns: dict[str, Values], count: int, names: list[str]) -> None:
        self.whole, self.columns = whole, columns
        self.layout = encode(whole, columns, count).layout()
        self.values = np.ones((count, whole.width))
        for term in whole.terms:
            self._write(term, np.arange(count))
        self.terms = {name: [term for term in whole.terms if name in term.columns] for name in names}
        self.predictors = {
            name: np.delete(np.arange(whole.width), [at for term in terms for at in whole.spans[term.name]])
            for name, terms in self.terms.items()
        }
        # Neighbouring columns are copied as one slice, several times faster than one by one.
        self.runs = {
            name: np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
            for name, places in self.predictors.items()
        }

    def _write(self, term: Term, rows: Ints) -> None:
        span = self.whole.spans[term.name]
        encoded = encode_term(
            self.whole, term, {name: take(self.columns[name], rows) for name in term.columns}
        )
        if isinstance(encoded, Codes):
            cells = encoded.lookup[encoded.codes][:, None] == np.arange(len(span))
        else:
            cells = np.transpose(encoded) - self.layout.centre[span.start : span.stop]
        self.values[rows, span.start : span.stop] = cells

    def scale(self, name: str) -> Floats:
        return self.layout.scale[self.predictors[name]]

    def matrix(self, name: str, rows: Ints) -> Matrix:
        out = np.empty((len(rows), len(self.predictors[name])))
        for start in range(0, len(rows), _COPIED_ROWS):
            some, filled = self.values.take(rows[start : start + _COPIED_ROWS], axis=0), 0
            for run in self.runs[name]:
                out[start : start + _COPIED_ROWS, filled : filled + len(run)] = some[:, run[0] : run[-1] + 1]
                filled += len(run)
        return DenseMatrix(out)

    def refresh(self, name: str, rows: Ints) -> None:
        for term in self.terms[name]:
            self._write(term, rows)
