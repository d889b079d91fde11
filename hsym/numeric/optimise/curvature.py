"""The Hessian, from differences of the exact gradient along directions that are one standard error long.

The directions come from the previous measurement. So the steps suit each parameter whatever its units, and nearly
collinear covariates cost no accuracy.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsym.numeric.sparse import Flags, Floats

_DIFFERENCE = 2e-4
_PASSES = 12
_MOST_GROWTH = 1e3
_LONGEST = 1e30
_LONGEST_IF_LIMITED = 100.0
_MOST_INFLATION = 1e9
"""How far a standard error may exceed the one with all else fixed, before the direction counts as flat."""
_LEAST_IF_LIMITED = 1e-4
_PROBE, _PROBE_IF_LIMITED = 1e-2, 0.05


class Point(NamedTuple):
    at: Floats
    value: float
    """Minus infinity where the function is not defined."""
    gradient: Floats


Objective = Callable[[Floats], Point]


@dataclass(frozen=True)
class Curvature:
    directions: Floats
    """Columns in which minus the Hessian is diagonal."""
    values: Floats
    """That diagonal: 1 or -1, and nearer to 0 where the direction could not be made long enough."""
    limited: Flags
    """The coordinates that stand for numbers with limits."""

    def reach(self) -> Floats:
        """How far each direction goes in the limited coordinates."""
        return abs(self.directions[self.limited]).max(axis=0, initial=0.0)

    def newton(self, gradient: Floats, stride: float) -> tuple[Floats, float]:
        """A step that moves no limited coordinate much further than `stride`, and twice the gain it promises."""
        slopes, reach = gradient @ self.directions, self.reach()
        least = np.where(reach > _LONGEST_IF_LIMITED / 2, _LEAST_IF_LIMITED, 1.0)
        lengths = np.clip(slopes / np.maximum(abs(self.values), least), -stride / reach, stride / reach)
        return self.directions @ lengths, float(slopes @ lengths)

    @property
    def covariance(self) -> Floats:
        return (self.directions / self.values) @ self.directions.T

    def sort_by_inflation(self) -> tuple[Floats, Floats]:
        """Return an equivalent set of directions, least determined first, and the inflation of each.

        The inflation is a direction's length in units of the standard errors with all other coordinates fixed.
        """
        _, inflations, rotation = np.linalg.svd(
            compute_conditional_precision(self.directions)[:, None] * self.directions
        )
        return self.directions @ rotation.T, inflations

    def involved(self, direction: Floats) -> Flags:
        """The coordinates that take a real part in a direction."""
        parts = abs(direction) * compute_conditional_precision(self.directions)
        return parts > parts.max() / 20

    def probes(self, objective: Objective, point: Point, direction: Floats) -> list[tuple[float, Point]]:
        """A little way to either side."""
        length = min(_PROBE, _PROBE_IF_LIMITED / abs(direction[self.limited]).max(initial=1e-9))
        return [(side, objective(point.at + side * direction)) for side in (length, -length)]

    def unconfirmed(self, objective: Objective, point: Point) -> list[Floats]:
        """The directions in which the function does not fall away on both sides as a parabola would."""
        failed = []
        for direction, value in zip(self.directions.T, self.values, strict=True):
            probes = self.probes(objective, point, direction)
            bends = ((point.gradient - probe.gradient) @ direction / side for side, probe in probes)
            if not (value > _LEAST_IF_LIMITED and all(value / 2 < bend < 2 * value for bend in bends)):
                failed.append(direction)
        return failed


def measure(
    objective: Objective,
    point: Point,
    directions: Floats,
    limited: Flags,
    central: bool = False,
    step: float = _DIFFERENCE,
) -> Curvature:
    """Return the curvature at `point`, from differences over `step` standard errors. A long step smooths corners."""
    curvature = Curvature(directions, np.zeros(directions.shape[1]), limited)
    for _ in range(_PASSES):
        directions = curvature.directions
        spreads = np.linalg.norm(directions, axis=1)
        changes = np.array([_change(objective, point, direction, spreads, central, step) for direction in directions.T])
        matrix = -changes @ directions
        undefined = ~np.isfinite(matrix).all(axis=1)
        if undefined.any():
            curvature = Curvature(directions / np.where(undefined, _MOST_GROWTH, 1), 0 * curvature.values, limited)
            continue
        values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
        directions = directions @ vectors
        longest = np.minimum(_MOST_INFLATION / compute_conditional_precision(directions), _LONGEST)
        longest[limited] = np.minimum(longest[limited], _LONGEST_IF_LIMITED)
        room = (longest[:, None] / abs(directions)).min(axis=0)
        growth = np.minimum(np.minimum(abs(values) ** -0.5, _MOST_GROWTH), room)
        curvature = Curvature(directions * growth, values * growth**2, limited)
        if np.all((growth > 1 / 30) & (growth < 30)):
            break
    return curvature


def _change(
    objective: Objective, point: Point, direction: Floats, spreads: Floats, central: bool, step: float
) -> Floats:
    # Far from the origin the step must also be long beside the spacing of floats.
    significant = abs(direction) > 1e-3 * spreads
    spacing = (np.spacing(abs(point.at))[significant] / spreads[significant]).max(initial=0)
    length = max(min(1e4 * spacing, 0.1), step)
    behind = objective(point.at - length * direction) if central else point
    return (objective(point.at + length * direction).gradient - behind.gradient) / (length * (1 + central))


def compute_conditional_precision(directions: Floats) -> Floats:
    """For each coordinate, one over its standard error with all the others fixed."""
    sizes = np.linalg.norm(directions, axis=1)
    sizes[sizes == 0] = 1
    return np.linalg.norm(np.linalg.pinv(directions / sizes[:, None]), axis=0) / sizes
