"""From a table to its training rows."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import LevelTally
from oddsmith.design.variables import THREADED_ROWS, as_labels, merge_levels
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import TrainingRows
from oddsmith.fitting.prepare.attrition import Admission, Attrition
from oddsmith.fitting.prepare.copies import CopySearch, RowSketch, lacks_copies
from oddsmith.fitting.prepare.extraction import Extract, extract
from oddsmith.fitting.prepare.grouping import settle_groups
from oddsmith.fitting.prepare.identifiers import repeated_identifiers, repeated_index
from oddsmith.fitting.prepare.profiles import ColumnProfile, glance
from oddsmith.fitting.prepare.repeats import check_repeats, repeat_codes, repeat_finding
from oddsmith.fitting.prepare.roles import plan_for, screen_for, with_headers
from oddsmith.fitting.prepare.structural_gaps import settle_structural_gaps
from oddsmith.fitting.prepare.suitability import NUMBERING, Screen, Verdicts
from oddsmith.fitting.prepare.survey_design import UnitCount
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Repeats, Source
from oddsmith.progress import announce
from oddsmith.tables.levels import Labels, is_compound, match_value, spelling_variants
from oddsmith.tables.table import Table, findings_on
from oddsmith.tables.types import ColumnType, ReadOptions
from oddsmith.threads import map_threaded

MOST_SUBGROUPS = 100


@dataclass(frozen=True)
class Conclusions:
    """What only all the rows can settle: the columns to leave out, and the rows that belong together."""

    verdicts: Verdicts
    repeats: Repeats | None


@dataclass(frozen=True)
class Setup:
    """How the columns are taken. For rows in batches, it stands only if all of them bear out its `conclusions`."""

    recipe: Recipe
    plan: Plan
    types: dict[str, ColumnType]
    findings: list[Finding]
    screen: Screen
    conclusions: Conclusions
    copy_search: CopySearch | None
    subgroups: list[str]

    @staticmethod
    def of(
        table: Table, recipe: Recipe, known: Conclusions | None = None, *, is_whole: bool = False
    ) -> "Setup":
        """By default the conclusions are drawn from this table alone."""
        if not len(table.frame):
            code = "file_has_no_rows" if table.source else "table_has_no_rows"
            raise OddsmithError(code, source=table.source)
        recipe = with_headers(recipe, table)
        table.check_weight_by([*recipe.roles.values(), *recipe.exclude])
        screen = screen_for(recipe, table, is_whole=is_whole)
        known = known or _conclude(recipe, screen, screen.watchlist.profile(table.frame))
        if is_whole and not (known.repeats or recipe.states_dependence):
            known = replace(known, repeats=repeated_index(table))
        plan, findings = plan_for(recipe, table, known.verdicts)
        # Copies share their cluster, and folds already keep together the copies of a text.
        is_grouped = (
            recipe.states_dependence or recipe.text or (known.repeats and known.repeats.kind == "identifier")
        )
        search = None if is_grouped else _copy_search(table, recipe, plan, known.verdicts, is_whole=is_whole)
        # Rows in batches keep no table, so the columns that `by` may name are kept with them.
        subgroups = (
            [] if is_whole else [name for name in recipe.exclude if _may_be_subgroups(table.frame[name])]
        )
        return Setup(recipe, plan, table.types, findings, screen, known, search, subgroups)

    @property
    def repeats(self) -> Repeats | None:
        """Those that are made clusters."""
        return self.conclusions.repeats if self.recipe.safeguards else None

    def sketch(self, table: Table, rows: Extract, earlier: RowSketch | None = None) -> RowSketch | None:
        return self.copy_search.sketch(table, rows, earlier) if self.copy_search else None

    def conclude(self, profiles: dict[str, ColumnProfile], sketch: RowSketch | None) -> Conclusions:
        """From what was gathered of all the rows."""
        drawn = _conclude(self.recipe, self.screen, profiles)
        return self.with_copies(drawn, sketch) if drawn.verdicts == self.conclusions.verdicts else drawn

    def with_copies(self, drawn: Conclusions, sketch: RowSketch | None) -> Conclusions:
        if drawn.repeats or not (self.copy_search and sketch):
            return drawn
        return replace(drawn, repeats=self.copy_search.find(sketch))

    def admit(self, attrition: Attrition) -> Admission:
        return Admission.of(self.recipe, self.types[self.recipe.target], attrition)

    def settle_job(
        self,
        admission: Admission,
        tallies: dict[str, LevelTally],
        reading_findings: list[Finding],
        units: UnitCount | None,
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
        if repeats := self.conclusions.repeats:
            findings.append(repeat_finding(repeats, is_applied=recipe.safeguards))
        if self.repeats:
            check_repeats(self.repeats, recipe)
            recipe = msgspec.structs.replace(recipe, cluster=self.repeats.as_cluster)
        strata, lonely = units.strata(recipe) if units else (None, [])
        plan = replace(self.plan, variables=variables, references=references, strata=strata)
        return Job(recipe, plan, admission.outcome), findings + lonely


def _conclude(recipe: Recipe, screen: Screen, profiles: dict[str, ColumnProfile]) -> Conclusions:
    units = {} if recipe.states_dependence else {name: profiles[name] for name in screen.watchlist.units}
    return Conclusions(screen.verdicts(profiles, safeguards=recipe.safeguards), repeated_identifiers(units))


def _may_be_subgroups(column: pl.Series) -> bool:
    return not is_compound(column.dtype) and glance(column).n_unique() <= MOST_SUBGROUPS


def _copy_search(
    table: Table, recipe: Recipe, plan: Plan, verdicts: Verdicts, *, is_whole: bool
) -> CopySearch | None:
    modelled = [*plan.variables, *(name for name in recipe.roles.values() if name != recipe.target)]
    # A column of lists is refused when it is read.
    if any(is_compound(table.frame[name].dtype) for name in modelled):
        return None
    if is_whole and lacks_copies(table, modelled):
        return None
    counters = [name for name, why in verdicts.unfit.items() if why in NUMBERING]
    passed_over = {recipe.target, *modelled, *counters}
    return CopySearch.of(
        table, list(dict.fromkeys(modelled)), [name for name in table.types if name not in passed_over]
    )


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
    repeats: Repeats | None = None

    def add_provenance(self, fitted: FitResult) -> FitResult:
        columns, fingerprint = list(self.job.plan.variables), fitted.record.source.fingerprint
        source = msgspec.structs.replace(self.source, columns=columns, fingerprint=fingerprint)
        fitted = replace(fitted, table=self.table, incomplete=self.incomplete or fitted.incomplete)
        fitted = fitted.with_findings(self.findings).with_statistics(rows_read=self.rows_read)
        return fitted.with_record(source=source, repeats=self.repeats)


def prepare_table(table: Table, recipe: Recipe, reading: ReadOptions | None = None) -> Training:
    announce("fitting")
    setup = Setup.of(table, recipe, is_whole=True)
    every_row = extract(table, setup.plan, setup.recipe)
    sketch = setup.sketch(table, every_row)
    setup = replace(setup, conclusions=setup.with_copies(setup.conclusions, sketch))
    if setup.repeats:
        clustered = every_row.sample.with_sampling(clusters=repeat_codes(setup.repeats, table))
        every_row = replace(every_row, sample=clustered)
    every_row, structural = settle_structural_gaps(every_row, table, setup.recipe)
    admission = setup.admit(Attrition.of(every_row))
    sample = every_row.with_outcome(admission.outcome)
    usable = every_row.has_weight & ~np.isnan(sample.outcome)
    sample, incomplete = every_row.split_by_gaps(sample, usable, drop=admission.drops_incomplete)
    sample, of_groups = settle_groups(sample, table, setup.recipe)

    tallies = _level_tallies(sample, setup.plan)
    units = every_row.unit_count(every_row.sample.sampling.clusters)
    job, findings = setup.settle_job(admission, tallies, table.findings, units)
    if group := job.plan.group:
        named = msgspec.structs.replace(group, levels=list(every_row.cluster_names))
        job = replace(job, plan=replace(job.plan, group=named))
    weights = sample.sampling.sampling_weights
    mean_weight = 1.0 if weights is None else float(weights.mean())
    sample = normalise(sample, job.plan, mean_weight)
    sample.tallies.update(tallies)
    if len(sample) == len(every_row.sample):
        sample.tallies.update(every_row.ranges)
    incomplete = incomplete and normalise(incomplete, job.plan, mean_weight)
    source = Source(table.source, reading=reading)
    return Training(
        job,
        sample,
        findings + structural + of_groups,
        source,
        len(table.frame),
        table,
        incomplete,
        setup.repeats,
    )


def _level_tallies(sample: Sample, plan: Plan) -> dict[str, LevelTally]:
    names = [name for name, variable in plan.variables.items() if variable.role == "category"]
    columns = [as_labels(sample.columns[name]) for name in names]
    individuals, threaded = sample.individuals, len(sample) > THREADED_ROWS
    tallies = map_threaded(lambda labels: LevelTally.of(labels, individuals), columns, threaded=threaded)
    return dict(zip(names, tallies, strict=True))


def normalise(sample: Sample, plan: Plan, mean_weight: float) -> Sample:
    """With variant spellings joined, sampling weights divided by their mean, and the sizes of any strata."""
    labels = {name: values for name, values in sample.columns.items() if isinstance(values, Labels)}
    merged = {name: merge_levels(values, plan.variables[name].merged) for name, values in labels.items()}
    sampling = sample.sampling if plan.strata is None else replace(sample.sampling, strata=plan.strata)
    return replace(sample, columns=sample.columns | merged, sampling=sampling.normalise(mean_weight))
