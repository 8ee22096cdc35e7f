"""The flags for validation, calibration and the decision threshold."""

from dataclasses import dataclass
from typing import Any

from cyclopts import Group, Parameter

from oddsmith.api.fit import Fit
from oddsmith.tables.types import ReadOptions


@Parameter(name="*", group=Group("Validation, calibration and threshold", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class CheckFlags:
    folds: int | None = None

    @property
    def inputs(self) -> list[str]:
        """Further files that are read, and so must never be written over."""
        return []

    def apply(self, fit: Fit, *, validate: bool, read: ReadOptions | None) -> dict[str, Any]:
        """Does to the fit what the flags ask, and returns what `--json` should show of it."""
        return {}
