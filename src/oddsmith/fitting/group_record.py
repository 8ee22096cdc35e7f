"""What the record of a fit to matched sets, or with a random intercept, adds about its groups."""

from dataclasses import replace

import msgspec

from oddsmith.engine.grouped_rows import GroupedRows
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.quadrature import conditional_modes
from oddsmith.findings import Finding
from oddsmith.fitting.model_matrix import ModelMatrix
from oddsmith.inference.dispersion import overdispersion
from oddsmith.model.group_effects import GroupEffects
from oddsmith.model.record import Record


def with_groups(record: Record, matrix: ModelMatrix, optimum: Optimum) -> Record:
    """A resample keeps no group's effect, since it is judged on groups that it has not seen."""
    group = matrix.job.plan.group
    if matrix.job.recipe.matched:
        coefficients = record.coefficients.copy()
        coefficients[0, 0] = -coefficients[0, 1:] @ record.averages[1:]
        design = msgspec.structs.replace(record.design, group=group)
        return msgspec.structs.replace(record, coefficients=coefficients, design=design)
    if matrix.job.quick or group is None:
        return record
    rows = optimum.problem.rows
    assert isinstance(rows, GroupedRows) and rows.whole.groups is not None
    modes = rows.by_row(lambda block: conditional_modes(optimum.coefficients, block))
    known = msgspec.structs.replace(
        group, levels=[group.levels[code] for code in rows.whole.groups[rows.runs.starts]]
    )
    are_few = record.uncertainty is not None and record.uncertainty.df is not None
    groups = GroupEffects(modes[0], modes[1], modes[2], are_few=are_few)
    findings = record.findings + _spread_findings(matrix, optimum, rows, groups, group.name)
    design = msgspec.structs.replace(record.design, group=known)
    return msgspec.structs.replace(record, design=design, groups=groups, findings=findings)


def _spread_findings(
    matrix: ModelMatrix, optimum: Optimum, rows: GroupedRows, groups: GroupEffects, column: str
) -> list[Finding]:
    sd = optimum.coefficients[-1]
    findings = [] if sd else [Finding("no_group_variance", "info", [column])]
    if matrix.sample.sampling.trials is None:
        return findings
    effects, block = rows.runs.by_row(groups.effects), rows.whole
    given_groups = GroupedRows(
        replace(block, offset=effects if block.offset is None else effects + block.offset)
    )
    # A group's effect uses up as much of a degree of freedom as it escapes shrinkage.
    used = round(float((1 - (groups.errors / sd) ** 2).sum())) if sd else 0
    if dispersion := overdispersion(given_groups, optimum.coefficients[:-1], optimum.problem.width + used):
        values = {"ratio": dispersion.ratio, "column": column}
        findings.append(
            Finding("overdispersed", "warning", [matrix.job.recipe.target], values, "within_groups")
        )
    return findings
