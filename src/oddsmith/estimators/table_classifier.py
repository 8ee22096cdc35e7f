"""`TableClassifier`: `oddsmith.fit` as a scikit-learn classifier."""

import inspect
import io
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from oddsmith.api.fit import fit
from oddsmith.api.habits import refuse_habits
from oddsmith.api.keywords import Unseen
from oddsmith.api.model import Fit, load
from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.migrations import migrate
from oddsmith.families import family_for
from oddsmith.tables.frames import is_pandas
from oddsmith.tables.levels import label_of, match_value

# These would give the outcome, or its rows, another meaning than scikit-learn's.
_NOT_TAKEN = ("non_event", "trials", "soft_labels", "matched", "memory", "client")


def _signature() -> inspect.Signature:
    """scikit-learn finds an estimator's parameters by its signature, so this lists those of `fit`."""
    Parameter = inspect.Parameter
    options = inspect.signature(fit).parameters.values()
    taken = [one for one in options if one.kind is Parameter.KEYWORD_ONLY and one.name not in _NOT_TAKEN]
    unseen = Parameter("unseen", Parameter.KEYWORD_ONLY, default="average", annotation=Unseen)
    return inspect.Signature([Parameter("self", Parameter.POSITIONAL_ONLY), unseen, *taken])


class TableClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`oddsmith.fit` as a scikit-learn classifier, on data frames as they are: with text, categories and gaps.

    Its parameters are the keywords of `oddsmith.fit`. The event is by default the second of `classes_`, and more
    than two classes get a softmax.

    A level that the training rows lacked, as a fold's may, is scored as average. With `unseen="error"` it stops.

    Attributes:
        model_: The `Fit`, with its summary, findings, report and exports. A pickle or a copy holds no training rows,
            so there it is the `Model` that `oddsmith.load` would give.
        classes_: The labels, sorted.

    Examples:
        >>> from sklearn.model_selection import cross_val_score
        >>> X = oddsmith.read("german_credit.csv").to_pandas()
        >>> y = X.pop("creditability")
        >>> scores = cross_val_score(oddsmith.TableClassifier(pool_rare=30), X, y, scoring="roc_auc", cv=3)
    """

    model_: Fit
    classes_: Any

    def __init__(self, **options: Any) -> None:
        try:
            refuse_habits(options)
        except OddsmithError as habit:
            raise TypeError(str(habit)) from None  # As for any other unknown keyword.
        arguments = _SIGNATURE.bind(self, **options)
        arguments.apply_defaults()
        for name, value in arguments.kwargs.items():
            setattr(self, name, value)

    def set_params(self, **options: Any) -> Self:
        """Returns the classifier with these parameters. For one of scikit-learn's, such as `C`, it says what to write.

        Examples:
            >>> oddsmith.TableClassifier().set_params(penalty=oddsmith.Penalty("ridge", 0.01))
        """
        refuse_habits(options)
        super().set_params(**options)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """With the model as its file, which later releases can open."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state.pop("model_").save(file := io.BytesIO())
            state["_model_file"] = file.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate(dict(state), _SIGNATURE.parameters)
        if "_model_file" in state:
            state["model_"] = load(state.pop("_model_file"))
        super().__setstate__(state)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Returns the classifier, fitted. Unless `weight_type` says otherwise, whole weights count repeated rows.

        Examples:
            >>> X = oddsmith.read("heart_disease.csv").to_pandas()
            >>> y = X.pop("disease")
            >>> table = oddsmith.TableClassifier().fit(X, y).model_.coefficients()
        """
        if y is None:
            raise OddsmithError("y_is_none", estimator=type(self).__name__)
        options, labels = self.get_params(deep=False), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) < 2:
            raise OddsmithError("y_one_class", label=repr(classes.tolist()))
        if options.pop("unseen") not in ("average", "error"):
            raise OddsmithError("classifier_unseen")
        if family_for(list(map(str, classes)), "softmax").event is None:
            options["multiclass"] = options["multiclass"] or "softmax"
        elif options["event"] is None and not options["multiclass"]:
            options["event"] = classes[-1]
        if sample_weight is not None:
            if options["weights"] is not None:
                raise OddsmithError("weights_twice")
            weights = np.asarray(sample_weight, np.float64)
            options |= {"weights": weights, "weight_type": options["weight_type"] or weight_type_of(weights)}
        model = fit(X, by_position(y, X), **options)
        members = model._record.outcome.members
        places = [members.get(match_value(label_of(label) or "", members) or "", -1) for label in classes]
        if sorted(places) != list(range(len(model._record.outcome.classes))):
            raise OddsmithError("classes_not_distinct", classes=list(map(repr, classes.tolist())))
        self.model_, self.classes_, self._places = model, classes, places
        self.n_features_in_ = len(X.columns) if hasattr(X, "columns") else np.shape(X)[1]
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(list(map(str, X.columns)), object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Returns each row's probability of each of `classes_`, shape (n, K).

        Examples:
            >>> X = oddsmith.read("heart_disease.csv")
            >>> oddsmith.TableClassifier(features="age").fit(X, X["disease"]).predict_proba(X).shape
            (303, 2)
        """
        return self._probabilities(X)[self._places].T

    def predict(self, X: Any) -> Any:
        """Returns the class that `model_` decides for each row, by its threshold if it has one, shape (n,).

        Examples:
            >>> X = oddsmith.read("heart_disease.csv")
            >>> oddsmith.TableClassifier(features="age").fit(X, X["disease"]).predict(X).shape
            (303,)
        """
        probabilities, record = self._probabilities(X), self.model_._record
        shown = probabilities[-len(record.family.probability_columns) :]
        return self.classes_[np.argsort(self._places)[record.family.decide(shown, record.threshold.value)]]

    def _probabilities(self, X: Any) -> Floats:
        """A row for each class, in the model's order."""
        check_is_fitted(self, "model_")
        scores: pl.DataFrame = self.model_.predict(X, unseen=self.unseen, intervals=False)
        shown = np.array([scores[name] for name in self.model_._record.family.probability_columns])
        return np.vstack([1 - shown, shown]) if len(shown) == 1 else shown

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def weight_type_of(weights: Floats) -> str:
    return "frequency" if (weights == np.round(weights)).all() else "sampling"


def by_position(y: Any, X: Any) -> Any:
    """scikit-learn pairs rows by position, whatever their index."""
    is_indexed = (is_pandas(y, "Series") or is_pandas(y, "DataFrame")) and is_pandas(X, "DataFrame")
    return y.set_axis(X.index) if is_indexed and len(y) == len(X) else y


_SIGNATURE = TableClassifier.__init__.__signature__ = _signature()  # type: ignore[attr-defined]
