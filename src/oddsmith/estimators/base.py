"""What the two estimators share: keeping a solution, predicting from it, and summarising it."""

import copy
import inspect
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
import sklearn
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.alerts import require_optimum
from oddsmith.estimators.arguments import (
    FLOAT_KINDS,
    TrainingArrays,
    check_training,
    check_values,
    require_finite,
)
from oddsmith.estimators.migrations import migrate
from oddsmith.estimators.solving import PathPoint, StoredFit
from oddsmith.messages import say

if TYPE_CHECKING:
    import polars as pl

    from oddsmith.api.model import Fit

_BOTH_SIDES: dict[Any, Floats] = {kind: np.array([-1, 1], kind) for kind in FLOAT_KINDS}


def dense(values: Any) -> Any:
    return values.toarray() if sparse.issparse(values) else values


class LogisticClassifier(LogisticRegression):  # type: ignore[misc]
    """A linear classifier with scikit-learn's shapes: one equation for two classes, and else one for each.

    It derives from scikit-learn's class because other libraries ask `isinstance`, and uses none of its solvers.
    """

    coef_: Any
    intercept_: Any
    classes_: Any
    _stored_fit: StoredFit
    set_callbacks = property()  # Absent, since only scikit-learn's own solver calls back.

    def __getstate__(self) -> dict[str, Any]:
        """sklearn2pmml reads the pickle, and needs to be told which class, of which version, this stands in for."""
        state = {**super().__getstate__(), "_sklearn_version": sklearn.__version__}
        # It would take two classes under "multinomial" for a softmax, so it is left to refuse those.
        if self.multi_class != "multinomial" or self._is_softmax:
            state["pmml_base_class_"] = f"{LogisticRegression.__module__}.{LogisticRegression.__name__}"
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {name: value for name, value in state.items() if name != "pmml_base_class_"}
        super().__setstate__(migrate(state, inspect.signature(type(self)).parameters))

    def _keep(self, classes: Any, point: PathPoint, kind: Any) -> None:
        self.classes_ = classes
        self._stored_fit = point.for_storage(keeps_coefficients=kind != np.float64)
        self._set_coefficients(point.coefficients.astype(kind))
        histories = [np.array(solution.history) for solution in point.solutions]
        self.history_ = histories[0] if len(histories) == 1 else histories
        for history in histories if self.verbose else ():
            for iteration, objective in enumerate(history):
                print(say("estimator.iteration", iteration=iteration, objective=objective))

    def _set_coefficients(self, coefficients: Floats) -> None:
        self.coef_, self.intercept_ = coefficients[:, 1:].copy(), coefficients[:, 0].copy()

    def _coefficients(self) -> Floats:
        """A row for each equation, with its intercept first."""
        slopes = np.atleast_2d(dense(self.coef_))
        intercepts = np.broadcast_to(self.intercept_ if self.fit_intercept else 0.0, len(slopes))
        return np.column_stack([intercepts, slopes]).astype(np.float64)

    def _scores(self, X: Any) -> Floats:
        """A column for each equation."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        values, slopes = check_values(self, X, reset=False), self.coef_
        if sparse.issparse(slopes):
            require_finite(self, values)
            return np.asarray(dense(values @ slopes.T) + self.intercept_)
        with np.errstate(invalid="ignore"):
            scores: Floats = values @ slopes.T + self.intercept_
        # NaN and infinity reach the scores, which are fewer to search.
        if not np.isfinite(scores).all():
            require_finite(self, values)
        return scores[:, None] if scores.ndim == 1 else scores

    def decision_function(self, X: Any) -> Floats:
        """Returns the second class's log-odds, shape (n,); with more classes, a score for each, shape (n, K).

        Examples:
            >>> oddsmith.LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1]).decision_function([[2]])
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Any:
        """Returns the likeliest of `classes_` for each row, shape (n,).

        Examples:
            >>> oddsmith.LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1]).predict([[0], [3]])
            array([0, 1])
        """
        places = self._likeliest(self._scores(X))
        return self.classes_.take(places)

    @staticmethod
    def _likeliest(scores: Floats) -> Any:
        return scores[..., 0] > 0 if scores.shape[-1] == 1 else scores.argmax(axis=-1)

    def predict_proba(self, X: Any) -> Floats:
        """Returns each row's probability of each of `classes_`, shape (n, K).

        Examples:
            >>> oddsmith.LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1]).predict_proba([[2]])
        """
        return np.asarray(softmax(self._scores(X), axis=1)) if self._is_softmax else self._predict_proba_lr(X)

    @property
    def _is_softmax(self) -> bool:
        return len(getattr(self, "classes_", ())) > 2 and self.multi_class != "ovr"

    def _predict_proba_lr(self, X: Any) -> Floats:
        """Each equation read as a separate model, under the name that scikit-learn's classifiers give this."""
        scores = self._scores(X)
        if scores.shape[1] == 1:
            return np.asarray(expit(scores * _BOTH_SIDES[scores.dtype]))
        return np.asarray(softmax(log_expit(scores), axis=1))

    def predict_log_proba(self, X: Any) -> Floats:
        """Returns the logarithms of `predict_proba`, which stay finite where the probabilities round to zero.

        Examples:
            >>> oddsmith.LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1]).predict_log_proba([[2]])
        """
        return self._log_probabilities(self._scores(X))

    def _log_probabilities(self, scores: Floats) -> Floats:
        if scores.shape[-1] == 1:
            return np.asarray(log_expit(scores * _BOTH_SIDES[scores.dtype]))
        return np.asarray(log_softmax(log_expit(scores) if self.multi_class == "ovr" else scores, axis=-1))

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        weight_type: Literal["frequency", "sampling"] = "frequency",
        level: float = 0.95,
    ) -> "pl.DataFrame":
        """Returns the coefficient table of `oddsmith.fit`, from the data that this estimator was fitted on.

        It has a row for each coefficient, with `term`, `estimate`, `std_error`, `p_value`, limits and odds ratios.
        Without a penalty it has standard errors, p-values and intervals. A ridge has approximate posterior
        intervals and no p-values; a lasso or elastic net has estimates alone.

        Args:
            X: The rows given to `fit`. Any others are refused. As a data frame, they name the terms.
            y: Their classes.
            sample_weight: Their weights, if `fit` had any.
            weight_type: Whether the weights count repeated rows, or are sampling weights.
            level: The confidence level of the intervals.

        Examples:
            >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
            >>> oddsmith.LogisticRegression(None).fit(X, y).summary(X, y)
        """
        from oddsmith.estimators.coefficient_summary import summary_table
        from oddsmith.result_tables import for_caller

        named, training = self._training_again(X, y, sample_weight)
        exact = self._stored_fit["coefficients"]
        coefficients = self._coefficients() if exact is None else dense(exact)
        table = summary_table(named, self._stored_fit, coefficients, training, weight_type, level)
        return cast("pl.DataFrame", for_caller(table))

    def to_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Fit":
        """Returns the same model as a `Fit`, for its report, validation, exports and monitoring.

        It takes the data that this estimator was fitted on, and refuses any other. With `class_weight`, the
        `Fit` has the same slopes, and moves its probabilities back to the true event rate.

        Examples:
            >>> X, y = [[0], [1], [2], [3]] * 5, [0, 1, 0, 1] * 5
            >>> query = oddsmith.LogisticRegression().fit(X, y).to_fit(X, y).export("sql")
        """
        from oddsmith.estimators.refitting import refit

        named, training = self._training_again(X, y, sample_weight)
        return refit(named, self._stored_fit, training, getattr(y, "name", None) or None)

    def _training_again(self, X: Any, y: Any, sample_weight: Any) -> tuple[Self, TrainingArrays]:
        """With the estimator or, where it was fitted on an array, a copy that has the names of a frame's columns."""
        check_is_fitted(self, "coef_")
        if not hasattr(self, "_stored_fit"):
            raise OddsmithError("not_fitted_here")
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            raise OddsmithError("other_width", count=shape[1], expected=self.n_features_in_)
        named, names = self, list(getattr(X, "columns", ()))
        if names and all(isinstance(name, str) for name in names) and not hasattr(self, "feature_names_in_"):
            named = copy.copy(self)
            named.feature_names_in_ = np.array(names, object)
        training = check_training(named, X, y, sample_weight, reset=False)
        require_finite(self, training.values)
        require_optimum(self, self._stored_fit["status"], training.classes)
        return named, training

    def sparsify(self) -> Self:
        """Returns the estimator itself, with `coef_` stored as a sparse matrix, which is smaller after a lasso.

        Examples:
            >>> oddsmith.LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1]).sparsify()
        """
        check_is_fitted(self, "coef_")
        self.coef_ = sparse.csr_array(self.coef_)
        if hasattr(self, "_stored_fit") and (exact := self._stored_fit["coefficients"]) is not None:
            self._stored_fit = self._stored_fit | {"coefficients": sparse.csr_array(exact)}
        return self

    def densify(self) -> Self:
        """Returns the estimator itself, with `coef_` stored as an array again after `sparsify`.

        Examples:
            >>> oddsmith.LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1]).sparsify().densify()
        """
        check_is_fitted(self, "coef_")
        self.coef_ = dense(self.coef_)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.array_api_support = True, False
        tags.classifier_tags.multi_class = self.solver != "liblinear" or self.multi_class == "ovr"
        return tags
