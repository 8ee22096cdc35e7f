import numpy as np

from oddsmith.fitting.impute.draws import matched_donors


def test_rounding_among_tied_scores_does_not_change_the_donors():
    rng = np.random.default_rng(0)
    scores, wanted = rng.integers(1, 6, 500).astype(float), rng.integers(1, 6, 100) + 0.1

    def donors():
        known, unknown = (values * (1 + 1e-15 * rng.normal(size=len(values))) for values in (scores, wanted))
        return matched_donors(known, np.ones(len(known)), unknown, np.random.default_rng(1))

    first = donors()
    np.testing.assert_array_equal(first, donors())
    np.testing.assert_allclose(scores[first], wanted - 0.1)
