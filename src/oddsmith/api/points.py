"""What a scorecard adds to a model."""

import polars as pl

from oddsmith.api.core import FitCore, ModelCore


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
    pass
