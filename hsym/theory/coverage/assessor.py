"""The level and the guarantee, by the best route that the model allows.

1. A region that moves with a group: integrals over the parameters, averaged over the ancillary where it matters.
2. A region that depends on one statistic of known law: quadrature or enumeration over that statistic.
3. Otherwise a seeded simulation of the data, with C(y) computed exactly for each draw.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds
from hsym.model.values import Values
from hsym.numeric.batch.enumerated import Enumerated
from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.regions import NumericLaw, Regions
from hsym.numeric.batch.roots import Array
from hsym.numeric.batch.tabulated import Tabulated
from hsym.numeric.simulation import BLOCKS, simulate
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.sums import total
from hsym.theory.coverage.figures import Coverage, How, Probability
from hsym.theory.coverage.orbits import REACHED, Orbits, compute_reaching_probability
from hsym.theory.coverage.samples import Samples
from hsym.theory.predictive.elimination import nest
from hsym.theory.predictive.laws import Predictor, are_equal
from hsym.theory.predictive.methods import Methods
from hsym.theory.predictive.problem import NoAnswer
from hsym.theory.predictive.sufficiency import law_of_extremes, law_of_total

Rule = Callable[[NumericLaw], Regions]

_SAME, _TOLERANCE, _NEGLIGIBLE = 1e-5, 1e-6, 1e-13
_DRAWS = {0: 1024, 1: 64}
"""By how many parameters are removed numerically, since each makes a law a hundred times dearer."""


@dataclass(eq=False)
class Assessor:
    methods: Methods
    base: Samples
    """The data, or one simulated set in their place."""
    truth: Mapping[sp.Symbol, float]
    level: float
    _draws: dict[tuple[int, int], Samples] = field(default_factory=dict)

    def assess(self, predictor: Predictor, rule: Rule, at_any_truth: bool = False) -> Coverage | None:
        """With `at_any_truth`, only figures that are the same for all parameters are given."""
        with suppress(Unable, NoAnswer):
            return self._by_group(predictor, rule)
        if at_any_truth:
            return None
        with suppress(Unable):
            return self._by_statistic(predictor, rule)
        draws = self.draws(_DRAWS.get(len(predictor.free), BLOCKS))
        covers = self.covers(draws, predictor, rule)
        undefined = float(np.mean(draws.lacks_law(predictor)))
        level = Probability(self.level, "exact") if self._is_plain_pivotal(predictor) else _simulated(covers)
        return Coverage(level, _simulated(self._reaches(covers)), self._at, undefined=undefined)

    def _is_plain_pivotal(self, predictor: Predictor) -> bool:
        """Without a transformation, the pivotal region moves with the group even if it is in several pieces."""
        group = self.methods.group
        with suppress(Unable, NoAnswer):
            if group and group.transform.forward == group.problem.z:
                return are_equal(predictor, self.methods.pivotal().predictor)
        return False

    def covers(self, samples: Samples, predictor: Predictor, rule: Rule) -> Array:
        """C(y) for each data set."""
        truth = self.methods.truth
        law = samples.extended(self.truth).law(truth) if samples.setting.needs(truth.parts) else self._future
        if not law.proper.all():
            raise Unable("the law of the future value at the true parameters could not be computed")
        samples.lacks_law(predictor)
        return rule(samples.law(predictor)).chance(law)

    def draws(self, count: int, seed: int = 0) -> Samples:
        if (count, seed) not in self._draws:
            setting = self.base.setting
            at = Values({x.name: sp.Rational(value) for x, value in self.truth.items()})
            simulated = simulate(setting.problem.model, setting.values | at, count, seed)
            self._draws[count, seed] = setting.samples(simulated, lambda: self.base.get_estimate().move_to(self.truth))
        return self._draws[count, seed]

    @property
    def _at(self) -> dict[str, float]:
        return {x.name: value for x, value in self.truth.items()}

    @cached_property
    def _future(self) -> NumericLaw:
        return self.base.extended(self.truth).law(self.methods.truth)

    def _reaches(self, covers: Array) -> Array:
        return (covers > self.level - REACHED).astype(float)

    @cached_property
    def orbits(self) -> Orbits:
        pivotal = self.methods.pivotal().predictor
        assert self.methods.group is not None
        return Orbits(self.methods.group, pivotal, self.base)

    @cached_property
    def _moved(self) -> Samples:
        return self.orbits.moved()

    def given_ancillary(self, samples: Samples, predictor: Predictor, rule: Rule) -> tuple[Array, Array]:
        """The partial level and the partial guarantee of each data set."""
        regions = rule(samples.law(predictor))
        return np.diff(self.orbits.shares(samples, regions))[:, 0], self.orbits.guarantee(samples, regions, self.level)

    def _by_group(self, predictor: Predictor, rule: Rule) -> Coverage:
        orbits, problem = self.orbits, self.methods.problem
        if not orbits.group.is_whole and not are_equal(predictor, orbits.pivotal):
            raise Unable("the declared bounds break the symmetry")
        here, there = (orbits.shares(each, rule(each.law(predictor))) for each in (self.base, self._moved))
        if abs(here - there).max() > _SAME:
            raise Unable("the region does not move with the group")
        partial = [float(each[0]) for each in self.given_ancillary(self.base, predictor, rule)]
        needs = self.base.setting.needs(sp.Tuple(predictor.parts, orbits.pivotal.parts))
        has_columns = any(isinstance(self.base.setting.observed.get(name), sp.IndexedBase) for name in needs)
        if not has_columns and len(needs) <= len(problem.parameters):
            level, guarantee = (Probability(value, "quadrature") for value in partial)
        elif self.has_range_as_ancillary and needs <= {str(extreme.of_data) for extreme in problem.extremes}:
            level, guarantee = self._over_ranges(predictor, rule)
        else:
            cost = max(len(predictor.free), len(orbits.pivotal.free), 2 * (len(problem.parameters) > 1))
            draws = self.draws(_DRAWS.get(cost, 2 * BLOCKS) // 2)
            drawn = self.given_ancillary(draws, predictor, rule)
            is_constant = np.ptp(drawn, axis=1).max() < _TOLERANCE
            level, guarantee = (
                (Probability(p, "quadrature") for p in partial) if is_constant else map(_simulated, drawn)
            )
        if are_equal(predictor, orbits.pivotal):
            level = Probability(float(np.round(partial[0], 6)), "exact")
        return Coverage(level, guarantee, {}, *partial)

    @property
    def has_range_as_ancillary(self) -> bool:
        """Under a scale, the sign of the least value would be ancillary too."""
        problem, group = self.methods.problem, self.methods.group
        is_short = len(problem.extremes) == 2 > len(problem.parameters)
        return bool(group and is_short and (problem.z.is_positive or not group.scale))

    def with_range(self, greatest: Array) -> Samples:
        """Data sets with the least value of the base data, and these greatest values."""
        least, most = (extreme.of_data for extreme in self.methods.problem.extremes)
        return self.base.restated({least: np.full(greatest.size, self.base.value(least)[0]), most: greatest.ravel()})

    @cached_property
    def _law_of_greatest(self) -> Tabulated:
        """The law of the ancillary, which is told by the greatest value once the least is held fixed."""
        group = self.orbits.group
        problem, (parameter,) = group.problem, group.problem.parameters
        least, most = (extreme.of_data for extreme in problem.extremes)
        log = law_of_extremes(problem, problem.data, [least, most]).log_density - sp.log(group.s)
        within = problem.objective(problem.data)
        span = nest(log, {most: Bounds(least, sp.oo)}, within.gaps, problem.domain).ranges[most]

        def kernel(_: Array, greatest: Array) -> Array:
            samples = self.with_range(greatest)
            inner = Tabulated(samples.function(log, parameter), samples.line(within.ranges[parameter]), samples.hints)
            return inner.log_mass.reshape(greatest.shape)

        law = Tabulated(kernel, self.base.line(span), self.base.hints, tolerance=_TOLERANCE / 10)
        return law.require_proper("the range")

    def _over_ranges(self, predictor: Predictor, rule: Rule) -> tuple[Probability, Probability]:
        def level(_: Array, greatest: Array) -> Array:
            samples = self.with_range(greatest)
            return np.diff(self.orbits.shares(samples, rule(samples.law(predictor)))).reshape(greatest.shape)

        def guarantee(_: Array, greatest: Array) -> Array:
            samples = self.with_range(greatest)
            return self.orbits.guarantee(samples, rule(samples.law(predictor)), self.level).reshape(greatest.shape)

        first, second = (float(self._law_of_greatest.mean(each, 10 * _TOLERANCE)[0]) for each in (level, guarantee))
        return Probability(first, "quadrature"), Probability(second, "quadrature")

    @cached_property
    def _statistic(self) -> tuple[sp.Symbol, float, NumericLaw]:
        """A statistic; what multiplies it to give the total or the extreme; and the law of the latter."""
        problem, at_truth = self.methods.problem, self.base.extended(self.truth)
        t = sp.Dummy("t", real=True)
        if not problem.is_independent:
            raise Unable("the observations are not independent")
        if len(problem.extremes) == 1:
            whole, law = problem.extremes[0].of_data, law_of_extremes(problem, problem.data, [t])
        else:
            whole = problem.statistics(sp.Add(*(total(unit.variable, unit.loops) for unit in problem.data)))
            law = law_of_total(problem, problem.data, t)
        needs = self.base.setting.needs(whole)
        symbols = [x for x in whole.free_symbols if x.name in needs]
        if len(symbols) != 1 or len(needs) != 1:
            raise Unable("the total is made of several statistics")
        kernel, (low, high) = at_truth.function(law.log_density, t), map(at_truth.value, law.bounds[0])
        start = self.base.value(whole)[:, None]
        discrete = problem.data[0].discrete
        table = Enumerated(kernel, low, high, start) if discrete else Tabulated(kernel, Line(low, high), start)
        if not table.proper.all():
            raise Unable("the law of the statistic could not be computed")
        return symbols[0], float(self.base.value(derivative(whole, symbols[0]))[0]), table

    def _by_statistic(self, predictor: Predictor, rule: Rule) -> Coverage:
        symbol, multiple, law = self._statistic
        if not self.base.setting.needs(sp.Tuple(predictor.parts, predictor.condition)) <= {symbol.name}:
            raise Unable("the region depends on more than one statistic")

        def covers(_: Array, totals: Array) -> Array:
            samples = self.base.restated({symbol: totals.ravel() / multiple})
            return self.covers(samples, predictor, rule).reshape(totals.shape)

        def lacks_law(_: Array, totals: Array) -> Array:
            return (
                self.base.restated({symbol: totals.ravel() / multiple}).lacks_law(predictor).reshape(totals.shape) * 1.0
            )

        if isinstance(law, Tabulated):
            level = law.mean(covers, _TOLERANCE)[0]
            guarantee = compute_reaching_probability(law, lambda *at: covers(*at) - self.level + REACHED)[0]
            coverage = self._computed(level, guarantee, "quadrature")
            return replace(coverage, undefined=float(law.mean(lacks_law, 10 * _TOLERANCE)[0]))
        (places,) = np.nonzero(law.probabilities[0] > _NEGLIGIBLE)
        weights, samples = law.probabilities[0, places], self.base.restated({symbol: (law.first + places) / multiple})
        each = self.covers(samples, predictor, rule)
        coverage = self._computed(weights @ each, weights @ self._reaches(each), "enumeration")
        return replace(coverage, undefined=float(weights @ samples.lacks_law(predictor)))

    def _computed(self, level: float, guarantee: float, how: How) -> Coverage:
        return Coverage(Probability(float(level), how), Probability(float(guarantee), how), self._at)


def _simulated(sample: Array) -> Probability:
    blocks = sample.reshape(BLOCKS, -1).mean(axis=1)
    # Equal draws do not show that the other outcome is impossible.
    error = blocks.std(ddof=1) / np.sqrt(len(blocks)) or 1 / sample.size
    return Probability(float(blocks.mean()), "simulation", float(error))
