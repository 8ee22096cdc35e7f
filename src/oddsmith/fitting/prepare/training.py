"""From a table to its training rows."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import LevelTally
from oddsmith.design.variables import THREADED_ROWS, as_labels, merge_levels
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import TrainingRows
from oddsmith.fitting.prepare.attrition import Admission, Attrition
from oddsmith.fitting.prepare.extraction import extract
from oddsmith.fitting.prepare.roles import plan_for, with_headers
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Source
from oddsmith.progress import announce
from oddsmith.tables.levels import Labels, match_value, spelling_variants
from oddsmith.tables.table import Table, findings_on
from oddsmith.tables.types import ColumnType, ReadOptions
from oddsmith.threads import map_threaded


@dataclass(frozen=True)
class Setup:
    """What a table, or the first batch of one, settles about the columns."""

    recipe: Recipe
    plan: Plan
    types: dict[str, ColumnType]
    findings: list[Finding]

    @staticmethod
    def of(table: Table, recipe: Recipe) -> "Setup":
        if not len(table.frame):
            code = "file_has_no_rows" if table.source else "table_has_no_rows"
            raise OddsmithError(code, source=table.source)
        recipe = with_headers(recipe, table)
        plan, findings = plan_for(recipe, table)
        return Setup(recipe, plan, table.types, findings)

    def admit(self, attrition: Attrition) -> Admission:
        return Admission.of(self.recipe, self.types[self.recipe.target], attrition)

    def settle_job(
        self, admission: Admission, tallies: dict[str, LevelTally], reading_findings: list[Finding]
    ) -> tuple[Job, list[Finding]]:
        """With what all the rows say of gaps, spellings and references, and all that has been decided so far."""
        recipe, variables, references = self.recipe, admission.mark_gaps(self.plan.variables), {}
        findings = findings_on(reading_findings, {*variables, *recipe.roles.values()})
        findings += self.findings + admission.findings
        for name, tally in tallies.items():
            merged, spelling_findings = spelling_variants(name, tally.counts, letter_case=recipe.letter_case)
            variables[name] = msgspec.structs.replace(variables[name], merged=merged)
            findings += spelling_findings
            if name in recipe.reference:
                if (level := match_value(recipe.reference[name], tally.counts)) is None:
                    raise unknown_name("level", recipe.reference[name], tally.levels_in_order(), column=name)
                references[name] = merged.get(level, level)
        plan = replace(self.plan, variables=variables, references=references)
        return Job(recipe, plan, admission.outcome), findings


@dataclass(frozen=True)
class Training:
    """Rows that are ready to fit, with their source and findings. `incomplete` were left out for their gaps."""

    job: Job
    rows: TrainingRows
    findings: list[Finding]
    source: Source
    rows_read: int
    table: Table | None = None
    incomplete: Sample | None = None

    def add_provenance(self, fitted: FitResult) -> FitResult:
        columns, fingerprint = list(self.job.plan.variables), fitted.record.source.fingerprint
        source = msgspec.structs.replace(self.source, columns=columns, fingerprint=fingerprint)
        fitted = replace(fitted, table=self.table, incomplete=self.incomplete or fitted.incomplete)
        fitted = fitted.with_findings(self.findings).with_statistics(rows_read=self.rows_read)
        return fitted.with_record(source=source)


def prepare_table(table: Table, recipe: Recipe, reading: ReadOptions | None = None) -> Training:
    announce("fitting")
    setup = Setup.of(table, recipe)
    every_row = extract(table, setup.plan, setup.recipe)
    admission = setup.admit(Attrition.of(every_row))
    sample = every_row.with_outcome(admission.outcome)
    usable = every_row.has_weight & ~np.isnan(sample.outcome)
    sample, incomplete = every_row.split_by_gaps(sample, usable, drop=admission.drops_incomplete)

    tallies = _level_tallies(sample, setup.plan)
    job, findings = setup.settle_job(admission, tallies, table.findings)
    weights = sample.sampling.sampling_weights
    mean_weight = 1.0 if weights is None else float(weights.mean())
    sample = normalise(sample, job.plan, mean_weight)
    sample.tallies.update(tallies)
    if len(sample) == len(every_row.sample):
        sample.tallies.update(every_row.ranges)
    incomplete = incomplete and normalise(incomplete, job.plan, mean_weight)
    source = Source(table.source, reading=reading)
    return Training(job, sample, findings, source, len(table.frame), table, incomplete)


def _level_tallies(sample: Sample, plan: Plan) -> dict[str, LevelTally]:
    names = [name for name, variable in plan.variables.items() if variable.role == "category"]
    columns = [as_labels(sample.columns[name]) for name in names]
    individuals, threaded = sample.individuals, len(sample) > THREADED_ROWS
    tallies = map_threaded(lambda labels: LevelTally.of(labels, individuals), columns, threaded=threaded)
    return dict(zip(names, tallies, strict=True))


def normalise(sample: Sample, plan: Plan, mean_weight: float) -> Sample:
    """With variant spellings joined, and sampling weights divided by their mean."""
    labels = {name: values for name, values in sample.columns.items() if isinstance(values, Labels)}
    merged = {name: merge_levels(values, plan.variables[name].merged) for name, values in labels.items()}
    return replace(sample, columns=sample.columns | merged, sampling=sample.sampling.normalise(mean_weight))
