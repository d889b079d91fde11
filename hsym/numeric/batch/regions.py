"""Equal-tailed intervals and highest-density regions of tabulated and enumerated laws."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hsym.errors import Unable
from hsym.numeric.batch.enumerated import SLACK, Enumerated
from hsym.numeric.batch.panels import series_at
from hsym.numeric.batch.roots import Array, find_roots
from hsym.numeric.batch.tabulated import Tabulated

NumericLaw = Tabulated | Enumerated

_FLAT, _MISS = 1e-8, 1e-6


class Regions(NamedTuple):
    """For each row, intervals in order. Spare places, and all those of an improper law, hold (inf, -inf)."""

    low: Array
    high: Array
    is_unique: Array

    def chance(self, law: NumericLaw) -> Array:
        """The probability of each region under a law with the same rows, or with one."""
        return law.between(law.rows[:, None], self.low, self.high).sum(axis=1)


def equal_tailed(law: NumericLaw, level: float) -> Regions:
    ends = law.quantile(law.rows[:, None], np.tile([1 - level, 1 + level], (law.size, 1)) / 2)
    return _checked(law, _regions(law, law.rows, ends[:, 0], ends[:, 1], np.full(law.size, True)), level)


def highest_density(law: NumericLaw, level: float) -> Regions:
    regions = _likeliest_counts(law, level) if isinstance(law, Enumerated) else _densest(law, level)
    return _checked(law, regions, level)


def _checked(law: NumericLaw, regions: Regions, level: float) -> Regions:
    excess = (regions.chance(law) - level)[law.proper]
    # A dip that just touches the cut can fall between nodes. Many rows are only ever averaged, so a rare one may miss.
    miss = abs(excess) if isinstance(law, Tabulated) else np.maximum(-excess, 0)
    if miss.sum() > _MISS * (1 if law.size == 1 else 30 * law.size):
        raise Unable("no region of that level could be computed")
    return regions


def _regions(law: NumericLaw, row: Array, low: Array, high: Array, is_unique: Array) -> Regions:
    row, low, high = (part[law.proper[row]] for part in (row, low, high))
    place = np.arange(len(row)) - np.searchsorted(row, row)
    shape = (law.size, place.max(initial=0) + 1)
    lows, highs = np.full(shape, np.inf), np.full(shape, -np.inf)
    lows[row, place], highs[row, place] = low, high
    return Regions(lows, highs, is_unique)


def _likeliest_counts(law: Enumerated, level: float) -> Regions:
    """Counts join in order of probability, the smaller first in a tie, until the level is reached."""
    heights = np.round(law.probabilities / law.probabilities.max(axis=1, keepdims=True), 10)
    order = np.argsort(-heights, axis=1, kind="stable")
    falling = np.take_along_axis(law.probabilities, order, 1)
    is_needed = np.cumsum(falling, axis=1) - falling < level - SLACK
    is_in = np.zeros_like(is_needed)
    np.put_along_axis(is_in, order, is_needed, 1)
    is_unique = np.where(is_in, heights, np.inf).min(axis=1) > np.where(is_in, -1, heights).max(axis=1)
    row, change = np.nonzero(np.diff(np.pad(is_in, ((0, 0), (1, 1))), axis=1))
    counts = law.first[row] + change
    return _regions(law, row[::2], counts[::2], counts[1::2] - 1, is_unique)


@np.errstate(all="ignore")
def _densest(law: Tabulated, level: float) -> Regions:
    """Find the height above which the density holds the level. A flat top that holds more is cut to size."""
    panels = law.panels
    panel = np.repeat(np.arange(len(panels.row)), panels.nodes.shape[1])
    row, s = panels.row[panel], panels.nodes.ravel()
    heights = np.log(panels.values.ravel() / law.stretch(row, s))
    is_first, is_last = np.diff(row, prepend=-1) > 0, np.diff(row, append=law.size) > 0

    def above(cut: Array) -> tuple[Array, Array, Array]:
        """Each stretch above the cut: its row, and its two ends as probabilities and as points."""
        is_in = heights > cut[row]
        (starts,) = np.nonzero(is_in & (is_first | ~np.roll(is_in, 1)))
        (stops,) = np.nonzero(is_in & (is_last | ~np.roll(is_in, -1)))
        node, outward = np.stack([starts, stops]), np.array([[-1], [1]])
        is_end = np.stack([is_first[starts], is_last[stops]])
        at, whose, series = panel[node], row[node], panels.series[panel[node]]

        def excess(t: Array) -> Array:
            return series_at(series, panels.local(at, t)) / law.stretch(whose, t) - np.exp(cut[whose])

        ends = find_roots(excess, s[node], s[np.where(is_end, node, node + outward)], 1e-10)
        bounds = np.stack([law.line.low[row[starts]], law.line.high[row[stops]]])
        shares = np.where(is_end, outward > 0, law.below(at, ends))
        return row[starts], shares, np.where(is_end, bounds, law.point(whose, ends))

    def surplus(cut: Array) -> Array:
        whose, shares, _ = above(cut)
        return np.bincount(whose, shares[1] - shares[0], law.size) - level

    top = np.maximum.reduceat(np.nan_to_num(heights, nan=-np.inf), np.flatnonzero(is_first)) - _FLAT
    is_flat = surplus(top) > -_MISS
    # The central interval of this level stands above `bottom` unless the density dips inside it.
    central = law.quantile(law.rows[:, None], np.linspace(0.5 - level / 2, 0.5 + level / 2, 9) + 0 * top[:, None])
    bottom = np.log(law.density(law.rows[:, None], central).min(axis=1) + 1e-300) - 0.1
    bottom = np.where(surplus(bottom) < 0, bottom - 30, bottom)
    whose, shares, ends = above(find_roots(surplus, np.where(is_flat, top, bottom), top, 1e-11))

    spare = np.where(is_flat[whose], shares[1] - shares[0] - level, 0)
    is_cut = spare > _MISS
    if is_cut.any():
        # A top that reaches just one end of the support keeps that end; any other is cut evenly.
        from_below = 0.5 - (shares[0] == 0) / 2 + (shares[1] == 1) / 2
        trims = np.stack([spare * from_below, -spare * (1 - from_below)])
        ends = np.where(is_cut & (trims != 0), law.quantile(whose, shares + trims), ends)
    return _regions(law, whose, ends[0], ends[1], np.bincount(whose, is_cut, law.size) == 0)
