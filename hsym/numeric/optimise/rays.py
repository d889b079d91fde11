"""Walks along a straight line in free coordinates, where a limit lies at infinity behind a plateau.

On the way to a limit the gains shrink by a steady ratio. Further out, cancellation spoils the values, and a walk
must not take that noise for a rise.
"""

from __future__ import annotations

from hsym.numeric.optimise.curvature import Objective, Point
from hsym.numeric.sparse import Floats

_STEPS = 40
_FALL = 1e-6
_SLIGHT = 1e-4
_STEADY = 0.05


def rounding(value: float) -> float:
    """A change in a log-likelihood of this size that means nothing."""
    return 1e-11 + 1e-14 * abs(value)


def explore(objective: Objective, start: Point, step: Floats, enough: float) -> Point:
    """Walk on until the function falls or levels off. Gives the first point within `enough` of the best."""
    path, before = [start], 0.0
    while len(path) < _STEPS:
        point = objective(path[-1].at + step)
        change = point.value - path[-1].value
        if not change > -_FALL:
            break
        path.append(point)
        if abs(change) < min(enough, abs(before) / 2) and abs(before) > 100 * rounding(point.value):
            break
        before = change
    best = max(point.value for point in path)
    return next(point for point in path if point.value >= best - enough)


def recede(objective: Objective, start: Point, step: Floats) -> tuple[Point, float | None]:
    """Walk on while the function rises. Gives the last point, and the rise that is left if it dies away."""
    point, rise, ratio, is_steady = start, 0.0, 0.0, False
    for _ in range(_STEPS):
        ahead = objective(point.at + step)
        change = ahead.value - point.value
        if abs(change) < rounding(point.value) and change <= rise:
            return point, 0.0
        stays_steady = rise > 0 and change < 0.9 * rise and abs(change / rise - ratio) < _STEADY * ratio
        if is_steady and not stays_steady and rise < _SLIGHT * max(1, abs(point.value) / 1e4):
            return point, rise * ratio / (1 - ratio)
        if not change > 0:
            break
        point, rise, ratio, is_steady = ahead, change, change / rise if rise else 0.0, stays_steady
    return point, None
