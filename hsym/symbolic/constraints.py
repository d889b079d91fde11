"""Inequalities between coordinates, eliminated one coordinate at a time as in Fourier and Motzkin's method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.functions import MaxOver, MinOver
from hsym.model.model import Bounds, Loop
from hsym.symbolic.blocks import Axis
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.signs import implies, sign
from hsym.symbolic.solving import roots
from hsym.symbolic.sums import depends_on, separated


class Constraint(NamedTuple):
    """A condition on the coordinates, for each value of the loops."""

    condition: Boolean
    loops: tuple[Loop, ...] = ()

    @property
    def closed(self) -> Boolean:
        """The condition with its boundary included."""
        return self.condition.weak if isinstance(self.condition, sp.Lt | sp.Gt) else self.condition


def narrowed(
    constraints: Sequence[Constraint], axis: Axis, bounds: Bounds, given: Sequence[Boolean], reduce: Callable
) -> tuple[Bounds, tuple[Constraint, ...]]:
    """The range of one coordinate given the others, and the constraints that then remain on those."""
    x, kept = axis.symbol, [each for each in constraints if not depends_on(each.condition, axis.symbol)]
    if len(kept) == len(constraints):
        return bounds, tuple(kept)
    # What is given includes the constraints themselves, which would hide their own boundaries.
    known = [condition for condition in given if not depends_on(condition, x)]
    lows, highs = [bounds.low], [bounds.high]
    for condition, loops in (each for each in constraints if each not in kept):
        is_order = isinstance(condition, sp.Rel) and condition.rel_op[0] in "<>"
        crossings = roots(condition.gts - condition.lts, x, bounds, known) if is_order else ()
        side = sign(crossings[0].slope, (*known, bounds.condition(x))) if len(crossings) == 1 else None
        # Only a line's root is still the end of the range where it lies outside the bounds.
        if not side or not (crossings[0].condition is sp.true or _is_linear(condition.gts - condition.lts, x)):
            raise Unable(f"the condition {to_text(condition)} could not be solved for {to_text(x)}")
        across = [loop for loop in loops if loop not in axis.loops]
        (lows if side > 0 else highs).append(reduce(_extreme(crossings[0].value, across, side)))
    gaps = (high - low for low in lows for high in highs if not sp.Tuple(low, high).has(sp.oo, -sp.oo))
    kept += [Constraint(gap > 0, axis.loops) for gap in gaps if not implies(known, gap > 0)]
    return Bounds(_tightest(lows, 1, known), _tightest(highs, -1, known)), tuple(kept)


def _is_linear(expr: sp.Expr, x: sp.Expr) -> bool:
    return not depends_on(derivative(expr, x), x)


def _extreme(term: sp.Expr, loops: Sequence[Loop], side: int) -> sp.Expr:
    """The largest (side 1) or smallest term over the loops, with constants taken out."""
    for loop in reversed(loops):
        parts = separated(term, loop.symbol)
        constant = parts.pop(sp.S.One, sp.S.Zero)
        if len(parts) == 1 and (direction := sign(next(iter(parts.values())))):
            ((part, multiple),) = parts.items()
            term = constant + multiple * (MaxOver if side == direction else MinOver)(part, loop)
        elif parts:
            term = (MaxOver if side > 0 else MinOver)(term, loop)
    return term


def _tightest(ends: list[sp.Expr], side: int, given: Sequence[Boolean]) -> sp.Expr:
    first, *moving = ends
    if first.has(sp.oo, -sp.oo) or any(implies(given, side * (end - first) >= 0) for end in moving):
        ends = moving or ends
    return (sp.Max if side > 0 else sp.Min)(*ends)
