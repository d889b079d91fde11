"""Parameters removed from a log density one at a time, by maximising or by integrating. What has no closed form stays.

Constraints become nested ranges by Fourier–Motzkin elimination. A parameter is maximised at an end of its range if
the slope has one sign. It is maximised at a lone stationary point if the log density is infinite at both ends: a
density has mass 1, so by Fatou's lemma that infinity is negative for almost all data.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor
from hsym.symbolic.asymptotics import integrable_at, limit
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.kernels import log_mass
from hsym.symbolic.monomials import terms
from hsym.symbolic.signs import implies, sign
from hsym.symbolic.solving import roots
from hsym.symbolic.sums import depends_on, substitute

KINKS = (sp.Abs, sp.Max, sp.Min, sp.Piecewise, sp.sign)


def has_kink_in(log: sp.Expr, *parameters: sp.Symbol) -> bool:
    """Return whether `log` switches at some value of `parameters`. An `if` on the data alone is smooth in them."""
    kinks = log.atoms(*KINKS)
    switches = (sp.Tuple(*(c for _, c in part.args)) if isinstance(part, sp.Piecewise) else part for part in kinks)
    return any(depends_on(switch, *parameters) for switch in switches)


@dataclass(frozen=True)
class Objective:
    log: sp.Expr
    ranges: Mapping[sp.Symbol, Bounds]
    """A parameter's range may depend on those after it."""
    gaps: tuple[sp.Expr, ...]
    """What must be positive for the ranges not to be empty."""
    given: tuple[Boolean, ...]

    @property
    def inside(self) -> tuple[Boolean, ...]:
        within = (bounds.condition(x) for x, bounds in self.ranges.items())
        return (*self.given, *(gap > 0 for gap in self.gaps), *within)

    @property
    def has_kink(self) -> bool:
        return has_kink_in(self.log, *self.ranges)

    def loose(self) -> Iterator[sp.Symbol]:
        """The parameters that no other's range depends on, and that stand outside every sum. Scales come last."""
        held = sp.Tuple(*(end for bounds in self.ranges.values() for end in bounds), *self.log.atoms(sp.Sum))
        return (x for x in sorted(self.ranges, key=lambda x: self.ranges[x] == (0, sp.oo)) if not depends_on(held, x))

    def without(self, x: sp.Symbol, log: sp.Expr) -> Objective:
        ranges = {other: bounds for other, bounds in self.ranges.items() if other != x}
        return replace(self, log=_collected(log, ranges), ranges=ranges)


class Maximum(NamedTuple):
    rest: Objective
    point: Mapping[sp.Symbol, sp.Expr]
    """In terms of the parameters that are left."""
    curvatures: tuple[sp.Expr, ...]
    """Minus the second derivative at each step. Their product is a determinant of the information."""
    is_unique: bool


class Mass(NamedTuple):
    rest: Objective
    condition: Boolean
    """For the integrals to converge."""


def nest(
    log: sp.Expr, bounds: Mapping[sp.Symbol, Bounds], gaps: Sequence[sp.Expr], given: Sequence[Boolean]
) -> Objective:
    """A log density on the parameter values within the bounds at which every gap is positive."""
    declared = [high - low for x, each in bounds.items() for low, high in ((each.low, x), (x, each.high))]
    joint = [c.gts - c.lts for c in given if hasattr(c, "gts") and len(c.free_symbols & set(bounds)) > 1]
    pending = list(dict.fromkeys(gap for gap in (*gaps, *declared, *joint) if not gap.has(sp.oo, -sp.oo)))
    ranges = {}
    for x in bounds:
        own, pending = sp.sift(pending, lambda gap, x=x: depends_on(gap, x), binary=True)
        known = (*(c for c in given if not depends_on(c, x)), *(gap > 0 for gap in pending))
        ranges[x] = narrowed(Bounds(), x, own, known)
        for low in sp.Max.make_args(ranges[x].low):
            gaps = [high - low for high in sp.Min.make_args(ranges[x].high)]
            pending += [gap for gap in gaps if not gap.has(sp.oo, -sp.oo) and not implies(known, gap > 0)]
    return Objective(log, ranges, tuple(pending), tuple(given))


