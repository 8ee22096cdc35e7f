"""Learns what a column's being blank adds to the log-odds, so that blank rows are scored at their own rate.

Imputed and complete-case coefficients say nothing of that. It is a regression on the indicators of blanks, with the
model's own log-odds as offset, that keeps only the columns whose blanks clearly predict the outcome.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, expit

from oddsmith.arrays import Floats
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.design.variables import is_missing
from oddsmith.engine.bernoulli import BernoulliLoss
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.solvers.newton import newton
from oddsmith.families import Family
from oddsmith.findings import Finding
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.measures.subsampling import some_rows
from oddsmith.model.blanks import Blanks, BlankShift
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels

_LEVEL = 0.001  # Every column with gaps is tried, and a shift that is only chance makes scores worse.
# A normal prior on each shift, wide enough to matter only where blank rows are all of one class.
_PRIOR_DEVIATION = 4.0
_MOST_CELLS = 20_000_000
# Several equations are fitted in turn, each given the others.
_SWEEPS = 10


def learn_blanks(fitted: FitResult) -> FitResult:
    """From the rows of an imputed fit, or else from those that were left out for their gaps."""
    record, rows = fitted.record, fitted.sample if fitted.imputed else fitted.incomplete
    if rows is None or record.recipe.binning:
        return fitted
    if (group := fitted.plan.group) and group.levels and rows.sampling.clusters is not None:
        # The shifts add to the log-odds within a group, so that is where they are learnt.
        rows = replace(
            rows, columns=rows.columns | {group.name: Labels(rows.sampling.clusters, tuple(group.levels))}
        )
    if not (blanks := _fit_blanks(record, rows, Scorer(record).design, is_imputed=bool(fitted.imputed))):
        return fitted
    names = list(blanks.columns)
    values = {"shifts": blanks.labels}
    if not record.recipe.safeguards:
        return fitted.with_findings([Finding("telling_blanks", "warning", names, values, "as_average")])
    findings = [*record.findings, Finding("telling_blanks", "info", names, values)]
    return fitted.with_record(blanks=blanks, findings=findings)


def with_telling_columns(selected: FitResult, offered: Design) -> Design:
    """Selection sees imputed values, so it would drop a column whose blanks alone predict the outcome."""
    design = selected.record.design
    blanks = _fit_blanks(selected.record, selected.sample, offered, is_imputed=True)
    lost = set(blanks.columns if blanks else ()) - design.variables.keys()
    wanted = {term.name for term in offered.terms if len(term.factors) == 1 and term.columns[0] in lost}
    return offered.with_terms([term for term in offered.terms if term.name in {*design.spans, *wanted}])


def _fit_blanks(record: Record, rows: Sample, design: Design, *, is_imputed: bool) -> Blanks | None:
    gappy = [
        name for name, variable in design.variables.items() if variable.had_gaps and not variable.gap_level
    ]
    if not (gappy and len(rows) and record.family.supports("absolute_risk")):
        return None
    if len(rows) * len(gappy) > _MOST_CELLS:
        rows = rows.take(some_rows(len(rows), _MOST_CELLS // len(gappy)))
    is_blank = np.array([is_missing(rows.columns[name]) for name in gappy], np.float64)
    # Complete rows have already set the intercept of a complete-case fit, and a fit through zero gets none.
    is_centred = is_imputed and record.spans_constant
    shares = np.average(is_blank, 1, rows.weights) if is_centred else np.zeros(len(gappy))
    log_odds = Scorer(record).scores(rows.columns, len(rows), rows.offset).log_odds
    regression = _Regression(record.family, rows, apply_calibration(log_odds, record.calibration), is_centred)
    centred = is_blank - shares[:, None]
    if not (kept := _telling(*regression.fit(centred))):
        return None
    shifts, covariances = regression.fit(centred[kept])
    columns = {
        gappy[column]: BlankShift(
            shifts[:, at].tolist(), covariances[:, at, at].tolist(), float(shares[column])
        )
        for at, column in enumerate(kept, 1)
    }
    return Blanks(shifts[:, 0].tolist(), columns)


@dataclass(frozen=True)
class _Regression:
    family: Family
    rows: Sample
    log_odds: Floats
    has_intercept: bool

    def fit(self, blanks: Floats) -> tuple[Floats, Floats]:
        """By equation, the intercept and each column's shift, and their covariance."""
        columns = np.vstack([np.full(len(self.rows), float(self.has_intercept)), blanks])
        equations, width = len(self.log_odds), len(columns)
        prior = ElasticNet.ridge_only(np.full(width, _PRIOR_DEVIATION**-2))
        block = Block(DenseMatrix(columns.T), self.rows.outcome, self.rows.weights)
        shifts, covariances = np.zeros((equations, width)), np.empty((equations, width, width))
        for equation in list(range(equations)) * (_SWEEPS if equations > 1 else 1):
            members, logits = self.family.dichotomy(
                self.rows.outcome, self.log_odds + shifts @ columns, equation
            )
            shifted = replace(block, outcome=members, offset=logits - shifts[equation] @ columns)
            problem = Problem(MemoryRows(shifted), Layout.of_scale(np.ones(width)), BernoulliLoss(), prior)
            solution = newton(problem, shifts[equation]).require_convergence()
            shifts[equation] = solution.coefficients
            residuals = block.weigh(members - expit(shifted.linear_predictor(solution.coefficients)))
            covariances[equation] = self._covariance(np.linalg.inv(solution.hessian), columns * residuals)
        return shifts, covariances

    def _covariance(self, inverse: Floats, scores: Floats) -> Floats:
        """Widened to the sandwich's variances, where clusters or sampling weights make those larger."""
        if self.rows.sampling.is_simple:
            return inverse
        sandwich = inverse @ np.nan_to_num(self.rows.sampling.meat(scores.T).matrix) @ inverse
        widening = np.sqrt(np.maximum(sandwich.diagonal() / inverse.diagonal(), 1.0))
        return np.asarray(inverse * np.outer(widening, widening))


def _telling(shifts: Floats, covariances: Floats) -> list[int]:
    """Backward elimination on the quadratic approximation. Of columns that are blank together, one stays."""
    shifts, covariances = shifts.copy(), covariances.copy()
    kept, critical = list(range(1, shifts.shape[1])), chdtri(len(shifts), _LEVEL)
    while kept:
        wald = (shifts[:, kept] ** 2 / covariances[:, kept, kept]).sum(axis=0)
        if wald.min() >= critical:
            break
        weakest = kept.pop(len(kept) - 1 - int(wald[::-1].round(6).argmin()))
        along = covariances[:, weakest] / covariances[:, weakest, weakest, None]
        shifts -= along * shifts[:, weakest, None]
        covariances -= along[:, :, None] * covariances[:, None, weakest]
    return [place - 1 for place in kept]
