"""An interval laid out on the whole line, and what lies beyond the part of the line that floats can reach."""

from __future__ import annotations

import numpy as np

from hsym.numeric.batch.roots import Array

_FARTHEST_LOG, _FARTHEST, _NEAREST_SHARE = 130.0, 1e60, 1e-12


class Line:
    """For each row, z in (low, high) as a rising function of a real x: by the logit, the log, or as it is."""

    @np.errstate(all="ignore")
    def __init__(self, low: Array, high: Array) -> None:
        self.low, self.high = np.array(np.broadcast_arrays(low, high), dtype=float)
        self.size = len(self.low)
        self.has_low, self.has_high = not np.isinf(self.low).all(), not np.isinf(self.high).all()
        self.is_plain = not (self.has_low or self.has_high)
        self.span = self.high - self.low if self.has_low and self.has_high else np.ones(self.size)
        far = np.full(self.size, _FARTHEST if self.is_plain else _FARTHEST_LOG)
        near_low, near_high = (np.log(abs(end) * _NEAREST_SHARE / self.span) for end in (self.low, self.high))
        self.first = np.clip(near_low, -far, -3) if self.has_low else -far
        self.last = np.clip(-near_high, 3, far) if self.has_high else far

    def point(self, rows: Array, x: Array) -> Array:
        if self.has_low and self.has_high:
            step = self.span[rows] / (1 + np.exp(abs(x)))
            return np.where(x < 0, self.low[rows] + step, self.high[rows] - step)
        if self.has_low:
            return self.low[rows] + np.exp(x)
        return self.high[rows] - np.exp(-x) if self.has_high else x

    def place(self, rows: Array, z: Array) -> Array:
        """The inverse of `point`; infinite at and beyond the ends."""
        if self.is_plain:
            return z
        above = np.log(np.maximum(z - self.low[rows], 0)) if self.has_low else 0
        below = np.log(np.maximum(self.high[rows] - z, 0)) if self.has_high else 0
        return np.asarray(above - below)

    def inside(self, points: Array) -> Array:
        """The places of some points for each row, with 0 for those that are not in the interval."""
        places = self.place(np.arange(self.size)[:, None], points + np.zeros((self.size, 1)))
        return np.where(np.isfinite(places), places, 0)

    def log_slope(self, rows: Array, x: Array) -> Array:
        if self.has_low and self.has_high:
            return np.log(self.span[rows]) - abs(x) - 2 * np.log1p(np.exp(-abs(x)))
        return x if self.has_low else -x if self.has_high else np.zeros_like(x)


@np.errstate(all="ignore")
def tail_mass(logs: Array, step: Array) -> Array:
    """The mass beyond the first of three equally spaced points, from the logs there, or infinity.

    It fits a generalised Pareto tail, which is exact for an exponential and for a shifted power.
    """
    outer, inner = step / (logs[..., 1] - logs[..., 0]), step / (logs[..., 2] - logs[..., 1])
    heaviness = np.clip(np.nan_to_num((outer - inner) / step), 0, None)
    height = np.exp(logs[..., 0])
    mass = height * (outer + heaviness * step / 2) / (1 - heaviness)
    falls = (outer > 0) & (outer < 1e6 * step) & (heaviness < 0.98)
    return np.where(height > 0, np.where(falls, mass, np.inf), 0.0)
