"""Logistic regression that its user can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddsmith.errors import OddsmithError
from oddsmith.language import set_language
from oddsmith.messages import Option
from oddsmith.version import __version__

if TYPE_CHECKING:
    from oddsmith.api.fit import fit
    from oddsmith.api.fit_result import Fit
    from oddsmith.api.model import Model, load
    from oddsmith.api.scorecard import scorecard
    from oddsmith.estimators import LogisticRegression, LogisticRegressionCV
    from oddsmith.findings import Finding
    from oddsmith.model.recipe import Binning, Penalty, Scaling
    from oddsmith.tables.load import read
    from oddsmith.tables.types import ReadOptions

# Each name is imported at first use, so that `import oddsmith` and `--help` are instant.
_HOMES = {
    "Binning": "model.recipe",
    "Finding": "findings",
    "Fit": "api.fit_result",
    "LogisticRegression": "estimators",
    "LogisticRegressionCV": "estimators",
    "Model": "api.model",
    "Penalty": "model.recipe",
    "ReadOptions": "tables.types",
    "Scaling": "model.recipe",
    "fit": "api.fit",
    "load": "api.model",
    "read": "tables.load",
    "scorecard": "api.scorecard",
}

__all__ = [
    "Binning",
    "Finding",
    "Fit",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Model",
    "OddsmithError",
    "Option",
    "Penalty",
    "ReadOptions",
    "Scaling",
    "__version__",
    "fit",
    "load",
    "read",
    "scorecard",
    "set_language",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"oddsmith.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
