"""The local maxima of h along each unobservable, with the others held.

Elements that share no term have one colour and are scanned together. The grid is geometric about the current point, in
units of the distance over which h changes there, so it does not depend on the units of the data. It also holds the
roots of the residuals in h, such as y - u, where a narrow maximum is apt to lie. Each maximum on the grid is refined by
subdividing its bracket. Where there are several, a uniform grid over their range looks for more.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
import sympy as sp

from hsym.model.functions import softplus
from hsym.numeric.optimise.chart import Chart
from hsym.numeric.sparse import Flags, Floats, Integers, ranks_within
from hsym.symbolic.derivatives import derivative
from hsym.theory.fit.elimination import find_neighbours, split_into_chunks, sum_columns
from hsym.theory.fit.newton import MAX_BOUNDED_COORDINATE, Objective
from hsym.theory.fit.rows import Rows
from hsym.theory.fit.surface import Surface

NEGLIGIBLE_LOG_RATIO = 32.0
_DISTANCES = np.r_[0.5:4:0.5, np.geomspace(4, 1e3, 24), np.geomspace(1.6e3, 1e7, 18), np.geomspace(1e8, 1e16, 9)]
_OFFSETS = np.r_[-_DISTANCES[::-1], 0, _DISTANCES][:, None]
_TRIAL_SCALES = np.geomspace(1e-18, 1e18, 55)[:, None]
_BOUNDED_GRID = np.r_[-30:-10:5, -10:11:2, 15:31:5][:, None]
_UNIFORM_GRID = np.linspace(-0.25, 1.25, 161)[:, None]
_SUBDIVISION = np.linspace(0, 1, 5)[1:-1, None, None]
_MAX_ROOTS, _MAX_PEAKS, _MAX_REFINEMENTS = 32, 24, 40
_MAX_COUNT = 1e13
_FEW_ROWS = 3


class Peaks(NamedTuple):
    """Local maxima in w: a column for each element, highest first, padded with NaN."""

    locations: Floats
    gains: Floats
    """The log-density, less that at the point of the scan."""
    scales: Floats
    low: Floats
    high: Floats
    """Each element has negligible mass outside (low, high)."""


class Roots(NamedTuple):
    """Zeros of one expression along one of its slots."""

    elements: Integers
    rows: Integers
    w: Floats


def pack_columns(elements: Integers, values: Floats, size: int) -> Floats:
    """Return a matrix whose column k holds, in order, the values of element k, padded with NaN."""
    ranks = ranks_within(elements)
    matrix = np.full((ranks.max(initial=0) + 1, size), np.nan)
    matrix[ranks, elements] = values
    return matrix


def stack_columns(parts: Sequence[tuple[Integers, Floats]], size: int) -> Floats:
    """Return a matrix of `size` columns from pairs of column indices and their submatrix, padded with NaN."""
    matrix = np.full((max(len(part) for _, part in parts), size), np.nan)
    for members, part in parts:
        matrix[: len(part), members] = part
    return matrix


def find_distinct(elements: Integers, values: Floats) -> Integers:
    """Return the indices of the distinct finite (element, value) pairs, in ascending order."""
    order = np.lexsort((values, elements))
    order = order[np.isfinite(values[order])]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = (np.diff(elements[order]) != 0) | (np.diff(values[order]) > 1e-14 * abs(values[order][1:]))
    return order[is_new]


def get_switches(part: sp.Basic) -> list[sp.Expr]:
    """Return the expressions at whose zeros `part`, which is one of `Surface.kinks`, changes its formula."""
    if isinstance(part, sp.Max | sp.Min | sp.Rel):
        return [first - second for first, second in combinations(part.args, 2)]
    return [part.args[0]]


class Scanner:
    """What the scans of one surface share."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface

    @cached_property
    def colours(self) -> list[Integers]:
        """Sets of elements that share no term, by greedy colouring."""
        colours = self.surface.pattern.tree[1]
        if colours.max(initial=0) > 1:
            assigned: list[int] = []
            for element, neighbours in enumerate(find_neighbours(self.surface)):
                used = {assigned[other] for other in neighbours if other < element}
                assigned.append(next(colour for colour in count() if colour not in used))
            colours = np.array(assigned)
        return [np.flatnonzero(colours == colour) for colour in np.unique(colours)]

    @cached_property
    def residuals(self) -> dict[Rows, list[sp.Expr]]:
        """For each term, the bases of its squares and the arguments of its other U-shaped functions."""
        residuals = {}
        for term in self.surface.linked:
            parts = term.expr.atoms(sp.Pow, sp.cosh, softplus)
            bases = {part.args[0] for part in parts if not part.is_Pow or (part.exp.is_even and part.exp.is_positive)}
            # A sum of many squares has no narrow maximum at the root of one, and a nonlinear root is costly to find.
            if max(np.bincount(positions).max() for positions in term.slots.values()) > _FEW_ROWS:
                enclosed = sp.Tuple(*(part.args[0] for part in term.expr.atoms(sp.Function)))
                bases = {base for base in bases if enclosed.has(base**2) or not base.has(sp.exp, sp.Pow)}
            residuals[term] = sorted(bases, key=str)
        for term, part in self.surface.kinks(in_parameters=False):
            residuals[term] += get_switches(part)
        return residuals

    def scan(
        self, objective: Objective, w: Floats, scales: Floats, anchors: Floats, terms: Sequence[Rows] | None = None
    ) -> Peaks:
        """Return the peaks of the sum of `terms`, by default all, along each element through `w`.

        `scales` estimates each element's conditional standard deviation, and `anchors` holds further grid points.
        """
        parts = []
        for members in self.colours:
            section = Section(objective, w, members, self.surface.linked if terms is None else terms)
            grid = section.build_geometric_grid(scales[members])
            points = np.vstack([self._find_residual_roots(section, grid), anchors[:, members], -w[members]])
            points = np.sort(np.where(np.isfinite(points), points, w[members]), axis=0)
            parts.append(section.find_peaks(np.vstack([grid, points, (points[1:] + points[:-1]) / 2])))
        fields = [
            stack_columns([(m, np.atleast_2d(part)) for m, part in zip(self.colours, field, strict=True)], len(w))
            for field in zip(*parts, strict=True)
        ]
        return Peaks(fields[0], fields[1], fields[2], fields[3][0], fields[4][0])

    def _find_residual_roots(self, section: Section, grid: Floats) -> Floats:
        """Return at most `_MAX_ROOTS` roots for each member, at evenly spaced ranks."""
        roots = [
            each
            for term in section.terms
            for residual in self.residuals[term]
            for each in section.find_roots(term, residual, grid, bisection_count=3)
        ]
        elements = np.concatenate([np.zeros(0, np.int64), *(each.elements for each in roots)])
        values = np.concatenate([np.zeros(0), *(each.w for each in roots)])
        distinct = find_distinct(elements, values)
        elements, values = elements[distinct], values[distinct]
        ranks, totals = ranks_within(elements), np.bincount(elements)[elements]
        is_kept = ranks * _MAX_ROOTS // totals != (ranks - 1) * _MAX_ROOTS // totals
        return pack_columns(elements[is_kept], values[is_kept], len(section.w))[:, section.members]


