"""The state behind `Model` and `Fit`."""

from functools import cached_property
from typing import Any

import polars as pl

from oddsmith.model.fitted import Fitted
from oddsmith.model.prediction import Predictor
from oddsmith.model.record import Record
from oddsmith.model.scoring import Scorer
from oddsmith.tables.table import Table


class ModelCore:
    def __init__(self, record: Record) -> None:
        self._record = record

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(Scorer(self._record))

    def _completed(self) -> Record:
        """The record with everything that a fit leaves until it is needed."""
        return self._record


class FitCore(ModelCore):
    def __init__(self, fitted: Fitted) -> None:
        self._become(fitted)

    def _become(self, fitted: Fitted) -> None:
        self._fitted, self._record = fitted, fitted.record
        self.__dict__.pop("_predictor", None)


def like_input(result: pl.DataFrame, table: Table, rows: Any = slice(None)) -> Any:
    """Row-wise results come back as pandas, with the index kept, when pandas went in."""
    return result if table.index is None else result.to_pandas().set_axis(table.index[rows])
