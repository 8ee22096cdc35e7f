"""A record together with the rows and the solver's state that produced it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import msgspec

from oddsmith.arrays import Floats
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.engine.optimum import Optimum
from oddsmith.findings import Finding
from oddsmith.model.record import Record
from oddsmith.tables.table import Table

# From a job and its rows to a fit, in a way of its own, as a scorecard has.
Procedure: TypeAlias = Callable[[Any, Any], "FitResult"]


@dataclass(frozen=True)
class PenaltyPath:
    """Coefficients (strengths, equations, columns) in the columns' own units, and the held-out mean loss."""

    strengths: Floats
    coefficients: Floats
    loss: Floats


@dataclass(frozen=True)
class FitResult:
    """A fit as it stands in memory, of which only `record` is saved.

    Attributes:
        plan: The terms asked for, before any selection.
        sample: The training rows or, after a streamed fit, a random sample of them.
        optima: One for each of the family's models; none for a penalised or pooled fit.
        imputed: The fits to each completed data set, which `record` pools.
        history: The objective at each iteration.
        incomplete: The rows left out for their gaps, weighted and sampled as `sample` is.
        table: The table that was read, whose memory `sample` may share. None after a streamed fit.
        unadjusted: The record before its averages were moved to a population's, if they were.
        refit_holdout: After a streamed fit, refits without some of `sample` and gives that fit and those rows.
        set_aside: Rows of `table` that were kept out of the fit to measure it, by the name of their sample.
    """

    record: Record
    plan: Plan
    sample: Sample
    optima: tuple[Optimum, ...] = ()
    imputed: tuple["FitResult", ...] = ()
    history: list[float] = field(default_factory=list)
    path: PenaltyPath | None = None
    incomplete: Sample | None = None
    table: Table | None = None
    refit_holdout: Callable[[], tuple[Record, Sample]] | None = None
    procedure: Procedure | None = None
    set_aside: dict[str, Sample] = field(default_factory=dict)
    unadjusted: Record | None = None

    @property
    def complete(self) -> "FitResult":
        """A fit whose rows have no gaps: after imputation, that to the first completed set."""
        return self.imputed[0] if self.imputed else self

    @property
    def is_sampled(self) -> bool:
        return self.refit_holdout is not None

    def with_record(self, **fields: Any) -> "FitResult":
        """With these fields of the record replaced."""
        return replace(self, record=msgspec.structs.replace(self.record, **fields))

    def with_statistics(self, **fields: Any) -> "FitResult":
        return self.with_record(statistics=msgspec.structs.replace(self.record.statistics, **fields))

    def with_findings(self, earlier: list[Finding]) -> "FitResult":
        return self.with_record(findings=earlier + self.record.findings) if earlier else self
