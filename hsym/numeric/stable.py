"""Forms of a log-density that keep their digits at large arguments, and whose derivatives do too.

The argument of each logarithm is split as mantissa * exp(exponent). The exponent takes every factor that can leave the
range of floats or round to 0 or 1, and a sum of such products becomes a `log_mixture`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from hsym.model.functions import Phi, expit, loggamma, softplus
from hsym.numeric.special import (
    bracket,
    gamma_sign,
    log_abs,
    log_besseli,
    log_besselk,
    log_mixture,
    log_phi,
    log_rising,
    power_sign,
    select,
    zero_product,
)

__all__ = ["bracket", "guard_zero_products", "log_phi", "rewrite_bottom_up", "split_exponent", "stabilised"]

_ONE, _ZERO = sp.S.One, sp.S.Zero
_MAX_PLAIN_POWER = 8


def rewrite_bottom_up(expr: sp.Basic, rule: Callable[[sp.Basic], sp.Basic]) -> sp.Basic:
    """Return `expr` with `rule` applied once to each distinct subexpression, but not inside a condition of an `if`."""
    cache: dict[sp.Basic, sp.Basic] = {}

    def visit(node: sp.Basic) -> sp.Basic:
        if not node.args or isinstance(node, sp.Indexed):
            return node
        if node not in cache:
            if isinstance(node, sp.Piecewise):
                pairs = tuple((visit(value), condition) for value, condition in node.args)
                is_same = all(new == old for (new, _), (old, _) in zip(pairs, node.args, strict=True))
                cache[node] = node if is_same else sp.Piecewise(*pairs, evaluate=False)
            else:
                parts = tuple(map(visit, node.args))
                cache[node] = rule(node if parts == node.args else node.func(*parts))
        return cache[node]

    return visit(expr)


@lru_cache(maxsize=1024)
def stabilised(expr: sp.Expr) -> sp.Expr:
    """The same function, with no logarithm taken of a probability that may have rounded to 0 or 1."""
    return rewrite_bottom_up(rewrite_bottom_up(expr, _stabilise_node), _pair_loggammas)


def guard_zero_products(
    expr: sp.Expr, is_weight: Callable[[sp.Expr], bool], infinite_symbols: Sequence[sp.Symbol] = ()
) -> sp.Expr:
    """Return `expr` with each product defined as 0 where a factor that satisfies `is_weight` is 0.

    A weight must be constant in the variables of differentiation. Where it is 0 the product is 0 on a whole
    neighbourhood, so this is the continuous extension of the value and of each derivative to the boundary.
    `infinite_symbols` stand for values that may be infinite, such as the logarithm of a zero exposure.
    """

    def guard(node: sp.Basic) -> sp.Basic:
        if not node.is_Mul:
            return node
        weights = [factor for factor in node.args if not factor.is_number and is_weight(factor)]
        is_needed = weights and (_can_be_infinite(node) or node.has(*infinite_symbols))
        return zero_product(node, *weights) if is_needed else node

    return rewrite_bottom_up(expr, guard)


def _can_be_infinite(expr: sp.Basic) -> bool:
    if expr.is_Add or expr.is_Mul or isinstance(expr, bracket):
        return any(map(_can_be_infinite, expr.args))
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return _can_be_infinite(expr.base)
    return not (isinstance(expr, sp.Symbol | sp.Indexed) or (expr.is_Atom and expr.is_finite))


def _stabilise_node(node: sp.Basic) -> sp.Basic:
    if isinstance(node, sp.log):
        return _log(node.args[0])
    if node.is_Add and node.has(softplus):
        return _cancel_softplus(node)
    return _merge_powers(node) if node.is_Mul else node


def _cancel_softplus(total: sp.Expr) -> sp.Expr:
    """Return a sum with softplus(x) - softplus(-x) as x."""
    for term in sp.Add.make_args(total):
        if isinstance(term, softplus) and -softplus(-term.args[0]) in total.args:
            return total - term + softplus(-term.args[0]) + term.args[0]
    return total


def _merge_powers(product: sp.Expr) -> sp.Expr:
    """Return exp(a) exp(b) as exp(a + b) and y^k/s^k as (y/s)^k, since the factors overflow before the product."""
    exponentials = [factor for factor in product.args if isinstance(factor, sp.exp)]
    powers: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for factor in product.args:
        if factor.is_Pow and not factor.exp.is_number and factor.base.is_nonnegative:
            powers[factor.exp.as_coeff_Mul()[1]].append(factor)
    groups = {exponent: group for exponent, group in powers.items() if len(group) > 1}
    if len(exponentials) < 2 and not groups:
        return product
    merged = [sp.exp(sp.Add(*(factor.args[0] for factor in exponentials)))]
    for exponent, group in groups.items():
        merged.append(sp.Mul(*(factor.base ** (factor.exp / exponent) for factor in group)) ** exponent)
    used = {*exponentials, *(factor for group in groups.values() for factor in group)}
    return sp.Mul(*(factor for factor in product.args if factor not in used), *merged)


def _pair_loggammas(node: sp.Basic) -> sp.Basic:
    """Return a sum with loggamma(x + n) - loggamma(x) as `log_rising`, and x log(x) - (x + n) log(x + m) by log1p.

    Both cancel as x grows, which is the Poisson limit of a negative binomial law and the normal limit of Student's.
    """
    if not node.is_Add:
        return node
    terms = list(node.args)
    for x in [(-term).args[0] for term in terms if isinstance(-term, loggamma) and not (-term).args[0].is_integer]:
        parts = set(sp.Add.make_args(x))
        larger = [t for t in terms if isinstance(t, loggamma) and parts < set(sp.Add.make_args(t.args[0]))]
        if not larger or x.is_number:
            continue
        terms.remove(larger[0])
        terms[terms.index(-loggamma(x))] = log_rising(x, larger[0].args[0] - x)
        for term in terms if x * sp.log(x) in terms else ():
            logarithm = -term / larger[0].args[0]
            if isinstance(logarithm, sp.log) and parts < set(sp.Add.make_args(total := logarithm.args[0])):
                terms.remove(x * sp.log(x))
                terms[terms.index(term)] = (x - larger[0].args[0]) * logarithm - x * log1p((total - x) / x)
                break
    return node if len(terms) == len(node.args) else sp.Add(*terms)


@lru_cache(maxsize=4096)
def _log(x: sp.Expr) -> sp.Expr:
    """Return log(x) for x >= 0."""
    if x is _ZERO:
        return -sp.oo
    if isinstance(x, sp.Piecewise):
        return sp.Piecewise(*((_log(value), condition) for value, condition in x.args), evaluate=False)
    if isinstance(x, sp.binomial):
        return split_exponent(x)[1]
    if isinstance(x, sp.besseli):
        return log_besseli(*x.args)
    if x.is_Pow and x.base.is_positive:
        return x.exp * _log(x.base)
    if x.is_Mul and sum(not factor.is_positive for factor in x.args) <= 1:
        return sp.Add(*map(_log, x.args))
    if x.is_Add:
        return _log_of_sum(x)
    mantissa, exponent = split_exponent(x)
    if exponent is _ZERO:
        return sp.log(x)
    return exponent + _log(mantissa)


@lru_cache(maxsize=4096)
def split_exponent(x: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return (mantissa, exponent) such that `x` is mantissa * exp(exponent)."""
    if x.is_Mul:
        mantissas, exponents = zip(*map(split_exponent, x.args), strict=True)
        return sp.Mul(*mantissas), sp.Add(*exponents)
    if isinstance(x, sp.Piecewise):
        return _split_piecewise(x)
    if x.is_Pow:
        return _split_power(x)
    if x.is_Add:
        if (complement := _get_complement(x)) is not None:
            return split_exponent(complement)
        is_exponential = any(split_exponent(term)[1] is not _ZERO for term in x.args)
        return (_ONE, _log_of_sum(x)) if is_exponential and x.is_positive else (x, _ZERO)
    if isinstance(x, sp.gamma):
        return _ONE if x.args[0].is_positive or x.args[0].is_integer else gamma_sign(*x.args), loggamma(*x.args)
    if isinstance(x, sp.binomial):
        n, k = x.args
        return _split_gamma_ratio([n + 1], [k + 1, n - k + 1])
    if isinstance(x, sp.beta):
        return _split_gamma_ratio(list(x.args), [x.args[0] + x.args[1]])
    if isinstance(x, sp.besseli) and (x.args[0].is_even or (x.args[0].is_nonnegative and x.args[1].is_nonnegative)):
        return _ONE, log_besseli(*x.args)
    rule = _LOGARITHMS.get(type(x))
    return (_ONE, rule(*x.args)) if rule else (x, _ZERO)


