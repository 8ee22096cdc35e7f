"""A design applied to rows, as the engine takes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy.special import gammaln, xlogy

from oddsmith.arrays import Floats, add_fields
from oddsmith.design.encoding import TermValues, encode
from oddsmith.design.factors import Category, Number
from oddsmith.design.sample import Sample, Summarisable
from oddsmith.design.tallies import LevelTally, Range, Tally
from oddsmith.design.terms import Design
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import has_sparse_numbers, sparse_matrix, to_csr
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.fitting.job import Job
from oddsmith.fitting.named_limits import design_bounds
from oddsmith.fitting.size_limits import check_size
from oddsmith.measures.folds import Cases
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Outcome
from oddsmith.tables.levels import match_value


@dataclass(frozen=True)
class Totals:
    """Sums over the rows. `class_counts` are of individuals, and `class_weights` include sampling weights.

    `constant` is the log of the binomial coefficients, and `saturated` the Bernoulli log-likelihood of a
    perfect fit. Both are zero without trials.
    """

    rows: int
    observations: float
    class_counts: Floats
    class_weights: Floats
    constant: float = 0.0
    saturated: float = 0.0

    __add__ = add_fields

    @staticmethod
    def of(sample: Sample, family: Family) -> "Totals":
        share, sampling = sample.outcome, sample.sampling
        observations = len(sample) if sampling.frequency is None else sampling.frequency.sum()
        counts = weights = family.class_totals(share, sampling.individuals)
        if sampling.sampling_weights is not None:
            weights = family.class_totals(share, sampling.weights)
        totals = Totals(len(sample), float(observations), counts.round(6), weights)
        if (trials := sampling.trials) is None:
            return totals
        repeats = 1.0 if sampling.frequency is None else sampling.frequency
        choices = gammaln(trials + 1) - gammaln(trials * share + 1) - gammaln(trials * (1 - share) + 1)
        perfect = trials * (xlogy(share, share) + xlogy(1 - share, 1 - share))
        constant, saturated = float(np.sum(choices * repeats)), float(np.sum(perfect * repeats))
        return replace(totals, constant=constant, saturated=saturated)

    @property
    def individuals(self) -> float:
        return float(self.class_counts.sum())


@dataclass(frozen=True)
class ModelMatrix:
    """The encoded rows of a job, in memory or not.

    Attributes:
        sample: All the rows or, unless they are `in_memory`, a random sample of them.
        averages: The mean of each design column, where a pass over the rows has already found it.
    """

    job: Job
    design: Design
    layout: Layout
    rows: Rows
    totals: Totals
    sample: Sample
    averages: Floats | None = None

    @property
    def family(self) -> Family:
        return self.job.outcome.family

    @property
    def in_memory(self) -> bool:
        return isinstance(self.rows, MemoryRows)

    @property
    def whole(self) -> Block:
        assert isinstance(self.rows, MemoryRows)
        return self.rows.whole

    def with_block(self, block: Block) -> "ModelMatrix":
        return replace(self, rows=MemoryRows(block))

    def reweight(self, cases: Cases, counts: Floats) -> "ModelMatrix":
        """A resample without a copy: the same matrix, with these counts of each of the sample's `cases`."""
        outcome, weights = cases.by_row(counts, len(self.sample))
        if (sampling_weights := self.sample.sampling.sampling_weights) is not None:
            weights = weights * sampling_weights
        return self.with_block(Block(self.whole.matrix, outcome, weights, self.whole.offset))

    @property
    def class_factors(self) -> Floats | None:
        """The class weights asked for, scaled to leave the total weight as it was."""
        asked, totals = self.job.recipe.class_weight, self.totals.class_weights
        if asked is None:
            return None
        factors = 1 / totals if asked == "balanced" else _factors_by_class(asked, self.job.outcome)
        return factors * float(totals.sum() / (factors @ totals))

    @property
    def weighted_rows(self) -> Rows:
        """The rows that are fitted, which differ from `rows` by any class weights."""
        factors = self.class_factors
        return self.rows if factors is None else self.rows.map_blocks(partial(_weigh_classes, factors))

    def problems(self) -> list[Problem]:
        """One for each of the family's models, with no penalty yet."""
        is_penalised = self.job.recipe.penalty is not None
        problems = self.family.problems(self.weighted_rows, self.layout, for_penalty=is_penalised)
        bounds = design_bounds(self.job.recipe, self.design)
        return problems if bounds is None else [replace(problem, bounds=bounds) for problem in problems]


