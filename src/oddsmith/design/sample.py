"""The rows that a model is fitted on or judged by, checked and typed but not yet encoded."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.factors import apply_function
from oddsmith.design.specification import TermSpec
from oddsmith.design.tallies import ColumnStats, Distribution, LevelTally, Range, Tally
from oddsmith.design.variables import THREADED_ROWS, Values, Variable, as_numbers, take
from oddsmith.tables.levels import Labels
from oddsmith.threads import each

BY_ROW = ("outcome", "frequency", "trials", "sampling", "offset", "clusters")


@dataclass(frozen=True)
class Sample:
    """Attributes:
    columns: Values by variable. They have gaps only where the recipe imputes or bins them.
    outcome: The share of events in each row (0 or 1 without trials) or, with several classes, the class.
    frequency: How many identical rows each row stands for.
    trials: How many individuals each row holds.
    sampling: Sampling weights, scaled to mean 1.
    clusters: A code from 0 for each row's cluster.
    places: Each row's number in the user's table, from 1; None when that is its position.
    tallies: Those already taken of these very rows. `replace` does not carry them over.
    """

    columns: dict[str, Values]
    outcome: Floats
    frequency: Floats | None = None
    trials: Floats | None = None
    sampling: Floats | None = None
    offset: Floats | None = None
    clusters: Ints | None = None
    places: Ints | None = None
    tallies: dict[str, Tally] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def individuals(self) -> Floats | None:
        """How many individuals each row stands for; None means one each."""
        return product(self.frequency, self.trials)

    @property
    def weights(self) -> Floats | None:
        """Each row's weight in the likelihood."""
        return product(self.individuals, self.sampling)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if (weights := self.weights) is None else weights

    @property
    def row_numbers(self) -> Ints:
        return np.arange(1, len(self) + 1) if self.places is None else self.places

    def take(self, rows: Ints) -> "Sample":
        values = each(lambda own: take(own, rows), self.columns.values(), threaded=len(rows) > THREADED_ROWS)
        by_row: dict[str, Any] = {
            name: own[rows] for name in BY_ROW if (own := getattr(self, name)) is not None
        }
        places = rows + 1 if self.places is None else self.places[rows]
        return replace(self, columns=dict(zip(self.columns, values, strict=True)), places=places, **by_row)

    def column_stats(self, variables: dict[str, Variable], terms: list[TermSpec]) -> ColumnStats:
        individuals = self.individuals

        def tally(name: str) -> Tally:
            values = self.columns[name]
            if name in self.tallies:
                return self.tallies[name]
            return (
                LevelTally.of(values, individuals)
                if isinstance(values, Labels)
                else Range.of_present(as_numbers(values))
            )

        names = [name for name, variable in variables.items() if variable.role != "text"]
        curved = {factor.name: factor for term in terms for factor in term if factor.shape != "plain"}
        curves = {
            name: Distribution.of(apply_function(self.columns[factor.column], factor.function), individuals)
            for name, factor in curved.items()
        }
        return ColumnStats(
            dict(zip(names, each(tally, names, threaded=len(self) > THREADED_ROWS), strict=True)), curves
        )


def product(first: Floats | None, second: Floats | None) -> Floats | None:
    """None stands for all ones."""
    if first is None or second is None:
        return second if first is None else first
    return first * second
