"""Maxima where there is no gradient to vanish: at a corner, by Nelder and Mead's simplex, and on a flat top."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hsym.numeric.optimise.ascent import SAME_VALUE, Outcome, Summit
from hsym.numeric.optimise.curvature import Objective, measure
from hsym.numeric.sparse import Flags, Floats

_RESTARTS = 8
_SAME_PLACE = 1e-3
"""In units of the distance over which the function falls by a half."""
_LONGEST_FLAT_TOP = 20.0
"""In a coordinate that stands for a bounded number, a longer flat stretch reaches the bound."""


def find_corner(objective: Objective, near: Summit, units: Floats, limited: Flags) -> Summit:
    """Return the corner maximum close to `near`. Searches from opposite sides must end at one value.

    If they end apart, the top is flat: see `centre_on_top`. Coordinates whose `units` are 0 are held.
    """
    from scipy.optimize import minimize

    start = objective(near.at)
    frame = np.diag([_half_fall(objective, near, axis) * axis.sum() for axis in np.diag(units)])[:, units > 0]
    if not limited.all():
        # The simplex is slow on a narrow ridge, so it works in coordinates that the smoothed curvature standardises.
        curvature = measure(objective, start, frame, limited, central=True, step=0.5)
        frame = curvature.sort_by_inflation()[0]
        ends = (near.at + frame[:, 0] / 100, near.at - frame[:, 0] / 100)
        if all(abs(objective(end).value - start.value) < 1e3 * SAME_VALUE for end in ends):
            for length in 10.0 ** np.arange(-2, -8, -1):
                ends = (near.at + length * frame[:, 0], near.at - length * frame[:, 0])
                is_flat = all(abs(objective(end).value - start.value) < SAME_VALUE for end in ends)
                if is_flat and (abs(length * frame[:, 0]) > 30 * units).any():
                    involved = curvature.involved(frame[:, 0]).astype(float)
                    return replace(near, outcome=Outcome.FLAT, heading=involved, tied_points=ends)
        frame = frame * [_half_fall(objective, near, direction) for direction in frame.T]
    size = frame.shape[1]

    def depth(z: Floats) -> float:
        return near.value - objective(near.at + frame @ z).value

    def descended(z: Floats, side: float) -> tuple[Floats, float]:
        lowest = np.inf
        # A simplex can collapse on an edge, so it is made anew until that gains nothing.
        for reach in side * 0.3 ** np.arange(_RESTARTS):
            simplex = z + reach * np.eye(size + 1, size, -1)
            options = {"initial_simplex": simplex, "xatol": 1e-8, "fatol": 1e-10, "maxfev": 400 * size}
            found = minimize(depth, z, method="Nelder-Mead", options=options)
            if found.success and found.fun > lowest - 1e-10:
                return found.x, found.fun
            z, lowest = found.x, found.fun
        return z, np.nan

    (first, low), (second, other) = (descended(np.full(size, side), -side) for side in (0.5, -0.5))
    if not abs(low - other) < 1e-6:
        return replace(near, outcome=Outcome.STALLED, tied_points=())
    points = (near.at + frame @ first, near.at + frame @ second)
    corner = replace(near, outcome=Outcome.MAXIMUM, at=points[0], value=near.value - low, heading=0 * near.heading)
    if not (abs(first - second) > _SAME_PLACE).any():
        return replace(corner, tied_points=())
    half = (points[0] - points[1]) / 2
    half[abs(half) < _SAME_PLACE / 10 * np.linalg.norm(frame, axis=1)] = 0
    return centre_on_top(objective, replace(corner, at=(points[0] + points[1]) / 2, tied_points=points), half, limited)


def centre_on_top(objective: Objective, summit: Summit, step: Floats, limited: Flags) -> Summit:
    """Return the midpoint of the flat top that runs through `summit` along `step`, with its ends as `tied_points`.

    A top that does not end at a corner or a jump on both sides is a flat ridge, and no maximum.
    """
    top = objective(summit.at).value if not summit.tied_points else summit.value
    first, second = (_find_end_of_top(objective, summit.at, side * step, top, limited) for side in (-1, 1))
    if first is None or second is None:
        ridge = summit.tied_points or (summit.at, summit.at + (step if second is None else -step) * 1e6)
        return replace(summit, outcome=Outcome.FLAT, heading=1.0 * (step != 0), tied_points=ridge)
    return replace(summit, at=(first + second) / 2, tied_points=tuple(sorted((first, second), key=tuple)))


def _find_end_of_top(objective: Objective, middle: Floats, step: Floats, top: float, limited: Flags) -> Floats | None:
    """Return the last point along `step` with the value `top`; None unless the objective falls linearly beyond it."""

    def get_fall(length: float) -> float:
        return top - objective(middle + length * step).value

    inside, outside = 0.0, 1.0
    if not get_fall(0) < SAME_VALUE:
        return None
    while get_fall(outside) < SAME_VALUE:
        inside, outside = outside, 2 * outside
        if outside > 1e15 or abs(outside * step * limited).max() > _LONGEST_FLAT_TOP:
            return None
    for _ in range(30):
        length = (inside + outside) / 2
        inside, outside = (length, outside) if get_fall(length) < SAME_VALUE / 100 else (inside, length)
    # A straight line leaves a curved ridge gradually, whereas a flat top ends at a corner.
    return middle + inside * step if get_fall(1.1 * outside) > 100 * SAME_VALUE else None


def _half_fall(objective: Objective, near: Summit, axis: Floats) -> float:
    for length in 10.0 ** np.arange(-14, 14):
        if not min(objective(near.at + side * axis).value for side in (length, -length)) > near.value - 0.5:
            return float(length) / 3
    return 1.0
