"""What the solvers ask of a negative log-likelihood."""

from abc import ABC, abstractmethod
from typing import Protocol, Self

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block, Rows

# A rule is exact enough once a finer one moves the loss by less than this, or by less than this share of it.
_SETTLED_LOSS, _SETTLED_SHARE = 2e-5, 1e-8


def is_settled(loss: float, by_finer_rule: float) -> bool:
    return abs(by_finer_rule - loss) < max(_SETTLED_LOSS, _SETTLED_SHARE * loss)


class Loss(Protocol):
    """Coefficients are `equations` rows of p, intercept first, laid end to end, and then any `nuisance`."""

    @property
    def classes(self) -> int: ...

    @property
    def equations(self) -> int: ...

    @property
    def nuisance(self) -> int:
        """How many parameters belong to no column, such as a variance."""

    @property
    def is_symmetric(self) -> bool:
        """Whether every class has an equation, so that adding one number to a column in all changes nothing."""

    @property
    def max_variance(self) -> float:
        """A bound on one row's curvature in any direction of its log-odds."""

    def with_reference(self) -> "Loss":
        """The same loss with no equation for the first class, as maximum likelihood needs it."""

    def for_penalty(self) -> "Loss":
        """The same loss in the form in which a penalty favours no class."""

    def class_shares(self, outcome: Floats) -> Floats:
        """(classes, n): the share of each row that is in each class."""

    def class_totals(self, outcome: Floats, weights: Floats | None) -> Floats:
        """The weighted sums of those shares."""

    def null_parameters(self, class_totals: Floats) -> Floats:
        """The intercepts, against the first class, and the nuisance parameters that fit these totals."""

    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation:
        """The weighted sum over the rows."""

    def hessian_cost(self, rows: Rows) -> float:
        """As for an `Objective`."""

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        """Each row's unweighted loss (n,) and score residuals p - y (equations, n), then the nuisance scores."""

    def probabilities_and_variances(self, coefficients: Floats, block: Block) -> Floats:
        """(2, equations, n): p, and the weighted p (1 - p)."""

    def hessian_product(self, block: Block, shares: Floats, variances: Floats, vector: Floats) -> Floats:
        """The block's Hessian at those probabilities (`shares`) and variances, times `vector`."""


class OneEquationLoss(ABC):
    """A `Loss` whose one equation is not simply a class's log-odds. It is for Newton's method alone.

    By default a row's outcome is its share of events.
    """

    equations = 1
    is_symmetric = False
    max_variance = 0.5
    classes = 2

    @property
    def nuisance(self) -> int:
        return 0

    def with_reference(self) -> Self:
        return self

    def for_penalty(self) -> Self:
        return self

    def class_shares(self, outcome: Floats) -> Floats:
        return BERNOULLI.class_shares(outcome)

    def class_totals(self, outcome: Floats, weights: Floats | None) -> Floats:
        return BERNOULLI.class_totals(outcome, weights)

    def null_parameters(self, class_totals: Floats) -> Floats:
        return BERNOULLI.null_parameters(class_totals)

    def finer(self) -> "OneEquationLoss | None":
        """The same loss by a more exact rule, unless it is exact or has none."""
        return None

    def restart(self, coefficients: Floats) -> Floats:
        """A point near this one from which a search may begin."""
        return coefficients

    @abstractmethod
    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation: ...

    def hessian_cost(self, rows: Rows) -> float:
        return 1 + rows.gram_cost / 2

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def probabilities_and_variances(self, coefficients: Floats, block: Block) -> Floats:
        raise NotImplementedError

    def hessian_product(self, block: Block, shares: Floats, variances: Floats, vector: Floats) -> Floats:
        raise NotImplementedError


def scores_each_class(loss: Loss) -> bool:
    """In the form that a penalty takes: one log-odds for two classes, or an equation for each of many."""
    return not isinstance(loss, OneEquationLoss) and loss == loss.for_penalty()
