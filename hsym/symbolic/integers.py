"""Exact arithmetic whose cost stays small for large numbers: factoring by trial division, and unexpanded factorials.

SymPy's `factorrat` tests the cofactor for primality even under a `limit`, which takes minutes at thousands of digits.
"""

from __future__ import annotations

import sympy as sp

from hsym.model.functions import loggamma

_MAX_EXACT_GAMMA_ARGUMENT = 500
_MAX_EXACT_BIT_COUNT = 10_000


def factor_rational(number: sp.Rational, prime_limit: int = 1000) -> dict[sp.Integer, int]:
    """Return the exponent of each prime up to `prime_limit` in a positive `number`, and of each remaining cofactor."""
    exponents = {}
    for cofactor, side in ((number.p, 1), (number.q, -1)):
        for prime in sp.sieve.primerange(2, min(prime_limit, cofactor) + 1):
            if exponent := sp.multiplicity(prime, cofactor) if cofactor % prime == 0 else 0:
                exponents[sp.Integer(prime)] = side * exponent
                cofactor //= prime**exponent
        if cofactor > 1:
            base, exponent = (cofactor.bit_length() <= 256 and sp.perfect_power(cofactor)) or (cofactor, 1)
            exponents[sp.Integer(base)] = side * exponent
    return exponents


def build_gamma(z: sp.Expr) -> sp.Expr:
    """Return gamma(`z`), as exp(loggamma(z)) at a large number, where SymPy would work out the factorial."""
    return sp.exp(loggamma(z)) if is_large_argument(z) else sp.gamma(z)


class polygamma(sp.polygamma):
    """SymPy's function, left as it is at a large number, where SymPy would add up the harmonic series."""

    @classmethod
    def eval(cls, order: sp.Expr, z: sp.Expr) -> sp.Expr | None:
        return None if is_large_argument(z) else sp.polygamma(order, z)


def is_large_argument(z: sp.Expr) -> bool:
    return bool(z.is_Rational and z > _MAX_EXACT_GAMMA_ARGUMENT)


def build_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Return `base` ** `exponent`, as a float where the exact number would have thousands of digits."""
    if base.is_Rational and exponent.is_Rational and base > 0:
        bit_count = abs(exponent) * (max(base.p, base.q).bit_length() - 1)
        return sp.Float(base) ** exponent if bit_count > _MAX_EXACT_BIT_COUNT else base**exponent
    return base**exponent


def rewrite_in_gammas(expr: sp.binomial | sp.factorial | sp.beta) -> sp.Expr:
    a, b = expr.args[0], expr.args[-1]
    if isinstance(expr, sp.beta):
        return build_gamma(a) * build_gamma(b) / build_gamma(a + b)
    return build_gamma(a + 1) / (build_gamma(b + 1) * build_gamma(a - b + 1) if isinstance(expr, sp.binomial) else 1)
