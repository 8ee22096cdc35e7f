"""The values that each parameter of an estimator may take."""

import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np

from oddsmith.engine.solvers.dispatch import SolverName
from oddsmith.errors import OddsmithError
from oddsmith.messages import Message


class InvalidParameterError(OddsmithError, TypeError):
    """Both a ValueError and a TypeError, as scikit-learn's error of this name is."""


class Constraint(NamedTuple):
    accepts: Callable[[Any], bool]
    wording: Message


Constraints: TypeAlias = dict[str, Constraint]


def one_of(
    *options: str | None, also: Callable[[Any], bool] | None = None, kind: str = "choice"
) -> Constraint:
    """`also` tests for any other values, which the phrase `kind` then mentions."""

    def accepts(value: Any) -> bool:
        return (isinstance(value, str | None) and value in options) or bool(also and also(value))

    return Constraint(accepts, Message(f"constraint.{kind}", options=list(map(repr, options))))


def _named(kind: str, accepts: Callable[[Any], bool]) -> Constraint:
    return Constraint(accepts, Message(f"constraint.{kind}"))


def _or_none(inner: Constraint) -> Constraint:
    return Constraint(
        lambda value: value is None or inner.accepts(value), Message("constraint.or_none", kind=inner.wording)
    )


def _is_real(value: Any) -> bool:
    return isinstance(value, (float, int, Real))  # The abstract class alone is ten times slower.


def _is_count(value: Any) -> bool:
    return isinstance(value, (int, Integral)) and int(value) >= 0


def _is_array(value: Any) -> bool:
    return (hasattr(value, "__len__") or hasattr(value, "__array__")) and not np.isscalar(value)


def _is_splitter(value: Any) -> bool:
    is_given = hasattr(value, "split") or isinstance(value, Iterable)
    return (is_given and not isinstance(value, str)) or (_is_count(value) and value >= 2)


def _is_seed(value: Any) -> bool:
    return isinstance(value, np.random.RandomState) or (_is_count(value) and value < 2**32)


BOOLEAN = _named("boolean", lambda value: isinstance(value, bool | np.bool_))
STRENGTH = _named("strength", lambda value: _is_real(value) and value > 0)
SHARE = _or_none(_named("share", lambda value: _is_real(value) and 0 <= value <= 1))
GRID = _named("grid", lambda value: (_is_count(value) and value > 0) or _is_array(value))
ARRAY = _or_none(_named("array", _is_array))
SPLITTER = _or_none(_named("splitter", _is_splitter))
_POSITIVE = _named("positive", lambda value: _is_real(value) and 0 < value < math.inf)


def or_warn(inner: Constraint) -> Constraint:
    """With scikit-learn's mark for a default that is to change, which arrives with `**other.get_params()`."""
    return inner._replace(accepts=lambda value: is_warn(value) or inner.accepts(value))


def is_warn(value: Any) -> bool:
    return isinstance(value, str) and value == "warn"


def penalties(*others: None) -> Constraint:
    """With scikit-learn's own default, "deprecated", which arrives with `**other.get_params()`."""
    return one_of("auto", "l1", "l2", "elasticnet", *others, also=one_of("deprecated").accepts)


SHARED: Constraints = {
    "dual": BOOLEAN,
    "tol": _named("tolerance", lambda value: _is_real(value) and 0 <= value < math.inf),
    "fit_intercept": BOOLEAN,
    "intercept_scaling": _POSITIVE,
    "class_weight": one_of("balanced", None, also=lambda value: isinstance(value, dict), kind="dict"),
    "random_state": _or_none(_named("seed", _is_seed)),
    "solver": one_of(*get_args(SolverName)),
    "max_iter": _named("count", _is_count),
    "verbose": _named("count", lambda value: _is_count(value) or BOOLEAN.accepts(value)),
    "n_jobs": _or_none(_named("integer", lambda value: isinstance(value, Integral))),
    "multi_class": one_of("auto", "multinomial", "ovr"),
    "learning_rate": _or_none(_POSITIVE),
    "bounds": _or_none(_named("bounds", lambda value: isinstance(value, str) or _is_array(value))),
    "offset": _or_none(_named("column", lambda value: isinstance(value, str | Integral))),
    "penalty_factors": _or_none(_named("by_column", _is_array)),
    "soft_labels": BOOLEAN,
}


def check_parameters(estimator: Any, constraints: Constraints) -> None:
    for name, (accepts, kind) in constraints.items():
        if not accepts(value := getattr(estimator, name)):
            owner = type(estimator).__name__
            raise InvalidParameterError(
                "invalid_parameter", name=name, estimator=owner, kind=kind, value=repr(value)
            )
