"""The search for the highest mode of an h that is not shown to be concave.

Newton's method restarts from the peaks that `scans` finds along each element, until none is higher. Linked elements
may have to move together, so they also start from the peaks of the observed terms alone, from those of the latent
terms alone, from reflections of the mode, from each value of a label, and from both sides of a saddle. The best
combination of all those points is then found by max-product elimination, and so is the best point of a uniform grid.
The starts depend on theta alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from hsym.numeric.sparse import Flags, Floats
from hsym.theory.fit.elimination import ForestGrid, TreeGrid, build_grid
from hsym.theory.fit.newton import Ascent, Objective
from hsym.theory.fit.rows import Rows
from hsym.theory.fit.scans import NEGLIGIBLE_LOG_RATIO, Peaks, Scanner, pack_columns
from hsym.theory.fit.surface import Surface

_MAX_ROUNDS = 100
_MERGE_RADIUS, _MAX_GRID_EXTENT = 0.02, 30.0
"""In conditional standard deviations."""
_UNIFORM_COUNT, _FEW_ROWS, _MAX_SOLUTIONS = 48, 40, 12
_MAX_LABEL_VALUES = 32
_MAX_CANDIDATE_EVALUATIONS = 2_000_000
_MAX_RESTARTS_PER_SCAN, _MAX_REFLECTED_COLOURS = 6, 5
_COUNT_OFFSETS = np.array([1, -1, 2, -2, 3, -3, 4, -4])[:, None]


class SearchPlan:
    """What the searches on one surface share."""

    def __init__(self, surface: Surface) -> None:
        self.surface, self.scanner = surface, Scanner(surface)
        self.row_count = sum(term.count for term in surface.linked)
        self.is_linked = bool(surface.pattern.tree[1].any())

    @cached_property
    def grid(self) -> TreeGrid:
        return build_grid(self.surface)

    @cached_property
    def max_candidate_count(self) -> int:
        return int(max(_MAX_CANDIDATE_EVALUATIONS / self.row_count, 64) ** (1 / self.grid.dimension))

    def get_terms(self, is_observed: bool) -> list[Rows]:
        surface = self.surface
        laws = zip(surface.laws, surface.h.terms, strict=True)
        observed = [rows for rows, term in laws if term.law in surface.h.model.observed]
        return [rows for rows in surface.linked if (rows in observed) == is_observed]


class ModeSearch:
    """The best point so far in each group, and every ascent that was run. Elements in `is_held` stay as at `start`."""

    def __init__(self, plan: SearchPlan, objective: Objective, start: Floats, is_held: Flags) -> None:
        self.plan, self.objective, self.is_held = plan, objective, is_held
        self.surface, self.groups = plan.surface, plan.surface.pattern.groups
        self.ascents: list[Ascent] = []
        self.radii = np.zeros(len(start))
        """An ascent that comes so near to the best point has found no other mode."""
        self.w, self.scales, self._first_start = start, np.ones(len(start)), start
        self.log_densities = np.full(self.surface.group_count, -np.inf)
        """At the best point of each group at which Newton's method converged."""
        self.peaks: Peaks | None = None
        self.low, self.high = np.ceil(objective.limits.low), np.floor(objective.limits.high)
        self.is_free_count = self.surface.is_count & ~is_held

    @property
    def has_failed(self) -> bool:
        return bool(np.isneginf(self.log_densities).any())

    @property
    def is_exceeded(self) -> Flags:
        """For each group, whether an ascent that did not converge passed the best mode."""
        highest = np.max([ascent.log_densities for ascent in self.ascents], axis=0)
        return highest > self.log_densities + 1e-5 + 1e-12 * abs(highest)

    def _complete(self, w: Floats) -> Floats:
        """Return `w` with admissible counts, and with the best point in place of NaN and of held elements."""
        w = np.where(self.is_free_count, np.clip(np.round(w), self.low, self.high), w)
        return np.where(self.is_held | np.isnan(w), self.w, w)

    def try_start(self, start: Floats, active: Flags | None = None) -> bool:
        """Ascend from `start` in the `active` groups, by default those that it moves. Return whether one improved."""
        start = self._complete(start)
        if active is None:
            active = np.bincount(self.groups, start != self.w, len(self.log_densities)) > 0
        if not active.any() and self.ascents:
            return False
        start = np.where(active[self.groups], start, self.w)
        known = (self.w, self.radii) if self.ascents else None
        self.ascents.append(ascent := self.objective.ascend(start, active, known))
        threshold = ascent.log_densities - 1e-11 - 1e-14 * abs(ascent.log_densities)
        is_better = ascent.converged & (threshold > self.log_densities)
        self.log_densities = np.where(is_better, ascent.log_densities, self.log_densities)
        self.w = np.where(is_better[self.groups], ascent.w, self.w)
        self.scales = np.where(is_better[self.groups], abs(ascent.diagonal) ** -0.5, self.scales)
        is_regular = ascent.factor.definite & (ascent.edge == 0) & (not self.surface.has_kinks)
        radii = is_regular * _MERGE_RADIUS * self.scales
        self.radii = np.where(is_better[self.groups], radii, self.radii)
        return bool(is_better.any())

    def get_best(self) -> Ascent:
        """Return an ascent that ends at the best point of every group."""
        for ascent in self.ascents:
            if ascent.converged.all() and np.array_equal(ascent.w, self.w):
                return ascent
        self.ascents.append(self.objective.ascend(self.w))
        return self.ascents[-1]

    def _scan(self, terms: list[Rows] | None = None) -> Peaks:
        anchors = np.zeros((1, len(self.w))) if self.peaks is None else self.peaks.locations
        return self.plan.scanner.scan(self.objective, self.w, self.scales, anchors, terms)

    def repair(self) -> None:
        """Restart the groups that have no mode yet: from the peaks of their latent terms, and then of all terms."""
        for terms in (self.plan.get_terms(is_observed=False), None):
            if self.has_failed:
                self.try_start(self._scan(terms).locations[0], np.isneginf(self.log_densities))

    def explore(self) -> None:
        """Search for the highest mode of each group."""
        labels = self._list_label_values()
        if self.is_free_count.all() and len(labels) and len(labels) <= self.plan.max_candidate_count:
            self.try_start(self._combine(labels))
            return
        candidates = self._try_joint_starts(labels) if self.plan.is_linked else labels
        for _ in range(_MAX_ROUNDS):
            self.peaks = peaks = self._scan()
            improved = self._try_combination(peaks, candidates) if self.plan.is_linked else False
            if not (improved or self._try_peaks(peaks) or self._try_count_steps() or self._try_uniform_grids(peaks)):
                return

    def _list_label_values(self) -> Floats:
        """Return every value of the counts if all have few, and else no rows."""
        widths = (self.high - self.low)[self.is_free_count]
        value_count = int(widths.max()) + 1 if len(widths) and widths.max() < _MAX_LABEL_VALUES else 0
        return np.where(self.is_free_count, np.minimum(self.low + np.arange(value_count)[:, None], self.high), np.nan)

    def _try_joint_starts(self, labels: Floats) -> Floats:
        """Try the starts that move all elements together, and return them as candidates for `_combine`."""
        observed = self._scan(self.plan.get_terms(is_observed=True))
        # A supremum at infinity, such as that of a zero count, has no finite scale and is no start.
        is_usable = (observed.gains > observed.gains[0] - NEGLIGIBLE_LOG_RATIO) & self._is_interior(observed)
        locations = np.where(is_usable, observed.locations, np.nan)
        starts = [np.fmin.reduce(locations), np.fmax.reduce(locations), locations[0]]
        centre = self._find_latent_centre()
        starts += [centre, *labels]
        distinct = {self._complete(start).tobytes(): self._complete(start) for start in starts}
        distinct.pop(self._first_start.tobytes(), None)
        for start in distinct.values():
            self.try_start(start)
        reflections = list(self._reflect(np.where(abs(centre) > _MERGE_RADIUS * self.scales, centre, 0.0)))
        for start in reflections:
            self.try_start(start)
        return np.vstack([labels, locations[:4], reflections[0]])

    def _find_latent_centre(self) -> Floats:
        """Return the first start if the latent terms are stationary there, and else their highest peaks."""
        objective, surface, terms = self.objective, self.surface, self.plan.get_terms(is_observed=False)
        v = objective.chart.value(self._first_start)
        scores = (score for term in terms for score in term.at(surface.derivatives(term, 1), objective.theta, v))
        if surface.is_count.any() or any(score.any() for score in scores):
            return self._scan(terms).locations[0]
        return self._first_start

    def _reflect(self, centre: Floats) -> Iterator[Floats]:
        """Yield the best point reflected in 0 and in `centre`: in all elements, and in each pair of colours."""
        colours = self.plan.scanner.colours
        pairs = combinations(colours, 2) if 2 < len(colours) <= _MAX_REFLECTED_COLOURS else ()
        for members in (np.arange(len(self.w)), *map(np.concatenate, pairs)):
            for origin in (0 * centre, centre) if centre.any() else (centre,):
                start = self.w.copy()
                start[members] = (2 * origin - self.w)[members]
                yield start

    def _is_interior(self, peaks: Peaks) -> Flags:
        return self.surface.is_count | (abs(peaks.locations - self.w) < 1e9 * peaks.scales)

    def _try_combination(self, peaks: Peaks, candidates: Floats) -> bool:
        steps = np.where(self.is_free_count, self.w + _COUNT_OFFSETS, np.nan)
        points = self._complete(np.vstack([self.w, peaks.locations[:4], *self._list_solutions(), candidates, steps]))
        is_kept = self._find_distinct(points, np.where(self.surface.is_count, 0.0, 0.1 * self.scales))
        points = _compress(points, is_kept)[: self.plan.max_candidate_count]
        improved = len(points) > 1 and self.try_start(self._combine(points))
        return improved or any(self.try_start(start) for start in self._leave_saddles())

    def _try_uniform_grids(self, peaks: Peaks) -> bool:
        """Restart from the joint maximum on uniform grids: over each element's range, and over that of its group."""
        plan, count = self.plan, min(_UNIFORM_COUNT, self.plan.max_candidate_count)
        is_cheap = plan.row_count <= _FEW_ROWS or isinstance(plan.grid, ForestGrid)
        if not plan.is_linked or count < _UNIFORM_COUNT / 4 or not (is_cheap or len(peaks.locations) > 1):
            return False
        points = np.vstack([self.w, *self._list_solutions()])
        # A heavy tail would spread the grid too thinly.
        extent = _MAX_GRID_EXTENT * self.scales
        low = np.fmin(np.fmin.reduce(points), np.fmax(peaks.low, self.w - extent))
        high = np.fmax(np.fmax.reduce(points), np.fmin(peaks.high, self.w + extent))
        group_low, group_high = np.full((2, len(self.log_densities)), np.nan)
        np.fmin.at(group_low, self.groups, low)
        np.fmax.at(group_high, self.groups, high)
        shares = np.linspace(-0.25, 1.25, count if is_cheap else min(count, _UNIFORM_COUNT // 2))[:, None]
        ranges = [(low, high)]
        if is_cheap:
            ranges.append((group_low[self.groups], group_high[self.groups]))
        return any(self.try_start(self._combine(first + (last - first) * shares)) for first, last in ranges)

    def _list_solutions(self) -> list[Floats]:
        return [np.where(ascent.converged[self.groups], ascent.w, np.nan) for ascent in self.ascents[:_MAX_SOLUTIONS]]

    def _leave_saddles(self) -> Iterator[Floats]:
        """Yield starts on both sides of a stationary point, along a direction of negative curvature."""
        if self.has_failed or (best := self.get_best()).factor.definite.all():
            return
        is_saddle = ~best.factor.definite & (best.edge == 0)
        direction = best.factor.colour(1.0 * is_saddle)
        dense = self.surface.pattern.dense
        direction[dense] = is_saddle[dense].any() * self.scales[dense] * np.cos(np.arange(len(dense)))
        yield from (self.w + side * direction for side in (0.5, -0.5))

    def _combine(self, candidates: Floats) -> Floats:
        """Return the choice of one row of `candidates` for each element that maximises the objective."""
        objective, grid, candidates = self.objective, self.plan.grid, self._complete(candidates)
        log_jacobians = objective.as_density * np.log(objective.chart.slope(candidates))
        v = grid.to_table(objective.chart.value(candidates))
        indices = grid.maximise(grid.add_terms(objective.theta, v, grid.to_table(log_jacobians)))
        return candidates[indices, np.arange(len(indices))]

    def _try_peaks(self, peaks: Peaks) -> bool:
        """Restart from each peak that may be higher than the best point, moving one colour at a time."""
        is_other = (abs(peaks.locations - self.w) > 0.5 * peaks.scales) & ~self.surface.is_count
        # Quadrature needs every peak, but not their exact order.
        is_promising = peaks.gains > 0.5 if self.objective.as_density else (peaks.gains > 1e-10) | is_other
        is_promising = (is_promising & (peaks.gains > -1)) | np.isneginf(self.log_densities)[self.groups]
        improved = False
        for members in self.plan.scanner.colours:
            moves = np.full(peaks.locations.shape, np.nan)
            moves[:, members] = np.where(is_promising, peaks.locations, np.nan)[:, members]
            for start in moves[:_MAX_RESTARTS_PER_SCAN]:
                improved |= self.try_start(start)
        return improved

    def _try_count_steps(self) -> bool:
        """Move the counts by one, and let the continuous elements that are linked to them follow."""
        if self.objective.as_density or not self.plan.is_linked or self.surface.is_count.all():
            return False
        return any(self.try_start(self.w + step * self.is_free_count) for step in (1, -1))

    @staticmethod
    def _find_distinct(points: Floats, distances: Floats) -> Flags:
        """Return which points are further than `distances` from every point above them in their column."""
        return np.array([~(abs(points[:k] - points[k]) <= distances).any(axis=0) for k in range(len(points))])

    def collect_peaks(self) -> Peaks:
        """Return the peaks that a quadrature must cover, with marginal scales."""
        if self.peaks is None and self.surface.is_count.all():  # The counts were enumerated.
            return Peaks(self.w[None], 0 * self.w[None], self.scales[None], self.low, self.high)
        locations, gains, scales, low, high = self.peaks or self._scan()
        log_masses = gains + np.log(scales)
        deficits = np.fmax.reduce(log_masses) - log_masses
        if self.plan.is_linked:
            size, best = len(self.w), self.get_best()
            inflation = np.nan_to_num(np.sqrt(best.factor.inverse[:size] * best.diagonal), nan=1.0).clip(1, 1e4)
            is_smooth = best.factor.definite & (not self.surface.has_kinks)
            inflation = np.where(is_smooth, inflation, 1.0)
            # The neighbours of an element follow it to another peak, which a scan does not let them do.
            deficits, scales = deficits / (4 * inflation**2), scales * inflation
            group_sizes = np.bincount(self.groups)
            for ascent in self.ascents:
                is_regular = (ascent.converged[self.groups] & ascent.factor.definite) & (ascent.diagonal > 0)
                deficit = np.where(
                    is_regular, ((self.log_densities - ascent.log_densities) / group_sizes)[self.groups], np.nan
                )
                locations, deficits = np.vstack([locations, ascent.w]), np.vstack([deficits, deficit])
                scales = np.vstack([scales, np.sqrt(ascent.factor.inverse[:size])])
        is_kept = deficits < NEGLIGIBLE_LOG_RATIO
        for k in range(1, len(locations)):
            is_near = abs(locations[:k] - locations[k]) < np.minimum(scales[:k], scales[k])
            is_kept[k] &= ~(is_kept[:k] & is_near & (abs(np.log(scales[:k] / scales[k])) < 1.5)).any(axis=0)
        locations, deficits, scales = (_compress(part, is_kept) for part in (locations, deficits, scales))
        if self.plan.is_linked:
            low = np.fmin(low, np.fmin.reduce(locations - 7 * scales))
            high = np.fmax(high, np.fmax.reduce(locations + 7 * scales))
        return Peaks(locations, -deficits, scales, low, high)


def _compress(matrix: Floats, is_kept: Flags) -> Floats:
    """Return `matrix` with the kept entries of each column moved to its top, padded with NaN."""
    return pack_columns(np.nonzero(is_kept)[1], matrix[is_kept], matrix.shape[1])
