"""Expressions as quotients of FLINT polynomials.

Whatever is not a sum, a product or a whole power becomes a generator: a name, a function value, a Sum, or one
factor b^m of a power whose exponent has been multiplied out. Generators are treated as unrelated, so a zero
numerator proves an expression zero, while any other proves nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from math import comb, lcm, prod
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from hsym.errors import Unable

Polynomial = Any
Fraction = tuple[Polynomial, Polynomial]
_Key = tuple[sp.Expr, sp.Expr]
_MOST_TERMS = 20_000
_HIGHEST_DEGREE = 200
_HIGHEST_FACTORED_DEGREE = 400


class Field:
    """The rational functions in the generators of some expressions."""

    def __init__(self, *exprs: sp.Expr) -> None:
        self._roots: dict[_Key, int] = defaultdict(lambda: 1)
        self._written: dict[sp.Expr, sp.Expr] = {}
        self._known: dict[sp.Expr, Fraction] = {}
        for expr in exprs:
            self._collect(expr)
        self._keys = sorted(self._roots, key=lambda key: (key[0].sort_key(), key[1].sort_key()))
        self.ring = fmpq_mpoly_ctx.get(("x", len(self._keys)), "lex")
        self._variables = dict(zip(self._keys, self.ring.gens(), strict=True))
        self.powers = [(self._written[base], power / self._roots[base, power]) for base, power in self._keys]
        """Each generator as a base and an exponent."""
        self.generators = [base**exponent for base, exponent in self.powers]

    def _collect(self, expr: sp.Expr) -> None:
        if _is_arithmetic(expr):
            for part in expr.args:
                self._collect(part)
            return
        for base, power, multiple in _power_factors(expr):
            if power == 1 and _is_arithmetic(base):
                self._collect(base)
            if not (power == 1 and _is_arithmetic(base) and multiple.is_Integer):
                key = _identity(base), power
                self._written.setdefault(key[0], base)
                self._roots[key] = lcm(self._roots[key], multiple.q)

    def fraction(self, expr: sp.Expr) -> Fraction:
        """Numerator and denominator, in lowest terms."""
        if expr not in self._known:
            self._known[expr] = self._convert(expr)
        return self._known[expr]

    def _convert(self, expr: sp.Expr) -> Fraction:
        if expr.is_Rational:
            return self.ring.constant(fmpq(expr.p, expr.q)), self.ring.constant(1)
        if expr.is_Add:
            top, bottom = self.fraction(expr.args[0])
            for above, below in map(self.fraction, expr.args[1:]):
                shared = bottom.gcd(below)
                top = _times(top, below / shared) + _times(above, bottom / shared)
                bottom = _times(bottom, below / shared)
            return lowest_terms(top, bottom)
        if expr.is_Mul:
            return self._product(map(self.fraction, expr.args))
        if _is_arithmetic(expr):
            return _raised(self.fraction(expr.base), int(expr.exp))
        return self._product(self._power(*factor) for factor in _power_factors(expr))

    def _product(self, fractions: Iterable[Fraction]) -> Fraction:
        top = bottom = self.ring.constant(1)
        for above, below in fractions:
            top, bottom = _times(top, above), _times(bottom, below)
        return lowest_terms(top, bottom)

    def _power(self, base: sp.Expr, power: sp.Expr, multiple: sp.Rational) -> Fraction:
        whole = int(multiple) if power == 1 and _is_arithmetic(base) else 0
        factors = [_raised(self.fraction(base), whole)] if whole else []
        if multiple != whole:
            key = _identity(base), power
            generator = self._variables[key], self.ring.constant(1)
            factors.append(_raised(generator, int((multiple - whole) * self._roots[key])))
        return self._product(factors)

    def expr(self, polynomial: Polynomial) -> sp.Expr:
        return sp.Add(*(number(c) * self.monomial(degrees) for degrees, c in polynomial.terms()))

    def monomial(self, degrees: Iterable[int]) -> sp.Expr:
        exponents: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for (base, exponent), degree in zip(self.powers, degrees, strict=True):
            if degree:
                exponents[base] += exponent * int(degree)
        return sp.Mul(*(base**exponent for base, exponent in exponents.items()))

    def collected(self, polynomial: Polynomial, places: Iterable[int]) -> dict[tuple[int, ...], Polynomial]:
        """The coefficient of each monomial in the generators at these places."""
        chosen = set(places)
        groups: dict[tuple[int, ...], dict[tuple[int, ...], Any]] = defaultdict(dict)
        for degrees, c in polynomial.terms():
            outer = tuple(int(d) if place in chosen else 0 for place, d in enumerate(degrees))
            groups[outer][tuple(int(d) - o for d, o in zip(degrees, outer, strict=True))] = c
        return {outer: self.ring.from_dict(terms) for outer, terms in groups.items()}

    def has_whole_radical(self, polynomial: Polynomial) -> bool:
        """Whether a root such as sqrt(a + b) stands to a power at which it is no longer a root."""
        return any(
            power == 1 and _is_arithmetic(base) and degree >= self._roots[base, power]
            for (base, power), degree in zip(self._keys, polynomial.degrees(), strict=True)
        )


def as_fraction(expr: sp.Expr) -> tuple[Field, Polynomial, Polynomial]:
    """An expression's own field, with its numerator and denominator there."""
    field = Field(expr)
    top, bottom = field.fraction(expr)
    if field.has_whole_radical(top) or field.has_whole_radical(bottom):
        return as_fraction(field.expr(top) / field.expr(bottom))
    return field, top, bottom


