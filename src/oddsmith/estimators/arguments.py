"""X, y and weights, checked as scikit-learn checks them.

Its checks cost more than a small fit or a prediction, so input that is plainly sound goes round them.
Whatever is in doubt goes through them, and so raises what scikit-learn raises.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.problem import NotFiniteError
from oddsmith.engine.route import is_large
from oddsmith.errors import OddsmithError

FLOAT_KINDS = (np.dtype(np.float64), np.dtype(np.float32))
_PLAIN_TYPES = (np.ndarray, sparse.csr_array, sparse.csr_matrix)
_SMALL_FRAME_ROWS = 1000  # Beside converting a longer data frame, scikit-learn's checks cost little.


@dataclass(frozen=True)
class TrainingArrays:
    """Checked input. `outcome` is each row's place in `classes`; `weights` includes any class weights."""

    values: Any
    classes: Any
    outcome: Floats
    sample_weight: Floats | None
    weights: Floats | None

    def take(self, rows: Ints) -> "TrainingArrays":
        given, weights = (None if full is None else full[rows] for full in (self.sample_weight, self.weights))
        return TrainingArrays(self.values[rows], self.classes, self.outcome[rows], given, weights)

    @property
    def has_one_class(self) -> bool:
        """Among the rows with any weight, as in a bootstrap resample that missed the rare class."""
        weighted = self.outcome if self.weights is None else self.outcome[self.weights > 0]
        return bool(weighted.min() == weighted.max()) and float(weighted[0]).is_integer()

    @property
    def labels(self) -> Any:
        """Of a soft label, the likelier class."""
        return self.classes[np.rint(self.outcome).astype(np.intp)]


def check_training(
    estimator: Any, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
) -> TrainingArrays:
    """A large X is not searched for NaN here: the first pass of the fit meets any that it holds."""
    if y is None:
        raise OddsmithError("y_is_none", estimator=type(estimator).__name__)
    values = check_values(estimator, X, reset=reset)
    if not is_large(cells=values.size):  # Of a sparse matrix, that is its stored values.
        require_finite(estimator, values)
    if estimator.soft_labels:
        classes, outcome = _soft_labels(estimator, y)
    else:
        classes, outcome = _two_numbers(labels := np.asarray(y)) or _few_labels(labels) or _any_labels(y)
    if len(outcome) != values.shape[0]:
        check_consistent_length(values, outcome)
    if len(classes) < 2:
        raise OddsmithError("y_one_class", label=repr(classes.tolist()[0]))
    given = weights = _check_weights(sample_weight, len(outcome))
    if estimator.class_weight is not None:
        places = outcome.astype(np.intp)
        factors = _class_factors(estimator.class_weight, classes, places, given)
        weights = _check_weights(factors[places] * (1.0 if given is None else given), len(outcome))
    return TrainingArrays(values, classes, outcome, given, weights)


def require_two_classes(training: TrainingArrays) -> None:
    if training.has_one_class:
        raise OddsmithError("y_one_weighted_class")


def check_values(estimator: Any, X: Any, *, reset: bool) -> Any:
    """An array or CSR matrix of float64 or float32, which may still hold NaN."""
    names = getattr(estimator, "feature_names_in_", None)
    plain = X
    if names is not None:
        is_same = not reset and list(getattr(X, "columns", ())) == names.tolist()
        plain = np.asarray(X) if is_same and len(X) < _SMALL_FRAME_ROWS else None
    if type(plain) in _PLAIN_TYPES and plain.ndim == 2 and plain.dtype in FLOAT_KINDS and plain.size:
        if reset:
            estimator.n_features_in_ = plain.shape[1]
        if plain.shape[1] == getattr(estimator, "n_features_in_", None):
            return plain
    return validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=list(FLOAT_KINDS), ensure_all_finite=False
    )


def require_finite(estimator: Any, values: Any) -> None:
    stored = values.data if sparse.issparse(values) else values
    if is_large(cells=stored.size) or not np.isfinite(stored).all():
        assert_all_finite(values, estimator_name=type(estimator).__name__, input_name="X")


