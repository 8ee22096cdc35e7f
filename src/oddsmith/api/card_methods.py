"""The methods of `Model` for a scorecard: its points and bins, its cut-off and reasons, strategy and deployment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, Unpack

import polars as pl

from oddsmith.api.checks import input_files
from oddsmith.api.keywords import Unseen, merge_reading
from oddsmith.api.state import ModelState
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.model.scoring.points import points_of, scaling_of
from oddsmith.model.scoring.points_lost import check_reasons
from oddsmith.scorecards.card_tables import (
    bins_table,
    by_level,
    information_table,
    points_table,
    screening_table,
)
from oddsmith.tables.types import ReadKeywords, ReadOptions
from oddsmith.tables.write import write_table

if TYPE_CHECKING:
    from oddsmith.export.verification import Verification
    from oddsmith.scorecards.scored_rows import ScoredRows


class CardMethods:
    _state: ModelState

    def points(self) -> pl.DataFrame:
        """Returns a scorecard's whole points, which add up to the `score` that `predict` gives. Higher is safer.

        There is a row for the base points and for each bin. For programs, `kind`, `low` (included), `high`
        (excluded) and `levels` say what a bin holds. The bin `(Unknown)` is for a value that is scored as average.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").points()
        """
        return points_table(self._state.record)

    def save_points(self, path: FilePath) -> None:
        """Write `points` for a spreadsheet, with a row for each level, as .csv, .tsv, .xlsx or .parquet.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").save_points("points.csv")
        """
        self._state.check_output(path)
        write_table([by_level(self.points())], path)

    def bins(self) -> pl.DataFrame:
        """Returns a row for each of a scorecard's bins, with its counts, event rate, WoE and information value.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").bins().select("term", "bin", "event_rate", "woe")
        """
        return bins_table(self._state.record)

    def information_values(self) -> pl.DataFrame:
        """Returns the information value and range of points of a scorecard's columns, the most informative first.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").information_values()["information_value"]
        """
        return information_table(self._state.record)

    def screening(self) -> pl.DataFrame:
        """Returns the table of `oddsmith.screen` for a scorecard's training rows, with what selection then decided.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease", max_terms=5).screening().select("column", "reason")
        """
        record = self._state.record
        scaling_of(record)
        if not (record.card and record.card.candidates):
            raise OddsmithError("card_has_no_screening")
        return screening_table(record.card.candidates)

    def save_bins(self, path: FilePath) -> None:
        """Write a scorecard's bins as .csv, .tsv, .xlsx or .parquet, to edit and give back to `scorecard` as `binning`.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").save_bins("card-bins.xlsx")
        """
        from oddsmith.scorecards.bins_file import editable_table

        columns = points_of(self._state.record).columns
        self._state.check_output(path)
        write_table([editable_table((column.variable, column.bins) for column in columns)], path)

    @property
    def cutoff(self) -> int | None:
        """The lowest score that is approved, once `set_cutoff` has set one."""
        return self._state.record.threshold.cutoff

    def set_cutoff(self, score: int) -> Self:
        """Returns this scorecard, set in place to approve every score at or above `score`, here and in every export.

        The `decision` is then the bad outcome for a lower score, and otherwise the good one. It replaces any threshold.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").set_cutoff(500).cutoff
            500
        """
        from oddsmith.scorecards.strategy import check_cutoff, cutoff_threshold

        cutoff = check_cutoff(score, *self._state.score_range())
        self._state.set_rule(cutoff_threshold(self._state.record, cutoff))
        return self

    def set_reasons(self, reasons: Mapping[str, Any] | FilePath) -> Self:
        """Returns this scorecard, set in place to give your own codes and wording as reasons.

        Args:
            reasons: By column, a code or `(code, wording)`; or a file with `column`, `code` and any `wording`.
                The points lost in columns that share a code are added up.

        Examples:
            >>> card = oddsmith.scorecard("heart_disease.csv", "disease").set_reasons({"sex": ("S1", "Sex")})
        """
        from oddsmith.scorecards.reasons_file import read_reasons

        scaling_of(self._state.record)
        given = read_reasons(reasons) if isinstance(reasons, str | PathLike) else reasons
        self._state.set_reasons(check_reasons(self._state.record, given))
        return self

    def bands(
        self,
        data: Any = None,
        bands: int | Sequence[int] = 10,
        *,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """Returns a row for each band of scores, the lowest first, from `low` (included) to `high` (excluded).

        It has `rows`, `share`, `goods`, `bads`, `bad_rate` and `lift`; and up to its top, the `cumulative_share`,
        `cumulative_bads` and `cumulative_goods`, and the gap between those two, `ks`.

        Args:
            data: A path or a table; by default, the training rows. `unseen` is as for `evaluate`.
            bands: How many of about equal size, which any cut-off divides further; or the scores at which they start.

        Examples:
            >>> oddsmith.scorecard("heart_disease.csv", "disease").bands("heart_disease.csv", 5)
        """
        from oddsmith.scorecards.cutoffs import check_cutoffs
        from oddsmith.scorecards.strategy import band_edges, band_table

        rows = self._scored_rows(data, merge_reading(read, reading, self.bands), unseen)
        edges = check_cutoffs(bands).tolist() if hasattr(bands, "__len__") else band_edges(rows, bands)  # type: ignore[arg-type]
        return band_table(rows, edges)

    def grades(
        self,
        data: Any,
        grades: Mapping[str, int | None] | Sequence[int],
        *,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """Returns a row for each grade, the best first, with its `bad_rate` tested against its `expected_rate`.

        That is its mean probability. The limits of the bad rate are at 95%, and the binomial test is two-sided.

        Args:
            data: As for `bands`.
            grades: The lowest score of each grade, by name or as a list. The last takes every lower score too.

        Examples:
            >>> card = oddsmith.scorecard("heart_disease.csv", "disease")
            >>> card.grades("heart_disease.csv", {"A": 540, "B": 480, "C": None})
        """
        from oddsmith.scorecards.strategy import grade_table

        return grade_table(self._scored_rows(data, merge_reading(read, reading, self.grades), unseen), grades)

    def swap_sets(
        self,
        data: Any,
        old_score: str,
        *,
        old_cutoff: float | None = None,
        cutoff: int | None = None,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """Returns the counts and bad rates of four sets: "both_approve", "swap_in", "swap_out" and "both_refuse".

        Args:
            data: As for `bands`.
            old_score: The column of the score that the card would replace. Higher must be safer.
            old_cutoff: The lowest old score that is approved. By default, that which approves about as many.
            cutoff: By default, the card's own.

        Examples:
            >>> card = oddsmith.scorecard("heart_disease.csv", "disease").set_cutoff(490)
            >>> card.swap_sets("heart_disease.csv", "max_heart_rate")
        """
        from oddsmith.scorecards.strategy import swap_table

        rows = self._scored_rows(data, merge_reading(read, reading, self.swap_sets), unseen, old_score)
        return swap_table(rows, cutoff, old_cutoff)

    def approval_by_group(
        self,
        data: Any,
        by: str,
        *,
        reference: Any = None,
        cutoff: int | None = None,
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """Returns each group's `approval_rate` and `impact_ratio`, and its bad rate tested as in `grades`.

        Args:
            data: As for `bands`. Rows with no outcome count towards approval.
            by: The column of groups, which need not be on the card.
            reference: The group whose approval rate divides the others'. By default, the most approved of those
                with 2% of the rows.
            cutoff: By default, the card's own.

        Examples:
            >>> card = oddsmith.scorecard("heart_disease.csv", "disease").set_cutoff(490)
            >>> card.approval_by_group("heart_disease.csv", "sex")
        """
        from oddsmith.scorecards.strategy import group_table

        rows = self._scored_rows(data, merge_reading(read, reading, self.approval_by_group), unseen, by)
        return group_table(rows, cutoff, reference)

    def verify(
        self,
        data: Any,
        columns: Mapping[str, str] | None = None,
        *,
        tolerance: float = 1e-6,
        read: ReadOptions | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Verification:
        """Returns every difference between another system's results and this model's, for the same rows.

        It compares whichever the data has of the probabilities, `decision` and, for a scorecard, `score`,
        `points_COLUMN` and `reason_code_1` to `reason_code_4`.

        Args:
            data: A path or a table, with the predictors and those results.
            columns: The data's own name for any result, such as `{"score": "engine_score"}`.
            tolerance: How far a probability may be off. All else must be equal.

        Examples:
            >>> fit.verify(next(fit.predict_batches("heart_disease.csv"))).mismatches
        """
        from oddsmith.export.verification import verify

        read = merge_reading(read, reading, self.verify)
        self._state.measured_on.update(input_files(data))
        return verify(self._state.predictor, data, columns or {}, tolerance, read)

    def _scored_rows(
        self, data: Any, read: ReadOptions | None, unseen: Unseen, column: str | None = None
    ) -> ScoredRows:
        from oddsmith.scorecards.scored_rows import Beside, read_rows, training_rows

        beside: Beside | None = None if column is None else lambda table: table.column(column)
        if data is not None:
            self._state.measured_on.update(input_files(data))
            return read_rows(self._state.record, data, read, unseen, beside)
        scaling_of(self._state.record)
        if (fitted := self._state.fitted) is None:
            raise OddsmithError("strategy_needs_rows")
        return training_rows(fitted, fitted.sample, beside)
