"""The parts of an expression at whose zeros it may switch, blow up or peak."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import sympy as sp

_SINGULAR = (sp.Abs, sp.sign, sp.log, sp.Heaviside, sp.besseli, sp.besselk)
_PEAKED = (sp.Pow, sp.cosh, sp.erf, sp.erfc, sp.tanh)


def singularities(expr: sp.Basic, x: sp.Expr) -> list[sp.Expr]:
    """Away from their zeros the expression is smooth in x. Polynomials come in their factors."""
    found = _collected(expr, x, _singular_parts)
    factors = (sp.factor_list(e, x)[1] if e.is_Add and e.is_polynomial(x) else [(e, 1)] for e in found)
    return list(dict.fromkeys(factor for each in factors for factor, _ in each))


def is_kinked(expr: sp.Basic, *variables: sp.Expr) -> bool:
    choices = [*expr.atoms(sp.Abs, sp.sign, sp.Max, sp.Min), *(c for p in expr.atoms(sp.Piecewise) for _, c in p.args)]
    return any(choice.has(*variables) for choice in choices)


def switches(expr: sp.Basic, x: sp.Expr) -> list[sp.Expr]:
    """Good places to cut an integral: the singularities, and where a peak is likely."""
    return _collected(expr, x, lambda node: _singular_parts(node) or _peaked_parts(node, x))


def _collected(expr: sp.Basic, x: sp.Expr, parts_of: Callable[[sp.Basic], list[sp.Expr]]) -> list[sp.Expr]:
    """The parts that hold x, and no variable that a sum or integral inside binds."""
    found: dict[sp.Expr, None] = {}
    seen: set[sp.Basic] = set()

    def visit(node: sp.Basic, bound: tuple[sp.Expr, ...]) -> None:
        if node in seen or node.is_Atom or isinstance(node, sp.Indexed):
            return
        seen.add(node)
        bound += tuple(limit[0] for limit in getattr(node, "limits", ()))
        for factor in (factor for part in parts_of(node) for factor in _vanishing(part)):
            if factor.has(x) and not factor.has(*bound):
                found[factor] = None
        for argument in node.args:
            visit(argument, bound)

    visit(expr, ())
    return list(found)


def _vanishing(expr: sp.Expr) -> list[sp.Expr]:
    if isinstance(expr, sp.Mul):
        return [factor for argument in expr.args for factor in _vanishing(argument)]
    if isinstance(expr, sp.Pow | sp.Abs):
        return _vanishing(expr.args[0])
    return [] if isinstance(expr, sp.exp | sp.besseli | sp.besselk | sp.Integral) else [expr]


def _singular_parts(node: sp.Basic) -> list[sp.Expr]:
    if isinstance(node, sp.Rel):
        return [node.lhs - node.rhs]
    if isinstance(node, sp.Max | sp.Min):
        return [a - b for a, b in combinations(node.args, 2)]
    if isinstance(node, sp.Pow):
        return [] if node.exp.is_Integer and node.exp > 0 else [node.base]
    if isinstance(node, sp.tan):
        return [sp.cos(node.args[0])]
    return [node.args[0 if isinstance(node, sp.Heaviside) else -1]] if isinstance(node, _SINGULAR) else []


def _peaked_parts(node: sp.Basic, x: sp.Expr) -> list[sp.Expr]:
    if isinstance(node, sp.Add):
        # One component of a mixture can hide the peak of another.
        exponents = [f.args[0] for term in node.args for f in sp.Mul.make_args(term) if isinstance(f, sp.exp)]
        return [e.diff(x) for e in exponents if len(exponents) > 1 and e.is_Add and e.is_polynomial(x)]
    return [node.args[0]] if isinstance(node, _PEAKED) else []
