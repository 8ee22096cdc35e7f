"""`LogisticRegressionCV`: the penalty chosen by cross-validation along warm-started paths."""

import copy
import inspect
import warnings
from dataclasses import astuple, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from oddsmith.arrays import Floats, Ints
from oddsmith.errors import OddsmithError
from oddsmith.estimators import constraints, parameters
from oddsmith.estimators.alerts import alert
from oddsmith.estimators.arguments import (
    TrainingArrays,
    check_soft_labels,
    check_training,
    check_values,
    require_finite,
    require_two_classes,
    split_soft_labels,
)
from oddsmith.estimators.base import LogisticClassifier
from oddsmith.estimators.parameters import Settings, Strength, settings_of
from oddsmith.estimators.solving import PathPoint, fit_path, problems_of
from oddsmith.messages import say
from oddsmith.threads import map_threaded, single_threaded_blas

# Folds run side by side where there are enough values to repay a thread, and few enough to copy for each.
_FEWEST_THREADED_VALUES, _MOST_THREADED_VALUES = 50_000, 15_000_000
_SCORED_TOGETHER = 10  # Strengths. One product serves them all, and their scores still take little memory.

_CONSTRAINTS = constraints.SHARED | {
    "penalty": constraints.penalties(),
    "Cs": constraints.GRID,
    "l1_ratios": constraints.or_warn(constraints.ARRAY),
    "cv": constraints.SPLITTER,
    "scoring": constraints.or_warn(
        constraints.one_of(None, *get_scorer_names(), also=callable, kind="scorer")
    ),
    "refit": constraints.BOOLEAN,
    "use_legacy_attributes": constraints.or_warn(constraints.BOOLEAN),
}


