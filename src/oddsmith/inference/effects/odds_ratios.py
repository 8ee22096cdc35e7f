"""Odds ratios that can be read as they stand, whatever curves and interactions the model has."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from oddsmith.arrays import Bools
from oddsmith.design.bins import Bins
from oddsmith.design.encoding import encode_term
from oddsmith.design.factors import Curve, is_straight
from oddsmith.design.terms import Coefficient, Design, Term
from oddsmith.design.variables import Variable
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.errors import OddsmithError
from oddsmith.inference.coefficients import term_table
from oddsmith.inference.effects.predictors import Predictors, Setting, as_column, finite_number, is_estimable
from oddsmith.inference.intervals.delta_method import linear_columns
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.value_text import value_text

Step: TypeAlias = float | Literal["unit", "sd", "iqr"]
Per: TypeAlias = Step | Mapping[str, Step]

# More rows than this for one effect cannot be read.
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
    held = predictors.settings(at)
    steps = _steps(predictors, per)
    changes = []
    for variable in predictors.select(columns):
        name = variable.name
        for stratum in _strata(predictors, name, held):
            if variable.role == "category":
                changes += [Change(name, variable.levels[0], level, stratum) for level in variable.levels[1:]]
            else:
                changes.append(_numeric_change(predictors, variable, steps.get(name, "unit"), held, stratum))
                changes += _code_changes(predictors, variable, stratum)
    return changes


def _code_changes(predictors: Predictors, variable: Variable, at: dict[str, Setting]) -> list[Change]:
    """Each code that has an indicator, against the number that stands in for it."""
    factor = predictors.factors_of(variable.name)[0]
    if not isinstance(factor, Curve) or variable.stand_in is None:
        return []
    return [
        Change(variable.name, variable.stand_in, code, at, None, True) for code in factor.indicators or ()
    ]


def _steps(predictors: Predictors, per: Per) -> dict[str, Step]:
    if not isinstance(per, Mapping):
        return dict.fromkeys(predictors.names, _check_step(per))
    asked = [(predictors.variable(name), step) for name, step in per.items()]
    for variable, _ in asked:
        if variable.role != "number":
            raise OddsmithError("step_of_category", column=variable.name)
    return {variable.name: _check_step(step) for variable, step in asked}


def _check_step(step: Step) -> Step:
    if step in ("unit", "sd", "iqr"):
        return step
    if not (size := finite_number(step, Message("quantity.step"))):
        raise OddsmithError("step_zero")
    return size


def _strata(predictors: Predictors, name: str, held: dict[str, Setting]) -> list[dict[str, Setting]]:
    """Each level of what the variable interacts with or, where that is too many, only the typical one."""
    partners = predictors.partners(name)

    def choices(partner: str) -> Sequence[Setting]:
        if partner in held:
            return [held[partner]]
        if levels := predictors.design.variables[partner].levels:
            return levels
        values = predictors.distribution(partner).values
        return list(map(float, values)) if len(values) == 2 else [predictors.typical(partner)]

    options = [choices(partner) for partner in partners]
    if len(options) > 1 and math.prod(map(len, options)) > _MOST_STRATA:
        return [{partner: predictors.held_value(partner, held) for partner in partners}]
    return [dict(zip(partners, values, strict=True)) for values in itertools.product(*options)]


def _numeric_change(
    predictors: Predictors, variable: Variable, step: Step, held: dict[str, Setting], at: dict[str, Setting]
) -> Change:
    """On a curve the odds ratio depends on where the step starts: at the median, unless told."""
    name = variable.name
    factors = predictors.factors_of(name)
    is_curved = not all(map(is_straight, factors))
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
    parts = [sparse.csr_array((0, record.design.width))]
    estimated = Scorer(record).design.terms
    for name, group in itertools.groupby(changes, key=lambda change: change.name):
        steps = list(group)
        terms = [term for term in estimated if name in term.columns]
        partners = {other for term in terms for other in term.columns} - {name}
        settings = {other: [change.at[other] for change in steps] * 2 for other in partners}
        ends = [change.after for change in steps] + [change.before for change in steps]
        # A step that happens to start or end on a code is still one between quantities.
        codes = record.design.variables[name].codes
        settings[name] = [math.nextafter(float(end), math.inf) if end in codes else end for end in ends]
        rows = design_rows(record.design, terms, settings)
        parts.append(rows[: len(steps)] - rows[len(steps) :])
    return sparse.vstack(parts, format="csr")


def design_rows(design: Design, terms: Sequence[Term], settings: Mapping[str, Sequence[Any]]) -> Any:
    """A sparse row of the design for each setting, with only the columns of `terms` filled."""
    columns = {name: as_column(design.variables[name], values) for name, values in settings.items()}
    count = len(next(iter(settings.values())))
    rows, places, values = [], [], []
    for term in terms:
        encoded = encode_term(design, term, columns)
        span = design.spans[term.name]
        if isinstance(encoded, Codes):
            chosen = encoded.lookup[encoded.codes]
            rows.append(np.flatnonzero(chosen >= 0))
            places.append(span.start + chosen[rows[-1]])
            values.append(np.ones(len(rows[-1])))
        else:
            rows.append(np.tile(np.arange(count), len(span)))
            places.append(np.repeat(span, count))
            values.append(np.concatenate(encoded))
    cells = np.concatenate(values), (np.concatenate(rows), np.concatenate(places))
    return sparse.csr_array(cells, shape=(count, design.width))


def is_unknown(fitted: FitResult, weights: Any) -> Bools:
    """Which changes leave a curve's domain, or have no rows that bear on them."""
    is_aliased = abs(weights[:, fitted.record.aliased_main_effects]).sum(axis=1) > 0
    return np.asarray(is_aliased | ~np.isfinite(weights.sum(axis=1)) | ~is_estimable(fitted, weights))


def change_table(
    fitted: FitResult, changes: Sequence[Change], level: float, weights: Any = None
) -> pl.DataFrame:
    """With nulls where a change is unknown. By default its `weights` are those of `change_weights`."""
    record = fitted.record
    weights = change_weights(record, changes) if weights is None else weights.copy()
    unknown = is_unknown(fitted, weights)
    weights.data[np.repeat(unknown, np.diff(weights.indptr))] = 0.0
    contrasts, classes = record.family.odds_contrasts(len(record.coefficients))
    figures = linear_columns(fitted, sparse.kron(sparse.csr_array(contrasts), weights, format="csr"), level)
    rows = list(changes) * len(contrasts)
    columns = {
        "step": np.array([change.step for change in rows], np.float64),
        "from": np.array([change.before if change.is_curved else None for change in rows], np.float64),
        "at": pl.Series([settings_text(record.design, change.at) for change in rows], dtype=pl.String),
    }
    for name in sorted(figures, key=lambda name: not name.startswith("odds_ratio")):
        columns[name] = np.where(np.tile(unknown, len(contrasts)), np.nan, figures[name])
    return term_table([change.label for change in changes], classes, columns)


def settings_text(design: Design, settings: Mapping[str, Setting]) -> str | None:
    texts = [f"{name} = {value_text(design.variables[name], value)}" for name, value in settings.items()]
    return ", ".join(texts) or None
