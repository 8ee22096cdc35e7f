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
    limit = np.where(hessian.diagonal() > 0, _TIE * lasso, np.inf)
    free = (limit == 0).nonzero()[0]
    limit[free] = np.inf
    signs = np.sign(np.where(point, point, (np.abs(gradient) > limit) * -gradient))
    signs[free] = 1.0  # Any sign will do where there is no lasso.
    target, slopes = point.copy(), gradient
    for _ in range(_MOST_GUESSES):
        if len(face := signs.nonzero()[0]):
            if not (solve := regular_inverse(hessian.take(face, axis=0).take(face, axis=1), _LEAST_PIVOT)):
                return None
            target[face] -= solve((slopes + (pull := lasso * signs))[face])
            if len(leaving := (target * pull < 0).nonzero()[0]):
                target[leaving] = signs[leaving] = 0.0
                slopes = gradient + hessian.dot(target - point)
                continue  # None enters until all that must have left, which stops most cycles.
        slopes = gradient + hessian.dot(target - point)
        is_entering = np.abs(slopes) > limit
        is_entering[face] = False
        if not len(entering := is_entering.nonzero()[0]):
            return target
        signs[entering] = -np.sign(slopes[entering])
    return None