_LOGARITHMS: dict[type, Callable[..., sp.Expr]] = {
    sp.exp: lambda x: x,
    expit: lambda x: -softplus(-x),
    Phi: log_phi,
    sp.erfc: lambda x: sp.log(2) + log_phi(-sp.sqrt(2) * x),
    sp.cosh: lambda x: softplus(2 * x) - x - sp.log(2),
    sp.besselk: log_besselk,
}


def _split_gamma_ratio(numerator: list[sp.Expr], denominator: list[sp.Expr]) -> tuple[sp.Expr, sp.Expr]:
    signs = (gamma_sign(x) for x in (*numerator, *denominator) if not (x.is_positive or x.is_integer))
    return sp.Mul(*signs), sp.Add(*map(loggamma, numerator)) - sp.Add(*map(loggamma, denominator))


def _split_piecewise(x: sp.Piecewise) -> tuple[sp.Expr, sp.Expr]:
    """A branch that is 0 has the exponent -oo, so that it has no weight in a mixture."""
    pairs = [((_ZERO, -sp.oo) if value is _ZERO else split_exponent(value), condition) for value, condition in x.args]
    if all(exponent is _ZERO for (_, exponent), _ in pairs):
        return x, _ZERO
    mantissas = [(_ONE if exponent is -sp.oo else mantissa, condition) for (mantissa, exponent), condition in pairs]
    exponents = sp.Piecewise(*((exponent, condition) for (_, exponent), condition in pairs), evaluate=False)
    return _ONE if all(m is _ONE for m, _ in mantissas) else sp.Piecewise(*mantissas, evaluate=False), exponents


