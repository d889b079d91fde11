"""Break points, zeros and direction of a function on an interval. Each raises Unable rather than miss a point."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import pairwise

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.model.model import Bounds
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.reasoning.branching import Branch
from hsym.symbolic.reasoning.statements import cases_of
from hsym.symbolic.series.expansion import limit_at
from hsym.symbolic.series.stretches import Stretch
from hsym.symbolic.series.writing import write_value
from hsym.symbolic.terms.reading import ZERO, Dependence


def break_points(
    expr: sp.Expr, x: sp.Expr, bounds: Bounds, given: Iterable[Boolean] = ()
) -> Cases[tuple[sp.Expr, ...]]:
    """Ascending, the inner points where it may not be smooth: switches, poles, and zeros under a root or a log."""

    def find(branch: Branch) -> tuple[sp.Expr, ...]:
        pieces = Stretch.over(branch, Dependence(x), bounds).pieces(lambda piece: piece.require_smooth(expr))
        return tuple(write_value(piece.low) for piece, _ in pieces[1:])

    return cases_of(find, given)


def zeros(expr: sp.Expr, x: sp.Expr, bounds: Bounds, given: Iterable[Boolean] = ()) -> Cases[tuple[sp.Expr, ...]]:
    """Ascending, the inner points at which the expression tends to 0 from either side."""

    def find(branch: Branch) -> tuple[sp.Expr, ...]:
        depends = Dependence(x)
        pieces = Stretch.over(branch, depends, bounds).pieces(lambda piece: piece.require_no_zeros(expr))
        limit = partial(limit_at, branch, depends, expr)
        return tuple(
            write_value(right.low)
            for (left, _), (right, _) in pairwise(pieces)
            if any(not isinstance(v, float) and branch.test(v, ZERO) for v in map(limit, (left.ends[1], right.ends[0])))
        )

    return cases_of(find, given)


def find_sinusoid_margin(expr: sp.Expr, x: sp.Expr, bounds: Bounds) -> sp.Expr | None:
    """Return a^2 - b^2 - c^2 if the slope of `expr` is a + b sin(t) + c cos(t) over a whole period of t, else None.

    The slope then has one sign exactly where that margin is not negative, and no zero where it is positive.
    """
    slope = derivative(expr, x)
    phases = {wave.args[0] for wave in slope.atoms(sp.sin, sp.cos) if wave.has(x)}
    if len(phases) != 1 or (frequency := derivative(phase := phases.pop(), x)).has(x):
        return None
    if not (frequency.is_nonzero and (abs(frequency) * (bounds.high - bounds.low) - 2 * sp.pi).is_extended_nonnegative):
        return None
    sine, cosine = sp.Dummy(real=True), sp.Dummy(real=True)
    line = slope.xreplace({sp.sin(phase): sine, sp.cos(phase): cosine})
    a, b, c = line.xreplace({sine: 0, cosine: 0}), derivative(line, sine), derivative(line, cosine)
    return None if sp.Tuple(a, b, c).has(x, sine, cosine) else a**2 - b**2 - c**2


def direction(expr: sp.Expr, x: sp.Expr, bounds: Bounds, given: Iterable[Boolean] = ()) -> Cases[int]:
    """1 or -1 where the expression is continuous and strictly increases or decreases, and 0 where it is not so."""

    def find(branch: Branch) -> int:
        depends = Dependence(x)
        pieces = Stretch.over(branch, depends, bounds).pieces(lambda piece: piece.sign(piece.slope(expr)))
        if len({sign for _, sign in pieces}) > 1:
            return 0
        for (left, _), (right, _) in pairwise(pieces):
            before, after = (limit_at(branch, depends, expr, end) for end in (left.ends[1], right.ends[0]))
            if isinstance(before, float) or isinstance(after, float) or not branch.test(after - before, ZERO):
                return 0
        return pieces[0][1]

    return cases_of(find, given)
