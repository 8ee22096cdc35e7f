"""Whether the parts of a record that was read from a file fit together."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.factors import Category, Factor, Polynomial, Spline
from oddsmith.design.terms import Design, Term
from oddsmith.design.text import Words
from oddsmith.design.variables import Variable
from oddsmith.engine.symmetric import DiagonalLowRank, in_parts
from oddsmith.measures.calibrators import Calibrator, Isotonic
from oddsmith.messages import phrases
from oddsmith.model.record import Record, Statistics, Uncertainty
from oddsmith.model.scoring.scorer import Scorer


def inconsistent_fields(record: Record) -> list[str]:
    """Parts that do not fit together would otherwise score wrongly in silence."""
    width, equations = record.design.width, len(record.coefficients)
    checks = {
        "format": record.format > 0,
        "coefficients": _is_finite(record.coefficients, equations, width),
        "centre": _is_finite(record.centre, width),
        "averages": _is_finite(record.averages, width),
        "uncertainty": record.uncertainty is None
        or _is_uncertainty(record.uncertainty, equations * width, len(record.nuisance)),
        "nuisance": record.family.is_valid,
        "groups": _are_groups(record),
        "outcome": equations in record.family.equation_counts
        and set(record.outcome.members.values()) <= set(range(len(record.outcome.classes))),
        "design": _is_design(record.design),
        "blanks": _are_blanks(record),
        "statistics": _are_statistics(record.statistics, len(record.outcome.classes)),
        "validated": record.validated is None or f"summary.{record.validated.method}" in phrases(),
        "scaling": not (scaling := record.recipe.scaling) or min(scaling.base_odds, scaling.pdo) > 0,
        "aliased": all(0 < position < width for position in record.aliased + record.on_bound),
        "calibration": all(map(_is_calibrator, record.calibration)),
        "threshold": 0 <= record.threshold.value <= 1
        and (record.threshold.rule != "score" or bool(scaling and record.threshold.target is not None)),
        "findings": all(finding.text() for finding in record.findings),
    }
    return [field for field, holds in checks.items() if not holds]


def _is_finite(array: Floats, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def _is_symmetric(matrix: DiagonalLowRank, size: int) -> bool:
    count, rank = matrix.factors.shape
    side = size - count + rank
    are_places = matrix.levels.shape == (count,) and bool(
        (np.diff(matrix.levels, prepend=-1, append=size) > 0).all()
    )
    parts = (matrix.on_levels, count), (matrix.factors, count, rank), (matrix.core, side, side)
    return are_places and all(_is_finite(*part) for part in parts)


def _is_uncertainty(uncertainty: Uncertainty, size: int, nuisance: int) -> bool:
    by_coefficient = [uncertainty.df, uncertainty.missing_information]
    if profile := uncertainty.profile:
        by_coefficient += [profile.low, profile.high, profile.log_p]
        if not all(0 <= place < size for place in profile.deferred):
            return False
    further = np.empty((0, size)) if uncertainty.nuisance is None else uncertainty.nuisance
    is_whole = _is_symmetric(in_parts(uncertainty.covariance), size) and _is_finite(
        further, nuisance, size + nuisance
    )
    is_covariance = is_whole and uncertainty.whole.diagonal().min() >= 0
    return is_covariance and all(
        array is None or array.shape == (size + nuisance,) for array in by_coefficient
    )


def _are_groups(record: Record) -> bool:
    group, groups = record.design.group, record.groups
    if group is None or groups is None:
        return (
            groups is None
            and not (group and group.levels)
            and (group is None) != record.family.supports("groups")
        )
    arrays = groups.effects, groups.errors, groups.sizes
    return bool(record.nuisance) and all(_is_finite(array, len(set(group.levels))) for array in arrays)


def _is_design(design: Design) -> bool:
    factors = [factor for term in design.terms for factor in term.factors]
    return (
        len(design.spans) == len(design.terms)
        and all(term.factors and (len(term.factors) == 1 or not term.is_text) for term in design.terms)
        and all(
            name == variable.name and _is_variable(variable) for name, variable in design.variables.items()
        )
        and all(_are_cells(term, design) for term in design.terms)
        and all(_fits(factor, design.variables[factor.column]) for factor in factors)
    )


def _is_variable(variable: Variable) -> bool:
    if variable.role != "number":
        return {variable.gap_level, variable.pooled_level} <= {None, *variable.levels}
    return variable.low is not None and variable.high is not None and variable.low <= variable.high


def _are_cells(term: Term, design: Design) -> bool:
    variables = [design.variables[name] for name in term.categories]
    return all(
        level in variable.levels
        for cell in term.empty_cells
        for level, variable in zip(cell, variables, strict=True)
    )


def _are_blanks(record: Record) -> bool:
    if not (blanks := record.blanks):
        return True
    shifts = blanks.columns.values()
    by_equation = [
        blanks.intercept,
        *(part for shift in shifts for part in (shift.log_odds, shift.variances)),
    ]
    return (
        blanks.columns.keys() <= Scorer(record).design.variables.keys()
        and all(len(part) == len(record.coefficients) for part in by_equation)
        and all(0 <= shift.share <= 1 and min(shift.variances) >= 0 for shift in shifts)
    )


def _are_statistics(statistics: Statistics, classes: int) -> bool:
    counts = [statistics.rows_used, statistics.observations, statistics.individuals]
    return len(statistics.class_counts) == classes and min(counts) > 0 and min(statistics.class_counts) >= 0


def _is_calibrator(step: Calibrator) -> bool:
    if isinstance(step, Isotonic):
        return _rises(step.knots) and len(step.knots) == len(step.values)
    return step.slope >= 0


def _rises(values: list[float]) -> bool:
    return values == sorted(set(values)) and all(map(math.isfinite, values))


def _fits(factor: Factor, variable: Variable) -> bool:
    if isinstance(factor, Category):
        return variable.role == "category" and len(set(variable.levels)) == len(variable.levels) > 1
    if isinstance(factor, Words):
        words = factor.vocabulary
        return variable.role == "text" and len(set(words)) == len(words) == len(factor.idf)
    if isinstance(factor, Bins):
        ordinary = max(factor.groups, default=len(factor.cuts)) + 1
        counted = len(factor.bins) == ordinary + len(factor.specials) + int(factor.has_missing_bin)
        hosts = factor.hosts or range(len(factor.bins))
        counted &= len(hosts) == len(factor.bins) and set(hosts) <= set(range(len(hosts)))
        return counted and _rises(factor.cuts) and len(factor.groups) == len(variable.levels)
    has_stand_in = variable.stand_in is not None
    is_marked = (factor.indicators is not None) == has_stand_in == bool(variable.indicated)
    is_number = (
        variable.role == "number" and is_marked and set(factor.indicators or ()) <= variable.indicated.keys()
    )
    if isinstance(factor, Spline):
        return is_number and len(factor.knots) > 1 and _rises(factor.knots)
    if isinstance(factor, Polynomial):
        return is_number and len(factor.lengths) == len(factor.centres) + 1 and all(factor.lengths)
    return is_number
