"""From a table to its training rows, and on to a fit."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import LevelTally
from oddsmith.design.variables import THREADED_ROWS, as_labels, respelled
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.fitting.attrition import Attrition, attrition_findings, drops_incomplete
from oddsmith.fitting.gathering import Gathered, gather
from oddsmith.fitting.job import Job
from oddsmith.fitting.outcome import counted_outcome, matching, settle_outcome
from oddsmith.fitting.recording import with_findings
from oddsmith.fitting.roles import plan_for, split_names, with_headers
from oddsmith.fitting.steps import fit_sample
from oddsmith.model.fitted import Fitted
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome, Source
from oddsmith.progress import announce
from oddsmith.tables.levels import merged_spellings
from oddsmith.tables.load import load_table
from oddsmith.tables.table import Table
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

    def admitted(self, gathered: Gathered) -> Sample:
        sample = gathered.with_outcome(self.outcome)
        keep = gathered.has_weight & ~np.isnan(sample.outcome)
        if self.drops_incomplete:
            keep &= ~gathered.is_incomplete
        return sample if keep.all() else sample.take(np.flatnonzero(keep))


def kept_as_typed(recipe: Recipe) -> list[str]:
    """Columns whose codes the reader must not turn into numbers."""
    named = [*recipe.categorical, *recipe.text]
    return [*named, *split_names(named), *filter(None, [recipe.cluster])]


def fit_data(data: object, recipe: Recipe, reading: ReadOptions | None = None) -> Fitted:
    announce("Reading")
    return fit_table(load_table(data, reading, as_text=kept_as_typed(recipe)), recipe, reading)


def fit_table(table: Table, recipe: Recipe, reading: ReadOptions | None = None) -> Fitted:
    announce("Fitting")
    recipe, plan, findings = planned(table, recipe)
    gathered = gather(table, plan, recipe)
    attrition = Attrition.of(gathered)
    admission = Admission.of(recipe, table.types[recipe.target], attrition)
    sample = admission.admitted(gathered)
    names = [name for name, variable in plan.variables.items() if variable.role == "category"]
    individuals = sample.individuals
    tallies = each(
        lambda name: LevelTally.of(as_labels(sample.columns[name]), individuals),
        names,
        threaded=len(sample) > THREADED_ROWS,
    )
    plan, spellings = settled(plan, recipe, dict(zip(names, tallies, strict=True)), attrition)
    columns = {
        name: respelled(as_labels(sample.columns[name]), plan.variables[name].merged) for name in names
    }
    sample = replace(
        sample,
        columns=sample.columns | columns,
        tallies=sample.tallies | dict(zip(names, tallies, strict=True)),
    )
    if sample.sampling is not None:
        sample = replace(sample, sampling=sample.sampling / sample.sampling.mean())
    with single_threaded_blas():
        fitted = fit_sample(Job(recipe, plan, admission.outcome), sample)
    return replace(
        credited(fitted, table, reading, attrition, findings + admission.findings + spellings),
        owner=table.cells.owner,
    )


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
        if count == attrition.rows - attrition.weightless - attrition.unlabelled:
            raise OddsmithError(f'Column "{name}" has no values. Leave it out with exclude= (--exclude).')
        variables[name] = msgspec.structs.replace(variables[name], had_gaps=True)
    for name, tally in tallies.items():
        merged, noticed = merged_spellings(name, tally.counts, letter_case=recipe.letter_case)
        variables[name] = msgspec.structs.replace(variables[name], merged=merged)
        findings += noticed
        if name in recipe.reference:
            if (level := matching(recipe.reference[name], tally.counts)) is None:
                raise unknown_name(f'level of "{name}" called', recipe.reference[name], tally.ordered())
            references[name] = merged.get(level, level)
    return replace(plan, variables=variables, references=references), findings


def credited(
    fitted: Fitted, table: Table, reading: ReadOptions | None, attrition: Attrition, findings: list[Finding]
) -> Fitted:
    """The fit with where its rows came from, and what was decided about them."""
    recipe = fitted.record.recipe
    used = {
        *fitted.plan.variables,
        recipe.target,
        recipe.weights,
        recipe.trials,
        recipe.offset,
        recipe.cluster,
    }
    noticed = [
        finding for finding in table.findings if not finding.columns or used.intersection(finding.columns)
    ]
    statistics = msgspec.structs.replace(fitted.record.statistics, rows_read=attrition.rows)
    return with_findings(fitted, noticed + findings).changed(
        statistics=statistics, source=Source(table.source, reading)
    )
