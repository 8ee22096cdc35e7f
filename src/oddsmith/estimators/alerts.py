"""What a fit must not keep to itself. Each warning begins as scikit-learn's does, so that filters still match."""

import warnings
from collections.abc import Iterable
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from oddsmith.engine.solvers.solution import Solution
from oddsmith.errors import OddsmithError
from oddsmith.estimators.column_limits import column_names
from oddsmith.estimators.solving import ONE_CLASS, FitStatus
from oddsmith.families import family_for
from oddsmith.messages import Message


class SeparationWarning(ConvergenceWarning):  # type: ignore[misc]
    """The `ConvergenceWarning` that an unpenalised fit has no optimum: somewhere the classes divide perfectly.

    Examples:
        >>> import warnings, oddsmith.estimators
        >>> with warnings.catch_warnings(action="ignore", category=oddsmith.estimators.SeparationWarning):
        ...     model = oddsmith.LogisticRegression(None).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    """


class AliasingWarning(UserWarning):
    """The warning that an unpenalised fit gave 0 to a column that is constant or repeats others.

    Examples:
        >>> import warnings, oddsmith.estimators
        >>> with warnings.catch_warnings(action="ignore", category=oddsmith.estimators.AliasingWarning):
        ...     model = oddsmith.LogisticRegression(None).fit([[0, 0], [1, 2], [2, 4], [3, 6]], [0, 1, 0, 1])
    """


def separation_advice(estimator: Any, classes: Any) -> list[Message | None]:
    if estimator.penalty_factors is not None:
        return [Message("advice.factors_above_zero")]
    has_firth = family_for(list(map(str, classes)), "softmax").supports("firth")
    has_firth &= estimator.bounds is None and not estimator.soft_labels
    return [Message("advice.finite_c"), Message("advice.or_firth") if has_firth else None]


def convergence_advice(estimator: Any) -> list[Message | None]:
    """With penalty=None, C has no effect."""
    more = Message(
        "advice.more_iterations" if estimator.penalty is not None else "advice.more_iterations_only"
    )
    return [more, None if estimator.solver == "auto" else Message("advice.or_auto_solver")]


def require_optimum(estimator: Any, status: FitStatus, classes: Any) -> None:
    """`summary` and `to_fit` need coefficients that minimise the objective."""
    if status == "separated":
        raise OddsmithError("summary_separated", *separation_advice(estimator, classes))
    if status == "unconverged":
        raise OddsmithError("summary_unconverged", *convergence_advice(estimator))
    if status != "converged":
        raise OddsmithError(f"summary_{status}")


def alert(estimator: Any, classes: Any, solutions: Iterable[Solution]) -> None:
    """Gives each kind of warning at most once, however many folds and strengths share it."""
    messages: dict[type[Warning], Message] = {}
    for solution in solutions:
        if solution.aliased:
            columns = _names(estimator, solution.aliased)
            messages[AliasingWarning] = Message("warning.aliased", columns=columns)
        if solution.separation is ONE_CLASS:
            messages[SeparationWarning] = Message("warning.one_weighted_class")
        elif solution.separation is not None:
            columns = _names(estimator, solution.separation.columns)
            key = "warning.separated_by" if columns else "warning.separated"
            messages[SeparationWarning] = Message(
                key, *separation_advice(estimator, classes), columns=columns
            )
        elif not solution.converged:
            key = f"warning.unconverged.{estimator.solver}"
            messages[ConvergenceWarning] = Message(
                key, *convergence_advice(estimator), count=solution.iterations
            )
    for category, message in messages.items():
        warnings.warn(message.text(), category, stacklevel=3)


def _names(estimator: Any, columns: Iterable[int]) -> list[str]:
    names = column_names(estimator)
    return [names[column - 1] for column in columns]
