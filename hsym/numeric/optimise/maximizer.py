"""The numeric maximiser behind `fit`, `derive` and `predict`: local searches from several starts, and their ranking.

After a first local search, other maxima are sought in two ways. The profile is scanned along each bounded coordinate,
which finds a second peak in a dispersion. Further searches set out from the candidate starts, and stop as soon as they
come near a known maximum. Both end when the evaluation budget is spent, so the result does not depend on timing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, takewhile, zip_longest

import numpy as np

from hsym.errors import Unable
from hsym.numeric.optimise.ascent import SAME_VALUE, Manner, Outcome, Summit, ascend
from hsym.numeric.optimise.corners import centre_on_top, find_corner
from hsym.numeric.optimise.curvature import Objective, Point
from hsym.numeric.optimise.profile_peaks import find_profile_peaks, measure_plateau
from hsym.numeric.optimise.profiles import scan_profile
from hsym.numeric.optimise.summits import (
    SIGNIFICANT_GAIN,
    SearchOutcome,
    is_below_corner,
    is_near_maximum,
    is_same_maximum,
    rank_summits,
    sort_maxima,
)
from hsym.numeric.sparse import Floats, Integers

_SCAN_OFFSETS = np.cumsum([0.7, 0.8, *[1.0] * 7, 1.5, 2, 2, 3, 3, 4, 5])
_COARSE_SCAN_OFFSETS = np.array([1.5, 4.0, 8.0])
_CAUTIOUS_REACH = 9.0
"""A function that may rise without limit is not followed to where rounding makes peaks."""
_COARSE_BUDGET = 60
"""With fewer evaluations than this for each bounded coordinate, the scan is coarse."""
_CANDIDATE_COUNT = 40
_BASE_START_COUNT, _STARTS_PER_MAXIMUM = 3, 3
_CONFIRMED_GAIN = 0.01
_FAILURE_COST = 4
"""An evaluation that finds no value has usually exhausted an inner iteration, so it counts as this many."""
_PROBATION_EVALUATIONS = 45
"""For each coordinate: after so many evaluations a search is dropped if it is still below the best maximum."""


@dataclass(frozen=True)
class MaximizerPlan:
    """Where to look. All points are in the free coordinates of the objective."""

    sides: Integers
    """How many limits each coordinate's number has."""
    units: Floats
    """A typical magnitude of each coordinate."""
    starts: Sequence[Floats] = ()
    """Points from which a local search always sets out."""
    draw_candidates: Callable[[], Iterator[Floats]] = field(default=lambda: iter(()))
    """Yields further starts, the most plausible first. They are used if `starts` fail, or with `is_multistart`."""
    is_multistart: bool = True
    min_start_count: int = 0
    """So many further starts are tried whatever the budget."""
    scans_profiles: bool = True
    max_evaluations: int = 3000
    """The budget for seeking other maxima."""
    grids: Mapping[int, Floats] = field(default_factory=dict)
    """For some coordinates, ascending values at which to scan the profile, such as the gaps between data points."""
    stepwise: Sequence[int] = ()
    """The coordinates in which the objective is piecewise constant. Only starts and `grids` move them."""
    compute_exact_value: Callable[[Floats], float] | None = None
    """For an objective that is accurate only near the first maximum. A rival must be confirmed by this function."""
    has_corners: bool = False
    manner: Manner = Manner.BOLD


def find_maxima(objective: Objective, plan: MaximizerPlan) -> SearchOutcome:
    """Return the maxima of `objective` that `plan` leads to. Raises Unable if no start has a finite value."""
    search = _MultistartSearch(objective, plan)
    search.run()
    return rank_summits(objective, search.summits, search.limited)


class _SearchAbandoned(Exception):
    """Ends a local search that is still below the best maximum at its deadline, or is above it only by an error."""


