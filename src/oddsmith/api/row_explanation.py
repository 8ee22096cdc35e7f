"""What `Model.explain_rows` returns."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from oddsmith.api.keywords import Unseen
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath, check_not_input
from oddsmith.language import resolve_language
from oddsmith.messages import Language
from oddsmith.model.scoring.numbered_rows import numbered_contributions
from oddsmith.model.scoring.predictor import Predictor
from oddsmith.report.display import Display, write_document
from oddsmith.report.document import Document
from oddsmith.report.explanation import explanation_document
from oddsmith.result_tables import holds_tables
from oddsmith.tables.table import Table
from oddsmith.tables.write import write_table

# Each row takes a chart and about a screen.
_MOST_ON_A_PAGE = 100


@holds_tables
class Explanation:
    """Why some rows got their scores. At the prompt and in a notebook it shows the first three.

    Examples:
        >>> set(fit.explain_rows("heart_disease.csv", [5]).contributions["row"])
        {5}
    """

    def __init__(self, predictor: Predictor, table: Table, unseen: Unseen, inputs: list[Path]) -> None:
        self._predictor = predictor
        self._table = table
        self._unseen = unseen
        self._inputs = inputs

    @cached_property
    def contributions(self) -> pl.DataFrame:
        """The polars table that `Model.explain` gives, but with each `row` numbered as in the file, from 1."""
        return numbered_contributions(self._predictor.scorer, self._table, self._unseen)

    def head(self, count: int = 3) -> "Explanation":
        """Returns a new explanation, of the first `count` rows at most.

        Examples:
            >>> fit.explain_rows("heart_disease.csv").head(2)
        """
        first = np.arange(min(count, len(self._table.frame)))
        return Explanation(self._predictor, self._table.take(first), self._unseen, self._inputs)

    def summary(self, language: Language | None = None) -> Display:
        """Returns a page with each row's probability, decision, reasons and contributions, for up to 100 rows.

        Examples:
            >>> print(fit.explain_rows("heart_disease.csv", [2]).summary("zh"))
        """
        return Display(self._document(language))

    def report(self, path: FilePath, language: Language | None = None) -> None:
        """Write the summary with a waterfall chart for each row, as .html or .docx.

        Examples:
            >>> fit.explain_rows("heart_disease.csv", [2]).report("why.html")
        """
        check_not_input(path, self._inputs)
        write_document(self._document(language), path)

    def save_contributions(self, path: FilePath) -> None:
        """Write `contributions` as .csv, .tsv, .xlsx or .parquet; "-" prints CSV.

        Examples:
            >>> fit.explain_rows("heart_disease.csv").save_contributions("contributions.csv")
        """
        check_not_input(path, self._inputs)
        write_table([self.contributions], path)

    def _document(self, language: Language | None) -> Document:
        if (rows := len(self._table.frame)) > _MOST_ON_A_PAGE:
            raise OddsmithError("too_many_rows_for_page", rows=rows, most=_MOST_ON_A_PAGE)
        return explanation_document(self._predictor, self._table, self._unseen, resolve_language(language))

    def __repr__(self) -> str:
        return repr(self.head().summary())

    def _repr_html_(self) -> str:
        return self.head().summary()._repr_html_()
