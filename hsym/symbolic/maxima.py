"""The maximum of a function of many coordinates, by profiling them out one at a time.

If each step is a global maximum for all values of the coordinates that remain, so is the end result. A family
v[i] is one step, where the function is a sum of one term for each element. When no step is left, a ratio of two
positive coordinates is tried in place of one of them, as for variance components.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Literal

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Bounds
from hsym.symbolic.algebra import shortest, size
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.blocks import Axis
from hsym.symbolic.conditions import tidy
from hsym.symbolic.constraints import Constraint, narrowed
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.logs import split_logs
from hsym.symbolic.peaks import Peak, is_beyond_solving, peaks, poles
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on, substitute, total
from hsym.symbolic.units import unit_of

Kind = Literal["global", "local", "boundary", "none"]
_LONGEST_ROOT = 150
_MOST_HEDGED = 3
"""Each peak that holds only for some values of the other coordinates doubles the cases."""
_POSITIVE = Bounds(sp.S.Zero, sp.oo)
_NOT_FINITE = (sp.oo, -sp.oo, sp.zoo, sp.nan)


@dataclass(frozen=True)
class Maximum:
    value: sp.Expr | None
    """Of the function at the point; where the kind is "none", its limit on the way to the point, if known."""
    kind: Kind = "global"
    """"boundary" is a global maximum at an end, and "none" means that the function rises towards an end for ever."""
    point: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    stages: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    """The same point, with each coordinate in terms of those before it. The first may be a ratio of two."""
    left: tuple[Axis, ...] = ()
    """Coordinates with no closed form. The value and the point are then functions of them."""
    flat: tuple[tuple[sp.Expr, Bounds], ...] = ()
    """Coordinates in which the function is constant, with their ranges."""
    ends: tuple[sp.Expr, ...] = ()
    """Coordinates that are at an end of their range."""
    pivots: tuple[tuple[Axis, sp.Expr], ...] = ()
    """The successive profiles' second derivatives, negated. Their product is the determinant of -Hessian."""
    feasible_when: Boolean = sp.true
    """The condition for the constraints to leave the coordinates any value at all."""

    def log_determinant(self, given: Sequence[Boolean]) -> sp.Expr:
        at_point = ((axis, shortest(substitute(pivot, self.point))) for axis, pivot in self.pivots)
        return sp.Add(*(total(split_logs(sp.log(pivot), given, fully=True), axis.loops) for axis, pivot in at_point))


