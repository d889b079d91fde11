"""Light constants back to SymPy."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp

from hsym.symbolic.integers import build_gamma, build_power
from hsym.symbolic.terms.factoring import factorise
from hsym.symbolic.terms.functions import PRIMITIVES
from hsym.symbolic.terms.polynomials import Atom, Constant, Monomial, Poly, from_terms, lone_atom, times


def to_sympy(value: Constant) -> sp.Expr:
    if not isinstance(value, Poly):
        return sp.Rational(value.numerator, value.denominator)
    return sp.Add(*(sp.Mul(to_sympy(c), *_factors(monomial)) for monomial, c in value.terms.items()))


def to_short_sympy(value: Constant) -> sp.Expr:
    """Over one denominator and factored, unless that is longer."""
    if not isinstance(value, Poly) or len(value.terms) == 1:
        return to_sympy(value)
    number, factors = factorise(value)
    monomial: Monomial = ()
    sums = []
    for factor, exponent in factors:
        if atom := lone_atom(factor):
            monomial = times(monomial, ((atom, exponent),))
        else:
            sums.append(to_sympy(factor) ** to_sympy(exponent))
    return min(to_sympy(value), sp.Mul(to_sympy(number), *_factors(monomial), *sums), key=sp.count_ops)


def _factors(monomial: Monomial) -> list[sp.Expr]:
    """Exponentials are gathered into one, and exp(k·log(x)) is written as a power of x."""
    exponents: dict[sp.Expr, Constant] = defaultdict(int)
    for atom, exponent in monomial:
        if atom.function != "exp":
            exponents[_atom(atom)] += exponent
            continue
        (inner,) = atom.arguments[0].terms if isinstance(atom.arguments[0], Poly) else [()]
        logs = [(part, own) for part, own in inner if part.function == "log"]
        if len(logs) == 1 and logs[0][1] == 1:
            rest = times(inner, ((logs[0][0], -1),))
            exponents[to_sympy(logs[0][0].arguments[0])] += from_terms({rest: exponent})
        else:
            exponents[sp.E] += from_terms({inner: exponent})
    return [build_power(base, to_sympy(exponent)) for base, exponent in exponents.items()]


def _atom(atom: Atom) -> sp.Expr:
    if atom.function == "symbol":
        return atom.expr
    function = PRIMITIVES[atom.function].symbolic
    return (build_gamma if function is sp.gamma else function)(*map(to_sympy, atom.arguments))
