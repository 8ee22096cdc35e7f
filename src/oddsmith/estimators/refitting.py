"""A fitted estimator as a `Fit`: the same objective, written as a recipe and run on the same rows."""

import warnings
from typing import Any

import msgspec
import numpy as np
import polars as pl
from scipy import sparse

from oddsmith.api.fit import fit
from oddsmith.api.model import Fit, Model
from oddsmith.errors import OddsmithError
from oddsmith.estimators.arguments import TrainingArrays
from oddsmith.estimators.column_limits import column_bounds, column_factors, column_names, column_places
from oddsmith.estimators.solving import StoredFit
from oddsmith.estimators.table_classifier import weight_type_of
from oddsmith.messages import say
from oddsmith.model.recipe import Penalty

_MOST_CELLS = 50_000_000  # Of a sparse X, which is written out.
# In probability. A solver's own tolerance leaves less, and other rows nearly always far more.
_SAME_WITHIN, _ROWS_COMPARED = 1e-3, 2000


def refit(estimator: Any, stored: StoredFit, training: TrainingArrays, target: Any) -> Fit:
    if estimator.solver == "liblinear" and estimator.fit_intercept:
        raise OddsmithError("to_fit_liblinear")
    if len(training.outcome) != stored["rows"] or not np.array_equal(training.classes, estimator.classes_):
        raise OddsmithError("to_fit_other_data")
    values, names = training.values, column_names(estimator)
    if sparse.issparse(values) and values.shape[0] * values.shape[1] > _MOST_CELLS:
        raise OddsmithError("to_fit_too_wide", most=_MOST_CELLS)
    values = np.array(values.toarray() if sparse.issparse(values) else values, np.float64)
    table = pl.DataFrame(values, schema=names, orient="row")
    has_names, is_soft = hasattr(estimator, "feature_names_in_"), estimator.soft_labels
    outcome = pl.Series(
        target if isinstance(target, str) else "y",
        (training.outcome if is_soft else training.labels).tolist(),
    )
    options = _outcome_options(estimator, training) | _column_options(estimator, names, stored["C"])
    if np.isfinite(stored["C"]):
        options["penalty"] = _penalty(stored, training)
    else:
        options["method"] = "ml"
    fitted = fit(table if has_names else values, outcome, safeguards=False, letter_case="keep", **options)
    _check_same(estimator, fitted, table.head(_ROWS_COMPARED), values[:_ROWS_COMPARED])
    if estimator.class_weight is not None:
        warnings.warn(say("warning.to_fit_class_weight"), stacklevel=3)
    return fitted


def _outcome_options(estimator: Any, training: TrainingArrays) -> dict[str, Any]:
    classes, options = training.classes.tolist(), dict[str, Any]()
    if estimator.soft_labels:
        options["soft_labels"] = True
    elif len(estimator.intercept_) == 1:
        options["event"] = classes[1]
    else:
        options["multiclass"] = "softmax" if estimator._is_softmax else "ovr"
    if (weights := training.sample_weight) is not None:
        options |= {"weights": weights, "weight_type": weight_type_of(weights)}
    if isinstance(asked := estimator.class_weight, dict):
        asked = {label: weight for label, weight in asked.items() if label in classes}
    return options | {"class_weight": asked}


def _column_options(estimator: Any, names: list[str], C: float) -> dict[str, Any]:
    offset = None if estimator.offset is None else names[column_places(estimator, [estimator.offset])[0] - 1]
    places = {name: place for place, name in enumerate(names, 1) if name != offset}
    options: dict[str, Any] = {"features": list(places), "offset": offset}
    if not estimator.fit_intercept:
        options["formula"] = "~ . - 1"
    if estimator.bounds is not None and (bounds := column_bounds(estimator)):
        pairs = {name: (bounds.low[place], bounds.high[place]) for name, place in places.items()}
        options["bounds"] = {name: pair for name, pair in pairs.items() if np.isfinite(pair).any()}
    if np.isfinite(C) and (factors := column_factors(estimator)) is not None:
        options["penalty_factors"] = {name: factors[at] for name, at in places.items() if factors[at] != 1}
    return options


def _penalty(stored: StoredFit, training: TrainingArrays) -> Penalty:
    """C is on the summed loss, and a strength on the mean."""
    total = stored["rows"] if training.weights is None else training.weights.sum()
    strength, share = float(1 / (stored["C"] * total)), float(stored["l1_ratio"])
    if share in (0, 1):
        return Penalty("lasso" if share else "ridge", strength, standardise=False)
    return Penalty("elasticnet", strength, share, standardise=False)


def _check_same(estimator: Any, fitted: Fit, table: pl.DataFrame, values: Any) -> None:
    """Before any correction for class weights. The classes may be in another order, so each row is sorted."""
    uncorrected = Model(msgspec.structs.replace(fitted._record, calibration=[]))
    ours = (
        uncorrected.predict(table, intervals=False)
        .select(fitted._record.family.probability_columns)
        .to_numpy()
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The array has lost its names.
        theirs = estimator.predict_proba(values)[:, -ours.shape[1] :]
    if np.abs(np.sort(ours) - np.sort(theirs)).max() > _SAME_WITHIN:
        raise OddsmithError("to_fit_other_data")
