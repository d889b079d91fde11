"""Logs split into sums of simpler logs, soundly.

The argument of a log is positive. So factors of known sign can be taken out one at a time, an even power leaves
an absolute value, and whatever remains is positive as a whole and stays under one log.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.functions import Phi, expit, loggamma, logit, softplus, spell_out
from hsym.symbolic.algebra import factors, shortest, size
from hsym.symbolic.integers import factor_rational
from hsym.symbolic.signs import implies

_LARGEST_PRIME = 100


def split_logs(expr: sp.Expr, given: Sequence[Boolean] = (), fully: bool = False) -> sp.Expr:
    """The expression with each of its logs split. `fully` factors every sum, so that equal logs look alike."""
    return _Splitter(tuple(given), fully).split(expr)


def log_of(expr: sp.Expr, given: Sequence[Boolean] = ()) -> sp.Expr:
    """The log of a positive expression, split."""
    return split_logs(sp.log(expr, evaluate=False), given)


class _Splitter(NamedTuple):
    given: tuple[Boolean, ...]
    fully: bool

    def split(self, expr: sp.Basic) -> sp.Basic:
        if not expr.has(sp.log, logit, softplus) or isinstance(expr, Boolean):
            return expr
        if isinstance(expr, logit | softplus):
            return self.split(expr.spelled_out())
        parts = [self.split(part) for part in expr.args]
        return _log(parts[0], self) if isinstance(expr, sp.log) else expr.func(*parts)


@lru_cache(maxsize=4096)
def _log(expr: sp.Expr, how: _Splitter) -> sp.Expr:
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((-sp.oo if value == 0 else _log(value, how), when) for value, when in expr.args))
    terms, unsettled = [], []
    for base, exponent in _powers(expr, how.fully):
        if base is sp.E:
            terms.append(exponent)
        elif not (exponent.is_integer or base.is_negative) or implies(how.given, base >= 0):
            terms.append(exponent * _log_of_positive(base, how))
        elif implies(how.given, base <= 0):
            terms.append(exponent * _log_of_positive(-base, how))
            unsettled.append((-1) ** exponent)
        elif exponent.is_even:
            terms.append(exponent * sp.log(sp.Abs(base)))
        else:
            unsettled.append(base**exponent)
    return sp.Add(*terms, sp.log(sp.Mul(*unsettled)))


def _log_of_positive(base: sp.Expr, how: _Splitter) -> sp.Expr:
    if base.is_Rational and base > 0:
        return sp.Add(*(k * sp.log(part) for part, k in factor_rational(base, _LARGEST_PRIME).items()))
    compound = -base if base.is_Mul and base.args[0] == -1 else base
    if compound.is_Mul or base.is_Pow or isinstance(base, sp.Piecewise | sp.exp):
        return _log(base, how)
    if isinstance(base, sp.gamma | sp.beta) and all(implies(how.given, x > 0) for x in base.args):
        whole = loggamma(sp.Add(*base.args))
        return whole if isinstance(base, sp.gamma) else sp.Add(*map(loggamma, base.args)) - whole
    return sp.log(base)


def _powers(expr: sp.Expr, fully: bool) -> list[tuple[sp.Expr, sp.Expr]]:
    """A product as bases and exponents, with its sums factored."""
    found = []
    for base, exponent in _powers_as_written(expr):
        rewritten = _as_product(base, fully)
        if rewritten != base and exponent.is_Integer:
            found += [(inner, power * exponent) for inner, power in _powers_as_written(rewritten)]
        else:
            found.append((rewritten, exponent))
    return found


def _powers_as_written(product: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    return [(part, sp.S.One) if part.is_Rational else part.as_base_exp() for part in sp.Mul.make_args(product)]


@lru_cache(maxsize=4096)
def _as_product(base: sp.Expr, fully: bool) -> sp.Expr:
    """Unless `fully`, a sum is factored only where that makes it plainer."""
    if isinstance(base, expit):
        return sp.exp(base.args[0]) / (1 + sp.exp(base.args[0]))
    if not base.is_Add:
        return base
    if isinstance(complement := 1 - base, Phi):
        return Phi(-complement.args[0])
    if isinstance(complement, expit):
        return 1 / (1 + sp.exp(complement.args[0]))
    try:
        constant, found = factors(spell_out(base, (expit,)))
    except Unable:
        return base
    if len(found) == 1 and found[0][1] == 1 and not fully:
        return base
    # Left to itself SymPy would multiply the constant back into a single sum.
    parts = (factor for part, exponent in found for factor in sp.Mul.make_args(shortest(part) ** exponent))
    product = sp.Mul(*[constant] * (constant != 1), *parts, evaluate=False)
    nested = any(exponent < 0 and part.is_Add for part, exponent in found)
    return product if fully or nested or size(product) < size(base) else base
