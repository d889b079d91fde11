"""The predictive likelihoods from their definitions, on the densities as written, for the numeric check.

It shares no algorithm with `predict`. Maxima come from an evolution strategy, which needs no derivatives, and integrals
from adaptive importance sampling on Sobol points. The estimate serves only as the first centre of both.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from scipy import special
from scipy.stats import qmc

from hsym.errors import Unable
from hsym.model.model import Law
from hsym.numeric.batch.roots import Array
from hsym.numeric.densities import log_size, normalised, restricted
from hsym.numeric.evaluate import evaluate, is_fixed, vectorised
from hsym.numeric.optimise.chart import Chart
from hsym.theory.predictive.numbers import Numbers

LogFunction = Callable[[Array], Array]
"""Of parameters whose axes are the problem, the point and the coordinate."""

_POPULATION, _MAX_GENERATIONS, _SOBOL_POWER, _DIFFERENCE, _MAX_TRAVEL = 64, 600, 13, 0.02, 12


def build_raw_log_density(laws: Sequence[Law]) -> sp.Expr:
    logs = ((restricted(normalised(law), law.support), law.loops) for law in laws)
    return sp.Add(*(sp.Sum(log, *reversed(loops)) if loops else log for log, loops in logs))


class Reference:
    def __init__(self, numbers: Numbers) -> None:
        self.numbers, self.problem, self.values = numbers, numbers.methods.problem, numbers.values
        self.names = list(self.problem.parameters)
        ends = (zip(bounds, (-np.inf, np.inf), strict=True) for bounds in self.problem.parameters.values())
        limits = [
            [evaluate(end, self.values) if is_fixed(end, self.values) else far for end, far in each] for each in ends
        ]
        self.chart = Chart(*np.array(limits, dtype=float).reshape(-1, 2).T)
        self._joint, self._data = (
            self._compile(laws) for laws in (self.problem.model.laws, self.problem.model.observed)
        )

    def _compile(self, laws: Sequence[Law], *holders: sp.Basic) -> Callable[..., Array]:
        domain = sp.And(*(c for c in self.problem.domain if len(c.free_symbols & set(self.names)) > 1))
        log = restricted(build_raw_log_density(laws), domain)
        compiled = vectorised(log, [self.problem.z, *self.names, *holders], self.values)

        def call(z: Array, theta: Array, *data: Array) -> Array:
            logs = compiled(z, *np.moveaxis(theta, -1, 0), *data) + np.zeros(theta.shape[:-1])
            # Much nearer to a boundary than the estimate, a density as written is lost to rounding.
            travel = np.where(self.chart.sides > 0, abs(self.chart.coordinate(theta) - self._first_proposal[0]), 0)
            return np.where(np.isfinite(logs) & (travel < _MAX_TRAVEL).all(axis=-1), logs, -np.inf)

        return call

    def _compute_log_jacobian(self, scale: Sequence[sp.Expr], theta: Array) -> Array:
        log = log_size(sp.Matrix(list(scale)).jacobian(self.names).det())
        return np.asarray(vectorised(log, self.names, self.values)(*np.moveaxis(theta, -1, 0)))

    @cached_property
    def _first_proposal(self) -> tuple[Array, Array]:
        """A centre and a frame in the free coordinates."""
        estimate, is_bounded = self.numbers.estimate, self.chart.sides > 0
        centre = np.nan_to_num(self.chart.coordinate(estimate.points[0]), posinf=8, neginf=-8)
        if estimate.is_on_boundary:
            centre = np.where(is_bounded & (abs(centre) > 12), 6 * np.sign(centre), centre)
        frame = estimate.directions / self.chart.slope(centre)[:, None]
        if estimate.is_on_boundary or not np.isfinite(frame).all():
            spread = np.ptp(self.numbers.base.future_hints[0]) or 1.0
            frame = np.diag(np.where(is_bounded, 1.0, np.where(centre != 0, np.minimum(abs(centre), spread), spread)))
        return centre, 3 * frame

    def maximize(self, log: LogFunction, count: int) -> tuple[Array, Array]:
        """Return the maximiser and the maximum of `count` problems, by rank-mu covariance adaptation (Hansen, 2016)."""
        size, generator, rows = len(self.names), np.random.default_rng(1990), np.arange(count)
        centre, frame = (np.tile(part, (count, *[1] * part.ndim)) for part in self._first_proposal)
        best, maximum = centre.copy(), log(self.chart.value(centre[:, None]))[:, 0]
        elite_count = _POPULATION // 4
        for generation in range(_MAX_GENERATIONS):
            noise = generator.standard_t(3, size=(_POPULATION * (16 if generation == 0 else 1), size))
            noise = np.vstack([noise, 0 * noise[:1]]) / 1.3
            points = centre[:, None] + noise @ frame.mT
            logs = log(self.chart.value(points))
            order = np.argsort(-logs, axis=1)[:, :elite_count]
            is_better = logs[rows, order[:, 0]] > maximum
            best[is_better], maximum = points[rows, order[:, 0]][is_better], np.maximum(maximum, logs.max(axis=1))
            is_open = ~(maximum - logs[rows, order[:, -1]] < 1e-11 + 1e-14 * abs(maximum)) & np.isfinite(maximum)
            if not is_open.any() and (np.isfinite(maximum).all() or generation > 30):
                break
            elite = noise[order]
            root = np.linalg.cholesky(0.3 * np.eye(size) + 0.7 * elite.mT @ elite / elite_count)
            is_lost = ~np.isfinite(maximum)[:, None, None]
            frame = np.where(is_lost, 1.5 * frame, np.where(is_open[:, None, None], frame @ root, frame))
            centre = best.copy()
        return self.chart.value(best), maximum

    def sample(self, log: LogFunction, count: int) -> tuple[Array, Array]:
        """Return points and log weights whose mean weight is the integral of exp(log), for `count` problems."""
        size = len(self.names)
        uniform = qmc.Sobol(size, seed=1990).random_base2(_SOBOL_POWER)
        noise = special.stdtrit(2, uniform)
        log_proposal = -1.5 * np.log(2 + noise**2).sum(axis=1)
        centre = np.nan_to_num(self.chart.coordinate(self.maximize(log, count)[0]), posinf=5, neginf=-5)
        centre = np.where(
            (self.chart.sides > 0) & (abs(centre - self._first_proposal[0]) > 8), self._first_proposal[0], centre
        )
        frame = np.tile(self._first_proposal[1], (count, 1, 1))
        for length in (1024, 1024, 1024, 1024, 1024, len(noise)):
            points = centre[:, None] + noise[:length] @ frame.mT
            theta = self.chart.value(points)
            logs = log(theta) + np.log(self.chart.slope(points)).sum(axis=-1) - log_proposal[:length]
            logs = np.nan_to_num(logs + np.linalg.slogdet(frame)[1][:, None], nan=-np.inf, neginf=-np.inf)
            weights = np.nan_to_num(special.softmax(logs, axis=1))
            clipped = np.clip(noise[:length], -8, 8)
            mean = weights @ clipped
            covariance = np.einsum("rp,pi,pj->rij", weights, clipped, clipped) - mean[:, :, None] * mean[:, None]
            centre = centre + (frame @ mean[:, :, None])[:, :, 0]
            frame = frame @ np.linalg.cholesky(covariance + 1e-3 * np.eye(size))
        if ((weights**2).sum(axis=1) > 0.01).any():
            raise Unable("importance sampling of the parameters has too few effective points")
        return theta, logs

    def sample_pivotal_posterior(self) -> tuple[Array, Array]:
        """Return parameters and their weights given the data, under the right-invariant prior."""
        scale = self._get_group_coordinates()
        theta, logs = self.sample(lambda theta: self._data(0.0, theta) + self._compute_log_jacobian(scale, theta), 1)
        return theta[0], special.softmax(logs[0])

    def _get_group_coordinates(self) -> Sequence[sp.Expr]:
        group = self.numbers.methods.group
        if group is None or not group.is_whole:
            raise Unable("the pivotal law runs over parameters outside their declared bounds")
        return group.coordinates

    @np.errstate(all="ignore")
    def compute_log_kernel(self, method: str, z: Array) -> Array:
        """Return the log predictive likelihood of `method` at each of `z`, up to a constant."""
        scale = self.numbers.methods.stated_scale

        def joint(theta: Array) -> Array:
            return self._joint(z[:, None], theta)

        if not self.names:
            return joint(np.zeros((len(z), 1, 0)))[:, 0]
        if method == "plug-in":
            return joint(np.tile(self._plug_in_estimate, (len(z), 1, 1)))[:, 0]
        if method in ("posterior", "pivotal"):
            scale = scale if method == "posterior" else self._get_group_coordinates()
            logs = self.sample(lambda theta: joint(theta) + self._compute_log_jacobian(scale, theta), len(z))[1]
            return np.asarray(special.logsumexp(logs, axis=1))
        if method not in ("profile", "h", "modified"):
            raise Unable("the law of the sufficient statistic has no numeric counterpart")
        best, maximum = self.maximize(joint, len(z))
        if method == "profile":
            return maximum
        frame = self._standardize(joint, best)
        log_information = -2 * np.linalg.slogdet(frame)[1]
        if method == "h":
            return np.asarray(maximum + self._compute_log_jacobian(scale, best) - log_information / 2)
        mixed = np.array([self._compute_mixed_derivatives(*each) for each in zip(z, best, frame, strict=True)])
        return np.asarray(maximum - np.linalg.slogdet(mixed @ mixed.mT)[1] / 2)

    @cached_property
    def _plug_in_estimate(self) -> Array:
        """The claimed estimate if nothing higher is found, since a flat top has many."""
        best, maximum = self.maximize(lambda theta: self._data(0.0, theta), 1)
        claimed = self.numbers.compute_estimates()
        if claimed and self._data(0.0, theta := np.array([[claimed[x] for x in self.names]]))[0] > maximum[0] - 1e-7:
            return theta
        return best

    def _standardize(self, log: LogFunction, best: Array) -> Array:
        """Return a frame in which the information at `best` is the identity, by central differences."""
        size = len(self.names)
        frame = self.chart.slope(self.chart.coordinate(best))[:, :, None] * self._first_proposal[1] / 30
        axes, signs = np.eye(size), np.array([p * q for p, q in product((1, -1), repeat=2)])
        steps = np.array([p * a + q * b for a in axes for b in axes for p, q in product((1, -1), repeat=2)])
        for _ in range(12):
            logs = log(best[:, None] + _DIFFERENCE / 4 * steps @ frame.mT).reshape(len(best), size, size, 4)
            information = np.nan_to_num(-(logs @ signs) * 4 / _DIFFERENCE**2, nan=1e4, posinf=1e4, neginf=1e4)
            eigenvalues, vectors = np.linalg.eigh(information)
            frame = frame @ vectors / np.sqrt(np.clip(abs(eigenvalues), 1e-3, 1e6))[:, None]
        return np.where((abs(eigenvalues - 1) < 0.01).all(axis=1)[:, None, None], frame, np.nan)

    def _compute_mixed_derivatives(self, z: float, best: Array, frame: Array) -> Array:
        """Return the derivatives of the standardised score in the future value and in each observation."""
        inputs = {holder: self.numbers.base.inputs[holder][0] for holder in self.numbers.setting.observed.values()}
        spread = 1e-4 * np.ptp(self.numbers.base.future_hints[0, 2:-2])
        theta = best + _DIFFERENCE / 10 * np.stack([frame.T, -frame.T])
        flat = np.hstack([z, *inputs.values()])
        steps = np.minimum(spread, np.where(flat > 0, 1e-2 * flat, spread))
        moved = flat + np.stack([np.diag(steps), -np.diag(steps)])
        parts = np.split(
            moved[:, :, None, None, 1:], np.cumsum([np.size(each) for each in inputs.values()])[:-1], axis=-1
        )
        data = [part if np.ndim(each) else part[..., 0] for part, each in zip(parts, inputs.values(), strict=True)]
        logs = self._joint_of_data(moved[:, :, None, None, 0], theta, *data)
        differences = logs[0, :, 0] - logs[0, :, 1] - logs[1, :, 0] + logs[1, :, 1]
        return np.asarray(differences.T / steps)

    @cached_property
    def _joint_of_data(self) -> Callable[..., Array]:
        return self._compile(self.problem.model.laws, *self.numbers.setting.observed.values())
