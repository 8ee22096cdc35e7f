"""Two models on the same held-out individuals, whose pairing makes the comparison far more precise."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.inference.coefficients import wald_columns
from oddsmith.measures.metrics import paired_differences
from oddsmith.measures.predictions import Predictions


def compared(first: Sequence[Predictions], second: Sequence[Predictions]) -> pl.DataFrame:
    """Each holds one run for each repeat; as many are paired as both have."""
    runs = [paired_differences(*_aligned(*pair)) for pair in zip(first, second, strict=False)]
    own, other, variance = np.mean([list(run.values()) for run in runs], axis=0).T
    tests = wald_columns(own - other, np.sqrt(variance), 0.95)
    columns = {"estimate": own, "other": other, "difference": tests.pop("estimate"), **tests}
    return pl.DataFrame({"metric": list(runs[0]), **columns}, nan_to_null=True)


def _aligned(first: Predictions, second: Predictions) -> tuple[Predictions, Predictions]:
    first, second = (own.take(np.lexsort((own.weights, own.classes, own.places))) for own in (first, second))  # type: ignore[arg-type]
    same = (
        first.scores.shape == second.scores.shape
        and np.array_equal(first.places, second.places)  # type: ignore[arg-type]
        and np.array_equal(first.classes, second.classes)
        and np.allclose(first.weights, second.weights)
    )
    if not same:
        raise OddsmithError(
            "The two results are not of the same rows, outcomes and weights, so they cannot be paired. "
            "Evaluate both models on one file, or validate both in the same way, with the same seed, on the "
            "same rows."
        )
    return first, second
