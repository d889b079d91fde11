"""Where an expression changes sign, in closed form and with the conditions for each root to exist.

The numerator is factored. A factor that is linear or quadratic in one function of x is solved for it, and that
function is undone from the outside in. Two terms are solved by taking logs, a square root by squaring, and x beside
exp(a x) or log(x) by both real branches of Lambert's W. Anything else is Unable: "no root" is never a guess.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import gcd
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.functions import Phi, expit, logit, probit, softplus, spell_out
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factors, shortest, size
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.field import as_fraction
from hsym.symbolic.signs import implies, sign
from hsym.symbolic.sums import depends_on

_REAL, _POSITIVE, _UNIT = Bounds(), Bounds(sp.S.Zero, sp.oo), Bounds(sp.S.Zero, sp.S.One)
_SYMMETRIC, _QUARTERS, _HALF_TURN = Bounds(-sp.S.One, sp.S.One), Bounds(-sp.pi / 2, sp.pi / 2), Bounds(sp.S.Zero, sp.pi)
_UNDONE = {  # the inverse, its domain, and the arguments on which the function is one-to-one
    sp.exp: (sp.log, _POSITIVE, _REAL),
    sp.log: (sp.exp, _REAL, _REAL),
    Phi: (probit, _UNIT, _REAL),
    probit: (Phi, _REAL, _REAL),
    expit: (logit, _UNIT, _REAL),
    logit: (expit, _REAL, _REAL),
    softplus: (lambda t: sp.log(sp.exp(t) - 1), _POSITIVE, _REAL),
    sp.erf: (lambda t: probit((1 + t) / 2) / sp.sqrt(2), _SYMMETRIC, _REAL),
    sp.erfc: (lambda t: -probit(t / 2) / sp.sqrt(2), Bounds(sp.S.Zero, sp.Integer(2)), _REAL),
    sp.sinh: (sp.asinh, _REAL, _REAL),
    sp.asinh: (sp.sinh, _REAL, _REAL),
    sp.tanh: (sp.atanh, _SYMMETRIC, _REAL),
    sp.atanh: (sp.tanh, _REAL, _REAL),
    sp.cosh: (sp.acosh, Bounds(sp.S.One, sp.oo), _POSITIVE),
    sp.acosh: (sp.cosh, _POSITIVE, _REAL),
    sp.tan: (sp.atan, _REAL, _QUARTERS),
    sp.atan: (sp.tan, _QUARTERS, _REAL),
    sp.sin: (sp.asin, _SYMMETRIC, _QUARTERS),
    sp.asin: (sp.sin, _QUARTERS, _REAL),
    sp.cos: (sp.acos, _SYMMETRIC, _HALF_TURN),
    sp.acos: (sp.cos, _HALF_TURN, _REAL),
}
_DEEPEST = 12
_LONGEST_SIGNED = 80
_LONGEST_RADICAND = 50


class Root(NamedTuple):
    value: sp.Expr
    condition: Boolean
    slope: sp.Expr
    """An expression, perhaps in x, that has the sign of the derivative at the root."""


def roots(expr: sp.Expr, x: sp.Expr, bounds: Bounds = _REAL, given: Sequence[Boolean] = ()) -> tuple[Root, ...]:
    """Every point of the open interval at which the expression passes through zero."""
    outer = tuple(condition for condition in given if not depends_on(condition, x))
    found = []
    for value, condition, slope in _Solver(x, (*given, bounds.condition(x))).solve(expr):
        value = shortest(value)
        condition = tidy(sp.And(condition, within(value, bounds)), outer)
        if condition is not sp.false:
            found.append(Root(value, condition, slope))
    return tuple(found)


def within(value: sp.Expr, bounds: Bounds) -> Boolean:
    return sp.And(*(_positive(gap) for gap in (value - bounds.low, bounds.high - value) if not gap.has(sp.oo, -sp.oo)))


def _positive(expr: sp.Expr) -> Boolean:
    """The condition that an expression is positive, without the square root or Lambert's W that solving left in it."""
    if len(branches := expr.atoms(sp.LambertW)) == 1:
        branch, w = branches.pop(), sp.Dummy(real=True)
        line = expr.xreplace({branch: w})
        if not (slope := derivative(line, w)).has(w) and (side := sign(slope)):
            return _lambert_beyond(branch, shortest(-line.xreplace({w: 0}) / slope), side)
    radicals = {p.base for p in expr.atoms(sp.Pow) if p.exp.is_Rational and p.exp.q == 2 and p.base.is_Add}
    if len(radicals) == 1 and not expr.is_positive:
        radicand, root = radicals.pop(), sp.Dummy(positive=True)
        plain = expr.xreplace({sp.sqrt(radicand): root})
        a, b = plain.xreplace({root: 0}), derivative(plain, root)
        if not b.has(root):
            excess = shortest(a**2 - b**2 * radicand)
            return sp.Or(sp.And(a > 0, sp.Or(b > 0, excess > 0)), sp.And(b > 0, sp.Or(a >= 0, excess < 0)))
    if expr.is_extended_real is False and expr.has(sp.LambertW):
        raise Unable(f"the sign of {to_text(expr)} is not known")  # SymPy wrongly takes the lower branch for complex
    return sp.false if expr.is_extended_real is False or expr.has(sp.nan) else expr > 0


