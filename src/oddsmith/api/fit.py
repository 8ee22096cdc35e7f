"""A fitted model that still has its rows."""

import msgspec

from oddsmith.api.checks import ChecksFit
from oddsmith.api.explaining import ExplainingFit
from oddsmith.api.exporting import ExportingFit
from oddsmith.api.inference import InferenceFit
from oddsmith.api.model import Model
from oddsmith.api.monitoring import MonitoringFit
from oddsmith.api.points import ScorecardFit
from oddsmith.api.reporting import ReportingFit
from oddsmith.model.fingerprint import checksum, fingerprint
from oddsmith.model.record import Record


class Fit(
    InferenceFit, ChecksFit, ReportingFit, MonitoringFit, ExportingFit, ExplainingFit, ScorecardFit, Model
):
    """A `Model` that still has its rows, so it can be tested, validated, calibrated and reported."""

    def _completed(self) -> Record:
        source = self._record.source
        if source.fingerprint is None:
            source = msgspec.structs.replace(source, fingerprint=fingerprint(checksum(self._fitted.sample)))
            self._become(self._fitted.changed(source=source))
        return super()._completed()
