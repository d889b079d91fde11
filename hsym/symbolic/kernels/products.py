"""From a sum of logarithms back to a product, with the gamma functions of nearby arguments cancelled."""

from __future__ import annotations

import sympy as sp

from hsym.symbolic.algebra import expand, factor
from hsym.symbolic.integers import build_gamma, polygamma
from hsym.symbolic.kernels.kernel import Given
from hsym.symbolic.logs import split_logs
from hsym.symbolic.monomials import is_small_power, terms


def exponentiate(logarithm: sp.Expr, given: Given) -> sp.Expr:
    parts = terms(split_logs(logarithm, given), lambda part: part.has(sp.log, sp.loggamma))
    product, rest = sp.S.One, sp.S.Zero
    gammas: dict[sp.Expr, sp.Expr] = {}
    for atom, power in parts.items():
        if isinstance(atom, sp.log):
            product *= atom.args[0] ** expand(power)
        elif isinstance(atom, sp.loggamma):
            argument = expand(atom.args[0])
            gammas[argument] = gammas.get(argument, 0) + power
        else:
            rest += power * atom
    for argument, power in gammas.items():
        lowest = min((other for other in gammas if _steps(other, argument) is not None), key=lambda a: a - argument)
        rising = sp.Mul(*(lowest + k for k in range(_steps(lowest, argument) or 0)))
        product *= (build_gamma(lowest) * rising) ** power
    return product * sp.exp(expand(rest))


def _steps(start: sp.Expr, end: sp.Expr) -> int | None:
    gap = end - start
    return int(gap) if gap == 0 or is_small_power(gap) else None


def lower_polygammas(expr: sp.Expr) -> sp.Expr:
    """With polygamma(k, a + 2) written by polygamma(k, a) where both stand, so that they can cancel."""
    found = expr.atoms(sp.polygamma)
    lowered = {}
    for part in found:
        order, argument = part.args
        below = [p.args[1] for p in found if p.args[0] == order and _steps(p.args[1], argument)]
        if below:
            lowest = min(below, key=lambda a: a - argument)
            steps = sp.Add(*((lowest + k) ** (-order - 1) for k in range(argument - lowest)))
            lowered[part] = polygamma(order, lowest) + (-1) ** order * sp.factorial(order) * steps
    return factor(expr.xreplace(lowered)) if lowered else expr
