"""Compares nested models. The smaller is found as a set of constraints on the larger, so any test can be used."""

import numpy as np
import polars as pl
import scipy.linalg

from oddsmith.arrays import Floats
from oddsmith.design.encoding import encode
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Term
from oddsmith.design.variables import Values
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.optimum import inverse_information
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.predictors import centred_matrix
from oddsmith.inference.hypotheses import (
    Test,
    class_labels,
    ratio_test,
    results_table,
    separate_models,
    uses_likelihood,
    wald_test,
)
from oddsmith.inference.validity import require_unpenalised
from oddsmith.model.fitted import FitResult
from oddsmith.tables.levels import Labels

# A column is within the larger model when it leaves no more than this share of its length unexplained.
_WITHIN = 1e-6
_INSTEAD = "Compare them by AIC in statistics(), or by validate()."


def nested_test(first: FitResult, second: FitResult, test: Test = "auto") -> pl.DataFrame:
    """In either order."""
    for fitted in (first, second):
        require_unpenalised(fitted.record, "nested_test")
    _require_same_rows(first, second)
    small, large = sorted((first, second), key=lambda fitted: fitted.record.statistics.parameters)
    by_likelihood, constraints = uses_likelihood(large, test), _constraints(small, large)
    if not len(constraints):
        raise OddsmithError(
            "The two models are the same but for how they are written, so there is nothing to test."
        )
    equations, results = np.eye(len(large.record.coefficients)), []
    for own in separate_models(large.record):
        held = np.kron(equations[own], constraints)
        results.append(ratio_test(large.optima[0], held) if by_likelihood else wald_test(large, held))
    kept = {term.name: term for term in small.record.design.terms}
    tested = ", ".join(term.name for term in large.record.design.terms if kept.get(term.name) != term)
    return results_table(results, **class_labels(large.record, 1), term=[tested] * len(results))


def _require_same_rows(first: FitResult, second: FitResult) -> None:
    one, other = first.sample, second.sample
    counts = first.record.statistics.rows_used, second.record.statistics.rows_used
    if counts[0] != counts[1]:
        raise OddsmithError(
            f"The models were fitted to different rows ({counts[0]:,} and {counts[1]:,}), perhaps because one left "
            "out rows with gaps. Pass the smaller model's formula to compare(), which uses the larger's rows."
        )
    differences = {
        "outcomes": first.record.outcome.classes != second.record.outcome.classes
        or first.record.outcome.link != second.record.outcome.link
        or not _same(one.outcome, other.outcome),
        "weights": not _same(one.weights, other.weights)
        or any(
            getattr(first.record.recipe, own) != getattr(second.record.recipe, own)
            for own in ("weight_type", "class_weight")
        ),
        "offsets": not _same(one.offset, other.offset),
        "clusters": (one.sampling.clusters is None) != (other.sampling.clusters is None),
    } | {
        f'values of "{name}"': not _same(values, other.columns[name])
        for name, values in one.columns.items()
        if type(other.columns.get(name)) is type(values)
    }
    for what, differs in differences.items():
        if differs:
            raise OddsmithError(
                f"The models have different {what}. Fit both to the same rows in the same way."
            )


def _same(first: Values | None, second: Values | None) -> bool:
    if isinstance(first, Labels) and isinstance(second, Labels):
        return first.names == second.names and np.array_equal(first.codes, second.codes)
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    return first is second


def _constraints(small: FitResult, large: FitResult) -> Floats:
    """Rows over one equation of the larger model that are zero just where it lies within the smaller."""
    design, aliased = large.record.design, set(large.record.aliased)
    basis = large.complete.optima[0].problem.basis
    free, others = np.ones(design.width, bool), []
    free[[0, *aliased]] = False
    for term in small.record.design.terms:
        is_shared = term in design.terms and all(
            small.record.design.variables[name] == design.variables[name] for name in term.columns
        )
        if is_shared and aliased.isdisjoint(design.spans[term.name]):
            free[design.spans[term.name]] = False
        else:
            others.append(term)
    scale = np.ones(design.width)
    scale[basis.kept] = basis.scale
    combinations = _combinations(small, large, others) * scale
    combinations /= np.maximum(np.linalg.norm(combinations, axis=1, keepdims=True), 1e-300)
    lengths, directions = scipy.linalg.svd(np.vstack([combinations[:, free], np.zeros(free.sum())]))[1:]
    directions = directions[np.count_nonzero(lengths > _WITHIN) :]
    constraints = np.zeros((len(directions), design.width))
    constraints[:, free] = directions * scale[free]
    return constraints


def _combinations(small: FitResult, large: FitResult, terms: list[Term]) -> Floats:
    """Each column of the smaller model's `terms` as a combination of the larger's columns."""
    record, sample = large.record, large.complete.sample
    found = [np.empty((0, record.design.width))]
    if not terms:
        return found[0]
    basis = large.complete.optima[0].problem.basis
    matrix = centred_matrix(record, record.design, sample.columns, len(sample))[0]
    block = basis.block(Block(matrix, sample.outcome))
    inverse = inverse_information(MemoryRows(block).fold(weighted_gram))
    for term in terms:
        encoded = encode(small.record.design.with_terms([term]), _columns(small, term, sample), len(sample))
        own = encoded.matrix(encoded.layout())
        for place in range(1, own.shape[1]):
            column = own.dense(np.array([place]))[:, 0]
            combination = inverse @ block.matrix.transpose_matvec(column)
            if not np.linalg.norm(column - block.matrix.matvec(combination)) <= _WITHIN * np.linalg.norm(
                column
            ):
                raise _not_nested(term)
            found.append(basis.matrix @ combination)
    return np.vstack(found)


def _columns(small: FitResult, term: Term, completed: Sample) -> dict[str, Values]:
    """The larger model's own copies come first, because it may have filled their gaps."""
    columns = {name: small.sample.columns[name] for name in term.columns}
    shared = {
        name: completed.columns[name]
        for name, own in columns.items()
        if type(completed.columns.get(name)) is type(own)
    }
    if len(shared) < len(columns) and len(completed) != len(small.sample):
        raise _not_nested(term)
    return columns | shared


def _not_nested(term: Term) -> OddsmithError:
    return OddsmithError(
        f'The models are not nested: the larger cannot reproduce the term "{term.name}". {_INSTEAD}'
    )
