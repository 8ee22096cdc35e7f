"""What a scorecard adds to a model."""

from collections.abc import Sequence

import polars as pl

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.model.points import scaling_of


class ScorecardModel(ModelCore):
    def points(self) -> pl.DataFrame:
        """A scorecard's whole points, which add up to the `score` that `predict` gives. Higher is safer.

        Returns:
            A row for the base points and for each bin: `term`, `bin`, `points` and `woe`. For programs,
            `kind`, `low` (included), `high` (excluded) and `levels` say what the bin holds. The bin
            `(Unknown)` is for a value that is scored as average.
        """
        from oddsmith.scorecards.tables import points_table

        return points_table(self._record)

    def bins(self) -> pl.DataFrame:
        """A scorecard's bins, with their counts, event rate, weight of evidence and information value."""
        from oddsmith.scorecards.tables import bins_table

        return bins_table(self._record)

    def information_values(self) -> pl.DataFrame:
        """Each scorecard column's information value and range of points, the most informative first."""
        from oddsmith.scorecards.tables import information_table

        return information_table(self._record)


class ScorecardFit(FitCore):
    def cutoffs(self, at: Sequence[int] | None = None, *, apparent: bool = False) -> pl.DataFrame:
        """What approving every score at or above a cut-off would do, by the last validation's predictions.

        Args:
            at: The cut-offs. By default, up to 20 round scores.
            apparent: Use the training rows' own scores, which needs no validation but flatters the scorecard.

        Returns:
            `cutoff`, `approval_rate`, the `bad_rate` of the approved, the `refused_bad_rate`, the share of
            all `bads_refused`, and the `basis`: "out-of-fold", "held-out" or "apparent".
        """
        from oddsmith.scorecards.cutoffs import cutoff_table

        scaling_of(self._record)  # Refuses any other model before it is validated.
        return cutoff_table(self._fitted, None if apparent else self.validation, at)  # type: ignore[attr-defined]
