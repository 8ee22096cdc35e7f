"""What the training rows add to a report."""

from dataclasses import dataclass

import polars as pl

from oddsmith.diagnostics.overview import Diagnostics
from oddsmith.model.fitted import FitResult
from oddsmith.scorecards.scored_rows import ScoredRows
from oddsmith.validation.result import Validation
from oddsmith.validation.scheme import Scheme


@dataclass(frozen=True)
class Evidence:
    """`validation` is None where the rows could not support one. Only a scorecard has `cutoffs` and `samples`."""

    fitted: FitResult
    diagnostics: Diagnostics
    validation: Validation | None
    scheme: Scheme | None
    cutoffs: pl.DataFrame | None
    samples: dict[str, ScoredRows]
