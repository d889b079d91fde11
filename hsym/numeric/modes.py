"""The highest mode in the unobservables, for a batch of parameter values at once.

Each range is mapped onto the line. Newton's method runs on differences, with a line search for each independent group.
A geometric scan of each coordinate's conditional log density then brackets its other peaks, which are refined, so
neither the units nor the distance between two modes matter. Counts move by the scan alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hsym.numeric.colouring import Colouring, Factorisation, SparseMatrices, sum_rows
from hsym.numeric.differences import BEND
from hsym.numeric.grids import Array, Bijector

_SCAN = np.sinh(np.linspace(-12, 12, 161))
_COUNT_SCAN = np.unique(np.r_[np.round(_SCAN), np.arange(-16, 17)])
_FRACTIONS = np.array([4, 0.5, 0.2, 0.03, 3e-3, 1e-4, 1e-6])[:, None, None]
_MAX_PEAKS = 6
_MAX_ITERATIONS = 40
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class LatentDensity:
    """A log density in coordinates s on the line, of shape (..., batch, unobservable)."""

    terms: Callable[[Array], Array]
    """The rows, as a function of z."""
    colouring: Colouring
    is_count: Array
    parameters: Array
    low: Array
    high: Array
    includes_jacobian: bool
    """Whether log(dx/ds) is part of it, as in an integral. It fills the last rows, one for each unobservable."""

    @cached_property
    def bijector(self) -> Bijector:
        return Bijector(np.where(self.is_count, -np.inf, self.low), np.where(self.is_count, np.inf, self.high))

    def select(self, batch: Array | slice) -> LatentDensity:
        return replace(self, parameters=self.parameters[batch], low=self.low[batch], high=self.high[batch])

    def __call__(self, s: Array) -> Array:
        if len(s) > 1 and s.ndim > 2 and s[..., 0].size * self.colouring.incidence.shape[1] > MAX_CELLS:
            return np.concatenate([self(half) for half in np.array_split(s, 2)])
        x, log_slope = self.bijector.to_range(s)
        parameters = np.broadcast_to(self.parameters, (*s.shape[:-1], self.parameters.shape[-1]))
        terms = self.terms(np.concatenate([parameters, x], axis=-1))
        rows = np.concatenate([terms, log_slope if self.includes_jacobian else np.zeros(s.shape)], axis=-1)
        return np.where(rows < np.inf, rows, -np.inf)

    def compute_conditionals(self, s: Array, moved: Array) -> Array:
        chunk_count = min(len(moved), 1 + moved[..., 0].size * self.colouring.incidence.shape[1] // MAX_CELLS)
        chunks = np.array_split(moved, chunk_count)
        return np.concatenate([self.colouring.compute_conditionals(self, s, chunk) for chunk in chunks])

    def find_steps(self, s: Array) -> Array:
        """Return steps for differences, which are 0 for counts."""
        room = np.where(self.is_count, 1e-300, np.where(self.bijector.is_bounded, 5.0, np.inf))
        return np.where(self.is_count, 0.0, self.colouring.find_steps(self, s, room))

    def find_widths(self, s: Array) -> Array:
        """Return the conditional standard deviations that the curvature implies."""
        return np.where(self.is_count, 1.0, self.find_steps(s) / np.sqrt(BEND))

    def expand(self, s: Array, steps: Array, extrapolate: bool = False) -> tuple[Array, SparseMatrices]:
        """Return the gradient and minus the Hessian, in units of `steps`."""
        differentiate = self.colouring.extrapolate_rows if extrapolate else self.colouring.differentiate_rows
        gradient, hessian = differentiate(self, s, steps)
        return self.colouring.assemble_gradient(gradient), self.colouring.assemble_hessian(-hessian)


class Peaks(NamedTuple):
    """The peaks of each coordinate's conditional log density, highest first. A missing one has the value -oo."""

    positions: Array
    log_densities: Array


def find_mode(density: LatentDensity, s: Array, scan: bool) -> tuple[Array, Peaks]:
    """Return the highest point reached from `s`. Without `scan`, that is the nearest mode, with the counts held."""
    s = _ascend(density, s)
    peaks = Peaks(s[None], np.zeros((1, *s.shape)))
    for _ in range(2 * len(density.colouring.masks) + 4 if scan else 0):
        peaks = _find_peaks(density, s)
        current = sum_rows(density.colouring.incidence, density(s))
        gains = np.nan_to_num(peaks.log_densities[0] - current, posinf=np.inf)
        if not (gains > 1e-9).any():
            break
        # Coordinates of one colour share no row, so they can move together.
        colour = np.take(density.colouring.colours, gains.argmax(axis=-1))[:, None]
        s = _ascend(density, np.where((gains > 1e-9) & (density.colouring.colours == colour), peaks.positions[0], s))
    return s, peaks