def narrowed(bounds: Bounds, x: sp.Symbol, gaps: Sequence[sp.Expr], given: Sequence[Boolean]) -> Bounds:
    """The part of the bounds on which every gap, a monotone function of x, is positive."""
    ends = {1: [bounds.low], -1: [bounds.high]}
    for gap in gaps:
        slope = derivative(gap, x)
        direction = sign(slope, given)
        crossings = [-gap.xreplace({x: 0}) / slope] if not depends_on(slope, x) else [r.value for r in roots(gap, x)]
        if not direction or len(crossings) != 1:
            raise Unable("a bound of the support is not monotone in the parameters")
        ends[direction].append(crossings[0])
    return Bounds(sp.Max(*_binding(ends[1], 1, given)), sp.Min(*_binding(ends[-1], -1, given)))


def _binding(ends: list[sp.Expr], direction: int, given: Sequence[Boolean]) -> list[sp.Expr]:
    kept = list(dict.fromkeys(end for end in ends if not end.is_infinite)) or ends[:1]
    for end in list(kept):
        if any(other != end and implies(given, direction * (other - end) >= 0) for other in kept):
            kept.remove(end)
    return kept


def _collected(log: sp.Expr, parameters: Mapping[sp.Symbol, Bounds]) -> sp.Expr:
    """One term for each log and each function of the parameters, so that what cancels is seen to."""
    parts = terms(log, lambda part: part.has(sp.log, sp.loggamma, sp.Sum))
    fractions = [
        part for part in parts if part == 1 or any(p.is_Pow and p.exp.is_negative for p in sp.Mul.make_args(part))
    ]
    rational = factor(sp.Add(*(part * parts.pop(part) for part in fractions)))
    plain = terms(rational, lambda part: depends_on(part, *parameters))
    return sp.Add(*(factor(c) * part for part, c in (*parts.items(), *plain.items())))


