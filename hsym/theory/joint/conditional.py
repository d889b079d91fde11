"""Bounds on E[|g|^p] given a law's parents, for laws that have no noise independent of their parents."""

from __future__ import annotations

import math
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Law
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.pieces import break_points
from hsym.symbolic.quantifiers import Given
from hsym.symbolic.signs import implies
from hsym.theory.joint.network import Network

_HIGHEST_DEGREE = 3


def mean_given_parents(network: Network, law: Law, expr: sp.Expr) -> tuple[sp.Expr, Boolean]:
    """The value, and the condition under which it is finite."""
    return _mean(law, expr, (*network.around(law), *law.requires))


@lru_cache(maxsize=512)
def _mean(law: Law, expr: sp.Expr, given: Given) -> tuple[sp.Expr, Boolean]:
    from hsym.symbolic.kernels import conditionals, mean

    conditions = []
    for conditional in conditionals(law, given):
        if expr.has(conditional.x):
            expr, condition = mean(expr, *conditional)
            conditions.append(condition)
    return expr, sp.And(*conditions)


def moment_bound(network: Network, law: Law, expr: sp.Expr, power: sp.Rational) -> tuple[sp.Expr, int, Boolean]:
    """A function of the parents whose root of this degree bounds the moment, and the condition for that.

    By Hölder's inequality a moment is at most a weighted geometric mean of the two nearest that are known.
    """
    inside = network.inside(law)
    way = next((way for way in (1, -1) if implies(inside, sp.Ge(way * expr, 0, evaluate=False))), None)
    step = 1 if way else 2
    low = step * math.floor(power / step)
    shares = {low: 1 - (power - low) / step, low + step: (power - low) / step}
    if way and not law.discrete and expr.as_base_exp()[0] in law.variables:
        shares = {power: sp.S.One}
    degree = math.lcm(*(share.q for share in shares.values()))
    try:
        means = [(mean_given_parents(network, law, expr**k), share) for k, share in shares.items() if share]
    except Unable:
        if not law.discrete or expr.is_polynomial(*law.variables):
            raise
        return moment_bound(network, law, _polynomial_bound(network, law, expr), power)
    bound = sp.Mul(*(value ** (share * degree) for (value, _), share in means))
    return bound, degree, sp.And(*(condition for (_, condition), _ in means))


def _polynomial_bound(network: Network, law: Law, expr: sp.Expr) -> sp.Expr:
    """For a function of one count that is continuous from its first value on, by its growth."""
    if len(law.variables) == 1 and network.random(expr) == [law.variable]:
        x, (low, high), given = sp.Dummy("count", positive=True), law.bounds[0], network.around(law)
        smooth = expr.xreplace({law.variable: x})

        def is_bounded(function: sp.Expr, end: sp.Expr, side: int) -> bool:
            return not any(value.has(sp.oo, -sp.oo, sp.nan) for _, value in limit(function, x, end, side, given))

        has_breaks = any(points for _, points in break_points(smooth, x, law.bounds[0], given))
        if low.is_nonnegative and not has_breaks and is_bounded(smooth, low, 1):
            for degree in range(_HIGHEST_DEGREE + 1):
                if is_bounded(smooth / (1 + x) ** degree, high, -1):
                    return (1 + law.variable) ** degree
    raise Unable("a term has no moments in closed form")


def is_bounded(network: Network, law: Law) -> bool:
    ends = sp.Tuple(*(end for bounds in law.bounds for end in bounds))
    if ends.has(sp.oo, -sp.oo) or any(map(network.is_in_chain, network.random(ends))):
        return False
    return all(is_bounded(network, parent) for x in network.random(ends) for parent in network.laws_at(x))
