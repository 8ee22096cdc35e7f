"""What stays fixed when a recipe is run again on other rows, and the rows as the engine takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from oddsmith.arrays import Floats
from oddsmith.design.encoding import encode
from oddsmith.design.factors import Category, Number
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample, product
from oddsmith.design.tallies import LevelTally, Range, Tally
from oddsmith.design.terms import Design
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import sparse_matrix, to_csr
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.engine.solvers.maximum_likelihood import class_totals
from oddsmith.errors import OddsmithError
from oddsmith.fitting.prepare.outcome import match_value
from oddsmith.model.fitted import FitResult, Procedure
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome

MOST_LEVELS = 10_000
MOST_COEFFICIENTS = 5_000
MOST_PENALISED_COEFFICIENTS = 5_000_000
_WILDEST = 1e12  # Times the typical spread of a column.
_FEWER_LEVELS = (
    "Leave it out with exclude= (--exclude), or merge its rare levels with pool_rare= (--pool-rare)."
)


@dataclass(frozen=True)
class Job:
    """A `quick` job is a resample: it needs only scores, so it skips the covariance and the separation LP."""

    recipe: Recipe
    plan: Plan
    outcome: Outcome
    quick: bool = False
    procedure: Procedure | None = None

    @staticmethod
    def resample_of(fitted: FitResult) -> "Job":
        return Job(fitted.record.recipe, fitted.plan, fitted.record.outcome, True, fitted.procedure)


@dataclass(frozen=True)
class Totals:
    """Sums over the rows. `class_counts` are of individuals and `class_weights` include sampling weights.

    `constant` is the log of the binomial coefficients, and `saturated` the Bernoulli log-likelihood of a
    perfect fit. Both are zero without trials.
    """

    rows: int
    observations: float
    class_counts: Floats
    class_weights: Floats
    constant: float = 0.0
    saturated: float = 0.0

    @staticmethod
    def of(sample: Sample, classes: int) -> "Totals":
        share, trials = sample.outcome, sample.trials
        observations = len(sample) if sample.frequency is None else sample.frequency.sum()
        counts = class_totals(share, sample.individuals, classes)
        weighted = counts if sample.sampling is None else class_totals(share, sample.weights, classes)
        totals = Totals(len(sample), float(observations), counts.round(6), weighted)
        if trials is None:
            return totals
        choices = gammaln(trials + 1) - gammaln(trials * share + 1) - gammaln(trials * (1 - share) + 1)
        perfect = trials * (xlogy(share, share) + xlogy(1 - share, 1 - share))
        constant, saturated = (float(np.sum(product(own, sample.frequency))) for own in (choices, perfect))  # type: ignore[arg-type]
        return replace(totals, constant=constant, saturated=saturated)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class ModelMatrix:
    """A design with its rows, in memory or not. `sample` is all of them only when `rows` is a `MemoryRows`."""

    job: Job
    design: Design
    layout: Layout
    rows: Rows
    totals: Totals
    sample: Sample
    # Where a pass over the rows has already found the mean of each design column.
    averages: Floats | None = None

    @property
    def classes(self) -> int:
        return len(self.job.outcome.classes)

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
        return self.rows if factors is None else self.rows.map_blocks(partial(_class_weighted, factors))


def _factors_by_class(asked: Any, outcome: Outcome) -> Floats:
    members, factors = outcome.members or {"0": 0, "1": 1}, np.ones(2)
    for value, weight in asked.items():
        if (name := match_value(value, members)) is None:
            raise OddsmithError(
                f'A class weight is given for "{value}", but the classes are {" and ".join(outcome.classes)}.'
            )
        factors[members[name]] = weight
    return factors


def _class_weighted(factors: Floats, block: Block) -> Block:
    events, non_events = factors[1] * block.outcome, factors[0] * (1 - block.outcome)
    return replace(block, outcome=events / (events + non_events), weights=block.weigh(events + non_events))


def block_of(matrix: Matrix, sample: Sample) -> Block:
    return Block(matrix, sample.outcome, sample.weights, sample.offset, (sample.frequency, sample.clusters))


def model_matrix(job: Job, design: Design, sample: Sample) -> ModelMatrix:
    totals = Totals.of(sample, len(job.outcome.classes))
    check_size(job, design, totals.class_counts.sum())
    encoded = encode(design, sample.columns, len(sample))
    layout = encoded.layout()
    matrix = encoded.matrix(layout)
    if encoded.texts:
        matrix, layout = _with_text(matrix, layout, encoded.texts)
    averages = tallied_averages(design, sample.tallies, len(sample)) if sample.weights is None else None
    return ModelMatrix(job, design, layout, MemoryRows(block_of(matrix, sample)), totals, sample, averages)


def tallied_averages(design: Design, tallies: Mapping[str, Tally], count: int) -> Floats | None:
    """For unweighted rows whose tallies already hold every column's sum, this saves a pass over them."""
    sums = [float(count)]
    for term in design.terms:
        tally = tallies.get(term.name)
        if isinstance(tally, Range) and term.factors == [Number(term.name)]:
            sums.append(tally.total)
        elif isinstance(tally, LevelTally) and term.factors == [Category(term.name)]:
            variable = design.variables[term.name]
            counts = tally.merge(variable.merged).counts
            sums += [counts.get(level, 0.0) for level in variable.levels[1:]]
        else:
            return None
    return np.array([total / count for total in sums])


