"""An estimator's `bounds`, `offset` and `penalty_factors`, as arrays over the engine's columns."""

from numbers import Integral
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.bounds import Bounds
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.fitting.named_limits import bounds_of, check_bound, check_factor


def column_names(estimator: Any) -> list[str]:
    names = getattr(estimator, "feature_names_in_", None)
    return [f"x{index}" for index in range(estimator.n_features_in_)] if names is None else names.tolist()


def column_bounds(estimator: Any) -> Bounds | None:
    """An offset is a column whose coefficient is held at 1, so that every later use of the model adds it too."""
    given, limits = estimator.bounds, list[tuple[Any, Any]]()
    if hasattr(given, "items"):
        given = dict(given.items())
        places = column_places(estimator, list(given))
        limits = [(place, check_bound(*item)) for place, item in zip(places, given.items(), strict=True)]
    elif given is not None:
        limits = [(slice(1, None), check_bound("X", given))]
    if estimator.offset is not None:
        limits.append((column_places(estimator, [estimator.offset]), (1.0, 1.0)))
    return bounds_of(estimator.n_features_in_ + 1, limits) if limits else None


def column_factors(estimator: Any) -> Floats | None:
    given, count = estimator.penalty_factors, estimator.n_features_in_
    if given is None and estimator.offset is None:
        return None
    factors = np.ones(count + 1)
    if given is not None and not hasattr(given, "items"):
        if len(given) != count:
            raise OddsmithError("penalty_factors_length", count=len(given), expected=count)
        given = dict(enumerate(given))
    if given is not None:
        given = dict(given.items())
        factors[column_places(estimator, list(given))] = [check_factor(*item) for item in given.items()]
    if estimator.offset is not None:
        factors[column_places(estimator, [estimator.offset])] = 0.0
    return factors


def column_places(estimator: Any, columns: list[Any]) -> list[int]:
    """Of columns given by name or by number. The engine's column 0 is the intercept."""
    count, names = estimator.n_features_in_, getattr(estimator, "feature_names_in_", None)
    by_name = {} if names is None else {name: place for place, name in enumerate(names.tolist())}
    places = []
    for column in columns:
        if isinstance(column, Integral) and -count <= int(column) < count:
            places.append(int(column) % count + 1)
        elif column in by_name:
            places.append(by_name[column] + 1)
        elif by_name and isinstance(column, str):
            raise unknown_name("column", column, by_name)
        else:
            raise OddsmithError("no_such_feature", column=repr(column), last=count - 1)
    return places
