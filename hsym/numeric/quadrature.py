"""The integral or sum of an expression, for callers that hold expressions. It needs no NumPy."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from flint import arb, ctx

from hsym.model.values import Values
from hsym.numeric import adaptive, roots
from hsym.numeric.ends import FULL_PRECISION
from hsym.numeric.evaluate import precise
from hsym.numeric.program import Definitions
from hsym.numeric.switches import switches

_NONE = Values()


def integral(
    expr: sp.Expr,
    x: sp.Expr,
    bounds: Sequence[sp.Expr],
    values: Values = _NONE,
    where: Definitions = (),
    *,
    discrete: bool = False,
    tolerance: float = 1e-10,
) -> arb:
    """A ball, so that no size is out of range: take `float` of it, or of its `.log()`.

    It is infinite where the integral diverges, and NaN where it diverges both ways. Raises Unable if unsettled.
    """
    if discrete:
        with ctx.workprec(96):
            return precise(sp.Sum(expr, (x, *bounds)), (), values, where)()
    with ctx.workprec(FULL_PRECISION):
        low, high = (end.mid() for end in precise(list(bounds), (), values, where)())
    inner = switches(expr, x)
    with ctx.workprec(64):
        cuts = roots.zeros(precise(inner, [x], values, where), low, high) if inner else []
    estimate = adaptive.integrate(precise(expr, [x], values, where), [low, *cuts, high], tolerance)
    return estimate.within(max(100 * tolerance, 1e-5))
