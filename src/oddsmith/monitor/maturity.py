"""Sets aside the outcomes of loans that are too young to have gone bad yet."""

import datetime as dt
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.messages import Option
from oddsmith.monitor.reading import header_of
from oddsmith.tables.calendar_periods import dates_of
from oddsmith.tables.dates import short_dates
from oddsmith.tables.table import Table

_MOST_MONTHS = 1200


@dataclass
class MaturityWindow:
    """An outcome counts once its row's date is `months` before `as_of`. `blanked` counts those that do not."""

    months: int
    column: str
    as_of: dt.date | None
    blanked: int = 0
    _is_latest: bool = False

    @staticmethod
    def of(months: Any, column: str | None, as_of: Any) -> "MaturityWindow | None":
        if months is None and as_of is None:
            return None
        if months is None or column is None:
            raise OddsmithError("maturity_needs_dates")
        if (
            isinstance(months, bool)
            or not isinstance(months, Integral)
            or not 1 <= int(months) <= _MOST_MONTHS
        ):
            limits = {"least": 1, "most": _MOST_MONTHS}
            raise OddsmithError("invalid_count", option=Option("maturity"), value=repr(months), **limits)
        return MaturityWindow(int(months), column, None if as_of is None else _as_date(as_of))

    def apply(self, table: Table, target: str) -> Table:
        """Without `as_of`, the latest date stands for it, which only a batch in one piece can tell."""
        dates = dates_of(table, self.column)
        if self._is_latest:
            raise OddsmithError("maturity_needs_as_of")
        if self.as_of is None:
            self.as_of, self._is_latest = dates.max(), True  # type: ignore[assignment]
        if (name := header_of(table, target)) is None:
            return table
        is_mature = (
            dates.dt.offset_by(f"{self.months}mo") <= pl.Series([self.as_of], dtype=pl.Date)
        ).fill_null(False)
        self.blanked += table.frame[name].filter(~is_mature).count()
        return replace(
            table, frame=table.frame.with_columns(pl.when(is_mature).then(table.frame[name]).alias(name))
        )

    @property
    def findings(self) -> list[Finding]:
        values = {"rows": self.blanked, "months": self.months, "as_of": str(self.as_of)}
        return [Finding("outcomes_immature", "info", [self.column], values)] if self.blanked else []


def _as_date(value: Any) -> dt.date:
    try:
        return short_dates(pl.Series([str(value)])).item() or dt.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise OddsmithError("as_of_not_a_date", value=str(value)) from None