def at(expr: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Substitute. The bases of roots in a real point are positive, so powers of powers combine."""
    powers = (p for value in point.values() for p in sp.Mul.make_args(value) if p.is_Pow and not p.exp.is_integer)
    stand_ins = {p.base: sp.Dummy(f"base{k}", positive=True) for k, p in enumerate(powers) if not p.base.is_Number}
    plain = {x: sp.Mul(*(_rebased(p, stand_ins) for p in sp.Mul.make_args(value))) for x, value in point.items()}
    return substitute(expr, plain).xreplace({symbol: base for base, symbol in stand_ins.items()})


def _rebased(power: sp.Expr, stand_ins: Mapping[sp.Expr, sp.Symbol]) -> sp.Expr:
    return stand_ins.get(power.base, power.base) ** power.exp if power.is_Pow else power


def is_infinite_at_both_ends(expr: sp.Expr, x: sp.Symbol, bounds: Bounds) -> bool:
    """For values of the other names in general position."""
    others = sorted(sp.Tuple(expr, *bounds).atoms(sp.Sum) | sp.Tuple(expr, *bounds).free_symbols - {x}, key=str)
    generic = {other: sp.Rational(sp.prime(k + 4) ** 3, 317) for k, other in enumerate(others)}
    moving = sp.Add(*(part for part in sp.Add.make_args(expr) if depends_on(part, x))).xreplace(generic)
    ends = zip((end.xreplace(generic) for end in bounds), (1, -1), strict=True)
    return all(value.is_infinite for end, side in ends for _, value in limit(moving, x, end, side))


def has_light_ends(log: sp.Expr, x: sp.Symbol, bounds: Bounds, given: Sequence[Boolean]) -> Boolean:
    """When exp(log) is integrable at both ends, for data in general position.

    Quadrature cannot be trusted with that; it does see a pole inside.
    """
    found = sp.And(
        *(integrable_at(sp.exp(log), x, end, side, given) for end, side in zip(bounds, (1, -1), strict=True))
    )
    return found.replace(sp.Ne, lambda *_: sp.true)


def maximise(objective: Objective) -> Maximum:
    found = Maximum(objective, {}, (), True)
    while step := next(filter(None, (_maximiser(found.rest, x) for x in found.rest.loose())), None):
        x, value, curvature = step
        rest, here = found.rest.without(x, at(found.rest.log, {x: value})), {x: value}
        point = {other: at(each, here) for other, each in found.point.items()} | here
        curvatures = tuple(factor(at(each, here)) for each in (*found.curvatures, curvature))
        found = Maximum(rest, point, curvatures, found.is_unique and depends_on(found.rest.log, x))
    return found


def _maximiser(objective: Objective, x: sp.Symbol) -> tuple[sp.Symbol, sp.Expr, sp.Expr] | None:
    """The parameter, its best value, and minus the second derivative. A flat objective gives the middle."""
    bounds = objective.ranges[x]
    if any(depends_on(part, x) for part in objective.log.atoms(*KINKS)):
        return None
    slope, inside = derivative(objective.log, x), objective.inside
    with suppress(Unable):
        curvature = -derivative(slope, x)
        is_parabola = not depends_on(curvature, x) and (curvature := factor(curvature)) != 0
        if is_parabola and (bounds == Bounds() or sign(curvature, inside) == 1):
            vertex = factor(slope.xreplace({x: 0}) / curvature)
            return x, sp.Min(sp.Max(vertex, bounds.low), bounds.high) if bounds != Bounds() else vertex, curvature
        is_interior = is_infinite_at_both_ends(objective.log, x, bounds)
        if not is_interior and (direction := sign(slope, inside)) is not None:
            value = {-1: bounds.low, 0: (bounds.low + bounds.high) / 2, 1: bounds.high}[direction]
            return None if value.has(sp.oo, -sp.oo, sp.nan) else (x, value, sp.S.Zero)
        if len(found := roots(slope, x, bounds, inside)) == 1:
            value = found[0].value
            if is_interior or (found[0].condition is sp.true and sign(factor(at(curvature, {x: value})), inside) == 1):
                return x, value, curvature
    return None


Quantifier = Callable[[Boolean], Boolean]


def integrate(objective: Objective, varying: Sequence[sp.Symbol], for_all: Quantifier = lambda _: sp.true) -> Mass:
    """`for_all` turns a condition on `varying` names into one that is free of them.

    By default such a condition is left to show in the formula, as the base of a power that must be positive.
    """
    found = Mass(objective, sp.true)
    while found.condition is not sp.false:
        step = next(filter(None, (_mass(found.rest, x, varying, for_all) for x in found.rest.loose())), None)
        if step is None:
            break
        found = Mass(step.rest, found.condition & step.condition)
    return found


def _mass(objective: Objective, x: sp.Symbol, varying: Sequence[sp.Symbol], for_all: Quantifier) -> Mass | None:
    bounds = objective.ranges[x]
    try:
        if not depends_on(objective.log, x) and not sp.Tuple(*bounds).has(sp.oo, -sp.oo):
            return Mass(objective.without(x, objective.log + sp.log(bounds.high - bounds.low)), sp.true)
        value, condition = log_mass(objective.log, x, bounds, objective.inside)
        condition = sp.And(*(for_all(c) if depends_on(c, *varying) else c for c in sp.And.make_args(condition)))
    except Unable:
        return None
    if condition is sp.false:
        return Mass(objective, sp.false)
    rest = objective.without(x, value)
    kept = tidy(condition, objective.given)
    if not depends_on(kept, *rest.ranges):
        return Mass(rest, kept)
    # The inner integral must converge at every value of the other parameters.
    ends = ({other: end} for other, each in rest.ranges.items() for end in each if end.is_number and end.is_finite)
    margins = [c.gts - c.lts for c in sp.And.make_args(kept) if hasattr(c, "gts")]
    fails = any(sign(margin.xreplace(end), objective.given) == -1 for end in ends for margin in margins)
    return Mass(rest, sp.false) if fails else None
