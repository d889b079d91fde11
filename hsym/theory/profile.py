"""h, or another log-likelihood of the same model, maximised over some of the coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.model.model import name_of
from hsym.symbolic.blocks import Axis
from hsym.symbolic.constraints import Constraint
from hsym.symbolic.maxima import Maximum, Problem, maximise
from hsym.symbolic.sums import depends_on, total
from hsym.theory.hlikelihood import HLikelihood


def maxima(
    h: HLikelihood, over: Sequence[Axis], objective: sp.Expr | None = None, support: Boolean = sp.true
) -> Cases[Maximum]:
    """The maximum of h, or of another objective on its support, in the statistics of h's glossary."""

    def reduce(expr: sp.Expr) -> sp.Expr:
        return h.glossary.current(h.glossary.name(expr, fully=True))

    constraints = h.constraints
    if objective is not None:
        absent = [axis.symbol for axis in h.unobservables if axis not in over]
        constraints = tuple(each for each in constraints if not depends_on(each.condition, *absent))
        stated = (c for c in sp.And.make_args(support) if depends_on(c, *(x for x, _ in over)))
        constraints += tuple(Constraint(h.glossary.name(c)) for c in stated)
    reduced = reduce(h.value if objective is None else objective)
    sizes = h.glossary.sizes_implied(h.glossary.provisos(reduced, [x for x, _ in over]))
    return maximise(Problem(reduced, tuple(over), h.bounds, (*h.given, *h.glossary.facts, *sizes), constraints, reduce))


@dataclass(frozen=True)
class Profile:
    """Its expressions are in the statistics of h's glossary."""

    h: HLikelihood
    over: tuple[Axis, ...]
    maximum: Maximum
    condition: Boolean

    @property
    def point(self) -> dict[sp.Expr, sp.Expr]:
        return dict(self.maximum.point)

    @property
    def value(self) -> sp.Expr:
        return self.maximum.value

    @property
    def is_interior(self) -> bool:
        return self.maximum.kind in ("global", "local") and not (self.maximum.ends or self.maximum.flat)

    @cached_property
    def log_determinant(self) -> sp.Expr:
        """Of D, the negated Hessian in the eliminated coordinates, at the maximum."""
        if not self.is_interior:
            raise Unable("the maximum is not a stationary point, so there is no Laplace approximation")
        given = (*self.h.given, *self.h.glossary.facts, self.condition)
        return self.h.glossary.name(self.maximum.log_determinant(given), fully=True)

    @property
    def adjusted(self) -> sp.Expr:
        return self.value + self.adjustment

    @property
    def adjustment(self) -> sp.Expr:
        """-log det(D / 2 pi) / 2."""
        count = sp.Add(*(total(sp.S.One, axis.loops) for axis in self.over))
        return self.h.glossary.name(count) * sp.log(2 * sp.pi) / 2 - self.log_determinant / 2


def profile(h: HLikelihood, over: Sequence[Axis], objective: sp.Expr | None = None) -> Profile:
    """The first case of the maximum: the interior one, if there is one. Its kind may be "none"."""
    condition, maximum = next(iter(maxima(h, over, objective)), (sp.true, Maximum(None, left=tuple(over))))
    if maximum.kind == "local":
        raise Unable("only a local maximum has a closed form")
    if maximum.left:
        raise Unable(f"the maximum over {', '.join(name_of(x) for x, _ in maximum.left)} has no closed form")
    return Profile(h, tuple(over), maximum, condition & maximum.feasible_when)
