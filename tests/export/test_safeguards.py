"""Every export honours the safeguards."""

import pytest

from tests.export.engines import assert_same
from tests.export.safeguard_cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_scores_as_predict_does(engine, name):
    model, rows = CASES[name]()
    assert_same(engine(model, rows), model.predict(rows, unseen="null", intervals=False))
