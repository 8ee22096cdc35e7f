"""What the gaps are predicted from: the model's terms, the outcome, and how the rows were collected.

Whatever is left out of an imputation model is diluted in the analysis, so nothing that the analysis uses may be.
"""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.factors import Category, Curve, Factor, Number
from oddsmith.design.learning import with_indicators
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Values, Variable, as_numbers, is_missing, take
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.tables.levels import Labels
from oddsmith.tables.types import ColumnType

MOST_PREDICTORS = 2000  # Every sweep factorises a Gram matrix of them for each variable with gaps.
_LEAST_FOLLOWERS = 20  # Rows that agree with their cluster's leader. A handful could be chance.
# No header can hold a null character, so these never clash with the user's.
OUTCOME = "\0outcome"


def gaps_of(design: Design, sample: Sample) -> dict[str, Bools]:
    """The missing cells of each variable that has any in these rows, unless they have a level or an indicator."""
    gappy = [
        name for name, variable in design.variables.items() if variable.had_gaps and not variable.gap_level
    ]
    gaps = {name: is_missing(sample.columns[name]) for name in gappy}
    for name, missing in gaps.items():
        if missing.all():
            raise OddsmithError("too_few_to_impute", column=name, columns=[name])
    return {name: missing for name, missing in gaps.items() if missing.any()}


def require_values(design: Design, sample: Sample) -> None:
    """A resample can lack the few values of a number whose gaps have an indicator, and nothing then stands in."""
    for name, variable in design.variables.items():
        if variable.role == "number" and variable.gap_level and is_missing(sample.columns[name]).all():
            raise OddsmithError("column_has_no_values", column=name, columns=[name])


def raw_values(values: Values) -> Any:
    """The array that holds a column's numbers or codes."""
    return values.codes if isinstance(values, Labels) else values


def filled_at_random(design: Design, sample: Sample, seed: int) -> Sample:
    """With each gap given one of its column's known values, whatever the other columns say."""
    rng, columns, gaps = np.random.default_rng(seed), dict(sample.columns), gaps_of(design, sample)
    require_values(design, sample)
    for name, missing in gaps.items():
        rows = np.arange(len(sample))
        rows[missing] = rng.choice(rows[~missing], np.count_nonzero(missing))
        columns[name] = take(columns[name], rows)
    return replace(sample, columns=columns)


def in_any(gaps: dict[str, Bools]) -> Bools:
    return reduce(np.logical_or, gaps.values())


def imputation_design(
    design: Design, sample: Sample, gappy: list[str], family: Family
) -> tuple[Design, dict[str, Values]]:
    """A design in which each variable with gaps has a term of that name, and the columns for it."""
    added = _outcome_columns(sample, family) | _cluster_columns(
        sample, [design.variables[name] for name in gappy]
    )
    variables = design.variables | {name: _variable(name, values) for name, values in added.items()}
    plain = {name: _plain_factor(design, found) for name, found in variables.items() if found.role != "text"}
    wanted = [[factor] for factor in plain.values()]
    for term in (term for term in design.terms if not term.is_text):
        factors = [plain[use.column] if isinstance(use, Category) else use for use in term.factors]
        # A curve is laid over its straight line, which the ridge on the imputation model tolerates.
        wanted.append(factors)
        for name in dict.fromkeys(term.columns):
            # If the effect of x differs by group, so does the gap in x between the outcomes.
            if name in gappy and (others := [factor for factor in factors if factor.column != name]):
                wanted += [others, [*others, plain[OUTCOME]]]
    if sample.sampling.sampling_weights is not None:
        wanted.append([Number("\0weight"), plain[OUTCOME]])
    distinct = {repr(factors): factors for factors in wanted}
    terms = [
        Term(factors[0].column if factors == [plain[factors[0].column]] else key, factors)
        for key, factors in distinct.items()
    ]
    whole = Design(variables, terms).with_terms(terms)
    if whole.width > MOST_PREDICTORS:
        raise OddsmithError("imputation_too_wide", count=whole.width, most=MOST_PREDICTORS)
    return whole, {name: (sample.columns | added)[name] for name in whole.variables}


def _variable(name: str, values: Values) -> Variable:
    if isinstance(values, Labels):
        return Variable(name, "category", ColumnType("text"), levels=list(values.names))
    return Variable(name, "number", ColumnType("number"))


def _plain_factor(design: Design, variable: Variable) -> Factor:
    """A number is imputed on the scale on which the model uses it."""
    if variable.role == "category":
        return Category(variable.name)
    factors = (factor for term in design.terms for factor in term.factors if factor.column == variable.name)
    function = next((factor.function for factor in factors if isinstance(factor, Curve)), None)
    return with_indicators(Number(variable.name, function), variable)


def _outcome_columns(sample: Sample, family: Family) -> dict[str, Values]:
    columns: dict[str, Values] = {OUTCOME: sample.outcome}
    if family.event is None:
        columns[OUTCOME] = Labels(sample.outcome.astype(np.int16), tuple(family.classes))
    if (trials := sample.sampling.trials) is not None:
        # A share says more the more trials stand behind it.
        surplus = trials * (sample.outcome - np.average(sample.outcome, weights=trials))
        columns |= {"\0trials": np.log(trials), "\0surplus": surplus}
    if sample.offset is not None:
        columns["\0offset"] = sample.offset
    if sample.sampling.sampling_weights is not None:
        columns["\0weight"] = np.log(sample.sampling.sampling_weights)
    return columns


def _cluster_columns(sample: Sample, gappy: list[Variable]) -> dict[str, Values]:
    """What the rest of each row's cluster says of the outcome and of each number with gaps."""
    if (clusters := sample.sampling.clusters) is None:
        return {}
    numbers = {OUTCOME: sample.outcome}
    for variable in (variable for variable in gappy if variable.role == "number"):
        numbers[variable.name] = variable.quantities(as_numbers(sample.columns[variable.name]))
    return {f"\0mates {name}": _mean_of_mates(values, clusters) for name, values in numbers.items()}


def _mean_of_mates(values: Floats, clusters: Ints) -> Floats:
    """Shrunk towards the overall mean by one row, which also serves a row that has no mates."""
    known = ~np.isnan(values)
    centred = np.where(known, values - np.nanmean(values, dtype=np.float64), 0.0)
    sums, counts = (np.bincount(clusters, row)[clusters] - row for row in (centred, known.astype(np.float64)))
    return np.asarray(sums / (counts + 1))


def cluster_leaders(values: Values, clusters: Ints | None) -> Ints | None:
    """For a variable that never varies within a cluster, the row whose value each row shares, known if any is."""
    if clusters is None:
        return None
    known, raw = ~is_missing(values), raw_values(values)
    by_cluster = np.empty(clusters.max() + 1, np.intp)
    by_cluster[clusters] = np.arange(len(clusters))
    by_cluster[clusters[known]] = np.flatnonzero(known)
    leaders = by_cluster[clusters]
    followers = np.count_nonzero(known & (leaders != np.arange(len(clusters))))
    is_shared = followers >= _LEAST_FOLLOWERS and np.array_equal(raw[known], raw[leaders[known]])
    return leaders if is_shared else None
