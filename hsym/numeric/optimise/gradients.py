"""The gradient of a log-likelihood by central differences of fourth order, with steps that follow its curvature."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hsym.numeric.optimise.curvature import Point
from hsym.numeric.sparse import Flags, Floats

_RELATIVE_STEP = 3e-3
_MAX_RESCALINGS = 12


class DifferencedObjective:
    """An objective for a `function` that has no derivative of its own."""

    def __init__(self, function: Callable[[Floats], float], limited: Flags) -> None:
        self._function = function
        self._max_scales = np.where(limited, 1.0, 1e30)
        self.scales = np.ones(len(limited))
        """For each coordinate, the distance over which the function last bent by about 1."""

    def __call__(self, at: Floats) -> Point:
        value = float(self._function(at))
        if np.isfinite(value):
            gradient = np.array([self._differentiate(at, value, index) for index in range(len(at))])
            if np.isfinite(gradient).all():
                return Point(at, value, gradient)
        return Point(at, -np.inf, np.full(len(at), np.nan))

    def _differentiate(self, at: Floats, value: float, index: int) -> float:
        axis, scale = np.arange(len(at)) == index, self.scales[index]
        for _ in range(_MAX_RESCALINGS):
            step = (at[index] + max(_RELATIVE_STEP * scale, 4 * np.spacing(abs(at[index])))) - at[index]
            ahead, behind = (self._function(at + side * step * axis) for side in (1, -1))
            # The slope counts too, so that a linear stretch does not lengthen the step without limit.
            change = abs(ahead + behind - 2 * value) + _RELATIVE_STEP**2 * abs(ahead - behind)
            expected = _RELATIVE_STEP**2 * max(1.0, 1e-6 * abs(value))
            factor = np.clip(np.sqrt(expected / max(change, 1e-300)), 1e-3, 1e3) if np.isfinite(change) else 1e-3
            factor = min(factor, self._max_scales[index] / scale)
            if 0.1 < factor < 10:
                self.scales[index] = scale
                break
            scale *= factor
        far_ahead, far_behind = (self._function(at + side * step * axis) for side in (2, -2))
        return float(8 * (ahead - behind) - (far_ahead - far_behind)) / (12 * step)
