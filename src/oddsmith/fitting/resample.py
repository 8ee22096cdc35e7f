"""Runs a fit's recipe again on a resample of its rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.factors import Category, Number
from oddsmith.design.sample import Sample
from oddsmith.engine.conditioning import is_well_conditioned, weighted_gram
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.symmetric import Symmetric
from oddsmith.errors import ConvergenceError
from oddsmith.fitting.estimate import SeparatedError, WarmStart, likelihood_estimate, rate_correction
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import ModelMatrix, Totals
from oddsmith.fitting.pipeline import fit_rows
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.measures.folds import Cases
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Penalty
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import remarks_on
from oddsmith.model.scoring.known_outcomes import intrinsic_scores
from oddsmith.model.scoring.scorer import Scorer

_ALIASED_PIVOT = 1e-9


class Refit(NamedTuple):
    """The scores of the cases asked for, and what befell the resample."""

    scores: Floats
    separated: bool
    lost_level: bool = False


@dataclass(frozen=True)
class Refitter:
    """A resample is given as a count for each of the `cases`."""

    fitted: FitResult
    job: Job

    @staticmethod
    def of(fitted: FitResult) -> "Refitter":
        return Refitter(fitted, Job.resample_of(fitted))

    @cached_property
    def cases(self) -> Cases:
        return Cases.of_sample(self.fitted.sample)

    def scores(self, counts: Floats, wanted: Ints, *, exact: bool = False) -> Refit:
        """Of the `wanted` cases. A level that the resample lacks is scored as the average of the others."""
        if not exact and self._matrix and (refit := self._reweighted_scores(self._matrix, counts, wanted)):
            return refit
        record, separated = self.refit(counts)
        held = self.fitted.sample.take(wanted if self.cases.rows is None else self.cases.rows[wanted])
        remarks = remarks_on(Scorer(record).design, held.columns, len(held))
        lost_level = any(remark.kind == "unseen" for remark in remarks)
        return Refit(intrinsic_scores(record, held), separated, lost_level)

    def refit(self, counts: Floats) -> tuple[Record, bool]:
        """By every step of the pipeline, and whether the resample was separated."""
        sample = self._resample(counts)
        try:
            record = fit_rows(self.job, sample).record
        except SeparatedError:
            if not self.job.outcome.family.supports("penalty"):
                raise
            # This family has no Firth's method. A ridge worth one row is the nearest thing.
            ridge = Penalty("ridge", strength=1 / float(counts.sum()))
            return fit_rows(self.job.with_recipe(penalty=ridge, select=None), sample).record, True
        return record, any(finding.code == "separation" for finding in record.findings)

    def _resample(self, counts: Floats) -> Sample:
        sample = self.fitted.sample
        outcome, individuals = self.cases.by_row(counts, len(sample))
        if self.job.outcome.family.supports("groups"):
            return _with_copies_as_groups(sample, individuals)
        if self.cases.counts is None:
            rows = np.repeat(np.arange(len(sample)), individuals.astype(np.intp))
            # Copies of a row must share a fold in any cross-validation that the recipe does itself.
            has_copies = sample.sampling.clusters is None and individuals.max() > 1
            return sample.take(rows).with_sampling(clusters=rows) if has_copies else sample.take(rows)
        rows = np.flatnonzero(individuals)
        if sample.sampling.trials is None:
            return sample.take(rows).with_sampling(frequency=individuals[rows])
        drawn = replace(sample.take(rows), outcome=outcome[rows])
        return drawn.with_sampling(trials=individuals[rows], frequency=None)

    @cached_property
    def _matrix(self) -> ModelMatrix | None:
        """The fit's own, where its recipe learns only coefficients. A resample can then start at the estimate."""
        fitted, recipe, design = self.fitted, self.job.recipe, self.fitted.record.design
        learns = recipe.select or recipe.binning or recipe.pool_rare or recipe.class_weight or recipe.bounds
        factors = (factor for term in design.terms for factor in term.factors)
        is_plain = all(isinstance(factor, Number | Category) for factor in factors)
        # One equation gives the scores as they are, and Firth's method takes a separated resample.
        is_simple = len(fitted.record.coefficients) == 1 and fitted.record.family.supports("firth")
        if learns or not (is_plain and is_simple and fitted.optima):
            return None
        problem, totals = fitted.optima[0].problem, Totals.of(fitted.sample, fitted.record.family)
        matrix = ModelMatrix(self.job, design, problem.layout, problem.source, totals, fitted.sample)
        if isinstance(dense := matrix.whole.matrix, DenseMatrix):  # Its rows are picked out in each resample.
            by_row = DenseMatrix(np.ascontiguousarray(dense.values))
            return matrix.with_block(replace(matrix.whole, matrix=by_row))
        return matrix

    def _reweighted_scores(self, whole: ModelMatrix, counts: Floats, wanted: Ints) -> Refit | None:
        """None where a level is lost or a column has become aliased, which changes the design."""
        matrix = whole.reweight(self.cases, counts)
        block = matrix.whole
        cells = self._cell_counts(block)[:, self._used_cells]
        if not cells.any(axis=0).all():
            return None
        if isinstance(block.matrix, DenseMatrix) and block.weights is not None:
            matrix = matrix.with_block(block[block.weights.nonzero()[0]])
        warm = WarmStart(self.fitted.optima[0], is_separated=not cells.all())
        # Firth's search would be long in finding that it has no determinant.
        is_firth = warm.is_separated or warm.optimum.is_firth
        if is_firth and _is_aliased(warm.optimum.problem.basis.apply(matrix.rows).fold(weighted_gram)):
            return None
        try:
            estimation = likelihood_estimate(matrix, warm)
        except ConvergenceError:
            return None
        # An aliased column would keep its starting coefficient, which has seen the held-out rows.
        if _is_aliased(estimation.optima[0].information):
            return None
        assert isinstance(whole.rows, MemoryRows)
        scores = whole.rows.by_row(lambda rows: rows.linear_predictor(estimation.centred[0]))
        scores = apply_calibration(scores, rate_correction(matrix, estimation, rough=True))
        separated = warm.is_separated or any(finding.code == "separation" for finding in estimation.findings)
        return Refit(self.cases.by_case(scores)[wanted], separated)

    def _cell_counts(self, block: Block) -> Floats:
        """(classes, levels): the rows of each class in each level of each category, references included."""
        shares = self.job.outcome.family.class_shares(block.outcome)
        if not self._membership.size:
            return np.empty((len(shares), 0))
        counts = block.matrix.transpose_matvec((block.weigh(shares) > 0).astype(np.float64))
        references = counts[:, :1] - counts @ self._membership
        return np.concatenate([counts[:, self._membership.any(axis=1)], references], axis=1)

    @cached_property
    def _membership(self) -> Floats:
        """(columns, categories): which indicators belong to which."""
        design = self.fitted.record.design
        membership = np.zeros((design.width, len(design.groups)))
        for place, group in enumerate(design.groups):
            membership[group.start : group.stop, place] = 1.0
        return membership

    @cached_property
    def _used_cells(self) -> Bools:
        assert self._matrix is not None
        return np.asarray(self._cell_counts(self._matrix.whole).any(axis=0))


def _is_aliased(gram: Symmetric) -> bool:
    return not is_well_conditioned(gram, _ALIASED_PIVOT)


def _with_copies_as_groups(sample: Sample, individuals: Floats) -> Sample:
    """Groups are drawn whole, and one that is drawn twice is two groups."""
    assert sample.sampling.clusters is not None
    draws = (individuals / sample.row_weights).round().astype(np.intp)
    rows = np.repeat(np.arange(len(sample)), draws)
    copies = np.arange(len(rows)) - np.repeat(draws.cumsum() - draws, draws)
    codes = sample.sampling.clusters[rows] + copies * (int(sample.sampling.clusters.max()) + 1)
    return sample.take(rows).with_sampling(clusters=codes)
