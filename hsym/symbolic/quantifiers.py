"""When a condition holds for almost every value of a variable.

An equation holds on a null set unless it is an identity. An inequality a·φ(x) + b > 0 with φ monotone holds throughout
when it holds at both ends of the range of φ.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factors
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.pieces import direction
from hsym.symbolic.signs import implies, sign

Given = tuple[Boolean, ...]
Ranges = Sequence[tuple[sp.Expr, Bounds]]


def almost_everywhere(condition: Boolean, ranges: Ranges, given: Given) -> Boolean:
    """The condition on the other symbols. The bounds of a variable may use those before it."""
    for count in range(len(ranges), 0, -1):
        x, bounds = ranges[count - 1]
        if condition.has(x):
            condition = _for_all(sp.to_nnf(condition, simplify=False), x, bounds, within(ranges[: count - 1], given))
    return condition


def within(ranges: Ranges, given: Given) -> Given:
    return (*given, *(bounds.condition(x, closed=bool(x.is_integer)) for x, bounds in ranges))


def pinned(condition: Boolean) -> dict[sp.Expr, sp.Expr]:
    """The symbols that a conjunction sets equal to something."""
    equations = (part for part in sp.And.make_args(condition) if isinstance(part, sp.Eq))
    return {each.lhs: each.rhs for each in equations if each.lhs.is_Symbol or each.lhs.is_Indexed}


def _for_all(condition: Boolean, x: sp.Expr, bounds: Bounds, given: Given) -> Boolean:
    if not condition.has(x):
        return condition
    if isinstance(condition, sp.And):
        return sp.And(*(_for_all(part, x, bounds, given) for part in condition.args))
    if implies(within([(x, bounds)], given), condition):
        return sp.true
    if isinstance(condition, sp.Or):
        if sum(_has_inequality(part, x) for part in condition.args) > 1:
            raise Unable(f"could not tell when {to_text(condition)} for every {to_text(x)}")
        return sp.Or(*(_for_all(part, x, bounds, given) for part in condition.args))
    if x.is_integer:
        raise Unable(f"could not tell when {to_text(condition)} for every whole {to_text(x)}")
    if isinstance(condition, sp.Eq | sp.Ne):
        vanishes = _vanishes(condition.lhs - condition.rhs, x, given)
        return vanishes if isinstance(condition, sp.Eq) else ~vanishes
    return _stays_positive(condition.gts - condition.lts, isinstance(condition, sp.Gt | sp.Lt), x, bounds, given)


def _has_inequality(condition: Boolean, x: sp.Expr) -> bool:
    return any(part.has(x) for part in condition.atoms(sp.Gt, sp.Ge, sp.Lt, sp.Le))


def _coefficients(expr: sp.Expr, x: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    found: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(sp.expand(expr, power_base=False, log=False)):
        coefficient, function = term.as_independent(x, as_Add=False)
        found[function] = found.get(function, sp.S.Zero) + coefficient
    return found


def _vanishes(expr: sp.Expr, x: sp.Expr, given: Given) -> Boolean:
    """The condition that the expression is zero whatever x is."""
    ways = []
    for part in (base for base, exponent in factors(expr)[1] if exponent > 0):
        coefficients = _coefficients(part, x)
        if not _are_independent(list(coefficients), x, given):
            raise Unable(f"could not tell when {to_text(part)} is zero for every {to_text(x)}")
        ways.append(sp.And(*(sp.Eq(coefficient, 0) for coefficient in coefficients.values())))
    return sp.Or(*ways)


def _are_independent(functions: list[sp.Expr], x: sp.Expr, given: Given) -> bool:
    """Different monomials are, unless the parameters can make two of them the same."""
    if not any(function.free_symbols - x.free_symbols for function in functions):
        return True
    degrees = [sp.powsimp(x * derivative(function, x) / function) for function in functions]
    return all(not (a - b).has(x) and sign(a - b, given) in (1, -1) for a, b in combinations(degrees, 2))


def _stays_positive(expr: sp.Expr, strict: bool, x: sp.Expr, bounds: Bounds, given: Given) -> Boolean:
    coefficients = _coefficients(expr, x)
    level = coefficients.pop(sp.S.One, sp.S.Zero)
    if len(coefficients) != 1:
        raise Unable(f"could not tell when {to_text(expr)} is positive for every {to_text(x)}")
    ((function, slope),) = coefficients.items()
    if function.is_Pow and function.base == x and function.exp.is_even and bounds == Bounds():
        bounds = Bounds(sp.S.Zero, sp.oo)
    if any(way == 0 for _, way in direction(function, x, bounds, given)):
        raise Unable(f"{to_text(function)} is not monotone")
    at_ends = [
        sp.Or(*(when & _is_nonnegative(slope, value, level) for when, value in limit(function, x, end, side, given)))
        for end, side in zip(bounds, (1, -1), strict=True)
    ]
    return sp.And(*at_ends, sp.Ne(slope, 0) | (level > 0) if strict else sp.true)


def _is_nonnegative(slope: sp.Expr, value: sp.Expr, level: sp.Expr) -> Boolean:
    if value.is_infinite:
        return (slope * sp.sign(value) > 0) | (sp.Eq(slope, 0) & (level >= 0))
    return slope * value + level >= 0
