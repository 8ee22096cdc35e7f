"""A model's scoring expression, described once and written in other languages."""

from typing import Literal, TypeAlias

ExportFormat: TypeAlias = Literal["sql", "python", "onnx", "pmml"]
