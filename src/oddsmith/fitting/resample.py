"""Runs a fit's recipe again on a resample, which is given as a count for each case."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.factors import Category, Number
from oddsmith.design.sample import Sample
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.solvers.maximum_likelihood import maximise_firth
from oddsmith.engine.solvers.newton import Stopping, newton
from oddsmith.errors import ConvergenceError
from oddsmith.fitting.estimate import SeparatedError
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_sample
from oddsmith.measures.calibration import rate_shift
from oddsmith.measures.folds import Cases
from oddsmith.model.fitted import FitResult, Solved
from oddsmith.model.recipe import Penalty
from oddsmith.model.scoring.inputs import remarks_on
from oddsmith.model.scoring.known_outcomes import intrinsic_scores
from oddsmith.model.scoring.scorer import Scorer

# In log-odds. The last step is still taken and leaves far less, which no measure can tell from none.
_MAXIMUM = Stopping(1e-2, final_hessian=False, watch_divergence=True, most_iterations=30)
_FIRTH_TOLERANCE = 2e-2


class Refit(NamedTuple):
    """The scores of the cases asked for, and what befell the resample."""

    scores: Floats
    separated: bool
    lost_level: bool = False


def rerun(fitted: FitResult, cases: Cases, counts: Floats, wanted: Ints) -> Refit:
    """Every step of the recipe. A level that the resample lacks is scored as the average of the others."""
    job, training = Job.resample_of(fitted), _resampled(fitted.sample, cases, counts)
    try:
        record = fit_sample(job, training).record
        separated = any(finding.code == "separation" for finding in record.findings)
    except SeparatedError:
        # Firth's method is for two classes. A ridge worth one row is the nearest thing for more.
        ridge = Penalty("ridge", strength=1 / float(counts.sum()))
        recipe = msgspec.structs.replace(job.recipe, penalty=ridge, select=None)
        record, separated = fit_sample(replace(job, recipe=recipe), training).record, True
    held = fitted.sample.take(wanted if cases.rows is None else cases.rows[wanted])
    remarks = remarks_on(Scorer(record).design, held.columns, len(held))
    return Refit(
        intrinsic_scores(record, held), separated, any(remark.kind == "unseen" for remark in remarks)
    )


def _resampled(sample: Sample, cases: Cases, counts: Floats) -> Sample:
    outcome, individuals = cases.by_row(counts, len(sample))
    if cases.counts is None:
        rows = np.repeat(np.arange(len(sample)), individuals.astype(np.intp))
        # Copies of a row must share a fold in any cross-validation that the recipe does itself.
        copied = sample.clusters is None and individuals.max() > 1
        return replace(sample.take(rows), clusters=rows) if copied else sample.take(rows)
    rows = np.flatnonzero(individuals)
    if sample.trials is None:
        return replace(sample.take(rows), frequency=individuals[rows])
    return replace(sample.take(rows), outcome=outcome[rows], trials=individuals[rows], frequency=None)


@dataclass(frozen=True)
class Reweighter:
    """For a recipe that learns only coefficients: the fit's own matrix under other weights."""

    fitted: FitResult
    cases: Cases
    solved: Solved
    source: Block
    block: Block

    @staticmethod
    def of(fitted: FitResult, cases: Cases) -> "Reweighter | None":
        recipe, design = fitted.record.recipe, fitted.record.design
        learns = recipe.select or recipe.binning or recipe.pool_rare or recipe.class_weight or fitted.imputed
        plain = all(isinstance(factor, Number | Category) for term in design.terms for factor in term.factors)
        if learns or not plain or not fitted.solved or fitted.record.outcome.link != "binary":
            return None
        problem = fitted.solved[0].problem
        assert isinstance(problem.source, MemoryRows) and isinstance(problem.rows, MemoryRows)
        block = replace(problem.rows.whole, extras=())
        if isinstance(block.matrix, DenseMatrix):
            block = replace(block, matrix=DenseMatrix(np.ascontiguousarray(block.matrix.values)))
        return Reweighter(fitted, cases, fitted.solved[0], problem.source.whole, block)

    def refit(self, counts: Floats, wanted: Ints) -> Refit | None:
        """None where a level is lost or a column has become aliased, which changes the design."""
        sample = self.fitted.sample
        outcome, individuals = self.cases.by_row(counts, len(sample))
        cells = self._cell_counts(outcome, individuals)[:, self._used_cells]
        if not cells.any(axis=0).all():
            return None
        weights = individuals if sample.sampling is None else individuals * sample.sampling
        block = Block(self.block.matrix, outcome, weights, self.block.offset)
        rows = MemoryRows(block[individuals.nonzero()[0]] if isinstance(block.matrix, DenseMatrix) else block)
        problem = replace(self.solved.problem, rows=rows)
        separated, is_firth = not cells.all(), self.fitted.record.recipe.method == "firth"
        if not (separated or is_firth):
            solution = newton(problem.likelihood(), self.solved.coefficients, _MAXIMUM)
            separated = solution.status != "converged"
        if is_firth := is_firth or separated:
            # Firth's objective can have several optima, and the fit's own has seen the held-out rows.
            start = self.solved.coefficients if self.fitted.record.statistics.method == "ml" else None
            try:
                solution = maximise_firth(problem, start, tolerance=_FIRTH_TOLERANCE)
            except ConvergenceError:
                return None
        # An aliased column would keep its starting coefficient, which has seen the held-out rows.
        factor = cholesky(solution.hessian)
        if factor is None or factor.smallest_pivot() < 1e-9:
            return None
        scores = self._all_rows.by_row(lambda own: own.linear_predictor(solution.coefficients))
        if is_firth:
            scores += rate_shift(scores, outcome, weights)
        return Refit(self.cases.by_case(scores)[wanted], separated)

    @cached_property
    def _all_rows(self) -> MemoryRows:
        return MemoryRows(self.block)

    def _cell_counts(self, outcome: Floats, individuals: Floats) -> Floats:
        """(2, levels): the rows with each outcome in each level of each category, references included."""
        if not self._membership.size:
            return np.empty((2, 0))
        present = np.array([outcome < 1, outcome > 0]) & (individuals > 0)
        counts = self.source.matrix.transpose_matvec(present.astype(np.float64))
        references = counts[:, :1] - counts @ self._membership
        return np.concatenate([counts[:, self._indicators], references], axis=1)

    @cached_property
    def _membership(self) -> Floats:
        """(columns, categories): which indicators belong to which."""
        layout = self.solved.problem.layout
        membership = np.zeros((layout.width, len(layout.groups)))
        for place, group in enumerate(layout.groups):
            membership[group.start : group.stop, place] = 1.0
        return membership

    @cached_property
    def _indicators(self) -> Ints:
        return np.flatnonzero(self._membership.any(axis=1))

    @cached_property
    def _used_cells(self) -> Bools:
        return np.asarray(self._cell_counts(self.block.outcome, np.ones(len(self.block))).any(axis=0))
