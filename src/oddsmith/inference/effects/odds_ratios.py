"""Odds ratios that can be read as they stand, whatever curves and interactions the model has."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.factors import Number
from oddsmith.design.terms import Coefficient, Design
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.inference.coefficients import term_table
from oddsmith.inference.effects.predictors import (
    Predictors,
    Setting,
    design_rows,
    finite_number,
    is_estimable,
)
from oddsmith.inference.intervals.delta_method import linear_columns
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer

Step: TypeAlias = float | Literal["unit", "sd", "iqr"]
Per: TypeAlias = Step | Mapping[str, Step]

_MOST_STRATA = 12


@dataclass(frozen=True)
class Change:
    """One variable goes from `before` to `after`, with those that it interacts with held `at` given values."""

    name: str
    before: Setting
    after: Setting
    at: dict[str, Setting]
    step: float | None = None
    is_curved: bool = False

    @property
    def label(self) -> Coefficient:
        return Coefficient(self.name, self.after if isinstance(self.after, str) else None)


def odds_ratios(
    fitted: FitResult,
    per: Per = "unit",
    *,
    columns: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> pl.DataFrame:
    return change_table(fitted, changes_of(Predictors(fitted), per, columns, at), level)


def changes_of(
    predictors: Predictors, per: Per, columns: str | Sequence[str] | None, at: Mapping[str, Any] | None
) -> list[Change]:
    held, changes = predictors.settings(at), []
    steps = _steps(predictors, per)
    for variable in predictors.chosen(columns):
        name = variable.name
        for stratum in _strata(predictors, name, held):
            if variable.role == "category":
                changes += [Change(name, variable.levels[0], level, stratum) for level in variable.levels[1:]]
            else:
                changes.append(_numeric_change(predictors, variable, steps.get(name, "unit"), held, stratum))
    return changes


def _steps(predictors: Predictors, per: Per) -> dict[str, Step]:
    if not isinstance(per, Mapping):
        return dict.fromkeys(predictors.names, _checked_step(per))
    asked = [(predictors.variable(name), step) for name, step in per.items()]
    for variable, _ in asked:
        if variable.role != "number":
            raise OddsmithError(f'"{variable.name}" is a category, so it has levels and no step.')
    return {variable.name: _checked_step(step) for variable, step in asked}


def _checked_step(step: Step) -> Step:
    if step in ("unit", "sd", "iqr"):
        return step
    if not (size := finite_number(step, 'A step other than "unit", "sd" or "iqr"')):
        raise OddsmithError("A step cannot be zero.")
    return size


def _strata(predictors: Predictors, name: str, held: dict[str, Setting]) -> list[dict[str, Setting]]:
    """Each level of what the variable interacts with or, where that is too many, only the typical one."""
    partners = dict.fromkeys(
        own for term in predictors.terms_with(name) for own in term.columns if own != name
    )

    def choices(partner: str) -> Sequence[Setting]:
        if partner in held:
            return [held[partner]]
        if levels := predictors.design.variables[partner].levels:
            return levels
        values = predictors.distribution(partner).values
        return list(map(float, values)) if len(values) == 2 else [predictors.typical(partner)]

    options = [choices(partner) for partner in partners]
    if len(options) > 1 and math.prod(map(len, options)) > _MOST_STRATA:
        options = [
            [held[partner] if partner in held else predictors.typical(partner)] for partner in partners
        ]
    return [dict(zip(partners, values, strict=True)) for values in itertools.product(*options)]


def _numeric_change(
    predictors: Predictors, variable: Variable, step: Step, held: dict[str, Setting], at: dict[str, Setting]
) -> Change:
    """On a curve the odds ratio depends on where the step starts: at the median, unless told."""
    name = variable.name
    factors = [own for term in predictors.terms_with(name) for own in term.factors if own.column == name]
    is_curved = any(factor != Number(name) for factor in factors)
    # One unit rarely leaves its bin.
    step = "iqr" if step == "unit" and isinstance(factors[0], Bins) else step
    if step == "iqr":
        start, end = predictors.quantiles(name, [0.25, 0.75])
        start, end = (start, end) if start < end else predictors.quantiles(name, [0.0, 1.0])
        size = end - start
    else:
        start = float(predictors.typical(name)) if is_curved else 0.0
        size = 1.0 if step == "unit" else predictors.deviation(name) if step == "sd" else float(step)
    start = float(held.get(name, start)) if is_curved else 0.0
    return Change(name, start, start + size, at, size, is_curved)


def change_weights(record: Record, changes: Sequence[Change]) -> Any:
    """A sparse row over one equation's coefficients for each change."""
    design, parts = record.design, [sparse.csr_array((0, record.design.width))]
    estimated = Scorer(record).design.terms
    for name, group in itertools.groupby(changes, key=lambda change: change.name):
        own, terms = list(group), [term for term in estimated if name in term.columns]
        partners = {other for term in terms for other in term.columns} - {name}
        settings = {other: [change.at[other] for change in own] * 2 for other in partners}
        settings[name] = [change.after for change in own] + [change.before for change in own]
        rows = design_rows(design, terms, settings)
        parts.append(rows[: len(own)] - rows[len(own) :])
    return sparse.vstack(parts, format="csr")


def class_pattern(record: Record) -> tuple[Floats, list[str] | None]:
    """Each class's log-odds against the reference class (or the rest) as weights on the equations."""
    link, pattern = record.outcome.link, np.eye(len(record.coefficients))
    if link == "softmax" and len(pattern) == len(record.outcome.classes):
        return pattern[1:] - pattern[0], record.equations[1:]
    return pattern, None if link == "binary" else record.equations


def change_table(fitted: FitResult, changes: Sequence[Change], level: float) -> pl.DataFrame:
    """A change that leaves a curve's domain, or that no rows bear on, gets nulls."""
    record = fitted.record
    weights = change_weights(record, changes)
    dropped = [own for own in record.aliased if len(record.design.term_at(own).factors) == 1]
    unknown = ~np.isfinite(weights.sum(axis=1)) | (abs(weights[:, dropped]).sum(axis=1) > 0)
    unknown |= ~is_estimable(fitted, weights)
    weights.data[np.repeat(unknown, np.diff(weights.indptr))] = 0.0
    pattern, classes = class_pattern(record)
    weights, repeats = sparse.kron(sparse.csr_array(pattern), weights, format="csr"), len(pattern)
    columns = {
        name: np.where(np.tile(unknown, repeats), np.nan, values)
        for name, values in linear_columns(fitted, weights, level).items()
    }
    described = [
        pl.Series("step", [change.step for change in changes] * repeats, pl.Float64),
        pl.Series(
            "from", [change.before if change.is_curved else None for change in changes] * repeats, pl.Float64
        ),
        pl.Series("at", [settings_text(record.design, change.at) for change in changes] * repeats, pl.String),
    ]
    names = term_table([change.label for change in changes], classes, {})
    ratios = sorted(columns, key=lambda name: not name.startswith("odds_ratio"))
    return names.hstack(described).hstack(
        [pl.Series(name, columns[name], nan_to_null=True) for name in ratios]
    )


def settings_text(design: Design, settings: Mapping[str, Setting]) -> str | None:
    def shown(name: str, value: Setting) -> str:
        if isinstance(value, str):
            return value
        if design.variables[name].type.kind == "boolean" and value in (0, 1):
            return "true" if value else "false"
        return format(value, ".0f" if abs(value) >= 1000 else ".4g")

    return ", ".join(f"{name} = {shown(name, value)}" for name, value in settings.items()) or None
