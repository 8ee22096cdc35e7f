"""`LogisticRegressionCV`: the penalty chosen by cross-validation along warm-started paths."""

import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from oddsmith.arrays import Floats, Ints
from oddsmith.errors import OddsmithError
from oddsmith.estimators.alerts import alert
from oddsmith.estimators.arguments import TrainingArrays, check_training, require_finite
from oddsmith.estimators.base import LogisticClassifier
from oddsmith.estimators.parameters import (
    SHARED_CONSTRAINTS,
    Settings,
    Strength,
    check_grid,
    l1_share,
    settings_of,
)
from oddsmith.estimators.solving import PathPoint, fit_path, problems_of
from oddsmith.threads import each, single_threaded_blas

# Folds run side by side, each on its own copy of the rows, only where those copies are small.
_MOST_VALUES_SIDE_BY_SIDE = 15_000_000


class LogisticRegressionCV(LogisticClassifier):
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
    """

    __metadata_request__score: ClassVar[dict[str, Any]] = {"sample_weight": UNUSED}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = SHARED_CONSTRAINTS | {
        "penalty": [own for own in SHARED_CONSTRAINTS["penalty"] if own is not None],
        "Cs": [Interval(Integral, 1, None, closed="left"), "array-like"],
        "l1_ratios": ["array-like", None],
        "cv": ["cv_object"],
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
        "refit": ["boolean"],
        "use_legacy_attributes": ["boolean"],
    }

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty and fit. With metadata routing on, `params` go to the splitter and the scorer."""
        self._check_parameters()
        for_splitter, for_scorer = self._routed("fit", sample_weight, params)
        self.Cs_, shares = check_grid(self.Cs), self._shares()
        grid = [[Strength(C, share) for C in self.Cs_] for share in shares]
        training = check_training(self, X, y, sample_weight)
        require_finite(self, training.values)
        settings = settings_of(self, training.classes, [own for path in grid for own in path])
        # Five folds by default, unless no class has that many rows.
        most, labels = int(np.bincount(training.outcome.astype(np.intp)).max()), training.labels
        splitter = check_cv(min(5, max(2, most)) if self.cv is None else self.cv, labels, classifier=True)
        folds = list(splitter.split(training.values, labels, **for_splitter))

        def fitted(fold: tuple[Ints, Ints]) -> list[PathPoint]:
            problems = problems_of(training.take(fold[0]), settings)
            return [solution for path in grid for solution in fit_path(problems, settings, path)]

        with single_threaded_blas():
            side_by_side = 50_000 < training.values.size <= _MOST_VALUES_SIDE_BY_SIDE
            solutions = each(fitted, folds, threaded=side_by_side)
            scores = np.array(
                [
                    self._fold_scores(own, training, test, for_scorer)
                    for own, (_, test) in zip(solutions, folds, strict=True)
                ]
            )
        final = self._choose(training, settings, solutions, scores)
        self._keep_paths(solutions, scores, shares, final.strength)
        fits = [final, *(solution for fold in solutions for solution in fold)]
        alert(self, (result for solution in fits for result in solution.results))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """The score that `scoring` names."""
        return float(self._get_scorer()(self, X, y, **self._routed("score", sample_weight, score_params)[1]))

    def get_metadata_routing(self) -> Any:
        """Where the extra arguments of `fit` and `score` go."""
        to_scorer = MethodMapping().add(caller="score", callee="score").add(caller="fit", callee="score")
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(scorer=self._get_scorer(), method_mapping=to_scorer)
        )

    def _get_scorer(self) -> Any:
        return get_scorer(self.scoring or "accuracy")

    def _routed(self, method: str, weights: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """The arguments for the splitter and for the scorer."""
        given = params if weights is None else params | {"sample_weight": weights}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **given)
            return routed.splitter.split if method == "fit" else {}, routed.scorer.score
        if params:
            raise OddsmithError(
                f"Passing {', '.join(params)} to {method} is only supported if enable_metadata_routing=True, "
                "which sklearn.set_config sets."
            )
        return {}, given

    def _shares(self) -> list[float]:
        if self.l1_ratios is None or self.penalty in ("l1", "l2"):
            return [l1_share(self.penalty, None)]
        shares = np.asarray(self.l1_ratios)
        is_numbers = shares.ndim == 1 and shares.size and shares.dtype.kind in "iuf"
        if not (is_numbers and ((shares >= 0) & (shares <= 1)).all()):
            raise OddsmithError(f"l1_ratios must be numbers between 0 and 1, not {self.l1_ratios!r}.")
        return [float(share) for share in shares]

    def _fold_scores(
        self, solutions: list[PathPoint], training: TrainingArrays, rows: Ints, params: dict[str, Any]
    ) -> list[float]:
        count, held_out = len(training.outcome), training.take(rows)
        params = {name: _of_rows(value, rows, count) for name, value in params.items()}
        if self.scoring in (None, "accuracy", "neg_log_loss"):
            return self._usual_scores(solutions, held_out, params.get("sample_weight"))
        if isinstance(self.scoring, str):
            held_out, params = _with_every_class(held_out, params)
        model, scorer, labels = copy.copy(self), self._get_scorer(), held_out.labels
        model.classes_ = held_out.classes
        model.__dict__.pop("feature_names_in_", None)

        def score(solution: PathPoint) -> float:
            model._set_coefficients(solution.coefficients)
            return float(scorer(model, held_out.values, labels, **params))

        return [score(solution) for solution in solutions]

    def _usual_scores(
        self, solutions: list[PathPoint], held_out: TrainingArrays, weights: Any
    ) -> list[float]:
        """Accuracy or log loss. On small data a scorer's checks would take longer than the fits."""
        observed, found = held_out.outcome.astype(np.intp), []
        for first in range(0, len(solutions), 10):
            batch = np.array([solution.coefficients for solution in solutions[first : first + 10]])
            products = held_out.values @ batch[..., 1:].reshape(-1, held_out.values.shape[1]).T
            scores = products.reshape(len(observed), *batch.shape[:2]) + batch[..., 0]
            if self.scoring == "neg_log_loss":
                logs = self._log_probabilities(scores)[np.arange(len(observed)), :, observed]
                by_row = np.maximum(logs, np.log(np.finfo(np.float64).eps))  # As `log_loss` clips them.
            else:
                chosen = scores[..., 0] > 0 if batch.shape[1] == 1 else scores.argmax(axis=-1)
                by_row = chosen == observed[:, None]
            found += np.average(by_row, axis=0, weights=weights).tolist()
        return found

    def _choose(
        self, training: TrainingArrays, settings: Settings, solutions: list[list[PathPoint]], scores: Floats
    ) -> PathPoint:
        # Ties go to the first C, then the first share. A fold without a score (NaN) has no say.
        order = np.arange(scores.shape[1]).reshape(-1, len(self.Cs_)).T.ravel()
        ranked = np.nan_to_num(scores[:, order])
        if self.refit:
            best = order[ranked.sum(axis=0).argmax()]
            start = np.mean([fold[best].coefficients for fold in solutions], axis=0)
            (final,) = fit_path(
                problems_of(training, settings), settings, [solutions[0][best].strength], start
            )
            self._keep(training.classes, final, np.float64)
            return final
        winners = [fold[best] for fold, best in zip(solutions, order[ranked.argmax(axis=1)], strict=True)]
        strength = Strength(*np.mean([(own.strength.C, own.strength.l1_ratio) for own in winners], axis=0))
        mean = np.mean([own.coefficients for own in winners], axis=0)
        final = PathPoint(mean, [], strength, len(training.outcome))
        self._keep(training.classes, final, np.float64)
        return final

    def _keep_paths(
        self, solutions: list[list[PathPoint]], scores: Floats, shares: list[float], chosen: Strength
    ) -> None:
        shape = len(solutions), len(shares), len(self.Cs_)
        coefficients = np.array([[own.coefficients for own in fold] for fold in solutions])
        paths = np.roll(coefficients, -1, axis=-1) if self.fit_intercept else coefficients[..., 1:]
        counts = [[max(result.iterations for result in own.results) for own in fold] for fold in solutions]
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

        def older(values: Any) -> Any:
            return values[:, 0] if self.l1_ratios is None else values.swapaxes(1, 2)

        labels, paths = self.classes_[-len(self.coef_) :], np.moveaxis(self.coefs_paths_, 3, 0)
        self.C_, self.l1_ratio_ = np.full(len(labels), self.C_), np.full(len(labels), self.l1_ratio_)
        self.coefs_paths_ = {label: older(own) for label, own in zip(labels, paths, strict=True)}
        self.scores_ = {label: older(self.scores_) for label in labels}
        self.n_iter_ = older(self.n_iter_)[None]


def _with_every_class(
    held_out: TrainingArrays, params: dict[str, Any]
) -> tuple[TrainingArrays, dict[str, Any]]:
    """Classes numbered from 0, and a weightless row of any that the fold lacks, so that a metric knows them."""
    classes, count = np.arange(len(held_out.classes)), len(held_out.outcome)
    absent = np.setdiff1d(classes, held_out.outcome)
    if len(absent):
        held_out = held_out.take(np.pad(np.arange(count), (0, len(absent))))
        held_out.outcome[count:] = absent
        params = params | {
            "sample_weight": np.pad(params.get("sample_weight", np.ones(count)), (0, len(absent)))
        }
    return replace(held_out, classes=classes), params


def _of_rows(value: Any, rows: Ints, count: int) -> Any:
    """An argument for the scorer, cut down to a fold if it has an entry for each row."""
    values = np.asarray(value)
    return values[rows] if values.shape[:1] == (count,) else value
