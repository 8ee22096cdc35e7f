"""A quadratic with a lasso, solved exactly by guessing the signs: block principal pivoting (Júdice and Pires, 1994).

Near the optimum the signs are already right, so that one factorisation is all it takes.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.solvers.preconditioners import damped_inverse, regular_inverse

# Guesses can cycle. After so many, each step ends at the first value to reach zero, and so must descend.
_BOLD_GUESSES, _MOST_GUESSES = 20, 60
_LEAST_PIVOT = 1e-9  # Among columns that repeat each other, only the first sign to change means anything.
_TIE = 1 + 1e-9  # A copy of a column that is in use has just the lasso for its slope.


def pivoted_minimum(hessian: Floats, gradient: Floats, point: Floats, lasso: Floats) -> Floats | None:
    """Minimise gradient'd + d'Hd/2 + lasso'|point + d|, and return point + d, or None if the guesses do not settle."""
    limit = np.where(hessian.diagonal() > 0, _TIE * lasso, np.inf)
    free = (limit == 0).nonzero()[0]
    limit[free] = np.inf
    signs = np.sign(np.where(point, point, (np.abs(gradient) > limit) * -gradient))
    signs[free] = 1.0  # Any sign will do where there is no lasso.
    target, slopes = point.copy(), gradient
    for guess in range(_MOST_GUESSES):
        if len(face := signs.nonzero()[0]):
            among, pull, values = hessian.take(face, 0).take(face, 1), (lasso * signs)[face], target[face]
            regular = regular_inverse(among.copy(), _LEAST_PIVOT)
            fall = (regular or damped_inverse(among))(slopes[face] + pull)
            leaving = ((moved := values - fall) * pull < 0).nonzero()[0]
            if len(leaving) and (regular is None or guess >= _BOLD_GUESSES):
                reach = values[leaving] / fall[leaving]
                moved, leaving = values - (first := reach.min()) * fall, leaving[reach <= _TIE * first]
            target[face] = moved
            if len(leaving):
                target[face[leaving]] = signs[face[leaving]] = 0.0
                slopes = gradient + hessian.dot((target - point).astype(hessian.dtype, copy=False))
                continue  # None enters until all that must have left, which stops most cycles.
        slopes = gradient + hessian.dot((target - point).astype(hessian.dtype, copy=False))
        is_entering = np.abs(slopes) > limit
        is_entering[face] = False
        if not len(entering := is_entering.nonzero()[0]):
            return target
        signs[entering] = -np.sign(slopes[entering])
    return None
