"""The highest point of a function of one variable: scan the whole line, then close in on every local peak."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.roots import Array, RowFunction, find_roots

_SCAN = np.sinh(np.concatenate([-np.geomspace(60, 0.25, 14), [0], np.geomspace(0.25, 60, 14)]))
_ZOOM = np.linspace(0, 1, 5)[1:-1]
_MOST_ZOOMS, _HOPELESS_DROP = 80, 20


class Peak(NamedTuple):
    place: Array
    height: Array
    width: Array
    """Roughly how far away the function has fallen by 1."""


@np.errstate(all="ignore")
def find_peaks(function: RowFunction, first: Array, last: Array, hints: Array, flatness: float = 1.0) -> Peak:
    """On [first, last], until the neighbours are within `flatness` of the top. The scan spreads out from the hints."""
    rows = np.arange(len(first))
    spread = np.ptp(hints, axis=1, keepdims=True) / 2
    around = hints.mean(axis=1, keepdims=True) + np.where(spread > 0, spread, 1) * _SCAN
    x = np.sort(np.clip(np.hstack([around, hints]), first[:, None], last[:, None]), axis=1)
    heights = _heights(function, rows, x)
    best = heights.argmax(axis=1)
    top = heights[rows, best][:, None]
    width = np.where(heights < top - 1, abs(x - x[rows, best][:, None]), np.inf).min(axis=1)
    width = np.where(np.isfinite(width), width, np.where(np.ptp(x, axis=1) > 0, np.ptp(x, axis=1), 1.0))

    padded = np.pad(heights, ((0, 0), (1, 1)), constant_values=-np.inf)
    is_peak = (heights > padded[:, :-2]) & (heights >= padded[:, 2:]) & (heights > top - _HOPELESS_DROP)
    is_peak[rows, best] = True
    row, column = np.nonzero(is_peak)
    # Hints may repeat, so the right-hand neighbour is the next distinct point.
    beyond = (x[row] <= x[row, column][:, None]).sum(axis=1)
    three = np.clip(np.stack([column - 1, column, beyond], axis=1), 0, x.shape[1] - 1)
    found = close_in(function, row, x[row[:, None], three], heights[row[:, None], three], width[row], flatness)
    order = np.lexsort((-found.height, row))
    winners = order[np.searchsorted(row[order], rows)]
    return Peak(*(part[winners] for part in found))


@np.errstate(all="ignore")
def find_middle_of_top(function: RowFunction, line: Line, hints: Array) -> tuple[Array, Array]:
    """Return the maximiser on `line` of a function with kinks, or the middle of its flat top, and the maximum."""
    rows = np.arange(line.size)
    x, height, width = find_peaks(function, line.first, line.last, hints, flatness=1e-15)
    floor = height - 1e-11 * (1 + abs(height))
    ends = find_roots(lambda t: function(rows, t) - floor, x, x + 4 * width * np.array([[-1], [1]]), 1e-10)
    middle = line.place(rows, line.point(rows, ends).mean(axis=0))
    return np.where(function(rows, middle) >= floor, middle, x), height


def _heights(function: RowFunction, rows: Array, x: Array) -> Array:
    heights = np.broadcast_to(function(rows[:, None], x), x.shape)
    return np.where(np.isnan(heights), -np.inf, heights)


def close_in(function: RowFunction, row: Array, x: Array, heights: Array, width: Array, flatness: float) -> Peak:
    """Shrink each bracket of three points, the highest in the middle, fourfold at a time."""
    for _ in range(_MOST_ZOOMS):
        drop, reach = heights[:, 1] - heights.min(axis=1), (x[:, 2] - x[:, 0]) / 2
        width = np.where(drop > 1, np.minimum(width, reach), width)
        is_open = (drop > flatness + 1e-15 * abs(heights[:, 1])) & (reach > 1e-14 * abs(x[:, 1]) + 1e-12 * width)
        (going,) = np.nonzero(is_open)
        if not len(going):
            break
        ends = x[going]
        fresh = (ends[:, :2, None] + np.diff(ends)[:, :, None] * _ZOOM).reshape(len(going), -1)
        in_order = [0, 3, 4, 5, 1, 6, 7, 8, 2]
        places = np.hstack([ends, fresh])[:, in_order]
        values = np.hstack([heights[going], _heights(function, row[going], fresh)])[:, in_order]
        best = np.where(values[:, 4] >= values.max(axis=1), 4, values[:, 1:-1].argmax(axis=1) + 1)
        three = best[:, None] + np.arange(-1, 2)
        x[going], heights[going] = np.take_along_axis(places, three, 1), np.take_along_axis(values, three, 1)
    return Peak(x[:, 1], heights[:, 1], width)
