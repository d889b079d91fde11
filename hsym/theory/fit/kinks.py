"""Quadrature nodes for unobservables in which h has corners or jumps, from abs, sign, max, min or `if`.

Each element's range is cut at its breakpoints and at its peaks. The pieces between cuts take the tanh-sinh rule, and
the two outer ones the exp-sinh rule, so the breakpoints cost no accuracy. A jump that moves with the parameters adds
its size times its velocity to the gradient.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.numeric.sparse import Floats, ranks_within
from hsym.symbolic.derivatives import derivative
from hsym.theory.fit.elimination import TreeGrid
from hsym.theory.fit.modes import Mode
from hsym.theory.fit.quadrature import Quadrature
from hsym.theory.fit.rows import Rows
from hsym.theory.fit.scans import Roots, Section, find_distinct, get_switches, pack_columns

_NODES_PER_PIECE = (17, 25, 41, 65, 105, 171, 301)
_BISECTION_COUNT = 30


def build_piecewise_rules(grid: TreeGrid) -> Iterator[Quadrature]:
    """Yield ever finer rules while they are affordable."""
    breakpoints = _Breakpoints(grid)
    jump_gradient = breakpoints.compute_jump_gradient if breakpoints.has_moving_jumps else None
    for count in _NODES_PER_PIECE:
        if (node_count := count * breakpoints.estimate_piece_count()) <= grid.max_node_count:
            place_nodes = partial(breakpoints.place_nodes, count)
            yield Quadrature(grid, place_nodes, node_count**grid.dimension, compute_jump_gradient=jump_gradient)


class _Breakpoints:
    def __init__(self, grid: TreeGrid) -> None:
        self.grid, self.surface = grid, grid.surface
        self.switches: list[tuple[Rows, sp.Symbol, sp.Expr]] = []
        self.has_moving_jumps = False
        if self.surface.is_count.any():
            raise Unable("h has corners in the continuous unobservables, and there are counts as well")
        for term, part in self.surface.kinks(in_parameters=False):
            slots = [slot for slot in term.slots if part.has(slot)]
            if len(slots) > 1:
                raise Unable("h has a corner whose position depends on several unobservables")
            if isinstance(part, sp.floor | sp.ceiling):
                raise Unable("h has infinitely many jumps in the unobservables")
            self.switches += [(term, slots[0], switch) for switch in get_switches(part) if switch.has(slots[0])]
            moves = part.has(*self.surface.parameters) or self.surface.limits.move
            self.has_moving_jumps |= isinstance(part, sp.Rel | sp.sign) and moves
        if self.has_moving_jumps and grid.dimension > 1:
            raise Unable("h has a jump that moves with the parameters, in unobservables that depend on one another")

    def estimate_piece_count(self) -> int:
        """Return the number of pieces for one peak, and one root of each switch in each row in which it differs."""
        counts = np.zeros(self.surface.layout.size, dtype=np.int64)
        for term, slot, switch in self.switches:
            rows = np.bincount(term.slots[slot], minlength=len(counts))
            counts += rows if switch.free_symbols - {slot, *self.surface.parameters} else rows.clip(max=1)
        return int(counts.max()) + 2

    def _find_roots(self, mode: Mode) -> tuple[Section, list[Roots]]:
        """Return the roots of each switch. A switch holds one element, so all elements can move at once."""
        search = mode.search
        section = Section(search.objective, mode.w, np.arange(len(mode.w)), self.surface.linked)
        grid = np.vstack([section.scale_grid(mode.peaks.scales[0]), section.span_grid(mode.peaks)])
        grid.sort(axis=0)
        roots = [next(section.find_roots(term, switch, grid, _BISECTION_COUNT)) for term, _, switch in self.switches]
        return section, roots

    def place_nodes(self, count: int, mode: Mode) -> tuple[Floats, Floats]:
        peaks, roots = mode.peaks, self._find_roots(mode)[1]
        is_peak = np.isfinite(peaks.locations)
        elements = np.concatenate([np.nonzero(is_peak)[1], *(each.elements for each in roots)])
        values = np.concatenate([peaks.locations[is_peak], *(each.w for each in roots)])
        # A breakpoint far outside the range would only make its piece harder to resolve.
        margin = (peaks.high - peaks.low)[elements]
        values[(values < peaks.low[elements] - margin) | (values > peaks.high[elements] + margin)] = np.nan
        distinct = find_distinct(elements, values)
        cuts = np.fmax.accumulate(pack_columns(elements[distinct], values[distinct], len(mode.w)), axis=0)
        if count * (len(cuts) + 1) > 2 * self.grid.max_node_count:
            raise Unable(f"h has {len(cuts)} corners and peaks in one unobservable, too many for the quadrature")
        extent = 3.4 + count / 400
        t, step = np.linspace(-extent, extent, count, retstep=True)
        s, log_weights = np.pi / 2 * np.sinh(t)[:, None], np.log(step * np.pi / 2 * np.cosh(t))[:, None]
        # A peak at a jump has no width, so the extent of the mass stands in.
        scale, mass_extent = 3 * np.fmax.reduce(peaks.scales), peaks.high - peaks.low
        scale = np.where(scale > 1e-9 * mass_extent, scale, mass_extent / 30)
        pieces = [(end + side * scale * np.exp(s), np.log(scale) + s) for end, side in ((cuts[0], -1), (cuts[-1], 1))]
        for low, high in pairwise(cuts):
            pieces.append((low + (high - low) * (1 + np.tanh(s)) / 2, np.log((high - low) / 2 / np.cosh(s) ** 2)))
        w = np.concatenate([nodes for nodes, _ in pieces])
        return self.grid.to_table(w), self.grid.to_table(np.concatenate([logs + log_weights for _, logs in pieces]))

    def compute_jump_gradient(self, mode: Mode, log_integrals: Floats) -> Floats:
        """Return the sum over breakpoints of the fall in the posterior density there times its velocity in theta."""
        (section, roots), size, chart = self._find_roots(mode), len(mode.w), mode.chart
        velocities = []
        for (term, slot, switch), each in zip(self.switches, roots, strict=True):
            slopes = tuple(derivative(switch, x) for x in (slot, *self.surface.parameters))
            w, ranks = pack_columns(each.elements, each.w, size), ranks_within(each.elements)
            in_v, *in_theta = (
                column[ranks, each.rows] for column in term.evaluated(slopes, mode.theta, chart.value(w))
            )
            velocities.append(-np.array(in_theta) / in_v)
        elements, values = np.concatenate([each.elements for each in roots]), np.concatenate([each.w for each in roots])
        distinct = find_distinct(elements, values)
        elements, ranks = elements[distinct], ranks_within(elements[distinct])
        w = pack_columns(elements, values[distinct], size)
        offset = 1e-10 * mode.peaks.scales[0] + 16 * np.spacing(abs(w))
        below, above = (np.exp(section.evaluate(w + side * offset) - log_integrals) for side in (-1, 1))
        falls = ((below - above) / chart.slope(w))[ranks, elements]
        gradient = np.nan_to_num(np.hstack(velocities)[:, distinct] * falls).sum(axis=1)
        # The rest of the gradient is taken at fixed w, so the velocity is relative to the limits.
        shares = (np.nan_to_num(share[ranks, elements] * falls) for share in chart.follows(w))
        at_limits = (np.bincount(elements, share, size).astype(float) for share in shares)
        return gradient - self.surface.limits.gradient(mode.theta, chart, *at_limits)
