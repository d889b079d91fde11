"""Cuts an interval into stretches on which expressions are smooth.

The expression is walked as if it were smooth. Each switch, root, logarithm and denominator asks for the sign of its
argument; where that has a zero inside, the stretch is cut there and each part is walked afresh.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf, prod
from typing import Any, TypeVar

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds
from hsym.symbolic.reasoning.branching import Branch, EmptyCase
from hsym.symbolic.reasoning.equivalents import normal_form
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.series.expansion import End, at_end, limit_at
from hsym.symbolic.series.roots import Unlisted, factors_with_zeros, zeros_in, zeros_of_factor
from hsym.symbolic.signs import signs_of
from hsym.symbolic.terms import functions
from hsym.symbolic.terms.factoring import factorise
from hsym.symbolic.terms.polynomials import HALF, Constant, Poly, power, product, symbols_of
from hsym.symbolic.terms.reading import NEGATIVE, POSITIVE, ZERO, Dependence, Reader, infinite_sign, symbol_for
from hsym.symbolic.terms.writing import to_sympy

T = TypeVar("T")
_SIGNS = {NEGATIVE: -1, ZERO: 0, POSITIVE: 1}
_ENTIRE = {"Add", "Mul", "exp", "sin", "cos", "sinh", "cosh", "tanh", "atan", "asinh", "erf", "erfc"}
_ENTIRE |= {"Phi", "expit", "softplus"}
_POSITIVE_FUNCTIONS = {"exp", "cosh", "erfc", "Phi", "expit", "softplus"}
_MOST_STRETCHES = 100


class _Cut(Exception):
    """Its argument is a zero inside the stretch."""


class Stretch(Reader):
    """An open interval. Reading gives a light constant in the variable's own symbol."""

    def __init__(self, branch: Branch, depends: Dependence, low: Constant | float, high: Constant | float) -> None:
        self.branch, self.depends, self.low, self.high = branch, depends, low, high
        self.symbol = symbol_for(depends.variable)
        self.known = {depends.variable: self.symbol.to()}
        self._facts: tuple[Facts, Facts] | None = None
        self.unlisted: dict[Constant, Constant] = {}
        """A factor whose zeros cannot be listed, with the order to which the whole vanishes at each of them."""

    @staticmethod
    def over(branch: Branch, depends: Dependence, bounds: Bounds) -> Stretch:
        return Stretch(branch, depends, *(read_point(branch, end) for end in bounds))

    @property
    def ends(self) -> tuple[End, End]:
        return End(self.low, 1), End(self.high, -1)

    @property
    def facts(self) -> Facts:
        """The case's facts, with the variable inside the stretch."""
        if self._facts is None or self._facts[0] is not self.branch.facts:
            inside = self.branch.facts.assume_all([(margin, POSITIVE) for margin in self._margins(self.symbol.to())])
            if inside is None:
                raise EmptyCase
            self._facts = self.branch.facts, inside
        return self._facts[1]

    @property
    def middle(self) -> Constant:
        steps = [(point, side) for point, side in self.ends if not isinstance(point, float)]
        return (steps[0][0] + steps[1][0]) * HALF if len(steps) == 2 else sum(point + side for point, side in steps)

    def _margins(self, value: Constant) -> list[Constant]:
        return [(value - point) * side for point, side in self.ends if not isinstance(point, float)]

    def contains(self, point: Constant) -> bool:
        return all(self.branch.test(margin, POSITIVE) for margin in self._margins(point))

    def surely_contains(self, point: Constant) -> bool:
        return all(map(self.branch.is_positive, self._margins(point)))

    def cut(self, point: Constant) -> list[Stretch]:
        return [Stretch(self.branch, self.depends, *ends) for ends in ((self.low, point), (point, self.high))]

    def pieces(self, examine: Callable[[Stretch], T]) -> list[tuple[Stretch, T]]:
        """From left to right, the parts on which `examine` meets no zero, each with its result."""
        waiting, done = [self], list[tuple[Stretch, T]]()
        while waiting:
            if len(waiting) + len(done) > _MOST_STRETCHES:
                raise Unable(f"there are more than {_MOST_STRETCHES} break points")
            stretch = waiting.pop()
            try:
                done.append((stretch, examine(stretch)))
            except _Cut as cut:
                waiting += stretch.cut(*cut.args)[::-1]
        return done

    def require_smooth(self, expr: sp.Expr) -> None:
        if not self.depends[expr] or expr in self.known:
            return
        if type(expr).__name__ in _ENTIRE or (expr.is_Pow and expr.exp.is_Integer and expr.exp.p >= 0):
            for argument in expr.args:
                self.require_smooth(argument)
        elif expr.is_Pow or isinstance(expr, sp.log | sp.Abs | sp.sign):
            self.require_no_zeros(expr.args[0])
            for argument in expr.args[1:]:
                self.require_smooth(argument)
        elif isinstance(expr, sp.Piecewise | sp.Max | sp.Min):
            self.require_smooth(self.chosen(expr))
        else:
            self.read(expr)

    def require_no_zeros(self, expr: sp.Expr, exponents: tuple[sp.Expr, ...] | None = None) -> None:
        """It may be zero throughout. Given the powers that it is raised to, zeros that cannot be listed are noted."""
        if not self.depends[expr]:
            return
        if expr.is_Mul or isinstance(expr, sp.Abs):
            for factor in expr.args:
                self.require_no_zeros(factor, exponents)
        elif expr.is_Pow:
            self.require_smooth(expr.exp)
            plain = exponents is not None and not self.depends[expr.exp]
            self.require_no_zeros(expr.base, (*(exponents or ()), expr.exp) if plain else None)
        elif isinstance(expr, sp.Piecewise | sp.Max | sp.Min):
            self.require_no_zeros(self.chosen(expr), exponents)
        else:
            self.require_smooth(expr)
            if type(expr).__name__ in _POSITIVE_FUNCTIONS or signs_of(expr, self.facts) in _SIGNS:
                return
            if exponents is None:
                self._cut_at_zeros(self.read(expr))
            else:
                self._cut_or_note_zeros(self.read(expr), exponents)

    def _cut_or_note_zeros(self, value: Constant, exponents: tuple[sp.Expr, ...]) -> None:
        for factor, multiplicity in factors_with_zeros(self, value):
            orders = set()
            for zero in zeros_of_factor(self, factor):
                if not isinstance(zero, Unlisted):
                    raise _Cut(zero)
                orders.add(zero.order * multiplicity)
            for order in orders:
                form = normal_form(factor)[0]
                self.unlisted[form] = self.unlisted.get(form, 0) + product(map(self.read, exponents)) * order
        if len(self.unlisted) > 1:
            raise Unable("two factors have zeros that cannot be listed, and that may coincide")

    def _cut_at_zeros(self, value: Constant) -> None:
        for zero in zeros_in(self, value):
            raise _Cut(zero)

    def sign(self, value: Constant) -> int:
        if self.symbol not in symbols_of(value):
            return self.branch.sign(value)
        if (known := _SIGNS.get(self.facts.signs(value))) is not None:
            return known
        self._cut_at_zeros(value)
        number, factors = factorise(value)
        signs = [(self._sign_without_zeros(factor), exponent) for factor, exponent in factors]
        return self.branch.sign(number) * prod(sign if exponent % 2 else abs(sign) for sign, exponent in signs)

    def _sign_without_zeros(self, factor: Poly) -> int:
        known = _SIGNS.get(self.facts.signs(factor))
        return known or self.branch.sign(functions.substitute(factor, {self.symbol: self.middle}))

    def signs_at_ends(self, value: Constant) -> list[int]:
        expr = to_sympy(value)
        return [at_end(self.branch, self.depends, end, lambda at: at.sign(at.series(expr))) for end in self.ends]

    def is_unbounded(self, value: Constant) -> bool:
        return any(limit_at(self.branch, self.depends, to_sympy(value), end) in (inf, -inf) for end in self.ends)

    def slope(self, expr: sp.Expr) -> Constant:
        return functions.derivative(self.read(expr), self.symbol)

    def evaluate(self, expr: sp.Basic) -> Constant:
        return super().evaluate(expr) if self.depends[expr] else self.branch.read(expr)

    def test(self, value: Constant, signs: int) -> bool:
        if self.symbol not in symbols_of(value):
            return self.branch.test(value, signs)
        return bool((NEGATIVE, ZERO, POSITIVE)[self.sign(value) + 1] & signs)

    def power(self, base: Constant, exponent: Constant) -> Constant:
        if isinstance(exponent, int) and exponent >= 0:
            return power(base, exponent)
        sign = self.sign(base)
        if sign < 0 and not isinstance(exponent, int):
            raise Unable("a power has no real value on a part of the support")
        if isinstance(exponent, Poly):
            return functions.exp(exponent * functions.log(base)) if sign else 0
        return power(base, exponent)

    def apply(self, name: str, *arguments: Any) -> Constant:
        *orders, z = arguments
        low, high = functions.PRIMITIVES[name].domain
        if name == "besseli" and isinstance(orders[0], int):
            low = -inf
        elif name == "lambertw":
            low, high = -functions.exp(-1), 0 if orders[0] else inf
        margins = [(z - end) * side for end, side in ((low, 1), (high, -1)) if not isinstance(end, float)]
        if any(self.symbol in symbols_of(order) for order in orders) or any(self.sign(m) <= 0 for m in margins):
            raise Unable(f"{name} is not smooth on a part of the support")
        return functions.apply(name, *arguments)


def read_point(branch: Branch, point: sp.Expr) -> Constant | float:
    return inf * infinite_sign(point) if infinite_sign(point) else branch.read(point)
