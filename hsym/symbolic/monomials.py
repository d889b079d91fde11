"""Multiplying out only as far as some variables reach, so that every coefficient keeps its written form."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce

import sympy as sp

from hsym.errors import Unable
from hsym.symbolic.algebra import is_zero

Terms = dict[sp.Expr, sp.Expr]
"""Each monomial in the varying parts with its coefficient. The constant term is under 1."""

_HIGHEST_POWER = 12
_MOST_TERMS = 4000


def terms(expr: sp.Expr, varies: Callable[[sp.Expr], bool]) -> Terms:
    if not varies(expr):
        return _merged([(sp.S.One, expr)])
    if expr.is_Add:
        return _merged(pair for part in expr.args for pair in terms(part, varies).items())
    if expr.is_Mul:
        return reduce(_product, (terms(part, varies) for part in expr.args))
    if expr.is_Pow and expr.base.is_Add and is_small_power(expr.exp):
        return reduce(_product, [terms(expr.base, varies)] * int(expr.exp))
    if isinstance(expr, sp.exp):
        exponent = terms(expr.exp, varies)
        constant = exponent.pop(sp.S.One, sp.S.Zero)
        return {sp.exp(added(exponent)): sp.exp(constant)}
    return {expr: sp.S.One}


def added(parts: Terms) -> sp.Expr:
    return sp.Add(*(coefficient * monomial for monomial, coefficient in parts.items()))


def is_small_power(exponent: sp.Expr) -> bool:
    return bool(exponent.is_Integer and 0 < exponent <= _HIGHEST_POWER)


def powers(product: sp.Expr) -> Terms:
    """Each base with its whole exponent; SymPy leaves x^a * x apart. The base of exp is E."""
    found: Terms = defaultdict(lambda: sp.S.Zero)
    for part in sp.Mul.make_args(product):
        base, exponent = part.as_base_exp()
        found[base] += exponent
    return {base: exponent for base, exponent in found.items() if base != 1 and exponent != 0}


def _product(first: Terms, second: Terms) -> Terms:
    if len(first) * len(second) > _MOST_TERMS:
        raise Unable("the product has too many terms")
    return _merged((_times(a, b), c * d) for a, c in first.items() for b, d in second.items())


def _times(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    if first == 1 or second == 1:
        return first * second
    return sp.Mul(*(base**exponent for base, exponent in powers(first * second).items()))


def _merged(pairs: Iterable[tuple[sp.Expr, sp.Expr]]) -> Terms:
    groups: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for monomial, coefficient in pairs:
        groups[monomial].append(coefficient)
    sums = ((monomial, sp.Add(*group), len(group)) for monomial, group in groups.items())
    return {monomial: total for monomial, total, count in sums if total != 0 and not (count > 1 and is_zero(total))}
