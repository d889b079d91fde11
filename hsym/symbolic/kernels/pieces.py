"""Breaking an integral that the table does not know into ones that it does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor
from hsym.symbolic.kernels.atoms import terms_in
from hsym.symbolic.kernels.changes import X
from hsym.symbolic.kernels.kernel import Kernel
from hsym.symbolic.kernels.matching import Part, Piece, matched
from hsym.symbolic.monomials import is_small_power
from hsym.symbolic.signs import implies

_SWITCHES = (sp.Abs, sp.sign, sp.Min, sp.Max, sp.Piecewise)


def parts_by_piece(piece: Piece) -> Iterator[tuple[Part, ...]]:
    """The terms of each stretch of the range. Terms of different stretches cannot cancel a divergence."""
    piece = replace(piece, weight=_resolved(piece.weight, piece), log_f=_resolved(piece.log_f, piece))
    count = piece.bounds.high - piece.bounds.low + 1
    if piece.discrete and count.is_Integer and count <= 2:
        yield _listed(piece, count)
    elif (parts := matched(piece)) is not None:
        yield parts
    elif piece.discrete and is_small_power(count):
        yield _listed(piece, count)
    elif piece.discrete and is_small_power(piece.bounds.low):
        yield from parts_by_piece(replace(piece, bounds=Bounds(sp.S.Zero, piece.bounds.high)))
        yield _listed(replace(piece, weight=-piece.weight, bounds=Bounds(sp.S.Zero)), piece.bounds.low)
    elif not piece.discrete and (point := _break_point(piece)) is not None:
        yield from parts_by_piece(replace(piece, bounds=Bounds(piece.bounds.low, point)))
        yield from parts_by_piece(replace(piece, bounds=Bounds(point, piece.bounds.high)))
    else:
        yield tuple(part for term in _summands(piece) for parts in parts_by_piece(term) for part in parts)


def _listed(piece: Piece, count: int) -> tuple[Part, ...]:
    points = ({X: piece.bounds.low + k} for k in range(count))
    parts = tuple(Part(piece.weight.xreplace(at), Kernel("point", X, {}, piece.log_f.xreplace(at))) for at in points)
    if any(sp.Tuple(part.multiplier, part.kernel.log_mass).has(sp.nan, sp.zoo, sp.oo) for part in parts):
        raise Unable("a term of the sum is not finite")
    return parts


def _summands(piece: Piece) -> list[Piece]:
    """The terms of the weight, or the components of a mixture, which may each need their own change of variable."""
    logs = terms_in(piece.log_f, X)
    mixed = [atom for atom, power in logs.items() if isinstance(atom, sp.log) and is_small_power(power)]
    log_f = piece.log_f - sp.Add(*(logs[atom] * atom for atom in mixed))
    weights = terms_in(piece.weight * sp.Mul(*(atom.args[0] ** logs[atom] for atom in mixed)), X)
    if len(weights) == 1 or (mixed and log_f.has(*mixed)):
        raise Unable("the integrand is none of the known kernels")
    return [replace(piece, weight=coefficient * monomial, log_f=log_f) for monomial, coefficient in weights.items()]


def _resolved(expr: sp.Expr, piece: Piece) -> sp.Expr:
    """With each switch that does not turn between the bounds replaced by the branch that it takes."""
    given = (*piece.given, piece.bounds.condition(X, piece.discrete))

    def branch(switch: sp.Expr) -> sp.Expr:
        for value, condition in _branches(switch):
            if (verdict := implies(given, condition)) is not False:
                return value if verdict else switch
        return switch

    return expr.replace(lambda part: isinstance(part, _SWITCHES) and part.has(X), branch)


def _branches(switch: sp.Expr) -> list[tuple[sp.Expr, sp.Basic]]:
    first, *others = switch.args
    if isinstance(switch, sp.Piecewise):
        return [(pair.expr, pair.cond) for pair in switch.args]
    if isinstance(switch, sp.Abs | sp.sign):
        value = first if isinstance(switch, sp.Abs) else sp.S.One
        return [(value, first > 0), (-value, first < 0)]
    order = sp.Gt if isinstance(switch, sp.Max) else sp.Lt
    return [(first, sp.And(*(order(first, other) for other in others))), (switch.func(*others), sp.true)]


def _break_point(piece: Piece) -> sp.Expr | None:
    """A point inside the range where a switch turns, or the zero or the centre of what is under a log or a power."""
    both = sp.Tuple(piece.weight, piece.log_f)
    tests = [test for switch in both.atoms(*_SWITCHES) for _, c in _branches(switch) for test in c.atoms(sp.Rel)]
    bases = [part.args[0] for part in both.atoms(sp.log, sp.Pow)]
    quadratics = [base.diff(X) for base in bases if X**2 in terms_in(base, X)]
    for line in [*sp.ordered(test.lhs - test.rhs for test in tests), *sp.ordered(quadratics), *sp.ordered(bases)]:
        parts = terms_in(line, X)
        if X in parts and set(parts) <= {X, sp.S.One}:
            point = factor(-parts.get(sp.S.One, 0) / parts[X])
            if implies(piece.given, piece.bounds.condition(point)):
                return point
    return None
