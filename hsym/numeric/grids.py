"""Many one-dimensional integrals at once, each on nodes that are placed where its own mass is.

The range is stretched over the line. A survey and a zoom find each integrand's summit and width, and the nodes
summit + width*sinh(t) then run as far as the mass does, for the trapezoidal rule in t. This is the fast way for smooth
integrands with one peak. An integral that moves when half of the nodes are dropped, or that has mass beyond the last
node, is NaN; `quadrature` is the robust way.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
LogSize = Callable[[Array], Array]
_SURVEY = np.sinh(np.linspace(-3.6, 3.6, 17))
_LADDER = 2.5 ** np.arange(-2, 8)
_NEGLIGIBLE = 30.0
MOST_COUNTS = 2**15
_MOST_NODES = 2000
_MOST_CELLS = 4_000_000


def unstretched(s: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """x and log(dx/ds) for s on the whole line."""
    if np.isfinite(high - low).all():
        share = -np.logaddexp(0, np.abs(s))
        distance = (high - low) * np.exp(share)
        return np.where(s < 0, low + distance, high - distance), np.log(high - low) + 2 * share + np.abs(s)
    if np.isfinite(low).all():
        return low + np.exp(s), s
    if np.isfinite(high).all():
        return high - np.exp(-s), -s
    return np.sinh(s), np.logaddexp(s, -s) - np.log(2)


class Bijector:
    """Maps the line onto a range, for each entry of `low` and `high`. An unbounded range keeps its coordinate."""

    def __init__(self, low: Array, high: Array) -> None:
        self.low, self.high = low, high
        self._has_low, self._has_high = np.isfinite(low), np.isfinite(high)
        self.is_bounded = self._has_low | self._has_high

    def to_range(self, s: Array) -> tuple[Array, Array]:
        """Return x and log(dx/ds)."""
        x, log_slope = s, np.zeros(s.shape)
        for has_low, has_high in ((True, False), (False, True), (True, True)):
            applies = (self._has_low == has_low) & (self._has_high == has_high)
            if applies.any():
                low = np.where(applies, self.low, 0) if has_low else np.array(-np.inf)
                high = np.where(applies, self.high, 1) if has_high else np.array(np.inf)
                own_x, own_log_slope = unstretched(s, low, high)
                x, log_slope = np.where(applies, own_x, x), np.where(applies, own_log_slope, log_slope)
        return x, log_slope

    def to_line(self, x: Array) -> Array:
        above = np.log(np.where(self._has_low, x - self.low, 1))
        return np.where(self.is_bounded, above - np.log(np.where(self._has_high, self.high - x, 1)), x)


@dataclass(frozen=True)
class Grid:
    """Nodes run along the first axis; the other axes are those of the integrands."""

    points: Array
    weights: Array
    """They add up to 1."""
    rough_log_mass: Array
    settled: Array
    quantile: Callable[[Array], Array]
    """Of levels in the full shape of the integrands."""

    @property
    def log_mass(self) -> Array:
        return np.where(self.settled, self.rough_log_mass, np.nan)

    def mean(self, values: Array) -> Array:
        return np.where(self.weights > 0, self.weights * values, 0.0).sum(axis=0)

    @staticmethod
    def covering(log_size: LogSize, low: Any, high: Any, nodes: int = 81, tolerance: float = 1e-4) -> Grid:
        """`tolerance` is for the rule on half of the nodes; that on all has about twice the digits."""

        def height(s: Array) -> Array:
            x, log_slope = unstretched(s, low, high)
            heights = log_size(x) + log_slope
            return np.where((x > low) & (x < high) & (heights < np.inf), heights, -np.inf)

        with np.errstate(all="ignore"):
            shape = height(np.zeros(np.shape(low + high))).shape
            summit, width, top = _summit(height, shape)
            first, last = (_extent(height, summit, side * width, top) for side in (-1, 1))
            while True:
                step = (last + first) / (nodes - 1)
                t = _along(np.arange(nodes), shape) * step - first
                s = summit + width * np.sinh(t)
                heights = height(s) + np.log(np.cosh(t) * width * step)
                top = np.nan_to_num(heights.max(axis=0), neginf=0.0)
                weights = np.exp(heights - top)
                mass = weights.sum(axis=0)
                settled = np.abs(2 * weights[::2].sum(axis=0) - mass) <= tolerance * mass
                if settled.all() or nodes > _MOST_NODES or 2 * weights.size > _MOST_CELLS:
                    break
                nodes = 2 * nodes - 1
            lost = np.pad(np.isneginf(heights), [(1, 1)] + [(0, 0)] * len(shape), constant_values=True)
            settled &= (weights * (lost[:-2] | lost[2:])).sum(axis=0) <= tolerance * mass / 10

            def quantile(levels: Array) -> Array:
                with np.errstate(all="ignore"):
                    position = _smooth_position(weights / mass, levels)
                return unstretched(summit + width * np.sinh(position * step - first), low, high)[0]

            return Grid(unstretched(s, low, high)[0], weights / mass, top + np.log(mass), settled, quantile)

    @staticmethod
    def of_counts(log_size: LogSize, low: Any, high: Any, most: int = MOST_COUNTS) -> Grid:
        """Whole numbers from low to high, in a window about the summit that grows until it holds the mass."""

        def height(k: Array) -> Array:
            return np.where((k >= low) & (k <= high), log_size(k), -np.inf)

        with np.errstate(all="ignore"):
            shape = height(np.clip(0.0, low, high)).shape
            start, nodes = np.broadcast_to(np.clip(0.0, low, high), shape), 32
            while True:
                points = start + _along(np.arange(nodes, dtype=float), shape)
                heights = height(points)
                top = np.nan_to_num(heights.max(axis=0), neginf=0.0)
                open_below = (start > low) & (heights[0] > top - _NEGLIGIBLE)
                settled = ~open_below & ((points[-1] >= high) | (heights[-1] < top - _NEGLIGIBLE))
                if (
                    (settled | np.isnan(heights).any(axis=0)).all()
                    or nodes >= most
                    or 2 * heights.size > 4 * _MOST_CELLS
                ):
                    break
                nodes *= 2
                start = np.maximum(low, start + heights.argmax(axis=0) - nodes // 2)
            weights = np.exp(heights - top)
            mass = weights.sum(axis=0)
            settled |= ~open_below & (weights[-1] * nodes < 1e-6 * mass)

            def quantile(levels: Array) -> Array:
                return start + first_above(weights.cumsum(axis=0), levels * mass)

            return Grid(points, weights / mass, top + np.log(mass), settled, quantile)


def _along(nodes: Array, shape: tuple[int, ...]) -> Array:
    return nodes.reshape(-1, *[1] * len(shape))


def _pick(array: Array, positions: Array) -> Array:
    return np.take_along_axis(np.broadcast_to(array, (len(array), *positions.shape)), positions[None], axis=0)[0]


def _summit(height: LogSize, shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Zooms until the height falls by less than 2 to the neighbouring nodes; returns place, spacing and height."""
    s = np.broadcast_to(_along(_SURVEY, shape), (len(_SURVEY), *shape))
    heights = np.broadcast_to(height(s), s.shape)
    best = np.clip(heights.argmax(axis=0), 1, len(s) - 2)
    summit, top = _pick(s, best), _pick(heights, best)
    spacing = np.maximum(_pick(s, best + 1) - summit, summit - _pick(s, best - 1))
    fall = top - np.minimum(_pick(heights, best + 1), _pick(heights, best - 1))
    for _ in range(40):
        sharp = (fall > 2) & np.isfinite(top)
        if not sharp.any():
            break
        spacing = np.where(sharp, spacing / 3, spacing)
        s = summit + spacing * _along(np.arange(-3.0, 4.0), shape)
        heights = height(s)
        best = np.where(sharp, np.clip(heights.argmax(axis=0), 1, 5), 3)
        summit, top = _pick(s, best), _pick(heights, best)
        fall = top - np.minimum(_pick(heights, best + 1), _pick(heights, best - 1))
    return summit, spacing * 2 / np.sqrt(np.clip(np.nan_to_num(fall, nan=1.0), 0.5, 2)), top