def _factors_by_class(asked: Any, outcome: Outcome) -> Floats:
    factors = np.ones(len(outcome.classes))
    for value, weight in asked.items():
        if (name := match_value(value, outcome.class_of)) is None:
            raise OddsmithError("class_weight_unknown", value=value, classes=outcome.classes)
        factors[outcome.class_of[name]] = weight
    return factors


def _weigh_classes(factors: Floats, block: Block) -> Block:
    events, non_events = factors[1] * block.outcome, factors[0] * (1 - block.outcome)
    return replace(block, outcome=events / (events + non_events), weights=block.weigh(events + non_events))


def model_matrix(
    job: Job,
    design: Design,
    sample: Sample,
    layout: Layout | None = None,
    *,
    values: TermValues | None = None,
) -> ModelMatrix:
    """By default the layout is measured on these rows. `values` are their terms, if those are already encoded."""
    totals = Totals.of(sample, job.outcome.family)
    check_size(job, design, totals.individuals)
    values = values or encode(design, sample.columns, len(sample))
    layout = layout or job.layout_of(values)
    matrix = values.matrix(layout)
    if job.is_newton and not layout.absorbed and has_sparse_numbers(matrix, layout):
        matrix = sparse_matrix(to_csr(matrix, layout))
    if isinstance(matrix, ColumnMatrix):
        matrix.expect_fit()
    if values.texts:
        matrix, layout = _with_text(matrix, layout, values.texts)
    averages = averages_from_tallies(design, sample.tallies, len(sample)) if sample.weights is None else None
    return ModelMatrix(job, design, layout, MemoryRows(block_of(matrix, sample)), totals, sample, averages)


def block_of(matrix: Matrix, sample: Sample) -> Block:
    return Block(matrix, sample.outcome, sample.weights, sample.offset, sample.sampling)


def column_sums(block: Block) -> Floats:
    return block.matrix.transpose_matvec(block.row_weights())


def averages_from_tallies(design: Design, tallies: Mapping[str, Tally], count: int) -> Floats | None:
    """For unweighted rows whose tallies already hold every column's sum, this saves a pass over them."""
    sums = [float(count)]
    for term in design.terms:
        tally = tallies.get(term.name)
        if isinstance(tally, Range) and term.factors == [Number(term.name)]:
            sums.append(tally.total)
        elif isinstance(tally, LevelTally) and term.factors == [Category(term.name)]:
            sums += design.variables[term.name].level_counts(tally)[1:].tolist()
        else:
            return None
    return np.array([total / count for total in sums])


def _with_text(matrix: Matrix, layout: Layout, texts: list[Any]) -> tuple[Matrix, Layout]:
    from scipy import sparse

    joined = sparse_matrix(sparse.hstack([to_csr(matrix, layout), *texts], format="csr"))
    words = (0, joined.shape[1] - layout.width)
    centre, scale = np.pad(layout.centre, words), np.pad(layout.scale, words, constant_values=1)
    return joined, Layout(centre, scale, layout.groups)


class RowsElsewhere(Summarisable, Protocol):
    """Rows in a scratch file or on a cluster, which must pass over themselves to make their `ModelMatrix`."""

    def fit(self, job: Job, design: Design, fit_matrix: Callable[[ModelMatrix], FitResult]) -> FitResult: ...


TrainingRows: TypeAlias = Sample | RowsElsewhere
