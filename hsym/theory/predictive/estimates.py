"""The maximum likelihood estimate for the data at hand, from which all numeric work on the parameters continues.

It comes from its closed form, or else from the maximiser behind `fit`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sympy as sp

from hsym.model.values import Values
from hsym.numeric.batch.continuation import Start
from hsym.numeric.batch.roots import Array
from hsym.numeric.evaluate import vectorised
from hsym.theory.predictive.problem import Problem

_PROBE_STEP, _TIED_VALUE = 1e-3, 1e-7


@dataclass(frozen=True, eq=False)
class Estimate:
    parameters: tuple[sp.Symbol, ...]
    points: Array
    """The highest maximum, and then the others. One on a boundary is drawn back from it."""
    directions: Array
    """A square root of the covariance, or NaN."""
    failure: str | None = None
    """Why the first point is no estimate, but only where a search stopped."""
    is_on_boundary: bool = False
    tie_count: int = 0
    """How many of the other maxima are as high as the first."""
    derived: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    """Further names, such as the coordinates of a group, as functions of the parameters."""

    @staticmethod
    def from_point(point: Mapping[sp.Symbol, float]) -> Estimate:
        return Estimate(tuple(point), np.array([list(point.values())], float), np.full((len(point),) * 2, np.nan))

    def get_point(self, index: int = 0) -> dict[sp.Symbol, float]:
        return dict(zip(self.parameters, map(float, self.points[index]), strict=True))

    def move_to(self, point: Mapping[sp.Symbol, float]) -> Estimate:
        """Return the start for data that are simulated at `point`."""
        moved = np.array([[point[x] for x in self.parameters]], float)
        if np.array_equal(moved[0], self.points[0]):
            return replace(self, failure=None, tie_count=0)
        return replace(Estimate.from_point({x: point[x] for x in self.parameters}), derived=self.derived)

    @np.errstate(all="ignore")
    def get_start(self, names: Sequence[sp.Symbol], values: Values) -> Start:
        """Return the start of a continuation in `names`, which are parameters or derived names."""
        convert = vectorised([self.derived.get(x, x) for x in names], self.parameters, values)
        probes = np.vstack([self.points, self.points[0] + _PROBE_STEP * self.directions.T])
        converted = np.stack(np.broadcast_arrays(probes[:, 0], *convert(*probes.T))[1:], axis=1)
        points, steps = converted[: len(self.points)], (converted[len(self.points) :] - converted[0]) / _PROBE_STEP
        if not np.isfinite(steps).all():
            return Start(points, np.full((len(names),) * 2, np.nan))
        return Start(points, np.linalg.qr(steps).R.T)


@np.errstate(all="ignore")
def search_estimate(problem: Problem, values: Values) -> Estimate:
    """Return what `fit` finds by maximum likelihood. Raises Unable if the likelihood is finite at no start."""
    from hsym.theory.fit.methods import Methods
    from hsym.theory.fit.search import Peak, restart

    methods = Methods(problem.model, values)
    peak, parameters = methods.ml, tuple(problem.parameters)
    order = [list(methods.informed.parameters).index(x) for x in parameters]
    covariance = peak.covariance[np.ix_(order, order)]
    errors = np.sqrt(covariance.diagonal())
    directions = np.full(covariance.shape, np.nan)
    if peak.found and np.isfinite(correlation := covariance / np.outer(errors, errors)).all():
        eigenvalues, axes = np.linalg.eigh(correlation)
        directions = errors[:, None] * axes * np.sqrt(np.maximum(eigenvalues, 1e-15))

    def get_start_point(each: Peak) -> Array:
        return methods.informed.space.place(restart(each))[0] if each.found else each.theta

    others = peak.other_maxima
    stop = ", ".join(f"{x.name} = {value:.6g}" for x, value in zip(parameters, peak.theta[order], strict=True))
    return Estimate(
        parameters,
        # On a boundary the likelihood is lost to rounding, so a continuation starts from inside.
        np.array([get_start_point(each)[order] for each in (peak, *others)]),
        directions,
        None if peak.found else f"the search for the maximum likelihood estimate found none; it stopped at {stop}",
        bool(peak.summit.heading.any()),
        sum(other.summit.value > peak.summit.value - _TIED_VALUE for other in others),
    )
