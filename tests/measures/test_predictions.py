import numpy as np
from scipy.special import logit

from oddsmith.measures.predictions import Predictions


def test_thresholds_fall_between_the_scores_that_the_rule_divides():
    probabilities = np.array([0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1])
    ranking = Predictions(logit(probabilities), np.array([1, 0, 1, 1, 0, 0, 1, 0])).ranking
    assert 0.4 < ranking.threshold("recall", 0.75) < 0.6
    assert 0.1 < ranking.threshold("recall", 1.0) < 0.2
    assert 0.3 < ranking.threshold("precision", 0.6) < 0.4
    assert 0.4 < ranking.threshold("youden", None) < 0.6
