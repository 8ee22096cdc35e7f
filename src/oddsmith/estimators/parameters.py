"""An estimator's parameters: which combinations are allowed, and what they ask of the engine."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.bounds import Bounds
from oddsmith.engine.solvers.dispatch import Solver
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import OddsmithError
from oddsmith.estimators.column_limits import column_bounds, column_factors
from oddsmith.families import Family, family_for
from oddsmith.messages import Message, say


@dataclass(frozen=True)
class Strength:
    """The penalty is (l1_ratio * |b| + (1 - l1_ratio) * b² / 2) / C, beside the summed loss."""

    C: float
    l1_ratio: float


@dataclass(frozen=True)
class Settings:
    """What the engine is asked for. With `intercept_scaling`, the intercept is penalised as such a column's slope."""

    solver: Solver
    intercept: bool
    intercept_scaling: float | None
    family: Family
    bounds: Bounds | None
    factors: Floats | None

    @property
    def has_free_intercept(self) -> bool:
        return self.intercept and not self.intercept_scaling


def settings_of(estimator: Any, classes: Any, strengths: list[Strength]) -> Settings:
    method, is_liblinear = estimator.solver, estimator.solver == "liblinear"
    for strength in strengths:
        _check_supported(method, estimator.dual, strength)
    family = family_for(list(map(str, classes)), "ovr" if estimator.multi_class == "ovr" else "softmax")
    if is_liblinear and family.loss != BERNOULLI:
        raise OddsmithError("liblinear_multiclass")
    is_random = (method in ("sag", "saga") or estimator.dual) and estimator.random_state is not None
    seed = int(check_random_state(estimator.random_state).randint(2**31 - 1)) if is_random else 0
    stopping = Stopping(distance=estimator.tol, max_iterations=estimator.max_iter)
    solver = Solver(method, stopping, estimator.learning_rate, estimator.dual, seed)
    scaling = estimator.intercept_scaling if is_liblinear and estimator.fit_intercept else None
    bounds, factors = column_bounds(estimator), column_factors(estimator)
    if (bounds or factors is not None) and method != "auto":
        raise OddsmithError("limits_need_auto", solver=method)
    if bounds and family.loss.equations > 1:
        raise OddsmithError("bounds_softmax")
    return Settings(solver, bool(estimator.fit_intercept), scaling, family, bounds, factors)


def _check_supported(method: str, dual: bool, strength: Strength) -> None:
    share = 0 if np.isinf(strength.C) else strength.l1_ratio
    use_auto = Message("advice.auto_solver")
    if share > 0 and method not in ("auto", "liblinear", "saga"):
        penalty = "l1" if share == 1 else "elasticnet"
        raise OddsmithError("solver_l2_only", use_auto, solver=method, penalty=penalty)
    if dual and method != "liblinear":
        raise OddsmithError("solver_no_dual", solver=method)
    if method == "liblinear" and 0 < share < 1:
        raise OddsmithError("liblinear_elasticnet", use_auto)
    if method == "liblinear" and np.isinf(strength.C):
        raise OddsmithError("liblinear_unpenalised", use_auto)
    if dual and share:
        raise OddsmithError("l1_no_dual")


def l1_share(penalty: str | None, l1_ratio: float | None) -> float:
    """A penalty given by name overrules `l1_ratio`, as in scikit-learn."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise OddsmithError("l1_ratio_missing")
    if penalty == "elasticnet" and l1_ratio == 0:
        warnings.warn(say("warning.elasticnet_is_ridge"), stacklevel=3)
    if penalty not in ("l1", "l2"):
        return float(l1_ratio or 0.0)
    share = 1.0 if penalty == "l1" else 0.0
    if l1_ratio and l1_ratio != share:
        warnings.warn(say("warning.l1_ratio_ignored", penalty=penalty, l1_ratio=l1_ratio), stacklevel=3)
    return share


def check_grid(Cs: Any) -> Floats:
    """Values of C, from a list of them or from how many are wanted."""
    grid = np.logspace(-4, 4, int(Cs)) if isinstance(Cs, Integral) else np.asarray(Cs, dtype=np.float64)
    if grid.ndim != 1 or not len(grid) or not (grid > 0).all():
        raise OddsmithError("invalid_cs", value=repr(Cs))
    return grid
