"""A region as bounds for each coordinate in terms of the earlier ones, by Fourier-Motzkin elimination."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds


def sections(variables: Sequence[sp.Expr], box: Sequence[Bounds], region: Boolean) -> list[Bounds]:
    """Each inequality must be linear in its last coordinate, or a concave quadratic."""
    parts = [part for part in sp.And.make_args(region) if part is not sp.true]
    if not all(hasattr(part, "gts") for part in parts):
        raise Unable("the numeric check needs a region that is given by inequalities")
    positive, found = [part.gts - part.lts for part in parts], list[Bounds]()
    for x, bounds in zip(reversed(variables), reversed(box), strict=True):
        lows, highs, rest = [bounds.low], [bounds.high], []
        for expr in positive:
            *leading, constant = _coefficients(expr, x)
            if not leading:
                rest.append(expr)
            elif len(leading) == 1 and (leading[0].is_positive or leading[0].is_negative):
                (lows if leading[0].is_positive else highs).append(-constant / leading[0])
            elif len(leading) == 2 and leading[0].is_negative:
                middle = -leading[1] / leading[0] / 2
                rest.append(middle**2 - constant / leading[0])
                lows.append(middle - sp.sqrt(rest[-1]))
                highs.append(middle + sp.sqrt(rest[-1]))
            else:
                raise Unable("the numeric check cannot follow the faces of this region")
        gaps = (high - low for low, high in product(lows, highs))
        positive = rest + [gap for gap in gaps if not gap.has(sp.oo, -sp.oo) and gap.is_polynomial(*variables)]
        found.insert(0, Bounds(_tightest(sp.Max, lows), _tightest(sp.Min, highs)))
    return found


def _coefficients(expr: sp.Expr, x: sp.Expr) -> list[sp.Expr]:
    if not expr.is_polynomial(x):
        raise Unable("the numeric check cannot follow the faces of this region")
    return list(sp.Poly(expr, x).all_coeffs())


def _tightest(pick: type, ends: list[sp.Expr]) -> sp.Expr:
    finite = list(dict.fromkeys(end for end in ends if not end.is_infinite))
    return pick(*finite, evaluate=False) if len(finite) > 1 else (finite or ends)[0]
