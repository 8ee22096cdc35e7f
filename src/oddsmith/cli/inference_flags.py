"""The flags for further tests, intervals and effects."""

from dataclasses import dataclass

import polars as pl
from cyclopts import Group, Parameter

from oddsmith.api.fit import Fit


@Parameter(name="*", group=Group("Tests, intervals and effects", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class InferenceFlags:
    level: float = 0.95

    def tables(self, fit: Fit) -> dict[str, pl.DataFrame]:
        """The coefficient table as asked for, then each further table, by its key in `--json`."""
        return {"coefficients": fit.coefficients(level=self.level)}
