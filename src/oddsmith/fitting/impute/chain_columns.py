"""The encoded columns from which a chain predicts each gap, as the draws change them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.encoding import encode, encode_term
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import THREADED_ROWS, Values, take
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.subarray import RUN_ROWS, Subarray
from oddsmith.engine.rows import Block, MemoryRows, OneBlock
from oddsmith.fitting.impute.draws import LevelModel
from oddsmith.threads import map_threaded

# A matrix is kept where it is small, is not mostly indicators, and serves several variables in each sweep.
_MOST_KEPT_CELLS, _MOST_COLUMNS_PER_TERM, _LEAST_SHARING = 4_000_000, 8, 3
_LEAST_SHARED = 0.8  # Of each variable's donors. The others enter its Gram matrix anew at every draw.
_MOST_STALE = 0.15  # Of the columns. Beyond that, the whole symmetric product is as quick.


@dataclass(eq=False)
class Gap:
    """One variable with gaps. `rows` and `donors` index the chain's columns, whose first rows are its pool.

    `target` is what is predicted in the pool: the number on the model's scale, or the class of the level. The
    rarest levels share a class where they are too many to model. `is_fixed` marks the donors that no draw changes.
    """

    name: str
    rows: Ints
    donors: Ints
    counts: Floats
    target: Floats
    classes: int | None
    strata: Ints | None
    is_fixed: Bools
    model: LevelModel | None = None

    @cached_property
    def changing(self) -> "Gap":
        """With only the other donors."""
        return replace(self, donors=self.donors[~self.is_fixed], is_fixed=self.is_fixed[~self.is_fixed])

    def block(self, predictors: Matrix) -> Block:
        return Block(predictors, self.target[self.donors], self.counts[self.donors])


class ChainColumns(Protocol):
    """`name` is that of a variable with gaps. Its predictors are the terms that it has no part in."""

    @property
    def is_small(self) -> bool:
        """Whether a pass over the donors is too short to keep several threads busy."""

    def scale(self, name: str) -> Floats: ...

    def rows(self, gap: Gap) -> tuple[MemoryRows, Matrix]:
        """The donors, and the predictors of the rows to be drawn. Both hold only until the next draw."""

    def gram(self, gap: Gap, known: MemoryRows) -> Floats:
        """Of the donors' predictors, weighted by their counts."""

    def refresh(self, name: str, rows: Ints) -> None:
        """After its values in these rows have been drawn."""


def chain_columns(
    whole: Design, columns: dict[str, Values], gaps: dict[str, Bools], pools: dict[str, int]
) -> ChainColumns:
    """`pools` has, for each variable with gaps, how many of the first rows its model is fitted on."""
    count = len(next(iter(gaps.values())))
    is_compact = whole.width <= _MOST_COLUMNS_PER_TERM * len(whole.terms)
    if is_compact and count * whole.width <= _MOST_KEPT_CELLS and len(pools) >= _LEAST_SHARING:
        return _KeptColumns(whole, columns, gaps, pools)
    return _FreshColumns(whole, columns, pools)


def take_rows(columns: dict[str, Values], rows: Ints) -> dict[str, Values]:
    taken = map_threaded(lambda name: take(columns[name], rows), columns, threaded=len(rows) > THREADED_ROWS)
    return dict(zip(columns, taken, strict=True))


class _FreshColumns:
    """Encoded at each use, with categories as codes."""

    is_small = False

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

    def rows(self, gap: Gap) -> tuple[MemoryRows, Matrix]:
        design, layout = self.designs[gap.name], self.layouts[gap.name]
        given, unknown = (
            encode(design, self._rows(design, rows), len(rows)).matrix(layout)
            for rows in (gap.donors, gap.rows)
        )
        return MemoryRows(gap.block(given)), unknown

    def gram(self, gap: Gap, known: MemoryRows) -> Floats:
        return np.asarray(known.fold(weighted_gram))

    def refresh(self, name: str, rows: Ints) -> None:
        pass


@dataclass
class _SharedGram:
    """Over the rows that several numbers all have as donors. From one's draw to the next, few columns change.

    `fixed` is over those that no draw changes, and `gram` over the rest.
    """

    has_row: Bools
    most_donors: int
    fixed: Floats
    gram: Floats
    formed_at: int = -1


