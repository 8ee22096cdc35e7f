"""Checks the matched sets, or the groups of a random intercept, and leaves out the sets that hold no information."""

import numpy as np

from oddsmith.design.sample import Sample
from oddsmith.engine.conditional import informative_rows
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.model.recipe import Recipe
from oddsmith.tables.levels import label_of
from oddsmith.tables.table import Table

_LEAST_GROUPS, _FEW_GROUPS = 3, 10
_MOST_NAMED = 11


def settle_groups(sample: Sample, table: Table, recipe: Recipe) -> tuple[Sample, list[Finding]]:
    if recipe.matched:
        return _informative_sets(sample, table, recipe.matched)
    return sample, _check_groups(sample, recipe.random_intercept) if recipe.random_intercept else []


def _informative_sets(sample: Sample, table: Table, column: str) -> tuple[Sample, list[Finding]]:
    sets = sample.sampling.clusters
    assert sets is not None
    findings = [Finding("no_absolute_risk", "info", [column])]
    if (is_informative := informative_rows(sample.outcome, sets)).all():
        return sample, findings
    if not is_informative.any():
        raise OddsmithError("no_informative_sets")
    rows = np.flatnonzero(~is_informative)
    firsts = np.sort(rows[np.unique(sets[rows], return_index=True)[1]])
    named = table.column(column).gather(table.places.searchsorted(sample.row_numbers[firsts[:_MOST_NAMED]]))
    names = [label_of(name) for name in named]
    values = {"rows": len(rows), "count": len(firsts), "sets": names[: _MOST_NAMED - 1]}
    variant = "many" if len(firsts) >= _MOST_NAMED else None
    findings.append(Finding("uninformative_sets", "info", [column], values, variant))
    return sample.take(np.flatnonzero(is_informative)), findings


def _check_groups(sample: Sample, column: str) -> list[Finding]:
    assert sample.sampling.clusters is not None
    sizes, events = (
        np.bincount(sample.sampling.clusters, weights)
        for weights in (sample.row_weights, sample.row_weights * sample.outcome)
    )
    if (count := np.count_nonzero(sizes)) < _LEAST_GROUPS:
        raise OddsmithError("too_few_groups", column=column, columns=[column], count=count)
    if sizes.max() <= 1:
        raise OddsmithError("groups_of_one", column=column)
    if not ((events > 0) & (events < sizes)).any():
        raise OddsmithError("groups_too_far_apart")
    return [Finding("few_groups", "warning", [column], {"count": int(count)})] if count < _FEW_GROUPS else []
