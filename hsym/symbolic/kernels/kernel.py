"""What a row of the table is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor
from hsym.symbolic.integers import is_large_argument, polygamma
from hsym.symbolic.monomials import Terms
from hsym.symbolic.signs import implies

Given = tuple[Boolean, ...]
TILTS = sp.symbols("#t:6", cls=sp.Dummy, real=True)
"""Coefficients near 0, in which a mass is differentiated to give moments."""


class Closed(NamedTuple):
    """A value that stands under a condition. The condition is false where no finite value exists."""

    value: sp.Expr
    condition: Boolean = sp.true


@dataclass(frozen=True)
class Form:
    """The integrand exp(sum of coefficient * atom), as a function of w between its bounds."""

    w: sp.Symbol
    atoms: Terms
    bounds: Bounds
    given: Given

    def coefficient(self, atom: sp.Expr) -> sp.Expr:
        return self.atoms.get(atom, sp.S.Zero)

    def others(self, *atoms: sp.Expr) -> list[sp.Expr]:
        return [atom for atom in self.atoms if atom not in atoms]

    def knows(self, condition: Boolean) -> bool:
        return implies(self.given, untilted(condition)) is True


@dataclass(frozen=True)
class Kernel:
    """The integrand is proportional to the density of a variable whose function `change` has the law `name`."""

    name: str
    change: sp.Expr
    parameters: Mapping[str, sp.Expr]
    log_mass: sp.Expr
    margins: tuple[sp.Expr, ...] = ()
    """The integral converges when these are all positive."""
    truncated: bool = False
    """Whether the bounds cut off part of that law."""
    converges: Boolean = sp.true
    """What the givens leave open of the margins' signs."""


def positive(margins: tuple[sp.Expr, ...], given: Given) -> Boolean:
    """The condition that all the margins are positive, less what is given."""
    conditions = [factor(margin) > 0 for margin in margins]
    verdicts = [implies(given, condition) for condition in conditions]
    return sp.And(*(c if verdict is None else verdict for c, verdict in zip(conditions, verdicts, strict=True)))


def untilted(expr: sp.Basic) -> sp.Basic:
    zeros = dict.fromkeys(TILTS, sp.S.Zero)
    arguments = {part: part.args[1].xreplace(zeros) for part in expr.atoms(sp.polygamma)}
    large = {part: polygamma(part.args[0], z) for part, z in arguments.items() if is_large_argument(z)}
    return expr.xreplace({**large, **zeros})
