"""What `bartlize` returns."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.theory.answer import Answer
from hsym.theory.verdicts import Identity, Verdict


@dataclass(frozen=True)
class Candidate:
    """A scale for every unobservable. A merit is None where it does not apply, or was not settled."""

    scale: str
    """What follows the word `scale` in a model."""
    equations: tuple[sp.Basic, ...]
    identity: Identity
    """The verdict of the highest order, which includes those below it."""
    canonical_for: tuple[sp.Symbol, ...] | None = None
    """The parameters that h, maximised over the unobservables, less the marginal log-likelihood is free of."""
    canonical: bool | None = None
    pivotal: bool | None = None
    closed_form: bool | None = None
    """Whether the MHLE is a stationary point in closed form."""

    @property
    def holds_when(self) -> Boolean | None:
        return self.identity.holds_when

    @property
    def always_holds(self) -> bool:
        return self.identity.verdict == Verdict.HOLDS


@dataclass(frozen=True)
class Family:
    """Scales with a free exponent, and exactly when they serve."""

    scale: str
    equation: sp.Basic
    holds_when: Boolean


@dataclass(frozen=True, repr=False)
class Bartlization(Answer, view="bartlize"):
    model: Model
    order: int
    scales: tuple[Candidate, ...]
    """Best first."""
    families: tuple[Family, ...]
    reason: Prose
    """Why no scale holds for all parameter values, if none does."""
    values: Values

    @property
    def undecided(self) -> bool:
        return bool(self.scales) and self.scales[0].identity.undecided_when is not sp.false
