"""Keeps the columns that a validation splits the rows by out of the automatic predictors."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oddsmith.api.model import Fit
from oddsmith.design.formula import has_dot, parse_formula
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.roles import split_names
from oddsmith.model.recipe import COLUMN_LISTS
from oddsmith.tables.table import match_names


def fit_without_splits(fit: Callable[..., Fit], keywords: Mapping[str, Any], splits: Sequence[str]) -> Fit:
    """Calls `fit` with the `keywords`, and without those of the `splits` that they do not name as predictors."""
    automatic = _automatic(splits, keywords)
    if not keywords["safeguards"]:
        result = fit(**keywords)
        used = list(match_names(automatic, result._fit_result.plan.variables).values())
        return _with_finding(result, Finding("doubtful_predictor", "warning", used, variant="split"))
    try:
        result = fit(**{**keywords, "exclude": [*(keywords["exclude"] or ()), *automatic]})
    except OddsmithError as error:
        # The subgroups of a test file need not be among the training columns.
        if error.code != "unknown_name" or (absent := error.values["name"]) not in automatic:
            raise
        return fit_without_splits(fit, keywords, [name for name in splits if name != absent])
    recipe = result._record.recipe
    left_out = list(match_names(automatic, set(recipe.exclude) - set(recipe.roles.values())).values())
    return _with_finding(result, Finding("column_left_out", "info", left_out, variant="split"))


def _automatic(columns: Sequence[str], keywords: Mapping[str, Any]) -> list[str]:
    """Those that would be predictors only because no option speaks of them."""
    formula = keywords.get("formula")
    if not columns or keywords["features"] is not None or (formula and not has_dot(formula)):
        return []
    listed = [name for use in (*COLUMN_LISTS, "reference") for name in keywords.get(use) or ()]
    named = [*listed, *split_names(listed), *(parse_formula(formula, str, ["."]).spelled if formula else ())]
    return [name for name in dict.fromkeys(columns) if not match_names([name], named)]


def _with_finding(fit: Fit, finding: Finding) -> Fit:
    if finding.columns:
        fit._state.add_finding(finding)
    return fit
