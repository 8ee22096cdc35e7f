"""scikit-learn's logistic regression estimators, on oddsmith's engine."""

from oddsmith.estimators.alerts import AliasingWarning, SeparationWarning
from oddsmith.estimators.cross_validated import LogisticRegressionCV
from oddsmith.estimators.logistic import CoefficientPath, LogisticRegression

__all__ = [
    "AliasingWarning",
    "CoefficientPath",
    "LogisticRegression",
    "LogisticRegressionCV",
    "SeparationWarning",
]
