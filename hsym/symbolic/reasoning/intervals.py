"""Interval arithmetic with exact, open or closed ends. Transcendental ends come from FLINT's certified balls."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from fractions import Fraction
from math import inf, isfinite, nextafter
from typing import Any, NamedTuple

from flint import arb, ctx

from hsym.symbolic.terms.factoring import to_fmpq
from hsym.symbolic.terms.functions import PRIMITIVES
from hsym.symbolic.terms.polynomials import Atom, Constant, Monomial, Rational, narrowed, terms_of
from hsym.symbolic.terms.reading import ANY_SIGN, NEGATIVE, POSITIVE, ZERO

_PRECISIONS = (64, 512, 4096)
_LARGEST_EXACT_POWER = 64


class Interval(NamedTuple):
    low: Any = -inf
    high: Any = inf
    has_low: bool = False
    has_high: bool = False

    @staticmethod
    def point(value: Rational) -> Interval:
        return Interval(value, value, True, True)

    @staticmethod
    def beside(value: Any, signs: int) -> Interval:
        """The hull of the numbers whose difference from the value has one of these signs."""
        closed = bool(signs & ZERO)
        below, above = bool(signs & NEGATIVE), bool(signs & POSITIVE)
        return Interval(-inf if below else value, inf if above else value, closed and not below, closed and not above)

    @staticmethod
    def around(ball: arb) -> Interval:
        if not ball.is_finite():
            return Interval()
        return Interval(_rounded(ball.lower(), -inf), _rounded(ball.upper(), inf), True, True)

    @property
    def signs(self) -> int:
        low, high, has_low, has_high = self
        has_zero = (low < 0 or (low == 0 and has_low)) and (high > 0 or (high == 0 and has_high))
        return NEGATIVE * (low < 0) + ZERO * has_zero + POSITIVE * (high > 0)

    @property
    def is_empty(self) -> bool:
        return self.low > self.high or (self.low == self.high and not (self.has_low and self.has_high))

    @property
    def inner_point(self) -> Rational:
        if self.low == -inf:
            return 0 if self.high == inf else self.high - 1 - abs(self.high)
        return self.low + 1 + abs(self.low) if self.high == inf else narrowed(Fraction(self.low + self.high, 2))

    def sample(self, share: float) -> arb:
        """A point that moves from the low end to the high end as the share goes from 0 to 1."""
        low, high = (end if isinstance(end, float) else arb(to_fmpq(end)) for end in self[:2])
        if isinstance(low, float):
            return arb(1 / (1 - share) - 1 / share) if isinstance(high, float) else high - (1 / share - 1) ** 2
        return low + (share / (1 - share)) ** 2 if isinstance(high, float) else low + (high - low) * share

    def meet(self, other: Interval) -> Interval:
        low, lacks_low = max((self.low, not self.has_low), (other.low, not other.has_low))
        high, has_high = min((self.high, self.has_high), (other.high, other.has_high))
        return Interval(low, high, not lacks_low, has_high)

    def plus(self, other: Interval) -> Interval:
        low = -inf if -inf in (self.low, other.low) else self.low + other.low
        high = inf if inf in (self.high, other.high) else self.high + other.high
        return Interval(low, high, self.has_low and other.has_low, self.has_high and other.has_high)

    def times(self, other: Interval) -> Interval:
        return _hull([_product(*a, *b) for a in self._ends for b in other._ends])

    def scaled(self, factor: Rational) -> Interval:
        return self if factor == 1 else _hull([_product(*end, factor, True) for end in self._ends])

    def power(self, exponent: Rational) -> Interval:
        if exponent == 1:
            return self
        if exponent < 0:
            return self.power(-exponent)._reciprocal()
        if exponent.denominator > 1:
            base = self.meet(Interval(0, inf, True))
        elif exponent % 2 == 0:
            base = _hull([(abs(end), held) for end, held in self._ends] + [(0, True)] * bool(self.signs & ZERO))
        else:
            base = self
        if exponent.denominator == 1 and exponent <= _LARGEST_EXACT_POWER:
            return base._replace(low=base.low ** int(exponent), high=base.high ** int(exponent))
        image = base.increasing(lambda z: z if z.is_zero() else z ** arb(to_fmpq(exponent)), Interval())
        return image.meet(Interval.beside(0, base.signs))

    def increasing(self, function: Callable[[arb], arb], within: Interval) -> Interval:
        """The image under a strictly increasing function with values in `within`."""
        low, high = (Interval() if abs(e) == inf else Interval.around(function(arb(to_fmpq(e)))) for e in self[:2])
        image = Interval(low.low, high.high, self.has_low and low.low > -inf, self.has_high and high.high < inf)
        return image.meet(within)

    @property
    def _ends(self) -> tuple[tuple[Any, bool], tuple[Any, bool]]:
        return (self.low, self.has_low), (self.high, self.has_high)

    def _reciprocal(self) -> Interval:
        if self.low < 0 < self.high or self.low == self.high == 0:
            return Interval()
        pole = inf if self.high > 0 else -inf
        return _hull([(pole, False) if e == 0 else (0 if abs(e) == inf else 1 / Fraction(e), h) for e, h in self._ends])


def _product(a: Any, has_a: bool, b: Any, has_b: bool) -> tuple[Any, bool]:
    if a == 0 or b == 0:
        return 0, (a == 0 and has_a) or (b == 0 and has_b)
    if isinstance(a, float) or isinstance(b, float):
        return (inf if (a > 0) == (b > 0) else -inf), False
    return a * b, has_a and has_b


def _hull(ends: list[tuple[Any, bool]]) -> Interval:
    low, lacks_low = min([(end, not held) for end, held in ends])
    high, has_high = max(ends)
    return Interval(low, high, not lacks_low, has_high)


def _rounded(end: arb, outwards: float) -> Any:
    nearest = max(-sys.float_info.max, min(sys.float_info.max, float(end)))
    safe = nearest if arb(nearest) == end else nextafter(nearest, outwards)
    return narrowed(Fraction(safe)) if isfinite(safe) else safe


def ball(value: Constant, point: Mapping[Atom, arb] | None = None) -> arb:
    """At a point that gives each of its symbols a value."""
    total = arb(0)
    for monomial, coefficient in terms_of(value).items():
        term = arb(to_fmpq(coefficient))
        for atom, exponent in monomial:
            if point and atom in point:
                factor = point[atom]
            else:
                factor = PRIMITIVES[atom.function].ball(*[ball(argument, point) for argument in atom.arguments])
            term *= factor ** (exponent if isinstance(exponent, int) else arb(to_fmpq(exponent)))
        total += term
    return total


def numeric_signs(value: Constant) -> int:
    for precision in _PRECISIONS:
        with ctx.workprec(precision):
            number = ball(value)
        if number > 0 or number < 0:
            return POSITIVE if number > 0 else NEGATIVE
    return ANY_SIGN


def enclose(value: Constant, of_atom: Callable[[Atom], Interval]) -> Interval:
    total = Interval.point(0)
    for monomial, coefficient in terms_of(value).items():
        total = total.plus(enclose_monomial(monomial, of_atom).scaled(coefficient))
    return total


def enclose_monomial(monomial: Monomial, of_atom: Callable[[Atom], Interval]) -> Interval:
    first, *others = [of_atom(atom).power(exponent) for atom, exponent in monomial] or [Interval.point(1)]
    for other in others:
        first = first.times(other)
    return first


def enclose_call(atom: Atom, argument: Interval) -> Interval:
    """The values of a function's atom, given those of its last argument."""
    primitive = PRIMITIVES[atom.function]
    if atom.function == "base":
        return argument
    if primitive.inverse:
        low, high = (Interval() if isinstance(end, float) else Interval.around(ball(end)) for end in primitive.range)
        domain = Interval(*primitive.domain, *[atom.function == "asin"] * 2)
        return argument.meet(domain).increasing(primitive.ball, Interval(low.low, high.high))
    bounded = argument.low > -inf and argument.high < inf
    span = arb(to_fmpq(argument.low)).union(arb(to_fmpq(argument.high))) if bounded else arb.nan()
    if atom.function in ("sin", "cos"):
        return Interval.around(primitive.ball(span)).meet(Interval(-1, 1, True, True))
    orders = atom.arguments[:-1]
    fixed = bounded and all(isinstance(order, int | Fraction) for order in orders)
    found = Interval.around(primitive.ball(*map(ball, orders), span)) if fixed else Interval()
    return found.meet(Interval(0)) if atom.positive else found
