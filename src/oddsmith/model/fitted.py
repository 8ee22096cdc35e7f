"""A record together with the rows and the solver's state that produced it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.engine.solvers.maximum_likelihood import Problem
from oddsmith.model.record import Record
from oddsmith.tables.table import Table

# Learns a model from a job and its rows in a way of its own, as a scorecard does.
Procedure: TypeAlias = Callable[[Any, Sample], "FitResult"]


@dataclass(frozen=True)
class Solved:
    """An unpenalised or Firth solution in the solver's own coordinates, for refits and influence.

    The blocks of `problem` carry two extras: frequency weights and cluster codes, either of which may be None.
    """

    problem: Problem
    coefficients: Floats
    information: Floats

    @property
    def to_centred(self) -> Floats:
        """Maps the solver's coefficients to `Record.centred_coefficients.ravel()`."""
        return np.kron(np.eye(self.problem.classes - 1), self.problem.basis.matrix)


@dataclass(frozen=True)
class PenaltyPath:
    """Coefficients (strengths, equations, columns) in the columns' own units, and the held-out mean loss."""

    strengths: Floats
    coefficients: Floats
    loss: Floats


@dataclass(frozen=True)
class FitResult:
    """Attributes:
    plan: The terms asked for, before any selection.
    sample: The training rows or, after a streamed fit, a random sample of them.
    solved: One solution, or one for each class under one-vs-rest; none for a penalised or pooled fit.
    imputed: The fits to each completed data set, which `record` pools.
    history: The objective at each iteration.
    incomplete: The rows left out for their gaps, weighted and sampled as `sample` is.
    table: The table that was read, whose memory `sample` may share. None after a streamed fit.
    held_out: After a streamed fit, refits without some of `sample` and gives that fit and those rows.
    """

    record: Record
    plan: Plan
    sample: Sample
    solved: tuple[Solved, ...] = ()
    imputed: tuple["FitResult", ...] = ()
    history: list[float] = field(default_factory=list)
    path: PenaltyPath | None = None
    incomplete: Sample | None = None
    table: Table | None = None
    held_out: Callable[[], tuple[Record, Sample]] | None = None
    procedure: Procedure | None = None

    @property
    def complete(self) -> "FitResult":
        """A fit whose rows have no gaps: after imputation, that to the first completed set."""
        return self.imputed[0] if self.imputed else self

    @property
    def is_sampled(self) -> bool:
        return self.held_out is not None

    @property
    def holdout(self) -> tuple[Record, Sample]:
        assert self.held_out is not None
        return self.held_out()

    def with_record(self, **fields: Any) -> "FitResult":
        """With these fields of the record replaced."""
        return replace(self, record=msgspec.structs.replace(self.record, **fields))
