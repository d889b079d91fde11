"""The numeric side of a prediction: regions for the data at hand, and their assessment."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from hsym.errors import DataError, Unable
from hsym.language.prose import say
from hsym.model.model import Bounds
from hsym.model.values import Values
from hsym.numeric.batch.regions import NumericLaw, Regions, equal_tailed, highest_density
from hsym.numeric.batch.roots import Array, find_roots
from hsym.numeric.evaluate import evaluate, is_fixed
from hsym.numeric.points import is_met, sample_points
from hsym.numeric.simulation import simulate
from hsym.symbolic.asymptotics import integrable_at
from hsym.theory.coverage.assessor import Assessor, Rule
from hsym.theory.coverage.figures import Coverage
from hsym.theory.coverage.free_parameters import FreeParameters
from hsym.theory.coverage.samples import Samples, Setting
from hsym.theory.predictive.answer import Guaranteed, Region
from hsym.theory.predictive.elimination import has_light_ends
from hsym.theory.predictive.estimates import Estimate, search_estimate
from hsym.theory.predictive.laws import PredictiveLaw, Predictor, predictor_of
from hsym.theory.predictive.methods import Methods
from hsym.theory.predictive.problem import Improper, NotApplicable, without_data

RULES = {"highest-density": highest_density, "equal-tailed": equal_tailed}
_SAME = 2e-6
_WIDEST_LOG_ODDS = 12


def region_of(regions: Regions, level: float, kind: type[float]) -> Region:
    """Of the first data set."""
    ends = tuple((kind(low), kind(high)) for low, high in zip(regions.low[0], regions.high[0], strict=True))
    return Region(ends, level, bool(regions.is_unique[0]))


@dataclass(eq=False)
class Numbers:
    """It needs values for all sizes and known quantities. Without data, one simulated set stands in."""

    methods: Methods
    values: Values
    level: float
    interval: str
    stated_truth: Values

    @cached_property
    def setting(self) -> Setting:
        problem = self.methods.problem
        return Setting(problem, without_data(problem.model, self.values), self.methods.truth)

    @property
    def has_data(self) -> bool:
        return all(name in self.values for name in self.setting.observed)

    @cached_property
    def base(self) -> Samples:
        if self.has_data:
            return self.setting.samples(self.values, lambda: self.estimate)
        return self.setting.samples(simulate(self.methods.problem.model, self._some_point, 1), lambda: self.estimate)

    @cached_property
    def _some_point(self) -> Values:
        return next(sample_points(self.methods.problem.model, self.setting.values | self.stated_truth))

    @cached_property
    def truth(self) -> Mapping[sp.Symbol, float] | None:
        """As stated, and for the rest the maximum likelihood estimates if they lie inside the declared bounds."""
        problem = self.methods.problem
        stated = {
            x: float(self.stated_truth.scalars[x.name]) for x in problem.parameters if x.name in self.stated_truth
        }
        if len(stated) == len(problem.parameters):
            return stated
        try:
            found = {**self.compute_estimates(), **stated} if self.has_data else {}
        except Unable:
            return None
        if not found or not np.isfinite(list(found.values())).all():
            return None
        point = self.values | Values({x.name: sp.Rational(value) for x, value in found.items()})
        return found if all(is_met(problem.model, condition, point) for condition in problem.domain) else None

    @cached_property
    def estimate(self) -> Estimate:
        """From the data, or the point at which the data that stand in for them were simulated."""
        problem, group = self.methods.problem, self.methods.group
        if not self.has_data:
            estimate = Estimate.from_point({x: float(self._some_point.scalars[x.name]) for x in problem.parameters})
        elif self.methods.estimate.rest.ranges:
            estimate = search_estimate(problem, self.values)
        else:
            point = self.methods.estimate.point
            estimate = Estimate.from_point({x: float(self.base.value(point[x])[0]) for x in problem.parameters})
        return replace(estimate, derived={**group.locations, **group.scale} if group else {})

    def compute_estimates(self) -> dict[sp.Symbol, float]:
        """Return the unique interior estimates, or nothing. The middle of a flat top counts as unique."""
        problem, (rest, point, _, _) = self.methods.problem, self.methods.estimate
        if rest.ranges and (self.estimate.is_on_boundary or self._has_tied_estimates):
            return {}
        if not rest.ranges or not rest.has_kink:
            return {} if self.estimate.failure else self.estimate.get_point()
        searched = FreeParameters(self.base, predictor_of(problem, rest.log, rest, True)).maximize_data_objective()
        return {x: float(self.base.extended(searched).value(point.get(x, x))[0]) for x in problem.parameters}

    @cached_property
    def _has_tied_estimates(self) -> bool:
        """Whether equally high maxima give different predictive laws. A period or a relabelling does not."""
        points = map(self.estimate.get_point, range(1 + self.estimate.tie_count))
        first, *others = (self.base.extended(point).law(self.methods.truth) for point in points)
        return not self.methods.estimate.rest.has_kink and not all(
            _have_same_cdf(first, other, 1e-4) for other in others
        )

    def require_unique_estimate(self) -> None:
        if self.has_data and self.methods.estimate.rest.ranges and self._has_tied_estimates:
            raise Unable("the likelihood has several equally high maxima, which give different laws")

    def require_possible_data(self) -> None:
        """Raise DataError if the data lie outside the support at every value of the parameters."""
        problem = self.methods.problem
        if not self.has_data or not problem.support_moves:
            return
        for gap in problem.objective(problem.data).gaps:
            where = problem.glossary.where(gap)
            if is_fixed(gap, self.values, where) and (value := evaluate(gap, self.values, where)) < 0:
                raise DataError(
                    f"the data are impossible at every value of the parameters: the supports need {say(gap >= 0)}, "
                    f"and {say(gap)} is {value:.6g}"
                )

    @cached_property
    def assessor(self) -> Assessor:
        names = self.methods.problem.parameters
        truth = {x: float(self._some_point.scalars[x.name]) for x in names} if self.truth is None else self.truth
        return Assessor(self.methods, self.base, truth, self.level)

    def rule(self, level: float | None = None) -> Rule:
        return partial(RULES[self.interval], level=level or self.level)

    def require_proper(self, law: PredictiveLaw) -> None:
        where = self.methods.problem.glossary.where(law.condition)
        if not is_met(self.methods.problem.model, law.condition, self.values, where):
            raise Improper("it has finite mass only when ", law.condition)
        if not self.has_data:
            return
        z, predictor = law.variable, law.predictor
        if not np.isnan(point := self.base.find_boundary_points(predictor)[0]):
            raise NotApplicable(
                "it needs an interior maximum, and for these data the joint density has none at ", z, f" = {point:.6g}"
            )
        table = self.base.law(predictor)
        if table.diverges[0]:
            if not predictor.free and self._is_mass_infinite(predictor):
                raise Improper("its mass in ", z, " is infinite for these data")
            raise Unable("its mass did not converge numerically for these data, and may be infinite")
        if not table.proper[0]:
            raise Unable("its density is degenerate for these data, or too sharp for floating point")

    def _is_mass_infinite(self, predictor: Predictor) -> bool:
        """Return whether the kernel for these data is shown to be infinite at a count or too heavy at an end."""
        problem = self.methods.problem
        if predictor.parts.has(sp.Sum):
            return False
        names = predictor.parts.free_symbols - {problem.z}
        numbers = {x: sp.Rational(repr(float(self.base.value(x)[0]))) for x in names}
        log, bounds = predictor.log.xreplace(numbers), Bounds(*(end.xreplace(numbers) for end in predictor.bounds))
        if problem.future.discrete:
            kernel = self.base.function(predictor.log, problem.z)
            ends = np.array([float(end) for end in bounds if end.is_finite])
            if (kernel(np.zeros(len(ends), int), ends) == np.inf).any():
                return True
            # The integral test, for the upper tail alone.
            x = sp.Dummy("x", positive=True)
            with suppress(Unable):
                return (
                    bounds.high is sp.oo
                    and integrable_at(sp.exp(log.xreplace({problem.z: x})), x, sp.oo, -1, ()) is sp.false
                )
            return False
        with suppress(Unable):
            return has_light_ends(log, problem.z, bounds, ()) is sp.false
        return False

    def region(self, predictor: Predictor, level: float | None = None) -> Region:
        kind = int if self.methods.problem.future.discrete else float
        return region_of(self.rule(level)(self.base.law(predictor)), level or self.level, kind)

    def covers(self, predictor: Predictor) -> float | None:
        return None if self.truth is None else float(self.assessor.covers(self.base, predictor, self.rule())[0])

    def coverage(self, predictor: Predictor, level: float | None = None) -> Coverage | None:
        """None if it depends on parameters for which there are no values."""
        coverage = self.assessor.assess(predictor, self.rule(level), at_any_truth=self.truth is None)
        return (
            coverage if self.has_data or not coverage else replace(coverage, partial_level=None, partial_guarantee=None)
        )

    def guaranteed(self, predictor: Predictor, guarantee: float) -> Guaranteed:
        """The guarantee rises with the nominal level, which is searched on the scale of log odds."""
        reached: dict[float, Coverage] = {}

        def surplus(log_odds: Array) -> Array:
            level = float(1 / (1 + np.exp(-log_odds)))
            if (coverage := self.coverage(predictor, level)) is None:
                raise Unable("the guarantee depends on the parameters; give them with --truth")
            if coverage.guarantee.value >= guarantee - _SAME:
                reached[level] = coverage
            return np.asarray(coverage.guarantee.value - guarantee)

        start = np.log(self.level / (1 - self.level))
        step = 1.5 if surplus(start) < 0 else -1.5
        while surplus(start + step) * step < 0 and abs(start) < _WIDEST_LOG_ODDS:
            start += step
        find_roots(surplus, start, start + step, 1e-6)
        if not reached:
            raise Unable("no region of this method has that guarantee")
        level = min(reached)
        region = self.region(predictor, level) if self.has_data else Region((), level, True)
        return Guaranteed(region, reached[level])

    def agree(self, first: Predictor, second: Predictor) -> bool:
        """Whether two laws have one distribution function for these data."""
        return _have_same_cdf(self.base.law(first), self.base.law(second), _SAME)


def _have_same_cdf(one: NumericLaw, other: NumericLaw, tolerance: float) -> bool:
    rows = np.zeros(7, int)
    points = one.quantile(rows, np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]))
    is_proper = one.proper[0] and other.proper[0]
    return bool(is_proper and abs(one.cdf(rows, points) - other.cdf(rows, points)).max() < tolerance)
