"""Compares nested models. The smaller is found as a set of constraints on the larger, so any test can be used."""

from dataclasses import replace

import numpy as np
import polars as pl
import scipy.linalg

from oddsmith.arrays import Floats, Ints
from oddsmith.design.encoding import encode
from oddsmith.design.sample import Sample
from oddsmith.design.terms import INTERCEPT, Term
from oddsmith.design.variables import Values
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.optimum import inverse_information
from oddsmith.engine.precision import TINY
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.predictors import centred_matrix
from oddsmith.inference.hypotheses import (
    Test,
    constraint_test,
    hypothesis_table,
    model_labels,
    uses_likelihood,
)
from oddsmith.inference.validity import require_unpenalised
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.tables.levels import Labels

# A column is within the larger model when it leaves no more than this share of its length unexplained.
_WITHIN = 1e-6


def nested_test(first: FitResult, second: FitResult, test: Test = "auto") -> pl.DataFrame:
    """In either order."""
    for fitted in (first, second):
        require_unpenalised(fitted.record, "nested_test")
        if fitted.record.on_bound:
            raise OddsmithError("nested_on_bound")
    _require_same_rows(first, second)
    small, large = sorted((first, second), key=lambda fitted: fitted.record.statistics.parameters)
    by_likelihood = uses_likelihood(large, test)
    constraints = _constraints(small, large)
    if not len(constraints):
        raise OddsmithError("models_equivalent")
    equations = np.eye(len(large.record.coefficients))
    by_model = [np.kron(equations[model], constraints) for model in large.record.model_equations]
    results = [constraint_test(large, held, by_likelihood) for held in by_model]
    return hypothesis_table(results, model_labels(large.record, [_tested(small.record, large.record)]))


def _tested(small: Record, large: Record) -> str:
    """A category that stands in for the intercept in one model is the same term in both."""
    kept = {term.name: term for term in small.design.terms}

    def is_kept(term: Term) -> bool:
        other = kept.get(term.name)
        return other == term or bool(other and other.categories == term.categories == [term.name])

    names = [term.name for term in large.design.terms if not is_kept(term)]
    return ", ".join([INTERCEPT] * (large.has_intercept and not small.spans_constant) + names)


def _require_same_rows(first: FitResult, second: FitResult) -> None:
    counts = first.record.statistics.rows_used, second.record.statistics.rows_used
    if counts[0] != counts[1]:
        raise OddsmithError("models_rows_differ", first=counts[0], second=counts[1])
    rows, other_rows = first.sample, second.sample
    weightings = [(fit.record.recipe.weight_type, fit.record.recipe.class_weight) for fit in (first, second)]
    agreements = {
        "outcomes": first.record.outcome.family == second.record.outcome.family
        and _same(rows.outcome, other_rows.outcome),
        "weights": _same(rows.weights, other_rows.weights) and weightings[0] == weightings[1],
        "offsets": _same(rows.offset, other_rows.offset),
        "clusters": (rows.sampling.clusters is None) == (other_rows.sampling.clusters is None),
        "groups": not first.record.family.supports("groups")
        or _same(rows.sampling.clusters, other_rows.sampling.clusters),
    }
    for part, agrees in agreements.items():
        if not agrees:
            raise OddsmithError("models_differ", part=Message(f"difference.{part}"))
    for name, values in rows.columns.items():
        if type(other_rows.columns.get(name)) is type(values) and not _same(values, other_rows.columns[name]):
            raise OddsmithError("models_differ", part=Message("difference.values", column=name))


def _same(first: Values | Ints | None, second: Values | Ints | None) -> bool:
    if isinstance(first, Labels) and isinstance(second, Labels):
        return first.names == second.names and np.array_equal(first.codes, second.codes)
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    return first is second


def _constraints(small: FitResult, large: FitResult) -> Floats:
    """Rows over one equation of the larger model that are zero just where it lies within the smaller."""
    design = large.record.design
    aliased = set(large.record.aliased)
    basis = large.complete.optima[0].problem.basis
    free = np.isin(np.arange(design.width), basis.kept)
    # The constant is then in both, and takes up any difference in where their columns are centred.
    share_intercept = small.record.has_intercept and large.record.has_intercept
    free[0] &= not share_intercept
    others = []
    for term in small.record.design.terms:
        are_alike = (small.record.design.variables[name] == design.variables[name] for name in term.columns)
        is_shared = share_intercept and term in design.terms and all(are_alike)
        if is_shared and aliased.isdisjoint(design.spans[term.name]):
            free[design.spans[term.name]] = False
        else:
            others.append(term)
    scale = np.ones(design.width)
    scale[basis.kept] = basis.scale
    combinations = _combinations(small, large, others) * scale
    combinations /= np.maximum(np.linalg.norm(combinations, axis=1, keepdims=True), TINY)
    lengths, directions = scipy.linalg.svd(np.vstack([combinations[:, free], np.zeros(free.sum())]))[1:]
    directions = directions[np.count_nonzero(lengths > _WITHIN) :]
    constraints = np.zeros((len(directions), design.width))
    constraints[:, free] = directions * scale[free]
    return constraints


def _combinations(small: FitResult, large: FitResult, terms: list[Term]) -> Floats:
    """Each column of the smaller model's `terms`, and any intercept of its own, in the larger's columns."""
    record, sample = large.record, large.complete.sample
    own_intercept = small.record.has_intercept and not record.has_intercept
    if not (terms or own_intercept):
        return np.empty((0, record.design.width))
    basis = large.complete.optima[0].problem.basis
    if record.has_intercept and 0 not in basis.kept:  # Matched sets take up a constant without estimating it.
        basis = replace(basis, kept=np.append(0, basis.kept), scale=np.append(1.0, basis.scale))
    matrix = centred_matrix(record, record.design, sample.columns, len(sample))
    block = basis.block(Block(matrix, sample.outcome))
    inverse = inverse_information(MemoryRows(block).fold(weighted_gram))

    def combination_for(name: str, column: Floats) -> Floats:
        combination = inverse @ block.matrix.transpose_matvec(column)
        unexplained = np.linalg.norm(column - block.matrix.matvec(combination))
        if not unexplained <= _WITHIN * np.linalg.norm(column):
            raise OddsmithError("models_not_nested", term=name)
        return basis.in_layout(combination)

    combinations = [combination_for(INTERCEPT, np.ones(len(sample)))] if own_intercept else []
    for term in terms:
        encoded = encode(small.record.design.with_terms([term]), _columns(small, term, sample), len(sample))
        layout = encoded.layout()
        term_matrix = encoded.matrix(layout if small.record.has_intercept else layout.without_intercept())
        places = np.setdiff1d(small.record.design.spans[term.name], small.record.aliased)
        for place in places - small.record.design.spans[term.name].start + 1:
            combinations.append(combination_for(term.name, term_matrix.dense(np.array([place]))[:, 0]))
    return np.reshape(combinations, (-1, record.design.width))


def _columns(small: FitResult, term: Term, completed: Sample) -> dict[str, Values]:
    """The larger model's copies come first, because it may have filled their gaps."""
    columns = {name: small.sample.columns[name] for name in term.columns}
    shared = [name for name in columns if type(completed.columns.get(name)) is type(columns[name])]
    if len(shared) < len(columns) and len(completed) != len(small.sample):
        raise OddsmithError("models_not_nested", term=term.name)
    return columns | {name: completed.columns[name] for name in shared}
