"""The hypotheses of Meng's (2009) Theorem 1, under which the identities depend on the unobservables' law alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law, references
from hsym.symbolic.algebra import factor, is_zero
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.pieces import break_points
from hsym.theory.joint.network import Network

_JUMPS, _KINKS = (sp.Piecewise, sp.sign), (sp.Abs, sp.Max, sp.Min)


class Hypothesis(NamedTuple):
    from_order: int
    holds_when: Boolean
    breach: Prose


def hypotheses(network: Network, order: int) -> Iterator[Hypothesis]:
    """Those that do not hold throughout, but for the one on finite means. Raises Unable where it cannot tell."""
    for law in network.model.latent:
        if law.discrete:
            yield Hypothesis(1, sp.false, say(joined(law.variables), " is discrete, so h has no derivative in it"))
    for law in network.laws:
        movers, names = _movers(network, law), joined(law.variables)
        if moved := _support_movers(network, law, movers):
            yield Hypothesis(1, sp.false, say("the support of ", names, " moves with ", joined(moved)))
        if law.censoring and (moved := [x for x in movers if law.censoring.limit.has(x)]):
            yield Hypothesis(1, sp.false, say("the censoring time of ", names, " moves with ", joined(moved)))
    for law in (law for law in network.laws if not law.discrete):
        movers, highest = _movers(network, law), 1 if law.role == "latent" else order
        for k, condition in enumerate(smoothness(network, law, movers, highest), 1):
            if condition is not sp.true:
                flaw = {1: "a jump", 2: "a kink"}.get(k, f"a jump in its derivative of order {k - 1}")
                causes = joined([x for x in movers if any(part.has(x) for part in _switches(network, law, k))])
                yield Hypothesis(
                    k, condition, say("the density of ", joined(law.variables), f" has {flaw} that moves with ", causes)
                )


def _movers(network: Network, law: Law) -> list[sp.Expr]:
    """What h is differentiated in, besides the law's own variables. An observed law may move with other data."""
    parents = network.parents(law) if law.role == "latent" else network.directions(law)
    drifting = (network.on_scale(x)[1] for x in network.directions(law))
    used = law.inputs | references(sp.Tuple(*drifting, *([law.censoring.limit] if law.censoring else [])))
    return [*(x for x in network.model.parameters if x in used), *parents]


def _support_movers(network: Network, law: Law, movers: list[sp.Expr]) -> list[sp.Expr]:
    """The support is judged on the stated scale."""
    ends = [end for bounds in law.bounds for end in bounds]
    forward = sp.Tuple(*(network.on_scale(x)[1] for x in law.variables))
    if network.has_joint_scale(law):
        return _joint_support_movers(network, law, movers)
    if forward.has(*movers):
        if law.region is not sp.true:
            raise Unable("a scale that uses parameters is not handled on a region that is no rectangle")
        given = network.around(law)
        sides = (
            (g, x, *each)
            for g, x, b in zip(forward, law.variables, law.bounds, strict=True)
            for each in zip(b, (1, -1), strict=True)
        )
        ends = [value for side in sides for _, value in limit(*side, given)]
    finite = [end for end in ends if not end.is_infinite and end.has(*movers)]
    moving = [x for x in movers if any(end.has(x) and not is_zero(derivative(end, x)) for end in finite)]
    return moving or [x for x in movers if law.region.has(x)]


def _joint_support_movers(network: Network, law: Law, movers: list[sp.Expr]) -> list[sp.Expr]:
    forward = sp.Tuple(*(network.on_scale(x)[1] for x in law.variables))
    stated = sp.Tuple(law.region, *(end for bounds in law.bounds for end in bounds))
    if not forward.has(*movers):
        return [x for x in movers if stated.has(x)]
    for chart in network.charts(law):
        values = [factor(g.xreplace(chart.values)) for g in forward]
        if not sp.Tuple(*values, *(sp.Tuple(*bounds) for _, bounds in chart.ranges)).has(*movers):
            return []
        inside = (*network.around(law), *(bounds.condition(t) for t, bounds in chart.ranges))
        faces = ((t, end, side) for t, bounds in chart.ranges for end, side in zip(bounds, (1, -1), strict=True))
        if all(any(all(_is_far(v) for _, v in limit(g, *face, inside)) for g in values) for face in faces):
            return []
    raise Unable(f"could not tell whether the support of {to_text(law.variables)} moves on the stated scale")


def _is_far(value: sp.Expr) -> bool:
    return value.has(sp.oo, -sp.oo)


def _switches(network: Network, law: Law, order: int) -> list[sp.Basic]:
    """What fixes the places where a derivative of an order below this one may jump."""
    kinds = _JUMPS if order == 1 else (*_JUMPS, *_KINKS)
    parts = [part for part in law.log_density.atoms(*kinds) if part.has(*law.variables)]
    places = [rel for part in parts for rel in (part.atoms(sp.Rel) if isinstance(part, sp.Piecewise) else [part])]
    places = [place for place in places if place.has(*law.variables)]
    scaled = law.variables if law.role == "latent" else network.directions(law)
    return [*places, *(network.on_scale(x)[1] for x in scaled if any(place.has(x) for place in places))]


def smoothness(network: Network, law: Law, movers: Sequence[sp.Expr], order: int) -> list[Boolean]:
    """For f, f′, … below this order: the condition that it is continuous at each break point that moves."""
    if not any(part.has(*movers) for part in _switches(network, law, order)):
        return [sp.true] * order
    if len(law.variables) > 1:
        raise Unable("a joint density has a break that moves")
    x, given, forward = law.variable, network.around(law), network.on_scale(law.variable)[1]
    moving = [
        (when, point)
        for when, points in break_points(law.density, x, law.bounds[0], given)
        for point in points
        if _moves(forward.xreplace({x: point}), movers)
    ]
    conditions, function = [], law.density
    for _ in range(order):
        joins = (~when | _is_continuous(function, x, point, (*given, when)) for when, point in moving)
        conditions.append(tidy(network.almost_surely(sp.And(*joins)), network.given))
        function = derivative(function, x)
    return conditions


def _moves(place: sp.Expr, movers: Sequence[sp.Expr]) -> bool:
    return place.has(*movers) and factor(place).has(*movers)


def _is_continuous(function: sp.Expr, x: sp.Expr, point: sp.Expr, given: tuple[Boolean, ...]) -> Boolean:
    below, above = (limit(function, x, point, side, given) for side in (-1, 1))
    return sp.Or(*(one & other & _are_equal(a, b) for one, a in below for other, b in above))


def _are_equal(first: sp.Expr, second: sp.Expr) -> Boolean:
    if _is_far(first) or _is_far(second):
        return sp.true if first == second else sp.false
    return sp.true if is_zero(first - second) else sp.Eq(first - second, 0)