class LogisticRegressionCV(LogisticClassifier, linear_model.LogisticRegressionCV):  # type: ignore[misc]
    """scikit-learn's estimator of this name. Parameters not listed here are `LogisticRegression`'s.

    Args:
        Cs: The values of C to try, or how many to spread evenly in logarithm from 1e-4 to 1e4.
        l1_ratios: The lasso shares to try. By default the penalty is L2, unless `penalty` says otherwise.
        cv: A number of stratified folds (5 by default), a splitter, or pairs of row numbers.
        scoring: A scorer or its name; accuracy by default. "neg_log_loss" chooses better probabilities.
        refit: Fit all rows at the best values. Otherwise average the best fit of each fold.
        use_legacy_attributes: Whether `scores_` and `coefs_paths_` are dictionaries by class.

    Attributes:
        Cs_: The values of C tried.
        C_: The one chosen.
        l1_ratio_: The lasso share chosen.
        scores_: The score of each fold at each value.
        coefs_paths_: The coefficients of each fold at each value, with the intercept last.

    Examples:
        >>> X, y = [[0], [1], [2], [3]] * 5, [0, 1, 0, 1] * 5
        >>> oddsmith.LogisticRegressionCV(Cs=5, scoring="neg_log_loss").fit(X, y).C_
    """

    __metadata_request__score: ClassVar[dict[str, Any]] = {"sample_weight": UNUSED}

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "auto",
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
        multi_class: str = "auto",
        learning_rate: float | None = None,
        bounds: Any = None,
        penalty_factors: Any = None,
        offset: str | int | None = None,
        soft_labels: bool = False,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.multi_class = multi_class
        self.learning_rate = learning_rate
        self.bounds = bounds
        self.penalty_factors = penalty_factors
        self.offset = offset
        self.soft_labels = soft_labels

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Returns the estimator, fitted at the best penalty. Routed `params` go to the splitter and the scorer.

        Examples:
            >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
            >>> oddsmith.LogisticRegressionCV(cv=2).fit(X, y)
        """
        constraints.check_parameters(self, _CONSTRAINTS)
        for_splitter, for_scorer = self._route_metadata("fit", sample_weight, params)
        self.Cs_, shares = parameters.check_grid(self.Cs), self._shares()
        grid = [[Strength(C, share) for C in self.Cs_] for share in shares]
        training = check_training(self, X, y, sample_weight)
        require_finite(self, training.values)
        require_two_classes(training)
        settings = settings_of(self, training.classes, [strength for path in grid for strength in path])
        # Five folds by default, unless no class has that many rows.
        most, labels = int(np.bincount(np.rint(training.outcome).astype(np.intp)).max()), training.labels
        splitter = check_cv(min(5, max(2, most)) if self.cv is None else self.cv, labels, classifier=True)
        folds = list(splitter.split(training.values, labels, **for_splitter))

        def fit_fold(fold: tuple[Ints, Ints]) -> list[PathPoint]:
            problems = problems_of(training.take(fold[0]), settings)
            return [point for path in grid for point in fit_path(problems, settings, path)]

        with single_threaded_blas():
            threaded = _FEWEST_THREADED_VALUES < training.values.size <= _MOST_THREADED_VALUES
            by_fold = map_threaded(fit_fold, folds, threaded=threaded)
            pairs = zip(by_fold, folds, strict=True)
            by_test = [self._fold_scores(path, training, test, for_scorer) for path, (_, test) in pairs]
        scores = np.array(by_test)
        final = self._choose(training, settings, by_fold, scores)
        self._keep(training.classes, final, np.float64)
        self._keep_paths(by_fold, scores, shares, final.strength)
        points = [final, *(point for path in by_fold for point in path)]
        alert(self, training.classes, (solution for point in points for solution in point.solutions))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """Returns the score that `scoring` names (by default, accuracy), which is higher for a better model.

        Examples:
            >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
            >>> oddsmith.LogisticRegressionCV(cv=2).fit(X, y).score(X, y)
        """
        _, for_scorer = self._route_metadata("score", sample_weight, score_params)
        if not self.soft_labels:
            return float(self._get_scorer()(self, X, y, **for_scorer))
        values, shares = check_values(self, X, reset=False), check_soft_labels(self, X, y)
        rows, params = _with_hard_labels(
            TrainingArrays(values, self.classes_, shares, None, None), for_scorer
        )
        return float(self._get_scorer()(self._without_names(), rows.values, rows.labels, **params))

    def _without_names(self) -> Self:
        """A copy that scores arrays."""
        model = copy.copy(self)
        model.__dict__.pop("feature_names_in_", None)
        return model

    def get_metadata_routing(self) -> Any:
        """Returns the `MetadataRouter` that takes extra arguments of `fit` and `score` to the splitter and scorer.

        Examples:
            >>> oddsmith.LogisticRegressionCV().get_metadata_routing()
        """
        to_scorer = MethodMapping().add(caller="score", callee="score").add(caller="fit", callee="score")
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(scorer=self._get_scorer(), method_mapping=to_scorer)
        )

    def _get_scorer(self) -> Any:
        return get_scorer(self._scoring)

    @property
    def _scoring(self) -> Any:
        return "accuracy" if self.scoring is None or constraints.is_warn(self.scoring) else self.scoring

    @property
    def _has_shares(self) -> bool:
        return not (self.l1_ratios is None or constraints.is_warn(self.l1_ratios))

    def _route_metadata(self, method: str, weights: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """The arguments for the splitter and for the scorer."""
        given = params if weights is None else params | {"sample_weight": weights}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **given)
            return routed.splitter.split if method == "fit" else {}, routed.scorer.score
        if params:
            raise OddsmithError("metadata_routing_off", names=list(params), method=method)
        return {}, given

    def _shares(self) -> list[float]:
        if self.penalty == "elasticnet" and not self._has_shares:
            raise OddsmithError("l1_ratios_missing")
        if (
            self._has_shares
            and self.penalty in ("l1", "l2")
            and np.any(np.not_equal(self.l1_ratios, self.penalty == "l1"))
        ):
            warnings.warn(say("warning.l1_ratios_ignored", penalty=self.penalty), stacklevel=3)
        if not self._has_shares or self.penalty in ("l1", "l2"):
            return [parameters.l1_share(self.penalty, None)]
        shares = np.asarray(self.l1_ratios)
        is_numbers = shares.ndim == 1 and shares.size and shares.dtype.kind in "iuf"
        if not (is_numbers and ((shares >= 0) & (shares <= 1)).all()):
            raise OddsmithError("invalid_l1_ratios", value=repr(self.l1_ratios))
        return [float(share) for share in shares]

    def _fold_scores(
        self, points: list[PathPoint], training: TrainingArrays, rows: Ints, params: dict[str, Any]
    ) -> list[float]:
        count, held_out = len(training.outcome), training.take(rows)
        params = {name: _take_rows(value, rows, count) for name, value in params.items()}
        if self.soft_labels:
            held_out, params = _with_hard_labels(held_out, params)
        if self._scoring in ("accuracy", "neg_log_loss"):
            return self._usual_scores(points, held_out, params.get("sample_weight"))
        if isinstance(self.scoring, str):
            held_out, params = _with_every_class(held_out, params)
        model, labels = self._without_names(), held_out.labels
        scorer = _for_the_event(self._get_scorer(), held_out.classes)
        model.classes_ = held_out.classes

        def score(point: PathPoint) -> float:
            model._set_coefficients(point.coefficients)
            return float(scorer(model, held_out.values, labels, **params))

        return [score(point) for point in points]

    def _usual_scores(self, points: list[PathPoint], held_out: TrainingArrays, weights: Any) -> list[float]:
        """Accuracy or log loss. On small data a scorer's checks would take longer than the fits."""
        observed, means = held_out.outcome.astype(np.intp), []
        for first in range(0, len(points), _SCORED_TOGETHER):
            batch = np.array([point.coefficients for point in points[first : first + _SCORED_TOGETHER]])
            products = held_out.values @ batch[..., 1:].reshape(-1, held_out.values.shape[1]).T
            scores = products.reshape(len(observed), *batch.shape[:2]) + batch[..., 0]
            if self.scoring == "neg_log_loss":
                logs = self._log_probabilities(scores)[np.arange(len(observed)), :, observed]
                by_row = np.maximum(logs, np.log(np.finfo(np.float64).eps))  # As `log_loss` clips them.
            else:
                by_row = self._likeliest(scores) == observed[:, None]
            means += np.average(by_row, axis=0, weights=weights).tolist()
        return means

    def _choose(
        self, training: TrainingArrays, settings: Settings, by_fold: list[list[PathPoint]], scores: Floats
    ) -> PathPoint:
        # Ties go to the first C, then the first share. A fold without a score (NaN) has no say.
        order = np.arange(scores.shape[1]).reshape(-1, len(self.Cs_)).T.ravel()
        ranked = np.nan_to_num(scores[:, order])
        if self.refit:
            best = order[ranked.sum(axis=0).argmax()]
            start = np.mean([fold[best].coefficients for fold in by_fold], axis=0)
            return fit_path(problems_of(training, settings), settings, [by_fold[0][best].strength], start)[0]
        winners = [fold[best] for fold, best in zip(by_fold, order[ranked.argmax(axis=1)], strict=True)]
        strength = Strength(*np.mean([astuple(point.strength) for point in winners], axis=0))
        mean = np.mean([point.coefficients for point in winners], axis=0)
        return PathPoint(mean, [], strength, len(training.outcome))

    def _keep_paths(
        self, by_fold: list[list[PathPoint]], scores: Floats, shares: list[float], chosen: Strength
    ) -> None:
        shape = len(by_fold), len(shares), len(self.Cs_)
        coefficients = np.array([[point.coefficients for point in fold] for fold in by_fold])
        paths = np.roll(coefficients, -1, axis=-1) if self.fit_intercept else coefficients[..., 1:]
        counts = [max(model.iterations for model in point.solutions) for fold in by_fold for point in fold]
        self.l1_ratios_ = np.array(shares)
        self.C_: Any = float(chosen.C)
        self.l1_ratio_: Any = float(chosen.l1_ratio)
        self.coefs_paths_: Any = paths.reshape(*shape, *paths.shape[2:])
        self.scores_: Any = scores.reshape(shape)
        self.n_iter_ = np.array(counts, np.int32).reshape(shape)
        if self.use_legacy_attributes:
            self._reshape_by_class()

    def _reshape_by_class(self) -> None:
        """scikit-learn's older shapes: by class, with C before the share, and that axis only if asked for."""

        def legacy_shape(values: Any) -> Any:
            return values.swapaxes(1, 2) if self._has_shares else values[:, 0]

        labels, paths = self.classes_[-len(self.coef_) :], np.moveaxis(self.coefs_paths_, 3, 0)
        self.C_, self.l1_ratio_ = np.full(len(labels), self.C_), np.full(len(labels), self.l1_ratio_)
        self.coefs_paths_ = {label: legacy_shape(path) for label, path in zip(labels, paths, strict=True)}
        self.scores_ = {label: legacy_shape(self.scores_) for label in labels}
        self.n_iter_ = legacy_shape(self.n_iter_)[None]


