"""The methods of `Fit` that examine it on its own rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from oddsmith.api.state import FitState

if TYPE_CHECKING:
    from oddsmith.diagnostics.goodness import HosmerLemeshow
    from oddsmith.diagnostics.overview import Diagnostics
    from oddsmith.diagnostics.partial import PartialResiduals


class DiagnosticMethods:
    _state: FitState

    def diagnostics(self) -> Diagnostics:
        """Every diagnostic that applies to this fit, at a size that does not grow with the rows.

        Returns:
            Each of them as an attribute, which is None where it does not apply.

        Example:
            >>> fit.diagnostics().events_per_coefficient
        """
        return self._state.diagnostics()

    def vif(self) -> pl.DataFrame:
        """Each term's generalised variance inflation factor; for a single column, the ordinary VIF.

        Returns:
            A row for each `term`, with its `df`, its `gvif`, and `gvif_adjusted`, which allows for the `df`.

        Example:
            >>> fit.vif().select("term", "df", "gvif", "gvif_adjusted")
        """
        from oddsmith.diagnostics.collinearity import vif_table

        return vif_table(self._state.fitted)

    def linearity(self) -> pl.DataFrame:
        """Test each straight-line term against a spline. Large data is tested on a random sample.

        Returns:
            A row for each such `term`, with the test's `p_value` and the size of the `departure`.

        Example:
            >>> fit.linearity().select("term", "p_value", "departure")
        """
        from oddsmith.diagnostics.linearity import linearity_table

        return linearity_table(self._state.examination.linearity_tests())

    def partial_residuals(self, term: str) -> PartialResiduals:
        """A term's partial residuals, which show the shape that it has in the data.

        Returns:
            The `points` of every row, their weighted smooth in `curve`, and the `p_value` for linearity.

        Example:
            >>> fit.partial_residuals("age").curve
        """
        return self._state.examination.partial_residuals(term)

    def influence(self, top: int | None = None) -> pl.DataFrame:
        """How far each row moves the fit, or only the `top` few that move it most.

        Returns:
            `leverage`, `cooks_distance` and residuals by `row` of your table, from 1.

        Example:
            >>> fit.influence(top=5).select("row", "leverage", "cooks_distance")
        """
        return self._state.influence(top)

    def hosmer_lemeshow(self, groups: int = 10) -> HosmerLemeshow:
        """The test of observed against expected events on the training rows. Ties can leave fewer groups.

        Returns:
            The `statistic`, `df` and `p_value`, and the `table` of the groups.

        Example:
            >>> fit.hosmer_lemeshow().df
            8
        """
        from oddsmith.diagnostics.goodness import hosmer_lemeshow

        return hosmer_lemeshow(self._state.record, self._state.apparent, groups)

    def pseudo_r2(self) -> dict[str, float]:
        """McFadden's, Cox and Snell's, Nagelkerke's and, for two classes, Tjur's.

        Returns:
            Each by its name.

        Example:
            >>> fit.pseudo_r2()["nagelkerke"]
        """
        from oddsmith.diagnostics.goodness import pseudo_r2

        return pseudo_r2(self._state.record, self._state.apparent)
