"""Tables for a summary or a report that remember the calls which made them."""

from collections.abc import Mapping
from typing import Any

import polars as pl


class RequestedTables(dict[str, pl.DataFrame]):
    """Tables by title. A report repeats `options` in its command, and the calls in its Python.

    Examples:
        >>> from oddsmith.api.requested_tables import RequestedTables
        >>> tables = RequestedTables(fit, {"tests": "wald"})
        >>> tables["term_tests"] = tables.call("term_tests", "wald")
        >>> fit.summary(tables=tables)
    """

    def __init__(self, fit: object, options: Mapping[str, Any]) -> None:
        super().__init__()
        self._fit, self.options = fit, options
        self.calls: list[tuple[str, tuple[Any, ...], Mapping[str, Any]]] = []

    def call(self, method: str, *arguments: Any, **keywords: Any) -> pl.DataFrame:
        """Returns the table that a method of the fit gives, and notes the call.

        Examples:
            >>> from oddsmith.api.requested_tables import RequestedTables
            >>> RequestedTables(fit, {}).call("odds_ratios", "sd")
        """
        self.calls.append((method, arguments, keywords))
        table: pl.DataFrame = getattr(self._fit, method)(*arguments, **keywords)
        return table
