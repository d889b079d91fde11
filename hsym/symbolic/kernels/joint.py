"""A joint law as a chain of laws in one variable, by integrating its variables out from the last.

That brings the Dirichlet, multinomial and multivariate normal kernels into the table as beta, binomial and normal ones.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds, Law
from hsym.symbolic.kernels.atoms import terms_in
from hsym.symbolic.kernels.integrals import log_mass
from hsym.symbolic.kernels.kernel import Closed, Given
from hsym.symbolic.signs import implies


class Conditional(NamedTuple):
    """The law of one variable given the earlier ones, up to a factor: the last arguments of `mean` and `log_mass`."""

    log_f: sp.Expr
    x: sp.Expr
    bounds: Bounds
    given: Given
    discrete: bool


@lru_cache(maxsize=256)
def conditionals(law: Law, given: Given) -> tuple[Conditional, ...]:
    """The last variable first."""
    log_f, region = law.log_density, [c for c in sp.And.make_args(law.region) if c is not sp.true]
    found: list[Conditional] = []
    for count in range(len(law.variables), 0, -1):
        x, earlier = law.variables[count - 1], zip(law.variables[: count - 1], law.bounds, strict=False)
        facts = (*given, *(each.condition(other, law.discrete) for other, each in earlier))
        bounds, region = _section(x, law.bounds[count - 1], region, facts, law.discrete)
        if found:
            log_f = log_mass(*found[-1]).value
        found.append(Conditional(log_f, x, bounds, (*facts, *region), law.discrete))
    return tuple(found)


def law_log_mass(law: Law, given: Given = ()) -> Closed:
    """The log of the mass of a law's density as it was written."""
    masses = [log_mass(*each) for each in conditionals(law, given)]
    condition = sp.And(*(mass.condition for mass in masses))
    if condition.has(*law.variables):
        raise Unable("the kernel is integrable on a part of its region only")
    return Closed(masses[-1].value, condition)


def _section(x: sp.Expr, box: Bounds, region: list[sp.Basic], given: Given, discrete: bool) -> tuple[Bounds, list]:
    """The bounds of x, and the region that is left for the other variables (Fourier–Motzkin elimination)."""
    (low, high), rest = box, [condition for condition in region if not condition.has(x)]
    for condition in (condition for condition in region if condition.has(x)):
        if discrete and isinstance(condition, sp.Eq) and (slope := (condition.lhs - condition.rhs).diff(x)) in (1, -1):
            value = x - (condition.lhs - condition.rhs) / slope
            others = (
                other.xreplace({x: value})
                for other in (*region, *sp.And.make_args(box.condition(x, True)))
                if other != condition
            )
            return Bounds(value, value), [other for other in others if not implies(given, other)]
        if not isinstance(condition, sp.Le | sp.Ge if discrete else sp.Lt | sp.Gt | sp.Le | sp.Ge):
            raise Unable("the region is not given by inequalities")
        line = terms_in(condition.gts - condition.lts, x)
        slope, constant = line.pop(x, sp.S.Zero), line.pop(sp.S.One, sp.S.Zero)
        if line or not (slope.is_positive or slope.is_negative) or (discrete and abs(slope) != 1):
            raise Unable("the region is not linear")
        if slope.is_positive:
            low = _larger(low, -constant / slope, given)
        else:
            high = -_larger(-high, constant / slope, given)
    is_open = high >= low if discrete else high > low
    return Bounds(low, high), rest if implies(given, is_open) else [*rest, is_open]


def _larger(first: sp.Expr, second: sp.Expr, given: Given) -> sp.Expr:
    for larger, smaller in ((second, first), (first, second)):
        if implies(given, larger >= smaller):
            return larger
    raise Unable("the region has corners that depend on the other variables")
