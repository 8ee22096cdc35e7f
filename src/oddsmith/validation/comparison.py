"""Two models on the same held-out individuals, whose pairing makes the comparison far more precise."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.inference.coefficients import wald_columns
from oddsmith.measures.metrics import paired_differences
from oddsmith.measures.predictions import Predictions


def compare_runs(first: Sequence[Predictions], second: Sequence[Predictions]) -> pl.DataFrame:
    """Wald tests of the differences. Each model has a run for each repeat; as many are paired as both have."""
    runs = [paired_differences(*_align(*pair)) for pair in zip(first, second, strict=False)]
    estimate, other, variance = np.mean([list(run.values()) for run in runs], axis=0).T
    tests = wald_columns(estimate - other, np.sqrt(variance), 0.95)
    columns = {"estimate": estimate, "other": other, "difference": tests.pop("estimate"), **tests}
    return pl.DataFrame({"metric": list(runs[0]), **columns}, nan_to_null=True)


def _align(first: Predictions, second: Predictions) -> tuple[Predictions, Predictions]:
    first, second = (run.take(np.lexsort((run.weights, run.classes, run.places))) for run in (first, second))  # type: ignore[arg-type]
    if not (
        first.scores.shape == second.scores.shape
        and np.array_equal(first.places, second.places)  # type: ignore[arg-type]
        and np.array_equal(first.classes, second.classes)
        and np.allclose(first.weights, second.weights)
    ):
        raise OddsmithError("results_not_paired")
    return first, second
