"""`LogisticRegression`: one strength of penalty, or a path of them."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators import constraints
from oddsmith.estimators.alerts import alert
from oddsmith.estimators.arguments import (
    check_soft_labels,
    check_training,
    explain_bad_values,
    require_two_classes,
    split_soft_labels,
)
from oddsmith.estimators.base import LogisticClassifier
from oddsmith.estimators.parameters import Strength, check_grid, l1_share, settings_of
from oddsmith.estimators.solving import fit_one_class, fit_path, problems_of, survives_rounding
from oddsmith.families import Family
from oddsmith.messages import say

_CONSTRAINTS = constraints.SHARED | {
    "penalty": constraints.penalties(None),
    "C": constraints.STRENGTH,
    "l1_ratio": constraints.SHARE,
    "warm_start": constraints.BOOLEAN,
}


class CoefficientPath(NamedTuple):
    """What `LogisticRegression.path` returns: `coefs[i]` and `intercepts[i]` are `coef_` and `intercept_` at `Cs[i]`.

    Examples:
        >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
        >>> Cs, coefs, intercepts = oddsmith.LogisticRegression().path(X, y, Cs=5)
    """

    Cs: Floats
    coefs: Floats
    intercepts: Floats


class LogisticRegression(LogisticClassifier):
    """scikit-learn's estimator of this name, solved to its optimum.

    It minimises C * (summed loss) + l1_ratio * |b| + (1 - l1_ratio) * b² / 2.

    Args:
        penalty: "l1", "l2", "elasticnet" or None. By default `C` and `l1_ratio` decide.
        C: The inverse of the penalty's strength; `np.inf` for none.
        l1_ratio: The lasso's share of the penalty.
        dual: With "liblinear" and an L2 penalty, solve the dual problem.
        tol: The distance from the optimum, in standard errors, that is near enough.
        fit_intercept: Whether the model has an intercept.
        intercept_scaling: "liblinear" penalises the intercept as the slope of a column of this value.
        class_weight: A weight for each class label, or "balanced".
        random_state: Seeds "sag", "saga" and the dual solver. None gives the same fit every time.
        solver: "auto", "lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga" or "gd".
        max_iter: The most iterations; for "sag" and "saga", passes over the rows.
        verbose: Print the objective at each iteration.
        warm_start: Begin from the last fit's coefficients.
        n_jobs: Has no effect. `ODDSMITH_THREADS` limits the threads.
        multi_class: "ovr" fits each class against the rest. Otherwise several classes get a softmax.
        learning_rate: The step of "gd", on the mean objective. By default, the longest that is always safe.
        bounds: Limits on the slopes: "+", "-" or a pair such as `(0, None)`, for all or in a dict by column.
        penalty_factors: What each column's penalty is multiplied by, as an array or a dict by column; 0 for none.
        offset: The name or number of a column of X whose coefficient is fixed at 1.
        soft_labels: y is each row's probability of class 1, against class 0.

    Attributes:
        coef_: Shape (1, p) for two classes, and (K, p) for more.
        intercept_: Shape (1,) or (K,).
        classes_: The labels, sorted.
        n_iter_: Iterations, for each model fitted.
        history_: The objective over C, at the start and after each iteration. With "ovr", a list of them.

    Examples:
        >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
        >>> oddsmith.LogisticRegression(C=10).fit(X, y).predict([[0], [3]])
        array([0, 1])
    """

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 1000,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        multi_class: str = "auto",
        learning_rate: float | None = None,
        bounds: Any = None,
        penalty_factors: Any = None,
        offset: str | int | None = None,
        soft_labels: bool = False,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.multi_class = multi_class
        self.learning_rate = learning_rate
        self.bounds = bounds
        self.penalty_factors = penalty_factors
        self.offset = offset
        self.soft_labels = soft_labels

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Returns the estimator, fitted on an array, sparse matrix or data frame. A weight of 2 repeats a row.

        Examples:
            >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
            >>> oddsmith.LogisticRegression().fit(X, y, sample_weight=[1, 2, 1, 2])
        """
        constraints.check_parameters(self, _CONSTRAINTS)
        if self.penalty is None and (self.C not in (1, np.inf) or self.l1_ratio):
            warnings.warn(say("warning.c_ignored"), stacklevel=2)
        strength = Strength(np.inf if self.penalty is None else self.C, l1_share(self.penalty, self.l1_ratio))
        training = check_training(self, X, y, sample_weight)
        settings = settings_of(self, training.classes, [strength])
        with explain_bad_values(self, training.values):
            start, problems = self._warm_coefficients(settings.family), problems_of(training, settings)
            may_lack_class = training.weights is not None or self.soft_labels
            if may_lack_class and settings.has_free_intercept and training.has_one_class:
                point = fit_one_class(problems, strength)
            else:
                (point,) = fit_path(problems, settings, [strength], start)
        kind = np.float64 if self.solver == "liblinear" else training.values.dtype
        if kind != np.float64 and not survives_rounding(point.coefficients, problems[0].layout, kind):
            kind = np.float64
        self._keep(training.classes, point, kind)
        self.n_iter_ = np.array([solution.iterations for solution in point.solutions], np.int32)
        alert(self, training.classes, point.solutions)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy; with `soft_labels`, that to be expected of classes drawn with the probabilities y.

        Examples:
            >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
            >>> oddsmith.LogisticRegression().fit(X, y).score(X, y)
            0.5
        """
        if not self.soft_labels:
            return float(super().score(X, y, sample_weight))
        rows, classes, weights = split_soft_labels(check_soft_labels(self, X, y), sample_weight)
        return float(np.average(self.predict(X)[rows] == classes, weights=weights))

    def path(self, X: Any, y: Any, Cs: Any = 100, sample_weight: Any = None) -> CoefficientPath:
        """Returns a `CoefficientPath` in the order of `Cs`, far sooner than by a fit for each.

        `Cs` lists the values of C, or says how many to spread evenly in logarithm from 1e-4 to 1e4. The other
        arguments are those of `fit`. The estimator is unchanged.

        Examples:
            >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
            >>> oddsmith.LogisticRegression().path(X, y, Cs=[0.1, 1, 10]).coefs.shape
            (3, 1, 1)
        """
        constraints.check_parameters(self, _CONSTRAINTS)
        twin, grid, share = clone(self), check_grid(Cs), l1_share(self.penalty, self.l1_ratio)
        training = check_training(twin, X, y, sample_weight)
        require_two_classes(training)
        strengths = [Strength(C, share) for C in grid]
        settings = settings_of(twin, training.classes, strengths)
        with explain_bad_values(self, training.values):
            points = fit_path(problems_of(training, settings), settings, strengths)
        alert(twin, training.classes, (solution for point in points for solution in point.solutions))
        coefficients = np.array([point.coefficients for point in points])
        return CoefficientPath(grid, coefficients[..., 1:], coefficients[..., 0])

    def _warm_coefficients(self, family: Family) -> Floats | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coefficients = self._coefficients()
        shape, expected = coefficients[:, 1:].shape, (max(family.equation_counts), self.n_features_in_)
        if shape != expected:
            raise OddsmithError("warm_start_shape", shape=str(shape), expected=str(expected))
        return coefficients
