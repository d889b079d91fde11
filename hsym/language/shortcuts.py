"""Products, powers and exponentials as SymPy would build them, where it is plain that nothing simplifies.

SymPy asks whether each symbolic exponent is zero and each base infinite. That would be a fifth of the time of `check`.
"""

from __future__ import annotations

from collections import Counter
from functools import cmp_to_key

import sympy as sp

from hsym.model.functions import Link

_OTHERS = sp.Dummy()
_PLAIN_FUNCTIONS = (sp.gamma, sp.beta, sp.log, Link)
"""No power of these simplifies."""
_IN_ORDER = cmp_to_key(sp.Basic.compare)


def _is_inert(expr: sp.Expr) -> bool:
    """A logarithm in an exponent can cancel, and an infinity can absorb."""
    return not expr.is_number and not any(isinstance(part, sp.log) or part in (sp.oo, -sp.oo) for part in _parts(expr))


def _parts(expr: sp.Expr) -> list[sp.Expr]:
    return [factor for term in sp.Add.make_args(expr) for factor in sp.Mul.make_args(term)]


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if exponent.is_Integer and base.is_Mul:
        return product([power(factor, exponent) for factor in base.args])
    if exponent.is_Integer and base.is_Pow and not base.is_number:
        return power(base.base, base.exp * exponent)
    is_plain_base = base.is_Symbol or (base.is_Add and _is_inert(base)) or isinstance(base, _PLAIN_FUNCTIONS)
    is_plain_exponent = exponent not in (0, 1) if exponent.is_Rational else not exponent.is_number
    if is_plain_base and is_plain_exponent and not exponent.has(sp.log):
        return sp.Pow(base, exponent, evaluate=False)
    return base**exponent


def exponential(exponent: sp.Expr) -> sp.Expr:
    return sp.exp(exponent, evaluate=not _is_inert(exponent))


def product(factors: list[sp.Expr]) -> sp.Expr:
    """A factor with a symbolic exponent is kept out of SymPy's sight, unless another has its base."""
    flat = [(part, *part.as_base_exp()) for factor in factors for part in sp.Mul.make_args(factor)]
    bases = Counter(base for _, base, _ in flat)
    apart = [
        part
        for part, base, exponent in flat
        if bases[base] == 1 and not exponent.is_number and (base.is_Symbol or base.is_Add or base is sp.E)
    ]
    if not apart:
        return sp.Mul(*factors)
    # The stand-in keeps a number from being multiplied into a sum.
    rest = sp.Mul(_OTHERS, *(part for part, _, _ in flat if part not in apart))
    number, others = rest.as_coeff_mul()
    kept = [part for part in others if part != _OTHERS]
    if not number or any(part.is_Number or part.as_base_exp()[0] in map(_base, apart) for part in kept):
        return sp.Mul(*factors)
    return sp.Mul(*[number] * (number != 1), *sorted([*kept, *apart], key=_IN_ORDER), evaluate=False)


def _base(factor: sp.Expr) -> sp.Expr:
    return factor.as_base_exp()[0]
