"""What to write here in place of a keyword, a value, an attribute or a call of another library's."""

from collections.abc import Iterable
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.messages import Message

_KEYWORDS = {"C", "l1_ratio", "random_state", "sample_weight", "multi_class", "fit_intercept"}
_KEYWORDS |= {"solver", "max_iter", "tol", "n_jobs"}
_PENALTIES = ("l1", "l2", "none")
_ATTRIBUTES = ("predict_proba", "coef_", "intercept_", "classes_", "score", "fit")
_STATSMODELS_ATTRIBUTES = {
    "params": '.coefficients()["estimate"]',
    "bse": '.coefficients()["std_error"]',
    "tvalues": '.coefficients()["z"]',
    "pvalues": '.coefficients()["p_value"]',
    "conf_int": '.coefficients()[["ci_low", "ci_high"]]',
    "aic": '.statistics()["aic"]',
    "bic": '.statistics()["bic"]',
    "deviance": '.statistics()["deviance"]',
    "llf": '.statistics()["log_likelihood"]',
    "llnull": '.statistics()["null_log_likelihood"]',
    "nobs": '.statistics()["observations"]',
    "llr": '.model_test()["statistic"]',
    "llr_pvalue": '.model_test()["p_value"]',
    "prsquared": '.pseudo_r2()["mcfadden"]',
    "fittedvalues": '.predict(data)["probability"]',
    "resid_pearson": '.influence()["pearson"]',
    "resid_dev": '.influence()["deviance"]',
    "resid_deviance": '.influence()["deviance"]',
    "get_influence": ".influence()",
    "get_margeff": ".marginal_effects()",
    "pred_table": ".evaluate(data).confusion",
}


def refuse_habits(keywords: Iterable[str], penalty: Any = None) -> None:
    if isinstance(penalty, str) and penalty.lower() in _PENALTIES:
        raise _habit(penalty.lower(), f'penalty="{penalty}"')
    for name in keywords:
        if name in _KEYWORDS:
            raise _habit(name, f"{name}=")
        if name == "family":
            raise OddsmithError("no_family_option")


def refuse_other_orders(data: Any, target: Any) -> None:
    """R and statsmodels take the formula, or the outcome, before the table."""
    shape: tuple[int, ...] = getattr(target, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        if isinstance(data, str) and "~" in data:
            raise OddsmithError("formula_needs_keyword", formula=data)
        if getattr(data, "shape", None) in ((shape[0],), (shape[0], 1)):
            raise OddsmithError("outcome_before_table")


def is_formula_for_target(error: OddsmithError, target: Any) -> bool:
    """Known only once no column has that name, since a name may hold a tilde too."""
    is_absent = error.code == "unknown_name" and isinstance(target, str) and error.values["name"] == target
    return is_absent and "~" in target


def missing_attribute(model: object, name: str) -> Any:
    """For `__getattr__`. Any other name is looked up again, which raises Python's own error."""
    if name in _ATTRIBUTES:
        raise AttributeError(str(_habit(name, f".{name}")))
    if ours := _STATSMODELS_ATTRIBUTES.get(name):
        raise AttributeError(str(Message("habit.statsmodels", name=name, ours=ours)))
    return object.__getattribute__(model, name)


def _habit(key: str, written: str) -> OddsmithError:
    return OddsmithError("habit", Message(f"habit.{key}"), name=written)