def _extent(height: LogSize, summit: Array, width: Array, top: Array) -> Array:
    """How far in t the mass runs on the side of the width's sign."""
    ladder = _along(_LADDER, summit.shape)
    heavy = height(summit + width * ladder) + np.log(ladder) > top - _NEGLIGIBLE
    return np.asinh(2.5 * np.where(heavy, ladder, _LADDER[0]).max(axis=0))


def first_above(cumulative: Array, uniforms: Array) -> Array:
    """The first node at which the running total passes each uniform."""
    low, high = np.zeros(uniforms.shape, dtype=int), np.full(uniforms.shape, len(cumulative) - 1)
    for _ in range(len(cumulative).bit_length()):
        middle = (low + high) // 2
        passed = _pick(cumulative, middle) >= uniforms
        low, high = np.where(passed, low, np.minimum(middle + 1, high)), np.where(passed, middle, high)
    return high


def _smooth_position(weights: Array, uniforms: Array) -> Array:
    """Inverts the cubic through the distribution function and density at the nodes, which is of fourth order."""
    cumulative = weights.cumsum(axis=0) - weights / 2 - np.gradient(weights, axis=0) / 12
    cell = np.maximum(first_above(cumulative, uniforms), 1)
    start, first, last = _pick(cumulative, cell - 1), _pick(weights, cell - 1), _pick(weights, cell)
    rise, wanted = _pick(cumulative, cell) - start, uniforms - start
    square, cube = 3 * rise - 2 * first - last, first + last - 2 * rise
    t = np.clip(wanted / rise, 0, 1)
    for _ in range(3):
        slope = np.maximum(first + t * (2 * square + 3 * cube * t), rise / 4)
        t = np.clip(t - (t * (first + t * (square + t * cube)) - wanted) / slope, 0, 1)
    return cell - 1 + t
