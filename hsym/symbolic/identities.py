"""The zero test. The functional equations of log, gamma and Lambert's W first relate the generators."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

import sympy as sp

from hsym.errors import Unable
from hsym.language.expressions import index_symbol
from hsym.model.functions import loggamma, spell_out
from hsym.symbolic.field import as_fraction, expand, factors
from hsym.symbolic.integers import factor_rational, rewrite_in_gammas
from hsym.symbolic.sums import gather

_LARGEST_SHIFT = 8
_LOG_MODULUS = sp.Function("log_modulus", real=True)


def is_zero(expr: sp.Expr) -> bool:
    """True is a proof, wherever the expression is real. False only means that none was found."""
    if expr.is_Atom:
        return bool(expr == 0)
    with suppress(Unable):
        return bool(as_fraction(expr)[1].is_zero() or as_fraction(_plainest(expr))[1].is_zero())
    return False


def _plainest(expr: sp.Expr) -> sp.Expr:
    """Each sum's index is named for how many sums lie within it, so that sums that differ only there cancel."""

    def renamed(each: sp.Sum) -> sp.Expr:
        depth = sum(len(inner.limits) for inner in each.function.atoms(sp.Sum))
        return each.xreplace({x: index_symbol(f"#{depth + k}") for k, x in enumerate(each.variables)})

    return gather(_related(spell_out(expr))).replace(lambda part: isinstance(part, sp.Sum), renamed)


@lru_cache(maxsize=4096)
def _related(expr: sp.Basic) -> sp.Basic:
    """The expression in fewer generators, by the functional equations of log, gamma and Lambert's W."""
    if expr.is_Atom or isinstance(expr, sp.Indexed):
        return expr
    expr = expr.func(*map(_related, expr.args))
    if isinstance(expr, sp.log):
        return _log_modulus(expr.args[0])
    if isinstance(expr, sp.exp):
        return multiplied_out_exp(expr)
    if isinstance(expr, sp.beta | sp.binomial):
        return _related(rewrite_in_gammas(expr))
    if isinstance(expr, sp.gamma | sp.loggamma | sp.polygamma):
        return _shifted(expr)
    return expr


def multiplied_out_exp(power: sp.exp) -> sp.Expr:
    """One factor for each term of the exponent, with z/W(z) for exp(W(z))."""
    return sp.Mul(*map(_exponential, sp.Add.make_args(expand(power.exp))))


def _exponential(term: sp.Expr) -> sp.Expr:
    multiple, rest = term.as_coeff_Mul()
    if isinstance(rest, sp.LambertW) and multiple.is_Integer:
        return (rest.args[0] / rest) ** multiple
    return sp.exp(term.replace(_LOG_MODULUS, lambda x: sp.log(abs(x))))


def _log_modulus(expr: sp.Expr) -> sp.Expr:
    constant, found = factors(expr)
    terms = [k * _LOG_MODULUS(base) for base, k in factor_rational(abs(constant)).items()]
    for part, k in found:
        base, exponent = part.as_base_exp()
        if base is sp.E:
            terms.append(k * exponent)
        elif exponent != 1:
            terms.append(k * exponent * _log_modulus(base))
        else:
            terms.append(k * (_related(loggamma(*base.args)) if isinstance(base, sp.gamma) else _LOG_MODULUS(base)))
    return sp.Add(*terms)


def _shifted(expr: sp.Expr) -> sp.Expr:
    """A gamma function or a derivative of its log, with the whole part of its argument's constant taken out."""
    *order, argument = expr.args
    shift = int(sp.floor(expand(argument).as_coeff_Add()[0]))
    if argument.is_number or not 0 < abs(shift) <= _LARGEST_SHIFT:
        return expr
    start, side = expand(argument - shift), sp.sign(shift)
    passed = [start + k for k in range(min(shift, 0), max(shift, 0))]
    if isinstance(expr, sp.gamma):
        return sp.gamma(start) * sp.Mul(*passed) ** side
    if isinstance(expr, sp.loggamma):
        return loggamma(start) + side * sp.Add(*map(_log_modulus, passed))
    steps = ((-1) ** order[0] * sp.factorial(order[0]) / x ** (order[0] + 1) for x in passed)
    return sp.polygamma(order[0], start) + side * sp.Add(*steps)
