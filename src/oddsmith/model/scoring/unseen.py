"""Masks the codes and the combinations of levels that training never saw, so that they score as unseen levels do."""

import math
from collections.abc import Iterator

import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import NO_SUCH_LEVEL, Columns, Variable, as_labels, as_numbers, is_among
from oddsmith.tables.levels import Labels

_ROUNDING = 1e-3  # Of a code such as 999.9 that has been through single precision.


def mask_unseen(design: Design, columns: Columns) -> Columns:
    """An unseen code becomes infinite, and every level of an empty cell unseen.

    Averaging only the interaction would leave a score that depends on the choice of reference levels.
    """
    masked = dict(columns)
    for name, variable in design.variables.items():
        if variable.unseen_codes or variable.type.limits:
            masked[name] = mask_numbers(variable, as_numbers(columns[name]))
    for name, _, rows in rows_with_lone_codes(design, columns):
        masked[name] = np.where(rows, np.inf, as_numbers(masked[name]))
    for term, rows in rows_in_empty_cells(design, columns):
        for name in term.categories:
            labels = as_labels(masked[name])
            codes = np.where(rows, len(labels.names), labels.codes.astype(np.intp))
            masked[name] = Labels(codes, (*labels.names, NO_SUCH_LEVEL))
    return masked


def unseen_codes_between(variable: Variable, least: float, greatest: float) -> list[float]:
    return [code for code in variable.unseen_codes if least - _ROUNDING <= code <= greatest + _ROUNDING]


def mask_numbers(variable: Variable, numbers: Floats) -> Floats:
    """With infinity for an unseen code, and a detection limit for each number that is past it."""
    if not len(numbers) or variable.role != "number":
        return numbers
    least, greatest = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if codes := unseen_codes_between(variable, least, greatest):
        numbers = np.where(is_among(numbers, codes), np.inf, numbers)
    if variable.outer_limits != (-math.inf, math.inf):
        is_measured = np.isfinite(numbers) & ~is_among(numbers, variable.codes)
        numbers = np.where(is_measured, np.clip(numbers, *variable.outer_limits), numbers)
    return numbers


def rows_in_empty_cells(design: Design, columns: Columns) -> Iterator[tuple[Term, Bools]]:
    """For each interaction that has such rows."""
    for term in design.terms:
        if not term.empty_cells:
            continue
        variables = [design.variables[name] for name in term.categories]
        # Two further places on each axis take the rows that are missing or unseen.
        is_empty = np.zeros([len(variable.levels) + 2 for variable in variables], bool)
        for cell in term.empty_cells:
            is_empty[tuple(map(Variable.place_of, variables, cell))] = True
        rows = is_empty[tuple(variable.places(as_labels(columns[variable.name])) for variable in variables)]
        if rows.any():
            yield term, rows


def shared_codes(design: Design) -> Iterator[tuple[tuple[str, float], tuple[str, float]]]:
    """Each pair of a column and its code that training only had together, both ways round."""
    for name, variable in design.variables.items():
        for code, other, other_code in variable.shared_codes:
            if other in design.variables:
                yield (name, code), (other, other_code)
                yield (other, other_code), (name, code)


def bound_codes(design: Design) -> Iterator[tuple[str, float, str, list[bool] | float]]:
    """A column, its code, another column, and whether each level of that came with the code, or the value that did."""
    for name, variable in design.variables.items():
        for code, other, values in variable.bound_codes:
            if other in design.variables:
                levels = design.variables[other].levels
                yield (
                    name,
                    code,
                    other,
                    [level in values for level in levels] if isinstance(values, list) else values,
                )


def rows_with_lone_codes(design: Design, columns: Columns) -> Iterator[tuple[str, str, Bools]]:
    """A column, another that shares its code, and the rows in which the first has it and the other another value."""
    for pair in shared_codes(design):
        (name, code), (other, other_code) = pair
        other_may_have = is_among(as_numbers(columns[other]), [other_code, math.nan])
        if (rows := is_among(as_numbers(columns[name]), [code]) & ~other_may_have).any():
            yield name, other, rows
    for name, code, other, usual in bound_codes(design):
        if isinstance(usual, list):
            # The last two places take the rows that are unseen or missing, which have remarks of their own.
            places = design.variables[other].places(as_labels(columns[other]))
            other_may_have = np.array([*usual, True, True])[places]
        else:
            other_may_have = is_among(
                as_numbers(columns[other]),
                [usual] if design.variables[other].gap_level else [usual, math.nan],
            )
        if (rows := is_among(as_numbers(columns[name]), [code]) & ~other_may_have).any():
            yield name, other, rows
