"""The methods that judge a model: validation, calibration, thresholds and diagnostics."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, ranked
from oddsmith.memory import Memory
from oddsmith.model.inputs import Unseen
from oddsmith.model.record import Record
from oddsmith.tables.types import ReadOptions

if TYPE_CHECKING:
    from typing import Self

    from oddsmith.diagnostics.goodness import HosmerLemeshow
    from oddsmith.diagnostics.overview import Diagnostics, Examination
    from oddsmith.diagnostics.partial import PartialResiduals
    from oddsmith.measures.scored import Scored
    from oddsmith.validation.adjustment import Adjustment, Costs, Recalibration
    from oddsmith.validation.result import Validation
    from oddsmith.validation.scheme import Scheme


class ChecksModel(ModelCore):
    @property
    def threshold(self) -> float:
        """The probability from which `predict` decides the event."""
        return self._record.threshold.value

    def evaluate(
        self,
        data: Any,
        *,
        by: str | None = None,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        memory: Memory = None,
    ) -> "Validation":
        """Measure the model, with its calibration and threshold, on rows whose outcomes are known.

        Args:
            data: A path, a glob, a folder or a table, with the predictors and the outcome.
            by: A column whose values each get their own measures.
            unseen: What to do with a level that the model never saw, or a gap in a column that had none:
                stop, score the term as its training average, or leave the row out.
            read: Overrides for reading a file.
            memory: Such as "2GB". Data that would not fit in it is read in batches.
        """
        from oddsmith.validation.evaluation import evaluate

        return evaluate(self._record, data, by=by, unseen=unseen, read=read, memory=memory)


class ChecksFit(FitCore):
    # The last way of validating that was asked for, and its result or why there is none.
    _scheme: "Scheme | None" = None
    _verdict: "Validation | Finding | None" = None

    @property
    def findings(self) -> list[Finding]:
        """What was decided for you and what is wrong with the model, the most severe first.

        Faults of calibration and threshold need held-out rows, so they appear once the fit is validated.
        """
        validated = self._validation.findings if self._validation else []
        refused = [self._verdict] if isinstance(self._verdict, Finding) else []
        return ranked([*self._examination.findings, *validated, *refused, *self._record.findings])

    def validate(
        self,
        *,
        folds: int | None = None,
        repeats: int | None = None,
        bootstrap: int | None = None,
        test_size: float | None = None,
        test: Any = None,
        date: str | None = None,
        cutoff: Any = None,
        by: str | None = None,
        seed: int | None = None,
        read: ReadOptions | None = None,
    ) -> "Validation":
        """Measure the whole procedure on rows that it has not seen; by default, by cross-validation.

        The model stays fitted to all its rows. The result goes into the report, findings and model file.

        Args:
            folds: By default 10, or 5 for much data or a costly recipe.
            repeats: Of the cross-validation. By default up to 5, where the data is small.
            bootstrap: Correct the apparent measures for optimism with this many resamples instead.
            test_size: Hold out this share of the rows instead; with `date`, the latest.
            test: Measure on this file or table instead.
            date: Train on the earlier rows by this column, and measure on the latest quarter of them.
            cutoff: The first value of `date` that is held out, such as "2024-07-01".
            by: A column whose values each get their own measures.
            seed: By default, the fit's own.
            read: Overrides for reading `test`.
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        from oddsmith.validation.scheme import Scheme

        return self._validate(Scheme(**options))

    def _validate(self, scheme: "Scheme") -> "Validation":
        from oddsmith.validation.validating import validate

        result = validate(self._fitted, scheme)
        self._scheme, self._verdict = scheme, result
        self._become(
            self._fitted.changed(validated=None if result.split.is_training else result.for_record())
        )
        return result

    @property
    def validation(self) -> "Validation | None":
        """The last validation, or else the default. None, with a finding, if the rows cannot support one."""
        from oddsmith.validation.scheme import Scheme

        self._scheme = self._scheme or Scheme()
        return self._validation

    @property
    def _validation(self) -> "Validation | None":
        """None until one is asked for. After a new calibration or threshold it is run again."""
        if self._scheme is not None and self._verdict is None:
            try:
                self._validate(self._scheme)
            except OddsmithError:
                self._verdict = Finding("not_validated", "warning")
        return None if isinstance(self._verdict, Finding) else self._verdict

    def calibrate(self, method: "Recalibration | None" = None, *, prevalence: float | None = None) -> "Self":
        """Correct the probabilities that `predict` gives, in place. The coefficients stay as they are.

        Args:
            method: "platt" (the default) or "isotonic", learnt on out-of-fold predictions; "none" undoes all.
            prevalence: The event rate of the population, where the training rows were sampled by outcome.
                Given alone, it is the only correction made.
        """
        from oddsmith.validation.validating import with_calibration

        return self._adjust(with_calibration(self._fitted, method, prevalence))

    def set_threshold(
        self,
        value: float | None = None,
        *,
        costs: "Costs | None" = None,
        recall: float | None = None,
        precision: float | None = None,
        youden: bool = False,
    ) -> "Self":
        """Set the probability from which `predict` decides the event, in place, by one of these rules.

        Args:
            value: The threshold itself.
            costs: Of a false alarm and of a missed event, as `(1, 5)` or `{"fp": 1, "fn": 5}`.
            recall: The share of the events to catch, on out-of-fold predictions.
            precision: The share of the flagged rows that should be events, likewise.
            youden: Take the greatest sum of recall and specificity, likewise.
        """
        from oddsmith.validation.adjustment import asked_threshold
        from oddsmith.validation.validating import with_threshold

        return self._adjust(
            with_threshold(self._fitted, asked_threshold(value, costs, recall, precision, youden))
        )

    def _adjust(self, adjustment: "Adjustment") -> "Self":
        from oddsmith.validation.validating import adjusted

        self._become(adjusted(self._fitted, adjustment, lambda: self._out_of_fold))
        self._verdict = None
        return self

    @cached_property
    def _out_of_fold(self) -> "Scored":
        from oddsmith.validation.validating import out_of_fold

        return out_of_fold(self._fitted)

    @cached_property
    def _apparent(self) -> "Scored":
        from oddsmith.validation.predictions import own_predictions

        return own_predictions(self._record, self._fitted.sample)

    @cached_property
    def _examination(self) -> "Examination":
        from oddsmith.diagnostics.overview import Examination

        return Examination(self._fitted)

    def diagnostics(self) -> "Diagnostics":
        """Every diagnostic that applies to this fit, at a size that does not grow with the rows."""
        return self._examination.diagnostics(self._apparent)

    def vif(self) -> pl.DataFrame:
        """Each term's generalised variance inflation factor; for a single column, the ordinary VIF."""
        from oddsmith.diagnostics.collinearity import vif_table

        return vif_table(self._fitted)

    def linearity(self) -> pl.DataFrame:
        """A test of each straight-line term against a spline. Large data is tested on a random sample."""
        from oddsmith.diagnostics.linearity import linearity_table

        return linearity_table(self._examination.bends())

    def partial_residuals(self, term: str) -> "PartialResiduals":
        """A term's partial residuals for every row, their weighted smooth, and its test of linearity."""
        return self._examination.partial_residuals(term)

    def influence(self, top: int | None = None) -> pl.DataFrame:
        """Leverage, Cook's distance and residuals by `row` of your table, from 1; or only the `top` few."""
        from oddsmith.diagnostics.influence import Influence

        influence = Influence.of(self._fitted)
        return influence.table(None if top is None else influence.strongest(top))

    def hosmer_lemeshow(self, groups: int = 10) -> "HosmerLemeshow":
        """The test of observed against expected events on the training rows. Ties can leave fewer groups."""
        from oddsmith.diagnostics.goodness import hosmer_lemeshow

        return hosmer_lemeshow(self._record, self._apparent, groups)

    def pseudo_r2(self) -> dict[str, float]:
        """McFadden's, Cox and Snell's, Nagelkerke's and, for two classes, Tjur's."""
        from oddsmith.diagnostics.goodness import pseudo_r2

        return pseudo_r2(self._record, self._apparent)

    def _completed(self) -> Record:
        findings = self.findings  # First, because it may validate again.
        return msgspec.structs.replace(super()._completed(), findings=findings)