@lru_cache(maxsize=4096)
def cancel(expr: sp.Expr) -> sp.Expr:
    """One quotient of two multiplied-out polynomials without a common factor."""
    if expr.is_Atom:
        return expr
    field, top, bottom = as_fraction(expr)
    return field.expr(top) / field.expr(bottom)


@lru_cache(maxsize=4096)
def expand(expr: sp.Expr) -> sp.Expr:
    """The terms of the numerator, each over the denominator."""
    if expr.is_Atom:
        return expr
    field, top, bottom = as_fraction(expr)
    below = field.expr(bottom)
    return sp.Add(*(term / below for term in sp.Add.make_args(field.expr(top))))


@lru_cache(maxsize=4096)
def factors(expr: sp.Expr) -> tuple[sp.Rational, tuple[tuple[sp.Expr, int], ...]]:
    """A number, and the irreducible factors with their exponents, which are negative in the denominator."""
    field, top, bottom = as_fraction(expr)
    (above, upper), (below, lower) = factor_polynomial(top), factor_polynomial(bottom)
    found = [(field.expr(f), side * int(k)) for side, row in ((1, upper), (-1, lower)) for f, k in row]
    return number(above / below), tuple(found)


def factor_polynomial(polynomial: Polynomial) -> tuple[Any, list[tuple[Polynomial, int]]]:
    """Return the content and the factors. At a degree such as exp(1520000 x) gives, they are only square-free."""
    is_large = max(polynomial.degrees(), default=0) > _HIGHEST_FACTORED_DEGREE
    return polynomial.factor_squarefree() if is_large else polynomial.factor()


def factor(expr: sp.Expr) -> sp.Expr:
    constant, found = factors(expr)
    return sp.Mul(constant, *(base**exponent for base, exponent in found))


def number(value: Any) -> sp.Rational:
    return sp.Rational(int(value.p), int(value.q))


def lowest_terms(top: Polynomial, bottom: Polynomial) -> Fraction:
    if bottom.is_one():
        return top, bottom
    shared = top.gcd(bottom) * bottom.leading_coefficient()
    return top / shared, bottom / shared


def _times(first: Polynomial, second: Polynomial) -> Polynomial:
    if len(first) * len(second) > 50 * _MOST_TERMS or len(product := first * second) > _MOST_TERMS:
        raise Unable("the expression is too large to multiply out")
    return product


def _raised(fraction: Fraction, exponent: int) -> Fraction:
    top, bottom = fraction if exponent >= 0 else fraction[::-1]
    if bottom.is_zero():
        raise Unable("the expression divides by zero")
    terms, degree = max(len(top), len(bottom)), abs(exponent)
    if terms > 1 and (degree > _HIGHEST_DEGREE or min(comb(terms + degree - 1, degree), _room(fraction, degree)) > 1e6):
        raise Unable("the expression is too large to multiply out")
    return top**degree, bottom**degree


def _room(fraction: Fraction, exponent: int) -> int:
    """How many monomials the degrees of a power leave room for."""
    return max(prod(exponent * int(degree) + 1 for degree in part.degrees()) for part in fraction)


def _is_arithmetic(expr: sp.Expr) -> bool:
    return bool(expr.is_Rational or expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer))


@lru_cache(maxsize=4096)
def _identity(base: sp.Expr) -> sp.Expr:
    """One spelling for all the ways to write a function's arguments."""
    if _is_arithmetic(base):
        return cancel(base)
    if isinstance(base, sp.Function) and all(isinstance(part, sp.Expr) for part in base.args):
        return sp.Function(type(base).__name__)(*map(cancel, base.args))
    return base


@lru_cache(maxsize=4096)
def _power_factors(expr: sp.Expr) -> tuple[tuple[sp.Expr, sp.Expr, sp.Rational], ...]:
    """Triples (b, m, c) with c rational, such that the expression is the product of the b^(c m)."""
    if expr in (sp.oo, -sp.oo, sp.zoo, sp.nan):
        raise Unable("the expression is not finite")
    if not (expr.is_Pow or isinstance(expr, sp.exp)):
        return ((expr, sp.S.One, sp.S.One),)
    factors = []
    for base, exponent in _positive_bases(expr.base, expr.exp):
        for term in sp.Add.make_args(expand(exponent)):
            logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
            if base is sp.E and len(logs) == 1 and not (logs[0].args[0] ** (term / logs[0])).has(sp.exp):
                pairs = _positive_bases(logs[0].args[0], term / logs[0])
            else:
                pairs = [(base, term)]
            factors += [(b, *e.as_coeff_Mul(rational=True)[::-1]) for b, e in pairs if e != 0]
    return tuple(factors)


def _positive_bases(base: sp.Expr, exponent: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    """A power of a product as powers of its factors, as far as they are positive."""
    if base.is_Rational and base.q > 1 and base > 0:
        return [(sp.Integer(k), e) for k, e in ((base.p, exponent), (base.q, -exponent)) if k > 1]
    if (base.is_Pow or isinstance(base, sp.exp)) and base.base.is_positive:
        return _positive_bases(base.base, base.exp * exponent)
    positive = [factor for factor in base.args if factor.is_positive] if base.is_Mul else []
    if not positive:
        return [(base, exponent)]
    rest = sp.Mul(*(factor for factor in base.args if factor not in positive))
    return [pair for factor in [*positive, rest] if factor != 1 for pair in _positive_bases(factor, exponent)]
