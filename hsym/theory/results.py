"""What a derivation returns: a value, the conditions under which it stands, and the steps that led to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose, say
from hsym.model.model import Loop


class Status(StrEnum):
    PROVED = "proved"
    CONFIRMED = "confirmed numerically"
    """It came from a general SymPy call or from `numeric`, and an independent numeric check agreed."""
    NO_CLOSED_FORM = "no closed form"
    """An answer, not a failure: the result holds the equations or the integral that define the quantity."""
    DOES_NOT_EXIST = "does not exist"
    NOT_APPLICABLE = "not_applicable"
    UNDECIDED = "undecided"
    INTERNAL_ERROR = "internal error"
    """A defect in hsym prevented this result. The other results of the answer stand."""


class Definition(NamedTuple):
    """An entry of a "where" list. The symbol may be indexed, and the value may use earlier entries."""

    symbol: sp.Expr
    value: sp.Expr


class Equality(NamedTuple):
    """An estimating equation: the slope in one coordinate is zero, for each value of the loops."""

    coordinate: sp.Expr
    slope: sp.Expr
    loops: tuple[Loop, ...] = ()


@dataclass(frozen=True)
class Step:
    text: Prose
    formula: Any = None
    """An expression or a matrix, shown on lines of its own after the text."""
    name: sp.Expr | None = None
    """What a matrix of symbolic size is called, since it is shown entry by entry."""


@dataclass(frozen=True)
class Result:
    value: Any = None
    """An expression, a matrix, or for an estimator a mapping from each name to its expression."""
    status: Status = Status.PROVED
    condition: Boolean = sp.true
    reason: Prose = field(default_factory=Prose)
    """Why there is no value, or what a reader must know about it."""
    where: tuple[Definition, ...] = ()
    steps: tuple[Step, ...] = ()
    number: Any = None
    """The value in floats, in the same shape, once every symbol is fixed."""
    placeholders: frozenset[str] = frozenset()
    """Names in the value that the reason or the steps explain in words."""


@dataclass(frozen=True)
class Estimator(Result):
    """Its value maps each coordinate, and each declared name that has a scale, to an expression.

    A coordinate with no closed form maps to its own name with a hat, which `equations` determine.
    """

    maximum: str | None = None
    """One of "global", "local", "boundary" or "none", where that is established."""
    equations: tuple[Equality, ...] = ()
    unbounded: Prose = field(default_factory=Prose)
    """The path along which the function has no upper bound, if one was found."""
    otherwise: tuple[Estimator, ...] = ()
    """The estimator under other conditions."""
    unidentified: tuple[sp.Expr, ...] = ()
    """Coordinates that have a range of maximisers. The formulas of the others may be functions of them."""
    is_numeric: bool = False
    """Whether `number` and `maximum` come from the numeric search, and not from the formulas."""


def say_when(condition: Boolean) -> Prose:
    """Return " when `condition`", or nothing if the condition always holds."""
    return say() if condition is sp.true else say(" when ", condition)


@dataclass(frozen=True)
class NumericCheck:
    """One claim set against an independent computation."""

    claim: Prose
    agrees: bool | None
    """None where the numeric side could not tell, which is never shown as a pass."""
    method: str
    detail: str = ""
    """The point, and the two values."""
    quantity: str = field(default="", compare=False)
    """The quantity of a derivation that the claim is about."""
