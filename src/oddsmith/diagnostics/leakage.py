"""Finds a column that nearly gives the outcome away, by its values or by being blank."""

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.variables import Values, is_missing, take
from oddsmith.families import Family
from oddsmith.findings import Finding
from oddsmith.measures.folds import Cases
from oddsmith.measures.subsampling import balanced_rows
from oddsmith.model.fitted import FitResult
from oddsmith.tables.levels import Labels

_MOST_ROWS = 3000
_LEAST_PER_CLASS = 10  # With fewer, some column could pick them out by chance.
# Recall plus specificity less one: each class is told right 94% of the time.
_NEARLY = 0.88


def leakage_findings(fitted: FitResult) -> list[Finding]:
    record, sample = fitted.record, fitted.sample
    if min(record.statistics.class_counts) < _LEAST_PER_CLASS:
        return []
    if len(sample) > _MOST_ROWS:
        sample = sample.take(balanced_rows(sample, _MOST_ROWS, record.recipe.seed)[0])
    cases = Cases.of_sample(sample)
    contrasts = _contrasts(cases, record.family)
    leaks: dict[str, list[str]] = {"values": [], "blanks": []}
    for name, variable in record.design.variables.items():
        if variable.role != "text" and name in sample.columns:
            values = sample.columns[name] if cases.rows is None else take(sample.columns[name], cases.rows)
            if variable.had_gaps and np.abs(contrasts[:, is_missing(values)].sum(axis=1)).min() >= _NEARLY:
                leaks["blanks"].append(name)
            elif _best_rule(values, contrasts, cases) >= _NEARLY:
                leaks["values"].append(name)
    return [Finding("leakage", "serious", names, variant=kind) for kind, names in leaks.items() if names]


def _contrasts(cases: Cases, family: Family) -> Floats:
    """By predicted class, weights whose sum over the cases that a rule picks is its recall + specificity - 1."""
    predicted = np.flatnonzero(np.isin(family.classes, family.labels or str(family.event)))
    is_member = cases.classes == predicted[:, None]
    sides = np.where([is_member, ~is_member], cases.individuals, 0.0)
    members, others = sides / np.maximum(sides.sum(axis=2, keepdims=True), 1)
    return np.asarray(members - others)


def _best_rule(values: Values, contrasts: Floats, cases: Cases) -> float:
    """How well a range of the numbers, or a set of the levels, picks out the hardest class."""
    if isinstance(values, Labels):
        return min(_best_levels(values.codes.astype(np.intp) + 1, contrast, cases) for contrast in contrasts)
    assert isinstance(values, np.ndarray)
    order = values.argsort()
    ordered = values[order]
    ends = np.append((ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]), True)
    return float(np.ptp(contrasts[:, order].cumsum(axis=1)[:, ends], axis=1).min())


def _best_levels(codes: Ints, contrast: Floats, cases: Cases) -> float:
    """No individual votes in its own level, or a level for every row would seem to know them all."""
    others = np.bincount(codes, contrast)[codes] - contrast / cases.individuals
    return float(contrast[others > 1e-12].sum())
