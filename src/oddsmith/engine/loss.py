"""What the solvers ask of a negative log-likelihood."""

from typing import Protocol

from oddsmith.arrays import Floats
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.rows import Block, Rows


class Loss(Protocol):
    """Coefficients are `equations` rows of p, intercept first, laid end to end."""

    @property
    def classes(self) -> int: ...

    @property
    def equations(self) -> int: ...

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

    def evaluate(self, rows: Rows, coefficients: Floats, hessian: bool) -> Evaluation:
        """The weighted sum over the rows."""

    def hessian_cost(self, rows: Rows) -> float:
        """As for an `Objective`."""

    def row_terms(self, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
        """Each row's unweighted loss (n,) and score residuals p - y (equations, n)."""

    def probabilities_and_variances(self, coefficients: Floats, block: Block) -> Floats:
        """(2, equations, n): p, and the weighted p (1 - p)."""

    def hessian_product(self, block: Block, shares: Floats, variances: Floats, vector: Floats) -> Floats:
        """The block's Hessian at those probabilities (`shares`) and variances, times `vector`."""
