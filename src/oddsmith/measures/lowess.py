"""Cleveland's lowess without robustness steps, on which published calibration curves and their indices are defined."""

import numpy as np

from oddsmith.arrays import Floats

_SPAN = 2 / 3
# The line is fitted at points about this share of the range apart, and interpolated between them.
_STRIDE = 0.01


def lowess(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The corners of the smooth, as R's `lowess(x, y, iter = 0)` gives for unit weights. `x` must ascend."""
    anchors = _anchors(x)
    gaps = x - anchors[:, None]
    distances = np.abs(gaps)
    order = distances.argsort(axis=1, kind="stable")
    within = (weights[order].cumsum(axis=1) <= _SPAN * weights.sum() * (1 + 1e-10)).sum(axis=1)
    farthest = order[np.arange(len(anchors)), np.clip(within - 1, min(1, len(x) - 1), None)]
    reach = np.abs(x[farthest] - anchors)[:, None]
    scaled = np.divide(distances, reach, out=(distances > 0).astype(np.float64), where=reach > 0)
    kernel = weights * np.maximum(1 - scaled * scaled * scaled, 0.0) ** 3
    kernel /= kernel.sum(axis=1, keepdims=True)
    centre = (kernel * gaps).sum(axis=1)
    spread = (kernel * (gaps - centre[:, None]) ** 2).sum(axis=1)
    # Neighbours that are all but tied have no slope.
    has_slope = np.sqrt(spread) > 1e-3 * (x[-1] - x[0])
    slope = np.divide(
        (kernel * (gaps - centre[:, None])) @ y, spread, out=np.zeros(len(anchors)), where=has_slope
    )
    return anchors, kernel @ y - slope * centre


def _anchors(x: Floats) -> Floats:
    distinct = np.unique(x)
    onward = distinct.searchsorted(distinct + _STRIDE * (x[-1] - x[0]), side="right") - 1
    places = [0]
    while places[-1] < len(distinct) - 1:
        places.append(max(places[-1] + 1, int(onward[places[-1]])))
    return np.asarray(distinct[places])
