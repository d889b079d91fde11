"""Coverage given the ancillary, in a model of locations and a scale.

Take a region that moves with the data under the group. Given the ancillary, its C(Y) has the law that C(y) has when
the data stay fixed and the parameters follow their posterior under the right-invariant prior (Hora and Buehler, 1967).
So the partial level is the region's mass under the pivotal law, and the partial guarantee is a posterior probability.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import name_of
from hsym.numeric.batch.continuation import BoxFunction
from hsym.numeric.batch.regions import Regions, highest_density
from hsym.numeric.batch.roots import Array, RowFunction
from hsym.numeric.batch.tabulated import Tabulated
from hsym.numeric.evaluate import vectorised
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.sums import substitute
from hsym.theory.coverage.samples import Samples
from hsym.theory.predictive.elimination import KINKS, Objective, integrate
from hsym.theory.predictive.group import Group
from hsym.theory.predictive.laws import Predictor

# Where C is exactly the level on a whole stretch, as for a uniform law, rounding must not decide.
REACHED = 2e-9
_TOLERANCE = 1e-6


def compute_reaching_probability(law: Tabulated, margin: RowFunction) -> Array:
    """Return the probability that `margin`, which is C less the level plus REACHED, is positive."""
    # Where C only touches the level, the slack lets in a stretch as long as its square root. This takes it out.
    return np.maximum(2 * law.chance(margin) - law.chance(lambda *at: margin(*at) + 3 * REACHED), 0)


@dataclass(eq=False)
class Orbits:
    group: Group
    pivotal: Predictor
    base: Samples
    """One data set."""
    _marginals: dict[tuple[Samples, int], Tabulated] = field(default_factory=dict)

    @cached_property
    def _posterior(self) -> tuple[Objective, sp.Expr]:
        """Of s and one location, the others being integrated out; and the future value's location in those."""
        group, problem = self.group, self.group.problem
        location, posterior = group.standards[-1].location, problem.objective(problem.data)
        posterior = replace(posterior, log=posterior.log - sp.log(group.s))
        if len(group.locations) < 2:
            return posterior, location
        m = max(group.locations, key=lambda x: (derivative(location, x) == 1, derivative(location, x) != 0))
        shifted = substitute(posterior.log, {m: m + (m - location) / derivative(location, m)})
        others = {x: posterior.ranges[x] for x in group.locations if x != m}
        rest = integrate(replace(posterior, log=shifted, ranges=others), [m, *group.scale]).rest
        if rest.ranges:
            raise Unable("the other locations cannot be integrated out")
        return replace(
            posterior, log=rest.log, ranges={x: b for x, b in posterior.ranges.items() if x not in others}
        ), m

    @cached_property
    def _standard(self) -> Tabulated:
        _, e, log_density, bounds = self.group.standards[-1]
        law = Tabulated(self.base.function(log_density, e), self.base.line(bounds), np.zeros((1, 1)))
        return law.require_proper("the standardised error")

    def moved(self) -> Samples:
        """The base data under an element of the group that is in general position."""
        problem, (w, forward, backward, _) = self.group.problem, self.group.transform
        setting, inputs = self.base.setting, {}
        law = self.base.law(self.pivotal)
        quartiles = law.quantile(np.zeros(2, int), np.array([0.25, 0.75]))
        spread = float(np.ptp(vectorised(forward, [problem.z], setting.values)(quartiles)))
        shifts = {
            m: sp.Float(spread / (k + 1.7) / self._measure_leverage(m)) for k, m in enumerate(self.group.locations)
        }
        for unit, standard in zip(problem.data, self.group.standards, strict=False):
            holder = setting.observed[name_of(unit.variable)]
            origin, stretch = standard.location.xreplace(dict.fromkeys(shifts, 0)), 0.63 if self.group.scale else 1
            image = standard.location.xreplace(shifts) + stretch * (
                forward.xreplace({problem.z: unit.variable}) - origin
            )
            move = vectorised(backward.xreplace({w: image}), [holder], setting.values, loops=unit.loops)
            inputs[holder] = move(self.base.inputs[holder])
        return setting.from_observations(inputs, self.base.get_estimate)

    def _measure_leverage(self, m: sp.Symbol) -> float:
        """Return the most that an observation's location moves for each unit of `m`."""
        pairs = zip(self.group.problem.data, self.group.standards, strict=False)
        values = self.base.setting.values
        slopes = (vectorised(derivative(each.location, m), (), values, loops=unit.loops)() for unit, each in pairs)
        return max(float(np.max(abs(slope))) for slope in slopes) or 1.0

    def shares(self, samples: Samples, regions: Regions) -> Array:
        """The pivotal distribution function at the two ends of each interval."""
        if regions.low.shape[1] > 1 or (regions.low > regions.high).any():
            raise Unable("the region is not always an interval")
        law = samples.law(self.pivotal)
        if not law.proper.all():
            raise Unable("the pivotal law is improper")
        return law.cdf(law.rows[:, None], np.hstack([regions.low, regions.high]))

    def guarantee(self, samples: Samples, regions: Regions, level: float) -> Array:
        posterior, location = self._posterior
        z, parameters = self.group.problem.z, list(posterior.ranges)
        forward = samples.function(self.group.transform.forward, z)
        low, high = forward(np.arange(samples.size)[:, None], np.hstack([regions.low, regions.high])).T
        residual = samples.function((z - location) / self.group.s, z, *parameters)

        def margin(rows: Array, *point: Array) -> Array:
            ends = (residual(rows, end[rows], *point) for end in (low, high))
            return self._standard.between(np.zeros((), int), *ends) - level + REACHED

        if len(parameters) == 1:
            return compute_reaching_probability(self._first(samples).require_proper("the parameter"), margin)
        shortest = highest_density(self._standard, level)
        if shortest.low.shape[1] > 1:
            raise Unable("the law of the errors has more than one mode")
        widest = (high - low) / (shortest.high - shortest.low)[0, 0]
        return np.array([self._over_scales(samples, row, margin, widest[row]) for row in range(samples.size)])

    def _first(self, samples: Samples) -> Tabulated:
        """The posterior of the first parameter, given any other."""
        posterior = self._posterior[0]
        x, bounds = next(iter(posterior.ranges.items()))
        hints = samples.function(self.group.transform.forward, self.group.problem.z)(
            np.arange(samples.size)[:, None], samples.hints
        )
        breaks = hints if posterior.log.has(*KINKS) else None
        return Tabulated(samples.function(posterior.log, x), samples.line(bounds), hints, breaks, _TOLERANCE / 100)

    def _over_scales(self, samples: Samples, row: int, margin: BoxFunction, widest: float) -> float:
        """No location gives the level once s exceeds `widest`."""
        s = self.group.s

        def given(scales: Array) -> Tabulated:
            return self._first(samples.take(np.full(scales.size, row)).extended({s: scales.ravel()}))

        def log_marginal(_: Array, scales: Array) -> Array:
            law = given(scales)
            return np.where(law.diverges, np.nan, law.log_mass).reshape(scales.shape)

        def chance(_: Array, scales: Array) -> Array:
            flat = scales.ravel()
            return given(scales).chance(lambda rows, m: margin(row + 0 * rows, m, flat[rows])).reshape(scales.shape)

        if (samples, row) not in self._marginals:
            line = samples.take(np.array([row])).line(self._posterior[0].ranges[s])
            start = np.array([[widest]])
            marginal = Tabulated(log_marginal, line, start, tolerance=_TOLERANCE / 10)
            self._marginals[samples, row] = marginal.require_proper("the scale")
        marginal = self._marginals[samples, row]
        return float(
            marginal.mean(chance, _TOLERANCE * 10, up_to=marginal.cdf(marginal.rows, np.array([widest]))[0])[0]
        )
