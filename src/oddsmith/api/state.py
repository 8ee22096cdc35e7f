"""What a `Fit` computes at first use and keeps, and what a calibration or threshold makes stale."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, by_severity
from oddsmith.model.fingerprint import checksum, fingerprint
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.model.scoring.scorer import Scorer

if TYPE_CHECKING:
    from oddsmith.diagnostics.overview import Examination
    from oddsmith.measures.predictions import Predictions
    from oddsmith.validation.adjustment import Adjustment
    from oddsmith.validation.result import Validation
    from oddsmith.validation.scheme import Scheme


class FitState:
    def __init__(self, fitted: FitResult) -> None:
        self._become(fitted)
        # The last way of validating that was asked for, and its result or why there is none.
        self.scheme: Scheme | None = None
        self._verdict: Validation | Finding | None = None

    def _become(self, fitted: FitResult) -> None:
        self.fitted, self.predictor = fitted, Predictor(Scorer(fitted.record))

    def _change(self, **fields: Any) -> None:
        self._become(self.fitted.with_record(**fields))

    @cached_property
    def examination(self) -> Examination:
        from oddsmith.diagnostics.overview import Examination

        return Examination(self.fitted)

    @cached_property
    def apparent(self) -> Predictions:
        from oddsmith.model.scoring.known_outcomes import intrinsic_predictions

        return intrinsic_predictions(self.fitted.record, self.fitted.sample)

    @cached_property
    def _out_of_fold(self) -> Predictions:
        from oddsmith.validation.validate import out_of_fold

        return out_of_fold(self.fitted)

    @property
    def findings(self) -> list[Finding]:
        validation = self._validation()
        validated = (
            [self._verdict]
            if isinstance(self._verdict, Finding)
            else validation.findings
            if validation
            else []
        )
        return by_severity([*self.examination.findings, *validated, *self.fitted.record.findings])

    def validate(self, scheme: Scheme) -> Validation:
        from oddsmith.validation.validate import validate

        result = validate(self.fitted, scheme)
        self.scheme, self._verdict = scheme, result
        self._change(validated=None if result.split.is_training else result.for_record())
        return result

    def default_validation(self) -> Validation | None:
        from oddsmith.validation.scheme import Scheme

        self.scheme = self.scheme or Scheme()
        return self._validation()

    def _validation(self) -> Validation | None:
        """None until one is asked for. After an adjustment it is run again."""
        if self.scheme is not None and self._verdict is None:
            try:
                self.validate(self.scheme)
            except OddsmithError:
                self._verdict = Finding("not_validated", "warning")
        return None if isinstance(self._verdict, Finding) else self._verdict

    def adjust(self, adjustment: Adjustment) -> None:
        from oddsmith.validation.validate import apply_adjustment

        # The baseline holds probabilities, so it is as stale as the validation.
        self._become(
            apply_adjustment(self.fitted, adjustment, lambda: self._out_of_fold).with_record(baseline=None)
        )
        self._verdict = None

    def with_intervals(self) -> FitResult:
        from oddsmith.inference.intervals.profile import with_default_intervals

        if (fitted := with_default_intervals(self.fitted)) is not self.fitted:
            self._become(fitted)
        return self.fitted

    def with_baseline(self) -> Record:
        from oddsmith.monitor.training_baseline import baseline_of

        self._validation()
        if self.fitted.record.baseline is None:
            self._change(baseline=baseline_of(self.fitted))
        return self.fitted.record

    def completed(self) -> Record:
        if (source := self.fitted.record.source).fingerprint is None:
            self._change(
                source=msgspec.structs.replace(source, fingerprint=fingerprint(checksum(self.fitted.sample)))
            )
        self.with_intervals()
        return msgspec.structs.replace(self.with_baseline(), findings=self.findings)