class _MultistartSearch:
    def __init__(self, objective: Objective, plan: MaximizerPlan) -> None:
        self._objective, self.plan = objective, plan
        self.limited = plan.sides > 0
        self.local_units = np.where(np.isin(np.arange(len(plan.units)), plan.stepwise), 0.0, plan.units)
        self.summits: list[Summit] = []
        self.evaluation_count, self.evaluation_limit = 0, 0

    def evaluate(self, at: Floats) -> Point:
        point = self._objective(at)
        self.evaluation_count += 1 if np.isfinite(point.value) else _FAILURE_COST
        return point

    @property
    def maxima(self) -> list[Summit]:
        return sort_maxima(self.summits)

    @property
    def has_budget(self) -> bool:
        return self.evaluation_count < self.evaluation_limit

    def run(self) -> None:
        plan = self.plan
        candidates = self._evaluate_finite(plan.draw_candidates())
        for point in self._evaluate_finite(plan.starts):
            self.search_from(point)
        if not self.summits:
            if (first := next(candidates, None)) is None:
                raise Unable("it has no finite value at any of the parameter values that were tried")
            self.search_from(first)
        if not len(plan.sides) or not plan.max_evaluations:
            return
        self.evaluation_limit = self.evaluation_count + plan.max_evaluations
        if plan.is_multistart:
            self._search_from_candidates(candidates, _BASE_START_COUNT)
        elif not self.maxima and plan.manner is Manner.BOLD:
            self._search_from_candidates(candidates, 2)
        for index, grid in [*plan.grids.items()] * min(len(plan.grids), 2):
            self._scan_grid(index, grid)
        if plan.scans_profiles:
            self.evaluation_limit = max(self.evaluation_limit, self.evaluation_count + plan.max_evaluations // 2)
            scanned = None
            while self.maxima and self.maxima[0] is not scanned and self.has_budget:
                scanned = self.maxima[0]
                self._scan_around(scanned)

    def _evaluate_finite(self, points: Iterable[Floats]) -> Iterator[Point]:
        return (point for point in map(self.evaluate, points) if np.isfinite(point.value))

    def search_from(self, start: Point) -> None:
        plan = self.plan
        if not self.summits:
            self.first_start = start
        deadline = self.evaluation_count + _PROBATION_EVALUATIONS * (len(plan.sides) + 1)
        best_value = max((summit.value for summit in self.maxima), default=-np.inf)

        highest = min(start.value, best_value)

        def evaluate_until_deadline(at: Floats) -> Point:
            nonlocal highest
            if self.evaluation_count > deadline and highest < best_value - SIGNIFICANT_GAIN:
                raise _SearchAbandoned
            point = self.evaluate(at)
            if highest <= best_value + _CONFIRMED_GAIN < point.value and not self._is_confirmed(point, best_value):
                raise _SearchAbandoned
            highest = max(highest, point.value)
            return point

        try:
            summit = ascend(
                evaluate_until_deadline, start, plan.sides, self.local_units, plan.manner, self._is_near_known_maximum
            )
        except _SearchAbandoned:
            return
        if summit.outcome in (Outcome.FLAT, Outcome.STALLED) and plan.has_corners and plan.manner is not Manner.ROOT:
            if any(is_below_corner(self.evaluate, summit, corner) for corner in self.maxima):
                return
            summit = find_corner(self.evaluate, summit, self.local_units, self.limited)
        if summit.outcome is Outcome.FLAT and self._measure_noise(summit.at) > SAME_VALUE:
            summit = replace(summit, outcome=Outcome.STALLED, heading=0 * summit.heading, tied_points=())
        for index in plan.stepwise:
            if summit.is_maximum:
                step = 1e-6 * plan.units * (np.arange(len(plan.units)) == index)
                summit = centre_on_top(self.evaluate, replace(summit, tied_points=()), step, self.limited)
        if summit.outcome is Outcome.REDUNDANT or any(
            is_same_maximum(self.evaluate, summit, other) for other in self.maxima
        ):
            return
        is_relevant = summit.is_maximum or summit.value > best_value - SIGNIFICANT_GAIN
        if is_relevant and self._is_confirmed(summit, best_value):
            self.summits.append(summit)

    def _is_near_known_maximum(self, point: Point) -> bool:
        return any(is_near_maximum(point, summit, self.limited) for summit in self.maxima)

    def _is_confirmed(self, rival: Point | Summit, best_value: float) -> bool:
        """Whether the value at `rival` is more than an artefact of rounding or of an approximate objective."""
        if not np.isfinite(best_value):
            return True
        if self._measure_noise(rival.at) > 1e-4 + 1e-3 * abs(rival.value - best_value):
            return False
        if self.plan.compute_exact_value is None:
            return True
        exact = self.plan.compute_exact_value(rival.at)
        return abs(exact - rival.value) < SIGNIFICANT_GAIN or min(exact, rival.value) > best_value + SIGNIFICANT_GAIN

    def _measure_noise(self, at: Floats) -> float:
        """Return the rounding error of the objective near `at`, which is large where huge terms cancel."""
        step = 1e-9 * self.limited * (self.local_units > 0)
        values = [self.evaluate(at + multiple * step).value for multiple in (-3.7, -1.3, 0, 1, 2.9)]
        return float(np.ptp([value for value in values if np.isfinite(value)] or [0.0]))

    def _search_from_candidates(self, candidates: Iterator[Point], base_count: int) -> None:
        """Search from the highest candidates in turn with the others; each new maximum earns more starts."""
        drawn = islice(
            candidates, min(_CANDIDATE_COUNT, max(self.plan.max_evaluations // 8, 4, 5 * self.plan.min_start_count))
        )
        points = list({tuple(each.at): each for each in drawn if (each.at != self.first_start.at).any()}.values())
        ranked = sorted(range(len(points)), key=lambda index: -points[index].value)
        order = dict.fromkeys(chain.from_iterable(zip_longest(ranked, range(len(points)))))
        for start_count, index in enumerate(order):
            is_affordable = self.has_budget or start_count < self.plan.min_start_count
            if not is_affordable or start_count >= base_count + _STARTS_PER_MAXIMUM * len(self.maxima):
                break
            self.search_from(points[index])

    def _get_scan_directions(self, summit: Summit) -> Floats:
        if np.isfinite(summit.directions).all():
            return summit.directions
        return np.diag(np.where(self.limited, 0.3, 0.1) * self.local_units)[:, self.local_units > 0]

    def _scan_grid(self, index: int, grid: Floats) -> None:
        """Search from the highest peaks of the profile along `grid`, which is scanned outwards from the best point."""
        summit = (self.maxima or self.summits)[0]
        centre = self.evaluate(summit.at) if summit.is_maximum else self.first_start
        directions = self._get_scan_directions(summit)
        offsets = grid[:: len(grid) // max(self.plan.max_evaluations // 4, 12) + 1] - centre.at[index]
        below, above = (
            list(scan_profile(self.evaluate, centre, directions, self.limited, index, list(part), extrapolates=False))
            for part in (offsets[offsets < 0][::-1], offsets[offsets > 0])
        )
        profile = [*below[::-1], centre, *above]
        values = np.array([-np.inf, *(point.value for point in profile), -np.inf])
        peaks = [profile[k] for k in np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))]
        ranked = sorted(profile, key=lambda point: -point.value)[: 2 * (index in self.plan.stepwise)]
        for point in [*ranked, *sorted(peaks, key=lambda point: -point.value)[:3]]:
            if point is not centre and point.value > max(each.value for each in (summit, *self.maxima)) - 3:
                self.search_from(point)

    def _scan_around(self, summit: Summit) -> None:
        """Search from each peak of the profiles along the bounded coordinates."""
        centre = self.evaluate(summit.at)
        is_coarse = self.plan.max_evaluations < _COARSE_BUDGET * self.limited.sum()
        directions = self._get_scan_directions(summit)
        for index in np.flatnonzero(self.limited & ~summit.idle & (self.local_units > 0)).tolist():
            for side in (side for side in (-1, 1) if side != summit.heading[index] and self.has_budget):
                offsets = _COARSE_SCAN_OFFSETS if is_coarse else _SCAN_OFFSETS
                if self.plan.manner is Manner.CAUTIOUS:
                    offsets = offsets[offsets < _CAUTIOUS_REACH]
                if summit.heading[index]:
                    offsets = offsets + measure_plateau(self.evaluate, centre, index, side)
                profile = scan_profile(self.evaluate, centre, directions, self.limited, index, list(side * offsets))
                affordable = takewhile(lambda _: self.has_budget, profile)
                for point in find_profile_peaks(affordable, summit, index, side, self.plan.manner):
                    self.search_from(point)