@dataclass(frozen=True)
class Problem:
    """What is to be maximised. `reduce` is applied to each profile, and may name its sums."""

    objective: sp.Expr
    axes: tuple[Axis, ...]
    bounds: Mapping[sp.Expr, Bounds]
    given: tuple[Boolean, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    reduce: Callable[[sp.Expr], sp.Expr] = lambda expr: expr


def maximise(problem: Problem) -> Cases[Maximum]:
    """The cases need not cover everything. A condition with a free index must hold for every element."""
    return Cases(tuple(_maximise(replace(problem, objective=problem.reduce(problem.objective)))))


def _maximise(problem: Problem) -> list[tuple[Boolean, Maximum]]:
    hedged = []
    for axis in _in_order(problem.axes):
        with suppress(Unable):
            step = _Step(problem, axis)
            if step.is_settled:
                return list(step.branches())
            hedged += [step] * (len(problem.axes) <= _MOST_HEDGED)
    if hedged and not any(axis.loops for axis in problem.axes):
        # A hedged step is of use only if all the other coordinates then have closed forms.
        hedged *= not any(is_beyond_solving(derivative(problem.objective, x), x) for x, _ in problem.axes)
    for attempt in (*(step.relaxed for step in hedged), lambda: _by_ratio(problem), *(s.local for s in hedged)):
        with suppress(Unable):
            return attempt()
    unsolved = [axis.symbol for axis in problem.axes]
    feasible_when = sp.And(*(c.closed for c in problem.constraints if not depends_on(c.condition, *unsolved)))
    return [(sp.true, Maximum(problem.objective, left=problem.axes, feasible_when=feasible_when))]


def _in_order(axes: Sequence[Axis]) -> list[Axis]:
    """Inner families before outer ones, since profiling a shared coordinate would tie their elements together."""
    depth = max((len(axis.loops) for axis in axes), default=0)
    return [axis for axis in reversed(axes) if len(axis.loops) == depth and not axis.symbol.is_integer]


class _Step:
    """The profile over one axis."""

    def __init__(self, problem: Problem, axis: Axis) -> None:
        self.problem, self.axis, self.x = problem, axis, axis.symbol
        self.others = tuple(other for other in problem.axes if other != axis)
        self.rest, self.unit = unit_of(problem.objective, axis)
        self.bounds, self.constraints = narrowed(
            problem.constraints, axis, problem.bounds[self.x], problem.given, problem.reduce
        )
        self.peaks = peaks(self.unit, self.x, self.bounds, problem.given)
        if size(self.peaks[0].place) > _LONGEST_ROOT:
            raise Unable(f"the closed form of {to_text(self.x)} is too long to be of use")

    @property
    def is_settled(self) -> bool:
        """Whether the kind of peak is the same for all values of the other coordinates."""
        return not any(self._moves(peak.condition) for peak in self.peaks)

    def _moves(self, expr: sp.Basic) -> bool:
        return depends_on(expr, *(other.symbol for other in self.others))

    def branches(self) -> Iterator[tuple[Boolean, Maximum]]:
        # Elements of a family may each meet a different condition, so only the first, interior, case is kept.
        for peak in self.peaks[: 1 if self.axis.loops else None]:
            yield from self._after(peak)

    def local(self) -> list[tuple[Boolean, Maximum]]:
        """An interior peak that exists only for some values of the others still leads to a local maximum."""
        peak = self.peaks[0]
        found = self._after(peak._replace(kind="local")) if peak.kind in ("global", "local") else []
        if not (found := [(when, maximum) for when, maximum in found if not maximum.left]):
            raise Unable(f"no local maximum was found in {to_text(self.x)}")
        return found

    def relaxed(self) -> list[tuple[Boolean, Maximum]]:
        """If the peak is still the global one beyond its bound, the maximum is there or else on that bound."""
        peak, *beyond = self.peaks
        given, slope = self.problem.given, derivative(self.unit, self.x)
        inside = (*given, self.bounds.condition(self.x))
        passable = all(
            not depends_on(derivative(pole, self.x), self.x)
            and sign(shortest(substitute(pole, {self.x: peak.place})), given) == sign(pole, inside)
            for pole in poles(slope, self.x)
        )
        if self.axis.loops or peak.kind != "global" or [p.kind for p in beyond] != ["end"] or not passable:
            raise Unable(f"the peak in {to_text(self.x)} cannot be followed beyond its bound")
        free, bound = (self._after(each._replace(condition=sp.true)) for each in (peak, beyond[0]))
        if any(maximum.left or maximum.kind not in ("global", "boundary") for _, maximum in free + bound):
            raise Unable("the other coordinates have no global maximum in closed form")
        feasible = [(tidy(when & self._at(peak.condition, maximum), given), maximum) for when, maximum in free]
        if any(_depends_on_flat(when, maximum) for when, maximum in feasible):
            return [self._narrow_flat(when, maximum) for when, maximum in feasible]
        outside = sp.Or(*(when for when, _ in free)) & ~sp.Or(*(when for when, _ in feasible))
        found = feasible + [(tidy(outside & when, given), maximum) for when, maximum in bound]
        return [(when, maximum) for when, maximum in found if when is not sp.false]

    def _after(self, peak: Peak) -> list[tuple[Boolean, Maximum]]:
        given = self.problem.given if self._moves(peak.condition) else (*self.problem.given, peak.condition)
        found = []
        for when, unit in self._unit_at(peak, given):
            case = (
                peak._replace(condition=tidy(peak.condition & when, self.problem.given))
                if when is not sp.true
                else peak
            )
            if peak.kind == "end" and (unit is None or sp.Tuple(unit, peak.place).has(*_NOT_FINITE)):
                value = unit if unit is None or unit.has(*_NOT_FINITE) else self.rest + total(unit, self.axis.loops)
                found.append((case.condition, Maximum(value, "none", {self.x: peak.place}, ends=(self.x,))))
            else:
                found += self._with_the_others(case, unit, (*given, when))
        return found

    def _with_the_others(
        self, peak: Peak, unit: sp.Expr, given: tuple[Boolean, ...]
    ) -> Iterator[tuple[Boolean, Maximum]]:
        profile = self.problem.reduce(self.rest + total(unit, self.axis.loops))
        rest = replace(self.problem, objective=profile, axes=self.others, given=given, constraints=self.constraints)
        for when, inner in _maximise(rest):
            if peak.kind == "local" and (inner.kind == "none" or inner.ends):
                continue
            condition = when & peak.condition if inner.kind == "none" else when & self._at(peak.condition, inner)
            if (condition := tidy(condition, self.problem.given)) is not sp.false:
                yield (
                    (condition, inner)
                    if inner.kind == "none"
                    else self._narrow_flat(condition, self._joined(peak, inner))
                )

    def _narrow_flat(self, condition: Boolean, maximum: Maximum) -> tuple[Boolean, Maximum]:
        """Move what `condition` says of a coordinate in which the function is constant into that coordinate's range."""
        if not _depends_on_flat(condition, maximum):
            return condition, maximum
        if len(maximum.flat) > 1:
            raise Unable("the set of maximisers is not an interval")
        ((x, bounds),) = maximum.flat
        parts = [Constraint(part) for part in sp.And.make_args(condition)]
        bounds, remaining = narrowed(parts, Axis(x), bounds, self.problem.given, self.problem.reduce)
        return sp.And(*(each.condition for each in remaining)), replace(maximum, flat=((x, bounds),))

    def _unit_at(self, peak: Peak, given: tuple[Boolean, ...]) -> Cases[sp.Expr | None]:
        """None where it is a limit that was not found."""
        value = self.unit if peak.kind == "flat" else substitute(self.unit, {self.x: peak.place})
        if not sp.Tuple(peak.place, value).has(*_NOT_FINITE):
            return Cases.always(shortest(split_logs(value, given)))
        if peak.kind != "end":
            raise Unable(f"the function has no finite value at its peak in {to_text(self.x)}")
        with suppress(Unable):
            outer = [condition for condition in given if not depends_on(condition, self.x)]
            limits = limit(self.unit, self.x, peak.place, 1 if peak.place == self.bounds.low else -1, outer)
            if len(limits.branches) == 1 or not (self.axis.loops or any(self._moves(when) for when, _ in limits)):
                return limits
        return Cases.always(None)

    def _at(self, expr: sp.Basic, inner: Maximum) -> sp.Basic:
        if not depends_on(expr, *inner.point):
            return expr
        moved = self.problem.reduce(substitute(expr, inner.point))
        return shortest(moved) if isinstance(moved, sp.Expr) else moved

    def _joined(self, peak: Peak, inner: Maximum) -> Maximum:
        if peak.kind == "flat":
            return replace(inner, flat=((self.x, Bounds(*(self._at(end, inner) for end in self.bounds))), *inner.flat))
        point, stages = {**inner.point, self.x: self._at(peak.place, inner)}, {**inner.stages, self.x: peak.place}
        inner = replace(inner, point=point, stages=stages)
        if peak.kind == "end":
            return replace(inner, kind="local" if inner.kind == "local" else "boundary", ends=(self.x, *inner.ends))
        pivot = self.axis, -derivative(derivative(self.unit, self.x), self.x)
        return replace(inner, kind="local" if peak.kind == "local" else inner.kind, pivots=(pivot, *inner.pivots))


def _depends_on_flat(condition: Boolean, maximum: Maximum) -> bool:
    return depends_on(condition, *(x for x, _ in maximum.flat))


def _by_ratio(problem: Problem) -> list[tuple[Boolean, Maximum]]:
    ratio = sp.Symbol("ratio#", positive=True)
    symbols = [axis.symbol for axis in problem.axes]
    if len(symbols) == 2 and ratio not in symbols and not problem.constraints:
        for x, y in permutations([s for s in symbols if s.is_Symbol and problem.bounds[s] == _POSITIVE], 2):
            objective = split_logs(substitute(problem.objective, {y: ratio * x}), problem.given)
            axes, bounds = (Axis(ratio), Axis(x)), {**problem.bounds, ratio: _POSITIVE}
            found = _maximise(replace(problem, objective=objective, axes=axes, bounds=bounds))
            if found := [(when, m) for when, m in found if not m.left and m.kind != "none" and not m.flat]:
                return [(when, _without_ratio(maximum, x, y, ratio)) for when, maximum in found]
    raise Unable("no ratio of coordinates helps")


def _without_ratio(maximum: Maximum, x: sp.Expr, y: sp.Expr, ratio: sp.Expr) -> Maximum:
    point = {x: maximum.point[x], y: maximum.point[ratio] * maximum.point[x]}
    pivots = [(axis, substitute(pivot, {ratio: y / x})) for axis, pivot in maximum.pivots]
    ends = tuple(y if end == ratio else end for end in maximum.ends)
    stages = {**maximum.stages, y: ratio * x}
    return replace(maximum, point=point, stages=stages, pivots=(*pivots, (Axis(y), 1 / x**2)), ends=ends)
