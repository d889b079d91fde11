"""The maxima of h that have mass: one from the general maximiser, and others from scans and scattered starts."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hsym.errors import Unable
from hsym.numeric.batch.continuation import BoxFunction, climb_rows, map_to_lines
from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.roots import Array
from hsym.numeric.optimise.functions import maximize_function

_NEGLIGIBLE_MASS, _MAX_SCAN_PEAKS = 1e-5, 16
_SCAN_DISTANCES = np.geomspace(0.3, 1e6, 2000)


class Mode(NamedTuple):
    u: Array
    log_density: float
    directions: Array
    """A square root of the inverse curvature."""

    def measure_distance(self, u: Array) -> float:
        """Return the distance from this mode to `u`, in its standard deviations."""
        return float(np.linalg.norm(np.linalg.solve(self.directions, u - self.u)))

    @property
    def log_mass(self) -> float:
        return self.log_density + float(np.linalg.slogdet(self.directions)[1])


@np.errstate(all="ignore")
def find_modes(log: Callable[[Array], Array], low: Array, high: Array, constants: Array) -> list[Mode]:
    """Return the interior maxima of `log`, highest first. `constants` are the numbers that h is written with."""
    size = len(low)

    def build_lines(count: int) -> list[Line]:
        return [Line(np.full(count, a), np.full(count, b)) for a, b in zip(low, high, strict=True)]

    def on_lines(count: int) -> BoxFunction:
        return map_to_lines(lambda _, *u: log(np.stack(np.broadcast_arrays(*u), -1)), build_lines(count))

    lines, row = build_lines(1), np.zeros((), int)
    hints = np.concatenate([constants, -constants, np.log(abs(constants[constants != 0]))])
    places = [line.inside(hints[None])[0] for line in lines]
    x = np.zeros(size)
    for k in [*range(size)] * 2:
        points = _vary_axis(x, k, np.append(x[k], places[k]))
        x = points[np.nan_to_num(on_lines(1)(row, *points.T), nan=-np.inf).argmax()]
    start = np.array([line.point(row, x[k]) for k, line in enumerate(lines)])
    result = maximize_function(lambda u: np.fmax(log(u), -np.inf).max(), low, high, [start])
    if not result.found or not ((low < result.point) & (result.point < high)).all():
        raise Unable("the search found no interior maximum of h with curvature in every direction")
    x = np.array([line.place(row, result.point[k]) for k, line in enumerate(lines)])
    slopes = np.exp([line.log_slope(row, x[k]) for k, line in enumerate(lines)])
    spreads = np.nan_to_num(np.sqrt(result.covariance.diagonal()) / slopes, nan=1.0)
    starts = np.vstack([x, *_draw_starts(on_lines(1), x, spreads, places)])
    frames = np.tile(np.diag(spreads / 10), (len(starts), 1, 1))
    maxima = climb_rows(on_lines(len(starts)), build_lines(len(starts)), starts, frames)
    if not maxima.is_interior.any() or maxima.value.max() > maxima.value[maxima.is_interior].max() + 1e-3:
        raise Unable("h rises above its highest interior maximum, in a search that did not converge")
    modes: list[Mode] = []
    for index in sorted(np.flatnonzero(maxima.is_interior), key=lambda index: -maxima.value[index]):
        u = np.array([line.point(row, maxima.x[index, k]) for k, line in enumerate(lines)])
        slopes = np.exp([line.log_slope(row, maxima.x[index, k]) for k, line in enumerate(lines)])
        if all(mode.measure_distance(u) > 0.1 for mode in modes):
            modes.append(Mode(u, float(maxima.value[index]), slopes[:, None] * maxima.frame[index]))
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass + np.log(_NEGLIGIBLE_MASS)]


def _vary_axis(x: Array, index: int, values: Array) -> Array:
    return np.where(np.arange(len(x)) == index, values[:, None], x)


def _draw_starts(function: BoxFunction, x: Array, spreads: Array, places: list[Array]) -> list[Array]:
    """Return the peaks of a scan along each axis through `x`, and seeded points at many distances from it."""
    size, generator, starts = len(x), np.random.default_rng(0), []
    for k in range(size):
        offsets = spreads[k] * _SCAN_DISTANCES
        points = _vary_axis(x, k, np.unique(np.concatenate([x[k] - offsets, x[k] + offsets, places[k]])))
        values = np.nan_to_num(function(np.zeros((), int), *points.T), nan=-np.inf, neginf=-np.inf)
        peaks = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] > values[2:]))
        starts.append(points[peaks[np.argsort(-values[peaks])[: max(_MAX_SCAN_PEAKS // size, 2)]]])
    count = max(256 // size**2, 4)
    starts.append(x + spreads * generator.normal(size=(count, size)) * np.geomspace(2, 100, count)[:, None])
    starts.append(np.column_stack([generator.choice(np.append(x[k], places[k]), count) for k in range(size)]))
    return starts
