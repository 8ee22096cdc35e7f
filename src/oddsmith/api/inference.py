import polars as pl

from oddsmith.api.core import FitCore, ModelCore
from oddsmith.inference.table import coefficient_table


class InferenceModel(ModelCore):
    def coefficients(self, level: float = 0.95) -> pl.DataFrame:
        return coefficient_table(self._record, level)


class InferenceFit(FitCore):
    pass
