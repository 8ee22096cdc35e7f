"""What to write here in place of a keyword, a value or an attribute of scikit-learn's."""

from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.messages import Message

_KEYWORDS = {"C", "l1_ratio", "random_state", "sample_weight", "multi_class", "fit_intercept"}
_KEYWORDS |= {"solver", "max_iter", "tol", "n_jobs"}
_PENALTIES = ("l1", "l2", "none")
_ATTRIBUTES = ("predict_proba", "coef_", "intercept_", "classes_", "score", "fit")


def refuse_habits(keywords: dict[str, Any], penalty: Any = None) -> None:
    if isinstance(penalty, str) and penalty.lower() in _PENALTIES:
        raise _habit(penalty.lower(), f'penalty="{penalty}"')
    for name in keywords:
        if name in _KEYWORDS:
            raise _habit(name, f"{name}=")


def missing_attribute(model: object, name: str) -> Any:
    """For `__getattr__`. Any other name is looked up again, which raises Python's own error."""
    if name in _ATTRIBUTES:
        raise AttributeError(str(_habit(name, f".{name}")))
    return object.__getattribute__(model, name)


def _habit(key: str, written: str) -> OddsmithError:
    return OddsmithError("habit", Message(f"habit.{key}"), name=written)
