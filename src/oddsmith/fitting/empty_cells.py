"""Notes the combinations of levels that an interaction has no rows for, so that scoring does not guess at them."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from oddsmith.arrays import Ints
from oddsmith.design.sample import Sample, Summarisable
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import as_labels
from oddsmith.findings import Finding
from oddsmith.model.fitted import FitResult


def note_empty_cells(fitted: FitResult, rows: Summarisable) -> FitResult:
    """An empty cell always leaves a column aliased, unless a penalty decides its effect."""
    record, design = fitted.record, fitted.record.design
    crossed = [term for term in design.terms if len(term.categories) > 1]
    if not (crossed and record.aliased):
        return fitted
    rows = fitted.complete.sample if fitted.imputed else rows
    empty = {}
    for term, counts in zip(crossed, rows.fold_samples(partial(_cell_counts, design, crossed)), strict=True):
        levels = [design.variables[name].levels for name in term.categories]
        if cells := [list(map(list.__getitem__, levels, cell)) for cell in np.argwhere(counts == 0).tolist()]:
            empty[term.name] = replace(term, empty_cells=cells)
    if not empty:
        return fitted
    columns = list(dict.fromkeys(name for term in empty.values() for name in term.categories))
    values = {
        "cells": [f"{name} = {':'.join(cell)}" for name, term in empty.items() for cell in term.empty_cells]
    }
    if not record.recipe.safeguards:
        return fitted.with_findings([Finding("empty_cells", "warning", columns, values, "guessed")])
    design = replace(design, terms=[empty.get(term.name, term) for term in design.terms])
    return fitted.with_record(design=design).with_findings([Finding("empty_cells", "info", columns, values)])


def _cell_counts(design: Design, terms: list[Term], sample: Sample) -> tuple[Ints, ...]:
    def count(term: Term) -> Ints:
        variables = [design.variables[name] for name in term.categories]
        shape = [len(variable.levels) for variable in variables]
        places = [variable.places(as_labels(sample.columns[variable.name])) for variable in variables]
        return np.bincount(np.ravel_multi_index(places, shape), minlength=np.prod(shape)).reshape(shape)

    return tuple(map(count, terms))
