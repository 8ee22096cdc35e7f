"""One exposure under growing adjustment, in quantile groups, and within subgroups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.design.factors import Category, Number, is_straight
from oddsmith.design.learning import with_indicators
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import MISSING_LEVEL, Values, Variable, as_numbers
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.odds_ratios import Change, Step, changes_of
from oddsmith.inference.effects.predictors import Predictors, finite_number
from oddsmith.inference.validity import require_unpenalised
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import several
from oddsmith.studies.characteristics import groups_by
from oddsmith.studies.column_groups import Grouping, counts_by_group, distribution_of, quantiles_of
from oddsmith.studies.effect_tables import block_test, code_indicators, count_columns, ratio_table
from oddsmith.studies.refits import Refits
from oddsmith.tables.levels import Labels
from oddsmith.tables.types import ColumnType

AdjustmentSets: TypeAlias = Sequence[str | Sequence[str]] | Mapping[str, str | Sequence[str]]
SubgroupColumns: TypeAlias = str | Sequence[str] | Mapping[str, float | Sequence[float] | None]

MOST_QUANTILES = 10
# The name of a derived column, which no table can have.
_GROUP = "\0group"


@dataclass(frozen=True)
class Exposure:
    """Each model has the exposure's own terms and none of its interactions, so that it has one effect."""

    refits: Refits
    name: str

    @staticmethod
    def of(refits: Refits, name: str) -> "Exposure":
        require_unpenalised(refits.fitted.record, "exposure")
        header = refits.resolve(name)
        exposure = Exposure(refits.with_columns([header]), header)
        if (
            not exposure.variable.levels
            and len(distribution_of(exposure.variable, exposure.sample).values) < 2
        ):
            raise OddsmithError("column_is_constant", column=header)
        return exposure

    @property
    def variable(self) -> Variable:
        return self.refits.offered.variables[self.name]

    @property
    def sample(self) -> Sample:
        return self.refits.sample

    @property
    def covariates(self) -> list[str]:
        """The model's other columns."""
        return [name for name in self.refits.model_columns if name != self.name]

    def require_values(self, least: int) -> None:
        variable = self.variable
        if variable.levels or len(distribution_of(variable, self.sample).values) < least:
            raise OddsmithError("exposure_not_continuous", column=self.name, least=least)

    def named_sets(self, sets: AdjustmentSets | None) -> dict[str, list[str]]:
        """By default the exposure alone, and then with all the model's other columns."""
        if sets is None:
            sets = [[], self.covariates] if self.covariates else [[]]
        if not isinstance(sets, Mapping):
            listed = several(sets)
            is_one_set = bool(listed) and all(isinstance(name, str) for name in listed)
            sets = {str(number): names for number, names in enumerate([listed] if is_one_set else listed, 1)}
        if not sets:
            raise OddsmithError("no_adjustment_sets")
        resolved = {
            str(model): map(self.refits.resolve, several(names or [])) for model, names in sets.items()
        }
        return {
            model: [name for name in dict.fromkeys(names) if name != self.name]
            for model, names in resolved.items()
        }

    def changes(self, fit: FitResult, per: Step | None) -> list[Change]:
        """By default one unit of a line, the gap between two values, or a curve's quartiles."""
        predictors = Predictors(fit)
        if self.name not in predictors.names:
            raise OddsmithError("column_is_constant", column=self.name)
        if self.variable.levels:
            return changes_of(predictors, {} if per is None else {self.name: per}, [self.name], None)
        if per is None and predictors.is_two_valued(self.name):
            per = (self.variable.high or 0.0) - (self.variable.low or 0.0)
        if per is None:
            per = "unit" if all(map(is_straight, predictors.factors_of(self.name))) else "iqr"
        return [
            change for change in changes_of(predictors, per, [self.name], None) if change.step is not None
        ]

    def adjusted(self, sets: AdjustmentSets | None, per: Step | None, level: float) -> pl.DataFrame:
        tables = []
        for model, names in self.named_sets(sets).items():
            refits = self.refits.with_columns(names)
            fit = refits.fit(refits.main_terms(self.name) + refits.adjustment(names))
            tables.append(_labelled(ratio_table(fit, self.changes(fit, per), level), model, names))
        return pl.concat(tables)

    def trend(self, groups: int, sets: AdjustmentSets | None, level: float) -> pl.DataFrame:
        """The trend is that of each group's median, entered as a number."""
        if not (isinstance(groups, Integral) and 2 <= groups <= MOST_QUANTILES):
            raise OddsmithError("invalid_quantiles", most=MOST_QUANTILES, value=repr(groups))
        self.require_values(3)
        variable, sample = self.variable, self.sample
        grouping = Grouping.by_quantiles(variable, sample, groups)
        codes = grouping.codes(sample.columns[self.name])
        parts = [sample.take(np.flatnonzero(codes == code)) for code in range(len(grouping.names))]
        medians = np.concatenate([quantiles_of(variable, part, np.array([0.5])) for part in parts])
        described = pl.DataFrame(
            [
                pl.Series("term", [self.name] * len(parts)),
                pl.Series("level", [f"Q{number}" for number in range(1, len(parts) + 1)]),
                pl.Series("range", grouping.names),
                pl.Series("median", medians),
                *count_columns(self.refits.fitted, *counts_by_group(codes, len(parts), sample)),
            ]
        )
        grouped = _DerivedGroups(grouping, self.refits)

        def scores(rows: Sample) -> dict[str, Values]:
            places = grouping.codes(rows.columns[self.name])
            return {self.name: np.where(places < 0, as_numbers(rows.columns[self.name]), medians[places])}

        line = Term(self.name, [with_indicators(Number(self.name), variable)])
        tables = []
        for model, names in self.named_sets([self.covariates] if sets is None else sets).items():
            refits = self.refits.with_columns(names)
            others = refits.adjustment(names)
            fit = refits.fit([grouped.term, *others], [grouped.variable], grouped.columns)
            changes = [Change(_GROUP, grouping.names[0], name, {}) for name in grouping.names[1:]]
            ratios = ratio_table(fit, changes, level).select("odds_ratio", "ci_low", "ci_high", "p_value")
            ratios = pl.concat([pl.DataFrame({"odds_ratio": [1.0]}), ratios], how="diagonal")
            p_trend = block_test(refits.fit([line, *others], [variable], scores), [1])["p_value"]
            table = described.hstack(ratios).with_columns(
                p_trend=pl.lit(p_trend, pl.Float64), method=pl.lit(fit.record.statistics.method)
            )
            tables.append(_labelled(table, model, names))
        return pl.concat(tables)

    def subgroups(
        self, by: SubgroupColumns, per: Step | None, level: float, covariates: list[str] | None = None
    ) -> pl.DataFrame:
        """One model for each column, in which the exposure interacts with its groups."""
        asked = by if isinstance(by, Mapping) else dict.fromkeys(several(by))
        if not asked:
            raise OddsmithError("no_subgroups")
        covariates = self.covariates if covariates is None else covariates
        adjusted = replace(self, refits=self.refits.with_columns(covariates))
        changes = self.changes(self.refits.fit(self.refits.main_terms(self.name)), per)
        return pl.concat(
            adjusted._within(self.refits.resolve(name), cuts, covariates, changes, level)
            for name, cuts in asked.items()
        )

    def _within(
        self,
        column: str,
        cuts: float | Sequence[float] | None,
        covariates: list[str],
        changes: list[Change],
        level: float,
    ) -> pl.DataFrame:
        if column == self.name:
            raise OddsmithError("subgroup_is_exposure", column=column)
        refits = self.refits.with_columns([column], allow_gaps=True)
        grouping = _subgroups_of(refits.offered.variables[column], refits.sample, cuts)
        grouped, mains = _DerivedGroups(grouping, refits), refits.main_terms(self.name)
        products = [Term(f"{term.name}:{_GROUP}", [*term.factors, Category(_GROUP)]) for term in mains]
        # The column's own terms are dropped as aliased where its groups say all that it does.
        terms = [*mains, grouped.term, *products, *refits.adjustment(covariates)]
        fit = refits.fit(terms, [grouped.variable], grouped.columns)
        design, count = fit.record.design, len(grouping.names)
        tested = [
            place
            for main, product in zip(mains, products, strict=True)
            for place in _interaction_places(design, main, product, count)
        ]
        ratios = ratio_table(
            fit, [replace(step, at={_GROUP: name}) for name in grouping.names for step in changes], level
        )
        counts = counts_by_group(grouping.codes(refits.sample.columns[column]), count, refits.sample)
        described = pl.DataFrame(
            [
                pl.Series("subgroup", [column] * count),
                pl.Series("level", grouping.names),
                *count_columns(fit, *counts),
            ]
        )[np.repeat(np.arange(count), len(changes))]
        ratios = ratios.drop("term").rename({"level": "exposure_level"})
        return described.hstack(ratios).with_columns(
            p_interaction=pl.lit(block_test(fit, tested)["p_value"], pl.Float64)
        )


