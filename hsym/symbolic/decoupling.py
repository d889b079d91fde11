"""A density in several variables, rewritten in coordinates that are independent, or as nearly so as can be found.

Each coordinate in turn, from the last, is written as location + scale·z. The location and scale are read off the
linear and quadratic parts of the log density, and are accepted when the mixed second derivatives then vanish.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor, is_zero, shortest
from hsym.symbolic.charts import Chart, coordinate
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.logs import log_of, split_logs
from hsym.symbolic.quantifiers import Given, Ranges, within
from hsym.symbolic.signs import sign

_HALF_LINES = (Bounds(sp.S.Zero, sp.oo), Bounds(-sp.oo, sp.S.Zero))


@dataclass(frozen=True)
class Noise:
    symbol: sp.Expr
    bounds: Bounds
    log_kernel: sp.Expr


@dataclass(frozen=True)
class Decoupled:
    """The log density is the sum of the noises' log kernels and the coupling, but for a term free of the noises."""

    noises: tuple[Noise, ...]
    values: Mapping[sp.Expr, sp.Expr]
    """Each variable in the noises and the outer variables."""
    coupling: sp.Expr


def exponential(log_f: sp.Expr, power: sp.Expr = sp.S.One) -> sp.Expr:
    """exp(power·log_f), with each log undone."""
    parts = []
    for term in sp.Add.make_args(log_f):
        logs = [part for part in sp.Mul.make_args(term) if isinstance(part, sp.log)]
        parts.append(logs[0].args[0] ** (power * term / logs[0]) if len(logs) == 1 else sp.exp(power * term))
    return sp.Mul(*parts)


def in_chart(log_f: sp.Expr, chart: Chart, given: Given) -> sp.Expr:
    """The log density of a chart's coordinates, with the arguments of its logs factored."""
    inside = within(chart.ranges, given)
    moved = log_f.xreplace(chart.values)
    if any(not value.is_Symbol for value in chart.values.values()):
        moved = moved.replace(sp.log, lambda argument: sp.log(factor(argument), evaluate=False))
    return split_logs(moved, inside) + sp.Add(*(log_of(stretch, inside) for stretch in chart.stretches))


def decouple(log_f: sp.Expr, chart: Chart, outer: Ranges, given: Given) -> Decoupled:
    """`outer` holds the variables that the density is conditional on."""
    given = within(outer, given)
    log_f, values, waiting = in_chart(log_f, chart, given), dict(chart.values), list(chart.ranges)
    noises: list[Noise] = []
    coupling = sp.S.Zero
    while waiting:
        for t, bounds in reversed(waiting):
            others = [*outer, *(each for each in waiting if each[0] != t)]
            if found := _standardised(log_f, t, bounds, others, within(waiting, given)):
                noise, value, log_f = found
                break
        else:
            t, bounds = waiting[-1]
            terms = _terms(log_f, t)
            tied = sp.Add(*(term for term in terms if term.has(*(x for x, _ in [*outer, *waiting[:-1]]))))
            noise, value = Noise(t, bounds, sp.Add(*terms) - tied), t
            log_f, coupling = sp.Add(*_terms(log_f, t, holding=False)), coupling + tied
        noises.append(noise)
        values, coupling = {x: e.xreplace({t: value}) for x, e in values.items()}, coupling.xreplace({t: value})
        waiting = [each for each in waiting if each[0] != t]
    return Decoupled(tuple(noises), values, coupling)


def _terms(log_f: sp.Expr, t: sp.Expr, holding: bool = True) -> list[sp.Expr]:
    spread = sp.expand(log_f, deep=False, log=False, power_base=False, power_exp=False)
    terms = (part for term in sp.Add.make_args(spread) for part in sp.Add.make_args(_multiplied_out(term)))
    return [term for term in terms if term.has(t) == holding]


def _multiplied_out(term: sp.Expr) -> sp.Expr:
    return sp.expand(term) if term.is_polynomial(*term.atoms(sp.Dummy)) else term


