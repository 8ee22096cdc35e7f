"""All the diagnostics that apply to a fit, at a size that a report can hold, and the findings from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from oddsmith.design.factors import Polynomial, Spline
from oddsmith.diagnostics import goodness
from oddsmith.diagnostics.collinearity import collinearity_findings, vif_table
from oddsmith.diagnostics.confounding import confounding_findings
from oddsmith.diagnostics.influence import Influence, influence_findings
from oddsmith.diagnostics.leakage import leakage_findings
from oddsmith.diagnostics.linearity import LinearityTest, linearity_findings, linearity_table, linearity_tests
from oddsmith.diagnostics.partial import PartialResiduals, partial_residuals
from oddsmith.diagnostics.working_fit import NotApplicableError, WorkingFit
from oddsmith.findings import Finding
from oddsmith.inference.proportional_odds import proportional_odds_findings
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.subsampling import some_rows
from oddsmith.model.fitted import FitResult
from oddsmith.result_tables import brief_repr, holds_tables
from oddsmith.threads import single_threaded_blas

T = TypeVar("T")

_MOST_PANELS = 6
_MOST_POINTS = 400
_STRONGEST_ROWS = 100
_OTHER_ROWS = 500


@holds_tables
@dataclass(frozen=True)
class Diagnostics:
    """Every diagnostic of a fit, each as the method of the same name gives it. None where it does not apply.

    Attributes:
        partial_residuals: For the few numbers that are most curved, with their points thinned.
        influence: The most influential rows, first, and a random sample of the others.
        sampled_rows: The size of any random sample behind `linearity` and `partial_residuals`.

    Examples:
        >>> fit.diagnostics().pseudo_r2["mcfadden"]
    """

    vif: pl.DataFrame | None
    linearity: pl.DataFrame | None
    partial_residuals: list[PartialResiduals]
    influence: pl.DataFrame | None
    hosmer_lemeshow: goodness.HosmerLemeshow | None
    pseudo_r2: dict[str, float]
    events_per_coefficient: float | None
    sampled_rows: int | None

    __repr__ = brief_repr


@dataclass(frozen=True)
class Examination:
    """Holds the work that the findings and the diagnostics share. Neither depends on a later calibration."""

    fitted: FitResult

    @cached_property
    def _subsample(self) -> WorkingFit:
        return WorkingFit.of(self.fitted).subsample()

    @cached_property
    def _linearity(self) -> list[LinearityTest] | None:
        return _if_applicable(self.linearity_tests)

    @cached_property
    def _events_per_coefficient(self) -> float | None:
        return goodness.events_per_coefficient(self.fitted)

    def linearity_tests(self) -> list[LinearityTest]:
        return linearity_tests(self._subsample)

    @cached_property
    def findings(self) -> list[Finding]:
        fitted = self.fitted
        with single_threaded_blas():
            collinear = collinearity_findings(fitted)
            return [
                *leakage_findings(fitted),
                *collinear,
                *proportional_odds_findings(fitted),
                *linearity_findings(self._subsample, self._linearity or [], imputed=bool(fitted.imputed)),
                *confounding_findings(fitted, collinear[0].columns if collinear else []),
                # Binning leaves no row any leverage to speak of, and a small bin has a finding of its own.
                *([] if fitted.record.recipe.binning else influence_findings(fitted)),
                *goodness.sparsity_findings(fitted.record, self._events_per_coefficient),
            ]

    def partial_residuals(self, term: str) -> PartialResiduals:
        return partial_residuals(WorkingFit.of(self.fitted), term, self._linearity or [])

    def diagnostics(self, apparent: Predictions) -> Diagnostics:
        record = self.fitted.record
        examined = len(self._subsample.sample)
        with single_threaded_blas():
            return Diagnostics(
                _if_applicable(lambda: vif_table(self.fitted)),
                None if self._linearity is None else linearity_table(self._linearity),
                self._panels(),
                _if_applicable(self._influence),
                _if_applicable(lambda: goodness.hosmer_lemeshow(record, apparent)),
                goodness.pseudo_r2(record, apparent),
                self._events_per_coefficient,
                examined if examined < record.statistics.rows_used else None,
            )

    def _panels(self) -> list[PartialResiduals]:
        if (tests := self._linearity) is None:
            return []
        lines = sorted(tests, key=lambda test: (not test.has_shape, test.log_p))
        alone = [term for term in self._subsample.record.design.terms if len(term.factors) == 1]
        curves = [term.name for term in alone if isinstance(term.factors[0], Spline | Polynomial)]
        names = [test.term for test in lines] + curves
        panels = [partial_residuals(self._subsample, name, tests) for name in names[:_MOST_PANELS]]
        return [
            replace(panel, points=panel.points[some_rows(len(panel.points), _MOST_POINTS)])
            for panel in panels
        ]

    def _influence(self) -> pl.DataFrame:
        influence = Influence.of(self.fitted)
        others = some_rows(len(influence.fitted.sample), _OTHER_ROWS)
        table = influence.table(np.union1d(influence.strongest(_STRONGEST_ROWS), others))
        return table.sort("cooks_distance", descending=True, nulls_last=True, maintain_order=True)


def _if_applicable(compute: Callable[[], T]) -> T | None:
    try:
        return compute()
    except NotApplicableError:
        return None
