"""One walk over a SymPy expression, which gives light constants or series as its subclass chooses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.symbolic.terms.functions import EULER, PI, PRIMITIVES, ROOT_TWO
from hsym.symbolic.terms.polynomials import HALF, Atom

NEGATIVE, ZERO, POSITIVE, ANY_SIGN = 1, 2, 4, 7
"""A set of signs is a sum of these."""
RELATIONS = {"<": 1, "==": 2, "<=": 3, ">": 4, "!=": 5, ">=": 6}

_DEFINITIONS: Mapping[str, Callable[..., Any]] = {
    "sinh": lambda f, z: (f.apply("exp", z) - f.apply("exp", -z)) * HALF,
    "cosh": lambda f, z: (f.apply("exp", z) + f.apply("exp", -z)) * HALF,
    "tanh": lambda f, z: 1 - f.power(f.apply("exp", z * 2) + 1, -1) * 2,
    "coth": lambda f, z: 1 + f.power(f.apply("exp", z * 2) - 1, -1) * 2,
    "tan": lambda f, z: f.apply("sin", z) * f.power(f.apply("cos", z), -1),
    "cot": lambda f, z: f.apply("cos", z) * f.power(f.apply("sin", z), -1),
    "acos": lambda f, z: PI * HALF - f.apply("asin", z),
    "acosh": lambda f, z: f.apply("log", z + f.power(z * z - 1, HALF)),
    "atanh": lambda f, z: (f.apply("log", 1 + z) - f.apply("log", 1 - z)) * HALF,
    "erf": lambda f, z: f.apply("Phi", z * ROOT_TWO) * 2 - 1,
    "erfc": lambda f, z: f.apply("Phi", -z * ROOT_TWO) * 2,
    "erfinv": lambda f, z: f.apply("probit", (z + 1) * HALF) * ROOT_TWO * HALF,
    "expit": lambda f, z: f.power(f.apply("exp", -z) + 1, -1),
    "logit": lambda f, z: f.apply("log", z) - f.apply("log", 1 - z),
    "softplus": lambda f, z: f.apply("log", f.apply("exp", z) + 1),
    "factorial": lambda f, z: f.apply("gamma", z + 1),
    "beta": lambda f, a, b: _gamma_ratio(f, [a, b], [a + b]),
    "binomial": lambda f, n, k: _gamma_ratio(f, [n + 1], [k + 1, n - k + 1]),
    "LambertW": lambda f, z, branch=0: f.apply("lambertw", branch, z),
}
_NUMBERS = {sp.pi: PI, sp.EulerGamma: EULER, sp.E: Atom.call("exp", 1, positive=True).to()}


def _gamma_ratio(f: Reader, above: list[Any], below: list[Any]) -> Any:
    if not all(f.is_positive(z) for z in above + below):
        raise Unable("a gamma function may have a pole here")
    return f.apply("exp", sum(f.apply("loggamma", z) for z in above) - sum(f.apply("loggamma", z) for z in below))


class Reader:
    """Values support +, - and *. A subclass gives the other operations."""

    def __init__(self) -> None:
        self.known: dict[sp.Basic, Any] = {}

    def apply(self, name: str, *arguments: Any) -> Any:
        raise NotImplementedError

    def power(self, base: Any, exponent: Any) -> Any:
        raise NotImplementedError

    def test(self, value: Any, signs: int) -> bool:
        """Whether the value has one of these signs. It may split the case."""
        raise NotImplementedError

    def is_positive(self, value: Any) -> bool:
        return self.test(value, POSITIVE)

    def read(self, expr: sp.Basic) -> Any:
        if expr.is_Rational:
            return expr.p if expr.q == 1 else Fraction(expr.p, expr.q)
        if (value := self.known.get(expr)) is None:
            value = self.known[expr] = self.evaluate(expr)
        return value

    def evaluate(self, expr: sp.Basic) -> Any:
        name = type(expr).__name__
        if expr.is_Add or expr.is_Mul:
            return reduce(add if expr.is_Add else mul, map(self.read, expr.args))
        if expr.is_Pow:
            return self.power(self.read(expr.base), self.read(expr.exp))
        if name in PRIMITIVES and (name != "polygamma" or expr.args[0].is_Integer):
            return self.apply(name, *map(self.read, expr.args))
        if name in _DEFINITIONS:
            return _DEFINITIONS[name](self, *map(self.read, expr.args))
        if isinstance(expr, sp.Abs | sp.sign):
            value = self.read(expr.args[0])
            if isinstance(expr, sp.Abs):
                return value if self.test(value, POSITIVE | ZERO) else -value
            return 1 if self.test(value, POSITIVE) else -int(self.test(value, NEGATIVE))
        if isinstance(expr, sp.Max | sp.Min | sp.Piecewise):
            return self.read(self.chosen(expr))
        if expr.is_Float:
            return self.read(sp.Rational(expr))
        if expr in _NUMBERS:
            return _NUMBERS[expr]
        raise Unable(f"there is no rule for {to_text(expr)}")

    def chosen(self, switch: sp.Expr) -> sp.Expr:
        """The active branch of a min, a max or an if."""
        if isinstance(switch, sp.Piecewise):
            for value, condition in switch.args:
                if self.holds(condition):
                    return value
            raise Unable("no branch of a piecewise expression holds")
        better = (POSITIVE if isinstance(switch, sp.Max) else NEGATIVE) | ZERO
        return reduce(lambda a, b: a if self.test(self.read(a) - self.read(b), better) else b, switch.args)

    def holds(self, condition: sp.Basic) -> bool:
        if condition.is_Relational:
            return self.test(self.difference(condition), RELATIONS[condition.rel_op])
        if isinstance(condition, sp.And | sp.Or):
            return (all if isinstance(condition, sp.And) else any)(map(self.holds, condition.args))
        if condition is sp.true or condition is sp.false:
            return bool(condition)
        if isinstance(condition, sp.Not):
            return not self.holds(condition.args[0])
        if isinstance(condition, sp.ITE):
            return self.holds(condition.args[1 if self.holds(condition.args[0]) else 2])
        raise Unable(f"there is no rule for the condition {to_text(condition)}")

    def difference(self, relation: sp.Rel) -> Any:
        """A value with the sign of the left side minus the right."""
        left, right = map(infinite_sign, relation.args)
        return left - right if left or right else self.read(relation.lhs) - self.read(relation.rhs)


def infinite_sign(expr: sp.Basic) -> int:
    return (expr is sp.oo) - (expr is sp.S.NegativeInfinity)


def symbol_for(expr: sp.Basic) -> Atom:
    """The atom for a name, or for a part that is not looked into, such as a sum over an index."""
    named = isinstance(expr, sp.Symbol | sp.Indexed)
    facts = expr.assumptions0 if named else {"positive": expr.is_positive, "integer": expr.is_integer}
    atom = Atom.symbol(_spelling(expr), expr, bool(facts.get("positive")))
    atom.integer = bool(facts.get("integer"))
    return atom


@lru_cache(maxsize=4096)
def _spelling(expr: sp.Basic) -> str:
    if isinstance(expr, sp.Symbol):
        # Symbols that differ only in their assumptions are different symbols.
        marks = "".join(fact[:4] for fact, holds in sorted(expr._assumptions_orig.items()) if holds)
        return f"{expr.name} {marks}{getattr(expr, 'dummy_index', '')}"
    if isinstance(expr, sp.IndexedBase):
        return _spelling(expr.label)
    return f"|{type(expr).__name__}({','.join(map(_spelling, expr.args))})" if expr.args else str(expr)


class Dependence(dict[sp.Basic, bool]):
    """For each expression, whether it holds the variable."""

    def __init__(self, variable: sp.Expr) -> None:
        super().__init__({variable: True})
        self.variable = variable

    def __missing__(self, expr: sp.Basic) -> bool:
        found = self[expr] = any(map(self.__getitem__, expr.args))
        return found
