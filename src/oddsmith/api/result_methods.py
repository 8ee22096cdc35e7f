"""The methods of `Model` that say what was estimated: as tables, on one screen, and as a report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import polars as pl

from oddsmith.api.articles import Article, paper_of
from oddsmith.api.keywords import DEFAULT_LEVEL
from oddsmith.api.requested_tables import RequestedTables
from oddsmith.api.state import ModelState
from oddsmith.errors import OddsmithError, warn_ignored
from oddsmith.files import FilePath
from oddsmith.findings import Finding
from oddsmith.language import resolve_language
from oddsmith.messages import Language, Option
from oddsmith.report.article.paper import Paper
from oddsmith.tables.frames import frame_cells
from oddsmith.tables.typed import ReadRequest
from oddsmith.tables.types import ReadOptions

if TYPE_CHECKING:
    from oddsmith.inference.coefficients import Interval
    from oddsmith.report.display import Display
    from oddsmith.report.study import Study
    from oddsmith.validation.result import Validation

TablesByTitle: TypeAlias = Mapping[str, pl.DataFrame]


class ResultMethods:
    _state: ModelState

    def coefficients(self, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
        """Returns a row for each coefficient, with its estimate, standard error, test, interval and odds ratio.

        Args:
            interval: "wald" or "profile". By default Wald's, but for a Firth fit, whose intervals and p-values
                come from the penalised profile likelihood. A saved model keeps only those, at 0.95. Any that
                would take long are null until "profile" asks for them.

        Examples:
            >>> fit.coefficients().select("term", "level", "estimate", "std_error", "odds_ratio")
        """
        from oddsmith.inference.coefficients import coefficient_table, uses_profile

        is_profiled = uses_profile(self._state.record, interval)
        record = (
            self._state.record_with_profile(level, asked=interval is not None)
            if is_profiled
            else self._state.record
        )
        return coefficient_table(record, level, interval)

    def statistics(self) -> dict[str, Any]:
        """Returns the `method`, the counts of rows, the log-likelihoods, `aic` and `bic`, by name.

        A random intercept adds `random_sd`, `random_variance`, `icc` and `median_odds_ratio`, each with a `_low`
        and a `_high` 95% limit, and `random_p_value`, which tests that the groups do not differ.

        Examples:
            >>> fit.statistics()["rows_used"]
            297
        """
        from oddsmith.inference.statistics import model_statistics

        return model_statistics(self._state.record_with_spread())

    def random_effects(self, level: float = 0.95) -> pl.DataFrame:
        """Returns each `group` of a random intercept: its `rows`, and its effect and odds ratio with their intervals.

        The effects are shrunk towards the typical group, the more so the fewer their rows.

        Examples:
            >>> oddsmith.fit("heart_disease.csv", "disease", features="sex", random_intercept="age").random_effects()
        """
        from oddsmith.inference.random_intercept import random_effects

        return random_effects(self._state.record, level)

    @property
    def findings(self) -> list[Finding]:
        """What was decided for you and what is wrong with the model, the most severe first.

        Faults of calibration and threshold need held-out rows, so they appear after `validate` or `report`.
        """
        return self._state.findings()

    def summary(
        self,
        result: Validation | None = None,
        *,
        language: Language | None = None,
        level: float = 0.95,
        interval: Interval | None = None,
        tables: TablesByTitle | None = None,
    ) -> Display:
        """Returns the model on one screen, as a page that reads well printed, at the prompt and in a notebook.

        Args:
            result: From `evaluate` or `validate`, to show that instead of the model.
            level: The confidence level of the coefficients and effects.
            interval: As for `coefficients`.
            tables: Further tables to show, by title.

        Examples:
            >>> print(fit.summary())
        """
        from oddsmith.report.display import Display
        from oddsmith.report.results import result_document

        language, frames = resolve_language(language), _as_frames(tables)
        if result is not None:
            _check_result_options(level, interval)
            return Display(result_document(result, language, frames))
        from oddsmith.report.summary import summary_document

        return Display(summary_document(self._study(language, level, interval, tables), self._state.fitted))

    def report(
        self,
        path: FilePath,
        result: Validation | None = None,
        *,
        language: Language | None = None,
        level: float = 0.95,
        interval: Interval | None = None,
        tables: TablesByTitle | None = None,
        style: Literal["full", "paper"] | Paper | None = None,
        exposure: str | None = None,
    ) -> None:
        """Write a report as .html, .docx or .xlsx. A fit that has not been validated is validated first.

        The exception is a large Firth fit that is overfitted or slow to refit, as `validation_deferred` says.

        The keywords are those of `summary`.

        Args:
            path: Its extension chooses the format. A file that is there already is replaced, unless the model read it.
            result: From `evaluate` or `validate`, to report on that alone. A loaded model needs one.
            style: "paper", or a `Paper` with your choices, writes a journal article, and its figures beside it.
            exposure: Makes that article a study of this risk factor, rather than of a prediction model.

        Examples:
            >>> fit.report("report.html", language="zh")
        """
        from oddsmith.report.display import report_format, write_document
        from oddsmith.report.results import result_document

        language, frames = resolve_language(language), _as_frames(tables)
        report_format(path)
        self._state.check_output(path)
        if paper := paper_of(style, exposure):
            if result is not None or interval is not None:
                raise OddsmithError("not_for_paper")
            Article.of(self, paper, language, level, frames).write(path, paper.figures)
            return
        if result is not None:
            _check_result_options(level, interval)
            write_document(result_document(result, language, frames), path)
            return
        from oddsmith.report.full import report_document

        evidence = self._state.evidence()
        write_document(report_document(self._study(language, level, interval, tables), evidence), path)

    def equation(self, *, digits: int = 6, language: Language | None = None) -> str:
        """Returns the whole scoring rule as text: the linear predictor with its knots, and any calibration.

        Args:
            digits: The significant digits of each coefficient. Those of a curve get three more.

        Examples:
            >>> print(fit.equation(digits=4))
        """
        from oddsmith.report.equation import equation_text

        return equation_text(self._state.record, resolve_language(language), digits)

    def _study(
        self, language: Language, level: float, interval: Interval | None, tables: TablesByTitle | None
    ) -> Study:
        from oddsmith.report.study import Study
        from oddsmith.report.table_request import MethodCall, TableRequest

        frames = _as_frames(tables)
        if "coefficients" not in frames:
            frames["coefficients"] = self.coefficients(level, interval)
        findings = self.findings
        options = {"level": level} if level != DEFAULT_LEVEL else {}
        layout: dict[str, Any] = options | ({"interval": interval} if interval else {})
        calls = [MethodCall("coefficients", (), layout)] if layout else []
        if isinstance(tables, RequestedTables):
            layout = {**layout, **tables.options}
            calls += map(MethodCall._make, tables.calls)
        return Study(
            self._state.record_with_spread(),
            findings,
            frames,
            language,
            level,
            interval,
            TableRequest(layout, calls),
        )


def _as_frames(tables: TablesByTitle | None) -> dict[str, pl.DataFrame]:
    frames = {}
    for title, table in (tables or {}).items():
        frame = (
            table
            if isinstance(table, pl.DataFrame)
            else frame_cells(table, ReadRequest(ReadOptions(), {}, ())).frame
        )
        if all(0 < len(column) == column.null_count() for column in frame):
            raise OddsmithError("table_has_no_values", title=title)
        if title == "coefficients" and not {"term", "estimate", "ci_low", "ci_high"} <= set(frame.columns):
            raise OddsmithError("table_title_taken")
        frames[str(title)] = frame
    return frames


def _check_result_options(level: float, interval: Interval | None) -> None:
    """A result has no coefficients, and its own intervals are already worked out."""
    if level != DEFAULT_LEVEL or interval is not None:
        warn_ignored("for_result", option=Option("level" if interval is None else "interval"))