@contextmanager
def explain_bad_values(estimator: Any, values: Any) -> Iterator[None]:
    """Where the engine meets a number that is not finite, says what it is in scikit-learn's words."""
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            yield
    except NotFiniteError:
        require_finite(estimator, values)
        raise


def _two_numbers(labels: Any) -> tuple[Any, Floats] | None:
    """The usual outcome, two whole numbers, found without sorting."""
    if labels.ndim != 1 or labels.dtype.kind not in "biuf" or not len(labels):
        return None
    low, high = labels.min(), labels.max()
    is_high = labels == high
    has_two_values = np.count_nonzero(is_high) + np.count_nonzero(labels == low) == len(labels)
    if not (has_two_values and float(low).is_integer() and float(high).is_integer()):
        return None
    return np.array([low, high]), is_high.astype(np.float64)


def _few_labels(labels: Any) -> tuple[Any, Floats] | None:
    """Integers or strings that are plainly classes. scikit-learn warns where more than half of the labels differ."""
    if labels.ndim != 1 or labels.dtype.kind not in "iuU":
        return None
    classes = np.unique(labels)
    return (
        (classes, classes.searchsorted(labels).astype(np.float64))
        if 0 < 2 * len(classes) <= len(labels)
        else None
    )


def _any_labels(y: Any) -> tuple[Any, Floats]:
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes, places = np.unique(labels, return_inverse=True)
    return classes, places.astype(np.float64)


def _soft_labels(estimator: Any, y: Any) -> tuple[Any, Floats]:
    if estimator.class_weight is not None:
        raise OddsmithError("soft_labels_class_weight")
    shares: Floats = column_or_1d(y, dtype=np.float64, warn=True)
    if len(wrong := np.flatnonzero(~((shares >= 0) & (shares <= 1)))):
        raise OddsmithError("y_not_probability", row=int(wrong[0]), value=float(shares[wrong[0]]))
    return np.array([0, 1]), shares


def split_soft_labels(shares: Floats, weights: Any) -> tuple[Ints, Ints, Floats]:
    """Rows, classes and weights for a metric, which knows only classes: 0.7 is 0.7 of class 1 and 0.3 of class 0."""
    count, given = len(shares), _check_weights(weights, len(shares))
    parts = np.array([1 - shares, shares]) * (1.0 if given is None else given)
    return np.tile(np.arange(count), 2), np.repeat([0, 1], count), parts.ravel()


def check_soft_labels(estimator: Any, X: Any, y: Any) -> Floats:
    check_consistent_length(X, y)
    return _soft_labels(estimator, y)[1]


def _check_weights(weights: Any, count: int) -> Floats | None:
    if weights is None:
        return None
    given = np.full(count, weights) if np.isscalar(weights) else weights
    checked: Floats = check_array(given, ensure_2d=False, dtype=float, order="C", input_name="sample_weight")
    if checked.shape != (count,):
        raise OddsmithError("sample_weight_shape", shape=str(checked.shape), rows=count)
    if checked.min() < 0:
        raise OddsmithError("sample_weight_negative", row=int(checked.argmin()), value=float(checked.min()))
    if not checked.any():
        raise OddsmithError("sample_weight_all_zero")
    return checked


def _class_factors(asked: Any, classes: Any, places: Ints, weights: Floats | None) -> Floats:
    if asked != "balanced":
        labels = classes.tolist()
        # A fold may lack a class. But a stray key beside a class that has none is likely a misspelling of it.
        unknown = [repr(label) for label in asked if label not in labels]
        if unknown and any(label not in asked for label in labels):
            raise OddsmithError("class_weight_keys", unknown=unknown, classes=list(map(repr, labels)))
        return np.array([asked.get(label, 1.0) for label in labels], np.float64)
    totals = np.bincount(places, weights, len(classes))
    return np.asarray(np.divide(totals.mean(), totals, out=np.zeros(len(classes)), where=totals > 0))
