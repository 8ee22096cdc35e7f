"""An estimator's parameters: which values and combinations are allowed, and what they ask of the engine."""

import warnings
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Hidden, Interval, StrOptions

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.solvers.dispatch import Solver, SolverName
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import OddsmithError
from oddsmith.families import Family, family_for

# In the form that scikit-learn validates, so that a bad value raises its InvalidParameterError.
SHARED_CONSTRAINTS: dict[str, list[Any]] = {
    # "deprecated" is scikit-learn's own default, which arrives with `**other.get_params()`.
    "penalty": [StrOptions({"auto", "l1", "l2", "elasticnet"}), None, Hidden(StrOptions({"deprecated"}))],
    "dual": ["boolean"],
    "tol": [Interval(Real, 0, None, closed="left")],
    "fit_intercept": ["boolean"],
    "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
    "class_weight": [dict, StrOptions({"balanced"}), None],
    "random_state": ["random_state"],
    "solver": [StrOptions(set(get_args(SolverName)))],
    "max_iter": [Interval(Integral, 0, None, closed="left")],
    "verbose": ["verbose"],
    "n_jobs": [None, Integral],
    "multi_class": [StrOptions({"auto", "multinomial", "ovr"})],
    "learning_rate": [Interval(Real, 0, None, closed="neither"), None],
}


@dataclass(frozen=True)
class Strength:
    """The penalty is (l1_ratio * |b| + (1 - l1_ratio) * b² / 2) / C, beside the summed loss."""

    C: float
    l1_ratio: float


@dataclass(frozen=True)
class Settings:
    """`intercept_scaling` is set where the intercept is penalised, as the slope of a column of that value."""

    solver: Solver
    intercept: bool
    intercept_scaling: float | None
    family: Family


def family_of(estimator: Any, classes: Any) -> Family:
    return family_for(list(map(str, classes)), "ovr" if estimator.multi_class == "ovr" else "softmax")


def settings_of(estimator: Any, classes: Any, strengths: list[Strength]) -> Settings:
    method, is_liblinear = estimator.solver, estimator.solver == "liblinear"
    for strength in strengths:
        _check_supported(method, estimator.dual, strength)
    family = family_of(estimator, classes)
    if is_liblinear and family.loss != BERNOULLI:
        raise OddsmithError(
            "The 'liblinear' solver does not support multiclass classification (n_classes >= 3). Use another "
            'solver, or pass multi_class="ovr".'
        )
    is_random = (method in ("sag", "saga") or estimator.dual) and estimator.random_state is not None
    seed = int(check_random_state(estimator.random_state).randint(2**31 - 1)) if is_random else 0
    stopping = Stopping(distance=estimator.tol, max_iterations=estimator.max_iter)
    return Settings(
        Solver(method, stopping, estimator.learning_rate, estimator.dual, seed),
        bool(estimator.fit_intercept),
        estimator.intercept_scaling if is_liblinear and estimator.fit_intercept else None,
        family,
    )


def _check_supported(method: str, dual: bool, strength: Strength) -> None:
    share = 0 if np.isinf(strength.C) else strength.l1_ratio
    if share > 0 and method not in ("auto", "liblinear", "saga"):
        kind = "l1" if share == 1 else "elasticnet"
        problem = f"Solver {method} supports only 'l2' or None penalties, got {kind} penalty."
    elif dual and method != "liblinear":
        raise OddsmithError(f"Solver {method} supports only dual=False, got dual=True.")
    elif method != "liblinear":
        return
    elif 0 < share < 1:
        problem = "Only 'saga' solver supports elasticnet penalty, got solver=liblinear."
    elif np.isinf(strength.C):
        problem = "C=np.inf or penalty=None is not supported for the liblinear solver."
    elif dual and share:
        raise OddsmithError("The l1 penalty has no dual solver. Pass dual=False.")
    else:
        return
    raise OddsmithError(f'{problem} The default, solver="auto", takes every penalty.')


def l1_share(penalty: str | None, l1_ratio: float | None) -> float:
    """A penalty given by name overrules `l1_ratio`, as in scikit-learn."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise OddsmithError("l1_ratio must be specified when penalty is elasticnet.")
    if penalty not in ("l1", "l2"):
        return float(l1_ratio or 0.0)
    share = float(penalty == "l1")
    if l1_ratio and l1_ratio != share:
        warnings.warn(
            f"Inconsistent values: penalty={penalty} with l1_ratio={l1_ratio}. The l1_ratio parameter is only "
            f"used when penalty is 'elasticnet'. Got (penalty={penalty}).",
            UserWarning,
            stacklevel=4,
        )
    return share


def check_grid(Cs: Any) -> Floats:
    """Values of C, from a list of them or from how many are wanted."""
    grid = np.logspace(-4, 4, int(Cs)) if isinstance(Cs, Integral) else np.asarray(Cs, dtype=np.float64)
    if grid.ndim != 1 or not len(grid) or not (grid > 0).all():
        raise OddsmithError(f"Cs must be a count or a list of numbers above 0, not {Cs!r}.")
    return grid
