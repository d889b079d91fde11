"""Writing an integrand in the atoms that the table knows: w^p, log w, log(1 + c w^p), loggamma(w + c).

A logarithm or a power is split as though each atom under it were positive. That is safe because a row of the table
accepts an atom only after it has shown that the atom is positive between the bounds.
"""

from __future__ import annotations

import sympy as sp

from hsym.errors import Unable
from hsym.model.functions import loggamma
from hsym.symbolic.algebra import factor
from hsym.symbolic.integers import rewrite_in_gammas
from hsym.symbolic.monomials import Terms, added, is_small_power, powers, terms

_HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh)


def terms_in(expr: sp.Expr, w: sp.Symbol) -> Terms:
    return terms(expr, lambda part: part.has(w))


def in_atoms(expr: sp.Expr, w: sp.Symbol) -> sp.Expr:
    if expr.is_Atom or not expr.has(w):
        return expr
    if isinstance(expr, sp.log):
        constant, bases = _factorised(in_atoms(expr.args[0], w), w)
        return sp.log(constant) + sp.Add(*(power * log_of_base(base) for base, power in bases.items()))
    if isinstance(expr, sp.exp):
        return _exponential(expr.exp, w)
    if expr.is_Pow and expr.exp.has(w):
        if expr.base.is_negative:
            raise Unable("the terms alternate in sign")
        return _exponential(expr.exp * sp.log(expr.base), w)
    if expr.is_Pow and not is_small_power(expr.exp):
        constant, bases = _factorised(in_atoms(expr.base, w), w)
        raised = (sp.Pow(base, power * expr.exp) for base, power in bases.items())
        return constant**expr.exp * sp.Mul(*raised)
    if isinstance(expr, _HYPERBOLIC):
        return in_atoms(expr.rewrite(sp.exp), w)
    if isinstance(expr, sp.binomial | sp.factorial | sp.beta):
        return in_atoms(rewrite_in_gammas(expr), w)
    if isinstance(expr, sp.sin | sp.cos):
        return _angle_sum(expr, w)
    if isinstance(expr, sp.Sum | sp.Integral):
        raise Unable("the variable stands inside a sum or an integral")
    return expr.func(*(in_atoms(part, w) for part in expr.args))


def log_of_base(base: sp.Expr) -> sp.Expr:
    return loggamma(base.args[0]) if isinstance(base, sp.gamma) else sp.log(base)


def _angle_sum(expr: sp.Expr, w: sp.Symbol) -> sp.Expr:
    shift, angle = expr.args[0].as_independent(w, as_Add=True)
    if isinstance(expr, sp.cos):
        return sp.cos(angle) * sp.cos(shift) - sp.sin(angle) * sp.sin(shift)
    return sp.sin(angle) * sp.cos(shift) + sp.cos(angle) * sp.sin(shift)


def _exponential(exponent: sp.Expr, w: sp.Symbol) -> sp.Expr:
    parts = terms_in(in_atoms(exponent, w), w)
    raised = [atom.args[0] ** parts.pop(atom) for atom in list(parts) if isinstance(atom, sp.log)]
    return sp.Mul(*raised) * sp.exp(added(parts))


def _factorised(expr: sp.Expr, w: sp.Symbol) -> tuple[sp.Expr, Terms]:
    """A constant, and the powers of atoms that it multiplies."""
    constant, varying = sp.S.One, sp.S.One
    for base, power in powers(expr).items():
        if base is sp.E:
            ((rest, scale),) = terms_in(sp.exp(power), w).items()
            constant, varying = constant * scale, varying * rest
        elif base.is_Add and base.has(w):
            scale, bases = _factorised_sum(base, w)
            constant *= scale**power
            varying *= sp.Mul(*(atom ** (each * power) for atom, each in bases.items()))
        elif base.has(w):
            varying *= base**power
        else:
            constant *= base**power
    return constant, powers(varying)


def _factorised_sum(expr: sp.Expr, w: sp.Symbol) -> tuple[sp.Expr, Terms]:
    parts = terms_in(expr, w)
    exponents: dict[sp.Expr, sp.Expr] = {
        exponent_of(monomial, w): coefficient for monomial, coefficient in parts.items()
    }
    if len(parts) == 1:
        ((monomial, coefficient),) = parts.items()
        return coefficient, powers(monomial)
    if len(parts) == 2 and None not in exponents:
        (low, first), (high, second) = sorted(exponents.items(), key=lambda pair: sp.default_sort_key(pair[0]))
        if (high - low).could_extract_minus_sign():
            low, first, high, second = high, second, low, first
        return first, powers(w**low * (1 + factor(second / first) * w ** (high - low)))
    product = factor(expr)
    varying = {base: power for base, power in powers(product).items() if base.has(w)}
    return (sp.S.One, {added(parts): sp.S.One}) if list(varying.values()) == [1] else _factorised(product, w)


def exponent_of(monomial: sp.Expr, w: sp.Symbol) -> sp.Expr | None:
    """p where the monomial is w^p."""
    base, exponent = monomial.as_base_exp()
    return sp.S.Zero if monomial == 1 else exponent if base == w and not exponent.has(w) else None
