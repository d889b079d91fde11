"""Case splits on the test of an `if`. A split never crosses a sum or an integral that binds a name of the test."""

from __future__ import annotations

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from hsym.symbolic.sums import depends_on


def list_tests(expr: sp.Basic) -> list[Boolean]:
    """Return the distinct tests of the `if`s in `expr` that are free of its bound variables."""
    bound = [x for binder in expr.atoms(ExprWithLimits) for x in binder.variables]
    tests = {pair.cond for switch in expr.atoms(sp.Piecewise) for pair in switch.args} - {sp.true}
    return [test for test in sp.ordered(tests) if not depends_on(test, *bound)]


def select_branch(expr: sp.Basic, test: Boolean, truth: bool) -> sp.Basic:
    """Return `expr` with each `if` resolved as if `test`, one of `list_tests(expr)`, gave `truth`."""
    return expr.replace(
        lambda part: isinstance(part, sp.Piecewise) and any(pair.cond == test for pair in part.args),
        lambda part: sp.Piecewise(*((value, truth if cond == test else cond) for value, cond in part.args)),
    )
