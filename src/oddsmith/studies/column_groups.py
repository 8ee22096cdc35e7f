"""A column cut into the groups that a table has a row or a column for."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import Distribution
from oddsmith.design.terms import Design
from oddsmith.design.variables import Values, Variable, as_labels, as_numbers
from oddsmith.model.scoring.value_text import value_text

# A number with no more values than this is counted by value, as a stage or a flag is.
FEW_VALUES = 5
# Most numbers show that they have many values within so many rows, which spares sorting the rest.
_FIRST_ROWS = 500
# A cut is named with the fewest of these significant digits that tell it from its neighbours.
_DIGITS = (4, 6, 10, 17)


@dataclass(frozen=True)
class Grouping:
    """The levels of a category or, for a number, ranges that end at `cuts`, which belong to the range below."""

    variable: Variable
    names: list[str]
    cuts: Floats | None = None

    @staticmethod
    def of(variable: Variable, sample: Sample, quantiles: int) -> "Grouping":
        """By level, by value where there are few, and else into so many groups of equal size."""
        if variable.levels or len(distribution_of(variable, sample).values) <= FEW_VALUES:
            return Grouping.by_value(variable, sample)
        return Grouping.by_quantiles(variable, sample, quantiles)

    @staticmethod
    def by_value(variable: Variable, sample: Sample) -> "Grouping":
        if variable.role == "category":
            return Grouping(variable, [level for level in variable.levels if level != variable.gap_level])
        values = distribution_of(variable, sample).values
        return Grouping(variable, [value_text(variable, value, 7) for value in values], values[:-1])

    @staticmethod
    def by_quantiles(variable: Variable, sample: Sample, count: int) -> "Grouping":
        """Ties can leave fewer. Each cut is a value that occurs, so that the names say exactly who is where."""
        values = distribution_of(variable, sample).values
        ends = quantiles_of(variable, sample, np.arange(1, count) / count)
        places = np.minimum(values.searchsorted(ends, side="right") - 1, len(values) - 2)
        return Grouping.at(variable, np.unique(values[places]).tolist())

    @staticmethod
    def at(variable: Variable, cuts: Sequence[float]) -> "Grouping":
        for digits in _DIGITS:
            texts = [value_text(variable, cut, digits) for cut in cuts]
            if len(set(texts)) == len(cuts):
                break
        between = [f">{low}, ≤{high}" for low, high in itertools.pairwise(texts)]
        return Grouping(variable, [f"≤{texts[0]}", *between, f">{texts[-1]}"], np.array(cuts))

    def codes(self, values: Values) -> Ints:
        """Each row's place in `names`, or -1 for a gap or a code."""
        if self.cuts is None:
            places = self.variable.places(as_labels(values))
            kept = [self.variable.level_index[name] for name in self.names]
            lookup = np.full(len(self.variable.levels), -1)
            lookup[kept] = np.arange(len(kept))
            return np.where(places < 0, -1, lookup[np.maximum(places, 0)])
        numbers = quantities_of(self.variable, values)
        return np.where(np.isnan(numbers), -1, self.cuts.searchsorted(numbers))


def quantities_of(variable: Variable, values: Values) -> Floats:
    """With NaN for gaps and codes."""
    return variable.quantities(as_numbers(values)).astype(np.float64)


def distribution_of(variable: Variable, sample: Sample) -> Distribution:
    return Distribution.of(quantities_of(variable, sample.columns[variable.name]), sample.weights, exact=True)


def quantiles_of(variable: Variable, sample: Sample, shares: Floats) -> Floats:
    """R's `quantile` or, with sampling weights, `svyquantile`."""
    distribution = distribution_of(variable, sample)
    if sample.sampling.sampling_weights is None:
        return distribution.quantiles(shares)
    return distribution.observed_quantiles(shares)


def counts_by_group(codes: Ints, count: int, sample: Sample) -> tuple[Floats, Floats]:
    """The events and the individuals in each group, unweighted. The former mean nothing with several classes."""
    known = codes >= 0
    individuals = np.ones(len(sample)) if sample.individuals is None else sample.individuals
    events, rows = (
        np.bincount(codes[known], counts[known], count)
        for counts in (individuals * sample.outcome, individuals)
    )
    return events.astype(np.float64).round(), rows.astype(np.float64).round()


def few_values(design: Design, sample: Sample, most: int = FEW_VALUES) -> dict[str, list[float]]:
    """The values of each number that has no more than so many."""
    numbers = (variable for variable in design.variables.values() if variable.role == "number")
    first = sample.take(np.arange(min(len(sample), _FIRST_ROWS)))
    hopeful = (variable for variable in numbers if len(distribution_of(variable, first).values) <= most)
    found = {variable.name: distribution_of(variable, sample).values for variable in hopeful}
    return {name: values.tolist() for name, values in found.items() if len(values) <= most}
