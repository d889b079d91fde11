"""The points of a scanned profile from which a local search may reach another maximum."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from hsym.numeric.optimise.ascent import Manner, Summit
from hsym.numeric.optimise.curvature import Objective, Point
from hsym.numeric.optimise.summits import (
    SIGNIFICANT_GAIN,
    measure_distance,
)

_LOWEST_PEAK = 25.0
"""A peak of a profile that is further below the best maximum is not searched."""


def find_profile_peaks(
    profile: Iterable[Point], summit: Summit, index: int, side: int, manner: Manner
) -> Iterator[Point]:
    """Yield the last point of each rise in `profile`, and a point that ties with `summit` although it is far from it.

    `profile` leads away from `summit` along coordinate `index`, upwards if `side` is 1 and downwards if it is -1.
    """
    previous_value, rising, flat_count = summit.value, None, 0
    previous_slope, previous_position = 0.0, summit.at[index]
    is_tie_tested = not summit.heading.any()
    for point in profile:
        slope, change = side * point.gradient[index], point.value - previous_value
        if point.value > summit.value + SIGNIFICANT_GAIN and manner is Manner.BOLD:
            yield point
            return
        if not is_tie_tested and abs(point.value - summit.value) < 0.05 and measure_distance(summit, point.at) > 1:
            is_tie_tested = True
            yield point
        # The profile is computed more coarsely the further it has fallen.
        fall = summit.value - point.value
        noise = 0.004 + 0.03 * max(fall - 10, 0)
        if fall < _LOWEST_PEAK and slope > noise / 2 and change > (-slope if fall < 10 else noise):
            rising = point
        elif rising is not None:
            yield max(rising, point, key=lambda each: each.value)
            rising = None
        elif fall < 3 and change / abs(point.at[index] - previous_position) > max(slope, previous_slope) + 0.1:
            yield point  # The profile fell less than its slope at either end implies, so a peak may lie between.
        previous_slope, previous_position = slope, point.at[index]
        flat_count = flat_count + 1 if abs(change) < min(noise, fall / 20) else 0
        is_level = abs(change) + abs(slope) < 1e-5 and not summit.heading.any()
        if flat_count == 2 or is_level or fall > 1e3 + 10 * abs(summit.value):
            break
        previous_value = point.value
    # A cautious search is for a function that may rise without limit, so a rise that never turns is no peak.
    if rising is not None and manner is Manner.BOLD:
        yield rising


def measure_plateau(objective: Objective, centre: Point, index: int, side: int) -> float:
    """Return how far a coordinate can leave its boundary before the objective changes noticeably."""
    axis = side * (np.arange(len(centre.at)) == index)
    for distance in range(3, 60, 3):
        if not abs(objective(centre.at + distance * axis).value - centre.value) < 1e-3:
            return distance - 3.0
    return 0.0
