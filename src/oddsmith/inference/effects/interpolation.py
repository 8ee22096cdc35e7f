"""A smooth function of a shift in log-odds, at very many shifts from its values at a few."""

import math

import numpy as np

from oddsmith.arrays import Floats

# The logistic function has its poles pi from the real line. On a panel this wide, Chebyshev interpolation
# then gains half a digit with each node.
_PANEL, _NODES = 4.0, 28
_CHEBYSHEV = np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)


def nodes_and_weights(shifts: Floats) -> tuple[Floats, Floats]:
    """Where to evaluate, and (shifts, nodes) weights that give the value at each shift to rounding."""
    low = shifts.min()
    panels, members = np.unique((shifts - low) // _PANEL, return_inverse=True)
    within = 2 * ((shifts - low) / _PANEL - panels[members]) - 1
    vandermonde = np.polynomial.chebyshev.chebvander
    by_node = np.linalg.solve(vandermonde(_CHEBYSHEV, _NODES - 1).T, vandermonde(within, _NODES - 1).T).T
    weights = np.zeros((len(shifts), len(panels), _NODES))
    weights[np.arange(len(shifts)), members] = by_node
    nodes = low + _PANEL * (panels[:, None] + (_CHEBYSHEV + 1) / 2)
    return nodes.ravel(), weights.reshape(len(shifts), -1)


def node_count(shifts: Floats) -> int:
    """At most."""
    return _NODES * (math.floor(np.ptp(shifts) / _PANEL) + 1)
