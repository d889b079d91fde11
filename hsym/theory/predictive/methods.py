"""The predictive likelihoods of Bjørnstad (1990) and Meng (2009, section 7.5), each as a law of the future value."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds, name_of
from hsym.symbolic.algebra import factor, is_zero, shortest
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.kernels import log_mass
from hsym.symbolic.logs import log_of
from hsym.symbolic.signs import implies, sign
from hsym.symbolic.sums import depends_on, substitute, total
from hsym.theory.predictive.elimination import Maximum, at, has_light_ends, integrate, maximise
from hsym.theory.predictive.group import Group, find_group
from hsym.theory.predictive.laws import (
    InteriorRequirement,
    NamedLaw,
    PredictiveLaw,
    Predictor,
    kernel_of,
    normalised,
    predictor_of,
    product_of,
)
from hsym.theory.predictive.problem import Extreme, Improper, NotApplicable, Problem
from hsym.theory.predictive.sufficiency import PerUnit, Sufficient, law_of_extremes, law_of_total, sufficient_statistic

_RELATIVE_GAP, _GAP_AT_ZERO = sp.Rational(1, 10**15), sp.Rational(1, 10**100)

Coordinates = Sequence[sp.Expr]
"""A scale of the parameters: one function of them for each."""


@dataclass(frozen=True, eq=False)
class Methods:
    """Each method raises NotApplicable, Improper or Unable where it has no law to give."""

    problem: Problem

    @cached_property
    def group(self) -> Group | None:
        return find_group(self.problem)

    @cached_property
    def sufficient(self) -> Sufficient:
        return sufficient_statistic(self.problem)

    @cached_property
    def stated_scale(self) -> Coordinates:
        scales = ((x, self.problem.model.scale_of(x)) for x in self.problem.parameters)
        return [scale.forward[scale.old.index(x)] if scale else x for x, scale in scales]

    @cached_property
    def estimate(self) -> Maximum:
        """From the data alone."""
        problem = self.problem
        objective = problem.objective(problem.data)
        if problem.has_future(objective.log):
            inside = (*objective.inside, *problem.glossary.facts)
            marginal = log_mass(problem.joint.log, problem.z, problem.future.bounds, inside, problem.future.discrete)
            return maximise(replace(objective, log=marginal.value))
        return problem.maximise_units(problem.data)

    @property
    def may_have_many_estimates(self) -> bool:
        return not self.estimate.is_unique or self.estimate.rest.has_kink

    @cached_property
    def truth(self) -> Predictor:
        """The law of the future value given the data and the parameters."""
        problem = self.problem
        parts = sp.Add.make_args(problem.joint.log if not problem.is_independent else problem.future.log_density)
        return Predictor(sp.Add(*(part for part in parts if depends_on(part, problem.z))), problem.future.bounds)

    def plug_in(self) -> PredictiveLaw:
        problem, (rest, point, _, _) = self.problem, self.estimate
        future, law = problem.future, problem.model.latent[0]
        bounds = Bounds(*(shortest(at(end, point)) for end in future.bounds))
        if rest.ranges:
            predictor = predictor_of(problem, at(self.truth.log, point), rest, maximised=True)
            return PredictiveLaw(problem.z, replace(predictor, bounds=bounds))
        predictor = Predictor(kernel_of(problem, at(self.truth.log, point), bounds), bounds)
        if not law.family or not law.normalised or any(problem.has_future(unit.log_density) for unit in problem.data):
            return normalised(problem, predictor)
        short = {x: problem.abbreviated(value, f"{x.name}hat") for x, value in point.items()}
        named = NamedLaw(law.family, problem.z, {key: shortest(at(value, short)) for key, value in law.arguments})
        if future.discrete:
            inside = {x: _just_inside(value, problem.parameters[x]) for x, value in point.items()}
            predictor = Predictor(substitute(self.truth.log, inside), bounds)
        return PredictiveLaw(problem.z, predictor, sp.true, product_of(at(law.log_density, short)), named, True)

    def profile(self) -> PredictiveLaw:
        return self._adjusted(sp.S.Zero)

    def h(self, scale: Coordinates) -> PredictiveLaw:
        return self._adjusted(self._log_jacobian(scale) - self._log_information / 2, self._interior)

    def modified(self) -> PredictiveLaw:
        problem = self._continuous()
        if not problem.is_independent:
            raise NotApplicable("it is set up for independent, uncensored observations")
        log_information = self._log_information
        scores = [[derivative(unit.log_density, x) for unit in problem.units] for x in problem.parameters]
        rows = [
            tuple(shortest(derivative(s, unit.variable)) for s, unit in zip(row, problem.units, strict=True))
            for row in scores
        ]
        return self._adjusted((log_information - self._log_determinant(rows, rows)) / 2, self._interior)

    def conditional(self) -> PredictiveLaw:
        return self._adjusted(self._log_conditional_factor)

    def invariant(self) -> PredictiveLaw:
        self._continuous()
        rows = self._statistic_slopes
        return self._adjusted(self._log_conditional_factor - self._log_determinant(rows, rows) / 2)

    def posterior(self, scale: Coordinates) -> PredictiveLaw:
        return _averaged(self.problem, self._log_jacobian(scale))

    def pivotal(self) -> PredictiveLaw:
        return self._pivotal

    @cached_property
    def _pivotal(self) -> PredictiveLaw:
        if self.problem.future.discrete:
            raise NotApplicable("a count has no exact pivot")
        if self.group is None:
            raise NotApplicable("no transformation was found under which the parameters are locations and a scale")
        group = self.group
        law = _averaged(group.problem, -sp.log(group.s))
        is_renamed = group.is_whole and all(x.is_Symbol for x in (*group.locations.values(), *group.scale.values()))
        # In the declared names, a numeric law is seen to be the posterior that it equals.
        return self.posterior(group.coordinates) if law.predictor.free and is_renamed else law

    def _continuous(self) -> Problem:
        if any(unit.discrete for unit in self.problem.units):
            raise NotApplicable("it differentiates in the observations, which are counts")
        return self.problem

    def _adjusted(self, log_factor: sp.Expr, interior: InteriorRequirement | None = None) -> PredictiveLaw:
        """The profile likelihood times a factor, which is taken at the joint maximum."""
        rest, point, _, _ = self.problem.joint_maximum
        predictor = predictor_of(self.problem, rest.log + at(log_factor, point), rest, maximised=True)
        return normalised(self.problem, replace(predictor, interior=interior))

    @cached_property
    def _interior(self) -> InteriorRequirement | None:
        """None if the joint maximum is interior for almost all data."""
        problem, (rest, point, _, _) = self.problem, self.problem.joint_maximum
        has_counts = any(unit.discrete for unit in problem.units)
        margins = []
        for x, value in point.items():
            low, high = (at(end, point) for end in problem.joint.ranges[x])
            if (has_counts or value.has(sp.Max, sp.Min)) and not depends_on(sp.Tuple(value, low, high), *rest.ranges):
                gaps = (factor(gap) for gap in (value - low, high - value) if not gap.has(sp.oo, -sp.oo))
                margins += [gap for gap in gaps if sign(gap, problem.given) != 1]
        if not margins and not rest.ranges:
            return None
        return InteriorRequirement(self.profile().predictor, sp.Min(*margins, 1, evaluate=False))

    def _log_jacobian(self, scale: Coordinates) -> sp.Expr:
        slopes = sp.Matrix([[derivative(value, x) for x in self.problem.parameters] for value in scale])
        determinant = factor(slopes.det("berkowitz"))
        side = sign(determinant, self.problem.domain)
        return log_of(side * determinant if side else abs(determinant), self.problem.domain)

    @cached_property
    def information(self) -> tuple[sp.Expr, ...]:
        """Factors of the determinant of the observed information at the joint maximum, on the declared scale."""
        problem = self.problem
        if problem.support_moves:
            raise NotApplicable("the support moves with the parameters, so the maximum may be at an edge")
        if problem.joint.has_kink:
            raise NotApplicable("the density has a kink in the parameters, so the maximum may have no curvature")
        rest, _, curvatures, is_unique = problem.joint_maximum
        if not is_unique or 0 in curvatures:
            raise NotApplicable("the maximum is at an end of the parameters' range, or is not unique")
        hessian = [[-derivative(derivative(rest.log, x), y) for x in rest.ranges] for y in rest.ranges]
        return (*curvatures, sp.Matrix(hessian).det("berkowitz"))

    @property
    def _log_information(self) -> sp.Expr:
        return sp.Add(*map(sp.log, self.information))

    @cached_property
    def _statistic_slopes(self) -> list[PerUnit | Extreme]:
        """The rows of the derivative of the sufficient statistic in the data and the future value."""
        variables = [unit.variable for unit in self.problem.units]
        sums = [tuple(map(derivative, row, variables)) for row in self.sufficient.sums]
        return [*sums, *self.sufficient.extremes]

    @cached_property
    def _log_conditional_factor(self) -> sp.Expr:
        """Minus the log density of the sufficient statistic, which may be taken at any value of the parameters."""
        problem, (sums, extremes), group = self.problem, self.sufficient, self.group
        if not sums:
            return -law_of_extremes(problem, problem.units, [extreme.of_all for extreme in extremes]).log_density
        if group and self.sufficient.dimension == len(problem.parameters) and group.is_whole:
            # The statistic is a point of the group, so its density at the maximum is 1 over the volume element there.
            log_volume = self._log_determinant(self._statistic_slopes, group.moves())
            return log_volume + len(group.locations) * sp.log(group.s.xreplace(group.scale))
        multiples = {factor(term / unit.variable) for term, unit in zip(sums[0], problem.units, strict=True)}
        if self.sufficient.dimension > 1 or len(multiples) > 1:
            raise Unable("the law of the sufficient statistic has no closed form")
        whole = problem.statistics(sp.Add(*(total(unit.variable, unit.loops) for unit in problem.units)))
        return -law_of_total(problem, problem.units, whole).log_density

    def _log_determinant(self, rows: Sequence[PerUnit | Extreme], columns: Sequence[PerUnit | Extreme]) -> sp.Expr:
        """The log size of the determinant of inner products, over all units, of the rows with the columns."""
        matrix = [[self._inner(row, column) for column in columns] for row in rows]
        power = 1 if rows is columns else 2  # a Gram determinant is positive, and any other is squared to be so
        if sp.Matrix(matrix).has(sp.Sum):
            return sp.log(sp.Matrix(matrix).det("berkowitz") ** power) / power
        log = sp.S.Zero
        while matrix:
            lead, *rest = matrix.pop(next((k for k, row in enumerate(matrix) if not is_zero(row[0])), 0))
            if is_zero(lead):
                raise NotApplicable("the determinant in its definition is 0")
            log += sp.log(factor(lead) ** power) / power
            matrix = [[factor(a - first * b / lead) for a, b in zip(row, rest, strict=True)] for first, *row in matrix]
        return log

    def _inner(self, first: PerUnit | Extreme, second: PerUnit | Extreme) -> sp.Expr:
        """An extreme moves with the one value that attains it."""
        problem = self.problem
        if isinstance(second, Extreme):
            return sp.Integer(first == second) if isinstance(first, Extreme) else self._inner(second, first)
        if isinstance(first, Extreme):
            at_extreme = {
                term.xreplace({u.variable: first.of_all}) for term, u in zip(second, problem.units, strict=True)
            }
            if len(at_extreme) > 1:
                raise Unable("the observations are not identically distributed")
            return at_extreme.pop()
        products = (
            total(_without_signs(a * b), unit.loops) for a, b, unit in zip(first, second, problem.units, strict=True)
        )
        return problem.statistics(sp.Add(*products))


def _just_inside(estimate: sp.Expr, bounds: Bounds) -> sp.Expr:
    """Counts can put an estimate on its bound. The law is then a point mass, whose log density is only a limit."""
    for end, pick, side in zip(bounds, (sp.Max, sp.Min), (1, -1), strict=True):
        if end.is_number and end.is_finite:
            estimate = pick(estimate, end + side * (abs(end) * _RELATIVE_GAP or _GAP_AT_ZERO), evaluate=False)
    return estimate


def _without_signs(expr: sp.Expr) -> sp.Expr:
    """So that sign(x)^2 is seen to be 1, and x sign(x) to be |x|."""
    return expr.replace(sp.sign, lambda x: abs(x) / x)


def _require_for_all_futures(problem: Problem, condition: Boolean) -> Boolean:
    """Return when `condition` holds at every count that the future value can take.

    Raises Unable if that cannot be told. For a continuous future value the condition is left to show in the formula.
    """
    if not problem.future.discrete or implies(problem.given, condition):
        return sp.true
    if not hasattr(condition, "gts") or not depends_on(condition, problem.z):
        raise Unable("the condition for convergence is no inequality in the future value")
    direction = sign(derivative(condition.gts - condition.lts, problem.z), problem.given)
    end = problem.fixed_bounds(problem.future)[direction == -1]
    if not direction or end.is_infinite:
        raise Unable("the condition for convergence has no worst case among the future values")
    return condition.xreplace({problem.z: end})


def _averaged(problem: Problem, log_prior: sp.Expr) -> PredictiveLaw:
    varying = [problem.z, *(extreme.of_all for extreme in problem.extremes)]
    observed = {name_of(unit.variable) for unit in problem.data}
    objective = replace(problem.joint, log=problem.joint.log + log_prior)
    rest, condition = integrate(objective, varying, partial(_require_for_all_futures, problem))
    has_covariates = any(name_of(x) not in observed for x in rest.log.atoms(sp.Indexed))
    if condition is not sp.false and has_covariates and problem.can_overflow(rest):
        rest = problem.build_unfactored_objective(problem.units)
        rest = replace(rest, log=rest.log + log_prior)
    if len(rest.ranges) == 1 and condition is not sp.false and not rest.log.has(sp.Sum):
        ((x, bounds),) = rest.ranges.items()
        with suppress(Unable):
            condition &= has_light_ends(rest.log, x, bounds, rest.given) is not sp.false
    if condition is sp.false:
        raise Improper("the integral over the parameters is infinite")
    return normalised(problem, predictor_of(problem, rest.log, rest, maximised=False), condition)


METHODS: Mapping[str, Callable[[Methods], PredictiveLaw]] = {
    "plug-in": Methods.plug_in,
    "profile": Methods.profile,
    "h": lambda methods: methods.h(methods.stated_scale),
    "conditional": Methods.conditional,
    "invariant": Methods.invariant,
    "modified": Methods.modified,
    "posterior": lambda methods: methods.posterior(methods.stated_scale),
    "pivotal": Methods.pivotal,
}
