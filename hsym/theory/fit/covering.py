"""Quadrature nodes that cover every peak of each unobservable, and its tails.

A continuous element takes the trapezoid rule in t(w) = sum of asinh((w - m)/s) over its peaks, with locations m and
scales s. The map is analytic, so the rule converges geometrically; its nodes are dense at each peak and geometric
between and beyond them. A count takes consecutive whole numbers, or every k-th where its range is too wide for that.
Each finer rule also reaches further, so that the agreement of two rules tests the range as well as the spacing.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from hsym.numeric.sparse import Floats
from hsym.theory.fit.elimination import TreeGrid
from hsym.theory.fit.modes import Mode
from hsym.theory.fit.quadrature import Quadrature
from hsym.theory.fit.scans import Peaks

_NODE_COUNTS = (13, 18, 25, 35, 49, 69, 97, 137, 193, 301, 451, 701, 1501, 4001, 12_001, 40_001)
_LONG_SUM_COUNTS = (200_001, 1_000_001, 3_000_001)
_LINEAR_RANGE = 3.0
"""Nodes are nearly evenly spaced within so many scales of a peak."""
_RANGE_GROWTH, _LINKED_RANGE_GROWTH = 0.03, 0.12
"""From one rule to the next. The scans understate the range of an element whose neighbours can follow it."""
_TABLE_SHARES = np.linspace(0, 1, 49)[:, None, None]
_NEWTON_STEPS = 6


def build_covering_rules(grid: TreeGrid) -> Iterator[Quadrature]:
    """Yield ever finer rules while they are affordable, or one exact rule if all elements have few values."""
    surface = grid.surface
    if surface.is_count.all() and not surface.limits.move:
        limits = surface.limits.chart(np.ones(len(surface.parameters)))
        if (value_count := (np.floor(limits.high) - np.ceil(limits.low)).max() + 1) <= min(grid.max_node_count, 200):
            count = int(value_count)
            yield Quadrature(grid, partial(_place_nodes, grid, count, 0), count**grid.dimension, is_exact=True)
            return
    for level, count in enumerate(_NODE_COUNTS + _LONG_SUM_COUNTS * bool(surface.is_count.all())):
        if count <= grid.max_node_count:
            yield Quadrature(grid, partial(_place_nodes, grid, count, level), count**grid.dimension)


def _place_nodes(grid: TreeGrid, count: int, level: int, mode: Mode) -> tuple[Floats, Floats]:
    surface, peaks = grid.surface, mode.peaks
    growth = level * (_LINKED_RANGE_GROWTH if grid.dimension > 1 else _RANGE_GROWTH)
    w, log_weights = np.zeros((2, count, len(mode.w)))
    if (is_continuous := ~surface.is_count).any():
        own_peaks = Peaks(*(part[..., is_continuous] for part in peaks))
        w[:, is_continuous], log_weights[:, is_continuous] = _place_continuous_nodes(own_peaks, count, 1 + growth)
    if (is_count := surface.is_count).any():
        limits = mode.search.objective.limits
        parts = (mode.w, peaks.low, peaks.high, np.ceil(limits.low), np.floor(limits.high))
        centre, low, high, first, last = (part[is_count] for part in parts)
        margin = growth * (high - low)
        low, high = np.fmax(np.floor(low - margin), first), np.fmin(np.ceil(high + margin), last)
        stride = np.where(high - low < count, 1, np.ceil((high - low + 1) / (count - 1)))
        start = np.clip(np.ceil((low + high - stride * (count - 1)) / 2), first, np.maximum(first, last - count + 1))
        # Two rules with the same stride must not share their nodes, or they would agree in their error.
        nodes = start + (centre + level - start) % stride + stride * np.arange(count)[:, None]
        w[:, is_count], log_weights[:, is_count] = (
            np.minimum(nodes, last),
            np.where(nodes <= last, np.log(stride), -np.inf),
        )
    return grid.to_table(w), grid.to_table(log_weights)


def _place_continuous_nodes(peaks: Peaks, count: int, growth: float) -> tuple[Floats, Floats]:
    is_peak = np.isfinite(peaks.locations)
    locations = np.where(is_peak, peaks.locations, peaks.locations[0])
    scales = _LINEAR_RANGE * np.where(is_peak, peaks.scales, peaks.scales[0])

    def transform(w: Floats) -> tuple[Floats, Floats]:
        t, slope = np.zeros((2, *w.shape))
        for location, scale, weight in zip(locations, scales, is_peak, strict=True):
            t += weight * np.arcsinh((w - location) / scale)
            slope += weight / np.hypot(w - location, scale)
        return t, slope

    low, high = (np.arcsinh((end - locations) / scales) for end in (peaks.low, peaks.high))
    shares = np.linspace(0, 1, count)[:, None]
    if len(locations) == 1:
        t = growth * (low + (high - low) * shares)
        return locations + scales * np.sinh(t), np.log(scales * np.cosh(t) * growth * (high - low) / (count - 1))
    # Only the outermost peaks extend the range. The inverse of the map is bracketed in a table, and then refined.
    first = np.where(locations == locations.min(axis=0), locations + scales * np.sinh(growth * low), np.inf).min(axis=0)
    last = np.where(locations == locations.max(axis=0), locations + scales * np.sinh(growth * high), -np.inf).max(
        axis=0
    )
    low, high = (np.arcsinh((end - locations) / scales) for end in (first, last))
    table = np.sort((locations + scales * np.sinh(low + (high - low) * _TABLE_SHARES)).reshape(-1, len(first)), axis=0)
    table_t = transform(table)[0]
    span, columns = table_t[-1] - table_t[0], np.arange(len(first))
    keys = (np.nan_to_num((table_t - table_t[0]) / span) + 2 * columns).T.ravel()
    index = (np.searchsorted(keys, shares + 2 * columns) - len(table) * columns).clip(1, len(table) - 1)
    left, right, targets = table[index - 1, columns], table[index, columns], table_t[0] + span * shares
    w = (left + right) / 2
    for _ in range(_NEWTON_STEPS):
        t, slope = transform(w)
        w = np.clip(w + (targets - t) / slope, left, right)
    return w, np.log(span / (count - 1) / slope)
