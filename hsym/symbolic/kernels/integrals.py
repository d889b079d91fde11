"""Masses, integrals and means in one variable, each with its condition for convergence.

The range is cut where an abs, min, max or if switches, and each piece goes to the table. No general integrator is
called: what the table does not know raises Unable.
"""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from hsym.errors import Unable
from hsym.model.functions import spell_out
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor
from hsym.symbolic.kernels.changes import X
from hsym.symbolic.kernels.kernel import Closed, Given, Kernel
from hsym.symbolic.kernels.matching import Part, Piece, matched
from hsym.symbolic.kernels.pieces import parts_by_piece
from hsym.symbolic.kernels.products import exponentiate, lower_polygammas
from hsym.symbolic.logs import split_logs

_DIVERGENT = Closed(sp.oo, sp.false)


def recognise(log_f: sp.Expr, x: sp.Expr, bounds: Bounds, given: Given = (), discrete: bool = False) -> Kernel:
    """Which kernel exp(log_f) is."""
    kernel = _kernel(_piece(sp.S.One, log_f, x, bounds, given, discrete))
    if kernel is None:
        raise Unable("the integrand is none of the known kernels")
    return replace(kernel, change=kernel.change.xreplace({X: x}), log_mass=split_logs(kernel.log_mass, given))


def log_mass(log_f: sp.Expr, x: sp.Expr, bounds: Bounds, given: Given = (), discrete: bool = False) -> Closed:
    """The log of the integral of exp(log_f): a normaliser, or over (c, oo) a log survival function."""
    piece = _piece(sp.S.One, log_f, x, bounds, given, discrete)
    if kernel := _kernel(piece):
        value, condition = kernel.log_mass, kernel.converges
    else:
        mass, condition = _total(piece)
        value = sp.log(mass)
    return _DIVERGENT if condition is sp.false else Closed(split_logs(value, given), condition)


def integrate(expr: sp.Expr, x: sp.Expr, bounds: Bounds, given: Given = (), discrete: bool = False) -> Closed:
    """The integral or sum, under a condition that makes it converge absolutely."""
    return _total(_piece(expr, sp.S.Zero, x, bounds, given, discrete))


def mean(
    expr: sp.Expr, log_f: sp.Expr, x: sp.Expr, bounds: Bounds, given: Given = (), discrete: bool = False
) -> Closed:
    """The mean of expr under the density proportional to exp(log_f), whose own mass is taken to be finite."""
    piece = _piece(expr, log_f, x, bounds, given, discrete)
    law = replace(piece, weight=sp.S.One)
    if kernel := _kernel(law):
        return _total(replace(piece, given=(*given, kernel.converges)), kernel.log_mass)
    value, condition = _total(piece)
    return _DIVERGENT if condition is sp.false else Closed(factor(value / _total(law).value), condition)


def _piece(weight: sp.Expr, log_f: sp.Expr, x: sp.Expr, bounds: Bounds, given: Given, discrete: bool) -> Piece:
    weight, log_f = (spell_out(sp.S(part).xreplace({x: X})) for part in (weight, log_f))
    return Piece(weight, log_f, Bounds(*map(sp.S, bounds)), tuple(c for c in given if not c.has(x)), discrete)


def _kernel(piece: Piece) -> Kernel | None:
    parts = matched(piece)
    return parts[0].kernel if parts else None


def _total(piece: Piece, log_divisor: sp.Expr = sp.S.Zero) -> Closed:
    pieces = list(parts_by_piece(piece))
    if any(_diverges(parts) for parts in pieces):
        return _DIVERGENT
    parts = [part for parts in pieces for part in parts]
    condition = sp.And(*(part.kernel.converges for part in parts))
    if condition is sp.false:
        raise Unable("terms diverge that may cancel one another")
    given = (*piece.given, condition)
    value = sp.Add(*(part.multiplier * exponentiate(part.kernel.log_mass - log_divisor, given) for part in parts))
    return Closed(lower_polygammas(factor(split_logs(value, given))), condition)


def _diverges(parts: tuple[Part, ...]) -> bool:
    """Whether one term diverges faster than any other at the same end, so that none can cancel it."""
    failing = [part for part in parts if part.kernel.converges is sp.false]
    if not failing or not all(part.sharp for part in failing):
        return False
    if len(failing) == 1:
        return True
    if len({(part.kernel.name, part.kernel.change) for part in failing}) > 1:
        return False
    for margins in zip(*(part.kernel.margins for part in failing), strict=True):
        gaps = [factor(margin - margins[0]) for margin in margins]
        if all(gap.is_number for gap in gaps) and gaps.count(least := min(gaps)) == 1:
            return bool((margins[0] + least).is_nonpositive)
    return False
