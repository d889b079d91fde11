"""A region as the image of a rectangle (cylindrical decomposition; Collins, 1975, for one cell).

The last variable runs between two functions of the others, and the region left for those is where the two are in
order. The simplex becomes (t1, (1 - t1) t2), the ordered cone (t1, t1 + t2) and the disc (t1, t2 sqrt(1 - t1²)).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice, permutations

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds, Scale
from hsym.symbolic.algebra import factor, is_zero
from hsym.symbolic.logs import split_logs
from hsym.symbolic.quantifiers import Given, Ranges, within
from hsym.symbolic.signs import implies, sign

_ORDERS_TRIED = 6
_NUMBERS = count(1)
_HALF_LINE = Bounds(sp.S.Zero, sp.oo)


@dataclass(frozen=True)
class Chart:
    ranges: tuple[tuple[sp.Expr, Bounds], ...]
    """The coordinates, with bounds that are free of one another."""
    values: Mapping[sp.Expr, sp.Expr]
    """Each variable in the coordinates."""
    coordinates: Mapping[sp.Expr, sp.Expr]
    """Each coordinate in the variables."""
    stretches: tuple[sp.Expr, ...]
    """Positive factors of the Jacobian."""


def coordinate(bounds: Bounds) -> sp.Symbol:
    """A new symbol that carries the sign of its range. Its name is new too, as derivatives and numbers go by name."""
    return sp.Dummy(f"t.{next(_NUMBERS)}", **{"positive" if bounds.low.is_nonnegative else "real": True})


def charts(ranges: Ranges, region: Boolean, given: Given) -> Iterator[Chart]:
    """A chart for each order of the variables that gives one."""
    conditions = [c for part in (region, *(b.condition(x) for x, b in ranges)) for c in sp.And.make_args(part)]
    if not all(isinstance(c, sp.Gt | sp.Ge | sp.Lt | sp.Le) or c is sp.true for c in conditions):
        return
    positives = [c.gts - c.lts for c in conditions if c is not sp.true]
    variables = [x for x, _ in ranges]
    for order in (variables, variables[::-1], *islice(permutations(variables), 1, _ORDERS_TRIED - 1)):
        with suppress(Unable):
            yield _chart(_sections(order, positives, given))


def chart_of(forward: Sequence[sp.Expr], ranges: Ranges, region: Boolean, given: Given) -> Chart:
    """The chart whose coordinates are these one-to-one functions. Raises Unable unless they fill a rectangle."""
    from hsym.symbolic.inverses import invert

    variables = tuple(x for x, _ in ranges)
    support = sp.And(*(bounds.condition(x) for x, bounds in ranges), region)
    boxes = [_box_around(value, (*given, support)) for value in forward]
    coordinates = tuple(map(coordinate, boxes))
    in_box = tuple(zip(coordinates, boxes, strict=True))
    inside = within(in_box, given)
    old = invert(Scale(coordinates, variables, tuple(forward)), [bounds for _, bounds in ranges], inside).old
    values = dict(zip(variables, old, strict=True))
    determinant = factor(sp.Matrix(old).jacobian(coordinates).det(method="berkowitz"))
    way = sign(determinant, inside)
    returns = (is_zero(split_logs(g.xreplace(values), inside) - t) for g, t in zip(forward, coordinates, strict=True))
    if not (way and implies(inside, support.xreplace(values)) and all(returns)):
        raise Unable("the new coordinates do not fill a rectangle")
    return Chart(in_box, values, dict(zip(coordinates, forward, strict=True)), (way * determinant,))


def integral_over(expr: sp.Expr, ranges: Ranges, given: Given) -> sp.Expr:
    """Over a rectangle, in closed form as far as there is one that holds throughout."""
    from hsym.symbolic.kernels import integrate

    for place, (t, bounds) in enumerate(ranges, 1):
        with suppress(Unable):
            closed = None if expr.has(sp.Integral) else integrate(expr, t, bounds, within(ranges[place:], given))
            if closed and closed.condition is sp.true:
                expr = closed.value
                continue
        expr = sp.Integral(expr, (t, *bounds)).xreplace({t: sp.Symbol(f"τ{place}", real=True)})
    return expr


def _box_around(value: sp.Expr, given: Given) -> Bounds:
    if sign(value, given) != 1:
        return Bounds()
    return Bounds(sp.S.Zero, sp.S.One) if sign(factor(1 - value), given) == 1 else _HALF_LINE


def _sections(order: Sequence[sp.Expr], positives: list[sp.Expr], given: Given) -> list[tuple[sp.Expr, Bounds]]:
    """The bounds of each variable given the earlier ones, where all these expressions are positive."""
    sections: list[tuple[sp.Expr, Bounds]] = []
    for x in reversed(order):
        rest = [expr for expr in positives if not expr.has(x)]
        solved = [_solved(expr, x, _positive(rest, given)) for expr in positives if expr.has(x)]
        rest += [room for _, room in solved if room is not None]
        lows = [bounds.low for bounds, _ in solved if not bounds.low.is_infinite]
        highs = [bounds.high for bounds, _ in solved if not bounds.high.is_infinite]
        gaps = [high - low for low in lows for high in highs if not (high - low).has(*_roots(solved))]
        facts = _positive([*rest, *gaps], given)
        bounds = Bounds(_largest(lows, facts), -_largest([-high for high in highs], facts))
        if len(solved) > 1 and _roots(solved) and sign(bounds.high - bounds.low, facts) != 1:
            raise Unable("the sides of the region cross")
        positives = [*rest, *(gap for gap in gaps if sign(gap, _positive(rest, given)) != 1)]
        sections.insert(0, (x, bounds))
    if any(sign(expr, given) != 1 for expr in positives):
        raise Unable("the region may be empty")
    return sections


def _roots(solved: list[tuple[Bounds, sp.Expr | None]]) -> list[sp.Expr]:
    ends = sp.Tuple(*(end for bounds, room in solved if room is not None for end in bounds))
    return [power for power in ends.atoms(sp.Pow) if power.exp is sp.S.Half and power.free_symbols]


def _positive(exprs: list[sp.Expr], given: Given) -> Given:
    return (*given, *(sp.Gt(expr, 0, evaluate=False) for expr in exprs))


def _solved(expr: sp.Expr, x: sp.Expr, given: Given) -> tuple[Bounds, sp.Expr | None]:
    """Where a linear or concave quadratic expression is positive, and what must be positive for it ever to be."""
    polynomial = expr.as_poly(x)
    way = sign(polynomial.LC(), given) if polynomial else None
    if way and polynomial.degree() == 1:
        root = -polynomial.TC() / polynomial.LC()
        return Bounds(low=root) if way > 0 else Bounds(high=root), None
    if way == -1 and polynomial.degree() == 2:
        a, b, c = polynomial.all_coeffs()
        centre, room = -b / (2 * a), sp.expand(b**2 / (4 * a**2) - c / a)
        return Bounds(centre - sp.sqrt(room), centre + sp.sqrt(room)), room
    raise Unable("a side of the region is neither flat nor an ellipse")


def _largest(ends: list[sp.Expr], given: Given) -> sp.Expr:
    for end in ends:
        if all(end == other or implies(given, sp.Ge(end - other, 0, evaluate=False)) for other in ends):
            return end
    if ends:
        raise Unable("the region has a corner that depends on the other variables")
    return -sp.oo


def _chart(sections: Ranges) -> Chart:
    ranges, stretches = [], []
    values: dict[sp.Expr, sp.Expr] = {}
    coordinates: dict[sp.Expr, sp.Expr] = {}
    for x, stated in sections:
        low, high = (end.xreplace(values) for end in stated)
        if (low, high) == stated:
            bounds, origin, stretch = stated, sp.S.Zero, sp.S.One
        elif high.is_infinite or low.is_infinite:
            bounds, (origin, stretch) = _HALF_LINE, (low, sp.S.One) if high.is_infinite else (high, -sp.S.One)
        elif any(power.exp is sp.S.Half for power in low.atoms(sp.Pow)):
            bounds, origin, stretch = Bounds(-sp.S.One, sp.S.One), (low + high) / 2, (high - low) / 2
        else:
            bounds, origin, stretch = Bounds(sp.S.Zero, sp.S.One), low, high - low
        ranges.append((t := coordinate(bounds), bounds))
        stretch = stretch.replace(lambda part: part.is_Pow and part.exp is sp.S.Half, _factored_root)
        values[x], coordinates[t] = origin + stretch * t, factor(((x - origin) / stretch).xreplace(coordinates))
        stretches.append(sp.S.One if stretch == -1 else stretch)
    return Chart(tuple(ranges), values, coordinates, tuple(stretches))


def _factored_root(root: sp.Pow) -> sp.Expr:
    """The root of a product, as one root for each coordinate. Those factors are all of the form 1 - t²."""
    product = factor(root.base)
    symbols = sorted(product.atoms(sp.Dummy), key=lambda t: t.dummy_index)
    rest = factor(product / sp.Mul(*(1 - t**2 for t in symbols)))
    return root if rest.has(sp.Dummy) else sp.sqrt(rest) * sp.Mul(*(sp.sqrt(1 - t**2) for t in symbols))
