"""Finds gaps that cannot be filled, because the column does not apply to some rows: pregnancies, for men."""

import math
from dataclasses import replace

import msgspec
import numpy as np

from oddsmith.arrays import Bools
from oddsmith.design.sample import Sample
from oddsmith.design.variables import MISSING_LEVEL, is_missing, read_columns
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.tables.levels import is_compound, labels_of
from oddsmith.tables.table import Table

_GLANCE_ROWS = 5000
_MOST_LEVELS = 20
_LEAST_ROWS = 10
# That a level's rows are all blank at the rate of the other rows. It is small since every pair of columns is tried.
_MOST_CHANCE = 1e-6


def settle_structural_gaps(job: Job, sample: Sample, table: Table) -> tuple[Job, list[Finding]]:
    """Gives an indicator to the gaps of each column that is wholly blank in some level of any other."""
    variables = job.plan.variables
    gappy = [name for name, variable in variables.items() if variable.had_gaps and not variable.gap_level]
    imputed = {name: variables[name] for name in gappy if is_missing(sample.columns[name]).any()}
    if job.recipe.binning or not imputed:
        return job, []
    blanks = {name: is_missing(values) for name, values in read_columns(table, imputed).items()}
    others = [name for name in table.types if name not in job.recipe.roles.values()]
    if not (causes := _blank_levels(blanks, table, others)):
        return job, []
    values = {"cases": [f"{name} ({cause})" for name, cause in causes.items()]}
    if not job.recipe.safeguards:
        return job, [Finding("structural_gaps", "warning", list(causes), values, "imputed")]
    marked = {name: msgspec.structs.replace(variables[name], gap_level=MISSING_LEVEL) for name in causes}
    job = replace(job, plan=replace(job.plan, variables=variables | marked))
    return job, [Finding("structural_gaps", "info", list(causes), values)]


def _blank_levels(blanks: dict[str, Bools], table: Table, others: list[str]) -> dict[str, str]:
    """For each column that has one, the largest level in which it is always blank."""
    step = len(table.frame) // _GLANCE_ROWS | 1
    is_known = np.array([~is_blank[::step] for is_blank in blanks.values()], np.float32)
    found: dict[str, tuple[int, str]] = {}
    for other in others:
        glance = table.frame[other].gather_every(step)
        if is_compound(glance.dtype) or glance.n_unique() > _MOST_LEVELS:
            continue
        seen = labels_of(glance)
        is_member = (seen.codes[:, None] == np.arange(len(seen.names))).astype(np.float32)
        if not (unknown := np.argwhere(is_known @ is_member == 0).tolist()):
            continue
        labels = labels_of(table.frame[other])
        for column, level in unknown:
            name, in_level = list(blanks)[column], labels.codes == labels.names.index(seen.names[level])
            if (rows := int(in_level.sum())) > found.get(name, (0,))[0] and _is_structural(
                blanks[name], in_level
            ):
                found[name] = rows, f"{other} = {seen.names[level]}"
    return {name: found[name][1] for name in blanks if name in found}


def _is_structural(is_blank: Bools, in_level: Bools) -> bool:
    rows = int(in_level.sum())
    if rows < _LEAST_ROWS or in_level.all() or not is_blank[in_level].all():
        return False
    return math.pow(is_blank[~in_level].mean(), rows) < _MOST_CHANCE
