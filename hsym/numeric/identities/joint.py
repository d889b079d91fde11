"""Unobservables that depend on one another: layers, chains, and joint laws on a region.

Each coordinate is stretched over the line. A ray sends one coordinate to an end, or two of one law to a corner, while
the variables of other laws follow at fixed quantiles of their conditional laws. A term that does not decay along some
ray is not integrable. If all decay, and so does the flux through every face, the identity holds by the divergence
theorem. Where a flux remains, or the density has a break inside, simulation can still show that a mean is not zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, combinations_with_replacement, product

import numpy as np
import sympy as sp
from flint import arb, ctx

from hsym.errors import Unable
from hsym.model.model import Bounds, Law, Model
from hsym.model.values import Values
from hsym.numeric.densities import jacobian_blocks, log_size, normalised, ranges
from hsym.numeric.evaluate import precise, vectorised
from hsym.numeric.grids import Array, Grid, unstretched
from hsym.numeric.identities.terms import Axes, Decision, all_of, terms_of
from hsym.numeric.moments import mean_of
from hsym.numeric.simulation import simulate
from hsym.numeric.switches import singularities

_LEVELS = np.array([0.31, 0.06, 0.93, 0.62])
_SHARES = np.array([0.55, 0.7, 0.85, 1.0])
_REACHES = 20.0 * 0.8 ** np.arange(14)
_DEEPEST, _SLOW = 200.0, 0.15
_MOST_DERIVATIVES = 400
_REPLICATIONS = 2**13
Ray = dict[int, int]
"""The side that each of its coordinates goes to."""


class Joint:
    def __init__(self, laws: Sequence[Law], scale: Sequence[sp.Expr]) -> None:
        """The laws have no loops, and `scale` has one expression for each of their variables."""
        self.laws = laws
        self.u = [x for law in laws for x in law.variables]
        self.owners = [law for law in laws for _ in law.variables]
        self.bounds = [each for law in laws for each in ranges(law)]
        self.inverse = sp.zeros(len(self.u))
        log_f = sum(normalised(law) if law.inputs & set(self.u) else law.log_density for law in laws)
        for part, block in jacobian_blocks(scale, self.u):
            determinant, adjugate = block.det(method="berkowitz"), block.adjugate()
            log_f -= log_size(determinant)
            for (a, row), (b, column) in product(enumerate(part), repeat=2):
                self.inverse[row, column] = adjugate[a, b] / determinant
        self.derivatives: dict[Axes, sp.Expr] = {(): log_f}
        self.normals = [
            self._along(_stretched(x, b), j) for x, b in zip(self.u, self.bounds, strict=True) for j in self.axes
        ]
        self.breaks = list(dict.fromkeys(each for x in self.u for each in singularities(log_f, x)))

    @property
    def axes(self) -> range:
        return range(len(self.u))

    def _along(self, expr: sp.Expr, axis: int) -> sp.Expr:
        slopes = ((x, slope) for x, slope in zip(self.u, self.inverse[:, axis], strict=True) if slope != 0)
        return sp.Add(*(expr.diff(x) * slope for x, slope in slopes)).replace(sp.DiracDelta, lambda *_: sp.S.Zero)

    def _up_to(self, order: int) -> list[Axes]:
        wanted = [axes for k in range(1, order + 1) for axes in combinations_with_replacement(self.axes, k)]
        if len(wanted) > _MOST_DERIVATIVES:
            raise Unable("there are too many derivatives for the numeric check")
        for axes in (axes for axes in wanted if axes not in self.derivatives):
            self.derivatives[axes] = self._along(self.derivatives[axes[:-1]], axes[-1])
        return wanted

    def decide(self, order: int, point: Values) -> list[Decision]:
        wanted = self._up_to(order)
        exprs = [*(self.derivatives[axes] for axes in wanted), *self.normals]
        at = precise(exprs, self.u, point)
        views = [_View(ray, *self._walk(ray, point), at, wanted) for ray in self._rays()]
        is_smooth = self._is_smooth(views, point)
        so_far, decisions = all_of(view.decays(view.size(())) for view in views), []
        for k in range(1, order + 1):
            of_order = [axes for axes in wanted if len(axes) == k]
            if so_far is not False:
                terms = {term for axes in of_order for term in terms_of(axes)}
                holds = all_of(view.decays(view.size(term)) for view in views for term in terms)
                is_closed = holds and is_smooth and all(view.has_no_flux(k) for view in views)
                if holds is not False and not is_closed:
                    holds = all_of([holds, self._has_mean_zero(of_order, wanted, point)])
                so_far = all_of([so_far, holds, None if any(view.tail_varies for view in views) else True])
            decisions.append(so_far)
        return decisions

    def _rays(self) -> Iterator[Ray]:
        yield from ({k: side} for k in self.axes for side in (-1, 1))
        for pair in combinations(self.axes, 2):
            if self.owners[pair[0]] is self.owners[pair[1]]:
                yield from (dict(zip(pair, sides, strict=True)) for sides in product((-1, 1), repeat=2))

    def _walk(self, ray: Ray, point: Values) -> tuple[Array, list[Array], Array]:
        """Distances along the ray; the coordinates and the log of the weight, by distance and by quantile."""
        last = max(k for k in self.axes if self.owners[k] is self.owners[min(ray)])
        heights = np.nan_to_num(self._place(ray, _REACHES, last, point)[1], nan=-np.inf).max(axis=1)
        distances = _SHARES * _REACHES[np.argmax(heights > heights.max() - _DEEPEST)]
        return distances, *self._place(ray, distances, len(self.u) - 1, point)

    def _place(self, ray: Ray, distances: Array, last: int, point: Values) -> tuple[list[Array], Array]:
        placed: list[Array] = []
        weight = np.zeros((len(distances), len(_LEVELS)))
        for k, law in enumerate(self.owners[: last + 1]):
            ends = vectorised(list(self.bounds[k]), self.u[:k], point)(*placed)
            low, high = (np.broadcast_to(end, weight.shape) for end in ends)
            density = vectorised(law.log_density, self.u[: k + 1], point) if law.variables[-1] == self.u[k] else None
            levels = np.roll(_LEVELS, k)
            if density and len(law.variables) == 1 and k not in ray:
                grid = Grid.covering(partial(density, *placed), low, high, 41, 1e-2)
                x = grid.quantile(np.broadcast_to(levels, weight.shape))
            else:
                s = ray[k] * distances[:, None] + (levels - 0.5) * (len(ray) > 1) if k in ray else 3 * levels - 1.5
                with np.errstate(all="ignore"):
                    x, log_slope = unstretched(s + np.zeros(weight.shape), low, high)
                weight = weight + log_slope + (density(*placed, x) if density else 0)
            placed.append(x)
        return placed, weight

    def _is_smooth(self, views: list[_View], point: Values) -> bool:
        signs = vectorised(self.breaks, self.u, point)(*np.concatenate([view.points for view in views], axis=1))
        return not any((each > 0).any() and (each < 0).any() for each in signs)

    def _has_mean_zero(self, of_order: list[Axes], wanted: list[Axes], point: Values) -> Decision:
        """Simulation shows a mean to be zero only where the sum is zero in every draw."""
        try:
            draws = simulate(Model((), tuple(self.laws)), point, _REPLICATIONS)
        except Unable:
            return None
        function = vectorised({axes: self.derivatives[axes] for axes in wanted}, self.u, point)
        found = function(*(draws.columns[x.name].values[:, 0] for x in self.u))
        decisions: list[Decision] = []
        for axes in of_order:
            terms = (count * math.prod(found[each] for each in term) for term, count in terms_of(axes).items())
            sample = sum(terms) + np.zeros(_REPLICATIONS)
            mean = mean_of(sample)
            decisions.append(True if np.abs(sample).max() < 1e-9 else False if abs(mean.value) > mean.doubt else None)
        return all_of(decisions)


class _View:
    """The logs of the sizes of the derivatives along one ray."""

    def __init__(
        self, ray: Ray, distances: Array, points: list[Array], weight: Array, at: Callable, wanted: list[Axes]
    ) -> None:
        self.ray, self.distances, self.points, self.weight = ray, distances, np.array(points), weight
        with ctx.workprec(256):
            logs = np.array([list(map(_magnitude, at(*u))) for u in self.points.reshape(len(points), -1).T]).T
        logs = logs.reshape(-1, *weight.shape)
        self.logs = dict(zip(wanted, logs, strict=False))
        self.normals = logs[len(wanted) :].reshape(len(points), len(points), *weight.shape)

    def size(self, term: tuple[Axes, ...]) -> Array:
        with np.errstate(all="ignore"):
            return self.weight + sum(self.logs[axes] for axes in term)

    @property
    def tail_varies(self) -> bool:
        """Whether a power-law tail changes with the other variables, so that its worst case may lie between rays."""
        with np.errstate(all="ignore"):
            slopes = np.diff(self.weight, axis=0) / np.diff(self.distances)[:, None]
            return bool((np.abs(slopes[-1] - slopes[-2]) < 0.01).all() and np.ptp(slopes[-1]) > 0.02)

    def decays(self, sizes: Array) -> Decision:
        with np.errstate(all="ignore"):
            total = np.logaddexp.reduce(sizes, axis=1)
            _, before, last = np.diff(total) / np.diff(self.distances)
            slowest = np.max(self.weight[-1] - self.weight[-2]) / np.diff(self.distances)[-1]
        if total[-1] == -np.inf or max(last, before) < -1 or last < -max(0.02, 8 * (last - before)):
            return True
        # Where the mass itself has hardly begun to fall, a power of a logarithm can keep a term up for a long way.
        if slowest > -_SLOW and last < 2 * _SLOW:
            return None
        return False if last > -0.002 and last > before - 0.002 - last / 10 else None

    def has_no_flux(self, order: int) -> bool:
        """The flux is the weight, times a term of the order before, times the rate at which v moves the coordinate."""
        earlier = {term for axes in [(), *self.logs] if len(axes) == order - 1 for term in terms_of(axes)}
        return all(
            self.decays(self.size(term) + rate) for term in earlier for k in self.ray for rate in self.normals[k]
        )


def _magnitude(value: arb) -> float:
    return math.nan if not value.is_finite() else -math.inf if value.contains(0) else float(abs(value).log())


def _stretched(x: sp.Expr, bounds: Bounds) -> sp.Expr:
    distances = [(1, x - bounds.low)] * (not bounds.low.is_infinite) + [(-1, bounds.high - x)] * (
        not bounds.high.is_infinite
    )
    return sp.Add(*(sign * sp.log(distance) for sign, distance in distances)) if distances else sp.asinh(x)
