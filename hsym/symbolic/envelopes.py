"""A bound on the size of an expression by a sum of products, each a function of some variables times one of the rest.

The bound holds up to a constant factor, which is all that integrability needs. It uses the triangle inequality, the
inequality of the means, and the growth of each function.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.functions import Phi, expit, softplus
from hsym.model.model import Bounds
from hsym.symbolic.quantifiers import Given, Ranges
from hsym.symbolic.signs import implies, sign

_BOUNDED = (sp.sin, sp.cos, sp.tanh, sp.atan, sp.sign, sp.erf, sp.erfc, Phi, expit)
_ENTIRE = (sp.Add, sp.Mul, sp.exp, sp.sinh, sp.cosh, sp.Abs, sp.Max, sp.Min, softplus)
_MOST_PRODUCTS = 400


class Product(NamedTuple):
    inner: sp.Expr = sp.S.One
    outer: sp.Expr = sp.S.One
    absent: Boolean = sp.false
    """The condition under which this product is not needed, as when its coefficient is zero."""


@dataclass(frozen=True)
class Envelope:
    inner: tuple[sp.Expr, ...]
    outer: tuple[sp.Expr, ...]
    ranges: Ranges
    """Of those variables whose bounds are known."""
    given: Given

    def of(self, expr: sp.Expr) -> list[Product]:
        reflected = (
            expr.replace(lambda part: part.is_Add and isinstance(1 - part, Phi | expit), _reflected)
            if expr.has(Phi, expit)
            else expr
        )
        return [] if expr == 0 else list(dict.fromkeys(self._products(reflected)))

    def _products(self, expr: sp.Expr) -> list[Product]:
        has_inner, has_outer = expr.has(*self.inner), expr.has(*self.outer)
        if expr.is_Mul and (has_inner or has_outer):
            return self._of_product(expr)
        if has_inner != has_outer and not (expr.is_Add and expr.has(Phi)):
            return [Product(inner=expr) if has_inner else Product(outer=expr)]
        if not (has_inner or has_outer):
            vanishes = expr.is_zero is None and sign(expr, self.given) is None
            return [Product(absent=sp.Eq(expr, 0) if vanishes else sp.false)]
        if expr.is_Add:
            return self._of_sum(self._collected(expr))
        if isinstance(expr, sp.Abs | sp.Max | sp.Min):
            return self._of_sum(expr.args)
        if isinstance(expr, sp.Piecewise):
            return self._of_sum([value for value, _ in expr.args])
        if self._is_bounded(expr):
            return [Product()]
        if isinstance(expr, softplus | sp.asinh):
            return self._of_sum([sp.S.One, *expr.args])
        if isinstance(expr, sp.log):
            return self._of_log(expr.args[0])
        return self._of_power(*expr.as_base_exp())

    def _collected(self, expr: sp.Add) -> list[sp.Expr]:
        """Like terms are added first, since their coefficients may cancel."""
        coefficients: dict[sp.Expr, sp.Expr] = {}
        for term in expr.args:
            coefficient, function = term.as_independent(*self.inner, *self.outer, as_Add=False)
            coefficients[function] = coefficients.get(function, sp.S.Zero) + coefficient
        return [coefficient * function for function, coefficient in coefficients.items()]

    def _of_sum(self, terms: list[sp.Expr]) -> list[Product]:
        return [each for term in terms if term != 0 for each in self._products(term)]

    def _of_product(self, expr: sp.Expr) -> list[Product]:
        # Exponentials are joined first, as a bound on one alone would lose what another cancels.
        parts = sp.Mul.make_args(sp.Mul(*map(_with_mills_bound, expr.args)))
        exponent = sp.expand(sp.Add(*(part.exp for part in parts if isinstance(part, sp.exp))))
        rows = [self._products(part) for part in parts if not isinstance(part, sp.exp)]
        rows += (
            [self._of_exponential(term) for term in sp.Add.make_args(exponent)]
            if exponent.has(*self.inner)
            else [[Product(outer=sp.exp(exponent))]]
        )
        return _multiplied(rows)

    def _of_log(self, argument: sp.Expr) -> list[Product]:
        if argument.is_Mul or (argument.is_Add and self._are_positive(argument.args)):
            return self._of_sum([sp.S.One, *(sp.log(part) for part in argument.args if not part.is_number)])
        if argument.is_Pow or isinstance(argument, sp.exp):
            return self._products(argument.exp * sp.log(argument.base))
        raise Unable(f"no bound was found for {to_text(sp.log(argument))}")

    def _of_power(self, base: sp.Expr, exponent: sp.Expr) -> list[Product]:
        if base is sp.E:
            return _multiplied([self._of_exponential(term) for term in sp.Add.make_args(sp.expand(exponent))])
        if exponent == 1 or exponent.has(*self.inner, *self.outer):
            raise Unable(f"no bound was found for {to_text(base**exponent)}")
        way = sign(exponent, self.given)
        above = [] if way == -1 else [_raised(each, exponent) for each in self._products(base)]
        below = [] if way == 1 else [_raised(each, -exponent) for each in self._of_reciprocal(base)]
        if way:
            return above + below
        sides = ((above, exponent < 0), (below, exponent >= 0))
        return [
            each._replace(absent=(each.absent & sp.Ne(exponent, 0)) | other) for row, other in sides for each in row
        ]

    def _of_exponential(self, term: sp.Expr) -> list[Product]:
        if not (term.has(*self.inner) and term.has(*self.outer)):
            return [Product(inner=sp.exp(term)) if term.has(*self.inner) else Product(outer=sp.exp(term))]
        if self._is_bounded(term) or implies(self.given, sp.Le(term, 0, evaluate=False)):
            return [Product()]
        rest, inner = term.as_independent(*self.inner, as_Add=False)
        coefficient, outer = rest.as_independent(*self.outer, as_Add=False)
        # 2ab <= a² + b² suits two coordinates of one law. Between layers an exact mean does better.
        if not inner.has(*self.outer) and all(isinstance(x, sp.Dummy) for x in self.outer):
            return [Product(*(sp.exp(abs(coefficient) * part**2 / 2) for part in (inner, outer)))]
        raise Unable(f"no bound was found for {to_text(sp.exp(term))}")

    def _of_reciprocal(self, expr: sp.Expr) -> list[Product]:
        if expr.is_Mul or isinstance(expr, sp.Abs):
            return _multiplied([self._products(1 / part) for part in expr.args])
        if isinstance(expr, expit):
            return self._products(1 + sp.exp(-expr.args[0]))
        if self._is_away_from_zero(expr):
            return [Product()]
        terms = sp.Add.make_args(sp.expand(expr))
        if len(terms) > 1 and self._are_positive(terms):
            if any(not term.has(*self.inner, *self.outer) and sign(term, self.given) for term in terms):
                return [Product()]
            return [_raised(each, sp.Rational(1, len(terms))) for each in self._products(1 / sp.Mul(*terms))]
        raise Unable(f"no bound was found for 1/({to_text(expr)})")

    def _are_positive(self, terms: tuple[sp.Expr, ...]) -> bool:
        return all(sign(term, self.given) == 1 or (term.is_nonnegative and not term.is_zero) for term in terms)

    def _is_bounded(self, expr: sp.Expr) -> bool:
        if not expr.has(*self.inner, *self.outer) or isinstance(expr, _BOUNDED):
            return True
        if isinstance(expr, sp.Symbol | sp.Indexed):
            return not any(end.is_infinite for end in dict(self.ranges).get(expr, Bounds()))
        if isinstance(expr, sp.log) or (expr.is_Pow and not expr.exp.is_positive):
            return all(map(self._is_bounded, expr.args)) and self._is_away_from_zero(expr.args[0])
        return (expr.is_Pow or isinstance(expr, _ENTIRE)) and all(map(self._is_bounded, expr.args))

    def _is_away_from_zero(self, expr: sp.Expr) -> bool:
        """Shown for a function that is linear in each bounded variable, whose extremes are at the corners."""
        ranges = [(x, bounds) for x, bounds in self.ranges if expr.has(x)]
        if not self._is_bounded(expr) or not all(expr.is_polynomial(x) and sp.degree(expr, x) < 2 for x, _ in ranges):
            return False
        corners = product(*([(x, end) for end in bounds] for x, bounds in ranges))
        return {sign(expr.xreplace(dict(corner)), self.given) for corner in corners} in ({1}, {-1})


def _reflected(complement: sp.Expr) -> sp.Expr:
    link = 1 - complement
    return link.func(-link.args[0])


def _with_mills_bound(power: sp.Expr) -> sp.Expr:
    """1/Phi(x) is at most a multiple of (1 + x²) exp(x²/2), by the bounds on Mills's ratio."""
    if not (power.is_Pow and isinstance(power.base, Phi) and power.exp.is_negative):
        return power
    (x,) = power.base.args
    return (1 + x**2) ** -power.exp * sp.exp(-power.exp * x**2 / 2)


def _raised(term: Product, exponent: sp.Expr) -> Product:
    inner, outer = (
        (part if exponent.is_integer or part.is_nonnegative else abs(part)) ** exponent for part in term[:2]
    )
    return Product(inner, outer, term.absent)


def _multiplied(rows: list[list[Product]]) -> list[Product]:
    found = [Product()]
    for row in rows:
        pairs = product(found, row)
        found = list(
            dict.fromkeys(Product(a.inner * b.inner, a.outer * b.outer, a.absent | b.absent) for a, b in pairs)
        )
        if len(found) > _MOST_PRODUCTS:
            raise Unable("the terms are too many to bound one by one")
    return found
