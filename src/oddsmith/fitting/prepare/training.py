"""From a table to its training rows, and on to a fit."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from oddsmith.arrays import Bools
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import LevelTally
from oddsmith.design.variables import THREADED_ROWS, as_labels, merge_levels
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_sample
from oddsmith.fitting.prepare.attrition import Attrition, attrition_findings, drops_incomplete
from oddsmith.fitting.prepare.extraction import Extract, extract
from oddsmith.fitting.prepare.outcome import counted_outcome, match_value, settle_outcome
from oddsmith.fitting.prepare.roles import plan_for, split_names, with_headers
from oddsmith.fitting.recording import with_findings
from oddsmith.model.fitted import FitResult, Procedure
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome, Source
from oddsmith.progress import announce
from oddsmith.tables.levels import Labels, spelling_variants
from oddsmith.tables.table import Table, findings_on
from oddsmith.tables.types import ColumnType, ReadOptions
from oddsmith.threads import each, single_threaded_blas


@dataclass(frozen=True)
class Admission:
    """The rule for which rows enter the fit, and what it decided."""

    outcome: Outcome
    drops_incomplete: bool
    findings: list[Finding]

    @staticmethod
    def of(recipe: Recipe, kind: ColumnType, attrition: Attrition) -> "Admission":
        outcome, findings = (
            (counted_outcome(recipe, kind), [])
            if recipe.trials
            else settle_outcome(recipe, kind, attrition.labelled)
        )
        drops = drops_incomplete(attrition, outcome, recipe)
        return Admission(outcome, drops, findings + attrition_findings(attrition, outcome, recipe, drops))

    def admitted(self, gathered: Extract) -> tuple[Sample, Sample | None]:
        """The rows to fit, and any that are left out only for their gaps."""
        sample = gathered.with_outcome(self.outcome)
        return split_by_gaps(
            sample, gathered.has_weight & ~np.isnan(sample.outcome), gathered, self.drops_incomplete
        )


def split_by_gaps(
    sample: Sample, usable: Bools, gathered: Extract, drop: bool
) -> tuple[Sample, Sample | None]:
    dropped = usable & gathered.is_incomplete if drop else np.zeros(len(usable), bool)
    kept = usable & ~dropped
    return (
        sample if kept.all() else sample.take(np.flatnonzero(kept)),
        sample.take(np.flatnonzero(dropped)) if dropped.any() else None,
    )


def tidied(sample: Sample, plan: Plan, mean_weight: float) -> Sample:
    """With variant spellings joined, and sampling weights divided by their mean."""
    columns = {
        name: merge_levels(values, plan.variables[name].merged) if isinstance(values, Labels) else values
        for name, values in sample.columns.items()
    }
    return replace(
        sample, columns=columns, sampling=None if sample.sampling is None else sample.sampling / mean_weight
    )


def code_columns(recipe: Recipe) -> list[str]:
    """Columns whose codes the reader must not turn into numbers."""
    named = [*recipe.categorical, *recipe.text]
    return [*named, *split_names(named), *filter(None, [recipe.cluster])]


def fit_table(
    table: Table, recipe: Recipe, reading: ReadOptions | None = None, procedure: Procedure | None = None
) -> FitResult:
    announce("fitting")
    recipe, plan, findings = planned(table, recipe)
    gathered = extract(table, plan, recipe)
    attrition = Attrition.of(gathered)
    admission = Admission.of(recipe, table.types[recipe.target], attrition)
    sample, incomplete = admission.admitted(gathered)
    names = [name for name, variable in plan.variables.items() if variable.role == "category"]
    individuals = sample.individuals
    tallies = each(
        lambda name: LevelTally.of(as_labels(sample.columns[name]), individuals),
        names,
        threaded=len(sample) > THREADED_ROWS,
    )
    by_name = dict(zip(names, tallies, strict=True))
    plan, spellings = settled(plan, recipe, by_name, attrition)
    mean_weight = 1.0 if sample.sampling is None else float(sample.sampling.mean())
    sample = tidied(sample, plan, mean_weight)
    sample.tallies.update({**by_name, **(gathered.ranges if len(sample) == attrition.rows else {})})
    with single_threaded_blas():
        fitted = fit_sample(Job(recipe, plan, admission.outcome, procedure=procedure), sample)
    fitted = replace(fitted, table=table, incomplete=incomplete and tidied(incomplete, plan, mean_weight))
    source = Source(table.source, list(plan.variables), reading)
    return credited(fitted, source, table.findings, attrition, findings + admission.findings + spellings)


def planned(table: Table, recipe: Recipe) -> tuple[Recipe, Plan, list[Finding]]:
    if not len(table.frame):
        raise OddsmithError(
            f"{f'The file {table.source}' if table.source else 'The table'} is empty: it has no rows."
        )
    recipe = with_headers(recipe, table)
    return recipe, *plan_for(recipe, table)


def settled(
    plan: Plan, recipe: Recipe, tallies: dict[str, LevelTally], attrition: Attrition
) -> tuple[Plan, list[Finding]]:
    """The plan with what all the rows say of spellings, references and gaps."""
    variables, references, findings = dict(plan.variables), {}, []
    for name, count in attrition.gaps.items():
        if count == attrition.usable:
            raise OddsmithError(f'Column "{name}" has no values. Leave it out with exclude= (--exclude).')
        variables[name] = msgspec.structs.replace(variables[name], had_gaps=True)
    for name, tally in tallies.items():
        merged, noticed = spelling_variants(name, tally.counts, letter_case=recipe.letter_case)
        variables[name] = msgspec.structs.replace(variables[name], merged=merged)
        findings += noticed
        if name in recipe.reference:
            if (level := match_value(recipe.reference[name], tally.counts)) is None:
                raise unknown_name("level", recipe.reference[name], tally.levels_in_order(), column=name)
            references[name] = merged.get(level, level)
    return replace(plan, variables=variables, references=references), findings


def credited(
    fitted: FitResult, source: Source, read: list[Finding], attrition: Attrition, decided: list[Finding]
) -> FitResult:
    """The fit with where its rows came from, and what was decided in reading and admitting them."""
    recipe = fitted.record.recipe
    used = {
        *fitted.plan.variables,
        recipe.target,
        recipe.weights,
        recipe.trials,
        recipe.offset,
        recipe.cluster,
    }
    statistics = msgspec.structs.replace(fitted.record.statistics, rows_read=attrition.rows)
    return with_findings(fitted, findings_on(read, used) + decided).with_record(
        statistics=statistics, source=source
    )
