"""The Jacobian of a scale: its determinant and its inverse, both in factored form."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Scale
from hsym.symbolic.algebra import factor, shortest, size
from hsym.symbolic.derivatives import derivative


def jacobian_determinant(scale: Scale) -> sp.Expr:
    return _eliminated(scale)[0]


def inverse_jacobian(scale: Scale) -> sp.ImmutableMatrix:
    if (inverse := _eliminated(scale)[1]) is None:
        raise Unable("the Jacobian of the scale is zero")
    return inverse


@lru_cache(maxsize=256)
def _eliminated(scale: Scale) -> tuple[sp.Expr, sp.ImmutableMatrix | None]:
    """By Gauss–Jordan elimination, with every entry kept in lowest terms. Cofactors would take factorial time."""
    rows = [[shortest(derivative(value, x)) for x in scale.old] for value in scale.forward]
    if (n := len(rows)) == 1:
        return factor(rows[0][0]), sp.ImmutableMatrix([[1 / rows[0][0]]])
    rows = [[*map(factor, row), *(sp.Integer(j == k) for j in range(n))] for k, row in enumerate(rows)]
    determinant = sp.S.One
    for k in range(n):
        sizes = {j: size(rows[j][k]) for j in range(k, n) if rows[j][k] != 0}
        if not sizes:
            return sp.S.Zero, None
        best = min(sizes, key=sizes.__getitem__)
        rows[k], rows[best] = rows[best], rows[k]
        determinant *= rows[k][k] * (1 if best == k else -1)
        pivot = [factor(entry / rows[k][k]) for entry in rows[k]]
        rows = [pivot if j == k else _cleared(row, pivot, k) for j, row in enumerate(rows)]
    return factor(determinant), sp.ImmutableMatrix([row[n:] for row in rows])


def _cleared(row: list[sp.Expr], pivot: list[sp.Expr], column: int) -> list[sp.Expr]:
    return [a if 0 in (b, row[column]) else factor(a - row[column] * b) for a, b in zip(row, pivot, strict=True)]
