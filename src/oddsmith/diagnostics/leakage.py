"""Finds a column that nearly gives the outcome away, by its values or by being blank."""

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.variables import Values, is_missing, take
from oddsmith.diagnostics.working_fit import drawn_by_class
from oddsmith.findings import Finding
from oddsmith.measures.folds import Cases
from oddsmith.model.fitted import FitResult
from oddsmith.tables.levels import Labels

_MOST_ROWS = 3000
_LEAST_PER_CLASS = 10
# Recall plus specificity less one: each class is told right 94% of the time.
_NEARLY = 0.88


def leakage_findings(fitted: FitResult) -> list[Finding]:
    record, sample = fitted.record, fitted.sample
    if min(record.statistics.class_counts) < _LEAST_PER_CLASS:
        return []
    rows = (
        np.arange(len(sample))
        if len(sample) <= _MOST_ROWS
        else drawn_by_class(sample, _MOST_ROWS, record.recipe.seed)[0]
    )
    individuals = None if sample.individuals is None else sample.individuals[rows]
    cases = Cases.of(sample.outcome[rows], individuals, shares=sample.sampling.trials is not None)
    contrasts = _contrasts(cases, len(record.outcome.classes))
    by_values, by_blanks = [], []
    for name, variable in record.design.variables.items():
        if variable.role != "text" and name in sample.columns:
            values = take(sample.columns[name], cases.by_case(rows))
            if variable.had_gaps and np.abs(contrasts[:, is_missing(values)].sum(axis=1)).min() >= _NEARLY:
                by_blanks.append(name)
            elif _best_rule(values, contrasts, cases) >= _NEARLY:
                by_values.append(name)
    found = {"values": by_values, "blanks": by_blanks}
    return [
        Finding("leakage", "serious", columns, variant=kind) for kind, columns in found.items() if columns
    ]


def _contrasts(cases: Cases, classes: int) -> Floats:
    """By class, weights whose sum over the cases that a rule picks is its recall + specificity - 1."""
    inside = cases.classes == np.arange(classes == 2, classes)[:, None]
    own, other = inside * cases.individuals, ~inside * cases.individuals
    return np.asarray(
        own / np.maximum(own.sum(axis=1), 1)[:, None] - other / np.maximum(other.sum(axis=1), 1)[:, None]
    )


def _best_rule(values: Values, contrasts: Floats, cases: Cases) -> float:
    """How well a range of the numbers, or a set of the levels, picks out the hardest class."""
    if isinstance(values, Labels):
        return min(_best_levels(values.codes.astype(np.intp) + 1, own, cases) for own in contrasts)
    assert isinstance(values, np.ndarray)
    order = values.argsort()
    ordered = values[order]
    ends = np.append((ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]), True)
    return float(np.ptp(contrasts[:, order].cumsum(axis=1)[:, ends], axis=1).min())


def _best_levels(codes: Ints, contrast: Floats, cases: Cases) -> float:
    """No individual votes in its own level, or a level for every row would seem to know them all."""
    others = np.bincount(codes, contrast)[codes] - (
        contrast if cases.counts is None else contrast / cases.counts
    )
    return float(contrast[others > 1e-12].sum())
