import pytest

import oddsmith
from tests.synthetic import FEATURES, loans

LOANS = loans()


@pytest.mark.parametrize(
    ("options", "name", "reason"),
    [
        ({"penalty": oddsmith.Penalty("ridge", 0.1)}, "influence", "without a penalty"),
        ({"cluster": "branch"}, "hosmer_lemeshow", "not valid"),
        ({"target": "grade", "multiclass": "softmax"}, "linearity", "two classes"),
    ],
)
def test_what_does_not_apply_is_refused_alone_and_left_out_of_the_overview(options, name, reason):
    fit = oddsmith.fit(LOANS, **{"target": "y", "features": FEATURES, **options})
    with pytest.raises(oddsmith.OddsmithError, match=reason):
        getattr(fit, name)()
    assert getattr(fit.diagnostics(), name) is None