def _standardised(
    log_f: sp.Expr, t: sp.Expr, bounds: Bounds, others: Ranges, given: Given
) -> tuple[Noise, sp.Expr, sp.Expr] | None:
    """A noise, t in terms of it, and the log density that is left for the others."""
    symbols = [x for x, _ in others]
    free, own = log_f.as_independent(t, as_Add=True)
    if not own.has(*symbols):
        return Noise(t, bounds, own), t, free
    for z, z_bounds, value, log_stretch in _changes(own, t, bounds, symbols, given):
        inside = within([(z, z_bounds)], given)
        moved = split_logs(own.xreplace({t: value}), inside) + log_stretch
        slope = derivative(moved, z)
        if moved.has(sp.Piecewise, sp.sign) and _switches_move(moved, symbols):
            continue
        if all(is_zero(derivative(slope, x)) for x in symbols):
            kernel = moved.xreplace(_some_point(others)).as_independent(z, as_Add=True)[1]
            left = moved.xreplace(_some_point([(z, z_bounds)]))
            if not sp.Tuple(kernel, left).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
                return Noise(z, z_bounds, kernel), value, free + left
    return None


def _switches_move(expr: sp.Expr, symbols: Sequence[sp.Expr]) -> bool:
    return any(part.has(*symbols) for part in expr.atoms(sp.Rel, sp.sign))


def _some_point(ranges: Ranges) -> dict[sp.Expr, sp.Expr]:
    point: dict[sp.Expr, sp.Expr] = {}
    for x, bounds in ranges:
        low, high = (end.xreplace(point) for end in bounds)
        if high.is_infinite:
            point[x] = sp.S.One if low.is_infinite else low + 1
        else:
            point[x] = high - 1 if low.is_infinite else (low + 2 * high) / 3
    return point


def _changes(
    log_f: sp.Expr, t: sp.Expr, bounds: Bounds, others: list[sp.Expr], given: Given
) -> Iterator[tuple[sp.Expr, Bounds, sp.Expr, sp.Expr]]:
    """Changes of variable that keep the range: the new symbol, its bounds, t in it, and the log Jacobian."""
    z = coordinate(bounds)
    yield t, bounds, t, sp.S.Zero
    if bounds == Bounds() or bounds in _HALF_LINES:
        for location, scale in dict.fromkeys(_placements(log_f, t, others, given)):
            if location == 0 or bounds == Bounds():
                yield z, bounds, location + scale * z, log_of(scale, given)
    if bounds == _HALF_LINES[0] and log_f.has(sp.log(t)):
        w = coordinate(Bounds())
        for location, scale in dict.fromkeys(_placements(log_f.xreplace({t: sp.exp(w)}), w, others, given)):
            yield w, Bounds(), sp.exp(location + scale * w), location + scale * w + log_of(scale, given)


def _placements(log_f: sp.Expr, t: sp.Expr, others: list[sp.Expr], given: Given) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Locations and scales that would free some part of the log density from the other variables."""

    def size(coefficient: sp.Expr, degree: sp.Expr) -> sp.Expr:
        moving = factor(coefficient).as_independent(*others, as_Add=False)[1]
        way = sign(moving, given)
        return (shortest(way / moving) if way else 1 / abs(moving)) ** (1 / sp.S(degree))

    polynomial_part = sp.Add(*(term for term in sp.Add.make_args(log_f) if term.is_polynomial(t)))
    for part in (polynomial_part, *sp.preorder_traversal(log_f)):
        if not (isinstance(part, sp.Add | sp.Mul) and part.has(t) and part.has(*others)):
            continue
        if part.is_Mul:
            coefficient, function = part.as_independent(t)
            base, degree = function.as_base_exp()
            base = base.args[0] if isinstance(base, sp.Abs) else base
            if derivative(base, t) in (1, -1) and not degree.has(t, *others):
                yield t - base * derivative(base, t), size(coefficient, degree)
        polynomial = part.as_poly(t) if part.is_polynomial(t) else None
        if polynomial and polynomial.degree() == 1:
            a, b = polynomial.all_coeffs()
            yield factor(-b / a), size(a, 1)
            yield sp.S.Zero, size(a / b if b != 0 else a, 1)
        elif polynomial and polynomial.degree() == 2:
            a, b, c = polynomial.all_coeffs()
            centre, height = factor(-b / (2 * a)), factor(c - b**2 / (4 * a))
            yield centre, size(a, 2)
            yield centre, size(a / height if height != 0 else a, 2)
