"""(18) in numbers. u_t is followed from the joint mode, both ways in t, by Newton's method on Lagrange's equations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import ctx
from scipy.interpolate import CubicSpline

from hsym.errors import Unable
from hsym.model.values import Values
from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.roots import Array
from hsym.numeric.batch.tabulated import Tabulated
from hsym.numeric.evaluate import evaluate, is_fixed, precise, vectorised
from hsym.theory.predictive.marginalisation.expansion import Expansion
from hsym.theory.predictive.marginalisation.modes import find_modes
from hsym.theory.predictive.marginalisation.surfaces import surface_integral

_MOST_POINTS, _NEWTON_STEPS = 1500, 12
_NEGLIGIBLE, _TOLERABLE, _LARGEST_ERROR = 1e-9, 1e-3, 0.02
_STRIDE = 0.15


class Point(NamedTuple):
    t: float
    u: Array
    logs: Array
    """Of (18), by the whole rule for the normal-theory factor and by half of it."""


@dataclass(frozen=True)
class Curve:
    """The normalised approximation."""

    law: Tabulated
    error: float
    """An estimate, in total variation, of what the numeric normal-theory factor and the tails left out may cost."""

    def pdf(self, t: Array | float) -> Array:
        t = np.asarray(t, dtype=float)
        return self.law.density(np.zeros(t.shape, int), t)

    def cdf(self, t: Array | float) -> Array:
        t = np.asarray(t, dtype=float)
        return self.law.cdf(np.zeros(t.shape, int), t)


class Ridge:
    def __init__(self, expansion: Expansion, values: Values) -> None:
        def compiled(formula: sp.Basic) -> Callable[[Array], Array]:
            """Of points in the last axis. A column gives a vector there, and a matrix two axes."""
            is_matrix = isinstance(formula, sp.MatrixBase)
            cells = list(formula) if is_matrix else [formula]
            where = expansion.glossary.where(*cells)
            function, in_balls = (
                vectorised(cells, expansion.u, values, where),
                precise(cells, expansion.u, values, where),
            )

            def call(u: Array) -> Array:
                found = [np.broadcast_to(each, u.shape[:-1]) for each in function(*np.moveaxis(u, -1, 0))]
                if u.ndim == 1 and np.isfinite(u).all() and not np.isfinite(found).all():
                    # The derivatives of a mixture's log density overflow in floats between its modes.
                    with ctx.workprec(256):
                        found = [np.array(float(ball)) for ball in in_balls(*map(float, u))]
                return np.stack(found, axis=-1).astype(float) if is_matrix else found[0]

            return call

        self.is_linear, self.size = expansion.is_linear, len(expansion.u)
        self.log, self.score, self._curvature = map(compiled, (expansion.log, expansion.score, expansion.curvature))
        self.g, self.normal, self._bend = map(compiled, (expansion.g, expansion.normal, expansion.bend))
        self.low, self.high = np.array(evaluate(list(map(list, expansion.bounds.values())), values)).T
        names = [x for x in expansion.log.free_symbols if x not in expansion.u and x.is_Symbol]
        where = expansion.glossary.where(expansion.log)
        fixed = [x for x in (*names, *expansion.log.atoms(sp.Number)) if is_fixed(x, values, where)]
        columns = (np.quantile(column.values, np.linspace(0, 1, 11)) for column in values.columns.values())
        constants = np.unique(np.concatenate([evaluate([1, *fixed], values, where), *columns]))
        self.constants = constants[np.isfinite(constants)]

    def curvature(self, u: Array) -> Array:
        return self._curvature(u).reshape(self.size, self.size)

    @np.errstate(all="ignore")
    def curve(self) -> Curve:
        highest, *others = find_modes(self.log, self.low, self.high, self.constants)
        mode = highest.u
        metric, normal = self.curvature(mode), self.normal(mode)
        if not _is_positive_definite(metric):
            raise Unable("R is not positive definite in floating point at the maximum of h that was found")
        spread = float(np.sqrt(normal @ np.linalg.solve(metric, normal)))
        if not spread > 0 or (start := self._maximiser(mode, float(self.g(mode)), metric)) is None:
            raise Unable("the function is level at the maximum of h, or that maximum is on an edge")
        first = Point(float(self.g(start)), start, self._logs(start))
        t_of_modes = np.array([float(self.g(each.u)) for each in (highest, *others)])
        below, lost_below = self._walk(first, -spread, metric, t_of_modes.min())
        above, lost_above = self._walk(first, spread, metric, t_of_modes.max())
        points = [*reversed(below), first, *above]
        for other, t in zip(others, t_of_modes[1:], strict=True):
            if min(other.measure_distance(point.u) for point in points) > 1:
                raise Unable(f"h has a separate mode at t = {t:.4g}, which the ridge from its maximum does not reach")
        return _tabulated(points, lost_below + lost_above)

    def _walk(self, first: Point, spread: float, metric: Array, last_mode: float) -> tuple[list[Point], float]:
        """Return the points on one side, at least as far as t = `last_mode`, and a bound on the mass beyond them."""
        points, mass, beyond = [first], 0.0, 1.0
        for t, u in self._steps(first, spread, metric):
            if not np.isfinite(logs := self._logs(u)).all():
                break
            last, height = points[-1], np.exp(logs[0] - first.logs[0])
            points.append(Point(t, u, logs))
            mass += height * abs(t - last.t)
            # The tail is taken as no heavier than a power, or as a few more steps where the range of t closes in.
            beyond = height * min(abs(t - first.t), 30 * abs(t - last.t)) / mass
            if beyond < _NEGLIGIBLE and (t - last_mode) * spread > 0:
                break
        if beyond > _TOLERABLE:
            raise Unable(
                f"the expansion fails beyond t = {points[-1].t:.4g}, where there is still mass: the maximum ends, or "
                "R is not positive definite, or the mass is infinite. Another scale may mend that"
            )
        return points[1:], beyond

    def _steps(self, first: Point, spread: float, metric: Array) -> Iterator[tuple[float, Array]]:
        """Steps in t keep u_t moving by a share of a standard deviation, and farther once it is far out."""
        t, u, step, pace = first.t, first.u, _STRIDE * spread / 2, np.zeros(self.size)
        for _ in range(_MOST_POINTS):
            found = self._maximiser(u + pace * step, t + step, metric)
            stride = _STRIDE * max(1, _length(u - first.u, metric) / 3)
            moved = np.inf if found is None else _length(found - u, metric) / stride
            if found is not None:
                turn = np.log(_length(self.normal(found), inverse := np.linalg.inv(metric)))
                turn -= np.log(_length(self.normal(u), inverse))
                depth = float(self.log(first.u) - max(self.log(u), self.log(found)))
                moved = max(moved, abs(turn) / _STRIDE, abs(float(self.log(u) - self.log(found))) / max(2, depth / 10))
                if depth < 20:  # Another mode may be narrower than the first.
                    moved = max(moved, np.sqrt(abs((found - u) @ self.curvature(found) @ (found - u))) / 0.6)
            if found is None or not moved < 1.5:
                step /= 2
                if abs(step) < 1e-13 * (abs(t) + abs(spread)):
                    return
                continue
            t, u, pace = t + step, found, (found - u) / step
            yield t, u
            step *= min(1 / max(moved, 1e-3), 1.5)

    def _maximiser(self, u: Array, t: float, metric: Array) -> Array | None:
        """The nearby maximum of h subject to g = t, if there is one inside the bounds."""
        for _ in range(_NEWTON_STEPS):
            score, normal = self.score(u), self.normal(u)
            multiplier = score @ (normal / metric.diagonal()) / (normal @ (normal / metric.diagonal()))
            bent = self.curvature(u) + multiplier * self._bend(u).reshape(self.size, self.size)
            system = np.block([[bent, normal[:, None]], [normal, 0]])
            if not np.isfinite(system).all() or not np.linalg.slogdet(system)[0] < 0:
                return None
            move = np.linalg.solve(system, np.append(score, t - self.g(u)))[:-1]
            u = u + move
            if not ((self.low < u) & (u < self.high)).all():
                return None
            if _length(move, metric) < 1e-9 + 1e-13 * _length(u, metric):
                units = 1 / np.sqrt(metric.diagonal())
                tangents = np.linalg.svd((normal * units)[None])[2][1:] * units
                return u if _is_positive_definite(tangents @ bent @ tangents.T) else None
        return None

    def _logs(self, u: Array) -> Array:
        curvature, normal = self.curvature(u), self.normal(u)
        if self.is_linear:
            bordered = np.block([[curvature, normal[:, None]], [normal, 0]])
            return np.full(2, self.log(u) - np.linalg.slogdet(bordered)[1] / 2)
        if not _is_positive_definite(curvature):
            return np.full(2, np.nan)
        # Axes in which R is the identity, the first being normal to the surface at u_t.
        frame = np.linalg.inv(np.linalg.cholesky(curvature)).T
        frame = frame @ np.linalg.qr((normal @ frame)[:, None], "complete")[0]
        t = self.g(u)
        integrals = surface_integral(
            lambda w: self.g(u + w @ frame.T) - t, lambda w: self.normal(u + w @ frame.T) @ frame, self.score(u) @ frame
        )
        return np.asarray(self.log(u) - np.linalg.slogdet(curvature)[1] / 2 + np.log(integrals))


def _length(vector: Array, metric: Array) -> float:
    return float(np.sqrt(vector @ metric @ vector))


def _is_positive_definite(matrix: Array) -> bool:
    scaled = matrix / np.sqrt(np.outer(abs(matrix.diagonal()), abs(matrix.diagonal())))
    return bool(np.isfinite(scaled).all() and (np.linalg.eigvalsh(scaled) > 0).all())


def _tabulated(points: list[Point], lost: float) -> Curve:
    t, logs = np.array([point.t for point in points]), np.array([point.logs for point in points])
    shares = np.exp(logs - logs.max()) * np.gradient(t)[:, None]
    shares /= shares.sum(axis=0)
    if (error := float(abs(shares[:, 0] - shares[:, 1]).sum() / 2 + lost)) > _LARGEST_ERROR:
        raise Unable("the normal-theory factor could not be computed accurately")
    spline, hints = CubicSpline(t, logs[:, 0] - logs.max()), t[None, np.argsort(shares[:, 0])[-3:]]
    return Curve(Tabulated(lambda _, x: spline(x), Line(t[:1], t[-1:]), hints, t[None, 1:-1], 1e-8), error)
