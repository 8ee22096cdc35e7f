"""What a fit must not keep to itself. Each warning begins as scikit-learn's does, so that filters still match."""

import warnings
from collections.abc import Iterable
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from oddsmith.engine.solvers.solution import Solution
from oddsmith.errors import list_text

_STOCHASTIC = "The max_iter was reached which means the coef_ did not converge."
_UNCONVERGED = {
    "liblinear": "Liblinear failed to converge, increase the number of iterations.",
    "newton-cholesky": "Newton solver did not converge after {count} iterations.",
    "sag": _STOCHASTIC,
    "saga": _STOCHASTIC,
    "auto": "The solver failed to converge after {count} iterations.",
    "gd": "gd failed to converge after {count} iterations. Standardise the columns, or change learning_rate.",
}


class SeparationWarning(ConvergenceWarning):  # type: ignore[misc]
    """Without a penalty these classes can be told apart perfectly somewhere, so no optimum exists."""


class AliasingWarning(UserWarning):
    """Without a penalty a column that repeats others has no coefficient of its own."""


def column_names(estimator: Any) -> list[str]:
    names = getattr(estimator, "feature_names_in_", None)
    return [f"x{index}" for index in range(estimator.n_features_in_)] if names is None else names.tolist()


def alert(estimator: Any, results: Iterable[Solution]) -> None:
    """Each kind of warning at most once, however many folds and strengths share it."""
    found: dict[type[Warning], str] = {}
    for result in results:
        if result.aliased:
            found[AliasingWarning] = (
                f"These columns are constant or repeat earlier ones: {_named(estimator, result.aliased)}. Their "
                "coefficients are set to 0, which changes no prediction. A finite C would share them out."
            )
        if result.separation is not None:
            columns = result.separation.columns
            by = f" by {_named(estimator, columns)}" if columns else ""
            found[SeparationWarning] = (
                f"The classes are separated{by}, so some coefficients are infinite and coef_ is only where the "
                "search stopped. Pass a finite C, or use oddsmith.fit, which applies Firth's method."
            )
        elif not result.converged:
            found[ConvergenceWarning] = _unconverged(estimator.solver, result.iterations)
    for kind, message in found.items():
        warnings.warn(message, kind, stacklevel=3)


def _named(estimator: Any, columns: Iterable[int]) -> str:
    names = column_names(estimator)
    return list_text(names[column - 1] for column in columns)


def _unconverged(method: str, count: int) -> str:
    opening = _UNCONVERGED.get(method, method + " failed to converge after {count} iterations.")
    instead = "" if method == "auto" else ' Or use solver="auto".'
    return f"{opening.format(count=count)} Increase the number of iterations (max_iter) or lower C.{instead}"
