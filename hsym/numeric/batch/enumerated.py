"""Laws of counts known by a log kernel, listed on a window that grows until it holds their mass."""

from __future__ import annotations

import numpy as np

from hsym.errors import Unable
from hsym.numeric.batch.lines import tail_mass
from hsym.numeric.batch.peaks import find_peaks
from hsym.numeric.batch.roots import Array, RowFunction

_MOST_CELLS, _MAX_DELICATE_CELLS, _ENOUGH_FOR_A_TAIL = 6_000_000, 80_000, 2000
_NEGLIGIBLE, _SMALL, _IGNORABLE_NEIGHBOUR = 1e-11, 1e-3, 1e-6
# Rounding must not push a quantile past a count at which the distribution function just reaches the level.
SLACK = 1e-10


class Enumerated:
    """One law to a row, on the whole numbers from `low` to `high`: `probabilities[row, k]` is for `first[row] + k`.

    A delicate kernel comes from a numeric search or quadrature, and is asked for fewer values.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, log_kernel: RowFunction, low: Array, high: Array, hints: Array, is_delicate: bool = False
    ) -> None:
        largest = 1e3 * (10 + abs(hints).max()) if is_delicate else 1e12
        max_cells = _MAX_DELICATE_CELLS if is_delicate else _MOST_CELLS
        # The tail is extrapolated, and many delicate laws are only ever averaged over a simulation.
        tolerance = _NEGLIGIBLE if not is_delicate else 1e-6 if len(low) == 1 else _SMALL
        self.size, self.rows = len(low), np.arange(len(low))
        column = self.rows[:, None]
        first, last = np.maximum(low, -largest), np.minimum(high, largest)
        peak = find_peaks(lambda rows, x: log_kernel(rows, np.round(x)), first, last, hints + np.zeros((self.size, 1)))
        peak = peak._replace(width=np.where(np.isinf(high) & (peak.width > largest / 2), 2, peak.width))
        rises = np.isinf(high) & (peak.place > largest / 2)
        is_bounded = np.isfinite(peak.height) & ~rises
        reach = int(8 * np.max(peak.width, where=is_bounded, initial=2))
        # The window must also hold any other mode, such as the zero of an inflated law.
        probes = np.round(np.clip(hints + np.zeros((self.size, 1)), first[:, None], last[:, None]))
        if np.isfinite(low).all():
            probes = np.hstack([probes, low[:, None]])
        has_mass = log_kernel(column, probes) - peak.height[:, None] > np.log(_NEGLIGIBLE)
        distances = np.where(has_mass & is_bounded[:, None], abs(probes - peak.place[:, None]), 0)
        reach = max(reach, int(distances.max()) + 1)
        while True:
            self.first = np.maximum(np.round(peak.place) - reach, low)
            length = int((np.minimum(np.round(peak.place) + reach, high) - self.first).max()) + 1
            if length * self.size > max_cells:
                raise Unable("there are too many counts to list")
            counts = self.first[:, None] + np.arange(length)
            logs = log_kernel(column, np.minimum(counts, high[:, None])) - peak.height[:, None]
            weights = np.where((counts <= high[:, None]) & ~np.isnan(logs), np.exp(logs), 0)
            end, step = counts[:, -1:] + 0.5, length / 40
            far = log_kernel(column, end - step * np.arange(3)) - peak.height[:, None]
            tail = np.where(end[:, 0] > high, 0, tail_mass(far, np.asarray(step)))
            mass = weights.sum(axis=1)
            is_long = reach > _ENOUGH_FOR_A_TAIL and reach > 100 * np.max(peak.width, where=is_bounded, initial=0)
            is_held = (tail < (_SMALL if is_long else tolerance) * mass) | (is_long & np.isinf(tail * high))
            is_held &= (self.first == low) | (weights[:, 0] < tolerance * mass)
            if (is_held | ~is_bounded).all():
                break
            reach *= 3
        is_missing = np.isnan(logs) & (counts <= high[:, None]) & is_bounded[:, None]
        neighbours = np.maximum(np.roll(weights, 1, axis=1), np.roll(weights, -1, axis=1))
        if (is_missing & (neighbours > _IGNORABLE_NEIGHBOUR)).any():
            count = counts[is_missing & (neighbours > _IGNORABLE_NEIGHBOUR)][0]
            raise Unable(f"the probability of the count {count:.0f} could not be computed")
        self.proper = is_bounded & np.isfinite(mass + tail)
        self.diverges = ~self.proper & (peak.height > -np.inf)
        """Whether a count has infinite weight, or the tail falls too slowly as far as it was followed."""
        self.log_mass = np.where(self.proper, peak.height + np.log(mass + tail), np.inf)
        self.probabilities = np.where(self.proper[:, None], weights / (mass + tail)[:, None], 1 / length)
        self._running = np.pad(np.cumsum(self.probabilities, axis=1), ((0, 0), (1, 0)))

    def cdf(self, rows: Array, z: Array) -> Array:
        place = np.clip(np.nan_to_num(np.floor(z) - self.first[rows] + 1), 0, self.probabilities.shape[1])
        return self._running[rows, place.astype(int)]

    def between(self, rows: Array, low: Array, high: Array) -> Array:
        return np.maximum(self.cdf(rows, high) - self.cdf(rows, low - 1), 0)

    def density(self, rows: Array, z: Array) -> Array:
        return self.between(rows, z, z)

    def quantile(self, rows: Array, p: Array) -> Array:
        """The smallest count at which the distribution function reaches p."""
        return self.first[rows] + (self._running[rows, 1:] < np.asarray(p)[..., None] - SLACK).sum(axis=-1)
