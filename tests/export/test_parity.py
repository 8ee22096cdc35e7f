import pytest

from tests.export.cases import CASES, case
from tests.export.engines import assert_same


@pytest.mark.parametrize("name", CASES)
def test_scores_as_predict_does(engine, name):
    model, rows = case(name)
    assert_same(engine(model, rows), model.predict(rows, unseen="null", intervals=False))
