"""Limits and leading terms back to SymPy."""

from __future__ import annotations

from math import isnan

import sympy as sp

from hsym.symbolic.series.expansion import End, Expansion
from hsym.symbolic.series.terms import Series
from hsym.symbolic.terms.polynomials import Constant, Monomial
from hsym.symbolic.terms.writing import to_short_sympy


def write_value(value: Constant | float) -> sp.Expr:
    if isinstance(value, float):
        return sp.nan if isnan(value) else sp.oo if value > 0 else -sp.oo
    return to_short_sympy(value)


def write_leading_term(at: Expansion, series: Series, end: End) -> sp.Expr:
    """In the variable that was expanded."""
    if (lead := at.lead(series)) is None:
        return sp.S.Zero
    variable, finite = at.depends.variable, not isinstance(end.point, float)
    base = end.side * (variable - write_value(end.point)) if finite else -end.side * variable

    def constant(value: Constant) -> sp.Expr:
        return write_value(at.branch.facts.reduce(value))

    def monomial(factors: Monomial) -> sp.Expr:
        parts = []
        for generator, exponent in factors:
            if generator.depth is None:
                parts.append(sp.exp(constant(exponent) * monomial(generator.argument)))
            elif generator.depth:
                parts.append(logarithm(generator.depth) ** constant(exponent))
            else:
                parts.append(base ** constant(-exponent if finite else exponent))
        return sp.Mul(*parts)

    def logarithm(depth: int) -> sp.Expr:
        return sp.log(logarithm(depth - 1)) if depth > 1 else -sp.log(base) if finite else sp.log(base)

    angles = {phase.expr: constant(unit) * monomial(large) for phase, (large, unit) in at.phases.items()}
    return constant(lead.coefficient).xreplace(angles) * monomial(lead.monomial)
