"""What `check` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.theory.answer import Answer


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    CONDITIONAL = "conditional"
    UNDECIDED = "undecided"
    NOT_APPLICABLE = "not_applicable"


class Part(NamedTuple):
    """What one latent law gives to the verdict of one order."""

    holds_when: Boolean
    undecided_when: Boolean
    reason: Prose


class Assumption(NamedTuple):
    condition: Boolean
    """True where the assumption could be put only in words."""
    purpose: Prose


@dataclass(frozen=True)
class Identity:
    """The verdict on the Bartlett identity of one order."""

    order: int
    verdict: Verdict
    holds_when: Boolean | None
    """Exact inside the declared bounds; None when undecided or not applicable."""
    reason: Prose
    undecided_when: Boolean = sp.false
    assumptions: tuple[Assumption, ...] = ()

    @property
    def assumes(self) -> Boolean:
        """Where the model is proper and Theorem 1's hypotheses hold."""
        return sp.And(*(assumption.condition for assumption in self.assumptions))


@dataclass(frozen=True, repr=False)
class Check(Answer, view="check"):
    model: Model
    identities: tuple[Identity, ...]
    """Order 1 first."""
    values: Values = field(default_factory=Values)

    @property
    def undecided(self) -> bool:
        return any(identity.undecided_when is not sp.false for identity in self.identities)
