"""What the rest of oddsmith may ask of a family."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from scipy.special import expit, log_expit, logsumexp, xlogy

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Coefficient
from oddsmith.engine import softmax
from oddsmith.engine.layout import Layout
from oddsmith.engine.loss import Loss
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Rows
from oddsmith.engine.solvers.maximum_likelihood import EXACT, Start, find_start, intercept_only, maximise
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import OddsmithError
from oddsmith.measures.predictions import Scale
from oddsmith.messages import most_specific

Capability: TypeAlias = Literal[
    "offset",
    "firth",
    "class_weight",
    "bounds",
    "soft_labels",
    "leverage",  # For HC2 and HC3 errors.
    "absorption",  # Its information is diagonal among the levels of a category.
    "calibration",  # And a threshold.
    "prediction_intervals",
    "residuals",  # For the diagnostics that need one residual for each row.
    "likelihood",  # One for the whole model, and so one covariance for all its equations.
    "absolute_risk",  # A probability for a row by itself, and so a decision.
    "penalty",  # And so free text, and selection by the lasso.
    "weights",  # Of frequency, and trials.
    "sandwich",  # For sampling weights, clusters and robust errors.
    "order",  # Its classes have one.
    "groups",  # Its likelihood holds the dependence of rows within a group.
]
# What every model of independent rows with a score for each class can do.
STANDARD: frozenset[Capability] = frozenset({"absolute_risk", "penalty", "weights", "sandwich"})


_LARGEST_EXPONENT = 700.0


class Arithmetic:
    """The steps from log-odds to probabilities, on a row for each equation. Exports trace them with their own."""

    def expit(self, log_odds: Any) -> Any:
        return expit(log_odds)

    def log_expit(self, log_odds: Any) -> Any:
        return log_expit(log_odds)

    def with_reference(self, log_odds: Any) -> Any:
        """With a first row of zeros."""
        return softmax.with_reference(log_odds)

    def softmax(self, scores: Any) -> Any:
        return np.exp(softmax.log_softmax(scores))

    def exp(self, log_odds: Any) -> Any:
        return np.exp(np.minimum(log_odds, _LARGEST_EXPONENT))

    def stack(self, rows: list[Any]) -> Any:
        return np.array(rows)

    # These take one row.

    def abs(self, row: Any) -> Any:
        return np.abs(row)

    def log(self, row: Any) -> Any:
        return np.log(row)

    def with_sign(self, size: Any, like: Any) -> Any:
        return np.copysign(size, like)

    def total(self, rows: Iterable[Any]) -> Any:
        return sum(rows)


ON_ARRAYS = Arithmetic()


@dataclass(frozen=True)
class Family(ABC):
    """How `classes` are modelled: by equations, each a row of coefficients that gives a log-odds.

    `name` is what the model file and the phrases call it. `equations`, as an argument, is how many a fit has.
    `nuisance` holds a fit's parameters that belong to no column. `scale` says which measures suit its predictions.
    """

    classes: list[str]
    nuisance: tuple[float, ...] = ()
    name: ClassVar[str]
    scale: ClassVar[Scale] = "classes"
    capabilities: ClassVar[frozenset[Capability]]

    @classmethod
    def supports(cls, capability: Capability) -> bool:
        return capability in cls.capabilities

    @classmethod
    def require(cls, capability: Capability) -> None:
        if not cls.supports(capability):
            raise OddsmithError(
                most_specific(f"error.unsupported.{capability}", cls.name).removeprefix("error.")
            )

    # The objective

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """That of each model that is fitted."""

    def problems(
        self, rows: Rows, layout: Layout, *, for_penalty: bool = False, intercept: bool = True
    ) -> list[Problem]:
        """One for each model, with no penalty yet."""
        loss = self.loss.for_penalty() if for_penalty else self.loss
        return [Problem(source, layout, loss, intercept=intercept) for source in self.model_rows(rows)]

    def model_rows(self, rows: Rows) -> list[Rows]:
        """The rows as each model sees them."""
        return [rows]

    @property
    def model_classes(self) -> list[list[str]]:
        """The names of the classes within each model."""
        return [self.classes]

    def class_shares(self, outcome: Floats) -> Floats:
        """(classes, rows): the share of each row that is in each class."""
        return self.loss.class_shares(outcome)

    def class_totals(self, outcome: Floats, weights: Floats | None) -> Floats:
        return self.loss.class_totals(outcome, weights)

    def start(self, problem: Problem) -> Start:
        return find_start(problem)

    def maximise(
        self, start: Start, stopping: Stopping = EXACT, *, name_separation: bool = True
    ) -> tuple[Problem, Solution]:
        return maximise(start, stopping, name_separation=name_separation)

    def loss_without_terms(self, rows: Rows, class_totals: Floats, *, has_offset: bool) -> float:
        """That of the model which `model_test` is against."""
        return intercept_only(rows, self.loss).loss if has_offset else self.null_loss(class_totals)

    def null_loss(self, class_totals: Floats) -> float:
        """The negative log-likelihood of independent rows with intercepts alone."""
        return -float(xlogy(class_totals, class_totals / class_totals.sum()).sum())

    # The layout of the coefficients

    @property
    @abstractmethod
    def equation_counts(self) -> tuple[int, ...]:
        """How many equations a fit may have, with maximum likelihood's first."""

    @property
    def is_valid(self) -> bool:
        """Whether the nuisance parameters are such as a fit could have."""
        return len(self.nuisance) == self.loss.nuisance and bool(np.isfinite(self.nuisance).all())

    def intercepts(self) -> tuple[list[Coefficient], Floats] | None:
        """Any rows that a table shows in place of the intercept, with their weights on it and on the nuisance."""
        return None

    def model_equations(self, equations: int) -> list[range]:
        """The equations of each model."""
        return [range(equations)]

    def equation_labels(self, equations: int) -> list[str] | None:
        """The `class` of each equation in a table, or None where tables have no such column."""
        return None

    def reference_class(self, equations: int) -> str | None:
        """The class that every equation's log-odds are against, if there is one."""
        return self.classes[0] if equations < len(self.classes) else None

    def odds_contrasts(self, equations: int) -> tuple[Floats, list[str] | None]:
        """The log-odds that odds ratios are of, as rows of weights on the equations, and their labels."""
        return np.eye(equations), self.equation_labels(equations)

    def sides(self, outcome: Floats, contrast: int) -> tuple[Floats, Floats]:
        """Each row's share on the upper and on the lower side of one of those log-odds."""
        return (outcome == contrast + 1).astype(np.float64), (outcome == 0).astype(np.float64)

    def dichotomy(self, outcome: Floats, log_odds: Floats, equation: int) -> tuple[Floats, Floats]:
        """An outcome of two values that an equation bears on: each row's share of it, and its log-odds."""
        place = equation - len(log_odds)
        return self.class_shares(outcome)[place], self.logits(log_odds)[place]

    # Predictions

    @property
    def event(self) -> str | None:
        """The class whose probability is the whole prediction. None where each class has its own."""
        return None

    @property
    @abstractmethod
    def labels(self) -> list[str] | None:
        """The `class` of each probability in a table, or None where tables have no such column."""

    @property
    def probability_columns(self) -> list[str]:
        return [f"probability_{label}" for label in self.labels] if self.labels else ["probability"]

    @abstractmethod
    def probabilities(self, log_odds: Any, arithmetic: Arithmetic = ON_ARRAYS) -> Any:
        """A row for each of `probability_columns`, from a row for each equation."""

    @abstractmethod
    def scores(self, log_odds: Floats) -> Floats:
        """What the measures judge: the event's log-odds (rows,), or log probabilities (classes, rows)."""

    @abstractmethod
    def decide(self, probabilities: Floats, threshold: float) -> Ints:
        """The class that is decided for each row."""

    def over_groups(self, log_odds: Any, arithmetic: Arithmetic = ON_ARRAYS) -> Any:
        """The log-odds of a row whose group is not known, from those of the equations."""
        return log_odds

    def risks(self, log_odds: Floats, shift: float = 0.0) -> Floats:
        """The probabilities that effects describe: over all groups, and with a population's `shift`."""
        return np.asarray(self.probabilities(self.over_groups(log_odds) + shift))

    def risk_slopes(self, log_odds: Floats, shift: float = 0.0) -> Floats:
        """(risks, equations and nuisance, rows): their derivatives. It needs a "likelihood"."""
        raise NotImplementedError

    def contributions(self, log_odds: Floats) -> Floats:
        """A term's part in each probability's log-odds, from its part in each equation's."""
        return log_odds

    @abstractmethod
    def logits(self, log_odds: Floats) -> Floats:
        """The log-odds of each probability, exact however near 0 or 1 it is."""


class SeveralClasses(Family):
    """A family that gives each class a probability, and decides for the likeliest."""

    @abstractmethod
    def softmax_scores(self, log_odds: Any, arithmetic: Arithmetic) -> Any:
        """Each class's log probability, up to a constant."""

    @property
    def labels(self) -> list[str]:
        return self.classes

    def equation_labels(self, equations: int) -> list[str] | None:
        return self.classes[-equations:]

    def probabilities(self, log_odds: Any, arithmetic: Arithmetic = ON_ARRAYS) -> Any:
        return arithmetic.softmax(self.softmax_scores(log_odds, arithmetic))

    def scores(self, log_odds: Floats) -> Floats:
        return softmax.log_softmax(self.softmax_scores(log_odds, ON_ARRAYS))

    def decide(self, probabilities: Floats, threshold: float) -> Ints:
        return np.asarray(probabilities.argmax(axis=0))

    def logits(self, log_odds: Floats) -> Floats:
        logs = self.scores(log_odds)
        others = [logsumexp(np.delete(logs, index, axis=0), axis=0) for index in range(len(logs))]
        return np.asarray(logs - np.array(others))
