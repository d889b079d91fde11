"""Comparison and ranking of the points at which local searches ended."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hsym.numeric.optimise.ascent import SAME_VALUE, Outcome, Summit
from hsym.numeric.optimise.curvature import Objective, Point
from hsym.numeric.sparse import Flags, Floats

SIGNIFICANT_GAIN = 1e-4


@dataclass(frozen=True)
class SearchOutcome:
    best: Summit
    """The highest maximum. If a search that found no maximum ended higher, it is the end of that search."""
    other_maxima: tuple[Summit, ...]
    """Highest first."""
    spike: Summit | None
    """A search that ended above `best` while a bounded coordinate collapsed, as a variance in a mixture can."""


def sort_maxima(summits: Iterable[Summit]) -> list[Summit]:
    """Return the maxima among `summits`, highest first."""
    return sorted((summit for summit in summits if summit.is_maximum), key=lambda summit: -summit.value)


def rank_summits(objective: Objective, summits: Sequence[Summit], limited: Flags) -> SearchOutcome:
    """Return the best of `summits`, which are in the order of their searches, with the other maxima."""
    maxima = sort_maxima(summits)
    failures = sorted((each for each in summits if not each.is_maximum), key=lambda each: -each.value)
    if not maxima:
        return SearchOutcome(failures[0], (), None)
    # Among ties the earliest stands, since the first start is the most natural one.
    best = next(each for each in summits if each.is_maximum and each.value > maxima[0].value - SAME_VALUE)
    spike = None
    for failure in failures:
        if failure.outcome is Outcome.FLAT and abs(failure.value - best.value) < 1e-5:
            if not _is_on_plateau(failure, best):
                return SearchOutcome(failure, (), None)
        elif failure.value > best.value + SIGNIFICANT_GAIN:
            if not _is_spike(objective, failure, best, limited):
                return SearchOutcome(failure, tuple(maxima), None)
            spike = spike or failure
    return SearchOutcome(best, tuple(each for each in maxima if each is not best), spike)


def _is_on_plateau(flat: Summit, best: Summit) -> bool:
    """Whether a flat end only restates a maximum: next to its boundary, or on its flat top."""
    if best.tied_points:
        return True
    return bool(best.heading.any()) and not measure_distance(best, flat.at) > 0.1


def _is_spike(objective: Objective, failure: Summit, best: Summit, limited: Flags) -> bool:
    """Whether a bounded coordinate has moved far from `best`, while the objective rose in proportion."""
    travel = np.where(limited, failure.at - best.at, 0.0)
    travel = np.where(abs(travel) > 6, np.sign(travel), 0.0)
    if not travel.any():
        return False
    gains = -np.diff([objective(failure.at - distance * travel).value for distance in (2, 4, 6)])
    return bool(gains[0] > 0.1 and 0.6 < gains[1] / gains[0] < 1.6)


def is_same_maximum(objective: Objective, summit: Summit, known: Summit) -> bool:
    """Return whether `summit` is the maximum `known`, reached again."""
    if not summit.is_maximum or abs(summit.value - known.value) > 1e-5 + 1e-11 * abs(known.value):
        return False
    if summit.heading.any() or known.heading.any():
        return True
    # Two ends on one top have no valley between them.
    return objective((summit.at + known.at) / 2).value > known.value - 1e-5


def is_near_maximum(point: Point, summit: Summit, limited: Flags) -> bool:
    """Return whether `point` is where the quadratic model of `summit` holds, or is about to reach its boundary."""
    distance, fall = measure_distance(summit, point.at), summit.value - point.value
    if summit.tied_points or not distance < 1:
        return False
    if summit.heading.any():
        return distance < 0.3 and 0 < fall < 0.05 and float(point.gradient @ summit.heading) > fall / 2
    is_local = abs(point.at - summit.at)[limited].max(initial=0) < 0.5
    return is_local and abs(fall - distance**2 / 2) < 1e-6 + distance**2 / 8


def is_below_corner(objective: Objective, stalled: Summit, corner: Summit) -> bool:
    """Whether the objective rises all the way from a stalled search to a known maximum at a corner."""
    if np.isfinite(corner.directions).all() or stalled.value > corner.value + SAME_VALUE:
        return False
    path = (objective(stalled.at + share * (corner.at - stalled.at)).value for share in (0.1, 0.4, 0.7))
    return bool((np.diff([stalled.value, *path, corner.value]) > -SAME_VALUE).all())


def measure_distance(summit: Summit, at: Floats) -> float:
    """Return the distance from `summit` to `at` in standard errors, ignoring pinned coordinates; NaN at a corner."""
    spreads = np.linalg.norm(summit.directions, axis=1)
    moving = spreads > 0
    if not np.isfinite(spreads).all():
        return np.nan
    scaled = summit.directions[moving] / spreads[moving, None]
    return float(np.linalg.norm(np.linalg.pinv(scaled) @ ((at - summit.at)[moving] / spreads[moving])))
