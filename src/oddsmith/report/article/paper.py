"""What an article is to hold, beyond the fit. The command line imports this, so it stays light."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oddsmith.files import FilePath


@dataclass(frozen=True, kw_only=True)
class Paper:
    """The choices of `report(style=)` for a journal article. Without an `exposure`, it is of a prediction model.

    Attributes:
        exposure: The risk factor under study.
        sets: What Models 1, 2, 3 and so on adjust for, as for `Fit.adjusted`. The last serves the other analyses.
        subgroups: As `by` in `Fit.subgroups`. By default, the covariates that have a few large groups.
        quantiles: The groups of the test for trend.
        knots: As for `Fit.dose_response`.
        reference_value: The exposure at which that curve's odds ratio is 1. By default, the median.
        rivals: Prediction models to compare with: fits, or formulas over this fit's predictors, perhaps by name.
        risk_cuts: The probabilities that divide the NRI's categories. By default it is continuous.
        resamples: Of the bootstrap, as for `Fit.performance`.
        table_by: The groups of Table 1. By default those of the exposure, or else of the outcome.
        summaries: As for `table_one`.
        per: The step of each number's odds ratio, by column. By default, a round number near its spread.
        labels: What to print for a column, such as `{"sbp": "Systolic pressure, mmHg"}`, or a level: `"sex=1"`.
        decimals: Of odds ratios and risk ratios.
        figures: The folder for each figure's PNG and PDF. By default it is beside the report, and named after it.

    Examples:
        >>> paper = oddsmith.Paper(exposure="sex", sets=[[], ["age"]], labels={"age": "Age, years"})
        >>> fit.report("paper.docx", style=paper)
    """

    exposure: str | None = None
    sets: Sequence[str | Sequence[str]] | Mapping[str, str | Sequence[str]] | None = None
    subgroups: str | Sequence[str] | Mapping[str, float | Sequence[float] | None] | None = None
    quantiles: int = 4
    knots: int | Sequence[float] = 4
    reference_value: float | None = None
    rivals: Any = None
    risk_cuts: Sequence[float] = ()
    resamples: int | None = None
    table_by: str | None = None
    summaries: Mapping[str, Any] = field(default_factory=dict)
    per: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    decimals: int = 2
    figures: FilePath | None = None
