"""scikit-learn's logistic regression estimators, on oddsmith's engine."""

from oddsmith.estimators.alerts import AliasingWarning, SeparationWarning
from oddsmith.estimators.cross_validated import LogisticRegressionCV
from oddsmith.estimators.logistic import CoefficientPath, LogisticRegression
from oddsmith.estimators.onnx_registration import register_with_skl2onnx

register_with_skl2onnx(LogisticRegression, LogisticRegressionCV)

__all__ = [
    "AliasingWarning",
    "CoefficientPath",
    "LogisticRegression",
    "LogisticRegressionCV",
    "SeparationWarning",
]
