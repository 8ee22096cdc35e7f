"""Which rows are left out, and whether gaps in the predictors are dropped or imputed."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.design.tallies import LevelTally
from oddsmith.errors import OddsmithError, list_text
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.extraction import Extract
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome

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

    @staticmethod
    def of(gathered: Extract) -> "Attrition":
        weighty, count = gathered.has_weight, len(gathered.sample)
        usable = weighty & gathered.has_outcome
        incomplete = usable & gathered.is_incomplete
        gaps = Counter({name: int((own & usable).sum()) for name, own in gathered.gaps.items()})
        kept, with_gaps = np.count_nonzero(weighty), np.count_nonzero(incomplete)
        return Attrition(
            count,
            count - int(kept),
            int(kept - np.count_nonzero(usable)),
            _by_outcome(gathered, usable),
            _by_outcome(gathered, incomplete) if with_gaps else LevelTally({}),
            int(with_gaps),
            +gaps,
        )

    @property
    def usable(self) -> int:
        return self.rows - self.weightless - self.unlabelled

    def __add__(self, other: "Attrition") -> "Attrition":
        return Attrition(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def _by_outcome(gathered: Extract, chosen: Bools) -> LevelTally:
    rows = slice(None) if chosen.all() else np.flatnonzero(chosen)
    individuals = gathered.sample.individuals
    repeats = None if individuals is None else individuals[rows]
    if gathered.labels is not None:
        return LevelTally.of(replace(gathered.labels, codes=gathered.labels.codes[rows]), repeats)
    assert repeats is not None
    events = float(repeats @ gathered.sample.outcome[rows])
    return LevelTally({"0": float(repeats.sum()) - events, "1": events})


def _by_class(tally: LevelTally, outcome: Outcome) -> Floats:
    members, totals = outcome.members or {"0": 0, "1": 1}, np.zeros(len(outcome.classes))
    for name, count in tally.counts.items():
        if name in members:
            totals[members[name]] += count
    return totals


def drops_incomplete(attrition: Attrition, outcome: Outcome, recipe: Recipe) -> bool:
    """If not, the gaps stay, to be imputed or binned."""
    if not attrition.gaps:
        return False
    if recipe.missing == "error":
        raise OddsmithError(
            f"Values are missing in {list_text(gap_counts(attrition))}. Fill them in, or pass "
            'missing="impute" or missing="drop" (--missing).'
        )
    if recipe.missing != "auto" or recipe.binning or recipe.imputations:
        return recipe.missing == "drop"
    return bool(
        (
            _by_class(attrition.incomplete, outcome) <= MOST_DROPPED * _by_class(attrition.labelled, outcome)
        ).all()
    )


def gap_counts(attrition: Attrition) -> list[str]:
    return [f"{name} ({count:,})" for name, count in attrition.gaps.items()]


def attrition_findings(
    attrition: Attrition, outcome: Outcome, recipe: Recipe, dropped: bool
) -> list[Finding]:
    """Raises where no rows of some class would be left."""
    labelled, incomplete = (_by_class(tally, outcome) for tally in (attrition.labelled, attrition.incomplete))
    left = labelled - incomplete * dropped
    if not left.all():
        cause = f" once rows with gaps in {list_text(gap_counts(attrition))} are left out" * dropped
        raise OddsmithError(
            f'The outcome "{outcome.column}" has no rows of the class "{outcome.classes[int(left.argmin())]}"{cause}. '
            "A model needs rows of every class."
        )
    findings = []
    if attrition.weightless:
        columns = [name for name in (recipe.weights, recipe.trials) if name]
        findings.append(Finding("zero_weight", "info", columns, {"rows": attrition.weightless}))
    if attrition.unlabelled:
        findings.append(Finding("missing_outcome", "info", [outcome.column], {"rows": attrition.unlabelled}))
    others = {name: count for name, count in attrition.labelled.counts.items() if name not in outcome.members}
    if others and outcome.members:
        values = {"rows": round(sum(others.values())), "others": list(others)}
        findings.append(Finding("other_outcomes", "warning", [outcome.column], values))
    if dropped:
        worst = float((incomplete / labelled).max())
        values = {"rows": attrition.incomplete_rows, "counts": gap_counts(attrition), "share": worst}
        severity = "warning" if worst > MOST_DROPPED else "info"
        findings.append(Finding("rows_dropped", severity, list(attrition.gaps), values))  # type: ignore[arg-type]
    return findings