class Section:
    """The sum of `terms` along each of `members`, which share no term, with the other elements at `w`.

    A grid has a column for each member.
    """

    def __init__(self, objective: Objective, w: Floats, members: Integers, terms: Sequence[Rows]) -> None:
        self.objective, self.w, self.members, self.terms = objective, w, members, terms
        surface, self.centre = objective.surface, w[members]
        self.columns = np.full(len(w), len(members))
        """The column of each element; that of the other elements is discarded."""
        self.columns[members] = np.arange(len(members))
        self.is_count, self.is_bounded = surface.is_count[members], objective.chart.sides[members] > 0
        limits, extent = objective.limits, np.where(self.is_bounded, MAX_BOUNDED_COORDINATE, np.inf)
        self.low = np.where(self.is_count, np.ceil(limits.low[members]).clip(min=-_MAX_COUNT), -extent)
        self.high = np.where(self.is_count, np.floor(limits.high[members]).clip(max=_MAX_COUNT), extent)
        targets = {term: np.min([self.columns[each] for each in term.slots.values()], axis=0) for term in terms}
        self._targets = {term: columns for term, columns in targets.items() if columns.min() < len(members)}

    def _restrict(self, grid: Floats) -> Floats:
        """Return the nearest admissible points."""
        return np.clip(np.where(self.is_count, np.round(grid), grid), self.low, self.high)

    def _embed(self, grid: Floats) -> Floats:
        w = np.tile(self.w, (len(grid), 1))
        w[:, self.members] = grid
        return w

    def evaluate(self, grid: Floats) -> Floats:
        """Return the log-density at each point of `grid`, and -inf where it is not finite."""
        objective, size = self.objective, len(self.members)
        w = self._embed(grid.reshape(-1, size))
        v, totals = objective.chart.value(w), np.zeros((len(w), size))
        if objective.as_density and self.is_bounded.any():
            totals += np.log(objective.chart.slope(w))[:, self.members]
        for term, targets in self._targets.items():
            for chunk in split_into_chunks(len(v), term.count):
                totals[chunk] += sum_columns(term.value(objective.theta, v[chunk]), targets, size + 1)[:, :size]
        return np.where(totals < np.inf, totals, -np.inf).reshape(grid.shape)

    def build_geometric_grid(self, scales: Floats) -> Floats:
        """Return an ascending grid about the centre. An estimate in `scales` is replaced if h contradicts it."""
        scales = np.where(self.is_count, 1.0, scales)
        change = self._measure_change(scales[None])[0]
        if (is_wrong := ~self.is_count & ~((change > 0.05) & (change < 8))).any():
            is_large = self._measure_change(_TRIAL_SCALES * np.ones(len(scales))) > 0.2
            measured = np.where(is_large.any(axis=0), _TRIAL_SCALES[is_large.argmax(axis=0), 0] / 2, 1.0)
            scales = np.where(is_wrong, measured, scales)
        return self.scale_grid(scales)

    def span_grid(self, peaks: Peaks) -> Floats:
        """Return a uniform grid over the range of `peaks`, and a little beyond it."""
        return self._restrict(peaks.low + (peaks.high - peaks.low) * _UNIFORM_GRID)

    def scale_grid(self, scales: Floats) -> Floats:
        """Return the ascending geometric grid about the centre, in units of `scales`."""
        grid = self.centre + scales * _OFFSETS
        if self.is_bounded.any():
            grid = np.sort(np.vstack([grid, np.where(self.is_bounded, _BOUNDED_GRID, self.centre)]), axis=0)
        return self._restrict(grid)

    def _measure_change(self, distances: Floats) -> Floats:
        """Return the larger absolute change of the log-density at each distance on either side of the centre."""
        values = self.evaluate(np.vstack([self.centre, self.centre - distances, self.centre + distances]))
        return np.fmax(*np.split(abs(values[1:] - values[0]), 2))

    def find_roots(self, term: Rows, expr: sp.Expr, grid: Floats, bisection_count: int) -> Iterator[Roots]:
        """Yield the zeros of `expr`: exactly where it is affine, and else from its changes of sign on `grid`."""
        theta, chart = self.objective.theta, self.objective.chart
        for slot, positions in term.slots.items():
            rows = np.flatnonzero(self.columns[positions] < len(self.members))
            if not len(rows) or not expr.has(slot):
                continue
            slope = derivative(expr, slot)
            if slope.has(slot) or expr.has(sp.Piecewise, sp.sign, sp.floor, sp.ceiling):
                yield self._bisect(term, expr, positions, rows, grid, bisection_count)
                continue
            v, elements = chart.value(self.w), positions[rows]
            value, gradient = term.evaluated((expr.xreplace({slot: sp.S.Zero}), slope), theta, v)
            own_chart = Chart(chart.low[elements], chart.high[elements])
            yield Roots(elements, rows, own_chart.coordinate(-value[rows] / gradient[rows]))

    def _bisect(
        self, term: Rows, expr: sp.Expr, positions: Integers, rows: Integers, grid: Floats, bisection_count: int
    ) -> Roots:
        def evaluate(points: Floats) -> Floats:
            return term.evaluated((expr,), self.objective.theta, self.objective.chart.value(self._embed(points)))[0]

        values = np.vstack([evaluate(grid[chunk])[:, rows] for chunk in split_into_chunks(len(grid), term.count)])
        index, which = np.nonzero(((values[:-1] < 0) & (values[1:] >= 0)) | ((values[:-1] >= 0) & (values[1:] < 0)))
        rows, left_value, right_value = rows[which], values[index, which], values[index + 1, which]
        columns = self.columns[positions[rows]]
        left, right, ranks = grid[index, columns], grid[index + 1, columns], ranks_within(columns)
        # Bisection evaluates every row at every root of its element, so it is quadratic in the size of a group.
        for _ in range(bisection_count if len(rows) and ranks.max() * term.count < 1e5 * bisection_count else 0):
            middle = (left + right) / 2
            value = evaluate(pack_columns(columns, middle, len(self.members)))[ranks, rows]
            is_left = (value < 0) == (left_value < 0)
            left, left_value = np.where(is_left, middle, left), np.where(is_left, value, left_value)
            right, right_value = np.where(is_left, right, middle), np.where(is_left, right_value, value)
        share = np.nan_to_num(left_value / (left_value - right_value), nan=0.5)
        return Roots(positions[rows], rows, left + share * (right - left))

    def find_peaks(self, grid: Floats) -> Peaks:
        """Return the members' peaks, from a grid in any order."""
        grid = self._restrict(grid)
        values, reference = self.evaluate(grid), self.evaluate(self.centre[None])[0].clip(min=-1e300)
        peaks = self._locate_peaks(grid, values)
        if (peaks.gains[1:] > peaks.gains[0] - 2 * NEGLIGIBLE_LOG_RATIO).any():
            extra = np.vstack(
                [self.span_grid(peaks), np.where(np.isnan(peaks.locations), self.centre, peaks.locations)]
            )
            peaks = self._locate_peaks(np.vstack([grid, extra]), np.vstack([values, self.evaluate(extra)]))
        return peaks._replace(gains=peaks.gains - reference)

    def _locate_peaks(self, grid: Floats, values: Floats) -> Peaks:
        order = grid.argsort(axis=0)
        grid, values = np.take_along_axis(grid, order, 0), np.take_along_axis(values, order, 0)
        locations, maxima, scales = self._refine(*_bracket_maxima(grid, values))
        order = np.argsort(-maxima, axis=0, kind="stable")
        locations, maxima, scales = (np.take_along_axis(part, order, 0) for part in (locations, maxima, scales))
        # The mass near a point is its density times its spacing, which is what makes a heavy tail count.
        threshold = np.fmax.reduce(maxima + np.log(scales), axis=0) - NEGLIGIBLE_LOG_RATIO
        padded = np.vstack([grid[:1], grid, grid[-1:]])
        has_mass = values + np.log(padded[2:] - padded[:-2]) > threshold
        is_relevant = maxima + np.log(scales) > threshold
        low = np.where(has_mass, padded[:-2], np.inf).min(axis=0)
        high = np.where(has_mass, padded[2:], -np.inf).max(axis=0)
        low = np.minimum(low, np.where(is_relevant, locations - 8 * scales, self.centre).min(axis=0))
        high = np.maximum(high, np.where(is_relevant, locations + 8 * scales, self.centre).max(axis=0))
        return Peaks(locations, maxima, scales, low, high)

    def _refine(self, points: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the location, value and scale of the maximum in each bracket (left, middle, right)."""
        is_peak: Flags = np.isfinite(values[1])
        points = np.where(is_peak, points, self.centre)
        # Newton's method completes the refinement, except at a corner.
        tolerance = 1e-12 if self.objective.surface.has_kinks and not self.objective.as_density else 0.2
        scales = np.full(is_peak.shape, np.nan)
        for iteration in range(_MAX_REFINEMENTS + 1):
            gaps, drops = abs(points[::2] - points[1]), values[1] - values[::2]
            resolution = np.where(self.is_count, 1.0, 4 * np.spacing(abs(points[1])))
            is_resolved = (gaps <= resolution) | (iteration == _MAX_REFINEMENTS)
            curvature = 2 * np.where(gaps > 0, drops / gaps, 0).sum(axis=0) / gaps.sum(axis=0)
            estimate = np.fmax(np.where(curvature > 0, curvature**-0.5, gaps.sum(axis=0)), resolution)
            scales = np.where(np.isnan(scales) & (is_resolved | (drops < 0.2)).all(axis=0), estimate, scales)
            if ((is_resolved | (~self.is_count & (drops < tolerance))).all(axis=0) | ~is_peak).all():
                break
            sides = [self._restrict(points[k] + (points[k + 1] - points[k]) * _SUBDIVISION) for k in (0, 1)]
            evaluated = np.split(self.evaluate(np.concatenate(sides)), 2)
            points = np.concatenate([points[:1], sides[0], points[1:2], sides[1], points[2:]])
            values = np.concatenate([values[:1], evaluated[0], values[1:2], evaluated[1], values[2:]])
            best = np.take_along_axis(points, values.argmax(axis=0)[None], 0)
            below, above = (points < best).sum(axis=0), (points <= best).sum(axis=0)
            indices = np.array([below - 1, below, above]).clip(0, len(points) - 1)
            points, values = np.take_along_axis(points, indices, 0), np.take_along_axis(values, indices, 0)
        return np.where(is_peak, points[1], np.nan), np.where(is_peak, values[1], np.nan), scales


def _bracket_maxima(grid: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return the points and values (left, middle, right) of the highest local maxima in each ascending column.

    Changes within the rounding error form a plateau. One that reaches an end of the grid has an empty bracket.
    """
    last, size = len(grid) - 1, grid.shape[1]
    border = np.full((1, size), -np.inf)
    padded = np.vstack([border, values, border])
    changes, tolerance = np.diff(padded, axis=0), 1e-10 + 1e-13 * abs(np.maximum(padded[1:], padded[:-1]))
    signs = np.where(abs(changes) > tolerance, np.sign(changes), 0)
    starts = np.maximum.accumulate(np.where(signs != 0, np.arange(len(signs))[:, None], 0), axis=0)[:-1]
    end, columns = np.nonzero((signs[1:] < 0) & (np.take_along_axis(signs, starts, 0) > 0))
    order = np.argsort(-values[end, columns], kind="stable")
    order = order[ranks_within(columns[order]) < _MAX_PEAKS]
    end, columns = end[order], columns[order]
    start = starts[end, columns]
    middle = np.where((start == 0) | ((values[end, columns] > values[start, columns]) & (end < last)), end, start)
    indices = (np.where(start > 0, start - 1, middle), middle, np.where(end < last, end + 1, middle))
    points, maxima = (
        np.array([pack_columns(columns, matrix[index, columns], size) for index in indices])
        for matrix in (grid, values)
    )
    return points, maxima