def _lambert_beyond(branch: sp.LambertW, level: sp.Expr, side: int) -> Boolean:
    """When W lies above (side 1) or below a level. The main branch rises from -1, and the other falls from there."""
    outwards = 1 if len(branch.args) == 1 else -1
    past_the_turn, excess = outwards * (level + 1), branch.args[0] - level * sp.exp(level)
    return (past_the_turn <= 0) | (excess > 0) if side == outwards else (past_the_turn > 0) & (excess < 0)


class _Solver:
    def __init__(self, x: sp.Expr, given: tuple[Boolean, ...], depth: int = 0) -> None:
        self.x, self.given, self.depth = x, given, depth

    def solve(self, expr: sp.Expr) -> list[Root]:
        if not depends_on(expr, self.x):
            return []
        if self.depth > _DEEPEST:
            raise self._no_closed_form(expr)
        deeper = _Solver(self.x, self.given, self.depth + 1)
        constant, moving = self._parts(sp.Add, expr)
        coefficient, inner = self._parts(sp.Mul, moving)
        if not (inner.is_Add or inner.is_Mul):
            return list(deeper._undo(inner, -constant / coefficient, sp.Ne(coefficient, 0), coefficient))
        number, found = factors(spell_out(expr, (expit,)))
        crossings = []
        for part, exponent in found:
            if exponent > 0 and exponent % 2 and depends_on(part, self.x):
                others = sp.Mul(number, *(other**k for other, k in found if other != part))
                crossings += [root._replace(slope=root.slope * others) for root in deeper._solve_factor(part)]
        return crossings

    def _parts(self, operation: type[sp.Add | sp.Mul], expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        moving, fixed = sp.sift(operation.make_args(expr), lambda part: depends_on(part, self.x), binary=True)
        return operation(*fixed), operation(*moving)

    def _solve_factor(self, part: sp.Expr) -> list[Root]:
        if size(part) < _LONGEST_SIGNED and sign(part, self.given):
            return []
        field, top, _ = as_fraction(part)
        places = [k for k, g in enumerate(field.generators) if top.degrees()[k] and depends_on(g, self.x)]
        terms = {degrees: field.expr(c) for degrees, c in field.collected(top, places).items()}
        if len(places) == 1:
            step = gcd(*(degrees[places[0]] for degrees in terms))
            by_power = {degrees[places[0]] // step: shortest(c) for degrees, c in terms.items()}
            if max(by_power) <= 2:
                return list(self._quadratic(field.generators[places[0]] ** step, by_power))
        by_monomial = {field.monomial(degrees): c for degrees, c in terms.items()}
        for method in (self._by_logs, self._by_lambert, self._by_squaring, self._on_log_scale):
            if (found := method(by_monomial)) is not None:
                return found
        raise self._no_closed_form(part)

    def _no_closed_form(self, expr: sp.Expr) -> Unable:
        return Unable(f"no closed form was found for {to_text(self.x)} in {to_text(expr)} = 0")

    def _quadratic(self, inner: sp.Expr, by_power: dict[int, sp.Expr]) -> Iterator[Root]:
        c, b, a = (by_power.get(k, sp.S.Zero) for k in range(3))
        if b != 0 and not sign(a, self.given):
            yield from self._undo(inner, -c / b, sp.Eq(a, 0) & sp.Ne(b, 0), b)
        if a != 0:
            number, found = factors(b**2 - 4 * a * c)
            squares = sp.Mul(*(part ** (k // 2) for part, k in found if k > 1 and sign(part, self.given) == 1))
            radicand = shortest(sp.Mul(sp.sign(number), *(part**k for part, k in found)) / squares**2)
            if size(radicand) > _LONGEST_RADICAND:
                raise Unable(f"the roots in {to_text(self.x)} are too long to be of use")
            spread = sp.sqrt(abs(number)) * squares * sp.sqrt(radicand)
            for side in (sp.S.One, -sp.S.One):
                yield from self._undo(inner, (side * spread - b) / (2 * a), sp.Ne(a, 0) & (radicand > 0), side)

    def _undo(self, inner: sp.Expr, level: sp.Expr, condition: Boolean, slope: sp.Expr) -> Iterator[Root]:
        """The roots of inner = level, for an expression whose slope in `inner` is `slope`."""
        if condition is sp.false:
            return
        if inner == self.x:
            yield Root(level, condition, slope)
            return
        for argument, value, allowed in self._preimages(inner, level):
            if (both := condition & allowed) is not sp.false:
                for root in self.solve(argument - value):
                    yield Root(root.value, both & root.condition, slope * derivative(inner, self.x))

    def _preimages(self, inner: sp.Expr, level: sp.Expr) -> list[tuple[sp.Expr, sp.Expr, Boolean]]:
        """Each way to take off the outermost function: its argument, the value of that, and when."""
        if inner.is_Pow and depends_on(inner.exp, self.x):
            return [(inner.exp * sp.log(inner.base), sp.log(level), _positive(level))]
        if inner.is_Pow or isinstance(inner, sp.Abs):
            base, exponent = inner.args if inner.is_Pow else (inner.args[0], sp.S.One)
            if not exponent.is_Integer or implies(self.given, base >= 0):
                return [(base, level ** (1 / exponent), _positive(level) & sp.Ne(exponent, 0))]
            if exponent.is_odd and inner.is_Pow:
                value = level**exponent if exponent == -1 else sp.sign(level) * abs(level) ** (1 / exponent)
                return [(base, value, sp.Ne(level, 0) if exponent < 0 else sp.true)]
            return [(base, side * level ** (1 / exponent), _positive(level)) for side in (1, -1)]
        if type(inner) in _UNDONE:
            inverse, values, arguments = _UNDONE[type(inner)]
            if implies(self.given, arguments.condition(inner.args[0])):
                return [(inner.args[0], inverse(level), within(level, values))]
        raise self._no_closed_form(inner - level)

    def _by_logs(self, terms: dict[sp.Expr, sp.Expr]) -> list[Root] | None:
        if len(terms) != 2:
            return None
        (first, a), (second, b) = terms.items()
        powers = [part.as_base_exp() for part in sp.Mul.make_args(first / second)]
        if sign(second, self.given) != 1 or any(sign(base, self.given) != 1 for base, _ in powers):
            return None
        if not any(depends_on(exponent, self.x) for _, exponent in powers) and len({b for b, _ in powers}) > 1:
            return None
        found = self.solve(sp.Add(*(exponent * sp.log(base) for base, exponent in powers)) - sp.log(-b / a))
        return [Root(value, condition & _positive(-a * b), a * slope) for value, condition, slope in found]

    def _by_lambert(self, terms: dict[sp.Expr, sp.Expr]) -> list[Root] | None:
        """(x + s) exp(b x) = r has the roots W(b r exp(b s))/b - s."""
        groups: dict[sp.Expr, sp.Expr] = {}
        for monomial, c in terms.items():
            growth = sp.Mul(*(part for part in sp.Mul.make_args(monomial) if isinstance(part, sp.exp)))
            groups[growth] = groups.get(growth, 0) + c * monomial / growth
        lines = [(growth, line) for growth, line in groups.items() if depends_on(line, self.x)]
        if len(groups) != 2 or len(lines) != 1:
            return None
        ((growth, line),), (other,) = lines, groups.keys() - {lines[0][0]}
        lead, b = derivative(line, self.x), shortest(derivative(growth / other, self.x) * other / growth)
        if depends_on(sp.Tuple(lead, b), self.x) or not (sign(lead, self.given) and sign(b, self.given)):
            return None
        s = line.xreplace({self.x: 0}) / lead
        z = shortest(-b * groups[other] / lead * sp.exp(b * s))
        real = z > -sp.exp(-1)
        branches = [(sp.LambertW(z), real, lead), (sp.LambertW(z, -1), real & (z < 0), -lead)]
        return [Root(w / b - s, condition, slope) for w, condition, slope in branches if condition is not sp.false]

    def _by_squaring(self, terms: dict[sp.Expr, sp.Expr]) -> list[Root] | None:
        whole = sp.Add(*(monomial * c for monomial, c in terms.items()))
        radicals = [p for p in whole.atoms(sp.Pow) if p.exp is sp.S.Half and p.base.is_Add and depends_on(p, self.x)]
        if len(radicals) != 1:
            return None
        a = whole.xreplace({radicals[0]: 0})
        b = whole.xreplace({radicals[0]: 1}) - a
        if any(part.has(radicals[0]) and radicals[0] not in sp.Mul.make_args(part) for part in terms):
            return None
        found = self.solve(a**2 - b**2 * radicals[0].base)
        return [Root(x, when & _positive((-a * b).xreplace({self.x: x})), slope * a) for x, when, slope in found]

    def _on_log_scale(self, terms: dict[sp.Expr, sp.Expr]) -> list[Root] | None:
        whole = sp.Add(*(monomial * c for monomial, c in terms.items()))
        if not whole.has(sp.log(self.x)) or any(depends_on(part, self.x) for part in whole.atoms(sp.exp)):
            return None
        t = sp.Symbol(f"log({to_text(self.x)})", real=True)
        found = _Solver(t, self.given, self.depth).solve(whole.xreplace({self.x: sp.exp(t)}))
        return [Root(sp.exp(value), when, slope.xreplace({t: sp.log(self.x)})) for value, when, slope in found]