def _for_the_event(scorer: Any, classes: Any) -> Any:
    """The scorer with the second class as `pos_label`, where scikit-learn's estimator would make it so.

    That is for a metric that also takes `labels`. Any other keeps its default, the label 1, if there is one.
    """
    if len(classes) != 2 or not hasattr(scorer, "_score_func"):
        return scorer
    takes = inspect.signature(scorer._score_func).parameters
    if "pos_label" not in takes or ("labels" not in takes and 1 in classes.tolist()):
        return scorer
    scorer = copy.copy(scorer)
    scorer._kwargs = {"pos_label": classes[-1]} | scorer._kwargs
    return scorer


def _with_hard_labels(
    held_out: TrainingArrays, params: dict[str, Any]
) -> tuple[TrainingArrays, dict[str, Any]]:
    count = len(held_out.outcome)
    rows, classes, weights = split_soft_labels(held_out.outcome, params.get("sample_weight"))
    params = {name: _take_rows(value, rows, count) for name, value in params.items()}
    held_out = replace(held_out.take(rows), outcome=classes.astype(np.float64))
    return held_out, params | {"sample_weight": weights}


def _with_every_class(
    held_out: TrainingArrays, params: dict[str, Any]
) -> tuple[TrainingArrays, dict[str, Any]]:
    """With a weightless row of any class that the fold lacks, so that a metric knows them all."""
    count = len(held_out.outcome)
    absent = np.setdiff1d(np.arange(len(held_out.classes)), held_out.outcome)
    if len(absent):
        held_out = held_out.take(np.pad(np.arange(count), (0, len(absent))))
        held_out.outcome[count:] = absent
        weights = params.get("sample_weight", np.ones(count))
        params = params | {"sample_weight": np.pad(weights, (0, len(absent)))}
    return held_out, params


def _take_rows(value: Any, rows: Ints, count: int) -> Any:
    """An argument for the scorer, cut down to a fold if it has an entry for each row."""
    values = np.asarray(value)
    return values[rows] if values.shape[:1] == (count,) else value
