"""Intervals in closed form, where a tail of the predictive law is elementary and can be solved for its end."""

from __future__ import annotations

from contextlib import suppress

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.functions import probit
from hsym.model.model import Bounds
from hsym.symbolic.algebra import is_zero, shortest
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.kernels import log_mass
from hsym.symbolic.signs import implies
from hsym.symbolic.solving import roots
from hsym.theory.predictive.answer import IntervalFormula
from hsym.theory.predictive.laws import PredictiveLaw
from hsym.theory.predictive.problem import Problem


def interval_formula(problem: Problem, law: PredictiveLaw, level: sp.Expr, interval: str) -> IntervalFormula | None:
    if law.density is None or problem.future.discrete:
        return None
    facts = (fact for fact in problem.given if not problem.has_future(fact))
    given = tuple(c for c in (*facts, law.condition, level > 0, level < 1) if c is not sp.true)
    with suppress(Unable):
        tails = (
            _highest_density_tails(problem, law, 1 - level, given)
            if interval == "highest-density"
            else ((1 - level) / 2,) * 2
        )
        (low, first), (high, second) = (_end(problem, law, side, tail, given) for side, tail in enumerate(tails))
        return IntervalFormula(
            Bounds(low, high), tidy(first & second, given), _limit(problem, Bounds(low, high), given)
        )
    return None


def _pieces(problem: Problem, law: PredictiveLaw) -> list[tuple[sp.Expr, Bounds]]:
    """The log kernel and its range below the data's extremes, and then above them."""
    z, (low, high), log = problem.z, law.predictor.bounds, law.predictor.log
    switches = [part for part in log.atoms(sp.Max, sp.Min) if z in part.args]
    if not switches:
        return [(log, Bounds(low, high))] * 2
    edges = [extreme.of_data for extreme in problem.extremes]
    below, above = (
        log.xreplace({part: z if isinstance(part, kind) else part.func(*(set(part.args) - {z})) for part in switches})
        for kind in (sp.Min, sp.Max)
    )
    return [(below, Bounds(low, edges[0])), (above, Bounds(edges[-1], high))]


def _highest_density_tails(
    problem: Problem, law: PredictiveLaw, alpha: sp.Expr, given: tuple[Boolean, ...]
) -> tuple[sp.Expr, sp.Expr]:
    """A falling density leaves out its upper tail, and a normal one leaves out both alike."""
    z = problem.z
    slopes = [(derivative(log, z), (*given, bounds.condition(z))) for log, bounds in _pieces(problem, law)]
    if all(implies(inside, sp.Le(slope, 0, evaluate=False)) for slope, inside in slopes) and slopes[-1][0] != 0:
        return sp.S.Zero, alpha
    if law.predictor.bounds == Bounds() and is_zero(derivative(derivative(slopes[0][0], z), z)):
        return alpha / 2, alpha / 2
    raise Unable("the ends of equal density have no closed form")


def _end(
    problem: Problem, law: PredictiveLaw, side: int, tail: sp.Expr, given: tuple[Boolean, ...]
) -> tuple[sp.Expr, Boolean]:
    z, whole = problem.z, law.predictor.bounds
    if tail == 0:
        return whole[side], sp.true
    log, bounds = _pieces(problem, law)[side]
    c = sp.Dummy("c", **z.assumptions0)
    beyond = Bounds(c, whole.high) if side else Bounds(whole.low, c)
    part = log_mass(log, z, beyond, (*given, bounds.condition(c))).value
    found = roots(part - log_mass(law.predictor.log, z, whole, given).value - sp.log(tail), c, bounds, given)
    if len(found) != 1:
        raise Unable("the tail cannot be solved for its end")
    value = found[0].value.replace(probit, lambda p: -probit(1 - p) if p.is_number and p < sp.S.Half else probit(p))
    return sp.factor_terms(value), sp.true if bounds == whole else found[0].condition


def _limit(problem: Problem, ends: Bounds, given: tuple[Boolean, ...]) -> Bounds | None:
    """Only means keep their size as the sample grows, so a formula with other statistics has no limit here."""
    sizes = [item.symbol for item in problem.model.fixed if item.role == "size" and sp.Tuple(*ends).has(item.symbol)]
    if len(sizes) != 1 or any(not value.has(1 / sizes[0]) for _, value in problem.glossary.where(*ends)):
        return None
    with suppress(Unable):
        limits = [{value for _, value in limit(end, sizes[0], sp.oo, given=given)} for end in ends]
        if all(len(each) == 1 for each in limits):
            return Bounds(*(_with_numbers_joined(shortest(each.pop())) for each in limits))
    return None


def _with_numbers_joined(expr: sp.Expr) -> sp.Expr:
    """log(2) + log(5) as log(10): the limit was taken with logs of primes."""
    return sp.factor_terms(expr).replace(lambda part: part.is_Add and part.is_number, sp.logcombine)