def _interaction_places(design: Design, main: Term, product: Term, groups: int) -> Ints:
    """The product's coefficients, without those of any codes or of the rows that are in no group."""
    width = len(design.spans[main.name])
    by_group = np.reshape(design.spans[product.name], (-1, width))
    return by_group[: groups - 1, : width - len(code_indicators(main))].ravel()


def _subgroups_of(variable: Variable, sample: Sample, cuts: float | Sequence[float] | None) -> Grouping:
    if cuts is None:
        return groups_by(variable, sample, quantiles=2)
    if variable.levels:
        raise OddsmithError("subgroup_cuts_of_category", column=variable.name)
    quantity = Message("quantity.setting", column=variable.name)
    grouping = Grouping.at(variable, sorted({finite_number(cut, quantity) for cut in several(cuts)}))
    rows = counts_by_group(grouping.codes(sample.columns[variable.name]), len(grouping.names), sample)[1]
    if not rows.all():
        raise OddsmithError("subgroup_empty", column=variable.name, level=grouping.names[int(rows.argmin())])
    return grouping


@dataclass(frozen=True)
class _DerivedGroups:
    """A grouping as a category. Rows in no group, even once imputed, stay in the model at a level of their own."""

    grouping: Grouping
    refits: Refits

    def _codes(self, sample: Sample) -> Ints:
        return self.grouping.codes(sample.columns[self.grouping.variable.name])

    @property
    def variable(self) -> Variable:
        strays = [MISSING_LEVEL] if self._codes(self.refits.sets[0]).min() < 0 else []
        return Variable(_GROUP, "category", ColumnType("text"), levels=[*self.grouping.names, *strays])

    @property
    def term(self) -> Term:
        return Term(_GROUP, [Category(_GROUP)])

    def columns(self, sample: Sample) -> dict[str, Values]:
        names, codes = (*self.grouping.names, MISSING_LEVEL), self._codes(sample)
        return {_GROUP: Labels(np.where(codes < 0, len(names) - 1, codes), names)}


def _labelled(table: pl.DataFrame, model: str, names: list[str]) -> pl.DataFrame:
    return table.select(
        pl.lit(model).alias("model"), pl.lit(", ".join(names)).alias("adjusted_for"), pl.all()
    )
