"""Table 1: the characteristics of each group, as they were observed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.learning import learn_variables
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import LevelTally
from oddsmith.design.variables import Variable, read_columns
from oddsmith.errors import OddsmithError, require_choice, unknown_name
from oddsmith.fitting.prepare.extraction import extract
from oddsmith.fitting.prepare.repeats import repeat_codes
from oddsmith.fitting.prepare.training import Setup
from oddsmith.model.recipe import Recipe
from oddsmith.model.scoring.value_text import value_text
from oddsmith.studies import group_tests as tests
from oddsmith.studies.column_groups import FEW_VALUES, Grouping, distribution_of, quantiles_of, quantities_of
from oddsmith.tables.levels import Labels, spelling_variants
from oddsmith.tables.table import Table, match_names

SummaryKind: TypeAlias = Literal["mean", "median", "count"]

SIZE_TERM = "(N)"
MOST_GROUPS, MOST_LEVELS = 12, 100
_QUARTERS = 4
# Beyond these, within the groups, a mean and a deviation misdescribe a column.
MOST_SKEWNESS, MOST_KURTOSIS = 1.0, 3.0
_FIXED_COLUMNS = ("term", "level", "summary", "overall", "missing", "test", "statistic", "p_value", "smd")


def characteristics_of_table(
    table: Table, recipe: Recipe, summaries: Mapping[str, SummaryKind]
) -> pl.DataFrame:
    """By the recipe's target. Columns, codes and clusters are found as they would be for a fit."""
    setup = Setup.of(table, recipe, is_whole=True)
    by, kind = setup.recipe.target, table.types[setup.recipe.target]
    is_category = kind.kind == "text" or by in setup.recipe.categorical
    grouping = {by: Variable(by, "category" if is_category else "number", kind)}
    rows = extract(table, setup.plan, setup.recipe)
    sample = replace(rows.sample, columns=rows.sample.columns | read_columns(table, grouping))
    if setup.repeats:
        sample = sample.with_sampling(clusters=repeat_codes(setup.repeats, table))
    if units := rows.unit_count(sample.sampling.clusters):
        sample = sample.with_sampling(strata=units.strata(setup.recipe)[0])
    sample = sample.take(np.flatnonzero(rows.has_weight & rows.has_outcome))
    if not len(sample):
        raise OddsmithError("nothing_to_compare", column=by)
    sample = replace(sample, sampling=sample.sampling.normalise())
    plan = replace(setup.plan, variables=_with_spellings(setup.plan.variables | grouping, sample), terms=[])
    variables = learn_variables(plan, sample, safeguards=recipe.safeguards)[0]
    groups = groups_by(variables.pop(by), sample)
    return characteristics(
        sample, list(variables.values()), groups.codes(sample.columns[by]), groups.names, summaries
    )


def _with_spellings(variables: dict[str, Variable], sample: Sample) -> dict[str, Variable]:
    merged = {}
    for name, variable in variables.items():
        if isinstance(labels := sample.columns[name], Labels):
            spellings = spelling_variants(name, LevelTally.of(labels).counts, letter_case="auto")[0]
            merged[name] = msgspec.structs.replace(variable, merged=spellings)
    return variables | merged


def groups_by(variable: Variable, sample: Sample, quantiles: int = _QUARTERS) -> Grouping:
    groups = Grouping.of(variable, sample, quantiles)
    if len(groups.names) < 2:
        raise OddsmithError("nothing_to_compare", column=variable.name)
    if len(groups.names) > MOST_GROUPS:
        raise OddsmithError(
            "too_many_groups", column=variable.name, count=len(groups.names), most=MOST_GROUPS
        )
    return groups


def characteristics(
    sample: Sample,
    variables: Sequence[Variable],
    codes: Ints,
    names: Sequence[str],
    summaries: Mapping[str, SummaryKind] | None = None,
) -> pl.DataFrame:
    """`codes` place each row among the groups `names`. A row with -1 counts only in `overall`."""
    known = [variable.name for variable in variables]
    kinds = {}
    for name, kind in (summaries or {}).items():
        require_choice("summaries", kind, get_args(SummaryKind))
        if not (header := match_names([name], known).get(name)):
            raise unknown_name("column", name, known)
        kinds[header] = kind
    headings = ["overall", *(f"{name} " if name in _FIXED_COLUMNS else name for name in names)]
    groups = _GroupColumns(sample, codes, headings)
    sizes = [f"{groups.individuals[chosen].sum():.0f}" for chosen in groups.members]
    rows = [{"term": SIZE_TERM, **dict(zip(headings, sizes, strict=True))}]
    for variable in variables:
        rows += groups.describe(variable, kinds.get(variable.name))
    texts = dict.fromkeys(("term", "level", "summary", *headings), pl.String)
    figures = {"missing": pl.Int64, "test": pl.String} | dict.fromkeys(_FIXED_COLUMNS[-3:], pl.Float64)
    return pl.DataFrame(rows, schema=texts | figures).fill_nan(None)


