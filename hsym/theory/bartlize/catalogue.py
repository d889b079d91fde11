"""Scales worth trying, plainest first, built from the support and from the density's ends and break points.

A finite end is sent to infinity, where an integrable density has no boundary term. A break point inside is stretched
by a signed root until the density is flat there. An oscillating end is stretched until its waves are long.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from hsym.errors import Unable
from hsym.model.functions import logit, probit
from hsym.model.model import Bounds, Law
from hsym.symbolic.algebra import shortest
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.logs import split_logs
from hsym.symbolic.pieces import break_points
from hsym.symbolic.quantifiers import Ranges
from hsym.symbolic.signs import sign
from hsym.theory.joint.network import Network


def scalar_scales(network: Network, law: Law, order: int) -> Iterator[sp.Expr]:
    x, bounds = law.variable, law.bounds[0]
    yield x
    onto_line = list(_onto_line(x, bounds, _has_power_tail(network, law)))
    yield from onto_line
    line = onto_line[0] if onto_line else x
    for points in _breaks(network, law):
        offsets = [line - line.xreplace({x: point}) for point in points]
        yield sp.Add(*(signed_power(offset, sp.Rational(1, order + 1)) for offset in offsets))
        yield sp.Add(*(sp.sign(offset) / sp.log(1 + 1 / abs(offset)) for offset in offsets))
    if law.log_density.has(sp.sin, sp.cos):
        yield from _stretched(x, bounds)
    if bounds == Bounds():
        yield from _standardised(
            network, law, [(item.symbol, item.bounds) for item in network.model.fixed if item.role == "parameter"]
        )
    yield from _powers(x, bounds)


def signed_power(offset: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    return sp.sign(offset) * abs(offset) ** exponent


def distance_from_end(x: sp.Expr, bounds: Bounds) -> sp.Expr | None:
    """On a half-line."""
    if bounds.low.is_infinite == bounds.high.is_infinite:
        return None
    return x - bounds.low if bounds.high.is_infinite else bounds.high - x


def _onto_line(x: sp.Expr, bounds: Bounds, has_power_tail: bool = False) -> Iterator[sp.Expr]:
    low, high = bounds
    if (distance := distance_from_end(x, bounds)) is not None:
        if has_power_tail:
            yield sp.log(sp.log(x / low))
        yield sp.log(distance)
        yield sp.log(sp.exp(distance) - 1)
    elif bounds != Bounds():
        share = shortest((x - low) / (high - low))
        yield sp.atanh(x / high) if low == -high else logit(x) if share == x else sp.log((x - low) / (high - x))
        yield probit(share)
        yield sp.log(-sp.log(share))
        yield sp.log(-sp.log(shortest((high - x) / (high - low))))


def _has_power_tail(network: Network, law: Law) -> bool:
    """Above a positive minimum, where the log of the variable then has an exponential tail."""
    (low, high), x, given = law.bounds[0], law.variable, network.around(law)
    with suppress(Unable):
        if high.is_infinite and not low.is_infinite and sign(low, given) == 1:
            index = x * derivative(split_logs(law.log_density, network.inside(law)), x)
            return not any(value.has(sp.oo, -sp.oo, sp.nan) for _, value in limit(index, x, high, -1, given))
    return False


def _breaks(network: Network, law: Law) -> list[tuple[sp.Expr, ...]]:
    with suppress(Unable):
        cases = break_points(law.log_density, law.variable, law.bounds[0], network.around(law))
        return [points for _, points in cases if points]
    return []


def _stretched(x: sp.Expr, bounds: Bounds) -> Iterator[sp.Expr]:
    if bounds == Bounds():
        yield sp.sinh(x)
    elif (distance := distance_from_end(x, bounds)) is not None:
        yield from (distance - 1 / distance, sp.exp(distance) - sp.exp(1 / distance))
    else:
        yield 1 / (bounds.high - x) - 1 / (x - bounds.low)


def _powers(x: sp.Expr, bounds: Bounds) -> Iterator[sp.Expr]:
    if (distance := distance_from_end(x, bounds)) is not None:
        yield from (1 / sp.sqrt(distance), 1 / distance, sp.sqrt(distance))
        if distance != x and bounds.low.is_positive:
            yield sp.log(x)
    elif bounds != Bounds():
        yield sp.asin(sp.sqrt((x - bounds.low) / (bounds.high - bounds.low)))


def _standardised(network: Network, law: Law, outer: Ranges) -> Iterator[sp.Expr]:
    """The variable less a location and over a scale, such that its law is free of the `outer` quantities."""
    from hsym.symbolic.decoupling import decouple

    outer = [each for each in outer if law.log_density.has(each[0]) or sp.Tuple(*law.bounds[0]).has(each[0])]
    if not outer or any(end.has(*(x for x, _ in outer)) for end in law.bounds[0]):
        return
    with suppress(Unable):
        for chart in network.charts(law):
            found = decouple(law.log_density, chart, outer, network.around(law))
            value, z = found.values[law.variable], found.noises[0].symbol
            if found.coupling == 0 and not derivative(value, z).has(z):
                yield (law.variable - value.xreplace({z: sp.S.Zero})) / derivative(value, z)
            return


def non_centred(network: Network, law: Law) -> sp.Expr | None:
    """A scale on the whole line on which a child is independent of its parents."""
    for standard in _standardised(network, law, network.ranges(network.parents(law))):
        return next(_onto_line(standard, law.bounds[0]), standard)
    return None


def joint_scales(network: Network, law: Law) -> Iterator[tuple[sp.Expr, ...]]:
    """The additive log-ratio on a simplex, and each coordinate of a chart sent onto the line."""

    yield law.variables
    rest = 1 - sp.Add(*law.variables)
    last = next((x for x, value in network.model.determined if value == rest), rest)
    if isinstance(law.region, sp.Rel) and law.region.gts - law.region.lts == rest:
        yield tuple(sp.log(x / last) for x in law.variables)
    for chart in network.charts(law):
        lines = (next(_onto_line(t, bounds), t).xreplace(chart.coordinates) for t, bounds in chart.ranges)
        by_variable = dict(zip(chart.values, lines, strict=True))
        yield tuple(by_variable[x].replace(lambda part: part.is_Mul, shortest) for x in law.variables)
        return
