from typing import TYPE_CHECKING, Any

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.measures.calibrators import Calibrator
from oddsmith.memory import Memory
from oddsmith.model.record import Record
from oddsmith.monitor.periods import Every
from oddsmith.tables.types import ReadOptions

if TYPE_CHECKING:
    from oddsmith.api.monitoring_result import Monitoring


class MonitoringModel(ModelCore):
    def monitor(
        self,
        data: Any,
        *,
        by: str | None = None,
        every: Every | None = None,
        weights: str | None = None,
        refit: bool = False,
        read: ReadOptions | None = None,
        memory: Memory = None,
    ) -> "Monitoring":
        """Check new rows for drift and, where they have outcomes, for a fall in performance.

        Args:
            data: A path, a glob, a folder or a table, with the model's predictors.
            by: A column of dates, or of names of periods, to judge each period too.
            every: The length of a period. By default, a month.
            weights: A column that counts identical rows, in place of the model's own weights.
            refit: On an alarm, run the model's recipe on these rows and compare the result with it.
            read: Overrides for reading a file.
            memory: Such as "2GB". Data that would not fit in it is streamed.

        Returns:
            A result with `alarm` and a `columns` table, which prints as a summary.
        """
        from oddsmith.api.monitoring_result import Monitoring
        from oddsmith.monitor.run import Request, monitor

        return Monitoring(
            *monitor(self._with_baseline(), data, Request(by, every, weights, refit, read, memory))
        )

    def _with_baseline(self) -> Record:
        return self._record


class MonitoringFit(FitCore, MonitoringModel):
    # The baseline holds probabilities, so it is taken again once the fit is calibrated.
    _baseline_calibration: list[Calibrator] | None = None

    def _with_baseline(self) -> Record:
        from oddsmith.monitor.baseline import baseline_of

        if self._record.baseline is None or self._baseline_calibration != self._record.calibration:
            self._become(self._fitted.changed(baseline=baseline_of(self._fitted)))
            self._baseline_calibration = self._record.calibration
        return self._record

    def _completed(self) -> Record:
        self._with_baseline()
        return super()._completed()
