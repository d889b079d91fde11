"""The inverse of a one-to-one scale, by elimination, and the interval that the new coordinate runs over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.language.printer import scale_text
from hsym.model.model import Bounds, Scale
from hsym.symbolic.algebra import shortest
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.signs import implies, sign
from hsym.symbolic.solving import roots
from hsym.symbolic.sums import depends_on


class Inverse(NamedTuple):
    old: tuple[sp.Expr, ...]
    """The old coordinates in terms of the new."""
    bounds: tuple[Bounds, ...]
    """Of the new coordinates. For a joint scale they are only a box around its range."""


def invert(scale: Scale, bounds: Sequence[Bounds], given: Sequence[Boolean] = ()) -> Inverse:
    """The scale must be one-to-one on the bounds of its old coordinates."""
    old = dict(zip(scale.old, bounds, strict=True))
    inside = (*given, *(each.condition(x) for x, each in old.items()))
    if len(old) == 1:
        new = [_range(scale, bounds[0], inside)]
    else:
        new = [Bounds(sp.S.Zero, sp.oo) if sign(value, inside) == 1 else Bounds() for value in scale.forward]
    inside += tuple(each.condition(v) for v, each in zip(scale.new, new, strict=True))
    solved = _eliminate([value - v for v, value in zip(scale.new, scale.forward, strict=True)], old, inside)
    if solved is None:
        raise Unable(f"the scale {scale_text(scale)} has no inverse in closed form")
    return Inverse(tuple(shortest(solved[x]) for x in scale.old), tuple(new))


def _range(scale: Scale, bounds: Bounds, given: tuple[Boolean, ...]) -> Bounds:
    (x,), (forward,) = scale.old, scale.forward
    outer = tuple(condition for condition in given if not depends_on(condition, x))
    first, last = (_only(limit(forward, x, end, side, outer), scale) for end, side in zip(bounds, (1, -1), strict=True))
    if first is -sp.oo or last is sp.oo or first is sp.oo or last is -sp.oo:
        rising = first is -sp.oo or last is sp.oo
    elif direction := sign(last - first, outer) or sign(derivative(forward, x), given):
        rising = direction == 1
    else:
        return Bounds(sp.Min(first, last), sp.Max(first, last))
    return Bounds(first, last) if rising else Bounds(last, first)


def _only(cases: Cases[sp.Expr], scale: Scale) -> sp.Expr:
    values = {value for _, value in cases}
    if len(values) != 1:
        raise Unable(f"the range of the scale {scale_text(scale)} changes in kind with the parameters")
    return values.pop()


def _eliminate(
    equations: list[sp.Expr], unknowns: dict[sp.Expr, Bounds], given: tuple[Boolean, ...]
) -> dict[sp.Expr, sp.Expr] | None:
    """The solution of a system that is known to have exactly one."""
    if not equations:
        return {}
    for place, equation in enumerate(equations):
        for x, bounds in unknowns.items():
            try:
                found = roots(equation, x, bounds, given)
            except Unable:
                continue
            certain = [root for root in found if len(found) == 1 or implies(given, root.condition)]
            if len(certain) != 1:
                continue
            rest = [other.xreplace({x: certain[0].value}) for other in equations[:place] + equations[place + 1 :]]
            others = {other: each for other, each in unknowns.items() if other != x}
            if (solved := _eliminate(rest, others, given)) is not None:
                return {**solved, x: certain[0].value.xreplace(solved)}
    return None
