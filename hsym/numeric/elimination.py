"""The integral of a density over all unobservables, by the trapezoidal rule and variable elimination.

Each coordinate gets nodes that are evenly spaced in t = sum of asinh((s - peak)/width) over its peaks, so every mode
is resolved. The rows are tabulated with one axis for each colour, and the coordinates are summed out one at a time,
which covers groups, nested layers and chains. A value is NaN unless it survives both halving the nodes and dropping
the outermost ones. Where the log density is quadratic, Laplace's formula is exact and is used instead.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from hsym.errors import Unable
from hsym.numeric.colouring import Colouring, build_indicator, sum_rows
from hsym.numeric.grids import Array, Bijector
from hsym.numeric.modes import MAX_CELLS, LatentDensity, Peaks, compute_laplace, find_mode

_DISTANCES = np.r_[2.0 ** np.arange(1, 6), 4.0 ** np.arange(3, 24, 2)][:, None, None]
_NEGLIGIBLE = 28.0
_MAX_NODES = 8193
_MAX_TABLE = 10 * MAX_CELLS


def integrate_density(density: LatentDensity, start: Array, scan: bool, tolerance: float) -> Array:
    """Return the log of the integral for each member of the batch. `tolerance` is for the rule on half the nodes."""
    s, peaks = find_mode(density, start, scan)
    widths = density.find_widths(s)
    is_quadratic = _is_quadratic(density, s, widths) & np.isneginf(peaks.log_densities[1:]).all(axis=(0, 2))
    result = np.where(is_quadratic, compute_laplace(density, s), np.nan) if is_quadratic.any() else s[:, 0] * np.nan
    is_pending = ~is_quadratic & np.isfinite(density(s).sum(axis=-1))
    if not is_pending.any():
        return result
    plan = _EliminationPlan(density.colouring)
    is_relevant = peaks.log_densities > peaks.log_densities[0] - 2 * _NEGLIGIBLE
    positions = np.where(is_relevant, peaks.positions, peaks.positions[0])[: max(1, is_relevant.sum(axis=0).max())]
    peaks = Peaks(positions, peaks.log_densities)
    peak_widths = np.stack([widths] if len(positions) == 1 else [density.find_widths(each) for each in positions])
    ends = np.stack([_find_extent(density, s, peaks, side * peak_widths.max(axis=0)) for side in (-1, 1)])
    count_spans = np.where(density.is_count, np.ptp(np.clip(ends, density.low, density.high), axis=0), 0)
    pending = np.flatnonzero(is_pending & np.isfinite(ends).all(axis=(0, 2)) & (count_spans < _MAX_NODES).all(axis=1))
    node_count, is_coupled = 40 * len(positions) + 1, len(density.colouring.masks) > 1
    while len(pending) and node_count <= _MAX_NODES:
        # Given its neighbours a coordinate varies less than it does marginally.
        ends = s + (ends - s) * (1.5 if is_coupled else 1)
        part = density.select(pending)
        rule = _build_rule(part, positions[:, pending], 2 * peak_widths[:, pending], ends[:, pending], node_count)
        cell_count = np.prod([float(len(nodes)) for nodes, _ in rule]) * density.colouring.incidence.shape[1]
        if cell_count > _MAX_TABLE:
            break
        for chunk in np.array_split(np.arange(len(pending)), min(len(pending), 1 + cell_count * len(pending) // 1e6)):
            own_rule = [(nodes[:, chunk], weights[:, :, chunk]) for nodes, weights in rule]
            result[pending[chunk]] = plan.apply_rule(part.select(chunk), own_rule, tolerance)
        pending, node_count = pending[np.isnan(result[pending])], 2 * node_count - 1
        if density.is_count.all() and (not is_coupled or node_count > 400):
            break
    return result


def _is_quadratic(density: LatentDensity, s: Array, widths: Array) -> Array:
    if density.is_count.any() or density.bijector.is_bounded.any():
        return np.zeros(len(s), dtype=bool)
    lengths = np.array([1.0, -1, 30, -30, 1000, -1000])[:, None, None]
    direction = widths * np.random.default_rng(0).normal(size=s.shape[-1])
    drops = sum_rows(density.colouring.group_rows, density(s) - density(s + lengths * direction)) / lengths**2
    return ((np.abs(drops - drops[-1]) <= 1e-6 * np.abs(drops[-1]) + 1e-7) & np.isfinite(drops)).all(axis=(0, 2))


def _find_extent(density: LatentDensity, s: Array, peaks: Peaks, widths: Array) -> Array:
    """Return where the mass ends on the side of the sign of `widths`, or NaN if it does not."""
    outermost = np.where(widths < 0, peaks.positions.min(axis=0), peaks.positions.max(axis=0))
    top = sum_rows(density.colouring.incidence, density(s))
    values = density.compute_conditionals(s, outermost + widths * _DISTANCES)
    has_mass = values + np.log(_DISTANCES) > top - _NEGLIGIBLE
    index = np.where(has_mass, np.arange(1, len(_DISTANCES) + 1)[:, None, None], 0).max(axis=0)
    return np.where(np.isfinite(top), outermost + widths * np.r_[_DISTANCES.ravel(), np.nan][index], np.nan)


def _build_rule(
    density: LatentDensity, peaks: Array, widths: Array, ends: Array, node_count: int
) -> list[tuple[Array, Array]]:
    """Return for each colour its nodes, and the log weights of the full, the halved and the trimmed rule."""
    rule = []
    for mask in density.colouring.masks:
        low, high = density.low[:, mask], density.high[:, mask]
        if density.is_count[mask].any():
            first, last = np.maximum(np.floor(ends[0][:, mask]), low), np.minimum(np.ceil(ends[1][:, mask]), high)
            nodes = first + np.arange(max((last - first).max(), 0) + 1)[:, None, None]
            full = np.where(nodes <= last, 0.0, -np.inf)
            is_outermost = ((nodes == first) & (first > low)) | ((nodes == last) & (last < high))
            nodes, halved = np.minimum(nodes, last), full
        else:
            nodes, full = _place_nodes(peaks[..., mask], widths[..., mask], ends[..., mask], node_count)
            x = Bijector(low, high).to_range(nodes)[0]
            is_outside = np.pad((x <= low) | (x >= high), [(1, 1), (0, 0), (0, 0)], constant_values=True)
            is_outermost = is_outside[:-2] | is_outside[2:]
            halved = full + np.where(np.arange(node_count) % 2, -np.inf, np.log(2))[:, None, None]
        rule.append((nodes, np.stack([full, halved, np.where(is_outermost, -np.inf, full)])))
    return rule


def _place_nodes(peaks: Array, widths: Array, ends: Array, node_count: int) -> tuple[Array, Array]:
    def transform(s: Array) -> Array:
        return np.asinh((s[:, None] - peaks) / widths).mean(axis=1)

    first, last = transform(ends)
    t = first + (last - first) * np.linspace(0, 1, node_count)[:, None, None]
    # The inverse lies between the inverses for the single peaks.
    singles = peaks + widths * np.sinh(t)[:, None]
    left, right = singles.min(axis=1), singles.max(axis=1)
    for _ in range(48 if len(peaks) > 1 else 0):
        middle = (left + right) / 2
        is_below = transform(middle) < t
        left, right = np.where(is_below, middle, left), np.where(is_below, right, middle)
    slope = (1 / np.hypot(left[:, None] - peaks, widths)).mean(axis=1)
    return left, np.log((last - first) / (node_count - 1) / slope)


def _sum_logs(table: Array, axis: int) -> Array:
    top = np.nan_to_num(table.max(axis=axis, keepdims=True), neginf=0.0)
    return top + np.log(np.exp(table - top).sum(axis=axis, keepdims=True))


class _EliminationPlan:
    """Bucket elimination (Dechter, 1999), with the coordinates that have the fewest neighbours first."""

    def __init__(self, colouring: Colouring) -> None:
        self.colouring = colouring
        starts, neighbours = colouring.adjacency.indptr, colouring.adjacency.indices
        degrees = np.diff(starts)
        order = np.lexsort((-np.arange(colouring.size), degrees))
        rank = np.argsort(order)
        first = np.where(colouring.slots >= 0, rank[colouring.slots], colouring.size).min(axis=1)
        self.is_constant = first == colouring.size
        self.buckets = build_indicator(np.r_[order, -1][first], colouring.size)
        self.messages: list[tuple[int, int]] = []
        scopes = {k: set(neighbours[starts[k] : starts[k + 1]].tolist()) for k in np.flatnonzero(degrees > 1)}
        for k in order[degrees[order] > 1]:
            scope = [other for other in scopes[k] if rank[other] > rank[k]]
            if len(set(colouring.colours[[k, *scope]].tolist())) <= len(scope):
                raise Unable("the unobservables are crossed, so their integrals cannot be taken one at a time")
            if scope:
                parent = min(scope, key=rank.__getitem__)
                scopes[parent].update(scope)
                self.messages.append((k, parent))
        self.is_root = ~np.isin(np.arange(colouring.size), [k for k, _ in self.messages])

    def apply_rule(self, density: LatentDensity, rule: list[tuple[Array, Array]], tolerance: float) -> Array:
        masks, batch_size = self.colouring.masks, len(density.parameters)
        shape = tuple(len(nodes) for nodes, _ in rule)
        s = np.empty((*shape, batch_size, self.colouring.size))
        weights = np.empty((3, *s.shape))
        for axis, (mask, (nodes, log_weights)) in enumerate(zip(masks, rule, strict=True)):
            along = [length if k == axis else 1 for k, length in enumerate(shape)]
            s[..., mask] = nodes.reshape(*along, batch_size, -1)
            weights[..., mask] = log_weights.reshape(3, *along, batch_size, -1)
        rows = density(s)
        tables = np.ascontiguousarray(np.moveaxis(sum_rows(self.buckets, rows) + weights, -1, 0))
        for k, parent in self.messages:
            tables[parent] += _sum_logs(tables[k], 1 + self.colouring.colours[k])
        corner = (0,) * len(shape)
        root_index: Any = (slice(None), slice(None), *corner)
        roots = [_sum_logs(tables[mask & self.is_root], 2 + axis)[root_index] for axis, mask in enumerate(masks)]
        full, halved, trimmed = np.moveaxis(np.concatenate(roots), 1, 0)
        is_settled = (np.abs(full - halved) <= tolerance) & (np.abs(full - trimmed) <= tolerance / 100)
        return np.where(is_settled, full, np.nan).sum(axis=0) + rows[corner][:, self.is_constant].sum(axis=-1)