def compute_laplace(density: LatentDensity, s: Array) -> Array:
    """Return the Laplace approximation in s about `s`, or NaN where that is no regular interior maximum."""
    steps = density.find_steps(s)
    gradient, curvature = density.expand(s, steps, extrapolate=True)
    factors = Factorisation(curvature)
    decrement = gradient * factors.solve(np.nan_to_num(gradient))
    rough = density.expand(s, steps / 4)[1].diagonal * 16
    is_smooth = np.abs(rough / curvature.diagonal - 1) < 1e-2
    is_regular = is_smooth & (factors.pivots > 1e-6 * BEND) & (np.abs(decrement) < 1e-7)
    log_widths = np.where(is_regular, np.log(steps) - np.log(factors.pivots / (2 * np.pi)) / 2, np.nan)
    return density(s).sum(axis=-1) + log_widths.sum(axis=-1)


def _ascend(whole: LatentDensity, start: Array) -> Array:
    result, active = start.copy(), np.arange(len(start))
    colouring = whole.colouring
    for _ in range(0 if whole.is_count.all() else _MAX_ITERATIONS):
        density, s = whole.select(active), result[active]
        steps = density.find_steps(s) / 10
        gradient, curvature = density.expand(s, steps)
        gradient = np.where(np.isfinite(gradient) & ~whole.is_count, gradient, 0.0)
        factors = Factorisation(curvature)
        is_concave = sum_rows(colouring.group_coordinates, 1.0 * ~((factors.pivots > 0) | whole.is_count)) == 0
        diagonal_move = (gradient + 1e-4 * (curvature.diagonal < 0)) / np.fmax(np.abs(curvature.diagonal), 1e-12)
        move = np.nan_to_num(np.where(is_concave[:, colouring.groups], factors.solve(gradient), diagonal_move))
        decrement = sum_rows(colouring.group_coordinates, gradient * move)
        move = np.where(density.bijector.is_bounded, np.clip(move * steps, -4, 4), move * steps)
        before, after = sum_rows(colouring.group_rows, density(np.stack([s, s + move])))
        fraction = np.ones(before.shape)
        is_converged = is_concave & (decrement < 1e-9) & (after > before - 1e-9)
        if not ((after - before > 0.25 * decrement) & is_concave | is_converged).all():
            trials = np.concatenate([[after, before], sum_rows(colouring.group_rows, density(s + _FRACTIONS * move))])
            fraction = np.where(is_converged, 1.0, np.r_[1, 0, _FRACTIONS.ravel()][trials.argmax(axis=0)])
            fraction, after = np.where(np.isfinite(trials.max(axis=0)), fraction, 0.0), trials.max(axis=0)
        result[active] = s + fraction[:, colouring.groups] * move
        if not len(active := active[(after - before > 1e-10).any(axis=-1)]):
            break
    return result


def _find_peaks(density: LatentDensity, s: Array) -> Peaks:
    offsets = _COUNT_SCAN[:, None, None]
    if not density.is_count.all():
        padded = np.pad(_COUNT_SCAN, (len(_SCAN) - len(_COUNT_SCAN)) // 2, "edge")[:, None, None]
        offsets = np.where(density.is_count, padded, _SCAN[:, None, None] * density.find_widths(s))
    elif (span := (density.high - density.low).max()) < 16:
        offsets = np.arange(-span - 1, span + 2)[:, None, None]
    nodes = s + offsets
    values = density.compute_conditionals(s, nodes)
    is_peak = (values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:])
    peak_count = int(np.clip(is_peak.sum(axis=0).max(), 1, _MAX_PEAKS))
    ranked = np.argsort(np.where(is_peak, -values[1:-1], np.inf), axis=0)[:peak_count]
    exists = np.take_along_axis(is_peak, ranked, axis=0)
    left, best, right = (np.take_along_axis(nodes, ranked + k, axis=0) for k in range(3))
    highest = np.take_along_axis(values, ranked + 1, axis=0)
    if not density.is_count.all() and (exists & (best != s)).any():
        best, highest = _refine_peaks(density, s, left, best, right)
    highest = np.where(exists, highest, -np.inf)
    order = np.argsort(-highest, axis=0)
    return Peaks(*(np.take_along_axis(each, order, axis=0) for each in (np.where(exists, best, s), highest)))


def _refine_peaks(density: LatentDensity, s: Array, left: Array, best: Array, right: Array) -> tuple[Array, Array]:
    """Shrink each bracket by a factor of 3 at a time, and return the positions and the log densities."""
    radius = np.where(density.is_count, 0.0, np.maximum(right - best, best - left))
    for _ in range(14):
        radius = radius / 3
        nodes = best + np.array([0, -1, 1, -2, 2]).reshape(-1, 1, 1, 1) * radius
        values = density.compute_conditionals(s, nodes)
        best = np.take_along_axis(nodes, values.argmax(axis=0)[None], axis=0)[0]
        if not (np.ptp(values, axis=0) > 1e-3).any():
            break
    return best, values.max(axis=0)
