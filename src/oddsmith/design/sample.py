"""The rows that a model is fitted on or judged by, checked and typed but not yet encoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.factors import apply_function
from oddsmith.design.glances import glances_at
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.specification import TermSpec
from oddsmith.design.tallies import ColumnStats, Distribution, LevelTally, Range, Tally
from oddsmith.design.variables import THREADED_ROWS, Values, Variable, as_numbers, take
from oddsmith.tables.levels import Labels
from oddsmith.threads import map_threaded

T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    """Rows in memory. `tallies` were already taken of these very rows, so `replace` does not carry them over."""

    columns: dict[str, Values]  # By variable, with gaps only where the recipe imputes or bins them.
    outcome: Floats  # Each row's share of events (0 or 1 without trials) or, among several, its class.
    sampling: SamplingDesign = field(default_factory=SamplingDesign)
    offset: Floats | None = None
    places: Ints | None = None  # Each row's number in the user's table, from 1; None if that is its position.
    tallies: dict[str, Tally] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def individuals(self) -> Floats | None:
        return self.sampling.individuals

    @property
    def weights(self) -> Floats | None:
        return self.sampling.weights

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if (weights := self.weights) is None else weights

    @property
    def row_numbers(self) -> Ints:
        return np.arange(1, len(self) + 1) if self.places is None else self.places

    @property
    def units(self) -> Ints | None:
        """Codes for the rows that a fold keeps together."""
        texts = [values for values in self.columns.values() if isinstance(values, pl.Series)]
        units = self.sampling.units(texts)
        # The event and the non-event that a soft label divides into are one row.
        return np.arange(len(self)) if units is None and self.sampling.has_soft_labels else units

    def with_sampling(self, **changes: Any) -> "Sample":
        return replace(self, sampling=replace(self.sampling, **changes))

    def take(self, rows: Ints) -> "Sample":
        threaded = len(rows) > THREADED_ROWS
        taken = map_threaded(lambda values: take(values, rows), self.columns.values(), threaded=threaded)
        columns = dict(zip(self.columns, taken, strict=True))
        offset = None if self.offset is None else self.offset[rows]
        places = rows + 1 if self.places is None else self.places[rows]
        return Sample(columns, self.outcome[rows], self.sampling[rows], offset, places)

    @staticmethod
    def concatenate(parts: Sequence["Sample"]) -> "Sample":
        """With levels and clusters coded afresh."""
        columns = {name: _join([part.columns[name] for part in parts]) for name in parts[0].columns}
        by_row = zip(*((part.outcome, part.offset, part.places) for part in parts), strict=True)
        outcome, offset, places = map(_join, by_row)
        sampling = SamplingDesign.concatenate([part.sampling for part in parts])
        return Sample(columns, outcome, sampling, offset, places)

    def column_stats(self, variables: dict[str, Variable], terms: list[TermSpec]) -> ColumnStats:
        individuals = self.individuals

        def tally(name: str) -> Tally:
            if name in self.tallies and not variables[name].codes:
                return self.tallies[name]
            if isinstance(values := self.columns[name], Labels):
                return LevelTally.of(values, individuals)
            return Range.of_present(quantities(name))

        def quantities(name: str) -> Floats:
            return variables[name].quantities(as_numbers(self.columns[name]))

        names = [name for name, variable in variables.items() if variable.role != "text"]
        tallies = dict(
            zip(names, map_threaded(tally, names, threaded=len(self) > THREADED_ROWS), strict=True)
        )
        ranges = {name: span for name, span in tallies.items() if isinstance(span, Range)}
        lows, highs = np.reshape([(span.low, span.high) for span in ranges.values()], (-1, 2)).T
        glances = glances_at([quantities(name) for name in ranges], lows, highs, individuals)
        curved = {factor.name: factor for term in terms for factor in term if factor.shape != "plain"}
        operands = (apply_function(quantities(spec.column), spec.function) for spec in curved.values())
        curves = dict(zip(curved, (Distribution.of(values, individuals) for values in operands), strict=True))
        return ColumnStats(tallies, curves, dict(zip(ranges, glances, strict=True)))

    def fold_samples(self, function: Callable[["Sample"], T]) -> T:
        return function(self)


class Summarisable(Protocol):
    """Rows in memory or elsewhere."""

    def column_stats(self, variables: dict[str, Variable], terms: list[TermSpec]) -> ColumnStats: ...

    def fold_samples(self, function: Callable[[Sample], T]) -> T:
        """One pass, which adds up `function` of each batch. Levels and outcomes may not yet be settled."""


def _join(pieces: Sequence[Any]) -> Any:
    if not isinstance(pieces[0], Labels):
        return None if pieces[0] is None else np.concatenate(pieces)
    names = sorted({name for piece in pieces for name in piece.names})
    code_of = {name: code for code, name in enumerate(names)}
    codes = [np.array([*map(code_of.get, piece.names), -1], np.int32)[piece.codes] for piece in pieces]
    return Labels(np.concatenate(codes), tuple(names))
