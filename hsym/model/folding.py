"""A guard on SymPy's `piecewise_fold`, which its Sum, Integral and Piecewise constructors call on their arguments.

SymPy 1.14 lifts a Piecewise out of an inner sum or integral that binds a variable of its condition, which is false,
and turns log(Piecewise((0, c), ...)) into `zoo`. Every `xreplace` and `func(*args)` runs those constructors, so no
call site can avoid them. The guard prevents both. It also leaves a summand with indexed names as written, since
folding doubles its length for each `if` and hides the factors that could leave the sum. No correct value changes.
"""

from __future__ import annotations

import sympy as sp
from sympy.concrete import expr_with_limits
from sympy.functions.elementary import piecewise


def fold_piecewise(expr: sp.Basic, evaluate: bool | None = True) -> sp.Basic:
    """Return `expr` with each Piecewise lifted to the top, except across a binder of one of its condition's names."""
    if not isinstance(expr, sp.Basic) or not expr.has(sp.Piecewise):
        return expr
    masks = {part: sp.Dummy() for part in expr.atoms(expr_with_limits.ExprWithLimits) if _binds_condition(part)}
    masked = expr.xreplace(masks)
    folded = sp.piecewise_fold(masked, evaluate)
    return expr if folded == masked else folded.xreplace({mask: part for part, mask in masks.items()})


def _fold_summand(summand: sp.Basic) -> sp.Basic:
    """Return `fold_piecewise(summand)`, or `summand` if it is indexed or a folded branch has no value."""
    if summand.has(sp.Indexed):
        return summand
    folded = fold_piecewise(summand)
    return summand if folded is not summand and folded.has(sp.zoo, sp.nan) else folded


def _binds_condition(binder: expr_with_limits.ExprWithLimits) -> bool:
    return any(pair.cond.has(*binder.variables) for pair in binder.atoms(piecewise.ExprCondPair))


def install_folding_guard() -> None:
    expr_with_limits.piecewise_fold = _fold_summand
    piecewise.piecewise_fold = fold_piecewise