def _with_text(matrix: Matrix, layout: Layout, texts: list[Any]) -> tuple[Matrix, Layout]:
    from scipy import sparse

    joined = sparse_matrix(sparse.hstack([to_csr(matrix, layout), *texts], format="csr"))
    words = joined.shape[1] - layout.width
    return joined, Layout(
        np.pad(layout.centre, (0, words)), np.pad(layout.scale, (0, words), constant_values=1), layout.groups
    )


def check_spread(design: Design, layout: Layout) -> None:
    """One such value would supply all of its column's curvature, and hide the other rows from the solver."""
    for term in design.terms:
        variable, position = design.variables.get(term.name), design.spans[term.name].start
        if (
            variable is None
            or term.factors != [Number(term.name)]
            or variable.low is None
            or variable.high is None
        ):
            continue
        centre = layout.centre[position]
        wild = max(variable.low, variable.high, key=lambda value: abs(value - centre))
        if abs(wild - centre) > _WILDEST * layout.scale[position]:
            raise OddsmithError(
                f'Column "{term.name}" has the value {wild:g}, while most are near {centre:g}. If it stands for a '
                f"missing value, say so with missing_values (--missing-values {wild!r}). Otherwise correct it, or "
                f"fit log({term.name})."
            )


def check_levels(column: str, count: int, limit: int = MOST_LEVELS) -> None:
    if count > limit:
        raise OddsmithError(
            f'Column "{column}" has {count:,} levels or more, and the limit is {MOST_LEVELS:,}. {_FEWER_LEVELS}'
        )


def check_size(job: Job, design: Design, individuals: float) -> None:
    """Refuses before anything of that size is made."""
    for name, variable in design.variables.items():
        check_levels(name, len(variable.levels))
    classes, penalised = len(job.outcome.classes), job.recipe.penalty is not None
    size = design.width * (classes if job.outcome.link == "ovr" else classes - 1)
    limit = MOST_PENALISED_COEFFICIENTS if penalised else MOST_COEFFICIENTS
    if size > limit:
        problem = f"The model would have {size:,} coefficients, and the limit is {limit:,}."
    elif design.width >= individuals and not (penalised or job.quick):
        problem = f"The model would have {design.width:,} coefficients, which {individuals:,.0f} rows cannot support."
    else:
        return
    name, span = max(design.spans.items(), key=lambda item: len(item[1]))
    widest = (
        f' "{name}" alone has {len(span):,}. {_FEWER_LEVELS}'
        if len(span) > 1
        else " Choose fewer with features= (--features)."
    )
    raise OddsmithError(
        problem
        + widest
        + ' Or pass penalty="ridge" (--penalty ridge).' * (not penalised and not job.recipe.binning)
    )
