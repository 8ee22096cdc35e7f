from inspect import signature

import numpy as np
import pytest

import oddsmith
from oddsmith import Binning, OddsmithError, Scaling
from tests.scorecards.samples import loans

LOANS = loans()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"binning": {"min_shar": 0.1}}, 'Did you mean "min_share"'),
        ({"binning": 5}, "must be an oddsmith.Binning"),
        ({"binning": Binning(min_share=5)}, "at most 0.5"),
        ({"binning": Binning(max_bins=1)}, "from 2 to 100"),
        ({"binning": Binning(monotone="yes")}, "monotone"),
        ({"binning": Binning(cuts={"agee": [30]})}, 'Did you mean "age"'),
        ({"binning": Binning(cuts={"age": [30]}), "exclude": "age"}, 'no predictor "age"'),
        ({"binning": Binning(cuts={"age": [np.nan]})}, "must be finite"),
        ({"binning": Binning(cuts={"age": range(500)})}, "limit is 100"),
        ({"binning": Binning(cuts={"home": [1]})}, "is a category"),
        ({"binning": Binning(cuts={"age": [30]}, trends={"age": "rising"})}, "cannot also have a trend"),
        ({"binning": Binning(trends={"age": "up"})}, "'rising', 'falling', 'peak', 'valley', 'free'"),
        ({"binning": Binning(groups={"age": [[20, 21]]})}, "holds numbers"),
        ({"binning": Binning(groups={"home": [["onw"]]})}, 'Did you mean "own"'),
        ({"binning": Binning(groups={"home": [["own"], ["own", "rent"]]})}, "two of your groups"),
        ({"scaling": Scaling(pdo=-20)}, "higher score is always safer"),
        ({"scaling": Scaling(base_odds=0)}, "base_odds"),
        ({"scaling": Scaling(base_score=np.nan)}, "base_score"),
        ({"missing": "impute"}, "missing is a bin"),
        ({"penalty": "ridge"}, "cannot take the penalty.*max_terms"),
        ({"pdo": 40}, r"scaling=oddsmith.Scaling\(pdo="),
        ({"exlude": "age"}, 'Did you mean "exclude"'),
    ],
)
def test_refuses_options_that_make_no_sense(options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.scorecard(LOANS, "y", **options)


def test_the_remedy_for_groups_of_numbers_works():
    binning = Binning(groups={"age": [[20, 21]]})
    with pytest.raises(OddsmithError) as refusal:
        oddsmith.scorecard(LOANS, "y", binning=binning)
    remedy = refusal.value.remedies[-1]
    fit = oddsmith.scorecard(LOANS, "y", binning=binning, **{remedy.keyword: remedy.value})
    assert "20 | 21" in fit.bins()["bin"]


@pytest.mark.parametrize(
    "name", sorted(signature(oddsmith.fit).parameters.keys() - signature(oddsmith.scorecard).parameters)
)
def test_every_other_keyword_of_fit_is_refused_with_its_reason(name):
    with pytest.raises(OddsmithError) as raised:
        oddsmith.scorecard("unread.csv", "y", **{name: "x"})
    assert raised.value.code == "not_for_scorecards" and "<" not in str(raised.value)
