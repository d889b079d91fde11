"""The marginal log-likelihood by quadrature, and the rules for an h with one mode.

Those rules centre their nodes at the mode and shape them by the Cholesky factor of the information there, so that an
element moves only with its ancestors in the elimination tree. Along a chain each element has evenly spaced nodes over
its marginal law instead, which must also resolve its narrower law given its neighbours. The gradient is the mean score
given the data.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from hsym.numeric.sparse import Floats
from hsym.theory.fit.elimination import ForestGrid, TreeGrid, split_into_chunks, sum_columns
from hsym.theory.fit.modes import Mode
from hsym.theory.fit.surface import Surface

_HERMITE_COUNTS = (5, 8, 12, 17, 24, 34, 48)
_SINH_RULES = ((69, 5), (105, 6.5), (171, 9), (301, 13), (601, 20), (1501, 28), (4001, 34))
_CHAIN_RULES = ((17, 6), (25, 7), (35, 8), (49, 9), (69, 10), (97, 12), (137, 14), (193, 17), (301, 22))
"""The number of nodes, and half their range."""


def build_tree_rules(grid: TreeGrid) -> Iterator[Quadrature]:
    """Yield ever finer rules while they are affordable: Gauss-Hermite, then a sinh trapezoid for skew and tails."""
    max_count = 0 if len(grid.surface.pattern.dense) else grid.max_node_count
    for count in _HERMITE_COUNTS:
        if count <= max_count:
            nodes, weights = hermegauss(count)
            place_nodes = partial(_place_tree_nodes, grid, nodes, np.log(weights) + nodes**2 / 2)
            yield Quadrature(grid, place_nodes, count**grid.dimension)
    for count, extent in _SINH_RULES:
        if count <= max_count:
            t, step = np.linspace(-extent, extent, count, retstep=True)
            place_nodes = partial(_place_tree_nodes, grid, np.sinh(t), np.log(step * np.cosh(t)))
            yield Quadrature(grid, place_nodes, count**grid.dimension)


def _place_tree_nodes(grid: TreeGrid, nodes: Floats, log_weights: Floats, mode: Mode) -> tuple[Floats, Floats]:
    indices = grid.get_indices(len(nodes))
    directions = np.array([mode.factor.colour(1.0 * (grid.depth == depth)) for depth in range(grid.dimension)])
    return mode.w + nodes[indices] @ directions, log_weights[indices[:, grid.axes]] - np.log(mode.factor.pivots) / 2


def build_chain_rules(grid: ForestGrid) -> Iterator[Quadrature]:
    """Yield ever finer rules while they are affordable."""
    for count, extent in _CHAIN_RULES:
        if count <= grid.max_node_count:
            yield Quadrature(grid, partial(_place_chain_nodes, grid, count, extent), count**2)


def _place_chain_nodes(grid: ForestGrid, count: int, extent: float, mode: Mode) -> tuple[Floats, Floats]:
    nodes, step = np.linspace(-extent, extent, count, retstep=True)
    scales = np.sqrt(mode.factor.inverse[: len(mode.w)])
    w = grid.to_table(mode.w + nodes[:, None] * scales)
    return w, np.broadcast_to(np.log(step * scales), w.shape)


@dataclass(frozen=True)
class Quadrature:
    grid: TreeGrid
    place_nodes: Callable[[Mode], tuple[Floats, Floats]]
    """Returns the tables of the free coordinates and of the logs of their weights."""
    node_count: int
    """The number of evaluations of each row of h in one call."""
    is_exact: bool = False
    compute_jump_gradient: Callable[[Mode, Floats], Floats] | None = None
    """The share of the gradient from jumps of h that move with theta, given the log-integral of each group."""

    def __call__(self, surface: Surface, mode: Mode) -> tuple[float, Floats]:
        log_integrals, *posterior = self._compute_posterior(mode)
        gradient = self._compute_gradient(mode, *posterior)
        if self.compute_jump_gradient:
            gradient += self.compute_jump_gradient(mode, log_integrals)
        return float(log_integrals.sum()) + surface.constant(mode.theta), gradient

    def value(self, mode: Mode) -> float:
        return float(self._compute_posterior(mode)[0].sum()) + self.grid.surface.constant(mode.theta)

    def _compute_posterior(self, mode: Mode) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the log-integral of each group, the nodes in free and stated coordinates, and their probabilities."""
        w, log_weights = self.place_nodes(mode)
        if mode.chart.sides.any():
            log_weights = log_weights + np.log(mode.chart.slope(w))
        v = mode.chart.value(w)
        log_integrals, weights = self.grid.integrate(self.grid.add_terms(mode.theta, v, log_weights))
        return log_integrals, w, v, weights

    def _compute_gradient(self, mode: Mode, w: Floats, v: Floats, weights: Floats) -> Floats:
        surface, theta = self.grid.surface, mode.theta
        # A node with no weight keeps its value, which the rows of its children read. Its score may be NaN.
        weights = np.where(weights > 1e-30, weights, 0.0)
        constants = (term.gradient({(): np.ones(1)}, theta, mode.v) for term in surface.terms if not term.slots)
        gradient = sum(constants, np.zeros(len(theta)))
        for term, owners in zip(surface.linked, self.grid.owners, strict=True):
            for chunk in split_into_chunks(len(v), term.count):
                slopes = term.slopes({(): weights[chunk][:, owners]}, surface.parameters, theta, v[chunk])
                gradient += np.array([_sum_finite(slope) for slope in slopes])
        if surface.limits.move:
            gradient += surface.limits.gradient(theta, mode.chart, *self._differentiate_limits(mode, w, v, weights))
        return gradient

    def _differentiate_limits(self, mode: Mode, w: Floats, v: Floats, weights: Floats) -> list[Floats]:
        """Return the derivatives of the log-integral in each element's lower and upper limit, which move the nodes."""
        surface, chart, score = self.grid.surface, mode.chart, np.zeros(v.shape)
        for term, owners in zip(surface.linked, self.grid.owners, strict=True):
            keys = surface.derivatives(term, 1)
            for (slot,), column in zip(keys, term.at(keys, mode.theta, v), strict=True):
                score += sum_columns(np.nan_to_num(column * weights[:, owners]), term.slots[slot], v.shape[1])
        widening = np.where(chart.sides == 2, 1 / (chart.high - chart.low), 0.0)
        shares = zip(chart.follows(w), (-widening, widening), strict=True)
        return [(score * share).sum(axis=0) + stretch for share, stretch in shares]


def _sum_finite(values: Floats) -> float:
    total = np.sum(values)
    return float(total if np.isfinite(total) else values[np.isfinite(values)].sum())
