"""Brings the state of an estimator that release 0.1.0 pickled up to date."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from oddsmith.estimators.solving import StoredFit, status_of

# The internal classes that those pickles name. Only their attributes are read, so a namespace stands in.
_RELEASED_CLASSES = {
    "oddsmith.estimators.posing": "Solution",
    "oddsmith.estimators.settings": "Strength",
    "oddsmith.engine.penalised.problem": "Result",
}

for _module, _name in _RELEASED_CLASSES.items():
    setattr(sys.modules.setdefault(_module, ModuleType(_module)), _name, SimpleNamespace)


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    if "_solution" in state:
        solution = state.pop("_solution")
        state["_stored_fit"] = StoredFit(
            coefficients=solution.coefficients,
            C=solution.strength.C,
            l1_ratio=solution.strength.l1_ratio,
            rows=solution.rows,
            status=status_of(solution.results),
        )
    return state