def _split_power(x: sp.Pow) -> tuple[sp.Expr, sp.Expr]:
    mantissa, exponent = split_exponent(x.base)
    if x.exp.is_number and abs(x.exp) <= _MAX_PLAIN_POWER:
        return (x, _ZERO) if exponent is _ZERO else (mantissa**x.exp, x.exp * exponent)
    if mantissa.is_nonnegative:
        return _ONE, x.exp * (exponent + _log(mantissa))
    return power_sign(mantissa, x.exp), x.exp * (exponent + log_abs(mantissa))


def _get_complement(x: sp.Expr) -> sp.Expr | None:
    """Return F(-t) if `x` is 1 - F(t) for a symmetric distribution function F."""
    complement = 1 - x
    return complement.func(-complement.args[0]) if isinstance(complement, expit | Phi) else None


def _log1mexp(x: sp.Expr) -> sp.Expr:
    return sp.log(-expm1(x))


def _log_of_sum(x: sp.Add) -> sp.Expr:
    if (complement := _get_complement(x)) is not None:
        return _log(complement)
    if len(x.args) == 2 and (difference := _log_of_difference(*x.args)) is not None:
        return difference
    constant, rest = x.as_coeff_Add()
    if isinstance(choices := rest.as_coeff_Mul()[1], sp.Piecewise):
        branches = ((constant + rest.xreplace({choices: value}), condition) for value, condition in choices.args)
        return _log(sp.Piecewise(*branches, evaluate=False))
    links = [factor for factor in sp.Mul.make_args(rest) if isinstance(factor, expit | Phi)]
    if constant is _ONE and links and rest.could_extract_minus_sign():
        # 1 - w F(t) is (1 - w) + w F(-t), which is not 0 where w = 1 and F(t) rounds to 1.
        weight = -rest / links[0]
        return log_mixture(1 - weight, 0, weight, _log(links[0].func(-links[0].args[0])))
    parts = [split_exponent(term) for term in x.args]
    if all(exponent is _ZERO for _, exponent in parts):
        return log1p(x - 1) if _ONE in x.args else sp.log(x)
    if len(parts) == 2:
        (first, low), (second, high) = sorted(parts, key=lambda part: (part[1] is not _ZERO, not part[0].is_positive))
        if first.is_positive and second.is_positive and low is _ZERO and not high.has(sp.Piecewise):
            return _log(first) + softplus(_cancel_softplus(_log(second) + high - _log(first)))
        if first.is_Number and second.is_Number and (first * second).is_negative:
            larger, smaller = (sp.log(abs(m)) + e for m, e in sorted(parts, key=lambda part: -part[0]))
            return larger + _log1mexp(smaller - larger)
    factors: dict[sp.Expr, sp.Expr] = defaultdict(lambda: _ZERO)
    for mantissa, exponent in parts:
        factors[exponent] += mantissa
    return log_mixture(*(part for exponent, factor in factors.items() for part in (factor, exponent)))


def _log_of_difference(first: sp.Expr, second: sp.Expr) -> sp.Expr | None:
    """Return log(first + second) if that is the logarithm of the probability of an interval, c (F(b) - F(a))."""
    (weight, upper), (opposite, lower) = sorted((term.as_coeff_Mul() for term in (first, second)), key=lambda p: -p[0])
    if weight != -opposite or upper.func != lower.func or not isinstance(upper, Phi | expit | sp.erf | sp.erfc):
        return None
    b, a = upper.args[0], lower.args[0]
    if isinstance(upper, expit):
        return sp.log(weight) - softplus(-b) - softplus(a) + _log1mexp(a - b)
    if not isinstance(upper, Phi):
        factor = sp.sqrt(2) if isinstance(upper, sp.erf) else -sp.sqrt(2)
        weight, a, b = 2 * weight, factor * a, factor * b
    # An interval in the upper tail is reflected into the lower one, where log_phi keeps its relative accuracy.
    larger, smaller = log_phi(select(a + b, -a, b)), log_phi(select(a + b, -b, a))
    return sp.log(weight) + larger + _log1mexp(smaller - larger)
