"""A quadratic with a lasso, solved exactly by guessing the signs: block principal pivoting (Júdice and Pires, 1994).

Near the optimum the signs are already right, so that one factorisation is all it takes.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.solvers.preconditioners import regular_inverse

_MOST_GUESSES = 15  # Guesses can cycle.
_LEAST_PIVOT = 1e-9  # Among columns that repeat each other, a joint solve says nothing of the signs.
_TIE = 1 + 1e-9  # A copy of a column that is in use has just the lasso for its slope.


def pivoted_minimum(hessian: Floats, gradient: Floats, point: Floats, lasso: Floats) -> Floats | None:
    """Minimise gradient'd + d'Hd/2 + lasso'|point + d|, and return point + d, or None if the guesses do not settle."""
    is_penalised, limit = lasso > 0, np.where(hessian.diagonal() > 0, _TIE * lasso, np.inf)
    is_free = limit == 0
    signs = (
        np.sign(np.where(point != 0, point, np.where(np.abs(gradient) > limit, -gradient, 0.0)))
        * is_penalised
    )
    target, slopes = point.copy(), gradient
    for _ in range(_MOST_GUESSES):
        if len(face := (is_free | (signs != 0)).nonzero()[0]):
            if not (solve := regular_inverse(hessian.take(face, axis=0).take(face, axis=1), _LEAST_PIVOT)):
                return None
            target[face] -= solve((slopes + lasso * signs)[face])
        leaves = target * signs < 0
        must_leave = leaves.any()
        if must_leave:
            target[leaves] = signs[leaves] = 0.0
        slopes = gradient + hessian @ (target - point)
        if must_leave:  # None enters until all that must have left, which stops most cycles.
            continue
        enters = (np.abs(slopes) > limit) & is_penalised & (signs == 0)
        if not enters.any():
            return target
        signs[enters] = -np.sign(slopes[enters])
    return None
