"""What a `Model` and a `Fit` hold, what a fit computes at first use, and what a calibration makes stale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath, check_not_input
from oddsmith.findings import Finding, by_severity, for_saved_model
from oddsmith.model.card_record import CardRecord, ReasonCode
from oddsmith.model.record import AT_THRESHOLD, Record, Threshold
from oddsmith.model.scoring.points import points_of, scaling_of
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.edits import EditGuard

if TYPE_CHECKING:
    from oddsmith.diagnostics.overview import Diagnostics, Examination
    from oddsmith.measures.predictions import Predictions
    from oddsmith.model.fitted import FitResult
    from oddsmith.report.evidence import Evidence
    from oddsmith.scorecards.scored_rows import ScoredRows
    from oddsmith.studies.refits import Refits
    from oddsmith.studies.side_by_side import SampleResult
    from oddsmith.validation.adjustment import Adjustment
    from oddsmith.validation.result import Validation
    from oddsmith.validation.scheme import Scheme

# The confidence level of the profile limits that a model file keeps.
_STORED_LEVEL = 0.95


class ModelState:
    """A model as its file holds it.

    Attributes:
        sources: The files that it was fitted on or loaded from, which nothing that it writes may replace.
        measured_on: Those that it was evaluated or validated on. Only new scores may replace one.
    """

    def __init__(self, record: Record, sources: Sequence[Path] = ()) -> None:
        self._set_record(record)
        self.sources = list(sources)
        self.measured_on: set[Path] = set()

    def _set_record(self, record: Record) -> None:
        self.record = record
        self.predictor = Predictor(Scorer(record))

    def _update_record(self, **fields: Any) -> None:
        self._set_record(msgspec.structs.replace(self.record, **fields))

    def score_range(self) -> tuple[float, float]:
        """Of the training rows or, in a file that does not say, all that the points allow."""
        points, baseline = points_of(self.record), self.record.baseline
        if baseline and baseline.score_bands:
            return baseline.score_bands.lowest, baseline.score_bands.highest
        return (-math.inf, math.inf) if self.record.design.offset else points.extremes

    def set_rule(self, threshold: Threshold) -> None:
        """The validated measures of decisions go with the rule that they measured."""
        if validated := self.record.validated:
            metrics = {name: value for name, value in validated.metrics.items() if name not in AT_THRESHOLD}
            validated = msgspec.structs.replace(validated, metrics=metrics)
        self._update_record(threshold=threshold, validated=validated)

    def set_reasons(self, reasons: dict[str, ReasonCode]) -> None:
        self._update_record(card=msgspec.structs.replace(self.record.card or CardRecord(), reasons=reasons))

    def check_output(self, path: FilePath) -> None:
        check_not_input(path, [*self.sources, *self.measured_on])

    def check_model_path(self, path: FilePath) -> None:
        """A loaded model may be saved where it came from."""
        check_not_input(path, self.measured_on)

    @property
    def fitted(self) -> FitResult | None:
        return None

    def findings(self) -> list[Finding]:
        return by_severity(map(for_saved_model, self.record.findings))

    def validation(self) -> Validation | None:
        return None

    def record_with_profile(self, level: float, *, asked: bool) -> Record:
        return self.record

    def record_with_spread(self) -> Record:
        return self.record

    def evidence(self) -> Evidence:
        raise OddsmithError("report_needs_rows")

    def record_with_baseline(self) -> Record:
        return self.record

    def record_for_file(self) -> Record:
        return self.record


class FitState(ModelState):
    """A model with its rows.

    Only `validate` and `evidence` adopt a validation, which then enters the findings and the file. Until then the
    default is merely kept for whoever reads it, so that looking at a fit never changes what it saves.
    """

    def __init__(self, fitted: FitResult, sources: Sequence[Path] = ()) -> None:
        super().__init__(fitted.record, sources)
        self._fitted, self._guard = fitted, EditGuard(fitted.table)
        # The way of validating that was adopted, if any.
        self._scheme: Scheme | None = None
        # Its result, or else the default's. Once that has been run, None means that the rows cannot support it.
        self._result: Validation | None = None
        self._is_result_current = False
        # A scorecard's samples for that result, taken while any test set is as it was measured.
        self._samples: dict[str, ScoredRows] = {}

    @property
    def fitted(self) -> FitResult:
        """Its rows may share memory with the caller's table, so they are checked before each use."""
        self._guard.check()
        return self._fitted

    def _set_fit(self, fitted: FitResult) -> None:
        self._set_record(fitted.record)
        self._fitted = fitted

    def add_finding(self, finding: Finding) -> None:
        self._set_fit(self._fitted.with_findings([finding]))

    def check_model_path(self, path: FilePath) -> None:
        self.check_output(path)

    def _update_record(self, **fields: Any) -> None:
        self._set_fit(self._fitted.with_record(**fields))

    def score_range(self) -> tuple[float, float]:
        sample = self.fitted.sample
        scores = points_of(self.record).scores(sample.columns, len(sample), sample.offset)
        return int(scores.min()), int(scores.max())

    def set_rule(self, threshold: Threshold) -> None:
        from oddsmith.validation.adjusting import with_threshold

        self.adjust(with_threshold(self.fitted, threshold))

    def validate(self, scheme: Scheme) -> Validation:
        from oddsmith.validation.validate import validate

        result = validate(self.fitted, scheme)
        self._scheme = scheme
        self._keep_result(result)
        return result

    def validation(self) -> Validation | None:
        from oddsmith.validation.scheme import Scheme
        from oddsmith.validation.validate import validate

        if not self._is_result_current:
            fitted = self.fitted
            try:
                result = validate(fitted, self._scheme or Scheme())
            except OddsmithError:
                result = None
            self._keep_result(result)
        return self._result

    def _reason_not_to_validate(self) -> str | None:
        """Unasked, that is. A validation that somebody has read is there to be shown."""
        from oddsmith.fitting.overfitted import reason_not_to_validate

        is_asked = self._scheme or self._is_result_current or self._fitted.set_aside
        return None if is_asked else reason_not_to_validate(self.record)

    def default_validation(self) -> Validation | None:
        """The one that a report shows."""
        return None if self._reason_not_to_validate() else self.validation()

    def _keep_result(self, result: Validation | None) -> None:
        if self.record.recipe.scaling and (result is None or result is not self._result):
            from oddsmith.scorecards.scored_rows import card_samples

            self._samples = card_samples(self.fitted, self._scheme if result else None)
        self._result = result
        self._is_result_current = True
        if result is not None and self._scheme is not None:
            self._update_record(validated=None if result.split.is_training else result.for_record())

    def _renew_validation(self) -> list[Finding]:
        """Runs an adopted validation again if an adjustment made it stale, and gives its findings."""
        if self._scheme is None:
            reason = self._reason_not_to_validate()
            return [Finding("validation_deferred", "warning", variant=reason)] if reason else []
        result = self.validation()
        if result is None:
            return [Finding("not_validated", "warning")]
        from oddsmith.studies.sample_size import sample_size_findings

        return [*result.findings, *sample_size_findings(self.fitted, result)]

    def adjust(self, adjustment: Adjustment) -> None:
        from oddsmith.validation.adjusting import apply_adjustment

        self._set_fit(apply_adjustment(self.fitted, adjustment, lambda: self._out_of_fold))
        # The baseline holds probabilities, so it is as stale as the validation.
        self._update_record(baseline=None)
        self._is_result_current = False

    @cached_property
    def _out_of_fold(self) -> Predictions:
        from oddsmith.validation.adjusting import out_of_fold

        return out_of_fold(self.fitted)

    @property
    def scheme(self) -> Scheme | None:
        return self._scheme

    def findings_of_fit(self) -> list[Finding]:
        """Without those of any validation."""
        return by_severity([*self.examination.findings, *self.record.findings])

    def refits(self) -> Refits:
        return replace(self._refits, fitted=self.fitted)

    @cached_property
    def _refits(self) -> Refits:
        from oddsmith.studies.refits import Refits

        return Refits.of(self.fitted)

    def results_by_sample(self, bootstrap: int | None) -> list[SampleResult]:
        from oddsmith.studies.side_by_side import results_by_sample

        return results_by_sample(self.fitted, self._scheme, bootstrap)

    def cutoffs(self, at: Sequence[int] | None = None, *, apparent: bool = False) -> pl.DataFrame:
        from oddsmith.scorecards.cutoffs import cutoff_table
        from oddsmith.scorecards.scored_rows import card_samples

        scaling_of(self.record)  # Refuses any other model before it is validated.
        validation = None if apparent else self.validation()
        samples = card_samples(self.fitted, None) if apparent else self._samples
        return cutoff_table(self.fitted, validation, samples, at)

    @property
    def examination(self) -> Examination:
        self._guard.check()  # It reads the rows as each of its parts is first asked for.
        return self._examination

    @cached_property
    def _examination(self) -> Examination:
        from oddsmith.diagnostics.overview import Examination

        return Examination(_with_dependent_trials(self._fitted))

    @cached_property
    def apparent(self) -> Predictions:
        from oddsmith.model.scoring.known_outcomes import intrinsic_predictions

        return intrinsic_predictions(self.record, _with_dependent_trials(self.fitted).sample)

    def diagnostics(self) -> Diagnostics:
        return self.examination.diagnostics(self.apparent)

    def influence(self, top: int | None) -> pl.DataFrame:
        from oddsmith.diagnostics.influence import Influence

        influence = Influence.of(self.fitted)
        return influence.table(None if top is None else influence.strongest(top))

    def findings(self) -> list[Finding]:
        from oddsmith.inference.validity import profiles_by_default

        of_validation = self._renew_validation()
        if profiles_by_default(self.record):
            self.fit_with_intervals()  # One finding says whether any were deferred.
        return by_severity([*self.examination.findings, *of_validation, *self.record.findings])

    def fit_with_intervals(self) -> FitResult:
        from oddsmith.inference.intervals.profile import with_default_intervals

        if (fitted := with_default_intervals(self.fitted)) is not self._fitted:
            self._set_fit(fitted)
        return fitted

    def record_with_profile(self, level: float, *, asked: bool) -> Record:
        """Limits that were deferred are kept once they have been asked for."""
        from oddsmith.inference.intervals.profile import with_profile_limits
        from oddsmith.inference.validity import profiles_by_default

        fitted = with_profile_limits(self.fitted, level, may_defer=not asked)
        if level == _STORED_LEVEL and profiles_by_default(self.record) and fitted is not self._fitted:
            self._set_fit(fitted)
        return fitted.record

    def record_with_spread(self) -> Record:
        from oddsmith.inference.random_intercept import with_group_spread

        if self.record.groups is not None:
            self._set_fit(with_group_spread(self.fitted))
        return self.record

    def evidence(self) -> Evidence:
        from oddsmith.report.evidence import Evidence
        from oddsmith.validation.scheme import Scheme

        validation = self.default_validation()
        if self._is_result_current:
            self._scheme = self._scheme or Scheme()
            self._keep_result(validation)
        self.record_for_file()  # The report quotes the fingerprint and the profile limits.
        cutoffs = self.cutoffs() if self.record.recipe.scaling else None
        return Evidence(self.fitted, self.diagnostics(), validation, self._scheme, cutoffs, self._samples)

    def record_with_baseline(self) -> Record:
        from oddsmith.monitor.training_baseline import baseline_of

        self._renew_validation()
        if self.record.baseline is None:
            self._update_record(baseline=baseline_of(self.fitted))
        return self.record

    def record_for_file(self) -> Record:
        from oddsmith.model.fingerprint import checksum, fingerprint

        if self.record.source.fingerprint is None:
            digest = fingerprint(checksum(self.fitted.sample))
            self._update_record(source=msgspec.structs.replace(self.record.source, fingerprint=digest))
        self.fit_with_intervals()
        self.record_with_spread()
        return msgspec.structs.replace(self.record_with_baseline(), findings=self.findings())


def _with_dependent_trials(fitted: FitResult) -> FitResult:
    """For the checks of fit, which would take overdispersed trials for independent."""
    if not (fitted.record.statistics.dispersion or fitted.record.recipe.soft_labels):
        return fitted
    from oddsmith.validation.split_columns import with_dependent_trials

    def clustered(fit: FitResult) -> FitResult:
        return replace(fit, sample=with_dependent_trials(fitted.record, fit.sample))

    return replace(clustered(fitted), imputed=tuple(map(clustered, fitted.imputed)))
