"""Which turns of a curve are worth a word."""

import numpy as np
import pytest

from oddsmith.inference.effects.curve_shape import _clear_ends


@pytest.mark.parametrize(
    ("curve", "ends"),
    [
        ([3, 0, 3], [0, 1, 2]),
        ([0.2, 0, 3], [1, 2]),
        ([0, 3, 2.8], [0, 1]),
        ([0, 0.9, 0.7, 1.6], [0, 3]),
        ([0, 0.2, 0.1], [1]),
    ],
)
def test_moves_within_chance_are_left_out_or_joined(curve, ends):
    found = _clear_ends(np.array(curve), list(range(len(curve))), lambda a, b: abs(curve[b] - curve[a]) > 1)
    assert found == ends
