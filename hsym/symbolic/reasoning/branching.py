"""Case splits. A computation asks for signs as if they were known; where one is not, it is run once for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sympy as sp

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.symbolic.reasoning.equivalents import normal_form, oriented
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.reasoning.ladder import signs_of_product
from hsym.symbolic.terms import functions
from hsym.symbolic.terms.factoring import factorise
from hsym.symbolic.terms.polynomials import Constant, Poly, is_linear, is_plainly_positive, power, symbols_of
from hsym.symbolic.terms.reading import ANY_SIGN, NEGATIVE, POSITIVE, ZERO, Reader, infinite_sign, symbol_for
from hsym.symbolic.terms.writing import to_sympy

T = TypeVar("T")
Clause = dict[Poly, int]
"""Values in normal form, each with the signs that it may have. They hold together."""
MOST_CASES = 200


class TooManyCases(Unable):
    pass


class Branch(Reader):
    """One case, which narrows as questions are put. It also reads expressions as light constants."""

    def __init__(self, facts: Facts, clause: Clause, others: list[tuple[Facts, Clause]]) -> None:
        super().__init__()
        self.facts, self.clause, self._others = facts, clause, others

    def test(self, value: Constant, signs: int) -> bool:
        return not self._narrow(value, (signs, ANY_SIGN & ~signs)) & ~signs

    def sign(self, value: Constant) -> int:
        return {NEGATIVE: -1, ZERO: 0, POSITIVE: 1}[self._narrow(value, (POSITIVE, NEGATIVE, ZERO))]

    def _narrow(self, value: Constant, options: tuple[int, ...]) -> int:
        """The signs of the value, which lie within one of the options afterwards."""
        possible = self.facts.signs(value)
        if any(not possible & ~option for option in options):
            return possible
        sign, factors = self.facts.open_factors(self.facts.reduce(value))
        if len(factors) == 1 and factors[0][1] == 1:
            return oriented(self._split(factors[0][0], [oriented(option, sign) for option in options]), sign)
        parts = []
        for factor, exponent in factors:
            ways = [POSITIVE, NEGATIVE, ZERO] if exponent % 2 else [POSITIVE | NEGATIVE, ZERO]
            allowed = (ANY_SIGN if exponent > 0 else ~ZERO) & (ANY_SIGN if exponent.denominator == 1 else ~NEGATIVE)
            parts.append((self._split(factor, [way for way in ways if way & allowed]), exponent))
            if parts[-1][0] == ZERO:
                return ZERO
        return signs_of_product(self.facts.signs(sign), parts)

    def _split(self, value: Constant, options: list[int]) -> int:
        possible = self.facts.signs(value)
        options = sorted((option & possible for option in options if option & possible), key=lambda way: way == ZERO)
        if options == [possible]:
            return possible
        symbols = symbols_of(value)
        if not symbols or any(symbol.running for symbol in symbols):
            raise Unable(f"the sign of {to_text(to_sympy(value))} could not be found")
        form, orientation = normal_form(self.facts.reduce(value))
        ways = [(option, facts) for option in options if (facts := self.facts.assume(value, option))]
        if not ways or not isinstance(form, Poly):
            raise EmptyCase
        clauses = [self.clause | {form: oriented(option, orientation)} for option, _ in ways]
        self._others += [(facts, clause) for (_, facts), clause in zip(ways[1:], clauses[1:], strict=True)]
        self.facts, self.clause = ways[0][1], clauses[0] if len(ways) > 1 else self.clause
        return ways[0][0]

    def apply(self, name: str, *arguments: Any) -> Constant:
        return self.log(*arguments) if name == "log" else functions.apply(name, *arguments)

    def log(self, value: Constant) -> Constant:
        """Of a positive value, split as far as the signs of its factors are known."""
        if isinstance(value, Poly) and not is_linear(value) and not is_plainly_positive(value):
            number, factors = factorise(value)
            parts = [(factor if self.is_positive(factor) else -factor, exponent) for factor, exponent in factors]
            if all(self.is_positive(factor) for factor, _ in parts):
                return functions.log(max(number, -number)) + sum(functions.log(f) * exponent for f, exponent in parts)
        return functions.log(value)

    def power(self, base: Constant, exponent: Constant) -> Constant:
        if not isinstance(exponent, Poly):
            return power(base, exponent)
        if not self.is_positive(base):
            raise Unable("the base of a power may be zero or negative")
        return functions.exp(exponent * self.log(base))

    def is_positive(self, value: Constant) -> bool:
        return self.facts.signs(value) == POSITIVE

    def evaluate(self, expr: sp.Basic) -> Constant:
        if expr.is_symbol:
            return self.facts.reduce(symbol_for(expr).to())
        if infinite_sign(expr) or expr in (sp.nan, sp.zoo, sp.I):
            raise Unable(f"{to_text(expr)} is not a real number")
        try:
            return super().evaluate(expr)
        except Unable:
            if expr.is_Add or expr.is_Mul or expr.has(sp.nan, sp.zoo, sp.I):
                raise
            return self.facts.reduce(symbol_for(expr).to())


class EmptyCase(Exception):
    """The facts of a case turned out to contradict each other."""


@dataclass(frozen=True)
class Outcome(Generic[T]):
    clause: Clause
    """What was assumed on the way."""
    facts: Facts
    result: T | Unable

    @property
    def value(self) -> T:
        if isinstance(self.result, Unable):
            raise self.result
        return self.result


def explore(
    compute: Callable[[Branch], T], facts: Facts, clause: Clause | None = None, most: int = MOST_CASES
) -> list[Outcome[T]]:
    """The result in each case. The cases exclude one another, and together they cover the facts."""
    waiting, outcomes = [(facts, clause or {})], list[Outcome[T]]()
    for count, start in enumerate(waiting):
        if count >= most:
            raise TooManyCases(f"there are more than {most} cases to tell apart")
        branch = Branch(*start, waiting)
        try:
            result: T | Unable = compute(branch)
        except Unable as unable:
            result = unable.with_traceback(None)
        except EmptyCase:
            continue
        outcomes.append(Outcome(branch.clause, branch.facts, result))
    return outcomes
