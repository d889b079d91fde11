"""One-sided limits, leading terms and integrability, for all values of the other symbols at once.

`side` is 1 from above and -1 from below, and is not needed at ±oo. Each function raises Unable when it is stuck.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from fractions import Fraction
from functools import partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.model.model import Bounds
from hsym.symbolic.reasoning.branching import Branch, explore
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.reasoning.logic import ALWAYS, Condition, all_of, simplified
from hsym.symbolic.reasoning.statements import cases_of, facts_from, write_condition
from hsym.symbolic.series.expansion import End, Expansion, Vanishes, at_end, limit_at
from hsym.symbolic.series.integrability import Weight
from hsym.symbolic.series.kernels import LogKernel
from hsym.symbolic.series.stretches import Stretch, read_point
from hsym.symbolic.series.writing import write_leading_term, write_value
from hsym.symbolic.terms.reading import POSITIVE, Dependence, infinite_sign


def _end(branch: Branch, point: sp.Expr, side: int) -> End:
    point = sp.S(point) if isinstance(point, int) else point
    return End(read_point(branch, point), -infinite_sign(point) or side)


def limit(expr: sp.Expr, x: sp.Expr, point: sp.Expr, side: int = 1, given: Iterable[Boolean] = ()) -> Cases[sp.Expr]:
    """It may be ±oo, and is nan where the expression oscillates."""
    return cases_of(lambda branch: write_value(limit_at(branch, Dependence(x), expr, _end(branch, point, side))), given)


def leading_term(
    expr: sp.Expr, x: sp.Expr, point: sp.Expr, side: int = 1, given: Iterable[Boolean] = ()
) -> Cases[sp.Expr]:
    def find(branch: Branch) -> sp.Expr:
        end = _end(branch, point, side)
        return at_end(branch, Dependence(x), end, lambda at: write_leading_term(at, at.series(expr), end))

    return cases_of(find, given)


class _Integrand:
    """|expr|^power · exp(log_weight)."""

    def __init__(self, expr: sp.Expr, x: sp.Expr, power: sp.Rational | Fraction | int, log_weight: sp.Expr) -> None:
        self.expr, self.depends, self.power = expr, Dependence(x), Fraction(power.numerator, power.denominator)
        self.kernel = LogKernel.of(log_weight).part(self.depends)

    def components(self, bounds: Bounds, facts: Facts) -> list[_Integrand]:
        """A mixture is integrable exactly when each component is, whichever of them is the largest."""
        found = explore(lambda branch: self.kernel.components(Stretch.over(branch, self.depends, bounds)), facts)
        parts = []
        for kernel in found[0].value if len(found) == 1 else ():
            parts.append(copy(self))
            parts[-1].kernel = kernel
        return parts or [self]

    def ends(self, bounds: Bounds, branch: Branch) -> list[End] | None:
        """None if the weight has poles that cannot be listed and are not integrable."""

        def require_smooth(piece: Stretch) -> None:
            self.kernel.require_smooth(piece)
            piece.require_smooth(self.expr)

        pieces = Stretch.over(branch, self.depends, bounds).pieces(require_smooth)
        if all(branch.test(order + 1, POSITIVE) for piece, _ in pieces for order in piece.unlisted.values()):
            return [end for piece, _ in pieces for end in piece.ends]
        return None

    def integrable_when(self, find_ends: Callable[[Branch], list[End] | None], facts: Facts) -> Condition:
        condition = Condition()
        for layout in explore(find_ends, facts):
            if layout.value is not None:
                condition += all_of([[layout.clause], *(self._at(end, layout.facts) for end in layout.value)], facts)
        return simplified(condition, facts)

    def _at(self, end: End, facts: Facts) -> Condition:
        cases = explore(lambda branch: at_end(branch, self.depends, end, self._condition), facts)
        return simplified([c for case in cases for c in all_of([[case.clause], case.value], facts)], facts)

    def _condition(self, at: Expansion) -> Condition:
        factors = sp.Mul.make_args(self.expr)
        steep = [f for f in factors if self.depends[f] and isinstance(f, sp.exp | sp.gamma)]
        try:
            log_weight = self.kernel.series(at) + at.log_jacobian + sum(map(at.log_abs, steep)) * self.power
        except Vanishes:
            return ALWAYS
        return Weight(at, log_weight).integrates([(at.series(f), self.power) for f in factors if f not in steep])


def integrable_at(expr: sp.Expr, x: sp.Expr, point: sp.Expr, side: int = 1, given: Iterable[Boolean] = ()) -> Boolean:
    """The exact condition for |expr| to be integrable next to the point."""
    integrand = _Integrand(expr, x, 1, sp.S.Zero)
    return write_condition(integrand.integrable_when(lambda branch: [_end(branch, point, side)], facts_from(given)))


def integrable(
    expr: sp.Expr,
    x: sp.Expr,
    bounds: Bounds,
    given: Iterable[Boolean] = (),
    power: sp.Rational | Fraction | int = 1,
    log_weight: sp.Expr = sp.S.Zero,
) -> Boolean:
    """The exact condition for |expr|^power · exp(log_weight) to be integrable, at the ends and at inner poles."""
    facts = facts_from(given)
    parts = _Integrand(expr, x, power, log_weight).components(bounds, facts)
    conditions = [part.integrable_when(partial(part.ends, bounds), facts) for part in parts]
    return write_condition(conditions[0] if len(parts) == 1 else simplified(all_of(conditions, facts), facts))
