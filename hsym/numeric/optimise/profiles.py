"""Profiles of an objective: its maximum over a subspace, followed along a coordinate or along a weak direction.

Each profile point is found by a few BFGS steps that start from the previous point's curvature, so a scan costs a small
multiple of its number of points.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from hsym.numeric.optimise.curvature import Objective, Point
from hsym.numeric.sparse import Flags, Floats

MAX_LIMITED_STEP = 2.0
"""The longest move, in one step, of a coordinate that stands for a bounded number."""
_MAX_BACKTRACKS = 6


def maximize_in_subspace(
    objective: Objective, point: Point, directions: Floats, limited: Flags, tolerance: float, max_steps: int
) -> tuple[Point, Floats]:
    """Return the highest point found from `point` within the span of `directions`, and updated directions.

    The columns of `directions` are a square root of the inverse of minus the Hessian. The search stops after
    `max_steps`, or when twice the predicted gain is below `tolerance`.
    """
    for step_count in range(max_steps if directions.size else 0):
        slopes = point.gradient @ directions
        # The curvature may be stale, so the first step is taken unless it is negligible.
        if not slopes @ slopes > (tolerance if step_count else tolerance / 100):
            break
        length = MAX_LIMITED_STEP / max(MAX_LIMITED_STEP, abs(directions @ slopes)[limited].max(initial=0))
        for _ in range(_MAX_BACKTRACKS):
            trial = objective(point.at + directions @ (length * slopes))
            gain, predicted = trial.value - point.value, length * slopes @ slopes
            if gain > 0:
                break
            length *= float(np.clip(predicted / (predicted - gain) / 2, 1e-3, 0.5)) if np.isfinite(gain) else 0.1
        else:
            break
        directions = _update_directions(directions, length * slopes, slopes - trial.gradient @ directions)
        point = trial
    return point, directions


def _update_directions(directions: Floats, step: Floats, slope_decrease: Floats) -> Floats:
    """Return the BFGS update in product form. Both vectors are in the coordinates that `directions` define."""
    curvature = step @ slope_decrease
    if not curvature > 1e-4 * step @ step:
        return directions + np.outer(directions @ step, 3 * step / (step @ step))
    correction = step / np.sqrt(curvature * (step @ step)) - slope_decrease / curvature
    return directions + np.outer(directions @ step, correction)


def scan_profile(
    objective: Objective,
    start: Point,
    directions: Floats,
    limited: Flags,
    index: int,
    offsets: Sequence[float],
    extrapolates: bool = True,
) -> Iterator[Point]:
    """Yield approximate profile points with coordinate `index` moved by each of `offsets` from `start`.

    `directions` is a square root of the covariance at `start`. The scan ends where the objective is undefined.
    With `extrapolates` the other coordinates are predicted along the path, which suits a smooth profile.
    """
    axis, row = 1.0 * (np.arange(len(start.at)) == index), directions[index]
    tangent = axis
    if row.any():
        tangent = directions @ row / (row @ row)
        directions = directions @ np.linalg.svd(row[None])[2][1:].T
        directions[index] = 0
    point = start
    for offset in offsets:
        distance = start.at[index] + offset - point.at[index]
        step = distance * (tangent if extrapolates else axis)
        step = np.where(limited & (axis == 0), step.clip(-MAX_LIMITED_STEP, MAX_LIMITED_STEP), step)
        trial = objective(point.at + step)
        if not np.isfinite(trial.value):
            trial = objective(point.at + distance * axis)
        if not np.isfinite(trial.value):
            return
        # Far below the maximum only the shape of the profile matters.
        tolerance = 0.02 + 0.01 * max(start.value - trial.value, 0)
        trial, updated = maximize_in_subspace(objective, trial, directions, limited, tolerance, max_steps=5)
        directions = updated if extrapolates else directions
        tangent, point = (trial.at - point.at) / distance, trial
        yield point
