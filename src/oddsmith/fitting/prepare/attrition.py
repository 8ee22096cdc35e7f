"""Which rows are left out, and whether gaps in the predictors are dropped or imputed."""

from collections import Counter
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from oddsmith.arrays import Bools, Floats, add_fields
from oddsmith.design.tallies import LevelTally
from oddsmith.design.variables import MISSING_LEVEL, Variable
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.fitting.prepare.class_order import in_class_order, order_findings
from oddsmith.fitting.prepare.extraction import Extract
from oddsmith.fitting.prepare.outcome import settle_outcome
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome
from oddsmith.tables.types import ColumnType

MOST_DROPPED = 0.05


@dataclass(frozen=True)
class Attrition:
    """Counts that add up over batches. The tallies are by outcome value, of rows with an outcome and a weight."""

    rows: int
    weightless: int
    unlabelled: int
    labelled: LevelTally
    incomplete: LevelTally
    incomplete_rows: int
    gaps: Counter[str]
    indicated_gaps: Counter[str]
    target_holds: Counter[str]
    outside: int

    __add__ = add_fields

    @staticmethod
    def of(table: Extract) -> "Attrition":
        weighty, count = table.has_weight, len(table.sample)
        usable = weighty & table.has_outcome
        incomplete = usable & table.is_incomplete
        gaps, indicated = (
            +Counter({name: int((is_missing & usable).sum()) for name, is_missing in by_column.items()})
            for by_column in (table.gaps, table.indicated_gaps)
        )
        kept, with_gaps = int(np.count_nonzero(weighty)), int(np.count_nonzero(incomplete))
        unlabelled = kept - int(np.count_nonzero(usable))
        gappy = _by_outcome(table, incomplete) if with_gaps else LevelTally({})
        labelled, holds = _by_outcome(table, usable), Counter(table.target_holds)
        outside = 0 if table.is_outside is None else int(np.count_nonzero(table.is_outside))
        return Attrition(
            count,
            count - kept - outside,
            unlabelled,
            labelled,
            gappy,
            with_gaps,
            gaps,
            indicated,
            holds,
            outside,
        )

    @property
    def usable(self) -> int:
        return self.rows - self.outside - self.weightless - self.unlabelled

    @property
    def gap_counts(self) -> list[str]:
        return _with_counts(self.gaps)


def _with_counts(gaps: Counter[str]) -> list[str]:
    return [f"{name} ({count:,})" for name, count in gaps.items()]


def _by_outcome(table: Extract, chosen: Bools) -> LevelTally:
    rows = slice(None) if chosen.all() else np.flatnonzero(chosen)
    individuals = table.sample.individuals
    repeats = None if individuals is None else individuals[rows]
    if table.labels is not None:
        return LevelTally.of(replace(table.labels, codes=table.labels.codes[rows]), repeats)
    assert repeats is not None
    events = float(repeats @ table.sample.outcome[rows])
    return LevelTally({"0": float(repeats.sum()) - events, "1": events})


def _by_class(tally: LevelTally, outcome: Outcome) -> Floats:
    members, totals = outcome.class_of, np.zeros(len(outcome.classes))
    for name, count in tally.counts.items():
        if name in members:
            totals[members[name]] += count
    return totals


@dataclass(frozen=True)
class Admission:
    """The rule for which rows enter the fit, and what it decided. Gaps that are not dropped are imputed or binned."""

    attrition: Attrition
    outcome: Outcome
    drops_incomplete: bool
    findings: list[Finding]

    @staticmethod
    def of(recipe: Recipe, kind: ColumnType, attrition: Attrition) -> "Admission":
        if len(attrition.target_holds) > 1:
            raise OddsmithError("counts_and_shares", column=recipe.target)
        if attrition.outside == attrition.rows:
            raise OddsmithError("subpopulation_empty", column=recipe.subpopulation)
        tally = (
            in_class_order(recipe, attrition.labelled)
            if recipe.multiclass == "ordinal"
            else attrition.labelled
        )
        outcome, findings = settle_outcome(recipe, kind, tally)
        findings += order_findings(recipe, outcome, tally)
        labelled = _by_class(attrition.labelled, outcome)
        incomplete = _by_class(attrition.incomplete, outcome)
        are_few = bool((incomplete <= MOST_DROPPED * labelled).all())
        drops = _drops_incomplete(attrition, recipe, are_few=are_few)
        left = labelled - incomplete if drops else labelled
        if not left.all():
            code, name = "class_dropped" if drops else "class_absent", outcome.classes[int(left.argmin())]
            raise OddsmithError(code, gaps=attrition.gap_counts, column=outcome.column, name=name)
        findings += _exclusion_findings(attrition, outcome, recipe)
        if drops:
            worst = float((incomplete / labelled).max())
            values = {"rows": attrition.incomplete_rows, "counts": attrition.gap_counts, "share": worst}
            severity: Severity = "warning" if worst > MOST_DROPPED else "info"
            findings.append(Finding("rows_dropped", severity, list(attrition.gaps), values))
        if (gaps := attrition.indicated_gaps) and recipe.missing == "indicator":
            findings.append(Finding("gap_indicators", "info", list(gaps), {"counts": _with_counts(gaps)}))
        return Admission(attrition, outcome, drops, findings)

    def mark_gaps(self, variables: dict[str, Variable]) -> dict[str, Variable]:
        marked, indicated = dict(variables), self.attrition.indicated_gaps
        for name, count in (self.attrition.gaps + indicated).items():
            if count == self.attrition.usable:
                raise OddsmithError("column_has_no_values", column=name, columns=[name])
            level = MISSING_LEVEL if name in indicated else None
            marked[name] = msgspec.structs.replace(variables[name], had_gaps=True, gap_level=level)
        return marked


def _drops_incomplete(attrition: Attrition, recipe: Recipe, *, are_few: bool) -> bool:
    if not attrition.gaps:
        return False
    if recipe.missing == "error":
        raise OddsmithError("values_missing", gaps=attrition.gap_counts)
    if recipe.missing != "auto" or recipe.binning or recipe.imputations or recipe.auxiliary:
        return recipe.missing == "drop"
    return are_few


def _exclusion_findings(attrition: Attrition, outcome: Outcome, recipe: Recipe) -> list[Finding]:
    findings = []
    if attrition.outside and recipe.subpopulation:
        findings.append(
            Finding("outside_subpopulation", "info", [recipe.subpopulation], {"rows": attrition.outside})
        )
    if attrition.weightless:
        columns = [name for name in (recipe.weights, recipe.trials) if name]
        findings.append(Finding("zero_weight", "info", columns, {"rows": attrition.weightless}))
    if attrition.unlabelled:
        findings.append(Finding("missing_outcome", "info", [outcome.column], {"rows": attrition.unlabelled}))
    if others := [name for name in attrition.labelled.counts if name not in outcome.class_of]:
        values = {"rows": round(sum(attrition.labelled.counts[name] for name in others)), "others": others}
        findings.append(Finding("other_outcomes", "warning", [outcome.column], values))
    return findings