class _KeptColumns:
    """Written out once. A draw rewrites only its own cells, where encoding afresh costs every term for every gap.

    Rows with the same gaps are kept together, at their `places`, so that a variable's donors are read in long runs.
    """

    is_small = True

    def __init__(
        self, whole: Design, columns: dict[str, Values], gaps: dict[str, Bools], pools: dict[str, int]
    ) -> None:
        self.whole, self.columns = whole, columns
        by_size = sorted(gaps.values(), key=np.count_nonzero)
        count = len(by_size[0])
        self.places = np.argsort(np.lexsort([*by_size, np.arange(count) >= max(pools.values())]))
        self.layout = encode(whole, columns, count).layout()
        self.values = np.ones((count + -count % RUN_ROWS, whole.width))
        for term in whole.terms:
            self._write(term, np.arange(count))
        self.terms = {name: [term for term in whole.terms if name in term.columns] for name in gaps}
        self.predictors = {
            name: np.delete(np.arange(whole.width), [at for term in terms for at in whole.spans[term.name]])
            for name, terms in self.terms.items()
        }
        self.draws, self.drawn_at = 0, np.zeros(whole.width, np.intp)
        self.parts: dict[Gap, tuple[MemoryRows, Matrix]] = {}
        self.shared: dict[str, _SharedGram] = {}

    def _write(self, term: Term, rows: Ints) -> None:
        span = self.whole.spans[term.name]
        encoded = encode_term(
            self.whole, term, {name: take(self.columns[name], rows) for name in term.columns}
        )
        if isinstance(encoded, Codes):
            cells = encoded.lookup[encoded.codes][:, None] == np.arange(len(span))
        else:
            cells = np.transpose(encoded) - self.layout.centre[span.start : span.stop]
        self.values[self.places[rows], span.start : span.stop] = cells

    def scale(self, name: str) -> Floats:
        return self.layout.scale[self.predictors[name]]

    def rows(self, gap: Gap) -> tuple[MemoryRows, Matrix]:
        if gap not in self.parts:
            given, unknown = (
                Subarray(self.values, self.places[rows], self.predictors[gap.name])
                for rows in (gap.donors, gap.rows)
            )
            self.parts[gap] = OneBlock(gap.block(given)), unknown
        return self.parts[gap]

    def gram(self, gap: Gap, known: MemoryRows) -> Floats:
        if gap.name not in self.shared:
            self.shared[gap.name] = self._share(gap)
        shared, every_column = self.shared[gap.name], np.arange(self.whole.width)
        is_shared = shared.has_row[gap.donors]
        if shared.formed_at < 0:
            shared.fixed = self._gram(gap, gap.donors[is_shared & gap.is_fixed])
        common = gap.donors[is_shared & ~gap.is_fixed]
        rows, counts = Subarray(self.values, self.places[common], every_column), gap.counts[common]
        stale = np.flatnonzero(self.drawn_at > shared.formed_at)
        if len(stale) > _MOST_STALE * len(every_column):
            shared.gram = rows.gram(counts)
        elif len(stale):
            shared.gram[stale] = rows.transpose_matvec(self.values[rows.rows, stale[:, None]] * counts)
            shared.gram[:, stale] = shared.gram[stale].T
        shared.formed_at = self.draws
        gram = shared.fixed + shared.gram + self._gram(gap, gap.donors[~is_shared])
        return gram[self.predictors[gap.name]][:, self.predictors[gap.name]]

    def _gram(self, gap: Gap, donors: Ints) -> Floats:
        return Subarray(self.values, self.places[donors], np.arange(self.whole.width)).gram(
            gap.counts[donors]
        )

    def _share(self, gap: Gap) -> _SharedGram:
        """Only sums are taken, since a difference would leave rounding where a column must be all zeros."""
        is_donor = np.zeros(len(self.places), bool)
        is_donor[gap.donors] = True
        for shared in self.shared.values():
            most = max(shared.most_donors, len(gap.donors))
            if np.count_nonzero(shared.has_row & is_donor) >= _LEAST_SHARED * most:
                shared.has_row, shared.most_donors, shared.formed_at = shared.has_row & is_donor, most, -1
                return shared
        return _SharedGram(is_donor, len(gap.donors), np.empty(0), np.empty(0))

    def refresh(self, name: str, rows: Ints) -> None:
        self.draws += 1
        for term in self.terms[name]:
            self._write(term, rows)
            self.drawn_at[self.whole.spans[term.name]] = self.draws
