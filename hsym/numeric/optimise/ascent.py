"""The search for a maximum, and the verdict on where it ended.

A Newton step costs one evaluation for each coordinate, so with more than a few BFGS covers the distance, in
coordinates that the curvature has standardised. A point counts as a maximum only if the gradient vanishes and the
function falls away like a parabola in every direction, also along a ridge that bends. A coordinate whose gains die
away on the road to infinity is pinned there, on its boundary.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from hsym.numeric.optimise.curvature import Curvature, Objective, Point, compute_conditional_precision, measure
from hsym.numeric.optimise.profiles import maximize_in_subspace
from hsym.numeric.optimise.rays import explore, recede, rounding
from hsym.numeric.sparse import Flags, Floats, Integers

_ITERATIONS = 80
_FAR, _NEAR, _ARRIVED, _EXACT = 1.0, 1e-3, 1e-6, 1e-20
"""Twice the gain that a Newton step promises."""
_DRIFTING = 0.25
_ESCAPED = 12.0
_FEW = 2
_MAX_DOUBLINGS = 30
_SAFE_INFLATION = 30.0
SAME_VALUE = 1e-7
"""Points whose values differ by less are equally high."""


class Outcome(Enum):
    MAXIMUM = auto()
    RAN_AWAY = auto()
    FLAT = auto()
    STALLED = auto()
    REDUNDANT = auto()
    """The search was stopped, since it would not improve on a maximum that is already known."""


class Manner(Enum):
    BOLD = auto()
    """From a poor start."""
    CAUTIOUS = auto()
    """Short steps, so as not to pass the nearest local maximum."""
    ROOT = auto()
    """The gradient is an estimating equation: it need not be the derivative of the value."""


@dataclass(frozen=True)
class Summit:
    outcome: Outcome
    at: Floats
    value: float
    heading: Floats
    """1 or -1 for the coordinates that are pinned at a maximum, or to blame for there being none; otherwise 0."""
    idle: Flags
    """Coordinates that have no effect once the pinned ones are on their boundaries."""
    directions: Floats
    """A square root of the covariance. It is NaN where there is no curvature to give one."""
    tied_points: tuple[Floats, ...] = ()
    """Two distinct points of equal value, on a flat ridge or at the ends of a flat top."""

    @property
    def covariance(self) -> Floats:
        return self.directions @ self.directions.T

    @property
    def is_maximum(self) -> bool:
        return self.outcome is Outcome.MAXIMUM


def ascend(
    objective: Objective,
    start: Point,
    sides: Integers,
    units: Floats,
    manner: Manner,
    is_redundant: Callable[[Point], bool],
) -> Summit:
    """Return where a local search from `start` ends.

    `sides` says how many limits each coordinate's number has, and `units` is a typical magnitude of each coordinate,
    or 0 for one that is held. The search stops as a REDUNDANT at a point that `is_redundant` accepts.
    """
    search = _Search(objective, start, sides, units, manner, is_redundant)
    if manner is Manner.BOLD:
        search.find_magnitudes()
    summit = search.run()
    if manner is not Manner.BOLD:
        return summit
    for _ in range(3):
        # A plateau hides what lies beyond it, so look there before believing a boundary or a flat direction.
        if not summit.heading.any() or summit.outcome is Outcome.RAN_AWAY:
            break
        search = _Search(objective, objective(summit.at), sides, units, manner, is_redundant)
        if not search.sweep(enough=1e-4, pinned=summit.heading * summit.is_maximum):
            break
        summit = search.run()
    if summit.outcome not in (Outcome.MAXIMUM, Outcome.REDUNDANT) and sides.any() and not sides.all():
        # The maximum may be far along a straight ridge, as log(a) is for a*exp(b*year). Step limits only hinder there.
        unlimited = _Search(objective, objective(summit.at), 0 * sides, units, manner, is_redundant).run(
            _ITERATIONS // 4
        )
        if unlimited.outcome is Outcome.REDUNDANT:
            return unlimited
        # Only the ridge may be long. A bounded coordinate that is undetermined by itself is on a plateau.
        if unlimited.is_maximum and (compute_conditional_precision(unlimited.directions)[sides > 0] > 1 / 3).all():
            return unlimited
    return summit


class _Search:
    def __init__(
        self,
        objective: Objective,
        point: Point,
        sides: Integers,
        units: Floats,
        manner: Manner,
        is_redundant: Callable[[Point], bool],
    ) -> None:
        self.objective, self.point, self.sides, self.manner, self.is_redundant = (
            objective,
            point,
            sides,
            manner,
            is_redundant,
        )
        self.limited = (sides > 0) & (units > 0)
        self.stride, self.leash = (2.0, 40.0) if manner is Manner.BOLD else (0.5, _ESCAPED + 2)
        self.pinned = np.zeros(len(sides))
        self.beyond = 0.0
        """What the function would still gain if the pinned coordinates went all the way."""
        self.idle = np.zeros(len(sides), dtype=bool)
        self.directions = np.diag(np.where(self.limited, 1.0, 0.1 * units))[:, units > 0]

    def find_magnitudes(self) -> None:
        """Bring scales and variances to the data's order of magnitude, in turn with the unlimited coordinates."""
        is_unlimited = ~self.directions[self.limited].any(axis=0)
        free = self.directions[:, is_unlimited]
        for _ in range(4):
            before = self.point.value
            if free.size:
                curvature = measure(self.objective, self.point, free, self.limited)
                free = curvature.directions
                self._advance(*curvature.newton(self.point.gradient, self.stride))
            if not self.sweep(enough=0.5, pinned=self.pinned) or self.point.value < before + 10:
                break
        self.directions[:, is_unlimited] = free

    def sweep(self, enough: float, pinned: Floats) -> bool:
        before = self.point
        for axis in np.eye(len(self.sides))[self.limited]:
            sides = (side for side in (2, -2) if side * (pinned @ axis) <= 0)
            walks = (explore(self.objective, self.point, side * axis, enough) for side in sides)
            self.point = max(walks, key=lambda point: point.value)
        return self.point is not before

    def run(self, max_iterations: int = _ITERATIONS) -> Summit:
        self.origin = self.point.at
        for _ in range(max_iterations // 2 if self.manner is Manner.ROOT else max_iterations):
            if not self.directions.size:
                return self._summit(Outcome.MAXIMUM, self.pinned, self.directions)
            if self.is_redundant(self.point):
                return self._summit(Outcome.REDUNDANT, self.pinned)
            curvature = measure(self.objective, self.point, self.directions, self.limited)
            self.directions = curvature.directions
            if self._is_below_resolution(curvature) and (self.point.at != self.origin).any():
                break
            step, promise = curvature.newton(self.point.gradient, self.stride)
            drift = np.where(self.limited & (abs(step) > _DRIFTING), step, 0.0)
            if promise < _NEAR and drift.any() and self._follow(drift):
                continue
            if promise < _ARRIVED and not drift.any():
                if not self._leave_saddle(curvature):
                    return self._conclude(curvature, step)
            elif (
                not self._advance(step, promise)
                or abs(self.point.at - self.origin)[self.limited].max(initial=0) > self.leash
            ):
                break
            elif promise > _FAR and self.manner is Manner.BOLD and self.directions.shape[1] > _FEW:
                step_count = 3 + len(self.sides)
                self.point, _ = maximize_in_subspace(
                    self.objective, self.point, self.directions, self.limited, _NEAR, step_count
                )
        return self._give_up()

    def _is_below_resolution(self, curvature: Curvature) -> bool:
        """Whether a standard error is as small as rounding, as in a perfect fit, so that the shape is an artefact."""
        spreads = np.linalg.norm(curvature.directions, axis=1)
        return bool(((spreads > 0) & (spreads < 30 * np.spacing(abs(self.point.at)))).any())

    def _give_up(self) -> Summit:
        travelled = self.point.at - self.origin
        escaped = self.limited & (abs(travelled) > _ESCAPED) & (self.pinned == 0)
        return self._summit(Outcome.RAN_AWAY if escaped.any() else Outcome.STALLED, np.sign(travelled) * escaped)

    def _advance(self, step: Floats, promise: float) -> bool:
        # Close to the top the gradient is the better guide, since rounding hides the gain in the value.
        slack = np.inf if self.manner is Manner.ROOT else _NEAR if promise < _NEAR else 0.0
        for length in 0.25 ** np.arange(20):
            trial = self.objective(self.point.at + length * step)
            if trial.value > self.point.value - slack:
                is_short = length == 1 and promise > _FAR and trial.value - self.point.value > 0.6 * promise
                self.point = self._extend(trial, step) if is_short and self.manner is Manner.BOLD else trial
                return True
        return False

    def _extend(self, point: Point, step: Floats) -> Point:
        """Return the best of ever longer steps beyond `point`. Newton's steps are too short on an exponential."""
        for _ in range(_MAX_DOUBLINGS):
            if abs(step[self.limited]).max(initial=0) > self.stride / 2:
                break
            trial = self.objective(point.at + step)
            if not trial.value > point.value + _NEAR:
                break
            point, step = trial, 2 * step
        return point

    def _follow(self, drift: Floats) -> bool:
        """Go the way that the limited coordinates drift, and pin them if it leads to their boundary."""
        before = self.point
        self.point, beyond = recede(self.objective, before, drift / abs(drift).max())
        if beyond is not None:
            self.beyond += beyond
            self.pinned += np.sign(drift)
            for k in np.flatnonzero((self.sides == 2) & self.limited):
                self._rest_if_idle(int(k))
            moving = (self.pinned == 0) & ~self.idle & self.directions.any(axis=1)
            self.directions = np.diag(np.linalg.norm(self.directions, axis=1))[:, moving]
        return self.point is not before or beyond is not None

    def _rest_if_idle(self, k: int) -> None:
        axis = np.arange(len(self.sides)) == k
        trials = [self.objective(np.where(axis, w, self.point.at)) for w in (0.0, 1.0, -1.0)]
        if all(abs(trial.value - self.point.value) < 1e3 * rounding(trial.value) for trial in trials):
            self.point, self.pinned[k], self.idle[k] = trials[0], 0, True

    def _leave_saddle(self, curvature: Curvature) -> bool:
        if curvature.values[0] >= 0 or self.manner is Manner.ROOT:
            return False
        step = curvature.directions[:, 0] / max(1.0, curvature.reach()[0])
        trials = (self.objective(self.point.at + length * step) for length in (1, -1, 0.1, -0.1))
        best = max(trials, key=lambda point: point.value)
        if rose := best.value > self.point.value + _ARRIVED:
            self.point = best
        return rose

    def _conclude(self, curvature: Curvature, step: Floats) -> Summit:
        if doubtful := curvature.unconfirmed(self.objective, self.point):
            return self._diagnose(curvature, step, doubtful)
        step, promise = curvature.newton(self.point.gradient, self.stride)
        while promise > _EXACT:
            trial = self.objective(self.point.at + step)
            step, remaining = curvature.newton(trial.gradient, self.stride)
            if not remaining < promise / 2:
                break
            self.point, promise = trial, remaining
        curvature = measure(self.objective, self.point, curvature.directions, self.limited, central=True)
        if not (curvature.values > 0).all() or self._is_below_resolution(curvature):
            return self._diagnose(curvature, step, list(curvature.directions.T[curvature.values <= 0]))
        directions = curvature.directions / np.sqrt(curvature.values)
        ordered, inflations = replace(curvature, directions=directions).sort_by_inflation()
        if inflations[0] > _SAFE_INFLATION or abs(ordered[self.limited, 0]).max(initial=0) > _SAFE_INFLATION:
            # Just off a flat ridge that bends, every straight line falls. Only the profile tells it from a maximum.
            length = 0.3 / max(1.0, abs(ordered[self.limited, 0]).max(initial=0))
            for side in (length, -length):
                if self.point.value - self._follow_ridge(ordered, side).value < length**2 / 20:
                    return self._diagnose(curvature, step, [ordered[:, 0]])
        return self._summit(Outcome.MAXIMUM, self.pinned, directions)

    def _follow_ridge(self, directions: Floats, length: float) -> Point:
        """Return the profile point at `length` along the first of `directions`, maximised over the others."""
        point = self.objective(self.point.at + length * directions[:, 0])
        if not np.isfinite(point.value):
            return point
        return maximize_in_subspace(self.objective, point, directions[:, 1:], self.limited, 1e-10, max_steps=12)[0]

    def _diagnose(self, curvature: Curvature, step: Floats, doubtful: list[Floats]) -> Summit:
        """On a ridge both ways are alike. A runaway loses nothing by going on, and much by going back."""
        if self._is_below_resolution(curvature):
            return self._give_up()
        for way in (20 * step, *(side * direction for direction in doubtful for side in (0.1, -0.1))):
            ahead, behind = (self.point.value - self.objective(self.point.at + side * way).value for side in (1, -1))
            if ahead < _ARRIVED and behind > _NEAR:
                is_moving = (abs(way) > abs(way).max() / 1e3) & (way * (self.point.at - self.origin) >= 0)
                return self._summit(Outcome.RAN_AWAY, np.sign(way) * is_moving)
        directions, inflations = curvature.sort_by_inflation()
        longest = min(1.0, 0.3 / abs(directions[self.limited, 0]).max(initial=1e-300))
        for length in np.minimum(longest, np.array([30, 1, 0.1]) / inflations[0]):
            ends = [self._follow_ridge(directions, side) for side in (length, -length)]
            if all(abs(end.value - self.point.value) < max(SAME_VALUE / 3, rounding(end.value)) for end in ends):
                involved = 1.0 * np.any([curvature.involved(way) for way in doubtful], axis=0)
                return replace(self._summit(Outcome.FLAT, involved), tied_points=tuple(end.at for end in ends))
        return self._summit(Outcome.STALLED, np.zeros(len(step)))

    def _is_limit_path_dependent(self) -> bool:
        """Whether the pinned coordinates must approach their limits in a fixed ratio, so the corner has no value."""
        if np.count_nonzero(self.pinned) < 2:
            return False
        values = (self.objective(self.point.at + step).value for step in np.diag(self.pinned)[self.pinned != 0])
        return any(-np.inf < value < self.point.value - 1e-4 for value in values)

    def _summit(self, outcome: Outcome, heading: Floats, directions: Floats | None = None) -> Summit:
        if outcome is Outcome.MAXIMUM and self._is_limit_path_dependent():
            outcome, directions = Outcome.RAN_AWAY, None
        directions = np.full((len(heading),) * 2, np.nan) if directions is None else directions
        return Summit(outcome, self.point.at, self.point.value + self.beyond, heading, self.idle, directions)