@dataclass(frozen=True)
class _GroupColumns:
    sample: Sample
    codes: Ints
    headings: list[str]

    @cached_property
    def individuals(self) -> Floats:
        return np.ones(len(self.sample)) if self.sample.individuals is None else self.sample.individuals

    @cached_property
    def members(self) -> list[Bools]:
        """All the rows, and then each group's."""
        return [
            np.ones(len(self.codes), bool),
            *(self.codes == code for code in range(len(self.headings) - 1)),
        ]

    @cached_property
    def _compared(self) -> tests.ComparedRows:
        return tests.ComparedRows(self.codes, len(self.headings) - 1, self.sample.sampling)

    def _among(self, is_known: Bools) -> tests.ComparedRows:
        if is_known.all():
            return self._compared
        return replace(self._compared, codes=np.where(is_known, self.codes, -1))

    def describe(self, variable: Variable, kind: SummaryKind | None) -> Iterator[dict[str, Any]]:
        values = self.sample.columns[variable.name]
        if variable.levels and kind not in (None, "count"):
            raise OddsmithError("summary_of_category", column=variable.name)
        distinct = np.empty(0) if variable.levels else distribution_of(variable, self.sample).values
        is_counted = kind == "count" or (kind is None and len(distinct) <= FEW_VALUES)
        if variable.levels or is_counted:
            grouping = Grouping.by_value(variable, self.sample)
            if len(grouping.names) > MOST_LEVELS:
                raise OddsmithError("too_many_levels_to_count", column=variable.name, most=MOST_LEVELS)
            if not grouping.names:
                return
            yield from self._counts(grouping, is_flag=list(distinct) == [0, 1])
        else:
            yield self._measurements(variable, quantities_of(variable, values), kind)

    def _row(self, name: str, is_known: Bools, test: tests.GroupTest, smd: float) -> dict[str, Any]:
        return {
            "term": name,
            "missing": round(self.individuals[~is_known].sum()),
            **test._asdict(),
            "smd": smd,
        }

    def _counts(self, grouping: Grouping, *, is_flag: bool) -> Iterator[dict[str, Any]]:
        """Counts are of individuals, and percentages are weighted, among those whose value is known."""
        levels, weights = grouping.codes(self.sample.columns[grouping.variable.name]), self.sample.row_weights
        is_known = levels >= 0
        rows = self._among(is_known)
        test, smd = tests.compare_shares(levels, rows), tests.smd_of_levels(levels, rows)
        shared = self._row(grouping.variable.name, is_known, test, smd) | {"summary": "count"}
        by_level = [shared | {"level": name} for name in grouping.names]
        for heading, chosen in zip(self.headings, self.members, strict=True):
            places = np.where(chosen & is_known, levels, len(by_level))
            counts, totals = (
                np.bincount(places, sizes, len(by_level) + 1)[:-1] for sizes in (self.individuals, weights)
            )
            if total := totals.sum():
                for row, count, share in zip(by_level, counts, 100 * totals / total, strict=True):
                    row[heading] = f"{count:.0f} ({share:.1f})"
        yield from by_level[1 if is_flag else 0 :]

    def _measurements(self, variable: Variable, values: Floats, kind: SummaryKind | None) -> dict[str, Any]:
        is_known = ~np.isnan(values)
        rows = self._among(is_known)
        is_date = variable.type.kind == "date"
        kind = "median" if is_date else kind or ("mean" if _is_bell_shaped(values, rows) else "median")
        test = (tests.compare_means if kind == "mean" else tests.compare_ranks)(values, rows)
        places = _places(values[is_known], kind)
        cells = {}
        for heading, chosen in zip(self.headings, self.members, strict=True):
            if not (chosen & is_known).any():
                continue
            if kind == "mean":
                alone = tests.ComparedRows(np.where(chosen & is_known, 0, -1), 1, self.sample.sampling)
                (mean,), (variance,) = alone.moments(values)
                spread = f" ± {math.sqrt(variance):.{places}f}" if math.isfinite(variance) else ""
                cells[heading] = f"{mean:z.{places}f}{spread}"
                continue
            part = Sample({variable.name: np.where(chosen, values, np.nan)}, values, self.sample.sampling)
            ends = quantiles_of(variable, part, np.array([0.5, 0.25, 0.75]))
            texts = [value_text(variable, end) if is_date else f"{end:z.{places}f}" for end in ends]
            cells[heading] = "{} ({}, {})".format(*texts)
        return (
            self._row(variable.name, is_known, test, tests.smd_of_numbers(values, rows))
            | {"summary": kind}
            | cells
        )


def _is_bell_shaped(values: Floats, rows: tests.ComparedRows) -> bool:
    """By skewness and excess kurtosis, since a test of normality rejects every column of a large study."""
    gaps = np.nan_to_num(values) - rows.moments(values)[0][:, None]
    squares = rows.members.T * gaps**2 / rows.totals.sum()
    second, third, fourth = squares.sum(), np.vdot(squares, gaps), np.vdot(squares, gaps**2)
    return bool(
        second and abs(third) / second**1.5 <= MOST_SKEWNESS and fourth / second**2 - 3 <= MOST_KURTOSIS
    )


def _places(values: Floats, kind: SummaryKind) -> int:
    """Decimal places: one, or as many as give the spread two figures, and none for a spread in the thousands."""
    low, high = np.quantile(values, [0.25, 0.75])
    spread = (high - low if kind == "median" else 0) or values.std() or 1.0
    return 0 if spread >= 1000 else max(1, min(10, 1 - math.floor(math.log10(spread / 2))))
