"""Brings the state of an estimator that release 0.1.0 pickled up to date."""

import sys
from collections.abc import Mapping
from inspect import Parameter
from types import ModuleType, SimpleNamespace
from typing import Any

from oddsmith.estimators.solving import PathPoint

# The internal classes that those pickles name. Only their attributes are read, so a namespace stands in.
# A separated fit also names `Separation`, and perhaps `PureLevel`, in `oddsmith.engine.separation`. Those two
# must keep their names and their module, or else be added here.
_RELEASED_CLASSES = {
    "oddsmith.estimators.posing": "Solution",
    "oddsmith.estimators.settings": "Strength",
    "oddsmith.engine.penalised.problem": "Result",
}

for _module, _name in _RELEASED_CLASSES.items():
    setattr(sys.modules.setdefault(_module, ModuleType(_module)), _name, SimpleNamespace)


def migrate(state: dict[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """Any of the constructor's `parameters` that are newer than the pickle take their defaults."""
    if "_solution" in state:
        old = state.pop("_solution")
        point = PathPoint(old.coefficients, old.results, old.strength, old.rows)
        state["_stored_fit"] = point.for_storage(keeps_coefficients=True)
    defaults = {name: one.default for name, one in parameters.items() if one.default is not Parameter.empty}
    return defaults | state
