from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit, softmax

from oddsmith import OddsmithError
from oddsmith.families import Binomial, Multinomial, OneVsRest, family_for
from oddsmith.families.multilevel import Multilevel
from oddsmith.families.ordinal import Ordinal

CLASSES = ["a", "b", "c"]
LOG_ODDS = np.random.default_rng(0).normal(0, 2, (3, 20))
# Each family, its log-odds, and the probabilities by their definition.
CASES = {
    "binomial": (Binomial(CLASSES[:2]), LOG_ODDS[:1], expit(LOG_ODDS[:1])),
    "with a reference": (Multinomial(CLASSES), LOG_ODDS[1:] - LOG_ODDS[0], softmax(LOG_ODDS, axis=0)),
    "symmetric": (Multinomial(CLASSES), LOG_ODDS, softmax(LOG_ODDS, axis=0)),
    "one-vs-rest": (OneVsRest(CLASSES), LOG_ODDS, expit(LOG_ODDS) / expit(LOG_ODDS).sum(axis=0)),
    "ordinal": (
        Ordinal([*CLASSES, "d"], (0.5, 2.0)),
        LOG_ODDS[:1],
        np.diff(expit(np.array([[-np.inf], [0], [0.5], [2], [np.inf]]) - LOG_ODDS[0]), axis=0),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_probabilities_and_their_logits(case):
    family, log_odds, expected = CASES[case]
    assert len(log_odds) in family.equation_counts
    assert len(family.probability_columns) == len(expected)
    assert family.probabilities(log_odds) == pytest.approx(expected, rel=1e-12)
    assert family.logits(log_odds) == pytest.approx(logit(expected), rel=1e-9)


def test_logits_stay_exact_where_a_probability_rounds_to_one():
    logits = Multinomial(CLASSES).logits(np.array([[800.0], [0.0]]))
    assert logits.ravel() == pytest.approx([-800, 800 - np.log(2), -800])


@pytest.mark.parametrize(
    ("family", "log_odds", "shift"),
    [
        *((family, log_odds, 0.0) for family, log_odds, _ in CASES.values() if family.supports("likelihood")),
        (Binomial(CLASSES[:2]), LOG_ODDS[:1], -1.5),
        (Multilevel(CLASSES[:2], (1.7,)), LOG_ODDS[:1], 0.0),
        (Multilevel(CLASSES[:2], (0.6,)), LOG_ODDS[:1], -1.5),
    ],
)
def test_risk_slopes_are_the_derivatives(family, log_odds, shift):
    def risks(step):
        moved = replace(family, nuisance=tuple(family.nuisance + step[len(log_odds) :]))
        return moved.risks(log_odds + step[: len(log_odds), None], shift)

    slopes = family.risk_slopes(log_odds, shift)
    for place, step in enumerate(1e-6 * np.eye(slopes.shape[1])):
        assert slopes[:, place] == pytest.approx((risks(step) - risks(-step)) / 2e-6, abs=1e-8)


@pytest.mark.parametrize("case", ["with a reference", "symmetric"])
def test_multinomial_odds_and_contributions_do_not_depend_on_the_equations(case):
    family, log_odds, probabilities = CASES[case]
    weights, labels = family.odds_contrasts(len(log_odds))
    assert labels == ["b", "c"]
    assert weights @ log_odds == pytest.approx(np.log(probabilities[1:] / probabilities[0]))
    assert family.contributions(log_odds) == pytest.approx(LOG_ODDS - LOG_ODDS.mean(axis=0))


def test_the_event_is_decided_from_the_threshold_on():
    assert Binomial(CLASSES[:2]).decide(np.array([[0.1, 0.2, 0.3]]), 0.2).tolist() == [0, 1, 1]


def test_the_null_loss_of_one_vs_rest_sums_its_binomials():
    expected = -(2 * (np.log(1 / 4) + 3 * np.log(3 / 4)) + 4 * np.log(1 / 2))
    assert OneVsRest(CLASSES).null_loss(np.array([1.0, 1.0, 2.0])) == pytest.approx(expected)


def test_two_classes_are_binomial_and_an_unknown_family_is_refused():
    assert family_for(CLASSES[:2], "ovr") == Binomial(CLASSES[:2])
    with pytest.raises(OddsmithError, match='no family of models called "probit"'):
        family_for(CLASSES, "probit")
